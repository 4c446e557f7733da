//! Runs the items of a task: on this rank's threads, on other ranks, or from the journal.

use super::capture::Capture;
use super::work::Work;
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

/// Whether this run has other ranks, a journal or `--keep-going`.
pub(crate) static IS_ELABORATE: AtomicBool = AtomicBool::new(false);

/// Runs a `for` or a plain fan. Text, reductions into `reduced` and failures come in index order.
///
/// # Safety
/// `cargo` is what `task` was generated for, and outlives the call.
#[inline(always)]
pub unsafe fn run_items(
    site: &CostEstimate,
    task: &'static Task,
    depth: Depth,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    cargo: &[Capture],
) -> Outcome {
    if IS_ELABORATE.load(Relaxed) {
        return elaborately(site, task, depth, range, reduced, cargo);
    }
    // SAFETY: the caller's promise.
    let items = move |range| unsafe { (task.run)(cargo, depth, TaskOp::Items(range)) };
    each::in_batches(site, range, reduced, items)
}

#[inline(never)]
fn elaborately(
    site: &CostEstimate,
    task: &'static Task,
    depth: Depth,
    range: Range<i64>,
    reduced: &[&dyn Reduced],
    cargo: &[Capture],
) -> Outcome {
    // A loop that runs again must not find its items in the journal.
    let depth = Depth { is_in_item: depth.is_in_item || pool::is_in_order(), ..depth };
    Work::with(task, depth, cargo, count(&range), |work| {
        let items = |range| work.items(range);
        // Only its cost can make a loop move that may not run ahead.
        if !site.may_run_ahead() && task.cost.is_empty() {
            return items(range);
        }
        #[cfg(feature = "mpi")]
        if let Some(board) = super::remote::board_for(work, site, count(&range)) {
            return each::while_it_pays(range, reduced, &items, |range, targets| {
                work.spread_over(board, site, range, targets)
            });
        }
        if work.key.is_none() {
            return each::in_batches(site, range, reduced, items);
        }
        let threads = site.width(1);
        deferring(reduced, |targets| BatchQueue::new(range, targets, &items, threads).run(site))
    })
}

/// Says once that `--journal` cannot record the fan at hand.
pub fn unrecorded(once: &std::sync::Once, line: u32, depth: Depth, reason: &str) {
    if journal::is_open() && !depth.is_in_item {
        once.call_once(|| {
            status::warn(format_args!(
                "the journal does not record the fan on line {line}: {reason}"
            ));
        });
    }
}
