//! The statements of a graph, and how long each takes.

use crate::diagnostics::failure::Outcome;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// Who runs a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// The thread that finds it ready, since it is too short to hand over.
    Finder,
    /// Any thread.
    Anyone,
    /// The thread that started the construct.
    Owner,
}

/// One statement of a graph.
pub struct Node {
    /// Who runs it.
    pub runner: Runner,
    /// The earlier statements that it waits for.
    pub after: &'static [u32],
}

/// The nanoseconds of each node in the runs that were timed. They only choose between ways to run
/// that give the same result, so every access is `Relaxed`.
pub struct NodeTimes {
    count: usize,
    /// The latest time, and a moving mean.
    times: OnceLock<Box<[[AtomicU64; 2]]>>,
}

impl NodeTimes {
    pub const fn new(count: usize) -> Self {
        Self { count, times: OnceLock::new() }
    }

    fn all(&self) -> &[[AtomicU64; 2]] {
        self.times.get_or_init(|| (0..self.count).map(|_| Default::default()).collect())
    }

    #[inline(never)]
    pub fn measure(&self, node: usize, body: &dyn Fn(usize) -> Outcome) -> Outcome {
        // The first interval is what reading the clock adds to the second.
        let (before, start) = (Instant::now(), Instant::now());
        let result = body(node);
        let time = start.elapsed().saturating_sub(start - before).as_nanos() as u64;
        let [latest, mean] = &self.all()[node];
        latest.store(time, Relaxed);
        // An interrupt makes a time too long, and nothing makes it too short.
        let old = mean.load(Relaxed);
        let is_far_below = old == 0 || time < old / 2;
        mean.store(
            if is_far_below { time } else { (3 * old + time.min(2 * old + 4)) / 4 },
            Relaxed,
        );
        result
    }

    pub fn latest_total(&self) -> Duration {
        Duration::from_nanos(self.all().iter().map(|[latest, _]| latest.load(Relaxed)).sum())
    }

    pub fn means(&self) -> Vec<u64> {
        self.all().iter().map(|[_, mean]| mean.load(Relaxed)).collect()
    }
}
