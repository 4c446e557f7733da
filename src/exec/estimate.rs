//! How long the items of one construct take, learnt from a sample of its runs.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// One parallel construct of the workflow.
pub struct CostEstimate {
    /// The recent worst time for an item, in 1/16 ns.
    item_time: AtomicU64,
    samples: AtomicU32,
    latest: AtomicU64,
    recursive: bool,
    /// Its steps can move to other ranks, so threads beyond the cores may wait for them.
    moves: bool,
    /// It is a `fan` or a `parallel`, whose tasks may all run whatever becomes of the others.
    is_explicit: bool,
}

/// Until this many runs were timed, a construct counts as large.
const WARM_UP: u32 = 8;
/// A small construct is timed on one run in this many, so one that grows is soon noticed.
const SAMPLE_PERIOD: u32 = 64;

thread_local! {
    static DICE: Cell<u32> = const { Cell::new(1) };
}

impl CostEstimate {
    /// A construct that has not run. If it is `recursive`, one run says nothing about the next.
    pub const fn new(recursive: bool, moves: bool) -> Self {
        let (item_time, latest) = (AtomicU64::new(u64::MAX), AtomicU64::new(0));
        Self { item_time, samples: AtomicU32::new(0), latest, recursive, moves, is_explicit: false }
    }

    /// This construct, as a `fan` or a `parallel` if it `is_explicit`.
    pub const fn explicit(self, is_explicit: bool) -> Self {
        Self { is_explicit, ..self }
    }

    /// Whether a task may start before those before it have succeeded. Such a task could hang, crash
    /// or write out of bounds on the input that they refuse, so a job that may go on never risks one.
    #[inline]
    pub(crate) fn may_run_ahead(&self) -> bool {
        !super::pool::is_in_order() && (self.is_explicit || !crate::ordered_output::is_caught())
    }

    pub(super) fn is_explicit(&self) -> bool {
        self.is_explicit
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn is_recursive(&self) -> bool {
        self.recursive
    }

    /// The nanoseconds of an item in the last run that was timed.
    #[cfg(feature = "mpi")]
    #[inline(always)]
    pub(crate) fn latest(&self) -> Option<u64> {
        self.latest.load(Relaxed).checked_sub(1)
    }

    /// How many threads are of use, if one can take `count` items away.
    pub(crate) fn width(&self, count: u64) -> usize {
        super::pool::width(if self.moves { self.nanos(count) } else { 0 })
    }

    /// The expected nanoseconds of `count` items.
    #[inline(always)]
    pub(crate) fn nanos(&self, count: u64) -> u64 {
        self.item_time.load(Relaxed).saturating_mul(count) / 16
    }

    /// Whether to time this run. Chance, because a counter would beat against the workflow's own periods.
    #[inline(always)]
    pub(crate) fn is_due(&self) -> bool {
        let roll = DICE.get().wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        DICE.set(roll);
        (roll >> 16) * self.samples.load(Relaxed) < 1 << 16
    }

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
            // Quick to rise and slow to fall: running a large item in place costs the most.
            self.item_time.store(time.max(before - before / 4), Relaxed);
        }
    }
}
