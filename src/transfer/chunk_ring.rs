//! Passes a large array through shared memory, in pieces that stay in the cache.
//!
//! The sender reads one piece while the receiver writes the one before, so two cores share the
//! work that MPI's single copy leaves to one.

use super::ring::Ring;
use super::wire;
use crate::store::Layout;

const PIECE: usize = 128 << 10;

/// Each wait is given a test of whether it may end.
type Wait<'a> = &'a dyn Fn(&mut dyn FnMut() -> bool);

/// What a sender and a receiver on one node share.
#[derive(Default)]
pub struct Shared {
    pub ring: Option<Ring>,
    pub flume: Option<ChunkRing>,
}

pub struct ChunkRing(pub Ring);

impl ChunkRing {
    fn piece(&self) -> usize {
        PIECE.min(8 * self.0.longest())
    }

    /// Whether a piece has room for one of these elements.
    pub fn carries(&self, layout: &Layout) -> bool {
        layout.size <= self.piece()
    }

    /// # Safety
    /// `layout` is of live memory.
    pub unsafe fn send(&mut self, layout: Layout, wait: Wait) {
        for part in wire::pieces(layout, self.piece() / layout.size) {
            let words = part.bytes().div_ceil(8);
            wait(&mut || self.0.has_room(words));
            self.0.write(words, |room| {
                // SAFETY: the caller's memory, into room for its bytes.
                unsafe { part.copy_to(&part.packed_at(room.as_mut_ptr() as usize)) };
                words
            });
        }
    }

    /// # Safety
    /// `layout` is of room for the elements that were sent.
    pub unsafe fn receive(&mut self, layout: Layout, wait: Wait) {
        for part in wire::pieces(layout, self.piece() / layout.size) {
            wait(&mut || self.0.is_ready());
            let record = self.0.record().expect("a flume is never closed");
            // SAFETY: both sides cut the same pieces, and the caller's promise.
            unsafe { part.packed_at(record.as_ptr() as usize).copy_to(&part) };
            self.0.release();
        }
    }

    /// Drops the pieces that have arrived. False if there are none.
    pub fn discard(&mut self) -> bool {
        std::iter::from_fn(|| self.0.is_ready().then(|| self.0.release())).count() > 0
    }
}
