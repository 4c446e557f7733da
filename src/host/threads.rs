//! Tracks the threads that a puppet starts. The end of a process would kill them, but a fresh start
//! cannot, so it checks that they have ended.

use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// How long a thread that is about to end is waited for.
const EXIT_TIMEOUT: Duration = Duration::from_secs(1);

/// The CPU-time clock of each thread. Unlike a thread's handle, it is safe to use after the thread
/// ends.
pub(super) struct PuppetThreads(Mutex<Vec<libc::clockid_t>>);

fn is_running(clock: &libc::clockid_t) -> bool {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the write, and the clock of an ended thread only gives an error.
    unsafe { libc::clock_gettime(*clock, &mut time) == 0 }
}

impl PuppetThreads {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// # Safety
    /// `thread` has just been made, or is about to be detached.
    pub unsafe fn add(&self, thread: libc::pthread_t) {
        let mut clock = 0;
        // SAFETY: the caller guarantees that the handle is still valid, and `clock` is valid for
        // the write.
        if unsafe { libc::pthread_getcpuclockid(thread, &mut clock) } == 0 {
            let clocks = &mut *lock(&self.0);
            if clocks.len() == clocks.capacity() {
                clocks.retain(is_running);
                clocks.reserve(clocks.len());
            }
            clocks.push(clock);
        }
    }

    /// Fails unless all have ended.
    pub fn expect_ended(&self) -> Outcome {
        let mut clocks = std::mem::take(&mut *lock(&self.0));
        let start = Instant::now();
        while let Some(clock) = clocks.last() {
            if !is_running(clock) {
                clocks.pop();
            } else if start.elapsed() < EXIT_TIMEOUT {
                std::thread::sleep(Duration::from_millis(1));
            } else {
                lock(&self.0).append(&mut clocks);
                bail!("a thread of its last run is still running");
            }
        }
        Ok(())
    }
}
