//! Ends the job, once it has said who failed and where: on a failure, a crash or a signal.

use super::asked;
use super::puppet::Puppet;
use crate::failure::Failure;
use crate::status::{self, PLACE, TERMINATING, Whereabouts};
use crate::{comm, journal, log, stack};
use std::ffi::{c_int, c_void};
use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::time::Duration;

/// How long puppets have to stop after SIGTERM, in seconds.
const GRACE: u32 = 20;

static PROCESS: AtomicU32 = AtomicU32::new(0);
/// The job is ending as it means to.
pub(crate) static LEAVING: AtomicBool = AtomicBool::new(false);

pub(super) fn is_forked_child() -> bool {
    std::process::id() != PROCESS.load(Relaxed)
}

/// Shows the puppet or step that this thread works for, and a colon.
struct Culprit;

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (status::current(), Puppet::calling()) {
            (Some(step), _) => write!(f, "{step}: "),
            (None, Some(puppet)) => write!(f, "puppet `{}`: ", puppet.name()),
            (None, None) => Ok(()),
        }
    }
}

/// Fails the puppet that is calling, or the job if that cannot be done from this thread.
pub(super) fn fail_puppet(failure: Failure) -> ! {
    match Puppet::current() {
        Some(puppet) => puppet.fail(failure),
        None => die(format_args!("{failure}")),
    }
}

/// Ends the job from inside a puppet or a step.
pub(crate) fn die(message: fmt::Arguments) -> ! {
    die_with(1, message)
}

pub(crate) fn die_with(code: i32, message: fmt::Arguments) -> ! {
    last_words(message);
    abort(if code & 0xff == 0 { 1 } else { code })
}

fn last_words(cause: fmt::Arguments) {
    log::spill();
    journal::mark_running(format_args!("{Culprit}{cause}"));
    announce(format_args!("{Culprit}{cause}{Whereabouts}"));
}

/// Reports a failure that nothing caught.
pub(crate) fn report(failure: &Failure) {
    match (failure.line(), PLACE.get()) {
        (Some(line), Some(place)) => {
            announce(format_args!("{failure}{Whereabouts}\n  --> {}:{line}", place.file))
        }
        _ => announce(format_args!("{failure}{Whereabouts}")),
    }
}

fn announce(message: fmt::Arguments) {
    LEAVING.store(true, Relaxed);
    log::flush();
    crate::trace::fail(message);
    // When many ranks fail alike, the first ends the job before the others have spoken.
    let rank = PLACE.get().map_or(0, |place| place.rank);
    let turn = u64::from(usize::BITS - rank.leading_zeros()).min(5);
    std::thread::sleep(Duration::from_millis(400 * turn));
    status::say(format_args!("error: {message}"));
}

/// Ends every rank.
pub(crate) fn abort(code: i32) -> ! {
    // SAFETY: flushes the C library's own streams. The alarm ends us if another thread holds one, or MPI, for good.
    unsafe {
        libc::alarm(10);
        libc::fflush(std::ptr::null_mut());
    }
    let_the_launcher_read();
    comm::abort(code);
    // SAFETY: ends the process, with no destructor run under other threads' feet.
    unsafe { libc::_exit(code) }
}

/// A launcher that learns of an abort throws away the output that it has not yet passed on.
fn let_the_launcher_read() {
    if crate::launcher::started_several().is_some() {
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Makes crashes, stray exits and, if puppets can be told to stop, SIGTERM end the job in order.
pub(crate) fn install_handlers(has_puppets: bool) {
    PROCESS.store(std::process::id(), Relaxed);
    stack::give_signals_a_stack();
    asked::enrol();
    let handle = |signal, handler: extern "C" fn(c_int, &libc::siginfo_t, *mut c_void)| {
        let once = if signal == libc::SIGUSR1 { 0 } else { libc::SA_RESETHAND };
        // SAFETY: an all-zero action is valid, and the handler has the form that the flags name.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART | once;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    };
    CRASHES.iter().for_each(|&(signal, _)| handle(signal, crashed));
    handle(libc::SIGUSR1, asked::asked);
    if has_puppets {
        handle(libc::SIGTERM, terminated);
    }
    // SAFETY: a handler that lives for ever. Rust ignores SIGPIPE; the programs that we run do not.
    unsafe {
        libc::atexit(exited);
        libc::signal(libc::SIGPIPE, libc::SIG_DFL);
    }
}

const CRASHES: [(c_int, &str); 5] = [
    (libc::SIGSEGV, "segmentation fault"),
    (libc::SIGBUS, "bus error"),
    (libc::SIGFPE, "arithmetic exception"),
    (libc::SIGILL, "illegal instruction"),
    (libc::SIGABRT, "aborted"),
];

extern "C" fn crashed(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    // SAFETY: the field is plain data; the alarm ends us if the crash has left a lock held.
    let address = unsafe {
        libc::alarm(10);
        info.si_addr() as usize
    };
    let overflowed = Puppet::current().is_some_and(|puppet| {
        let limit = puppet.owner.stack().start;
        signal == libc::SIGSEGV && (limit - stack::GUARD..limit).contains(&address)
    });
    let cause = match CRASHES.iter().find(|crash| crash.0 == signal) {
        Some((_, cause)) if !overflowed => cause,
        _ => "stack overflow; its `stack` key gives it more",
    };
    last_words(format_args!("{cause}"));
    let_the_launcher_read();
    // srun lets the other ranks run on when one dies.
    if crate::launcher::is_srun() {
        comm::abort(128 + signal);
    }
    // SAFETY: the default action is back, and ends the process so that the launcher ends the job.
    unsafe { libc::raise(signal) };
}

extern "C" fn terminated(_: c_int, _: &libc::siginfo_t, _: *mut c_void) {
    TERMINATING.store(true, Relaxed);
    // SAFETY: no precondition.
    unsafe { libc::alarm(GRACE) };
}

/// Reached by `exit` in a step or a shared library, which must not pass for success.
extern "C" fn exited() {
    if !LEAVING.load(Relaxed) && !is_forked_child() {
        die(format_args!("it ended the process, by `exit` or `STOP`"));
    }
}
