//! A biased lock: the thread that a puppet runs on pays for no atomic exchange until another thread comes.

use crate::system::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering::*, compiler_fence};
use std::sync::{Mutex, MutexGuard};

pub struct Turns {
    /// The puppet's own thread has a turn, without the mutex.
    is_taken: AtomicBool,
    /// Another thread has come, so from now on all take the mutex.
    is_shared: AtomicBool,
    mutex: Mutex<()>,
}

pub enum Turn<'a> {
    Unlocked(&'a AtomicBool),
    Locked { _guard: MutexGuard<'a, ()> },
}

impl Turns {
    pub const fn new() -> Self {
        let (is_taken, is_shared) = (AtomicBool::new(false), AtomicBool::new(false));
        Self { is_taken, is_shared, mutex: Mutex::new(()) }
    }

    /// Waits for a turn. Only one thread at a time may say that it `is_own`.
    #[inline(always)]
    pub fn take(&self, is_own: bool) -> Turn<'_> {
        if is_own {
            self.is_taken.store(true, Relaxed);
            // The processor's part of this fence is made by the first other thread.
            compiler_fence(SeqCst);
            if !self.is_shared.load(Acquire) {
                return Turn::Unlocked(&self.is_taken);
            }
            self.is_taken.store(false, Release);
        }
        Turn::Locked { _guard: self.lock() }
    }

    #[cold]
    fn lock(&self) -> MutexGuard<'_, ()> {
        let guard = lock(&self.mutex);
        if !self.is_shared.swap(true, SeqCst) {
            fence_all_threads();
            while self.is_taken.load(Acquire) {
                std::thread::yield_now();
            }
        }
        guard
    }
}

impl Drop for Turn<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Turn::Unlocked(is_taken) = self {
            is_taken.store(false, Release);
        }
    }
}

fn fence_all_threads() {
    const MEMBARRIER_CMD_GLOBAL: libc::c_int = 1;
    // SAFETY: the call takes no pointer.
    if unsafe { libc::syscall(libc::SYS_membarrier, MEMBARRIER_CMD_GLOBAL, 0, 0) } != 0 {
        // Where the kernel refuses, time does the same: a store leaves its core within microseconds.
        std::thread::sleep(std::time::Duration::from_millis(10));
    }
}
