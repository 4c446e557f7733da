//! How a construct passes on its tasks' logs, each in its turn.

use super::log::Log;
use super::task::{catching_if, is_caught};
use super::tree::{Destination, HeldTask, RunningTask, Sequencer, SequencerState, Sink, Turn};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::output::{self, Stream};
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;
use std::{ptr, thread};

/// The position of the one task of [`Sequencer::outbox`], which is never in turn.
#[cfg(feature = "mpi")]
const OUTBOX: i64 = 1;

impl HeldTask {
    fn footprint(&self) -> usize {
        if self.end.is_some() { self.log.footprint() + size_of::<Self>() } else { 0 }
    }
}

impl<'a> Sequencer<'a> {
    /// For a construct that this thread is about to run, whose first task has the position `head`.
    #[inline]
    pub fn new(head: i64, targets: &'a [usize]) -> Self {
        let state =
            SequencerState { head, held: BTreeMap::new(), footprint: 0, outcome: Ok(()) }.into();
        Self {
            sink: Sink::current(),
            targets,
            is_caught: is_caught(),
            handles_failure: false,
            pinned_thread: None,
            ended_before: None,
            remote_turn: None,
            has_received: false.into(),
            state,
        }
    }

    /// Runs `body` as a task of a construct on another rank, with `log` keeping its output. Meanwhile
    /// any thread may [`Sequencer::collect`] that. `ask` is polled if the task is ending the job.
    #[cfg(feature = "mpi")]
    pub fn outbox<T>(
        log: &mut Log,
        ask: &(dyn Fn() -> Turn + Sync),
        body: impl FnOnce(&Sequencer) -> T,
    ) -> T {
        let sequencer = Sequencer { remote_turn: Some(ask), ..Sequencer::new(OUTBOX - 1, &[]) };
        let result = sequencer.run(OUTBOX, false, log, || body(&sequencer));
        if sequencer.has_received() {
            let mut held = lock(&sequencer.state).held.remove(&OUTBOX).unwrap_or_default();
            held.log.append(log);
            *log = held.log;
        }
        result
    }

    /// Takes the text and the folds that an outbox has so far. Also gives the failure that its task
    /// will end in, if that is known.
    #[cfg(feature = "mpi")]
    pub fn collect(&self) -> (Log, Option<Failure>) {
        let state = &mut *lock(&self.state);
        let HeldTask { log, early_failure, .. } = state.held.entry(OUTBOX).or_default();
        let text = std::mem::take(&mut log.text);
        let folds = std::mem::take(&mut log.folds);
        (Log { text, folds, writes: Vec::new() }, early_failure.clone())
    }

    /// Runs `body` as the task at `position`, or as a part of it. What is not passed on stays in `log`.
    #[inline(always)]
    pub fn run<T>(
        &self,
        position: i64,
        is_batch: bool,
        log: &mut Log,
        body: impl FnOnce() -> T,
    ) -> T {
        let sequencer = ptr::from_ref(self).cast();
        Sink(&RunningTask::new(log, Destination::Construct { sequencer, position, is_batch }))
            .enter(body)
    }

    /// Runs `body` with no log of its own, so it must defer no fold into this construct's targets.
    ///
    /// # Safety
    /// `body` is the task that is in turn, and has no output held here. No other thread then uses
    /// the task that runs the construct.
    #[inline(always)]
    pub unsafe fn run_in_turn<T>(&self, body: impl FnOnce() -> T) -> T {
        catching_if(self.is_caught, || self.sink.enter(body))
    }

    /// Ends the task that covers `positions`, and empties its `log`. Gives the bytes of memory that
    /// ended tasks hold, or nothing once a failure has had its turn.
    pub fn finish(&self, positions: Range<i64>, log: &mut Log, outcome: Outcome) -> Option<usize> {
        let state = &mut *lock(&self.state);
        if positions.start == state.head && !state.held.contains_key(&positions.start) {
            self.commit(state, log, outcome);
            state.head = positions.end;
        } else {
            let held = state.held.entry(positions.start).or_default();
            held.log.append(log);
            held.end = Some((positions.end, outcome));
            state.footprint += held.footprint();
        }
        self.advance(state);
        state.outcome.is_ok().then_some(state.footprint)
    }

    /// As [`Self::finish`], where there is an `ended_before`, and before that passes `position`.
    /// Returns whether later tasks are still of use.
    #[inline(always)]
    pub fn finish_if_needed(&self, position: i64, log: &mut Log, outcome: Outcome) -> bool {
        let has_succeeded = outcome.is_ok();
        (has_succeeded && log.is_empty()) || {
            self.has_received.store(true, SeqCst);
            self.finish(position..position + 1, log, outcome).is_some() && has_succeeded
        }
    }

    /// Passes on the output that `ended_before` has let through, and gives the first failure in it.
    pub fn catch_up(&self) -> Outcome {
        let state = &mut *lock(&self.state);
        self.advance(state);
        state.outcome.clone()
    }

    /// Drops the output and the outcome of the task at `position`, which is not in turn yet.
    pub fn discard(&self, position: i64) {
        lock(&self.state).held.entry(position).or_default().is_discarded = true;
    }

    /// The first failure that has had its turn.
    pub fn outcome(&self) -> Outcome {
        lock(&self.state).outcome.clone()
    }

    /// Whether this construct runs in one of `outer`'s tasks before `position`, at any depth.
    pub fn is_within(&self, outer: *const Sequencer, position: i64) -> bool {
        let mut turns = std::iter::successors(self.sink.construct(), |(sequencer, _)| {
            sequencer.sink.construct()
        });
        turns.any(|(sequencer, own)| ptr::addr_eq(sequencer, outer) && own < position)
    }

    /// Whether it runs in no other construct's task.
    pub fn is_outermost(&self) -> bool {
        self.sink.construct().is_none()
    }

    /// Whether any task has flushed before its end, or has needed [`Self::finish_if_needed`]. With
    /// `SeqCst`, either that task sees how far others have ended, or the thread that ends them sees this.
    #[inline]
    pub fn has_received(&self) -> bool {
        self.has_received.load(SeqCst)
    }

    /// As [`Sink::turn_to_abort`], for the task at `position`, whose output so far is in `log`.
    pub fn turn_to_abort(&self, position: i64, log: &mut Log, is_final: bool) -> Turn {
        self.receive(position, log, None);
        let mut state = lock(&self.state);
        if state.head == position || state.outcome.is_err() {
            return match self.sink.turn_to_abort(is_final) {
                Turn::Reached if state.outcome.is_err() => Turn::Failed,
                turn => turn,
            };
        }
        if is_final {
            let held = state.held.remove(&position).unwrap_or_default().log;
            // Rows stay in order, and only the leading rank writes their files.
            held.text.read(0..held.text.len(), |stream, piece| {
                if stream != Stream::Rows {
                    output::write(stream, piece);
                }
            });
        }
        let head = state.head;
        // A pipe takes its own lock before this one, and `is_running` needs that.
        drop(state);
        match (self.remote_turn, &self.pinned_thread) {
            (Some(ask), _) => ask(),
            (_, Some(pinned))
                if pinned.id == thread::current().id() && !(pinned.is_running)(head) =>
            {
                Turn::Blocked
            }
            _ => Turn::Pending,
        }
    }

    /// Takes the output so far of the running task at `position`, and the failure that it will end
    /// in, if that is known.
    pub(super) fn receive(&self, position: i64, log: &mut Log, early_failure: Option<&Failure>) {
        self.has_received.store(true, SeqCst);
        let state = &mut *lock(&self.state);
        if position == state.head && early_failure.is_none() && !state.held.contains_key(&position)
        {
            return self.commit(state, log, Ok(()));
        }
        let held = state.held.entry(position).or_default();
        held.log.append(log);
        held.early_failure = held.early_failure.take().or_else(|| early_failure.cloned());
        self.advance(state);
    }

    /// Passes on what is held, up to the first task that is still running.
    fn advance(&self, state: &mut SequencerState) {
        let ended_before = self.ended_before.map_or(i64::MIN, |position| position());
        loop {
            let first_held = state.held.first_key_value().map_or(i64::MAX, |held| *held.0);
            state.head = state.head.max(ended_before.min(first_held));
            let Some(mut held) = state.held.remove(&state.head) else { return };
            state.footprint -= held.footprint();
            let (next, outcome) = held.end.take().unzip();
            if !held.is_discarded {
                self.commit(state, &mut held.log, outcome.unwrap_or(Ok(())));
                if let Some(failure) = held.early_failure.filter(|_| state.outcome.is_ok()) {
                    self.sink.flush(Some(&failure));
                }
            } else if next.is_none() {
                state
                    .held
                    .insert(state.head, HeldTask { is_discarded: true, ..HeldTask::default() });
            }
            match next {
                Some(next) => state.head = next,
                None if state.head < ended_before => {}
                None => return,
            }
        }
    }

    fn commit(&self, state: &mut SequencerState, log: &mut Log, outcome: Outcome) {
        if state.outcome.is_err() {
            return log.clear();
        }
        state.outcome = self.sink.commit(log, 0, self.targets).and(outcome);
        if let Err(failure) = &state.outcome {
            // A later task may never end, so a failure that nothing catches does not wait for it.
            if !self.is_caught && !self.handles_failure && !failure.is_catchable() {
                self.report_early(failure);
            }
        }
    }

    /// Lets `failure` end the job in its turn, while later tasks are still running.
    #[cold]
    pub fn report_early(&self, failure: &Failure) {
        self.sink.flush(Some(failure));
    }
}
