//! Waits by polling and sleeping: MPI's own waits would take a core from the ranks that still work.

use crate::trace::{self, Wait};
use std::time::{Duration, Instant};

/// Sleeps that grow with the time since it was made.
pub(crate) struct Backoff(Instant);

impl Backoff {
    pub fn new() -> Self {
        Self(Instant::now())
    }

    pub fn length(&self) -> Duration {
        self.0.elapsed()
    }

    /// How long to sleep next: a fraction of the wait so far, so that sleeping adds little to it.
    pub fn sleep_time(&self) -> Duration {
        let longest = Duration::from_millis(if self.length().as_secs() > 0 { 5 } else { 1 });
        (self.length() / 8).clamp(Duration::from_micros(20), longest)
    }

    pub fn sleep(&self) {
        std::thread::park_timeout(self.sleep_time());
    }

    /// Only yields at first, and sleeps later, so that an answer that comes at once is not slept through.
    /// This suits a core that has nothing else to do.
    pub fn pause(&self) {
        if self.length() < Duration::from_micros(300) {
            std::thread::yield_now()
        } else {
            self.sleep()
        }
    }
}

/// Polls until there is an answer.
pub(crate) fn poll_with_backoff<T>(mut poll: impl FnMut() -> Option<T>) -> T {
    let backoff = Backoff::new();
    let _wait = trace::wait(Wait::Ranks);
    crate::diagnostics::status::while_waiting(["for other ranks", ""], || {
        loop {
            match poll() {
                Some(answer) => return answer,
                None => backoff.pause(),
            }
        }
    })
}
