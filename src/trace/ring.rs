//! Each thread's ring buffer of marks, which the writer drains. A ring never grows: a thread that
//! fills its ring writes the rings out itself.

use super::clock;
use super::label::Label;
use super::word_ring::WordRing;
use crate::system::sync::lock;
use std::cell::Cell;
use std::sync::Mutex;

/// A megabyte, which holds about 32,000 events.
const WORDS: usize = 1 << 17;

pub(super) enum TraceMark {
    Begin(Label),
    /// Changes the label of the innermost open event.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    Relabel(Label),
    End,
}

/// A mark takes one word for its stamp and its kind, and two more if it has a label.
pub(super) struct MarkRing(WordRing<WORDS>);

/// All rings, in the order in which their threads first recorded a mark.
static RINGS: Mutex<Vec<&'static MarkRing>> = Mutex::new(Vec::new());

thread_local! {
    static OWN: Cell<Option<&'static MarkRing>> = const { Cell::new(None) };
}

pub(super) fn is_registered() -> bool {
    OWN.get().is_some()
}

/// Gives this thread a ring.
#[cold]
pub(super) fn register_thread() -> &'static MarkRing {
    let ring = Box::leak(Box::new(MarkRing(WordRing::new())));
    lock(&RINGS).push(ring);
    OWN.set(Some(ring));
    ring
}

pub(super) fn get(thread: usize) -> Option<&'static MarkRing> {
    lock(&RINGS).get(thread).copied()
}

/// Records `mark` in this thread's ring. `request_drain` is told whether the ring is full.
#[inline(always)]
pub(super) fn record(mark: TraceMark, request_drain: fn(bool)) {
    let MarkRing(ring) = OWN.get().unwrap_or_else(register_thread);
    let stamp = |kind| clock::stamp() << 2 | kind;
    match mark {
        TraceMark::End => ring.put(request_drain, || [stamp(0)]),
        TraceMark::Begin(Label { node, item }) => {
            ring.put(request_drain, || [stamp(1), node.into(), item as u64])
        }
        TraceMark::Relabel(Label { node, item }) => {
            ring.put(request_drain, || [stamp(2), node.into(), item as u64])
        }
    }
}

impl MarkRing {
    /// Gives each new mark to `read`, with its stamp. One thread at a time may do so.
    #[inline]
    pub fn drain(&self, mut read: impl FnMut(TraceMark, u64)) {
        self.0.drain(|word| {
            let first = word(0);
            let label = || Label { node: word(1) as u32, item: word(2) as i64 };
            let (mark, length) = match first & 3 {
                0 => (TraceMark::End, 1),
                1 => (TraceMark::Begin(label()), 3),
                _ => (TraceMark::Relabel(label()), 3),
            };
            read(mark, first >> 2);
            length
        });
    }
}
