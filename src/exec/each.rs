//! Runs independent items, of a `for` or a `fan`, in place or on threads.
//!
//! Work of under a microsecond runs in place. Up to some tens of microseconds it is split evenly among
//! spinning workers, and longer work is handed out in batches.

use super::batch_queue::{BatchQueue, WORTH_DEFERRING, count};
use super::estimate::CostEstimate;
use super::pool;
use super::spin_handoff::{self, Items};
use super::var::Reduced;
use crate::diagnostics::failure::Outcome;
use std::ops::Range;
use std::time::Instant;

/// Work up to this many nanoseconds is split evenly; more is balanced as it goes.
pub(super) const EVEN_SPLIT_LIMIT: u64 = 30_000;
/// Items that are too short for threads run this many at a time, so that longer ones are soon noticed.
const IN_PLACE_BATCH: i64 = 512;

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

/// As [`each`], but not inlined: rustc compiles less code, and each run costs one more call.
#[inline(always)]
pub fn each_apart(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    body: impl Fn(i64) -> Outcome + Sync + Copy,
) -> Outcome {
    #[inline(never)]
    fn outlined(
        estimate: &CostEstimate,
        range: Range<i64>,
        reduced: &[&dyn Reduced],
        items: Items,
    ) -> Outcome {
        let nanos = estimate.nanos(count(&range));
        let is_sampled = estimate.is_due();
        if runs_in_place(nanos, is_sampled) {
            items(range)
        } else {
            run(estimate, range, reduced, items, is_sampled)
        }
    }
    outlined(estimate, range, reduced, &move |Range { mut start, end }| {
        while start < end {
            body(start)?;
            start += 1;
        }
        Ok(())
    })
}

/// As [`each`], with a function that runs several items.
#[inline(always)]
pub(crate) fn in_batches(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: impl Fn(Range<i64>) -> Outcome + Sync + Copy,
) -> Outcome {
    let nanos = estimate.nanos(count(&range));
    let is_sampled = estimate.is_due();
    if runs_in_place(nanos, is_sampled) {
        return items(range);
    }
    run(estimate, range, reduced, &items, is_sampled)
}

/// Whether items that take `nanos` together simply run in place.
#[inline(always)]
fn runs_in_place(nanos: u64, is_sampled: bool) -> bool {
    spin_handoff::is_too_short(nanos, is_sampled) || !pool::may_spread()
}

fn run(
    estimate: &CostEstimate,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: Items,
    is_sampled: bool,
) -> Outcome {
    let length = count(&range);
    let nanos = estimate.nanos(length);
    if length > 1
        && estimate.may_run_ahead()
        && (reduced.is_empty() || estimate.nanos(1) >= WORTH_DEFERRING)
    {
        if nanos < EVEN_SPLIT_LIMIT
            && let Some(mut workers) = spin_handoff::ready_workers(length, nanos, is_sampled)
        {
            return deferring(reduced, |targets| {
                if let Some((spent, length)) = workers.split(range, targets, items, is_sampled)? {
                    estimate.record(spent, length);
                }
                Ok(())
            });
        } else if nanos >= pool::WORTH_WAKING && estimate.width(1) > 1 {
            return while_it_pays(range, reduced, items, |range, targets| {
                let mut queue = BatchQueue::new(range, targets, items, estimate.width(1));
                queue.may_give_up = true;
                queue.run_locally();
                queue.end(estimate)
            });
        }
    }
    let start = is_sampled.then(Instant::now);
    items(range)?;
    if let Some(start) = start {
        estimate.record(start.elapsed(), length);
    }
    Ok(())
}

/// Lets `in_parallel` run `range` with reductions deferred. It returns the items that it has found too
/// short for that. Those run in place for as long as they stay short, and the rest go back to it.
pub(crate) fn while_it_pays(
    mut range: Range<i64>,
    reduced: &[&dyn Reduced],
    items: Items,
    in_parallel: impl Fn(Range<i64>, &[usize]) -> Outcome<Range<i64>>,
) -> Outcome {
    while !range.is_empty() {
        range = deferring(reduced, |targets| in_parallel(range.clone(), targets))?;
        let mut start = Instant::now();
        while !range.is_empty() {
            let end = range.end.min(range.start.saturating_add(IN_PLACE_BATCH));
            items(std::mem::replace(&mut range.start, end)..end)?;
            let before = std::mem::replace(&mut start, Instant::now());
            if (start - before).as_nanos() > u128::from(2 * WORTH_DEFERRING * IN_PLACE_BATCH as u64)
            {
                break;
            }
        }
    }
    Ok(())
}

/// Runs `task` with the reductions into `reduced` deferred. It gets the addresses of the variables that
/// no outer loop has deferred already, whose folds it must apply.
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
