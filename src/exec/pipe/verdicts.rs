//! What becomes of an item after a stage, and of the pipe after a failure.

use super::{Pipe, PipeState, Verdict};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::exec::graph::Runner;
use crate::exec::team;

impl<'f> Pipe<'_, 'f> {
    /// Records that `item` has ended `stage` with `verdict`. It passes the stage once the items before have.
    pub(super) fn pass(
        &self,
        state: &mut PipeState<'f>,
        stage: usize,
        item: u64,
        verdict: Outcome<Verdict>,
    ) {
        match verdict {
            Ok(Verdict::Next) => {}
            Ok(Verdict::End) => {
                state.stages[stage].started = item;
                return state.end = state.end.min(item);
            }
            Ok(Verdict::Last) => state.end = state.end.min(item + 1),
            Ok(Verdict::Recall) => self.recall_after(state, item),
            Err(failure) => self.fail(state, stage, item, failure),
        }
        state.item(item).stages_ended = stage + 1;
        while let next = state.stages[stage].next
            && next < state.stages[stage].started
            && state.item(next).stages_ended > stage
        {
            state.stages[stage].next += 1;
            if stage + 1 == self.stages.len() {
                self.retire(state);
            }
        }
    }

    fn recall_after(&self, state: &mut PipeState, item: u64) {
        for later in item + 1..state.stages[0].next {
            state.item(later).recalled = true;
            self.sequencer.discard(later as i64);
        }
        state.halt.take_if(|(failed, _)| *failed > item);
        for stage in &mut state.stages {
            stage.failed_item.take_if(|failed| *failed > item);
        }
    }

    fn fail(&self, state: &mut PipeState, stage: usize, item: u64, failure: Failure) {
        let own = state.item(item);
        own.failure = Some(failure.clone());
        self.sequencer.finish(item as i64..item as i64 + 1, &mut own.log, Err(failure));
        if own.recalled {
            return;
        }
        let is_pinned = self.stages[stage].runner == Runner::Owner;
        state.stages[stage].failed_item.get_or_insert(item);
        // Otherwise the owner's stages must go on in their order, until this item's turn has come.
        if self.next_pinned(state).is_none() || self.ignores_lag || is_pinned && self.may_drain() {
            state.halt_after(item);
        }
    }

    /// Whether the earlier items may go through the owner's stages while later ones are left out.
    fn may_drain(&self) -> bool {
        self.pipeline.may_drain || !team::has_other_ranks()
    }

    /// Deals with the next item of `stage` if it must not run that, and says whether it has.
    pub(super) fn leaves_out(&self, state: &mut PipeState<'f>, stage: usize) -> bool {
        let item = state.stages[stage].started;
        let own = state.item(item);
        let (is_recalled, has_failed) = (own.recalled, own.failure.is_some());
        if !is_recalled && self.stages[stage].runner == Runner::Owner {
            let is_awaited = self.last_pinned.is_some_and(|last| state.stages[last].next < item);
            if has_failed && (self.may_drain() || !is_awaited) {
                state.halt_after(item);
            } else if has_failed || state.stages[stage].failed_item.is_some() {
                // The other ranks run this stage, so this rank's later collectives would not match theirs.
                state.end = 0;
                return true;
            }
        }
        if is_recalled || has_failed {
            state.stages[stage].started += 1;
            self.pass(state, stage, item, Ok(Verdict::Next));
        }
        is_recalled || has_failed
    }

    /// Hands the output of the oldest item to the sequencer, and frees its frame.
    pub(super) fn retire(&self, state: &mut PipeState<'f>) {
        let mut oldest = state.items.pop_front().expect("an item is in flight");
        let position = state.retired as i64;
        let goes_on = match oldest.failure {
            Some(_) => self.sequencer.outcome().is_ok(),
            None => {
                self.sequencer.finish(position..position + 1, &mut oldest.log, Ok(())).is_some()
            }
        };
        if !goes_on {
            state.end = 0;
        }
        state.retired += 1;
        state.unused.extend(oldest.frame.map(|frame| (frame, oldest.log)));
    }
}

impl PipeState<'_> {
    /// Lets no item after `item`, which has failed, start another stage.
    fn halt_after(&mut self, item: u64) {
        if self.halt.as_ref().is_none_or(|(failed, _)| item < *failed) {
            self.halt = self.item(item).failure.clone().map(|failure| (item, failure));
        }
    }
}
