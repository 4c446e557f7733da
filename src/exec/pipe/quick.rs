//! Short cuts for stages that take less than waking a thread, or than the pipe's own bookkeeping.

use super::{Held, Pipe, Progress, SAMPLE_PERIOD, State, Verdict, WORTH_HANDING_OVER};
use crate::diagnostics::failure::Outcome;
use crate::exec::sync::{Instant, Ordering::Relaxed, lock, thread};
use crate::exec::unwind::ending_the_job;
use crate::ordered_output::Log;
use std::time::Duration;

/// How long a thread stands by for the next stage, which it then starts far sooner than a new helper would.
const STAND_BY: Duration = Duration::from_micros(30);

impl Pipe<'_> {
    /// Whether a stage will soon end elsewhere. The owner's thread has its own stages to look out for.
    pub(super) fn is_worth_standing_by(&self, state: &State) -> bool {
        let is_brief = |stage: &Progress| {
            stage.busy && (WORTH_HANDING_OVER..STAND_BY.as_nanos() as u64).contains(&stage.nanos)
        };
        state.stages.iter().any(is_brief)
            && (self.next_pinned(state).is_none() || thread::current().id() != self.owner.id())
    }

    /// Also says whether news came in time.
    pub(super) fn stand_by<'s>(&'s self, mut state: Held<'s>) -> (Held<'s>, bool) {
        let seen = self.offers.0.load(Relaxed);
        state.on_the_way += 1;
        drop(state);
        let (start, is_quiet) = (Instant::now(), || self.offers.0.load(Relaxed) == seen);
        while (0..256).all(|_| is_quiet()) && start.elapsed() < STAND_BY {}
        let mut state = lock(&self.state);
        state.on_the_way -= 1;
        (state, !is_quiet())
    }

    /// Whether the pipe is empty, and this thread had better take items through it one by one.
    pub(super) fn is_too_quick_to_overlap(&self, state: &State, is_owner: bool) -> bool {
        self.is_in_step
            && state.retired == state.stages[0].next
            && state.stages.iter().all(|stage| stage.nanos < WORTH_HANDING_OVER)
            && (is_owner || self.next_pinned(state).is_none())
    }

    /// Runs whole items with no bookkeeping, up to the next sample or a verdict that needs some.
    pub(super) fn run_in_place<'s>(&'s self, state: Held<'s>) -> Held<'s> {
        let (first, depth) = (state.retired, state.items.len());
        let last_item = first.next_multiple_of(SAMPLE_PERIOD).min(state.end) - 1;
        drop(state);
        let items = || ending_the_job(|| self.run_items(first, last_item, depth));
        // SAFETY: the pipe is empty, and no other item starts while its first stage is busy.
        let (stage, item, verdict) = unsafe { self.order.run_in_turn(items) };
        self.order.finish(first as i64..item as i64, &mut Log::default(), Ok(()));
        let mut state = lock(&self.state);
        for (index, progress) in state.stages.iter_mut().enumerate() {
            (progress.next, progress.busy) = (item + u64::from(index < stage), false);
        }
        state.retired = item;
        self.pass(&mut state, stage, item, verdict);
        state
    }

    /// Gives the last stage and item that it has run, with their verdict.
    fn run_items(
        &self,
        mut item: u64,
        last_item: u64,
        depth: usize,
    ) -> (usize, u64, Outcome<Verdict>) {
        let (body, last_stage) = (self.body, self.stages.len() - 1);
        let (mut frame, mut stage) = (item as usize % depth, 0);
        loop {
            let verdict = body(stage, item, frame);
            if !matches!(verdict, Ok(Verdict::Next)) || (stage, item) == (last_stage, last_item) {
                return (stage, item, verdict);
            } else if stage < last_stage {
                stage += 1;
            } else {
                (stage, item, frame) =
                    (0, item + 1, if frame + 1 == depth { 0 } else { frame + 1 });
            }
        }
    }
}
