//! Runs the items of a task: on this rank's threads, on other ranks, or from the journal.

use super::capture::Capture;
use super::task_run::TaskRun;
use super::{Task, TaskOp};
use crate::diagnostics::failure::Outcome;
use crate::diagnostics::status;
use crate::exec::batch_queue::{BatchQueue, count};
use crate::exec::each::{self, deferring};
use crate::exec::estimate::CostEstimate;
use crate::exec::pool;
use crate::exec::var::Reduced;
use crate::journal;
use crate::ops::step::Depth;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Instant;

/// Whether this run has other ranks, a journal or `--keep-going`.
pub(crate) static NEEDS_SLOW_PATH: AtomicBool = AtomicBool::new(false);

/// Whether items only need to be run, on this rank. A loop around them may then make tasks of them.
#[inline(always)]
pub fn items_stay_here() -> bool {
    !NEEDS_SLOW_PATH.load(Relaxed)
}

/// Runs a `for` or a plain fan. Text, reductions into `reduced` and failures come in index order.
///
/// # Safety
/// `captures` are those that `task` was generated for, and outlive the call.
#[inline(always)]
pub unsafe fn run_items(
    estimate: &CostEstimate,
    task: &'static Task,
    depth: Depth,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    captures: &[Capture],
) -> Outcome {
    if NEEDS_SLOW_PATH.load(Relaxed) {
        return slow_path(estimate, task, depth, range, reduced, captures);
    }
    // SAFETY: the caller guarantees that `captures` are this task's, and alive.
    let items = move |range| unsafe { (task.run)(captures, depth, TaskOp::Items(range)) };
    each::in_batches(estimate, range, reduced, items)
}

#[inline(never)]
fn slow_path(
    estimate: &CostEstimate,
    task: &'static Task,
    depth: Depth,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    captures: &[Capture],
) -> Outcome {
    // A loop that is being run again, in order, must not find its items in the journal.
    let depth = Depth { is_in_item: depth.is_in_item || pool::is_in_order(), ..depth };
    TaskRun::with(task, depth, captures, count(&range), |task_run| {
        let items = |range| task_run.items(range);
        let place = |range: Range<i64>| {
            #[cfg(feature = "mpi")]
            if let Some(shares) = task_run.shares_for(estimate, &range) {
                return task_run.share(shares, estimate, range, reduced);
            } else if let Some(rank_pool) =
                super::remote::rank_pool_for(task_run, estimate, count(&range))
            {
                return each::while_it_pays(range, reduced, &items, |range, targets| {
                    task_run.spread_over(rank_pool, estimate, range, targets)
                });
            }
            if task_run.key.is_none() && pool::threads() == 1 && estimate.width(1) == 1 {
                // Only a sample of its runs can show that it has grown long enough for other ranks.
                let start = estimate.is_due().then(Instant::now);
                items(range.clone())?;
                start.inspect(|start| estimate.record(start.elapsed(), count(&range)));
                return Ok(());
            } else if task_run.key.is_none() {
                return each::in_batches(estimate, range, reduced, items);
            }
            let threads = estimate.width(1);
            deferring(reduced, |targets| {
                BatchQueue::new(range, targets, &items, threads).run(estimate)
            })
        };
        if estimate.may_run_ahead() {
            place(range)
        } else if task.cost.is_empty() {
            items(range)
        } else {
            // The cost may send an item to another rank, so each is placed once the last has succeeded.
            range.into_iter().try_for_each(|item| place(item..item + 1))
        }
    })
}

/// Warns, once, that `--journal` cannot record the fan on this `line`.
pub fn unrecorded(once: &std::sync::Once, line: u32, depth: Depth, reason: &str) {
    if journal::is_open() && !depth.is_in_item {
        once.call_once(|| {
            status::warn(format_args!(
                "the journal does not record the fan on line {line}: {reason}"
            ));
        });
    }
}
