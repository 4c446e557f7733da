//! Handlers that make a crash, a signal or a stray `exit` end the job with a message.

use super::puppet::Puppet;
use super::{status_signal, termination};
use crate::comm;
use crate::diagnostics::status::{self, LocationSuffix};
use crate::fatal::{
    self, CulpritPrefix, HAS_REPORTED, IS_EXITING, await_launcher_output, die, report_cause,
};
use crate::process::parent;
use crate::system::signals;
use crate::system::signals::is_forked_child;
use crate::system::stack;
use crate::system::sync;
use std::ffi::{c_int, c_void};
use std::io::Write;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Installs the handlers. SIGTERM is handled only if there are puppets or child processes to stop.
pub(crate) fn install_handlers(puppets: &'static [&'static Puppet], has_children: bool) {
    fatal::CALLING_PUPPET.get_or_init(|| || Puppet::calling().map(Puppet::name));
    super::puppet::ALL.get_or_init(|| puppets);
    signals::claim_process();
    signals::register_thread();
    let handle = |signal, handler: extern "C" fn(c_int, &libc::siginfo_t, *mut c_void)| {
        // SAFETY: an all-zero action is valid, and the handler has the form that the flags name.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = handler as usize;
            action.sa_flags = libc::SA_SIGINFO | libc::SA_ONSTACK | libc::SA_RESTART;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    };
    CRASHES.iter().for_each(|&(signal, _)| handle(signal, on_crash));
    handle(libc::SIGUSR1, status_signal::on_signal);
    if has_children || !puppets.is_empty() {
        termination::prepare();
        handle(libc::SIGTERM, termination::on_signal);
    }
    // SAFETY: `on_exit` is a plain function, so it stays valid. SIGPIPE gets its default action
    // back, since Rust ignores it and the programs that we run do not expect that.
    unsafe {
        libc::atexit(on_exit);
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

extern "C" fn on_crash(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    if is_forked_child() {
        return signals::raise_by_default(signal);
    }
    // SAFETY: `si_addr` reads plain data, which is valid for any signal.
    let address = unsafe { info.si_addr() as usize };
    let overflowed = signal == libc::SIGSEGV && stack::is_in_guard(address);
    let cause = match CRASHES.iter().find(|crash| crash.0 == signal) {
        Some((_, cause)) if !overflowed => cause,
        _ if Puppet::current().is_some() => "stack overflow; its `stack` key gives it more",
        _ => "stack overflow; `ulimit -s` gives steps from 64 MiB to 1 GiB",
    };
    let mut message = [0; 512];
    let _ = write!(&mut message[..], "{CulpritPrefix}{cause}");
    // Several steps that ran ahead may crash, and each waits for its turn.
    if !HAS_CRASHED.swap(true, Relaxed) {
        let _ = FIRST_CRASH.set((signal, message));
    }
    // The crash may have left a lock held. From here this thread does not block on the runtime's
    // locks, and the alarm covers those of the allocator and of MPI.
    sync::CRASHED.set(Some(|| end_at_once(0)));
    signals::set_alarm(fatal::HANDLER_SECONDS, end_at_once as *const () as usize);
    report_cause(format_args!("{cause}"));
    await_launcher_output();
    // srun lets the other ranks run on when one dies.
    if crate::launcher::is_srun() {
        comm::abort(128 + signal);
    }
    // The default action ends the process, so that the launcher ends the job.
    signals::raise_by_default(signal);
}

static HAS_CRASHED: AtomicBool = AtomicBool::new(false);
/// The signal of the first crash, and its message padded with zeros.
static FIRST_CRASH: OnceLock<(c_int, [u8; 512])> = OnceLock::new();

/// Reports the first crash and ends the process with its signal, using only system calls.
extern "C" fn end_at_once(_: c_int) -> ! {
    let (signal, message) = FIRST_CRASH.get().unwrap_or(&(libc::SIGABRT, [0; 512]));
    let message = message.split(|&byte| byte == 0).flat_map(<[u8]>::utf8_chunks).next();
    let message = message.map_or("it crashed", |start| start.valid());
    if let Some(record) = fatal::RECORD_CAUSE.get() {
        record(format_args!("{message}"));
    }
    if !parent::exists() && !HAS_REPORTED.load(Relaxed) {
        status::say(format_args!("error: {message}{LocationSuffix}"));
    }
    signals::raise_by_default(*signal);
    signals::mask(libc::SIG_UNBLOCK, *signal);
    // SAFETY: `_exit` has no precondition. It is reached only if the signal has not ended the
    // process.
    unsafe { libc::_exit(128 + signal) }
}

/// Runs when a step or a shared library calls `exit`, which must not look like success.
extern "C" fn on_exit() {
    if !IS_EXITING.load(Relaxed) && !is_forked_child() {
        // SAFETY: `on_exit` is a plain function, so it stays valid. It is registered again because
        // another step may exit while this one waits for its turn.
        unsafe { libc::atexit(on_exit) };
        die(format_args!("it ended the process, by `exit` or `STOP`"));
    }
}
