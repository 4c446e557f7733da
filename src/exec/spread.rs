//! Hands out items in batches, and passes on what they leave in index order.

use super::estimate::Site;
use super::lane::Items;
use super::pool::{self, Crew};
use crate::failure::Outcome;
use crate::log::{Log, Sink};
use crate::sync::lock;
use std::collections::BTreeMap;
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
pub(crate) struct Spread<'a> {
    items: Items<'a>,
    targets: &'a [usize],
    threads: usize,
    /// It counts on no more threads than twice those that have come.
    is_nested: bool,
    /// Whether this rank should take any of so many items.
    pub is_wanted: &'a (dyn Fn(u64) -> bool + Sync),
    /// Whether it may give up on items that take less than putting off their reductions.
    pub may_give_up: bool,
    sink: Sink,
    state: Mutex<State>,
}

struct State {
    /// The items that nobody has taken.
    rest: Range<i64>,
    /// Those that it has given up on.
    left: Range<i64>,
    /// Everything before this item has been passed on.
    committed: i64,
    /// Batches that are done, by first item, and wait for an earlier one.
    waiting: BTreeMap<i64, Batch>,
    waiting_bytes: usize,
    /// The threads that have been called, and those of them that have come.
    workers: usize,
    present: usize,
    /// The threads of other ranks that take part.
    guests: usize,
    done: u64,
    spent: Duration,
    outcome: Outcome,
}

struct Batch {
    end: i64,
    log: Log,
    outcome: Outcome,
}

impl State {
    fn is_open(&self) -> bool {
        !self.rest.is_empty() && self.waiting_bytes < MAX_WAITING[0] + self.guests * MAX_WAITING[1]
    }
}

impl<'a> Spread<'a> {
    /// `targets` are the variables whose reductions it applies.
    pub fn new(range: Range<i64>, targets: &'a [usize], items: Items<'a>, threads: usize) -> Self {
        let state = Mutex::new(State {
            committed: range.start,
            rest: range,
            left: 0..0,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            workers: 0,
            present: 0,
            guests: 0,
            done: 0,
            spent: Duration::ZERO,
            outcome: Ok(()),
        });
        Self {
            items,
            targets,
            threads,
            is_nested: pool::is_nested(),
            is_wanted: &|_| true,
            may_give_up: false,
            sink: Sink::current(),
            state,
        }
    }

    /// Runs every item on this rank.
    pub fn run(&self, site: &Site) -> Outcome {
        self.take_part();
        self.end(site).map(drop)
    }

    /// Runs items on this rank for as long as it can take any.
    pub fn take_part(&self) {
        lock(&self.state).workers += 1;
        if self.threads > 1 {
            pool::with_crew(|crew| self.work(crew))
        } else {
            self.work(Crew::ALONE)
        }
    }

    /// Once every batch is finished: the items that it has given up on.
    pub fn end(&self, site: &Site) -> Outcome<Range<i64>> {
        let state = lock(&self.state);
        site.record(state.spent, state.done);
        state.outcome.clone().map(|()| state.left.clone())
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

    fn work<'scope>(&'scope self, crew: Crew<'_, 'scope>) {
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
            let outcome = log.capture(|| (self.items)(batch.clone()));
            let spent = start.elapsed();
            size = next_size(count(&batch), spent, BATCH_TIME).min(MAX_BATCH);

            state = lock(&self.state);
            let is_too_fine =
                spent.as_nanos() < u128::from(log.folds.len() as u64 * WORTH_DEFERRING);
            if is_too_fine && self.may_give_up && !self.targets.is_empty() && !state.rest.is_empty()
            {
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
        if outcome.is_err() {
            state.rest.start = state.rest.end;
        }
        if batch.start != state.committed {
            let log = std::mem::take(log);
            state.waiting_bytes += log.bytes() + size_of::<Batch>();
            state.waiting.insert(batch.start, Batch { end: batch.end, log, outcome });
            return;
        }
        self.commit(state, batch.end, log, outcome);
        while let Some(mut next) = state.waiting.remove(&state.committed) {
            state.waiting_bytes -= next.log.bytes() + size_of::<Batch>();
            self.commit(state, next.end, &mut next.log, next.outcome);
        }
    }

    fn commit(&self, state: &mut State, end: i64, log: &mut Log, outcome: Outcome) {
        state.committed = end;
        if state.outcome.is_ok() {
            state.outcome = self.sink.commit(log, self.targets).and(outcome);
        }
        if state.outcome.is_err() {
            state.rest.start = state.rest.end;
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
impl Spread<'_> {
    pub fn standing(&self) -> Standing {
        let state = lock(&self.state);
        let (rest, outcome) = (state.rest.clone(), state.outcome.clone());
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
        let outcome = log.capture(replay);
        if !batch.is_empty() {
            self.finish(&mut lock(&self.state), batch, &mut log, outcome, spent);
        }
    }
}
