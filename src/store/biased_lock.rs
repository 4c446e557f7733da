//! A lock that is biased towards the thread that a puppet runs on. That thread takes it with plain
//! loads and stores until another thread first asks for it. From then on all threads use a mutex.

use crate::system::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering::*, compiler_fence};
use std::sync::{Mutex, MutexGuard};

pub struct BiasedLock {
    /// The puppet's own thread holds the lock without the mutex.
    is_held: AtomicBool,
    /// Another thread has asked for the lock, which has ended the bias.
    is_revoked: AtomicBool,
    mutex: Mutex<()>,
}

/// Holds the lock without its mutex.
pub struct BiasedGuard<'a>(&'a AtomicBool);

impl BiasedLock {
    pub const fn new() -> Self {
        Self {
            is_held: AtomicBool::new(false),
            is_revoked: AtomicBool::new(false),
            mutex: Mutex::new(()),
        }
    }

    /// Takes the lock if it is still biased. Only the puppet's own thread may call this.
    #[inline(always)]
    pub fn lock_biased(&self) -> Option<BiasedGuard<'_>> {
        self.is_held.store(true, Relaxed);
        let guard = BiasedGuard(&self.is_held);
        // The store above must precede the load below. This fence keeps the compiler from swapping
        // them, and the thread that revokes the bias makes the processor execute a real one.
        compiler_fence(SeqCst);
        (!self.is_revoked.load(Acquire)).then_some(guard)
    }

    /// Takes the lock on any thread, and ends the bias for good.
    pub fn lock(&self) -> MutexGuard<'_, ()> {
        let guard = lock(&self.mutex);
        if !self.is_revoked.swap(true, SeqCst) {
            fence_all_threads();
            while self.is_held.load(Acquire) {
                std::thread::yield_now();
            }
        }
        guard
    }
}

impl Drop for BiasedGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.store(false, Release);
    }
}

/// Makes every running thread execute a memory barrier.
fn fence_all_threads() {
    const MEMBARRIER_CMD_GLOBAL: libc::c_int = 1;
    // SAFETY: the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) } != 0 {
        // If the kernel refuses, waiting has the same effect: a store leaves its core within microseconds.
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
