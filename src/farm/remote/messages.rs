//! The messages between a leader and its workers. Each one's writer and reader are side by side.

use crate::comm::ranks::RankSet;
use crate::farm::TaskKind;
use crate::farm::capture::{self, Part};
use crate::farm::copies::Copies;
use crate::farm::set_up::{self, ProcessSettings};
use crate::farm::task_run::TaskRun;
use crate::journal::Key;
use crate::ops::step::Depth;
use crate::trace;
use crate::value::{Encode, Reader, Writer};
use std::ops::Range;
use std::time::Duration;

/// The message that starts a session.
pub(super) struct Opening {
    /// The number of the task.
    pub task: usize,
    /// The tag of the session's orders.
    pub tag: i32,
    /// The ranks that get this opening, in the order of the tree that passes it on.
    pub ranks: RankSet,
    pub depth: Depth,
    pub key: Option<Key>,
    pub copies: Copies,
    pub set_up: Option<ProcessSettings>,
}

impl Opening {
    /// Encodes the opening of a session for `task_run`. The result borrows its large arrays.
    pub fn encode(task_run: &TaskRun, tag: i32, ranks: &RankSet) -> Writer {
        let mut writer = Writer::borrowing();
        writer.put(&true);
        writer.put(&task_run.task.number);
        writer.put(&tag);
        writer.put(&ranks.0);
        writer.put(&task_run.depth.calls);
        writer.put(&task_run.depth.is_in_item);
        writer.put(&task_run.depth.is_caught);
        writer.put(&task_run.key);
        Copies::put(task_run.captures, &mut writer);
        writer.put(&set_up::current());
        writer
    }

    /// Decodes an opening. There is none if the message says that no more sessions will come.
    pub fn decode(reader: &mut Reader) -> Option<Self> {
        reader.take::<bool>().then(|| Self {
            task: reader.take(),
            tag: reader.take(),
            ranks: RankSet(reader.take()),
            depth: Depth {
                calls: reader.take(),
                is_in_item: reader.take(),
                is_caught: reader.take(),
            },
            key: reader.take(),
            copies: Copies::take(reader),
            set_up: reader.take(),
        })
    }
}

/// The message that gives a team of ranks a batch of items.
pub(super) struct Order {
    pub batch: Range<i64>,
    pub team: RankSet,
    /// If the leader runs items of the batch too, the worker runs so many at a time, from the end.
    pub chunk: Option<u64>,
    /// For a single call, the trace event that the worker continues.
    pub event: Option<trace::Label>,
    /// The sections of arrays whose elements came with the order.
    pub parts: Vec<Part>,
}

impl Order {
    /// Encodes an order with the elements of `parts`. The result borrows the large ones.
    pub fn encode(
        task_run: &TaskRun,
        batch: &Range<i64>,
        team: &RankSet,
        chunk: Option<u64>,
        parts: &[Part],
    ) -> Writer {
        let mut writer = Writer::borrowing();
        writer.put(&Some(batch.clone()));
        writer.put(&team.0);
        writer.put(&chunk);
        writer.put(&matches!(task_run.task.kind, TaskKind::Call).then(trace::hand_over).flatten());
        capture::put_parts(task_run.captures, parts, &mut writer);
        writer
    }

    /// Encodes the message that closes a session, which comes in place of an order.
    pub fn closing() -> Writer {
        let mut writer = Writer::default();
        writer.put(&None::<Range<i64>>);
        writer
    }

    /// Encodes the message that follows an order with chunks whenever the leader takes the items before `end`.
    pub fn taking_back(end: i64) -> Writer {
        let mut writer = Writer::default();
        writer.put(&Some(i64::MIN..end));
        writer
    }

    /// Decodes such a message. There is no end if it closes the session.
    pub fn taken_back(reader: &mut Reader) -> Option<i64> {
        reader.take::<Option<Range<i64>>>().map(|items| items.end)
    }

    /// Decodes an order, and stores its elements in the arrays of `task_run`. There is none if the
    /// message closes the session.
    ///
    /// # Safety
    /// No item of `task_run` is running.
    pub unsafe fn decode(task_run: &TaskRun, reader: &mut Reader) -> Option<Self> {
        Some(Self {
            batch: reader.take::<Option<_>>()?,
            team: RankSet(reader.take()),
            chunk: reader.take(),
            event: reader.take(),
            // SAFETY: only running items use the arrays, and the caller guarantees that none runs.
            parts: unsafe { capture::take_parts(task_run.captures, reader) },
        })
    }
}

/// The start of a reply.
pub(super) struct ReplyHead {
    /// The time that the batch took, and how many threads ran it.
    pub spent: Duration,
    pub threads: usize,
    /// The batch is a chunk, and the worker takes the one before it next.
    pub goes_on: bool,
}

impl Encode for ReplyHead {
    fn put(&self, writer: &mut Writer) {
        writer.put(&(self.spent.as_nanos() as u64));
        writer.put(&self.threads);
        writer.put(&self.goes_on);
    }

    fn take(reader: &mut Reader) -> Self {
        Self {
            spent: Duration::from_nanos(reader.take()),
            threads: reader.take(),
            goes_on: reader.take(),
        }
    }
}
