//! The tree of running tasks, and the turns in which they pass on their logs.

use super::entries::{Fold, Log};
use crate::failure::{Failure, Outcome};
use crate::output::{self, Stream};
use crate::sync::lock;
use std::cell::Cell;
use std::collections::BTreeMap;
use std::ops::Range;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// After its first text, a batch of quick items passes on no more often than this, which spares
/// it a lock and a system call for each line.
const BATCH_PERIOD: Duration = Duration::from_millis(10);

/// The position of an outbox's one task, which is never in turn.
#[cfg(feature = "mpi")]
const OUTBOX: i64 = 1;

/// Is told of a failure that will end the job, while later work may still be running.
pub(crate) static FORESEEN: OnceLock<fn(&Failure)> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<Sink> = const { Cell::new(Sink::JOB) };
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

/// A running task. It lives on its thread's stack.
struct Task {
    log: *mut Log,
    outlet: Outlet,
    /// When its next text is passed on, if not at once.
    due: Cell<Option<Instant>>,
    /// How many reductions have left the log.
    passed: Cell<usize>,
    /// The reductions from this one on may yet be undone, so they stay in the log.
    tentative: Cell<usize>,
    /// How much of its text has been echoed or skipped.
    echoed: Cell<usize>,
}

/// Where a task's log goes while the task runs.
#[derive(Clone, Copy)]
enum Outlet {
    Nowhere,
    /// To its construct, in which it has this position.
    Turn {
        order: *const Order<'static>,
        position: i64,
        is_batch: bool,
    },
    /// Its text is also shown there, up to its first reduction.
    Echo(Sink),
    /// Its text goes there, but for so many bytes at its start.
    Skip(Sink, usize),
}

/// Where a statement's output goes: to the task that it is in, or else to the job's streams.
#[derive(Clone, Copy)]
pub struct Sink(*const Task);

// SAFETY: a task that runs a construct waits for it, and the construct's lock lets one thread at a
// time use that task. Other threads only read its outlet, which never changes.
unsafe impl Send for Sink {}
// SAFETY: a shared `Sink` gives no more than a copy of it does.
unsafe impl Sync for Sink {}

impl Sink {
    const JOB: Self = Self(ptr::null());

    #[inline]
    pub fn current() -> Self {
        CURRENT.get()
    }

    #[inline]
    fn task<'a>(self) -> Option<&'a Task> {
        // SAFETY: a task outlives all that runs in it.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn log<'a>(self) -> Option<&'a mut Log> {
        // SAFETY: the task has borrowed the log, and no reference to it outlives a method here.
        self.task().map(|task| unsafe { &mut *task.log })
    }

    /// The construct that this task is in, and its position there.
    #[inline]
    fn turn<'a>(self) -> Option<(&'a Order<'a>, i64)> {
        match self.task()?.outlet {
            Outlet::Nowhere => None,
            // SAFETY: a construct outlives its tasks.
            Outlet::Turn { order, position, .. } => Some((unsafe { &*order }, position)),
            Outlet::Echo(outer) | Outlet::Skip(outer, _) => outer.turn(),
        }
    }

    /// Runs `body` on this thread, with its output going here.
    #[inline(always)]
    fn enter<T>(self, body: impl FnOnce() -> T) -> T {
        struct Leave(Sink);
        impl Drop for Leave {
            #[inline(always)]
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _leave = Leave(CURRENT.replace(self));
        body()
    }

    pub(super) fn write(self, stream: Stream, text: &[u8]) {
        let (Some(task), Some(log)) = (self.task(), self.log()) else {
            return output::write(stream, text);
        };
        match task.outlet {
            _ if text.is_empty() => {}
            Outlet::Nowhere => log.text.push(stream, text),
            Outlet::Echo(outer) if stream == Stream::Error => outer.write(stream, text),
            Outlet::Echo(outer) => {
                log.text.push(stream, text);
                if log.folds.is_empty() {
                    let fresh = task.echoed.replace(log.text.len())..log.text.len();
                    log.text.read(fresh, |stream, piece| outer.write(stream, piece));
                }
            }
            Outlet::Skip(outer, skipped) => {
                let before = task.echoed.replace(task.echoed.get() + text.len());
                outer.write(stream, &text[skipped.saturating_sub(before).min(text.len())..]);
            }
            Outlet::Turn { is_batch, .. } => {
                log.text.push(stream, text);
                let now = is_batch.then(Instant::now);
                if now >= task.due.get() {
                    task.due.set(now.map(|now| now + BATCH_PERIOD));
                    self.pass_on(None);
                }
            }
        }
    }

    /// Hands the log so far to the task's construct, with the `failure` that the task is sure to end in.
    pub fn pass_on(self, failure: Option<&Failure>) {
        let (Some(task), Some(log)) = (self.task(), self.log()) else {
            if let Some((failure, tell)) = failure.zip(FORESEEN.get()) {
                tell(failure);
            }
            return;
        };
        match (task.outlet, self.turn()) {
            (Outlet::Turn { .. }, Some((order, position)))
                if self.folds() <= task.tentative.get() =>
            {
                task.passed.set(self.folds());
                order.receive(position, log, failure);
            }
            (Outlet::Echo(outer) | Outlet::Skip(outer, _), _) => outer.pass_on(failure),
            _ => {}
        }
    }

    #[inline]
    pub fn defer(self, fold: Fold) {
        self.log().expect("a deferred variable is reduced inside its loop").defer(fold);
    }

    /// Notes that these addresses are written.
    pub fn note_write(self, addresses: Range<usize>) {
        if let Some(log) = self.log() {
            log.note_write(addresses);
        }
    }

    /// Passes on `log`, less its first `shown` bytes of text, and empties it. Reductions into
    /// `targets` are applied, the rest passed on.
    fn commit(self, log: &mut Log, mut shown: usize, targets: &[usize]) -> Outcome {
        log.writes.drain(..).for_each(|addresses| self.note_write(addresses));
        let mut show = |end: usize| {
            if end > shown {
                let range = std::mem::replace(&mut shown, end)..end;
                log.text.read(range, |stream, piece| self.write(stream, piece));
            }
        };
        let outcome = log.folds.drain(..).try_for_each(|fold| {
            show(fold.position);
            if targets.contains(&fold.target) {
                fold.apply()?
            } else {
                self.defer(fold)
            }
            Ok(())
        });
        let outcome = outcome.map(|()| show(log.text.len()));
        log.text.clear();
        outcome
    }

    /// For a task that is ending the job: shows its text if all before it has ended, and says whether
    /// it has. If so, it gives the first failure among that.
    pub fn last_turn(self) -> Option<Outcome> {
        let (Some(task), Some(log)) = (self.task(), self.log()) else { return Some(Ok(())) };
        let outer = match task.outlet {
            Outlet::Nowhere => Self::JOB,
            Outlet::Echo(outer) => outer,
            Outlet::Skip(outer, _) => return outer.last_turn(),
            Outlet::Turn { .. } => {
                let (order, position) = self.turn()?;
                return order.last_turn(position, log);
            }
        };
        let fresh = task.echoed.replace(log.text.len())..log.text.len();
        log.text.read(fresh, |stream, piece| outer.write(stream, piece));
        outer.last_turn()
    }

    /// How many reductions the task has made.
    fn folds(self) -> usize {
        self.task().zip(self.log()).map_or(0, |(task, log)| task.passed.get() + log.folds.len())
    }

    /// Runs `attempt`, and forgets its reductions if it fails.
    pub fn tentatively(self, attempt: impl FnOnce() -> Outcome) -> Outcome {
        let Some(task) = self.task() else { return attempt() };
        let (before, outer) = (self.folds(), task.tentative.get());
        task.tentative.set(outer.min(before));
        let outcome = attempt();
        task.tentative.set(outer);
        if let (Err(_), Some(log)) = (&outcome, self.log()) {
            log.folds.truncate(before - task.passed.get());
        }
        outcome
    }
}

impl Task {
    #[inline(always)]
    fn new(log: &mut Log, outlet: Outlet) -> Self {
        let (passed, tentative, echoed) = (0.into(), usize::MAX.into(), 0.into());
        Self { log, outlet, due: None.into(), passed, tentative, echoed }
    }
}

impl Log {
    /// Runs `body` with this log keeping all its output.
    #[inline]
    pub fn capture<T>(&mut self, body: impl FnOnce() -> T) -> T {
        Sink(&Task::new(self, Outlet::Nowhere)).enter(body)
    }

    /// As `capture`, but its text goes to the job's streams at once.
    pub fn capture_all_but_text<T>(&mut self, body: impl FnOnce() -> T) -> T {
        Sink(&Task::new(self, Outlet::Skip(Sink::JOB, 0))).enter(body)
    }

    /// Runs `body` with its output going where it would. If it succeeds, `read` is shown a log of
    /// all that, but for its standard error.
    pub fn echo(body: impl FnOnce() -> Outcome, read: impl FnOnce(&Log)) -> Outcome {
        let (outer, mut log) = (Sink::current(), Log::default());
        let task = Task::new(&mut log, Outlet::Echo(outer));
        let outcome = Sink(&task).enter(body).inspect(|()| read(&log));
        outer.commit(&mut log, task.echoed.get(), &[]).and(outcome)
    }

    /// Runs `body` without showing the first `skipped` bytes that it prints, and says how many it
    /// has printed. If it fails, the reductions that it has put off are forgotten.
    pub fn skipping(skipped: usize, body: impl FnOnce() -> Outcome) -> (Outcome, usize) {
        let (outer, mut log) = (Sink::current(), Log::default());
        let task = Task::new(&mut log, Outlet::Skip(outer, skipped));
        let outcome = Sink(&task).enter(body);
        if outcome.is_err() {
            log.folds.clear();
        }
        (outer.commit(&mut log, 0, &[]).and(outcome), task.echoed.get())
    }
}

pub(crate) fn is_capturing() -> bool {
    Sink::current().task().is_some()
}

/// Runs `body`, after whose failure the job may go on if it `is_catching`.
#[inline(always)]
pub(crate) fn catching_if<T>(is_catching: bool, body: impl FnOnce() -> T) -> T {
    let outer = is_catching.then(|| CATCHING.replace(true));
    let result = body();
    if let Some(outer) = outer {
        CATCHING.set(outer);
    }
    result
}

/// Whether the job may go on after a failure here.
#[inline]
pub(crate) fn is_caught() -> bool {
    CATCHING.get() || Sink::current().turn().is_some_and(|(order, _)| order.is_caught)
}

/// The turns of one construct's tasks. Each task covers a range of positions.
pub struct Order<'a> {
    sink: Sink,
    /// The variables whose reductions it applies.
    targets: &'a [usize],
    is_caught: bool,
    /// A failure waits for the later tasks that have begun, even if it will end the job.
    pub is_patient: bool,
    /// A thread that runs later tasks while earlier ones still need it.
    pub keeper: Option<ThreadId>,
    /// It stands for a construct of another process, which alone knows the turns.
    is_outbox: bool,
    has_received: AtomicBool,
    state: Mutex<State>,
}

struct State {
    /// Everything before this position has been passed on.
    head: i64,
    /// What tasks have left that are not in turn, by their first positions.
    held: BTreeMap<i64, Held>,
    /// The memory of those that have ended.
    footprint: usize,
    outcome: Outcome,
}

#[derive(Default)]
struct Held {
    log: Log,
    /// A construct in the task has failed, and waits for its own later tasks.
    foreseen: Option<Failure>,
    /// Once the task has ended: the position after it, and its outcome.
    end: Option<(i64, Outcome)>,
    /// It is as if the task had never run.
    is_void: bool,
}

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

    fn last_turn(&self, position: i64, log: &mut Log) -> Option<Outcome> {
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
    fn receive(&self, position: i64, log: &mut Log, foreseen: Option<&Failure>) {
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
