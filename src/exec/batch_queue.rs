//! Hands out items in batches, and passes on what they leave in index order.

use super::estimate::CostEstimate;
use super::pool;
use super::spin_handoff::Items;
use super::task_scope::{self, TaskScope};
use super::unwind::ending_the_job;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, Order};
use crate::system::sync::lock;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// What a thread's batch should take: long beside a lock, short beside the whole.
const BATCH_TIME: Duration = Duration::from_micros(100);
const MAX_BATCH: u64 = 16_384;
/// Items cheaper than this many nanoseconds cost less than putting off their reductions.
pub(super) const WORTH_DEFERRING: u64 = 16;
/// No new batch starts while this many bytes of output wait for an earlier one, and
/// this many more for each thread of another rank.
const MAX_WAITING: [usize; 2] = [8 << 20, 256 << 10];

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
    /// It counts on no more threads than twice those that have come.
    is_nested: bool,
    /// Whether this rank should take any of so many items.
    pub is_wanted: &'a (dyn Fn(u64) -> bool + Sync),
    /// Whether it may give up on items that take less than putting off their reductions.
    pub may_give_up: bool,
    order: Order<'a>,
    state: Mutex<State>,
}

struct State {
    /// The items that nobody has taken.
    rest: Range<i64>,
    /// Those that it has given up on.
    left: Range<i64>,
    /// The memory of the batches that are done, and wait for an earlier one.
    waiting_bytes: usize,
    /// The threads that have been called, and those of them that have come.
    workers: usize,
    present: usize,
    /// The threads of other ranks that take part.
    guests: usize,
    done: u64,
    spent: Duration,
}

impl State {
    fn is_open(&self) -> bool {
        !self.rest.is_empty() && self.waiting_bytes < MAX_WAITING[0] + self.guests * MAX_WAITING[1]
    }
}

impl<'a> BatchQueue<'a> {
    /// `targets` are the variables whose reductions it applies.
    pub fn new(range: Range<i64>, targets: &'a [usize], items: Items<'a>, threads: usize) -> Self {
        let order = Order::new(range.start, targets);
        let state = Mutex::new(State {
            rest: range,
            left: 0..0,
            waiting_bytes: 0,
            workers: 0,
            present: 0,
            guests: 0,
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
            order,
            state,
        }
    }

    /// Runs every item on this rank.
    pub fn run(&self, estimate: &CostEstimate) -> Outcome {
        self.take_part();
        self.end(estimate).map(drop)
    }

    /// Runs items on this rank for as long as it can take any.
    pub fn take_part(&self) {
        lock(&self.state).workers += 1;
        if self.threads > 1 {
            task_scope::with_task_scope(&self.order, |crew| self.work(crew))
        } else {
            self.work(TaskScope::ALONE)
        }
    }

    /// Once every batch is finished: the items that it has given up on.
    pub fn end(&self, estimate: &CostEstimate) -> Outcome<Range<i64>> {
        let state = lock(&self.state);
        estimate.record(state.spent, state.done);
        self.order.outcome().map(|()| state.left.clone())
    }

    fn expected_threads(&self, state: &State) -> usize {
        if self.is_nested { self.threads.min(2 * state.present.max(1)) } else { self.threads }
    }

    fn cut(&self, state: &mut State, size: u64, threads: usize) -> Range<i64> {
        let fair = (count(&state.rest)
            .div_ceil(4 * (self.expected_threads(state) + state.guests) as u64))
        .saturating_mul(threads as u64);
        let start = state.rest.start;
        state.rest.start = start.wrapping_add_unsigned(size.min(fair).min(count(&state.rest)));
        start..state.rest.start
    }

    fn work<'scope>(&'scope self, crew: TaskScope<'_, 'scope>) {
        let (mut size, mut log) = (1, Log::default());
        let mut state = lock(&self.state);
        state.present += 1;
        // A thread that may not go on leaves, since the batch that all wait for may be below it
        // on its own stack. Whoever finishes that batch recruits again.
        while state.is_open() && (self.is_wanted)(count(&state.rest)) {
            let batch = self.cut(&mut state, size, 1);
            let recruits = (self.expected_threads(&state).saturating_sub(state.workers) as u64)
                .min(count(&state.rest));
            state.workers += recruits as usize;
            drop(state);
            (0..recruits).for_each(|_| crew.recruit(|crew| self.work(crew)));

            let start = Instant::now();
            let items = || ending_the_job(|| (self.items)(batch.clone()));
            let outcome = self.order.run(batch.start, count(&batch) > 1, &mut log, items);
            let spent = start.elapsed();
            size = next_size(count(&batch), spent, BATCH_TIME).min(MAX_BATCH);

            state = lock(&self.state);
            let is_too_fine =
                spent.as_nanos() < u128::from(log.folds.len() as u64 * WORTH_DEFERRING);
            if is_too_fine && self.may_give_up && self.reduces && !state.rest.is_empty() {
                state.left = state.rest.clone();
                state.rest.start = state.rest.end;
            }
            self.finish(&mut state, batch, &mut log, outcome, spent);
        }
        state.workers -= 1;
        state.present -= 1;
    }

    fn finish(
        &self,
        state: &mut State,
        batch: Range<i64>,
        log: &mut Log,
        outcome: Outcome,
        spent: Duration,
    ) {
        state.spent += spent;
        state.done += count(&batch);
        let has_failed = outcome.is_err();
        match self.order.finish(batch, log, outcome) {
            Some(bytes) if !has_failed => state.waiting_bytes = bytes,
            _ => state.rest.start = state.rest.end,
        }
    }
}

/// How far a spread has come.
#[cfg(feature = "mpi")]
pub(crate) struct Standing {
    pub rest: Range<i64>,
    /// Whether a batch may be taken now.
    pub is_open: bool,
    pub done: u64,
    /// The first failure, once every item before it is done.
    pub outcome: Outcome,
}

/// What it takes to give batches to other ranks.
#[cfg(feature = "mpi")]
impl<'a> BatchQueue<'a> {
    /// This spread, whose failure ends the job only once all its batches have ended.
    pub fn patient(mut self) -> Self {
        self.order.is_patient = true;
        self
    }

    pub fn order(&self) -> &Order<'a> {
        &self.order
    }

    pub fn standing(&self) -> Standing {
        let state = lock(&self.state);
        let (rest, outcome) = (state.rest.clone(), self.order.outcome());
        Standing { rest, is_open: state.is_open(), done: state.done, outcome }
    }

    pub fn set_guests(&self, threads: usize) {
        lock(&self.state).guests = threads;
    }

    /// Up to `size` items for so many `threads`. `keep` says how many of them to take after all.
    pub fn take(
        &self,
        size: u64,
        threads: usize,
        keep: impl FnOnce(Range<i64>) -> usize,
    ) -> Option<Range<i64>> {
        let state = &mut *lock(&self.state);
        let batch = state.is_open().then(|| self.cut(state, size, threads))?;
        state.rest.start = batch.start + keep(batch.clone()) as i64;
        Some(batch.start..state.rest.start)
    }

    /// Finishes a batch that was taken, with what `replay` leaves.
    pub fn give_back(&self, batch: Range<i64>, spent: Duration, replay: impl FnOnce() -> Outcome) {
        let mut log = Log::default();
        if batch.is_empty() {
            drop(log.capture(replay));
        } else {
            let outcome = self.order.run(batch.start, false, &mut log, replay);
            self.finish(&mut lock(&self.state), batch, &mut log, outcome, spent);
        }
    }
}
