//! How long the items of one construct take, learnt from a sample of its runs.
//!
//! The figures only choose between ways to run that give the same result. A stale or lost update
//! does no harm, so every access is `Relaxed`.

use super::speculation;
use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// What is known of one parallel construct of the workflow.
pub struct CostEstimate {
    /// The recent worst time for an item, in 1/16 ns.
    item_time: AtomicU64,
    /// The runs that were timed, up to [`SAMPLE_PERIOD`].
    samples: AtomicU32,
    /// One more than the nanoseconds of an item in the last of them, or 0 before the first.
    latest: AtomicU64,
    recursive: bool,
    /// Its steps can move to other ranks, so threads beyond the cores may wait for them.
    moves: bool,
    /// It is a `fan`, or the graph of a `parallel`.
    is_explicit: bool,
}

/// Until this many runs were timed, a construct counts as large.
const WARM_UP: u32 = 8;
/// A small construct is timed on one run in this many, so one that grows is soon noticed.
const SAMPLE_PERIOD: u32 = 64;

thread_local! {
    static RANDOM_STATE: Cell<u32> = const { Cell::new(1) };
}

impl CostEstimate {
    /// A construct that has not run. If it is `recursive`, one run says nothing about the next.
    pub const fn new(recursive: bool, moves: bool) -> Self {
        Self {
            item_time: AtomicU64::new(u64::MAX),
            samples: AtomicU32::new(0),
            latest: AtomicU64::new(0),
            recursive,
            moves,
            is_explicit: false,
        }
    }

    /// This construct, as a `fan` or the graph of a `parallel` if it `is_explicit`.
    pub const fn explicit(self, is_explicit: bool) -> Self {
        Self { is_explicit, ..self }
    }

    /// Whether the independent items of this construct may run side by side here.
    #[inline]
    pub(crate) fn may_run_ahead(&self) -> bool {
        if self.is_explicit {
            speculation::may_overlap_fan_items()
        } else {
            speculation::may_run_ahead()
        }
    }

    pub(super) fn is_explicit(&self) -> bool {
        self.is_explicit
    }

    pub(crate) fn is_recursive(&self) -> bool {
        self.recursive
    }

    /// The nanoseconds of an item in the last run that was timed.
    #[cfg(feature = "mpi")]
    #[inline(always)]
    pub(crate) fn latest(&self) -> Option<u64> {
        self.latest.load(Relaxed).checked_sub(1)
    }

    /// How many threads are of use, if each can send `count` items to another rank at once.
    pub(crate) fn width(&self, count: u64) -> usize {
        super::pool::width(if self.moves { self.nanos(count) } else { 0 })
    }

    /// The expected nanoseconds of `count` items.
    #[inline(always)]
    pub(crate) fn nanos(&self, count: u64) -> u64 {
        self.item_time.load(Relaxed).saturating_mul(count) / 16
    }

    /// Whether to time this run. The choice is random, since a counter could fall into step with a
    /// period of the workflow.
    #[inline(always)]
    pub(crate) fn is_due(&self) -> bool {
        let random = RANDOM_STATE.get().wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        RANDOM_STATE.set(random);
        (random >> 16) * self.samples.load(Relaxed) < 1 << 16
    }

    /// Records that `count` items have taken `spent`.
    pub(crate) fn record(&self, spent: Duration, count: u64) {
        if self.recursive || count == 0 {
            return;
        }
        self.latest.store(spent.as_nanos() as u64 / count + 1, Relaxed);
        let samples = self.samples.load(Relaxed);
        if samples < SAMPLE_PERIOD {
            self.samples.store(samples + 1, Relaxed);
        }
        if samples >= WARM_UP {
            let time = (spent.as_nanos() as u64).saturating_mul(16) / count;
            let before = if samples == WARM_UP { 0 } else { self.item_time.load(Relaxed) };
            // The estimate rises at once and falls slowly, since running a long item in place costs the most.
            self.item_time.store(time.max(before - before / 4), Relaxed);
        }
    }
}
