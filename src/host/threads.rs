//! The threads that a puppet starts. A process's end would end them, and a fresh start cannot.

use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// How long a thread that is about to end is waited for.
const PATIENCE: Duration = Duration::from_secs(1);

/// The clock of each thread's processor time. Unlike its handle, that is safe to use after its end.
pub(super) struct Threads(Mutex<Vec<libc::clockid_t>>);

fn is_running(clock: &libc::clockid_t) -> bool {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: a valid place for the answer.
    unsafe { libc::clock_gettime(*clock, &mut time) == 0 }
}

impl Threads {
    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// # Safety
    /// `thread` has just been made, or is about to be detached.
    pub unsafe fn add(&self, thread: libc::pthread_t) {
        let mut clock = 0;
        // SAFETY: the caller's promise, and a valid place for the answer.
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
        let (mut clocks, start) = (std::mem::take(&mut *lock(&self.0)), Instant::now());
        while let Some(clock) = clocks.last() {
            if !is_running(clock) {
                clocks.pop();
            } else if start.elapsed() < PATIENCE {
                std::thread::sleep(Duration::from_millis(1));
            } else {
                lock(&self.0).append(&mut clocks);
                bail!("a thread of its last run is still running");
            }
        }
        Ok(())
    }
}
