//! Makes crashes, signals and stray exits end the job in order.

use super::asked;
use super::puppet::Puppet;
use crate::fatal::{self, LEAVING, die, last_words, let_the_launcher_read};
use crate::status::TERMINATING;
use crate::{comm, signals, stack};
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// How long puppets have to stop after SIGTERM, in seconds.
const GRACE: u32 = 20;

static PROCESS: AtomicU32 = AtomicU32::new(0);

pub(super) fn is_forked_child() -> bool {
    std::process::id() != PROCESS.load(Relaxed)
}

/// SIGTERM is handled only if there are puppets to tell.
pub(crate) fn install_handlers(has_puppets: bool) {
    PROCESS.store(std::process::id(), Relaxed);
    fatal::CALLING.get_or_init(|| || Puppet::calling().map(Puppet::name));
    signals::enrol();
    let handle = |signal, handler: extern "C" fn(c_int, &libc::siginfo_t, *mut c_void)| {
        // Several steps that ran ahead may crash, and each waits for its turn.
        let once = if signal == libc::SIGTERM { libc::SA_RESETHAND } else { 0 };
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
    let overflowed = signal == libc::SIGSEGV && stack::is_in_guard(address);
    let cause = match CRASHES.iter().find(|crash| crash.0 == signal) {
        Some((_, cause)) if !overflowed => cause,
        _ if Puppet::current().is_some() => "stack overflow; its `stack` key gives it more",
        _ => "stack overflow; `ulimit -s` gives steps from 64 MiB to 1 GiB",
    };
    last_words(format_args!("{cause}"));
    let_the_launcher_read();
    // srun lets the other ranks run on when one dies.
    if crate::launcher::is_srun() {
        comm::abort(128 + signal);
    }
    // SAFETY: no precondition. The default action ends the process, so that the launcher ends the job.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

extern "C" fn terminated(_: c_int, _: &libc::siginfo_t, _: *mut c_void) {
    TERMINATING.store(true, Relaxed);
    // SAFETY: no precondition.
    unsafe { libc::alarm(GRACE) };
}

/// Reached by `exit` in a step or a shared library, which must not pass for success.
extern "C" fn exited() {
    if !LEAVING.load(Relaxed) && !is_forked_child() {
        // SAFETY: a handler that lives for ever. Another step may exit while this one waits for its turn.
        unsafe { libc::atexit(exited) };
        die(format_args!("it ended the process, by `exit` or `STOP`"));
    }
}
