//! The threads that run statements, each of which must be able to answer a signal.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, AtomicUsize, Ordering::Relaxed};

/// The main one is first. None of them ever ends.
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

/// Adds this thread.
pub(crate) fn enrol() {
    give_signals_a_stack();
    crate::system::stack::add_this_thread();
    if let Some(place) = THREADS.get(COUNT.fetch_add(1, Relaxed)) {
        // SAFETY: no precondition.
        place.store(unsafe { libc::pthread_self() } as usize, Relaxed);
    }
}

pub(crate) fn threads() -> impl Iterator<Item = libc::pthread_t> {
    THREADS.iter().map(|thread| thread.load(Relaxed) as _).filter(|thread| *thread != 0)
}

/// Lets this thread report a stack overflow.
fn give_signals_a_stack() {
    const SIZE: usize = 1 << 17;
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: a new mapping, which lives for ever. A leak checker would report a block of the heap.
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
    // SAFETY: no precondition.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Has `handler` called in `seconds`, whatever a program has made of SIGALRM.
pub(crate) fn set_alarm(seconds: u32, handler: libc::sighandler_t) {
    // SAFETY: the handler is the default action, or a function that takes the signal's number.
    unsafe {
        libc::signal(libc::SIGALRM, handler);
        libc::alarm(seconds);
    }
}

/// Blocks or unblocks `signal` on this thread, and gives the mask before.
pub(crate) fn mask(how: i32, signal: i32) -> libc::sigset_t {
    // SAFETY: all zeros is an empty set.
    unsafe {
        let [mut set, mut before]: [libc::sigset_t; 2] = std::mem::zeroed();
        libc::sigaddset(&mut set, signal);
        libc::pthread_sigmask(how, &set, &mut before);
        before
    }
}
