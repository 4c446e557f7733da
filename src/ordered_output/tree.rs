//! The tree of running work: a task runs in a construct, and a construct in a task or at the top.
//! The methods of a task are in `task.rs`, and those of a construct in `sequencer.rs`.

use super::log::Log;
use crate::diagnostics::failure::{Failure, Outcome};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::thread::ThreadId;
use std::time::Instant;

/// A running task. It lives on its thread's stack.
pub(super) struct RunningTask {
    pub(super) log: *mut Log,
    pub(super) destination: Destination,
    /// The earliest time for its next flush, or none if it flushes at every write.
    pub(super) next_flush: Cell<Option<Instant>>,
    /// How many of its folds have been flushed.
    pub(super) flushed_folds: Cell<usize>,
    /// A `choice` may still undo the folds from this one on, so they stay in the log.
    pub(super) first_tentative_fold: Cell<usize>,
    /// How many bytes of its text have been echoed or skipped.
    pub(super) echoed: Cell<usize>,
}

/// Where a task's output goes while the task runs.
#[derive(Clone, Copy)]
pub(super) enum Destination {
    /// It stays in the log. Only if the task ends the job does its text go to this outer task.
    Capture(Sink),
    /// It goes to the task's construct, in which the task has this position.
    Construct { sequencer: *const Sequencer<'static>, position: i64, is_batch: bool },
    /// It stays in the log, and the text before the first fold also goes to this outer task.
    Echo(Sink),
    /// Its text goes to this outer task, except for so many bytes at its start.
    Skip(Sink, usize),
}

/// Where a statement's output goes: to the task that it is in, or else to the job's streams.
#[derive(Clone, Copy)]
pub struct Sink(pub(super) *const RunningTask);

// SAFETY: a task that runs a construct waits for it, and the construct's lock lets one thread at a
// time use that task. Other threads only read its destination, which never changes.
unsafe impl Send for Sink {}
// SAFETY: a shared `Sink` gives no more than a copy of it does.
unsafe impl Sync for Sink {}

/// Passes on the output of one construct's tasks in order. Each task covers a range of positions.
pub struct Sequencer<'a> {
    /// The task that runs the construct.
    pub(super) sink: Sink,
    /// The addresses of the variables whose folds it applies.
    pub(super) targets: &'a [usize],
    /// Whether the job may go on after a failure of the construct.
    pub(super) is_caught: bool,
    /// Whether the construct itself decides how long later tasks may go on after a failure.
    pub handles_failure: bool,
    pub pinned_thread: Option<PinnedThread<'a>>,
    /// Set if tasks with no output end without a call here, which saves them the lock. It gives a
    /// position before which all have ended.
    pub ended_before: Option<&'a (dyn Fn() -> i64 + Sync)>,
    /// Set if it stands for a construct on another rank. It asks that rank about its one task.
    pub(super) remote_turn: Option<&'a (dyn Fn() -> Turn + Sync)>,
    pub(super) has_received: AtomicBool,
    pub(super) state: Mutex<SequencerState>,
}

/// A thread that some of a construct's work is pinned to, and that also runs later tasks. If it
/// crashes in one of those, an earlier task may never end.
pub struct PinnedThread<'a> {
    pub id: ThreadId,
    /// Whether any thread is running the task at a position now.
    pub is_running: &'a (dyn Fn(i64) -> bool + Sync),
}

/// How the tasks before a given one stand, at every depth.
#[derive(Clone, Copy, PartialEq)]
pub enum Turn {
    /// They have all succeeded, and their text has been printed.
    Reached,
    /// One of them has failed.
    Failed,
    /// Some are still running.
    Pending,
    /// They cannot go on without the thread that asks.
    Blocked,
}

pub(super) struct SequencerState {
    /// The position of the task that is in turn. All output before it has been passed on.
    pub(super) head: i64,
    /// The tasks that have output and are not in turn, by their first positions.
    pub(super) held: BTreeMap<i64, HeldTask>,
    /// The bytes of memory that the ended ones among them take.
    pub(super) footprint: usize,
    pub(super) outcome: Outcome,
}

/// The output of a task that waits for its turn.
#[derive(Default)]
pub(super) struct HeldTask {
    pub(super) log: Log,
    /// A construct in the task has failed with this, and still waits for its own later tasks.
    pub(super) early_failure: Option<Failure>,
    /// Once the task has ended: the position after it, and its outcome.
    pub(super) end: Option<(i64, Outcome)>,
    /// Whether its output and its outcome are dropped, as if it had never run.
    pub(super) is_discarded: bool,
}
