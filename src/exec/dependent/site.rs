//! How long the work at one place in a loop takes. The figure only chooses between ways to run that
//! give the same result, so every access is `Relaxed`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// A task of a loop's body, or a loop in it.
#[derive(Default)]
pub struct Site {
    /// One more than the mean time of a run or of an item, in 1/16 ns; or 0 if it is not known.
    time: AtomicU64,
}

impl Site {
    /// A site that has not run.
    pub const fn new() -> Self {
        Self { time: AtomicU64::new(0) }
    }

    /// The expected nanoseconds of `count` items.
    pub(super) fn nanos(&self, count: u64) -> Option<u64> {
        Some(self.time.load(Relaxed).checked_sub(1)?.saturating_mul(count) / 16)
    }

    /// How many items take `nanos` together.
    pub(super) fn items_in(&self, nanos: u64) -> u64 {
        (16 * nanos).checked_div(self.time.load(Relaxed)).unwrap_or(0)
    }

    pub(super) fn record(&self, nanos: u64, count: u64) {
        let now = nanos.saturating_mul(16) / count;
        let mean =
            self.time.load(Relaxed).checked_sub(1).map_or(now, |old| old - old / 4 + now / 4);
        self.time.store(mean.saturating_add(1), Relaxed);
    }
}
