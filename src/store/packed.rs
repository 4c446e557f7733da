//! Packed copies of cells that do not lie side by side, for code that takes a flat array.

use super::array::Array;
use crate::value::{Descriptor, Flat};

/// The bytes that the elements of all `arrays` take when they are packed.
pub fn bytes<'a>(arrays: impl Iterator<Item = &'a Array>) -> usize {
    arrays.map(|array| array.descriptor().bytes()).sum()
}

/// Pairs each array with its part of the memory at `packed`, where they lie one after another.
pub fn with_parts<'a>(
    arrays: impl Iterator<Item = &'a Array>,
    mut packed: usize,
) -> impl Iterator<Item = (&'a Descriptor, Descriptor)> {
    arrays.map(Array::descriptor).map(move |cells| {
        let part = cells.packed_at(packed);
        packed += cells.bytes();
        (cells, part)
    })
}

/// What a puppet gets when it loads such cells flat. The puppet may keep its address and write to it,
/// so it is refreshed when the puppet is resumed, and written back when the puppet yields.
pub struct PackedCopy {
    copy: Box<Array>,
    /// The copy's earlier bytes. Only the elements that differ from these are written back, since
    /// the originals may be read-only, or may have been written under another name.
    before: Vec<u8>,
}

impl PackedCopy {
    /// Copies `arrays`, which must be alive, and reuses the memory of `spare`.
    pub fn of<'a>(arrays: impl Iterator<Item = &'a Array> + Clone, spare: Option<Self>) -> Self {
        let (spare, mut before) =
            spare.map_or((None, Vec::new()), |own| (Some(own.copy), own.before));
        let first = arrays.clone().next().expect("something has been saved").descriptor();
        let count = arrays.clone().map(|array| array.descriptor().count()).sum();
        let like = Flat::dense(0, first.element_type(), first.element_size, count);
        let copy = Array::buffered(&like, spare);
        for (cells, part) in with_parts(arrays, copy.descriptor().address) {
            // SAFETY: the cells are alive, and the copy is separate memory that was sized for them.
            unsafe { cells.copy_into(&part) };
        }
        before.clear();
        // SAFETY: the copy owns this memory, which has just been filled.
        before.extend_from_slice(unsafe { &*copy.descriptor().flattened().memory() });
        Self { copy, before }
    }

    pub fn elements(&self) -> Flat {
        self.copy.descriptor().flattened()
    }

    /// Writes the elements that have changed to `arrays`.
    pub fn write_back<'a>(&mut self, arrays: impl Iterator<Item = &'a Array>) {
        // SAFETY: the copy owns this memory, and the puppet that may write it is not doing so.
        let now = unsafe { &*self.elements().memory() };
        if now == self.before {
            return;
        }
        let size = self.elements().element_size;
        let mut pairs = now.chunks_exact(size).zip(self.before.chunks_exact(size));
        for array in arrays {
            // If the array is gone, nothing can miss the change.
            let is_live = array.is_live() && array.descriptor().element_size == size;
            for row in array.descriptor().rows() {
                for (index, (new, old)) in (0..row.count()).zip(&mut pairs) {
                    if is_live && new != old {
                        // SAFETY: the array is alive, and `new` is one element of the separate copy.
                        unsafe { row.part(index..index + 1).unpack_from(new.as_ptr() as usize) };
                    }
                }
            }
        }
        self.before.copy_from_slice(now);
    }
}
