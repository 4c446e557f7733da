//! Ends the job, once it has said who failed and where.

use crate::diagnostics::failure::Failure;
use crate::diagnostics::status::{self, PLACE, Whereabouts};
use crate::ordered_output::Sink;
use crate::process::{parent, zygote};
use crate::system::signals;
use crate::{comm, output};
use std::fmt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The job is ending as it means to.
pub(crate) static LEAVING: AtomicBool = AtomicBool::new(false);
/// The cause of its end has been shown.
pub(crate) static HAS_SPOKEN: AtomicBool = AtomicBool::new(false);
/// Gives the name of the puppet that this thread works for.
pub(crate) static CALLING: OnceLock<fn() -> Option<&'static str>> = OnceLock::new();
/// Keeps the cause of the job's end for a later run.
pub(crate) static RECORD: OnceLock<fn(fmt::Arguments)> = OnceLock::new();

/// Shows the puppet or step that this thread works for, and a colon.
pub(crate) struct Culprit;

impl fmt::Display for Culprit {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (status::current(), CALLING.get().and_then(|calling| calling())) {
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
    last_words(message);
    abort(if code & 0xff == 0 { 1 } else { code })
}

/// Ends the process for a `cause` that names its own culprit, after a `last_act`.
pub(crate) fn die_of(cause: &str, last_act: impl FnOnce()) -> ! {
    RECORD.get().inspect(|record| record(format_args!("{cause}")));
    signals::set_alarm(10, libc::SIG_DFL);
    announce(format_args!("{cause}{Whereabouts}"));
    last_act();
    abort(1)
}

pub(crate) fn last_words(cause: fmt::Arguments) {
    await_turn();
    RECORD.get().inspect(|record| record(format_args!("{Culprit}{cause}")));
    announce(format_args!("{Culprit}{cause}{Whereabouts}"));
}

/// How long the handler of a crash may make no progress.
pub(crate) const HANDLER_SECONDS: u32 = 4;

/// How long the work that ran ahead of a failure has to end by itself.
const GRACE: Duration = Duration::from_secs(1);

/// Has `end` called in a while, in case the work that ran ahead of a failure never ends.
pub(crate) fn end_soon(end: impl FnOnce() + Send + 'static) {
    static ONCE: std::sync::Once = std::sync::Once::new();
    ONCE.call_once(|| {
        // With no thread to spare, the job ends when that work does.
        let _ = std::thread::Builder::new().spawn(|| {
            std::thread::sleep(GRACE);
            if !LEAVING.load(Relaxed) {
                end();
            }
        });
    });
}

/// Keeps a thread that has run ahead from ending the job until all before it has succeeded.
/// If something before it fails, that failure ends the job meanwhile.
fn await_turn() {
    /// A process that stays idle for so long may be waiting for a lock that this thread holds.
    const IDLE: Duration = Duration::from_secs(10);
    let busy = || {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: a valid place for the answer.
        unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
        Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
    };
    let (mut deadline, mut worked) = (Instant::now() + IDLE, busy());
    while Instant::now() < deadline && !status::TERMINATING.load(Relaxed) {
        match Sink::current().last_turn() {
            Some(Ok(())) => return,
            Some(Err(_)) => deadline = deadline.min(Instant::now() + 2 * GRACE),
            None if busy() > worked + IDLE / 25 => {
                (deadline, worked) = (Instant::now() + IDLE, busy());
            }
            None => {}
        }
        std::thread::sleep(Duration::from_millis(20));
        // SAFETY: no precondition. The alarm that guards a crash's handler starts anew.
        unsafe { libc::alarm(if libc::alarm(0) > 0 { HANDLER_SECONDS } else { 0 }) };
    }
    // Another thread is reporting an earlier failure.
    while LEAVING.load(Relaxed) && matches!(Sink::current().last_turn(), Some(Err(_))) {
        std::thread::sleep(GRACE);
    }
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
    output::flush();
    // A member's rank says what has become of it.
    if parent::exists() {
        parent::tell_cause(message);
        return crate::trace::finish();
    }
    crate::trace::fail(message);
    // When many ranks fail alike, the first ends the job before the others have spoken.
    let rank = PLACE.get().map_or(0, |place| place.rank);
    let turn = u64::from(usize::BITS - rank.leading_zeros()).min(5);
    std::thread::sleep(Duration::from_millis(400 * turn));
    status::say(format_args!("error: {message}"));
    HAS_SPOKEN.store(true, Relaxed);
}

/// Ends every rank, or in a member's process only that.
pub(crate) fn abort(code: i32) -> ! {
    let code = if status::TERMINATING.load(Relaxed) { status::TERMINATED } else { code };
    zygote::finish();
    // The alarm ends us if another thread holds a stream, or MPI, for good.
    signals::set_alarm(10, libc::SIG_DFL);
    // SAFETY: flushes the C library's own streams.
    unsafe { libc::fflush(std::ptr::null_mut()) };
    let_the_launcher_read();
    if !parent::exists() {
        comm::abort(code);
    }
    // SAFETY: ends the process, with no destructor run under other threads' feet.
    unsafe { libc::_exit(code) }
}

/// A launcher that learns of an abort throws away the output that it has not yet passed on.
pub(crate) fn let_the_launcher_read() {
    if crate::launcher::has_started_several() {
        std::thread::sleep(Duration::from_millis(100));
    }
}

/// Ends a rank whose launcher has died. Nothing else would, and `mpiexec` waits for it.
pub(crate) fn end_orphan() {
    if !LEAVING.load(Relaxed) {
        status::say(format_args!("error: its launcher has ended{Whereabouts}"));
        // SAFETY: ends the process, as the launcher would have.
        unsafe { libc::_exit(1) }
    }
}
