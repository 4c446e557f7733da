//! Which stage a thread runs next.

use super::{Pipe, PipeState, Role, Spare, WORTH_HANDING_OVER};
use crate::exec::graph::Runner;
use crate::exec::pool;

/// What a thread finds ready.
pub(super) struct Choice {
    /// The stage that it runs next.
    pub stage: Option<usize>,
    /// How many other items are ready for a stage that is worth a helper.
    pub others: u64,
}

impl Pipe<'_, '_> {
    /// The owner's next stage, ready or not.
    pub(super) fn next_pinned(&self, state: &PipeState) -> Option<usize> {
        let due = |&stage: &usize| {
            self.stages[stage].runner == Runner::Owner && state.stages[stage].next < state.limit()
        };
        let turn = |&stage: &usize| match state.stages[stage].lag {
            1.. if self.ignores_lag && self.ready(state, stage) > 0 => 0,
            1.. if self.ignores_lag => u64::MAX,
            lag => 1 + state.stages[stage].next + lag,
        };
        (0..=self.last_pinned?).filter(due).min_by_key(turn)
    }

    /// How many items could start `stage` now.
    #[inline]
    fn ready(&self, state: &PipeState, stage: usize) -> u64 {
        let arrived = match stage {
            0 => state.retired + self.wanted_items(state),
            _ => state.stages[stage - 1].next,
        };
        let awaited = self.stages[stage].waits_for.map(|other| state.stages[other].next + 1);
        let end = arrived.min(state.limit()).min(state.retired + state.depth);
        end.min(awaited.unwrap_or(end)).saturating_sub(state.stages[stage].started)
    }

    /// How many threads are of use, by the stages that any may run. More would only wait for the lock.
    pub(super) fn width(&self, state: &PipeState) -> usize {
        let stages = self.stages.iter().zip(&state.stages);
        let shared = stages.filter(|(stage, _)| stage.runner == Runner::Anyone);
        let times = shared.map(|(_, progress)| progress.nanos);
        let of_use = 1 + times.clone().fold(0, u64::saturating_add) / WORTH_HANDING_OVER;
        pool::width(times.max().unwrap_or(0)).min(of_use as usize)
    }

    /// Whether the owner leaves the next item of `stage` to other threads, to stay free for its own stages.
    fn would_hold_up_owner(&self, state: &PipeState, stage: usize) -> bool {
        let own = &state.stages[stage];
        if !self.stages[stage].takes_several() || own.nanos < pool::WORTH_WAKING {
            return false;
        }
        let Some((pinned, last)) = self.next_pinned(state).zip(self.last_pinned) else {
            return false;
        };
        let width = self.width(state);
        let has_helper = state.idle_helpers > 0 || state.threads < width;
        // An earlier item that still needs the owner may fail then, while this one may never end.
        let is_early = own.started <= state.stages[last].next
            || pinned > stage && own.started <= state.stages[pinned].next;
        let is_covered = match state.spare {
            Spare::Idle => has_helper,
            Spare::Working => own.taken() > 0,
            Spare::Missing => false,
        };
        width > 1 && (!is_early || is_covered)
    }

    /// Short stages go first, since others wait for them, and then the owner's. Among equals the last
    /// stage wins, which has the oldest item. An owner that `is_alone` puts its own stages last, so that
    /// they run ahead of no stage that might fail.
    pub(super) fn choose(&self, state: &PipeState, role: Role, is_alone: bool) -> Choice {
        let mut latest = None;
        let mut long = 0;
        for stage in (0..self.stages.len()).rev() {
            let runner = self.stages[stage].runner;
            let ready = if runner == Runner::Owner { 0 } else { self.ready(state, stage) };
            if ready == 0 {
                continue;
            } else if runner == Runner::Finder
                || is_alone
                || state.stages[stage].nanos < WORTH_HANDING_OVER
            {
                return Choice { stage: Some(stage), others: 0 };
            }
            long += ready;
            let may_take = || match role {
                Role::Owner => !self.would_hold_up_owner(state, stage),
                Role::Helper => true,
                Role::Spare => !state.is_owner_busy,
            };
            latest = latest.or_else(|| may_take().then_some(stage));
        }
        let pinned = (role == Role::Owner).then(|| self.next_pinned(state)).flatten();
        match pinned.filter(|&stage| self.ready(state, stage) > 0) {
            Some(stage) => Choice { stage: Some(stage), others: long },
            None => Choice { stage: latest, others: long - u64::from(latest.is_some()) },
        }
    }
}
