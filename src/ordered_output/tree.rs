//! The tree of running work: a task runs in a construct, and a construct in a task or at the top.
//! `task.rs` has the methods of the one, and `order.rs` those of the other.

use super::entries::Log;
use crate::diagnostics::failure::{Failure, Outcome};
use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::Mutex;
use std::sync::atomic::AtomicBool;
use std::thread::ThreadId;
use std::time::Instant;

/// A running task. It lives on its thread's stack.
pub(super) struct Task {
    pub(super) log: *mut Log,
    pub(super) outlet: Outlet,
    /// When its next text is passed on, if not at once.
    pub(super) due: Cell<Option<Instant>>,
    /// How many reductions have left the log.
    pub(super) passed: Cell<usize>,
    /// The reductions from this one on may yet be undone, so they stay in the log.
    pub(super) tentative: Cell<usize>,
    /// How much of its text has been echoed or skipped.
    pub(super) echoed: Cell<usize>,
}

/// Where a task's log goes while the task runs.
#[derive(Clone, Copy)]
pub(super) enum Outlet {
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
pub struct Sink(pub(super) *const Task);

// SAFETY: a task that runs a construct waits for it, and the construct's lock lets one thread at a
// time use that task. Other threads only read its outlet, which never changes.
unsafe impl Send for Sink {}
// SAFETY: a shared `Sink` gives no more than a copy of it does.
unsafe impl Sync for Sink {}

/// The turns of one construct's tasks. Each task covers a range of positions.
pub struct Order<'a> {
    pub(super) sink: Sink,
    /// The variables whose reductions it applies.
    pub(super) targets: &'a [usize],
    pub(super) is_caught: bool,
    /// A failure waits for the later tasks that have begun, even if it will end the job.
    pub is_patient: bool,
    /// A thread that runs later tasks while earlier ones still need it.
    pub keeper: Option<ThreadId>,
    /// It stands for a construct of another process, which alone knows the turns.
    pub(super) is_outbox: bool,
    pub(super) has_received: AtomicBool,
    pub(super) state: Mutex<State>,
}

pub(super) struct State {
    /// Everything before this position has been passed on.
    pub(super) head: i64,
    /// What tasks have left that are not in turn, by their first positions.
    pub(super) held: BTreeMap<i64, Held>,
    /// The memory of those that have ended.
    pub(super) footprint: usize,
    pub(super) outcome: Outcome,
}

#[derive(Default)]
pub(super) struct Held {
    pub(super) log: Log,
    /// A construct in the task has failed, and waits for its own later tasks.
    pub(super) foreseen: Option<Failure>,
    /// Once the task has ended: the position after it, and its outcome.
    pub(super) end: Option<(i64, Outcome)>,
    /// It is as if the task had never run.
    pub(super) is_void: bool,
}
