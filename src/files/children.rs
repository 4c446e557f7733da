//! The files of the processes that an item's own code starts.
//!
//! The wrappers in `henson-build/glue/files.h` make each such program preload a library with the same
//! wrappers. That appends the program's uses to a temporary log, which is read when the item ends. A
//! forked child that runs no other program appends to the log as well.
//!
//! The starter logs each start, and the library confirms it. A start that is never confirmed is that of
//! a program which loads no libraries, such as a static one. Its files are unseen, and so are those of a
//! program that is still running. An item with unseen files is never reused.

use super::paths;
use super::uses::{Access, Stamp, Use};
use super::watches::{self, Owner};
use crate::system::errno::keeping_errno;
use crate::system::sync::lock;
use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_char, c_int};
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};
use std::time::SystemTime;

/// What a record of the log says. `glue/files.h` has the same numbers.
#[derive(Clone, Copy, PartialEq)]
#[repr(C)]
pub(super) enum Event {
    Opens,
    Lists,
    Starts,
    /// The start that was just logged has failed.
    CannotStart,
    /// A program has loaded the library.
    HasStarted,
}

impl Event {
    const ALL: [Self; 5] =
        [Self::Opens, Self::Lists, Self::Starts, Self::CannotStart, Self::HasStarted];

    /// How it uses its path, if it does. `flags` are those of `open`.
    pub fn access(self, flags: c_int) -> Option<Access> {
        match self {
            Self::Opens => Access::of_open(flags),
            Self::Lists => Some(Access::List),
            _ => None,
        }
    }
}

/// The room that `glue/files.h` has for a channel.
const CHANNEL_SIZE: usize = 1024;
/// The name under which a process is unseen if its own is not known.
const NAMELESS: &str = "a child process";

/// Appends to the log of a channel: an event, a folder's descriptor, a path and the flags of `open`.
type Report = unsafe extern "C" fn(*const c_char, Event, c_int, *const c_char, c_int);

struct Glue {
    /// The content of the library to preload.
    library: &'static [u8],
    report: Report,
}

/// A workflow in Rust that Cargo alone has built has none.
static GLUE: OnceLock<Glue> = OnceLock::new();

/// The log that one item's children share.
struct ChildLog {
    owner: Owner,
    path: PathBuf,
    /// `LIBRARY:LOG`, as the children get it.
    channel: CString,
}

static LOGS: Mutex<Vec<ChildLog>> = Mutex::new(Vec::new());

thread_local! {
    /// The channel for the child of the `fork` that this thread is making.
    static FORKING: RefCell<Option<CString>> = const { RefCell::new(None) };
}
/// It is set only in a forked child, and then holds that child's channel if it has one.
static FORKED: OnceLock<Option<CString>> = OnceLock::new();

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_install_glue(library: *const u8, size: usize, report: Report) {
    // SAFETY: the glue passes a constant of the executable with its size.
    let library = unsafe { std::slice::from_raw_parts(library, size) };
    GLUE.get_or_init(|| Glue { library, report });
}

pub(super) fn start() {
    extern "C" fn before_fork() {
        FORKING.set(keeping_errno(channel));
    }
    extern "C" fn in_child() {
        FORKED.get_or_init(|| FORKING.take());
    }
    has_reaped();
    // SAFETY: both handlers live as long as the process, and the child's takes no lock.
    unsafe { libc::pthread_atfork(Some(before_fork), None, Some(in_child)) };
}

/// In a forked child, where another thread may have held the runtime's locks, this logs a use instead.
pub(super) fn report_if_forked(event: Event, folder: c_int, path: &CStr, flags: c_int) -> bool {
    if let Some((Some(channel), glue)) = FORKED.get().zip(GLUE.get()) {
        // SAFETY: both pointers are to C strings that outlive the call.
        unsafe { (glue.report)(channel.as_ptr(), event, folder, path.as_ptr(), flags) };
    }
    FORKED.get().is_some()
}

/// The child of a `vfork` may call this, since it shares its parent's memory and locks.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_child_channel(room: *mut c_char) -> c_int {
    let Some(channel) = keeping_errno(channel) else { return 0 };
    // SAFETY: the glue has `CHANNEL_SIZE` bytes of room, and `new_log` makes no longer channel.
    unsafe { libc::strcpy(room, channel.as_ptr()) };
    1
}

/// The channel for a child that this thread starts now, if that child is to be watched.
fn channel() -> Option<CString> {
    if let Some(inherited) = FORKED.get() {
        return inherited.clone();
    } else if !watches::is_thread_watched() {
        return None;
    }
    let owner = watches::current_owner();
    let mut logs = lock(&LOGS);
    if !logs.iter().any(|log| log.owner == owner) {
        logs.extend(watches::unwatched(|| new_log(owner)));
    }
    let channel = logs.iter().find(|log| log.owner == owner).map(|log| log.channel.clone());
    if channel.is_none() {
        note_unseen(owner, NAMELESS.into());
    }
    channel
}

fn new_log(owner: Owner) -> Option<ChildLog> {
    static LIBRARY: LazyLock<Option<PathBuf>> = LazyLock::new(write_library);
    GLUE.get()?;
    let name = format!("henson-{}-{}", std::process::id(), super::nanoseconds(SystemTime::now()));
    let path = std::path::absolute(std::env::temp_dir().join(name)).ok()?;
    // With no library, no start is confirmed.
    let library = LIBRARY.as_deref().unwrap_or(Path::new(""));
    let channel = [library, &path].map(|part| part.as_os_str().as_bytes()).join(&b':');
    let channel = CString::new(channel).ok().filter(|text| text.count_bytes() < CHANNEL_SIZE)?;
    File::options().write(true).create_new(true).mode(0o600).open(&path).ok()?;
    Some(ChildLog { owner, path, channel })
}

/// Puts the library into the journal's folder, which all hosts see. The loader must be able to use it.
fn write_library() -> Option<PathBuf> {
    let library = GLUE.get()?.library;
    let name = format!("preload-{:016x}.so", xxhash_rust::xxh3::xxh3_64(library));
    let path = paths::in_journal(name);
    if !path.exists() {
        super::whole::create_whole(&path, |file| std::io::Write::write_all(file, library)).ok()?;
    }
    let text = CString::new(path.as_os_str().as_bytes()).ok()?;
    // SAFETY: all zeros is a valid `statvfs`, and the path is a C string.
    let is_executable = unsafe {
        let mut found: libc::statvfs = std::mem::zeroed();
        libc::statvfs(text.as_ptr(), &mut found) == 0 && found.f_flag & libc::ST_NOEXEC == 0
    };
    // These separate or expand the entries of `LD_PRELOAD`, which has no escapes.
    let is_plain = !text.as_bytes().iter().any(|byte| b" :$".contains(byte));
    (is_executable && is_plain).then_some(path)
}

/// Notes what the children of `owner` have used, and those of threads that belong to no item.
pub(super) fn note_uses(owner: Owner) {
    let is_due = |log: &mut ChildLog| log.owner.is_none() || log.owner == owner;
    let due: Vec<_> = lock(&LOGS).extract_if(.., is_due).collect();
    for log in due {
        watches::unwatched(|| {
            match fs::read(&log.path) {
                Ok(records) => note_records(log.owner, &records),
                Err(_) => note_unseen(log.owner, NAMELESS.into()),
            }
            let _ = fs::remove_file(&log.path);
        });
    }
}

/// With no glue, no wrapper tells of a start. A child then shows only once it has been waited for.
pub(super) fn note_unwrapped() {
    if GLUE.get().is_none() && has_reaped() {
        note_unseen(None, NAMELESS.into());
    }
}

/// Whether this process has waited for a child since the last call.
fn has_reaped() -> bool {
    static FAULTS: AtomicI64 = AtomicI64::new(0);
    // SAFETY: all zeros is a valid `rusage`, which the call fills in.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_CHILDREN, &mut usage);
        usage
    };
    // Every process takes page faults.
    FAULTS.fetch_max(usage.ru_minflt, Relaxed) < usage.ru_minflt
}

fn note_records(owner: Owner, mut records: &[u8]) {
    let mut unconfirmed = BTreeMap::<&OsStr, i64>::new();
    let mut programs = BTreeMap::<i64, &OsStr>::new();
    while let Some((numbers, rest)) = records.split_first_chunk::<48>() {
        let [event, flags, process, size, modified, length] =
            std::array::from_fn(|index| i64::from_ne_bytes(numbers.as_chunks().0[index]));
        let event = Event::ALL.get(event as usize);
        let Some((&event, (path, rest))) = event.zip(rest.split_at_checked(length as usize)) else {
            break;
        };
        records = rest;
        let path = Path::new(OsStr::from_bytes(path));
        // The starter may have only the name, which the C library then looks for in `PATH`.
        let name = path.file_name().unwrap_or_default();
        let program = programs.entry(process).or_insert(NAMELESS.as_ref());
        match event {
            Event::Starts => *unconfirmed.entry(name).or_default() += 1,
            Event::CannotStart => *unconfirmed.entry(name).or_default() -= 1,
            Event::HasStarted => {
                *program = name;
                unconfirmed.entry(name).and_modify(|count| *count = (*count - 1).max(0));
            }
            Event::Opens | Event::Lists => {
                let access = event.access(flags as c_int);
                if let Some((path, access)) = access.and_then(|used| paths::watched(path, used)) {
                    let before = size.try_into().ok().map(|size| Stamp { size, modified });
                    watches::add(owner, path, Use { access, before });
                }
            }
        }
    }
    programs.remove(&std::process::id().into());
    // A process that has ended has no executable, even before it is waited for.
    programs.retain(|process, _| fs::read_link(format!("/proc/{process}/exe")).is_ok());
    unconfirmed.retain(|_, count| *count > 0);
    let torn = (!records.is_empty()).then_some(NAMELESS.as_ref());
    for name in unconfirmed.into_keys().chain(programs.into_values()).chain(torn) {
        let is_named = name != NAMELESS;
        note_unseen(
            owner,
            if is_named { format!("`{}`", name.display()) } else { NAMELESS.into() },
        );
    }
}

fn note_unseen(owner: Owner, culprit: String) {
    watches::add(owner, culprit.into(), Use { access: Access::Unseen, before: None });
}

#[cfg(all(test, not(miri)))]
mod tests {
    use super::*;

    /// This test program has no glue, just as a workflow that Cargo alone has built.
    #[test]
    fn a_child_that_no_wrapper_has_seen_is_unseen() {
        has_reaped();
        std::process::Command::new("true").status().unwrap();
        let uses: Vec<_> = crate::files::take_outside().into_iter().collect();
        assert!(matches!(uses[..], [(_, Use { access: Access::Unseen, .. })]));
    }
}
