//! Receives the bodies of a step, from all their senders at once.

use super::pieces::{Carriage, NextPiece, Pieces};
use super::ring::Ring;
use crate::comm::link::{Link, Pending};
use crate::stall::streams::StreamEnd;
use crate::store::Buffer;
use crate::trace::{self, Wait};
use crate::value::Descriptor;
use std::collections::BTreeMap;

pub struct Inlets {
    /// The link to the first sender.
    first: Link,
    /// By the ranks of the senders. Those on other nodes have none until they send a body.
    inlets: BTreeMap<usize, Inlet>,
    /// The senders whose bodies of this step have yet to arrive.
    active: Vec<usize>,
    spare: Vec<Buffer>,
    /// Whether a piece that is meant for a ring may come as a message instead.
    senders_may_copy: bool,
}

/// The way from one sender.
struct Inlet {
    link: Link,
    ring: Option<Ring>,
    pieces: Pieces,
    /// The message that is being received, with the buffer that it goes to unless its piece is dense.
    message: Option<(Pending, Option<Buffer>)>,
}

impl Inlets {
    /// `rings` are those that this rank shares with senders, by their ranks.
    pub fn new(
        first: Link,
        rings: impl Iterator<Item = (usize, Ring)>,
        senders_may_copy: bool,
    ) -> Self {
        let inlets =
            rings.map(|(rank, ring)| (rank, Inlet::new(first, rank, Some(ring)))).collect();
        Self { first, inlets, active: Vec::new(), spare: Vec::new(), senders_may_copy }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.active.is_empty()
    }

    /// Expects a body from the sender with this `rank`.
    pub fn push(
        &mut self,
        rank: usize,
        parts: impl IntoIterator<Item = Descriptor>,
        how: Carriage,
    ) {
        let inlet = self.inlets.entry(rank).or_insert_with(|| Inlet::new(self.first, rank, None));
        if inlet.is_idle() {
            self.active.push(rank);
        }
        inlet.pieces.push(parts, how);
    }

    /// Receives all bodies.
    ///
    /// # Safety
    /// The elements of the bodies are writable, and each body is as large as the one that is sent.
    pub unsafe fn receive(&mut self, end: &'static StreamEnd) {
        let _wait = trace::wait(Wait::Sender);
        let step = end.next_step() - 1;
        while let Some(first) = self.active.first() {
            end.wait(self.inlets[first].link, || {
                let mut has_moved = false;
                self.active.retain(|rank| {
                    let inlet = self.inlets.get_mut(rank).expect("`push` has made it");
                    // SAFETY: the caller guarantees room for what is sent, and this function returns
                    // only once every inlet is idle.
                    has_moved |= unsafe { inlet.poll(&mut self.spare, self.senders_may_copy) };
                    !inlet.is_idle()
                });
                (!has_moved).then_some(step)
            });
        }
    }

    /// Drops the pieces that are in the rings, and returns whether there were any.
    pub fn discard(&mut self) -> bool {
        let mut has_any = false;
        for ring in self.inlets.values_mut().flat_map(|inlet| &mut inlet.ring) {
            while ring.is_ready() {
                ring.release();
                has_any = true;
            }
        }
        has_any
    }
}

impl Inlet {
    fn new(first: Link, rank: usize, ring: Option<Ring>) -> Self {
        let pieces = Pieces::new(ring.as_ref().map_or(0, |ring| 8 * ring.longest()));
        Self { link: first.to(first.rank as usize + rank), ring, pieces, message: None }
    }

    fn is_idle(&self) -> bool {
        self.message.is_none() && self.pieces.peek().is_none()
    }

    /// Receives a piece, or starts to, if it can. Returns whether anything has moved.
    ///
    /// # Safety
    /// The elements of the bodies stay writable until it is idle, and are as many as are sent.
    unsafe fn poll(&mut self, spare: &mut Vec<Buffer>, may_be_copied: bool) -> bool {
        if self.message.is_some() {
            let Some((_, buffer)) = self.message.take_if(|(request, _)| request.is_done()) else {
                return false;
            };
            if let Some(mut buffer) = buffer {
                // SAFETY: the latest piece has arrived in this buffer, and its elements are writable.
                unsafe { self.pieces.unpack_from(buffer.reserve(0)) };
                spare.push(buffer);
            }
            return true;
        }
        let NextPiece { bytes, uses_ring } = self.pieces.peek().expect("the inlet is not idle");
        if let Some(ring) = self.ring.as_mut().filter(|_| uses_ring) {
            // Records that were written before a message come before it, so the ring is read last.
            let has_message = may_be_copied && !ring.is_ready() && self.link.probe().is_some();
            if ring.is_ready() {
                self.pieces.advance();
                let record = ring.record().expect("a ring of pieces is never closed");
                assert_eq!(record.len(), bytes.div_ceil(8), "both sides cut a body alike");
                // SAFETY: the record holds just this piece, whose elements are writable.
                unsafe { self.pieces.unpack_from(record.as_ptr() as usize) };
                ring.release();
                return true;
            }
            if !has_message {
                return false;
            }
        }
        self.pieces.advance();
        let mut buffer = None;
        let address = (self.pieces.dense_at())
            .unwrap_or_else(|| buffer.insert(spare.pop().unwrap_or_default()).reserve(bytes));
        // SAFETY: the piece's own memory or the buffer has room for it, and stays until the inlet is idle.
        self.message = Some((unsafe { self.link.start_receive(address, bytes) }, buffer));
        true
    }
}
