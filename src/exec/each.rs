//! Runs independent items, of a `for`, a `fan` or a row of statements, in the way that pays.

use super::estimate::Site;
use super::lane::{self, Items};
use super::pool::{self, Crew, lock};
use super::var::Reduced;
use crate::failure::Outcome;
use crate::log::{Log, Sink};
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::time::{Duration, Instant};

/// Work up to this many nanoseconds is split evenly; more is balanced as it goes.
const EVEN_SPLIT_LIMIT: u64 = 30_000;
/// Items cheaper than this many nanoseconds cost less than putting off their reductions.
const WORTH_DEFERRING: u64 = 16;
/// What a batch of items should take: long beside a lock, short beside the whole.
const BATCH_TIME: Duration = Duration::from_micros(100);
const MAX_BATCH: u64 = 16_384;
/// No new batch starts while this many bytes of output wait for an earlier one.
const MAX_WAITING: usize = 8 << 20;

/// Runs `body` for each index. Text, reductions into `reduced` and failures come in index order.
#[inline(always)]
pub fn each(
    site: &Site,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    body: impl Fn(i64) -> Outcome + Sync + Copy,
) -> Outcome {
    let items = move |mut range: Range<i64>| range.try_for_each(&body);
    let (nanos, is_sampled) = (site.nanos(count(&range)), site.is_due());
    if (nanos < 2 * lane::LEAST_HANDOFF && !is_sampled) || !pool::may_spread() {
        return items(range);
    }
    run(site, range, reduced, &items, is_sampled)
}

#[inline(always)]
fn count(range: &Range<i64>) -> u64 {
    if range.is_empty() { 0 } else { range.end.abs_diff(range.start) }
}

fn run(
    site: &Site,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: Items,
    is_sampled: bool,
) -> Outcome {
    let (length, nanos) = (count(&range), site.nanos(count(&range)));
    if length > 1 && (reduced.is_empty() || site.nanos(1) >= WORTH_DEFERRING) {
        if nanos < EVEN_SPLIT_LIMIT
            && let Some(helpers) = lane::helpers(length, nanos, is_sampled)
        {
            return deferring(reduced, |targets| {
                let sample = helpers.split(range, targets, items, is_sampled)?;
                sample.into_iter().for_each(|(spent, length)| site.record(spent, length));
                Ok(())
            });
        } else if nanos >= pool::WORTH_WAKING {
            return deferring(reduced, |targets| Spread::run(site, range, targets, items));
        }
    }
    let start = is_sampled.then(Instant::now);
    items(range)
        .inspect(|()| start.into_iter().for_each(|start| site.record(start.elapsed(), length)))
}

/// Runs `task` with reductions put off. It gets the variables that no outer loop has put off already.
#[inline(always)]
fn deferring(reduced: &[&dyn Reduced], task: impl FnOnce(&[usize]) -> Outcome) -> Outcome {
    if reduced.is_empty() {
        return task(&[]);
    }
    let ours: Vec<_> = reduced.iter().filter(|variable| !variable.deferred().get()).collect();
    ours.iter().for_each(|variable| variable.deferred().set(true));
    let outcome = task(&ours.iter().map(|variable| variable.address()).collect::<Vec<_>>());
    ours.iter().for_each(|variable| variable.deferred().set(false));
    outcome
}

/// Items that threads take in batches.
struct Spread<'a> {
    items: Items<'a>,
    targets: &'a [usize],
    sink: Sink,
    state: Mutex<State>,
}

struct State {
    /// The items that nobody has taken.
    rest: Range<i64>,
    /// Everything before this item has been passed on.
    committed: i64,
    /// Batches that are done, by first item, and wait for an earlier one.
    waiting: BTreeMap<i64, Batch>,
    waiting_bytes: usize,
    workers: usize,
    spent: Duration,
    outcome: Outcome,
}

struct Batch {
    end: i64,
    log: Log,
    outcome: Outcome,
}

impl<'a> Spread<'a> {
    fn run(site: &Site, range: Range<i64>, targets: &'a [usize], items: Items<'a>) -> Outcome {
        let length = count(&range);
        let state = Mutex::new(State {
            committed: range.start,
            rest: range,
            waiting: BTreeMap::new(),
            waiting_bytes: 0,
            workers: 1,
            spent: Duration::ZERO,
            outcome: Ok(()),
        });
        let spread = Spread { items, targets, sink: Sink::current(), state };
        pool::with_crew(|crew| spread.work(crew));
        let state = lock(&spread.state);
        site.record(state.spent, length);
        state.outcome.clone()
    }

    fn work<'scope>(&'scope self, crew: Crew<'_, 'scope>) {
        let (mut size, mut log) = (1, Log::default());
        let mut state = lock(&self.state);
        // A thread that may not go on leaves, since the batch that all wait for may be below it
        // on its own stack. Whoever finishes that batch recruits again.
        while !state.rest.is_empty() && state.waiting_bytes < MAX_WAITING {
            let fair = count(&state.rest).div_ceil(4 * pool::threads() as u64);
            let batch = state.rest.start..state.rest.start + size.min(fair) as i64;
            state.rest.start = batch.end;
            let recruits =
                (pool::threads().saturating_sub(state.workers) as u64).min(count(&state.rest));
            state.workers += recruits as usize;
            drop(state);
            (0..recruits).for_each(|_| crew.recruit(|crew| self.work(crew)));

            let start = Instant::now();
            let outcome = log.capture(|| (self.items)(batch.clone()));
            let spent = start.elapsed();
            let fitting = count(&batch) as u128 * BATCH_TIME.as_nanos() / (spent.as_nanos() + 1);
            size = (fitting as u64).clamp(1, MAX_BATCH.min(4 * size));

            state = lock(&self.state);
            state.spent += spent;
            self.finish(&mut state, batch, &mut log, outcome);
        }
        state.workers -= 1;
    }

    fn finish(&self, state: &mut State, batch: Range<i64>, log: &mut Log, outcome: Outcome) {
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
