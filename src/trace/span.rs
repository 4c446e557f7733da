//! Begins and ends events, for the trace and for the meter.

use super::label::{Label, Wait};
use super::ring::{self, Mark};
use super::writer;
use crate::diagnostics::nodes::{Listener, NO_ITEM};
use crate::progress::{self, Place};
use std::cell::Cell;
use std::ops::Range;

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
    Span { is_recorded: Listener::any() && begin(node, item) }
}

#[cold]
fn begin(node: u32, item: i64) -> bool {
    if Listener::Meter.listens() {
        progress::sample(node, item);
    }
    Listener::Trace.listens() && {
        LATEST.set(Label { node, item });
        note(Mark::Begin(Label { node, item }));
        true
    }
}

/// Begins a wait. A thread that has run no statement, such as a leader's, is left out.
#[inline(always)]
pub(crate) fn wait(what: Wait) -> Span {
    let is_recorded = Listener::Trace.listens() && ring::has_one();
    if is_recorded {
        note(Mark::Begin(what.label()));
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
    note(Mark::End);
}

/// Hands the event of the step that this thread has begun to the rank that will run it. Here it becomes a wait.
#[cfg(feature = "mpi")]
pub(crate) fn hand_over() -> Option<Label> {
    Listener::Trace.listens().then(|| {
        note(Mark::Become(Wait::Ranks.label()));
        LATEST.get()
    })
}

#[cfg(feature = "mpi")]
pub(crate) fn take_over(label: Label) -> Span {
    span(label.node, label.item)
}

/// A loop's event, and its place on the meter.
#[must_use]
pub struct Watch {
    _span: Span,
    place: Option<Place>,
}

/// Begins a loop that may be long.
#[inline(always)]
pub fn watch(node: u32, item: i64) -> Watch {
    Watch { _span: span(node, item), place: progress::place(node) }
}

impl Watch {
    /// Says which items the loop has.
    #[inline(always)]
    pub fn expect(&self, range: &Range<i64>) {
        self.place.iter().for_each(|place| place.expect(range));
    }
}

#[inline(always)]
fn note(mark: Mark) {
    ring::note(mark, writer::hurry);
}
