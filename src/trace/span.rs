//! Begins and ends events, for the trace and for the progress bar.

use super::label::{Label, Wait};
use super::ring::{self, TraceMark};
use super::writer;
use crate::diagnostics::nodes::{NO_ITEM, SpanObserver};
use crate::progress::{self, Bar};
use std::cell::Cell;
use std::ops::Range;

thread_local! {
    static LATEST: Cell<Label> = const { Cell::new(Label { node: 0, item: NO_ITEM }) };
}

/// An event, which ends when this is dropped.
#[must_use]
pub struct EventSpan {
    is_recorded: bool,
}

/// Begins an event of `node`.
#[inline(always)]
pub fn span(node: u32, item: i64) -> EventSpan {
    EventSpan { is_recorded: SpanObserver::any() && begin(node, item) }
}

#[cold]
fn begin(node: u32, item: i64) -> bool {
    if SpanObserver::Progress.is_enabled() {
        progress::sample(node, item);
    }
    SpanObserver::Trace.is_enabled() && {
        LATEST.set(Label { node, item });
        record(TraceMark::Begin(Label { node, item }));
        true
    }
}

/// Begins a wait. It is not recorded on a thread that has run no statement, such as a leader's.
#[inline(always)]
pub(crate) fn wait(what: Wait) -> EventSpan {
    let is_recorded = SpanObserver::Trace.is_enabled() && ring::is_registered();
    if is_recorded {
        record(TraceMark::Begin(what.label()));
    }
    EventSpan { is_recorded }
}

impl Drop for EventSpan {
    #[inline(always)]
    fn drop(&mut self) {
        if self.is_recorded {
            end();
        }
    }
}

/// This is `extern "C"` so that it cannot unwind, which saves a landing pad in every statement.
#[cold]
extern "C" fn end() {
    record(TraceMark::End);
}

/// Turns the event of the step that this thread has begun into a wait, and returns its label for
/// the rank that will run the step.
#[cfg(feature = "mpi")]
pub(crate) fn hand_over() -> Option<Label> {
    SpanObserver::Trace.is_enabled().then(|| {
        record(TraceMark::Relabel(Wait::Ranks.label()));
        LATEST.get()
    })
}

#[cfg(feature = "mpi")]
pub(crate) fn take_over(label: Label) -> EventSpan {
    span(label.node, label.item)
}

/// A loop's event, and its progress bar.
#[must_use]
pub struct LoopSpan {
    _span: EventSpan,
    bar: Option<Bar>,
}

/// Begins a loop that may be long.
#[inline(always)]
pub fn loop_span(node: u32, item: i64) -> LoopSpan {
    LoopSpan { _span: span(node, item), bar: progress::bar(node) }
}

impl LoopSpan {
    /// Says which items the loop has.
    #[inline(always)]
    pub fn set_range(&self, range: &Range<i64>) {
        if let Some(bar) = &self.bar {
            bar.set_range(range);
        }
    }
}

#[inline(always)]
fn record(mark: TraceMark) {
    ring::record(mark, writer::request_drain);
}
