//! Hands out items in batches, and passes on their output in index order.

use super::estimate::CostEstimate;
use super::pool;
use super::spin_handoff::Items;
use super::task_scope::{self, TaskScope};
use super::unwind::abort_on_panic;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, Sequencer};
use crate::system::sync::lock;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// A batch should take this long: far longer than taking the lock, and short enough to balance the load.
const BATCH_TIME: Duration = Duration::from_micros(100);
const MAX_BATCH: u64 = 16_384;
/// An item of fewer nanoseconds than this costs less than deferring its reduction.
pub(super) const WORTH_DEFERRING: u64 = 16;
/// No new batch starts while this many bytes of output wait for an earlier one.
const MAX_WAITING: usize = 8 << 20;
/// Each thread of another rank raises that limit by this many bytes.
const MAX_WAITING_PER_REMOTE_THREAD: usize = 256 << 10;

#[inline(always)]
pub(crate) fn count(range: &Range<i64>) -> u64 {
    if range.is_empty() { 0 } else { range.end.abs_diff(range.start) }
}

/// The size of the batch that follows one of `size` items, for it to take about `wanted`.
pub(crate) fn next_size(size: u64, spent: Duration, wanted: Duration) -> u64 {
    let fitting = u128::from(size) * wanted.as_nanos() / (spent.as_nanos() + 1);
    (fitting as u64).clamp(1, size.max(1).saturating_mul(4))
}

/// Items that this rank's threads, and other ranks, take in batches.
pub(crate) struct BatchQueue<'a> {
    items: Items<'a>,
    reduces: bool,
    threads: usize,
    /// Inside another construct most threads are busy, so it plans for at most twice the active ones.
    is_nested: bool,
    /// Whether this rank should take another batch when so many items are left.
    pub is_wanted: &'a (dyn Fn(u64) -> bool + Sync),
    /// Whether it may abandon the remaining items, once they take less time than deferring their reductions.
    pub may_give_up: bool,
    sequencer: Sequencer<'a>,
    state: Mutex<QueueState>,
}

struct QueueState {
    /// The items that nobody has taken.
    rest: Range<i64>,
    /// The items that it leaves to its caller.
    abandoned: Range<i64>,
    /// The memory of the batches that are done, and wait for an earlier one.
    waiting_bytes: usize,
    /// The threads that work on it or have been asked to.
    spawned: usize,
    /// Those of them that have started.
    active: usize,
    /// The threads of other ranks that take part.
    remote_threads: usize,
    done: u64,
    spent: Duration,
}

impl QueueState {
    /// Whether a batch may start now.
    fn is_open(&self) -> bool {
        !self.rest.is_empty()
            && self.waiting_bytes
                < MAX_WAITING + self.remote_threads * MAX_WAITING_PER_REMOTE_THREAD
    }
}

impl<'a> BatchQueue<'a> {
    /// `targets` are the variables whose reductions it applies.
    pub fn new(range: Range<i64>, targets: &'a [usize], items: Items<'a>, threads: usize) -> Self {
        let sequencer = Sequencer::new(range.start, targets);
        let state = Mutex::new(QueueState {
            rest: range,
            abandoned: 0..0,
            waiting_bytes: 0,
            spawned: 0,
            active: 0,
            remote_threads: 0,
            done: 0,
            spent: Duration::ZERO,
        });
        Self {
            items,
            reduces: !targets.is_empty(),
            threads,
            is_nested: pool::nesting() > 0,
            is_wanted: &|_| true,
            may_give_up: false,
            sequencer,
            state,
        }
    }

    /// Runs every item on this rank.
    pub fn run(&self, estimate: &CostEstimate) -> Outcome {
        self.run_locally();
        self.end(estimate).map(drop)
    }

    /// Runs items on this rank for as long as it can take any.
    pub fn run_locally(&self) {
        lock(&self.state).spawned += 1;
        if self.threads > 1 {
            task_scope::with_task_scope(&self.sequencer, |scope| self.work(scope))
        } else {
            self.work(TaskScope::ALONE)
        }
    }

    /// Gives the first failure, or else the abandoned items. Every batch must have been finished.
    pub fn end(&self, estimate: &CostEstimate) -> Outcome<Range<i64>> {
        let state = lock(&self.state);
        estimate.record(state.spent, state.done);
        self.sequencer.outcome().map(|()| state.abandoned.clone())
    }

    fn expected_threads(&self, state: &QueueState) -> usize {
        if self.is_nested { self.threads.min(2 * state.active.max(1)) } else { self.threads }
    }

    /// Takes up to `size` items for so many `threads`, and fewer near the end, to balance the load.
    fn next_batch(&self, state: &mut QueueState, size: u64, threads: usize) -> Range<i64> {
        let fair = (count(&state.rest)
            .div_ceil(4 * (self.expected_threads(state) + state.remote_threads) as u64))
        .saturating_mul(threads as u64);
        let start = state.rest.start;
        state.rest.start = start.wrapping_add_unsigned(size.min(fair).min(count(&state.rest)));
        start..state.rest.start
    }

    fn work<'scope>(&'scope self, scope: TaskScope<'_, 'scope>) {
        let mut size = 1;
        let mut log = Log::default();
        let mut state = lock(&self.state);
        state.active += 1;
        // A thread that may not go on leaves, since the batch that all wait for may be below it
        // on its own stack. Whoever finishes that batch spawns helpers again.
        while state.is_open() && (self.is_wanted)(count(&state.rest)) {
            let batch = self.next_batch(&mut state, size, 1);
            let new_helpers = (self.expected_threads(&state).saturating_sub(state.spawned) as u64)
                .min(count(&state.rest));
            state.spawned += new_helpers as usize;
            drop(state);
            (0..new_helpers).for_each(|_| scope.spawn(|scope| self.work(scope)));

            let start = Instant::now();
            let items = || abort_on_panic(|| (self.items)(batch.clone()));
            let outcome = self.sequencer.run(batch.start, count(&batch) > 1, &mut log, items);
            let spent = start.elapsed();
            size = next_size(count(&batch), spent, BATCH_TIME).min(MAX_BATCH);

            state = lock(&self.state);
            let is_too_fine =
                spent.as_nanos() < u128::from(log.folds.len() as u64 * WORTH_DEFERRING);
            if is_too_fine && self.may_give_up && self.reduces && !state.rest.is_empty() {
                state.abandoned = state.rest.clone();
                state.rest.start = state.rest.end;
            }
            self.finish(&mut state, batch, &mut log, outcome, spent);
        }
        state.spawned -= 1;
        state.active -= 1;
    }

    fn finish(
        &self,
        state: &mut QueueState,
        batch: Range<i64>,
        log: &mut Log,
        outcome: Outcome,
        spent: Duration,
    ) {
        state.spent += spent;
        state.done += count(&batch);
        let has_failed = outcome.is_err();
        match self.sequencer.finish(batch, log, outcome) {
            Some(bytes) if !has_failed => state.waiting_bytes = bytes,
            _ => state.rest.start = state.rest.end,
        }
    }
}

/// How far a queue has come.
#[cfg(feature = "mpi")]
pub(crate) struct QueueStatus {
    pub rest: Range<i64>,
    /// Whether a batch may be taken now.
    pub is_open: bool,
    pub done: u64,
    /// The first failure, once every item before it is done.
    pub outcome: Outcome,
}

/// The methods for giving batches to other ranks.
#[cfg(feature = "mpi")]
impl<'a> BatchQueue<'a> {
    /// This queue, for a caller that decides how long later batches may go on after a failure.
    pub fn handling_failure(mut self) -> Self {
        self.sequencer.handles_failure = true;
        self
    }

    pub fn sequencer(&self) -> &Sequencer<'a> {
        &self.sequencer
    }

    pub fn status(&self) -> QueueStatus {
        let state = lock(&self.state);
        QueueStatus {
            rest: state.rest.clone(),
            is_open: state.is_open(),
            done: state.done,
            outcome: self.sequencer.outcome(),
        }
    }

    pub fn set_remote_threads(&self, threads: usize) {
        lock(&self.state).remote_threads = threads;
    }

    /// Takes up to `size` items for so many `threads`. `keep` says how many of them to take after all.
    pub fn take(
        &self,
        size: u64,
        threads: usize,
        keep: impl FnOnce(Range<i64>) -> usize,
    ) -> Option<Range<i64>> {
        let state = &mut *lock(&self.state);
        let batch = state.is_open().then(|| self.next_batch(state, size, threads))?;
        state.rest.start = batch.start + keep(batch.clone()) as i64;
        Some(batch.start..state.rest.start)
    }

    /// Finishes a batch from [`Self::take`]. `replay` repeats its output here, and gives its outcome.
    pub fn finish_remote(
        &self,
        batch: Range<i64>,
        spent: Duration,
        replay: impl FnOnce() -> Outcome,
    ) {
        let mut log = Log::default();
        if batch.is_empty() {
            drop(log.capture(replay));
        } else {
            let outcome = self.sequencer.run(batch.start, false, &mut log, replay);
            self.finish(&mut lock(&self.state), batch, &mut log, outcome, spent);
        }
    }
}
