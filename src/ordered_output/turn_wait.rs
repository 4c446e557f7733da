//! How long a crash waits for the tasks before it, which may still fail first.
//!
//! The crashed thread may hold a lock that those tasks need, so the wait ends once the process has
//! been idle for a while. A process that waits for another one is not idle in that sense.

use super::tree::Turn;
use crate::diagnostics::status::TERMINATING;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// A process that uses less than a 25th of a core for so long is taken to be deadlocked.
const IDLE_LIMIT: Duration = Duration::from_secs(10);
/// How long an earlier failure has to end the job.
const FAILED_LIMIT: Duration = Duration::from_secs(5);
/// How long another thread has to take over the work that the crashed one has left.
const BLOCKED_LIMIT: Duration = Duration::from_secs(1);

/// The number of [`ProcessWait`]s. It guards no other memory, so it needs no ordering.
static PROCESS_WAITS: AtomicUsize = AtomicUsize::new(0);

/// While this lives, the process waits for a command or for another rank.
pub struct ProcessWait(());

impl ProcessWait {
    pub fn begin() -> Self {
        PROCESS_WAITS.fetch_add(1, Relaxed);
        Self(())
    }
}

impl Drop for ProcessWait {
    fn drop(&mut self) {
        PROCESS_WAITS.fetch_sub(1, Relaxed);
    }
}

/// One crashed task's wait for its turn.
pub struct TurnWait {
    /// When the earlier tasks last showed progress, and the CPU time of the process by then.
    progress: (Instant, Duration),
    /// The last answer, and when it was first given.
    latest: (Turn, Instant),
}

impl TurnWait {
    pub fn begin() -> Self {
        let now = Instant::now();
        Self { progress: (now, cpu_time()), latest: (Turn::Pending, now) }
    }

    /// Whether the crash is to end the job now that the earlier tasks stand at `turn`.
    pub fn is_over(&mut self, turn: Turn) -> bool {
        if turn != self.latest.0 {
            self.latest = (turn, Instant::now());
        }
        if PROCESS_WAITS.load(Relaxed) > 0 || cpu_time() > self.progress.1 + IDLE_LIMIT / 25 {
            self.progress = (Instant::now(), cpu_time());
        }
        TERMINATING.load(Relaxed)
            || match turn {
                Turn::Reached => true,
                Turn::Failed => self.latest.1.elapsed() > FAILED_LIMIT,
                Turn::Blocked => self.latest.1.elapsed() > BLOCKED_LIMIT,
                Turn::Pending => self.progress.0.elapsed() > IDLE_LIMIT,
            }
    }
}

fn cpu_time() -> Duration {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is a valid place for the answer.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    Duration::new(time.tv_sec as u64, time.tv_nsec as u32)
}
