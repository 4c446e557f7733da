//! How a construct passes on its tasks' logs, each in its turn.

use super::entries::Log;
use super::task::{catching_if, is_caught};
use super::tree::{Held, Order, Outlet, Sink, State, Task};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::output;
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::{ptr, thread};

/// The position of an outbox's one task, which is never in turn.
#[cfg(feature = "mpi")]
const OUTBOX: i64 = 1;

impl Held {
    fn footprint(&self) -> usize {
        if self.end.is_some() { self.log.footprint() + size_of::<Self>() } else { 0 }
    }
}

impl<'a> Order<'a> {
    /// For a construct that this thread is about to run, whose first task has the position `head`.
    #[inline]
    pub fn new(head: i64, targets: &'a [usize]) -> Self {
        let state = State { head, held: BTreeMap::new(), footprint: 0, outcome: Ok(()) }.into();
        let (sink, is_caught) = (Sink::current(), is_caught());
        Self {
            sink,
            targets,
            is_caught,
            is_patient: false,
            keeper: None,
            is_outbox: false,
            has_received: false.into(),
            state,
        }
    }

    /// Runs `body` with `log` keeping its output. Meanwhile any thread may [`Order::collect`] that.
    #[cfg(feature = "mpi")]
    pub fn outbox<T>(log: &mut Log, body: impl FnOnce(&Order) -> T) -> T {
        let order = Order { is_outbox: true, ..Order::new(OUTBOX - 1, &[]) };
        let result = order.run(OUTBOX, false, log, || body(&order));
        if order.has_received() {
            let mut held = lock(&order.state).held.remove(&OUTBOX).unwrap_or_default();
            held.log.append(log);
            *log = held.log;
        }
        result
    }

    /// Takes the text and the reductions that an outbox has so far, and gives the failure that its
    /// task is sure to end in.
    #[cfg(feature = "mpi")]
    pub fn collect(&self) -> (Log, Option<Failure>) {
        let state = &mut *lock(&self.state);
        let Held { log, foreseen, .. } = state.held.entry(OUTBOX).or_default();
        let (text, folds) = (std::mem::take(&mut log.text), std::mem::take(&mut log.folds));
        (Log { text, folds, writes: Vec::new() }, foreseen.clone())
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
        let order = ptr::from_ref(self).cast();
        Sink(&Task::new(log, Outlet::Turn { order, position, is_batch })).enter(body)
    }

    /// Runs `body` with no log of its own, so it must put off no reduction for this construct.
    ///
    /// # Safety
    /// It is the task that is in turn, and has left nothing so far.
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

    /// Drops all that the task at `position` leaves, which is not in turn yet.
    pub fn void(&self, position: i64) {
        lock(&self.state).held.entry(position).or_default().is_void = true;
    }

    /// The first failure that has had its turn.
    pub fn outcome(&self) -> Outcome {
        lock(&self.state).outcome.clone()
    }

    /// Whether this construct runs in one of `outer`'s tasks before `position`, at any depth.
    pub fn is_within(&self, outer: *const Order, position: i64) -> bool {
        let mut turns = std::iter::successors(self.sink.turn(), |(order, _)| order.sink.turn());
        turns.any(|(order, own)| ptr::addr_eq(order, outer) && own < position)
    }

    /// Whether it runs in no other construct's task.
    pub fn is_outermost(&self) -> bool {
        self.sink.turn().is_none()
    }

    /// Whether any task has handed over a part of its log before its end.
    #[inline]
    pub fn has_received(&self) -> bool {
        self.has_received.load(Relaxed)
    }

    pub(super) fn last_turn(&self, position: i64, log: &mut Log) -> Option<Outcome> {
        self.receive(position, log, None);
        let state = &mut *lock(&self.state);
        if state.head != position && state.outcome.is_ok() {
            // The keeper cannot wait, since the tasks before this one need it.
            (self.is_outbox || self.keeper == Some(thread::current().id())).then_some(())?;
            let held = state.held.remove(&position).unwrap_or_default().log;
            held.text.read(0..held.text.len(), output::write);
            return Some(Ok(()));
        }
        Some(self.sink.last_turn()?.and(state.outcome.clone()))
    }

    /// Takes what the running task at `position` has left so far.
    pub(super) fn receive(&self, position: i64, log: &mut Log, foreseen: Option<&Failure>) {
        self.has_received.store(true, Relaxed);
        let state = &mut *lock(&self.state);
        if position == state.head && foreseen.is_none() && !state.held.contains_key(&position) {
            return self.commit(state, log, Ok(()));
        }
        let held = state.held.entry(position).or_default();
        held.log.append(log);
        held.foreseen = held.foreseen.take().or_else(|| foreseen.cloned());
        self.advance(state);
    }

    /// Passes on what is held, up to the first task that is still running.
    fn advance(&self, state: &mut State) {
        while let Some(mut held) = state.held.remove(&state.head) {
            state.footprint -= held.footprint();
            let (next, outcome) = held.end.take().unzip();
            if !held.is_void {
                self.commit(state, &mut held.log, outcome.unwrap_or(Ok(())));
                if let Some(failure) = held.foreseen.filter(|_| state.outcome.is_ok()) {
                    self.sink.pass_on(Some(&failure));
                }
            } else if next.is_none() {
                state.held.insert(state.head, Held { is_void: true, ..Held::default() });
            }
            let Some(next) = next else { return };
            state.head = next;
        }
    }

    fn commit(&self, state: &mut State, log: &mut Log, outcome: Outcome) {
        if state.outcome.is_err() {
            return log.clear();
        }
        state.outcome = self.sink.commit(log, 0, self.targets).and(outcome);
        if let Err(failure) = &state.outcome {
            self.foresee(failure);
        }
    }

    /// A later task may never end, so a failure that nothing catches does not wait for it.
    #[cold]
    fn foresee(&self, failure: &Failure) {
        if !self.is_caught && !self.is_patient && !failure.is_catchable() {
            self.sink.pass_on(Some(failure));
        }
    }
}
