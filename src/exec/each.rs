//! Runs independent items, of a `for`, a `fan` or a row of statements, in the way that pays.

use super::batch_queue::{BatchQueue, WORTH_DEFERRING, count};
use super::estimate::CostEstimate;
use super::pool;
use super::spin_handoff::{self, Items};
use super::var::Reduced;
use crate::diagnostics::failure::Outcome;
use std::ops::Range;
use std::time::Instant;

/// Work up to this many nanoseconds is split evenly; more is balanced as it goes.
const EVEN_SPLIT_LIMIT: u64 = 30_000;
/// Items that are too cheap to spread run this many at a time, so that dearer ones are soon noticed.
const STRETCH: i64 = 512;

/// Runs `body` for each index. Text, reductions into `reduced` and failures come in index order.
#[inline(always)]
pub fn each(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    body: impl Fn(i64) -> Outcome + Sync + Copy,
) -> Outcome {
    in_batches(estimate, range, reduced, move |mut range| range.try_for_each(&body))
}

/// As [`each`], with less code for rustc to compile, and a call more to run.
#[inline(always)]
pub fn each_apart(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    body: impl Fn(i64) -> Outcome + Sync + Copy,
) -> Outcome {
    #[inline(never)]
    fn apart(
        estimate: &CostEstimate,
        range: Range<i64>,
        reduced: &[&dyn Reduced],
        items: Items,
    ) -> Outcome {
        let (nanos, is_sampled) = (estimate.nanos(count(&range)), estimate.is_due());
        if stays(nanos, is_sampled) {
            items(range)
        } else {
            run(estimate, range, reduced, items, is_sampled)
        }
    }
    apart(estimate, range, reduced, &move |Range { mut start, end }| {
        while start < end {
            body(start)?;
            start += 1;
        }
        Ok(())
    })
}

/// As [`each`], for a row of `count` statements that runs once. It takes rustc the least time.
#[inline(never)]
pub fn row(estimate: &CostEstimate, count: i64, body: &(dyn Fn(i64) -> Outcome + Sync)) -> Outcome {
    each_apart(estimate, 0..count, &[], body)
}

/// As [`each`], with a function that runs several items.
#[inline(always)]
pub(crate) fn in_batches(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: impl Fn(Range<i64>) -> Outcome + Sync + Copy,
) -> Outcome {
    let (nanos, is_sampled) = (estimate.nanos(count(&range)), estimate.is_due());
    if stays(nanos, is_sampled) {
        return items(range);
    }
    run(estimate, range, reduced, &items, is_sampled)
}

/// Whether items that take `nanos` together simply run in place.
#[inline(always)]
fn stays(nanos: u64, is_sampled: bool) -> bool {
    (nanos < 2 * spin_handoff::LEAST_HANDOFF && !is_sampled) || !pool::may_spread()
}

fn run(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: Items,
    is_sampled: bool,
) -> Outcome {
    let (length, nanos) = (count(&range), estimate.nanos(count(&range)));
    if length > 1
        && estimate.may_run_ahead()
        && (reduced.is_empty() || estimate.nanos(1) >= WORTH_DEFERRING)
    {
        if nanos < EVEN_SPLIT_LIMIT
            && let Some(helpers) = spin_handoff::helpers(length, nanos, is_sampled)
        {
            return deferring(reduced, |targets| {
                let sample = helpers.split(range, targets, items, is_sampled)?;
                sample.into_iter().for_each(|(spent, length)| estimate.record(spent, length));
                Ok(())
            });
        } else if nanos >= pool::WORTH_WAKING && estimate.width(1) > 1 {
            return while_it_pays(range, reduced, items, |range, targets| {
                let mut spread = BatchQueue::new(range, targets, items, estimate.width(1));
                spread.may_give_up = true;
                spread.take_part();
                spread.end(estimate)
            });
        }
    }
    let start = is_sampled.then(Instant::now);
    items(range)
        .inspect(|()| start.into_iter().for_each(|start| estimate.record(start.elapsed(), length)))
}

/// Lets `spread` run `range` with reductions put off. What it gives up on runs in place, for as long as it stays cheap.
pub(crate) fn while_it_pays(
    mut range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: Items,
    spread: impl Fn(Range<i64>, &[usize]) -> Outcome<Range<i64>>,
) -> Outcome {
    while !range.is_empty() {
        range = deferring(reduced, |targets| spread(range.clone(), targets))?;
        let mut start = Instant::now();
        while !range.is_empty() {
            let end = range.end.min(range.start.saturating_add(STRETCH));
            items(std::mem::replace(&mut range.start, end)..end)?;
            let before = std::mem::replace(&mut start, Instant::now());
            if (start - before).as_nanos() > u128::from(2 * WORTH_DEFERRING * STRETCH as u64) {
                break;
            }
        }
    }
    Ok(())
}

/// Runs `task` with reductions put off. It gets the variables that no outer loop has put off already.
#[inline(always)]
pub(crate) fn deferring<T>(reduced: &[&dyn Reduced], task: impl FnOnce(&[usize]) -> T) -> T {
    if reduced.is_empty() {
        return task(&[]);
    }
    let ours: Vec<_> = reduced.iter().filter(|variable| !variable.deferred().get()).collect();
    ours.iter().for_each(|variable| variable.deferred().set(true));
    let outcome = task(&ours.iter().map(|variable| variable.address()).collect::<Vec<_>>());
    ours.iter().for_each(|variable| variable.deferred().set(false));
    outcome
}
