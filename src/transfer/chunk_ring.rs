//! Passes a large array through shared memory, in chunks that stay in the cache.
//!
//! The sender copies one chunk in while the receiver copies the one before it out. Two cores thus
//! share the work that MPI's single copy leaves to one.

use super::ring::Ring;
use super::wire;
use crate::value::Flat;

/// The most bytes in a chunk.
const CHUNK: usize = 128 << 10;

/// A function that waits until the condition that it is given holds.
type WaitUntil<'a> = &'a dyn Fn(&mut dyn FnMut() -> bool);

/// The rings between a sender and a receiver. They have none unless they are on one node.
#[derive(Default)]
pub struct Rings {
    pub headers: Option<Ring>,
    pub chunks: Option<ChunkRing>,
}

pub struct ChunkRing(pub Ring);

impl ChunkRing {
    fn chunk_bytes(&self) -> usize {
        CHUNK.min(8 * self.0.longest())
    }

    /// Whether a chunk has room for an element of `array`.
    pub fn carries(&self, array: &Flat) -> bool {
        array.element_size <= self.chunk_bytes()
    }

    /// # Safety
    /// The elements of `array` are alive.
    pub unsafe fn send(&mut self, array: Flat, wait_until: WaitUntil) {
        for chunk in wire::pieces(array, self.chunk_bytes() / array.element_size) {
            let words = chunk.bytes().div_ceil(8);
            wait_until(&mut || self.0.has_room(words));
            self.0.write(words, |room| {
                // SAFETY: the caller guarantees that the elements are alive, and the record has room for them.
                unsafe { chunk.pack_into(room.as_mut_ptr() as usize) };
                words
            });
        }
    }

    /// # Safety
    /// `target` is writable, and has the element size and count of the array that was sent.
    pub unsafe fn receive(&mut self, target: Flat, wait_until: WaitUntil) {
        for chunk in wire::pieces(target, self.chunk_bytes() / target.element_size) {
            wait_until(&mut || self.0.is_ready());
            let record = self.0.record().expect("a ring of chunks is never closed");
            // SAFETY: both sides cut the array alike, so the record holds just this writable chunk.
            unsafe { chunk.unpack_from(record.as_ptr() as usize) };
            self.0.release();
        }
    }

    /// Drops the chunks that have arrived, and returns whether there were any.
    pub fn discard(&mut self) -> bool {
        let mut has_any = false;
        while self.0.is_ready() {
            self.0.release();
            has_any = true;
        }
        has_any
    }
}
