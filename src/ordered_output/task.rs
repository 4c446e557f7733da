//! What a running task does with its output.

use super::log::{Fold, Log};
use super::tree::{Destination, RunningTask, Sequencer, Sink, Turn};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::output::{self, Stream};
use crate::process::parent;
use std::cell::Cell;
use std::ops::Range;
use std::ptr;
use std::sync::OnceLock;
use std::time::{Duration, Instant};

/// After its first text, a batch of short items flushes no more often than this, which saves a
/// lock and a system call for each line.
const BATCH_PERIOD: Duration = Duration::from_millis(10);

/// Is called with a failure that will end the job, while later work may still be running.
pub(crate) static ON_FATAL_FAILURE: OnceLock<fn(&Failure)> = OnceLock::new();

thread_local! {
    static CURRENT: Cell<Sink> = const { Cell::new(Sink::JOB) };
    /// Whether this thread is in a `choice`, a `retry` or an item under `--keep-going`.
    static CATCHING: Cell<bool> = const { Cell::new(false) };
}

impl Sink {
    const JOB: Self = Self(ptr::null());

    #[inline]
    pub fn current() -> Self {
        CURRENT.get()
    }

    #[inline]
    fn task<'a>(self) -> Option<&'a RunningTask> {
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
    pub(super) fn construct<'a>(self) -> Option<(&'a Sequencer<'a>, i64)> {
        match self.task()?.destination {
            Destination::Capture(_) => None,
            Destination::Construct { sequencer, position, .. } => {
                // SAFETY: a construct outlives its tasks.
                Some((unsafe { &*sequencer }, position))
            }
            Destination::Echo(outer) | Destination::Skip(outer, _) => outer.construct(),
        }
    }

    /// An identifier of the innermost [`Log::echo`] around this task, which records an item for the journal.
    pub(crate) fn recorded_item(self) -> Option<usize> {
        match self.task()?.destination {
            Destination::Echo(_) => Some(self.0.addr()),
            Destination::Skip(outer, _) => outer.recorded_item(),
            _ => self.construct()?.0.sink.recorded_item(),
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
        match task.destination {
            _ if text.is_empty() => {}
            Destination::Capture(_) => log.text.push(stream, text),
            Destination::Echo(outer) if stream == Stream::Error => outer.write(stream, text),
            Destination::Echo(outer) => {
                log.text.push(stream, text);
                if log.folds.is_empty() {
                    let unseen = task.echoed.replace(log.text.len())..log.text.len();
                    log.text.read(unseen, |stream, piece| outer.write(stream, piece));
                }
            }
            // A member's rows go with its report, so an item that is started again adds none twice.
            Destination::Skip(outer, _)
                if stream == Stream::Rows && outer.task().is_none() && parent::exists() =>
            {
                log.text.push(stream, text)
            }
            Destination::Skip(outer, skipped) => {
                let before = task.echoed.replace(task.echoed.get() + text.len());
                outer.write(stream, &text[skipped.saturating_sub(before).min(text.len())..]);
            }
            Destination::Construct { is_batch, .. } => {
                log.text.push(stream, text);
                let now = is_batch.then(Instant::now);
                if now >= task.next_flush.get() {
                    task.next_flush.set(now.map(|now| now + BATCH_PERIOD));
                    self.flush(None);
                }
            }
        }
    }

    /// Hands the log so far to the task's construct, with the `failure` that the task will end in,
    /// if that is known. A log with folds that may still be undone stays.
    pub fn flush(self, failure: Option<&Failure>) {
        let (Some(task), Some(log)) = (self.task(), self.log()) else {
            if let Some((failure, end_soon)) = failure.zip(ON_FATAL_FAILURE.get()) {
                end_soon(failure);
            }
            return;
        };
        match (task.destination, self.construct()) {
            (Destination::Construct { .. }, Some((sequencer, position)))
                if self.fold_count() <= task.first_tentative_fold.get() =>
            {
                task.flushed_folds.set(self.fold_count());
                sequencer.receive(position, log, failure);
            }
            (Destination::Echo(outer) | Destination::Skip(outer, _), _) => outer.flush(failure),
            _ => {}
        }
    }

    #[inline]
    pub fn defer(self, fold: Fold) {
        self.log().expect("a deferred variable is reduced inside its loop").defer(fold);
    }

    /// Records that the task has written these addresses.
    pub fn note_write(self, addresses: Range<usize>) {
        if let Some(log) = self.log() {
            log.note_write(addresses);
        }
    }

    /// Passes on `log`, less its first `shown` bytes of text, and empties it. Folds into
    /// `targets` are applied, and the others go into this task's log.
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

    /// For a task that is about to end the job: flushes its text, and says how the tasks before it
    /// stand. If the call `is_final`, text that is still held is printed out of turn.
    pub fn turn_to_abort(self, is_final: bool) -> Turn {
        let (Some(task), Some(log)) = (self.task(), self.log()) else { return Turn::Reached };
        let outer = match task.destination {
            Destination::Capture(outer) | Destination::Echo(outer) => outer,
            Destination::Skip(outer, _) => return outer.turn_to_abort(is_final),
            Destination::Construct { sequencer, position, .. } => {
                // SAFETY: a construct outlives its tasks.
                return unsafe { &*sequencer }.turn_to_abort(position, log, is_final);
            }
        };
        let unseen = task.echoed.replace(log.text.len())..log.text.len();
        log.text.read(unseen, |stream, piece| outer.write(stream, piece));
        outer.turn_to_abort(is_final)
    }

    /// How many folds the task has made.
    fn fold_count(self) -> usize {
        self.task()
            .zip(self.log())
            .map_or(0, |(task, log)| task.flushed_folds.get() + log.folds.len())
    }

    /// Runs `attempt`, and drops its folds if it fails.
    pub fn tentatively(self, attempt: impl FnOnce() -> Outcome) -> Outcome {
        let Some(task) = self.task() else { return attempt() };
        let before = self.fold_count();
        let outer = task.first_tentative_fold.get();
        task.first_tentative_fold.set(outer.min(before));
        let outcome = attempt();
        task.first_tentative_fold.set(outer);
        if let (Err(_), Some(log)) = (&outcome, self.log()) {
            log.folds.truncate(before - task.flushed_folds.get());
        }
        outcome
    }
}

impl RunningTask {
    #[inline(always)]
    pub(super) fn new(log: &mut Log, destination: Destination) -> Self {
        Self {
            log,
            destination,
            next_flush: None.into(),
            flushed_folds: 0.into(),
            first_tentative_fold: usize::MAX.into(),
            echoed: 0.into(),
        }
    }
}

impl Log {
    /// Runs `body` with this log keeping all its output.
    #[inline]
    pub fn capture<T>(&mut self, body: impl FnOnce() -> T) -> T {
        Sink(&RunningTask::new(self, Destination::Capture(Sink::current()))).enter(body)
    }

    /// As `capture` in a member, but what it prints goes to the job's streams at once.
    pub fn capture_all_but_text<T>(&mut self, body: impl FnOnce() -> T) -> T {
        Sink(&RunningTask::new(self, Destination::Skip(Sink::JOB, 0))).enter(body)
    }

    /// Runs `body` with its output going where it would. If it succeeds, `read` gets a copy
    /// of that output, without the standard error.
    pub fn echo(body: impl FnOnce() -> Outcome, read: impl FnOnce(&Log)) -> Outcome {
        let outer = Sink::current();
        let mut log = Log::default();
        let task = RunningTask::new(&mut log, Destination::Echo(outer));
        let outcome = Sink(&task).enter(body).inspect(|()| read(&log));
        outer.commit(&mut log, task.echoed.get(), &[]).and(outcome)
    }

    /// Runs `body` without showing the first `skipped` bytes that it prints, and says how many it
    /// has printed. If it fails, the folds that it has deferred are dropped.
    pub fn skipping(skipped: usize, body: impl FnOnce() -> Outcome) -> (Outcome, usize) {
        let outer = Sink::current();
        let mut log = Log::default();
        let task = RunningTask::new(&mut log, Destination::Skip(outer, skipped));
        let outcome = Sink(&task).enter(body);
        if outcome.is_err() {
            log.folds.clear();
        }
        (outer.commit(&mut log, 0, &[]).and(outcome), task.echoed.get())
    }
}

/// Whether this thread is in a task, whose output does not go straight to the job's streams.
pub(crate) fn is_capturing() -> bool {
    Sink::current().task().is_some()
}

/// Runs `body`. If the caller `is_catching`, the job may go on after a failure in it.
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
    CATCHING.get() || Sink::current().construct().is_some_and(|(sequencer, _)| sequencer.is_caught)
}
