//! How many items are in flight, and how far the owner's stages lag.
//!
//! Items beyond the least depth are *extra*: they serve the stages that take several at once. Where the
//! workflow sets no depth, a pipe has them as its threads need them, within a bound on their memory.
//! Where the owner's order must be the same on several ranks, those agree on one number for the whole run.

use super::pipeline::{Growth, Pipeline};
use super::{Pipe, PipeState};
use crate::exec::{pool, team};

/// The bytes that extra items may hold, for each thread.
const BYTES_PER_THREAD: usize = 128 << 20;
/// The most extra items for each thread. So many are reached only behind an item that is far slower
/// than the others.
const MOST_PER_THREAD: u64 = 32;
/// The extra items for each thread on which ranks agree: one that it runs, and one that waits for it.
const AGREED_PER_THREAD: u64 = 2;

impl Pipe<'_, '_> {
    /// Sets the depth, and shares the extra items among the stages that take several. A stage that
    /// lags does so by the shares before it too.
    pub(super) fn set_extra(&self, state: &mut PipeState, extra: u64) {
        let Pipeline { stages, least_depth, .. } = self.pipeline;
        state.depth = least_depth + extra;
        let shares = stages.iter().filter(|stage| stage.takes_several()).count() as u64;
        let mut before = 0;
        for (stage, progress) in stages.iter().zip(&mut state.stages) {
            before += u64::from(stage.takes_several());
            if stage.lag > 0 {
                progress.lag = stage.lag + extra * before / shares.max(1);
            }
        }
    }

    /// The most extra items: so many for each thread, if they fit into memory.
    fn affordable(&self, state: &PipeState, per_thread: u64) -> u64 {
        let fitting = pool::threads() * BYTES_PER_THREAD / state.largest_item.max(1);
        if self.threads > 1 { (per_thread * self.threads).min(fitting as u64) } else { 0 }
    }

    /// Notes that an item holds so many `bytes` after `stage`. The depth stays at its least until one
    /// has shown its full size.
    pub(super) fn note_size(&self, state: &mut PipeState, stage: usize, bytes: usize) {
        state.largest_item = state.largest_item.max(bytes);
        state.is_sized |= stage >= self.pipeline.sized_after;
        if state.is_sized && state.growth == Growth::OnDemand {
            state.depth = self.pipeline.least_depth + self.affordable(state, MOST_PER_THREAD);
        }
    }

    /// Agrees on the depth, unless that is done. Every rank does so before its first stage that lags,
    /// or else at the end.
    pub(super) fn agree_on_depth(&self) {
        let mut state = self.state();
        if state.growth == Growth::ByAgreement {
            state.growth = Growth::None;
            let own = self.affordable(&state, AGREED_PER_THREAD);
            drop(state);
            let extra = team::least(own);
            self.set_extra(&mut self.state(), extra);
        }
    }

    /// How many items may be in flight, once a new one has started. On demand that is one for each thread,
    /// beside those that a stage has taken together.
    pub(super) fn wanted_items(&self, state: &PipeState) -> u64 {
        if state.growth != Growth::OnDemand {
            return state.depth;
        }
        let stages = self.pipeline.stages.iter().zip(&state.stages);
        let taken = stages.filter(|(stage, _)| stage.takes_several()).map(|(_, own)| own.taken());
        self.pipeline.least_depth + self.threads + taken.sum::<u64>()
    }
}
