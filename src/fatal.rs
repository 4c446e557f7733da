//! Reports a fatal error, with the puppet or step that caused it, and ends the job.

use crate::diagnostics::failure::Failure;
use crate::diagnostics::status::{self, IDENTITY, LocationSuffix};
use crate::ordered_output::{Sink, Turn, TurnWait};
use crate::process::{parent, zygote};
use crate::system::signals;
use crate::{comm, output};
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

/// Whether the runtime has begun to end the job, so that an `exit` from now on is expected.
pub(crate) static IS_EXITING: AtomicBool = AtomicBool::new(false);
/// Whether the fatal error has been printed.
pub(crate) static HAS_REPORTED: AtomicBool = AtomicBool::new(false);
/// Gives the name of the puppet that this thread works for.
pub(crate) static CALLING_PUPPET: OnceLock<fn() -> Option<&'static str>> = OnceLock::new();
/// Passes the fatal error on: to the journal for a later run, or from a member to its rank.
pub(crate) static RECORD_CAUSE: OnceLock<fn(fmt::Arguments)> = OnceLock::new();

/// Displays the puppet or step that this thread works for, as a prefix for a message.
pub(crate) struct CulpritPrefix;

impl fmt::Display for CulpritPrefix {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (status::current(), CALLING_PUPPET.get().and_then(|calling| calling())) {
            (Some(step), _) => write!(f, "{step}: "),
            (None, Some(puppet)) => write!(f, "puppet `{puppet}`: "),
            (None, None) => Ok(()),
        }
    }
}

/// Ends the job from inside a puppet or a step.
pub(crate) fn die(message: fmt::Arguments) -> ! {
    die_with(1, message)
}

pub(crate) fn die_with(code: i32, message: fmt::Arguments) -> ! {
    report_cause(message);
    abort(if code & 0xff == 0 { 1 } else { code })
}

/// Reports `cause`, which already names its puppet, then runs `clean_up` and ends the process.
pub(crate) fn die_with_clean_up(cause: &str, clean_up: impl FnOnce()) -> ! {
    if let Some(record) = RECORD_CAUSE.get() {
        record(format_args!("{cause}"));
    }
    signals::set_alarm(10, libc::SIG_DFL);
    announce(format_args!("{cause}{LocationSuffix}"));
    clean_up();
    abort(1)
}

/// Records and prints `cause`, once all work that comes earlier in the workflow has succeeded.
pub(crate) fn report_cause(cause: fmt::Arguments) {
    await_turn();
    if let Some(record) = RECORD_CAUSE.get() {
        record(format_args!("{CulpritPrefix}{cause}"));
    }
    announce(format_args!("{CulpritPrefix}{cause}{LocationSuffix}"));
}

/// How long the crash handler may be stuck before an alarm ends the process.
pub(crate) const HANDLER_SECONDS: u32 = 4;

/// How long the work that ran ahead of a failure has to end by itself.
const GRACE: Duration = Duration::from_secs(1);

/// Calls `end` on a new thread after [`GRACE`], in case the work that ran ahead of a failure never
/// ends.
pub(crate) fn end_soon(end: impl FnOnce() + Send + 'static) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        // If no thread can be started, the job ends when that work does.
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(GRACE);
            if !IS_EXITING.load(Relaxed) {
                end();
            }
        });
    });
}

/// Blocks a thread that has run ahead until all earlier work has succeeded. If earlier work fails,
/// its failure ends the job in the meantime, as it would in a sequential run.
pub(crate) fn await_turn() {
    let task = Sink::current();
    let mut wait = TurnWait::begin();
    while !wait.is_over(task.turn_to_abort(false)) {
        std::thread::sleep(Duration::from_millis(20));
        // SAFETY: `alarm` has no precondition. This restarts the crash handler's alarm, if it is
        // set.
        unsafe { libc::alarm(if libc::alarm(0) > 0 { HANDLER_SECONDS } else { 0 }) };
    }
    // Another thread may be reporting an earlier failure.
    while task.turn_to_abort(true) == Turn::Failed && IS_EXITING.load(Relaxed) {
        std::thread::sleep(GRACE);
    }
}

/// Reports a failure that nothing caught.
pub(crate) fn report(failure: &Failure) {
    match (failure.line(), IDENTITY.get()) {
        (Some(line), Some(identity)) => {
            announce(format_args!("{failure}{LocationSuffix}\n  --> {}:{line}", identity.file))
        }
        _ => announce(format_args!("{failure}{LocationSuffix}")),
    }
}

fn announce(message: fmt::Arguments) {
    IS_EXITING.store(true, Relaxed);
    output::flush();
    // A member leaves the report to the rank that started it.
    if parent::exists() {
        parent::tell_cause(message);
        return crate::trace::finish();
    }
    crate::trace::fail(message);
    // Higher ranks wait longer, so that when many fail alike, the first ends the job before the
    // others repeat its message.
    let rank = IDENTITY.get().map_or(0, |identity| identity.rank);
    let delay = u64::from(usize::BITS - rank.leading_zeros()).min(5);
    std::thread::sleep(Duration::from_millis(400 * delay));
    status::say(format_args!("error: {message}"));
    HAS_REPORTED.store(true, Relaxed);
}

/// Ends every rank of the job. In a member's process, it ends only that process.
pub(crate) fn abort(code: i32) -> ! {
    let code = if status::TERMINATING.load(Relaxed) { status::TERMINATED } else { code };
    zygote::finish();
    // The alarm ends the process if another thread never releases a stream's lock or MPI's.
    signals::set_alarm(10, libc::SIG_DFL);
    // SAFETY: a null argument makes `fflush` flush every open stream.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    await_launcher_output();
    if !parent::exists() {
        comm::abort(code);
    }
    // SAFETY: `_exit` has no precondition. It runs no destructors, which other threads may race
    // with.
    unsafe { libc::_exit(code) }
}

/// Gives the launcher time to forward this rank's output, which it would discard at an abort.
pub(crate) fn await_launcher_output() {
    if crate::launcher::has_started_several() {
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Ends a rank whose launcher's daemon has died. Nothing else would end it, and `mpiexec` would
/// wait for it.
pub(crate) fn end_orphan() {
    if !IS_EXITING.load(Relaxed) {
        status::say(format_args!("error: its launcher has ended{LocationSuffix}"));
        // SAFETY: `_exit` has no precondition.
        unsafe { libc::_exit(1) }
    }
}
