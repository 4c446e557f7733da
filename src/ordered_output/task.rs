//! What a running task does with its output.

use super::entries::{Fold, Log};
use super::tree::{Order, Outlet, Sink, Task};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::output::{self, Stream};
use std::cell::Cell;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// After its first text, a batch of quick items passes on no more often than this, which spares
/// it a lock and a system call for each line.
const BATCH_PERIOD: Duration = Duration::from_millis(10);

/// Is told of a failure that will end the job, while later work may still be running.
pub(crate) static FORESEEN: OnceLock<fn(&Failure)> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<Sink> = const { Cell::new(Sink::JOB) };
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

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
    pub(super) fn turn<'a>(self) -> Option<(&'a Order<'a>, i64)> {
        match self.task()?.outlet {
            Outlet::Nowhere => None,
            // SAFETY: a construct outlives its tasks.
            Outlet::Turn { order, position, .. } => Some((unsafe { &*order }, position)),
            Outlet::Echo(outer) | Outlet::Skip(outer, _) => outer.turn(),
        }
    }

    /// What tells apart the item that this task is in, if [`Log::echo`] records one.
    pub(crate) fn recorded_item(self) -> Option<usize> {
        match self.task()?.outlet {
            Outlet::Echo(_) => Some(self.0.addr()),
            Outlet::Skip(outer, _) => outer.recorded_item(),
            _ => self.turn()?.0.sink.recorded_item(),
        }
    }

    /// Runs `body` on this thread, with its output going here.
    #[inline(always)]
    pub(super) fn enter<T>(self, body: impl FnOnce() -> T) -> T {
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
    pub(super) fn commit(self, log: &mut Log, mut shown: usize, targets: &[usize]) -> Outcome {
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
    pub(super) fn new(log: &mut Log, outlet: Outlet) -> Self {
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
