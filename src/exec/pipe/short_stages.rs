//! Short cuts for stages that take less than waking a thread, or than the pipe's own bookkeeping.

use super::frame::{BoxedFrame, Frame};
use super::{
    Pipe, PipeState, Role, SAMPLE_PERIOD, StageState, StateGuard, Verdict, WORTH_HANDING_OVER,
};
use crate::diagnostics::failure::Outcome;
use crate::exec::sync::{Instant, Ordering::Relaxed};
use crate::exec::unwind::abort_on_panic;
use crate::ordered_output::Log;
use std::time::Duration;

/// How long a thread spins for the next stage, which it then starts far sooner than a new helper would.
const SPIN_LIMIT: Duration = Duration::from_micros(30);

/// More threads than this do not spin, since all would come for the lock at each item.
const MAX_SPINNING: usize = 2;

impl<'f> Pipe<'_, 'f> {
    /// Whether a stage will soon end on another thread. An owner with stages of its own left never spins.
    pub(super) fn is_worth_spinning(&self, state: &PipeState, role: Role) -> bool {
        let is_brief = |stage: &StageState| {
            stage.taken() > 0
                && (WORTH_HANDING_OVER..SPIN_LIMIT.as_nanos() as u64).contains(&stage.nanos)
        };
        state.stages.iter().any(is_brief)
            && state.idle_helpers < MAX_SPINNING
            && (role == Role::Helper || self.next_pinned(state).is_none())
    }

    /// Spins without the lock. Also says whether the signal came in time.
    pub(super) fn spin_for_work<'s>(
        &'s self,
        mut state: StateGuard<'s, 'f>,
    ) -> (StateGuard<'s, 'f>, bool) {
        let seen = self.spin_signal.0.load(Relaxed);
        state.idle_helpers += 1;
        drop(state);
        let start = Instant::now();
        let is_quiet = || self.spin_signal.0.load(Relaxed) == seen;
        while (0..256).all(|_| is_quiet()) && start.elapsed() < SPIN_LIMIT {}
        let mut state = self.state();
        state.idle_helpers -= 1;
        (state, !is_quiet())
    }

    /// Whether the pipe is empty, and this thread had better take items through it one by one.
    pub(super) fn is_too_short_to_overlap(&self, state: &PipeState, role: Role) -> bool {
        (self.ignores_lag || !self.pipeline.has_lag())
            && state.retired == state.stages[0].next
            && state.stages.iter().all(|stage| stage.nanos < WORTH_HANDING_OVER)
            && (role == Role::Owner || self.next_pinned(state).is_none())
    }

    /// Runs whole items with no bookkeeping, up to the next sample or a verdict that needs some.
    pub(super) fn run_in_place<'s>(
        &'s self,
        state: StateGuard<'s, 'f>,
        frame: BoxedFrame<'f>,
    ) -> StateGuard<'s, 'f> {
        let (first, end) = (state.retired, state.end);
        drop(state);
        let items = || abort_on_panic(|| self.run_items(first, end, &*frame));
        // SAFETY: the pipe is empty, and no other item starts while its first stage is busy.
        let (stage, item, verdict) = unsafe { self.sequencer.run_in_turn(items) };
        self.sequencer.finish(first as i64..item as i64, &mut Log::default(), Ok(()));
        let mut state = self.state();
        for (index, progress) in state.stages.iter_mut().enumerate() {
            progress.next = item + u64::from(index < stage);
            progress.started = item + u64::from(index <= stage);
        }
        state.retired = item;
        state.item(item).frame = Some(frame);
        self.pass(&mut state, stage, item, verdict);
        state
    }

    /// Runs the items from `first`, and before `end`. It stops before a sample, unless the items so far were
    /// so short that no stage can be worth handing over.
    fn run_items(
        &self,
        mut first: u64,
        end: u64,
        frame: &dyn Frame,
    ) -> (usize, u64, Outcome<Verdict>) {
        loop {
            let start = Instant::now();
            let next = (first + 1).next_multiple_of(SAMPLE_PERIOD).min(end);
            let last = frame.run_items(self.stages.len(), first..=next - 1);
            let spent = start.elapsed().as_nanos() as u64;
            if !matches!(last.2, Ok(Verdict::Next))
                || next == end
                || spent >= (next - first) * WORTH_HANDING_OVER / 4
            {
                return last;
            }
            first = next;
        }
    }
}
