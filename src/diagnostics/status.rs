//! Where the job is, for its messages. Everything here may be read from a signal handler.

use std::cell::Cell;
use std::fmt;
use std::io::Write;
use std::sync::atomic::{AtomicBool, AtomicI32, AtomicI64, AtomicU8, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::SystemTime;

/// A step or a flow, as messages name it.
pub struct Callee {
    kind: &'static str,
    name: &'static str,
    pub(crate) may_use_files: bool,
}

impl Callee {
    /// `kind` is the word that messages put before `name`, such as "step".
    pub const fn new(kind: &'static str, name: &'static str, may_use_files: bool) -> Self {
        Self { kind, name, may_use_files }
    }
}

impl fmt::Display for Callee {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} `{}`", self.kind, self.name)
    }
}

thread_local! {
    static RUNNING: Cell<Option<&'static Callee>> = const { Cell::new(None) };
    static WAITING: Cell<Option<[&'static str; 2]>> = const { Cell::new(None) };
}

/// Runs `wait`, and records meanwhile what this thread waits for, so that SIGUSR1 can report it.
/// `what` is a phrase and a group's name, which may be empty. An outer wait keeps its description.
pub(crate) fn while_waiting<T>(what: [&'static str; 2], wait: impl FnOnce() -> T) -> T {
    let outer = WAITING.replace(WAITING.get().or(Some(what)));
    let result = wait();
    WAITING.set(outer);
    result
}

pub(crate) fn waiting() -> Option<[&'static str; 2]> {
    WAITING.get()
}

/// Runs `task`, and records meanwhile that this thread is in `what`.
#[inline(always)]
pub(crate) fn running<T>(what: &'static Callee, task: impl FnOnce() -> T) -> T {
    RUNNING.set(Some(what));
    let result = task();
    RUNNING.set(None);
    result
}

/// The step that this thread is in.
pub(crate) fn current() -> Option<&'static Callee> {
    RUNNING.get()
}

/// What identifies this process in messages.
pub(crate) struct Identity {
    pub workflow: &'static str,
    pub file: &'static str,
    /// The group's name, which is empty under `run`.
    pub group: &'static str,
    /// The rank in the group, or under `run` in the job.
    pub rank: usize,
}

pub(crate) static IDENTITY: OnceLock<Identity> = OnceLock::new();
static PASS: AtomicU64 = AtomicU64::new(0);
/// Whether SIGTERM has arrived.
pub(crate) static TERMINATING: AtomicBool = AtomicBool::new(false);
/// The exit code of a job that SIGTERM has stopped.
pub(crate) const TERMINATED: i32 = 128 + libc::SIGTERM;

static RANK: AtomicI64 = AtomicI64::new(0);
static SIZE: AtomicI64 = AtomicI64::new(1);
/// The item of an ensemble that this rank works for.
static ITEM: AtomicI64 = AtomicI64::new(NO_ITEM);
const NO_ITEM: i64 = i64::MAX;

/// This process's rank in its group, or in its item of an ensemble.
#[inline]
pub fn rank() -> i64 {
    RANK.load(Relaxed)
}

/// The number of ranks in that group or item.
#[inline]
pub fn size() -> i64 {
    SIZE.load(Relaxed)
}

#[cfg(feature = "mpi")]
pub(crate) fn set_rank(rank: usize, size: usize) {
    RANK.store(rank as i64, Relaxed);
    SIZE.store(size as i64, Relaxed);
}

pub(crate) fn in_item<T>(item: i64, run: impl FnOnce() -> T) -> T {
    let outer = ITEM.swap(item, Relaxed);
    let result = run();
    ITEM.store(outer, Relaxed);
    result
}

#[inline]
pub(crate) fn is_in_item() -> bool {
    ITEM.load(Relaxed) != NO_ITEM
}

/// Names, for messages, the set of ranks that an ensemble started here would divide up.
pub(crate) fn enclosing_ranks() -> String {
    match IDENTITY.get().map_or("", |identity| identity.group) {
        _ if is_in_item() => "the item around it".into(),
        "" => "the job".into(),
        group => format!("the group `{group}`"),
    }
}

pub(crate) fn pass() -> u64 {
    PASS.load(Relaxed)
}

#[inline(always)]
pub(crate) fn next_pass() {
    PASS.store(PASS.load(Relaxed) + 1, Relaxed);
}

static RESUMED: OnceLock<SystemTime> = OnceLock::new();

/// When this process started. The first call, at the start of `main`, fixes the time.
pub(crate) fn launched() -> SystemTime {
    static LAUNCHED: LazyLock<SystemTime> = LazyLock::new(SystemTime::now);
    *LAUNCHED
}

/// When this run began. A journal of format 1 does not record log files, so a run that resumes from
/// one counts as having begun with the journal's first run, which keeps those logs.
pub(crate) fn started() -> SystemTime {
    RESUMED.get().copied().unwrap_or_else(launched)
}

pub(crate) fn resume_from(time: SystemTime) {
    RESUMED.get_or_init(|| time);
}

/// Displays the group, rank, pass and item as a suffix for a message. On rank 0 of `run`, outside
/// an ensemble, it displays nothing.
pub(crate) struct LocationSuffix;

impl fmt::Display for LocationSuffix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match IDENTITY.get() {
            Some(Identity { group: "", rank: 0, .. }) if !is_in_item() => return Ok(()),
            Some(Identity { group: "", rank, .. }) => write!(f, " (rank {rank}")?,
            Some(Identity { group, rank, .. }) => write!(f, " (group `{group}`, rank {rank}")?,
            None => return Ok(()),
        }
        if pass() > 0 {
            write!(f, ", pass {}", pass())?;
        }
        if is_in_item() {
            write!(f, ", as rank {} of item {}", rank(), ITEM.load(Relaxed))?;
        }
        f.write_str(")")
    }
}

/// The levels that `-l` takes, from the most verbose to the least.
pub(crate) const LEVELS: [&str; 7] =
    ["trace", "debug", "info", "warning", "error", "critical", "off"];
pub(crate) const DEBUG: u8 = 1;
pub(crate) const INFO: u8 = 2;
pub(crate) const WARNING: u8 = 3;
pub(crate) static LEVEL: AtomicU8 = AtomicU8::new(WARNING);

pub(crate) fn debug(message: fmt::Arguments) {
    log(DEBUG, message);
}

pub(crate) fn info(message: fmt::Arguments) {
    log(INFO, message);
}

pub(crate) fn warn(message: fmt::Arguments) {
    log(WARNING, message);
}

fn log(level: u8, message: fmt::Arguments) {
    if level >= LEVEL.load(Relaxed) {
        say(format_args!("{}: {message}{LocationSuffix}", LEVELS[usize::from(level)]));
    }
}

/// A descriptor of the job's standard error, which stays valid while a puppet's is redirected.
pub(crate) static STDERR: AtomicI32 = AtomicI32::new(2);

/// Writes a line to standard error, at once and without allocating unless it is long.
pub(crate) fn say(message: fmt::Arguments) {
    say_as(IDENTITY.get().map_or("henson", |identity| identity.workflow), message);
}

pub(crate) fn say_as(name: &str, message: fmt::Arguments) {
    let mut buffer = [0; 2048];
    let mut rest = &mut buffer[..];
    if writeln!(rest, "{name}: {message}").is_ok() {
        let unused = rest.len();
        // SAFETY: the length is that of the filled part of `buffer`. Rust's own stream is avoided,
        // because a signal handler may have interrupted the holder of its lock.
        unsafe { libc::write(STDERR.load(Relaxed), buffer.as_ptr().cast(), buffer.len() - unused) };
    } else {
        let _ = std::io::stderr().write_all(format!("{name}: {message}\n").as_bytes());
    }
}
