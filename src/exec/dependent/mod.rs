//! Runs a `for` whose items depend on each other through parts of arrays.
//!
//! The owner goes through the loop's control flow, and makes [tasks](tasks) of its statements without
//! running them. Each follows only the earlier ones whose parts overlap its own, so rounds need no
//! barrier. Where the tasks are short, running the items in order may be faster, so both are timed.

mod interval;
mod phase;
mod site;
mod tasks;
mod uses;

use super::batch_queue::count;
use super::each::deferring;
use super::estimate::CostEstimate;
use super::pool;
use super::speculation::may_run_ahead;
use super::task_graph::{self, Settings};
use super::var::Reduced;
use crate::diagnostics::failure::Outcome;
use crate::system::sync::lock;
pub use interval::Interval;
use phase::Phase;
pub use site::Site;
use std::ops::Range;
use std::sync::Mutex;
use std::time::Instant;
use tasks::{Expected, Task, WORTH_A_TASK};
pub use tasks::{Items, Tasks};

/// A loop of fewer nanoseconds is over before its graph could be set up and the workers woken.
const WORTH_A_GRAPH: u64 = 50_000;

/// One such loop of the workflow, and what is known of it.
pub struct DependentLoop {
    estimate: CostEstimate,
    /// The number of arrays that it writes.
    arrays: usize,
    phase: Mutex<Phase>,
}

impl DependentLoop {
    /// A loop that has not run.
    pub const fn new(arrays: usize) -> Self {
        let estimate = CostEstimate::new(false, false);
        Self { estimate, arrays, phase: Mutex::new(Phase::FIRST) }
    }

    /// Runs `range`. `in_order` runs some items as written, and `add` adds the tasks of one, if it
    /// `may_use_tasks`. Text, reductions into `reduced` and failures come in index order.
    #[inline(always)]
    pub fn run<'env>(
        &self,
        range: Range<i64>,
        reduced: &[&dyn Reduced],
        may_use_tasks: bool,
        in_order: impl Fn(Range<i64>) -> Outcome,
        add: &dyn Fn(&mut Tasks<'_, '_, '_, 'env>, i64) -> Outcome,
    ) -> Outcome {
        let is_short = self.estimate.nanos(count(&range)) < WORTH_A_GRAPH;
        if !may_use_tasks || (is_short && !self.estimate.is_due()) || pool::threads() == 1 {
            return in_order(range);
        }
        self.timed(range, reduced, is_short, &in_order, add)
    }

    fn timed<'env>(
        &self,
        mut range: Range<i64>,
        reduced: &[&dyn Reduced],
        is_short: bool,
        in_order: &dyn Fn(Range<i64>) -> Outcome,
        add: &dyn Fn(&mut Tasks<'_, '_, '_, 'env>, i64) -> Outcome,
    ) -> Outcome {
        let (start, length) = (Instant::now(), count(&range));
        if is_short || !pool::may_spread() || !may_run_ahead() {
            in_order(std::mem::take(&mut range))?;
        }
        while !range.is_empty() {
            let mut phase = *lock(&self.phase);
            let (start, first) = (Instant::now(), range.start);
            let mut is_cut_short = false;
            if phase.uses_tasks {
                let run = |targets: &[_]| self.as_tasks(&mut range, targets, &phase, add);
                let Some(are_too_short) = deferring(reduced, run)? else { break };
                is_cut_short = are_too_short;
            } else {
                range.start = first.wrapping_add_unsigned(phase.batch().min(count(&range)));
                in_order(first..range.start)?;
            }
            phase.record(start.elapsed(), range.start.abs_diff(first), is_cut_short);
            *lock(&self.phase) = phase;
        }
        self.estimate.record(start.elapsed(), length);
        Ok(())
    }

    /// Runs items of `range` as tasks until the `phase` is over, and returns whether those were too
    /// short to be of use. While they are long it never ends, and there is then no answer.
    fn as_tasks<'env>(
        &self,
        range: &mut Range<i64>,
        targets: &[usize],
        phase: &Phase,
        add: &dyn Fn(&mut Tasks<'_, '_, '_, 'env>, i64) -> Outcome,
    ) -> Outcome<Option<bool>> {
        let (start, threads) = (Instant::now(), pool::threads());
        task_graph::run(Settings { threads, targets, relaxed: None }, &Task::run, |owner| {
            let mut tasks = Tasks::new(owner, threads, self.arrays);
            let mut judged = Expected::default();
            while !tasks.has_failed()
                && let Some(index) = range.next()
            {
                add(&mut tasks, index)?;
                match tasks.expected.mean_since(judged, 64) {
                    Some(..WORTH_A_TASK) => return Ok(Some(true)),
                    Some(mean)
                        if mean < tasks.grain() / 2 && start.elapsed() > phase.time_left() =>
                    {
                        return Ok(Some(false));
                    }
                    Some(_) => judged = tasks.expected,
                    None => {}
                }
            }
            let mean = tasks.expected.mean_since(Expected::default(), 1);
            Ok(mean.filter(|&mean| mean < tasks.grain() / 2).map(|mean| mean < WORTH_A_TASK))
        })
    }
}
