//! Which stage a thread runs next.

use super::{Pipe, PipeState, StageState, WORTH_HANDING_OVER};
use crate::exec::graph::Runner;
use crate::exec::pool;

impl Pipe<'_> {
    /// The owner's next stage, ready or not.
    pub(super) fn next_pinned(&self, state: &PipeState) -> Option<usize> {
        let due = |&stage: &usize| {
            self.stages[stage].runner == Runner::Owner && state.stages[stage].next < state.end
        };
        let turn = |&stage: &usize| state.stages[stage].next + self.stages[stage].lag;
        (0..self.stages.len()).filter(due).min_by_key(turn)
    }

    #[inline]
    fn is_ready(&self, state: &PipeState, stage: usize) -> bool {
        let StageState { next: item, busy, .. } = state.stages[stage];
        let has_arrived = match stage {
            0 => item < state.retired + state.items.len() as u64,
            _ => item < state.stages[stage - 1].next,
        };
        has_arrived
            && !busy
            && item < state.end
            && state.stages[self.stages[stage].waits_for].next >= item
    }

    /// How many threads are of use, by the longest stage that any may run.
    pub(super) fn width(&self, state: &PipeState) -> usize {
        let shared = self
            .stages
            .iter()
            .zip(&state.stages)
            .filter(|(stage, _)| stage.runner == Runner::Anyone);
        pool::width(shared.map(|(_, progress)| progress.nanos).max().unwrap_or(0))
    }

    /// The stage to run next, and how many other ready ones are worth a helper. Short stages go first,
    /// since others wait for them, and then the owner's. Among equals the last stage wins, which has
    /// the oldest item. An owner that `is_alone` puts its own stages last, so that they run ahead of no
    /// stage that might fail.
    pub(super) fn choose(
        &self,
        state: &PipeState,
        is_owner: bool,
        is_alone: bool,
    ) -> Option<(usize, usize)> {
        let mut latest = None;
        let mut long = 0;
        for stage in (0..self.stages.len()).rev().filter(|&stage| self.is_ready(state, stage)) {
            match self.stages[stage].runner {
                Runner::Owner => {}
                Runner::Anyone if !is_alone && state.stages[stage].nanos >= WORTH_HANDING_OVER => {
                    latest = latest.or(Some(stage));
                    long += 1;
                }
                _ => return Some((stage, 0)),
            }
        }
        let pinned =
            self.next_pinned(state).filter(|&stage| is_owner && self.is_ready(state, stage));
        pinned.map(|stage| (stage, long)).or_else(|| Some((latest?, long - 1)))
    }
}
