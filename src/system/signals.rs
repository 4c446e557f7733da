//! Helpers for signals, and a registry of the threads that run statements, which handlers must
//! reach.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The registered threads, with the main thread first. None of them ever ends.
static THREADS: [AtomicUsize; 1024] = [const { AtomicUsize::new(0) }; 1024];
static COUNT: AtomicUsize = AtomicUsize::new(0);

/// The process that those threads are in.
static PROCESS: AtomicU32 = AtomicU32::new(0);

pub(crate) fn claim_process() {
    PROCESS.store(std::process::id(), Relaxed);
}

/// Whether a puppet or a step has forked this process.
pub(crate) fn is_forked_child() -> bool {
    std::process::id() != PROCESS.load(Relaxed)
}

/// Registers this thread, and gives it a stack for signal handlers.
pub(crate) fn register_thread() {
    give_signals_a_stack();
    crate::system::stack::add_this_thread();
    if let Some(entry) = THREADS.get(COUNT.fetch_add(1, Relaxed)) {
        // SAFETY: `pthread_self` has restoring the default action installs no handler, and `raise` has no precondition.
        entry.store(unsafe { libc::pthread_self() } as usize, Relaxed);
    }
}

pub(crate) fn threads() -> impl Iterator<Item = libc::pthread_t> {
    THREADS.iter().map(|thread| thread.load(Relaxed) as _).filter(|thread| *thread != 0)
}

/// Gives this thread an alternate signal stack, so that it can report a stack overflow.
fn give_signals_a_stack() {
    const SIZE: usize = 1 << 17;
    let access = libc::PROT_READ | libc::PROT_WRITE;
    let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;
    // SAFETY: the mapping is new and is never unmapped. It is not taken from the heap, where a leak
    // checker would report it.
    unsafe {
        let memory = libc::mmap(null_mut(), SIZE, access, flags, -1, 0);
        if memory != libc::MAP_FAILED {
            libc::sigaltstack(
                &libc::stack_t { ss_sp: memory, ss_flags: 0, ss_size: SIZE },
                null_mut(),
            );
        }
    }
}

/// Ends the process as `signal` does by default, once the handler that calls this has returned.
pub(crate) fn raise_by_default(signal: i32) {
    // SAFETY: restoring the default action installs no handler, and `raise` has no precondition.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Calls `handler` after `seconds`, replacing any handler that a program has set for SIGALRM.
pub(crate) fn set_alarm(seconds: u32, handler: libc::sighandler_t) {
    // SAFETY: the handler is the default action, or a function that takes the signal's number.
    unsafe {
        libc::signal(libc::SIGALRM, handler);
        libc::alarm(seconds);
    }
}

/// Blocks or unblocks `signal` on this thread, and returns the previous mask.
pub(crate) fn mask(how: i32, signal: i32) -> libc::sigset_t {
    // SAFETY: all zeros is a valid, empty signal set.
    unsafe {
        let [mut set, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(how, &set, &mut before);
        before
    }
}
