//! `--trace`: what each thread of each rank did and when, as Chrome's trace events.
//!
//! A thread only notes the time in a ring of its own. One more thread turns the rings into text,
//! several times a second, so a rank that is killed has already written nearly all.

mod clock;
mod events;
mod file;
mod ring;
mod writer;

use crate::bytes::{Reader, Travels, Writer};
use crate::meter;
use ring::Mark;
use std::cell::Cell;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
pub(crate) use writer::{fail, finish, open};

/// What events say of one node of the workflow's graph.
pub struct Traced {
    /// Such as "step".
    pub category: &'static str,
    /// What it calls, or a loop's first line.
    pub name: &'static str,
    /// The innermost loop around it.
    pub within: Option<u32>,
}

/// A node that has no events.
pub const UNTRACED: Traced = Traced { category: "", name: "", within: None };

/// Who wants to hear of spans. While nobody does, a span costs one test of this.
static LISTENERS: AtomicU8 = AtomicU8::new(0);

#[derive(Clone, Copy)]
pub(crate) enum Listener {
    Trace = 1,
    Meter = 2,
}

impl Listener {
    pub(crate) fn listen(self, listens: bool) {
        match listens {
            true => LISTENERS.fetch_or(self as u8, Relaxed),
            false => LISTENERS.fetch_and(!(self as u8), Relaxed),
        };
    }

    #[inline(always)]
    fn listens(self) -> bool {
        LISTENERS.load(Relaxed) & self as u8 != 0
    }
}

/// The item of a statement that is in no loop.
pub const NO_ITEM: i64 = i64::MIN;

/// One run of a node, for an item or a pass of the loop around it.
#[derive(Clone, Copy)]
pub(crate) struct Label {
    node: u32,
    item: i64,
}

/// What a thread waits for. Each stands for a node, after any that a graph has.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
pub(crate) enum Wait {
    Threads,
    Ranks,
    Sender,
    Receiver,
}

const WAITS: [&str; 4] =
    ["wait for threads", "wait for ranks", "wait for the sender", "wait for the receiver"];

impl Wait {
    fn label(self) -> Label {
        Label { node: u32::MAX - self as u32, item: NO_ITEM }
    }
}

thread_local! {
    static LATEST: Cell<Label> = const { Cell::new(Label { node: 0, item: NO_ITEM }) };
}

/// An event, which ends when this is dropped.
#[must_use]
pub struct Span {
    is_recorded: bool,
}

/// Begins an event of `node`.
#[inline(always)]
pub fn span(node: u32, item: i64) -> Span {
    Span { is_recorded: LISTENERS.load(Relaxed) != 0 && begin(node, item) }
}

#[cold]
fn begin(node: u32, item: i64) -> bool {
    if Listener::Meter.listens() {
        meter::sample(node, item);
    }
    Listener::Trace.listens() && {
        LATEST.set(Label { node, item });
        ring::note(Mark::Begin(Label { node, item }));
        true
    }
}

/// Begins a wait. A thread that has run no statement, such as a leader's, is left out.
#[inline(always)]
pub(crate) fn wait(what: Wait) -> Span {
    let is_recorded = Listener::Trace.listens() && ring::has_one();
    if is_recorded {
        ring::note(Mark::Begin(what.label()));
    }
    Span { is_recorded }
}

impl Drop for Span {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recorded {
            end();
        }
    }
}

/// It cannot unwind, which spares each statement the code for that.
#[cold]
extern "C" fn end() {
    ring::note(Mark::End);
}

/// Hands the event of the step that this thread has begun to the rank that will run it. Here it becomes a wait.
#[cfg(feature = "mpi")]
pub(crate) fn hand_over() -> Option<Label> {
    Listener::Trace.listens().then(|| {
        ring::note(Mark::Become(Wait::Ranks.label()));
        LATEST.get()
    })
}

#[cfg(feature = "mpi")]
pub(crate) fn take_over(label: Label) -> Span {
    span(label.node, label.item)
}

impl Travels for Label {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.node);
        writer.put(&self.item);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { node: reader.take(), item: reader.take() }
    }
}
