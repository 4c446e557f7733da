//! Cuts the elements that one sender has for one receiver into pieces.
//!
//! A *body* is the elements of one value that follow a header. It may have several *parts*, such as
//! sections of blocks, which count as one run of elements in the order of their indices. Both sides
//! cut that run alike, so a piece needs no description, and small parts share a piece.

use crate::value::{Descriptor, Region};
use std::collections::VecDeque;

/// The most bytes in a piece that is packed or unpacked. It stays in the cache, and one side copies
/// it while the other copies the one before it.
pub const PACKED_PIECE: usize = 128 << 10;

/// How a body travels.
#[derive(Clone, Copy)]
pub struct Carriage {
    /// The most bytes in a message, if it does not go through a ring.
    pub message: usize,
    pub may_use_ring: bool,
}

impl Carriage {
    pub const OF_FIELDS: Self = Self { message: PACKED_PIECE, may_use_ring: true };
}

struct Body {
    /// The elements that are not yet in a piece, and how many of them a piece takes.
    left: usize,
    piece: usize,
    element_size: usize,
    uses_ring: bool,
}

/// The piece that is next.
#[derive(Clone, Copy)]
pub struct NextPiece {
    pub bytes: usize,
    pub uses_ring: bool,
}

/// The bodies that have yet to pass between two ranks, in their order.
pub struct Pieces {
    /// The most bytes in a piece that goes through their ring, or 0 if they have none.
    chunk: usize,
    bodies: VecDeque<Body>,
    parts: VecDeque<Descriptor>,
    /// The elements of the first part that are in earlier pieces.
    done: usize,
    /// Where the elements of the latest piece lie.
    sections: Vec<Descriptor>,
}

impl Pieces {
    /// `record` is the most bytes in a record of the two ranks' ring.
    pub fn new(record: usize) -> Self {
        let chunk = record.min(PACKED_PIECE);
        Self {
            chunk,
            bodies: VecDeque::new(),
            parts: VecDeque::new(),
            done: 0,
            sections: Vec::new(),
        }
    }

    /// Adds a body. It has a part, each part has elements, and all those have one size.
    pub fn push(&mut self, parts: impl IntoIterator<Item = Descriptor>, carriage: Carriage) {
        let (mut left, mut element_size) = (0, 0);
        for part in parts {
            left += part.count();
            element_size = part.element_size;
            self.parts.push_back(if part.is_dense() { part.flattened().resized() } else { part });
        }
        let uses_ring = carriage.may_use_ring && element_size <= self.chunk;
        let bytes = if uses_ring { self.chunk } else { carriage.message };
        let piece = (bytes / element_size).max(1);
        self.bodies.push_back(Body { left, piece, element_size, uses_ring });
    }

    pub fn peek(&self) -> Option<NextPiece> {
        let &Body { left, piece, element_size, uses_ring } = self.bodies.front()?;
        Some(NextPiece { bytes: left.min(piece) * element_size, uses_ring })
    }

    /// Moves on to the piece that [`Self::peek`] has described.
    pub fn advance(&mut self) {
        let body = &mut self.bodies[0];
        let mut wanted = body.left.min(body.piece);
        body.left -= wanted;
        self.bodies.pop_front_if(|body| body.left == 0);
        self.sections.clear();
        while wanted > 0 {
            let section = next_section(&self.parts[0], self.done, wanted);
            wanted -= section.count();
            self.done += section.count();
            self.sections.push(section);
            if self.parts.pop_front_if(|part| part.count() == self.done).is_some() {
                self.done = 0;
            }
        }
    }

    /// The address of the latest piece, if its elements lie side by side.
    pub fn dense_at(&self) -> Option<usize> {
        match &self.sections[..] {
            [only] if only.is_dense() => Some(only.address),
            _ => None,
        }
    }

    /// Each section of the latest piece, with where it lies if the piece is packed at `address`.
    fn with_packed(&self, mut address: usize) -> impl Iterator<Item = (&Descriptor, Descriptor)> {
        self.sections.iter().map(move |section| {
            let packed = section.packed_at(address);
            address += section.bytes();
            (section, packed)
        })
    }

    /// # Safety
    /// The elements of the latest piece are alive, and there is room for them, elsewhere, at `address`.
    pub unsafe fn pack_into(&self, address: usize) {
        for (section, packed) in self.with_packed(address) {
            // SAFETY: the caller guarantees that both are alive and apart.
            unsafe { section.copy_into(&packed) };
        }
    }

    /// # Safety
    /// The elements of the latest piece are writable, and as many lie packed, elsewhere, at `address`.
    pub unsafe fn unpack_from(&self, address: usize) {
        for (section, packed) in self.with_packed(address) {
            // SAFETY: the caller guarantees that both are alive and apart.
            unsafe { packed.copy_into(section) };
        }
    }
}

/// The largest box of at most `most` elements that continues `part` after its first `done`.
fn next_section(part: &Descriptor, mut done: usize, most: usize) -> Descriptor {
    let mut region = Region::of(part.extents());
    let mut count = 1;
    let mut can_grow = true;
    for (index, dimension) in part.dimensions().iter().enumerate().rev() {
        let start = done % dimension.extent;
        done /= dimension.extent;
        let extent = if can_grow { (dimension.extent - start).min(most / count) } else { 1 };
        can_grow &= extent == dimension.extent;
        count *= extent;
        region.start[index] = start as i64;
        region.extents[index] = extent as i64;
    }
    part.section(&region)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{ElementType, Index};

    #[test]
    fn pieces_of_any_size_hold_the_elements_of_all_parts_in_order() {
        let items: Vec<i32> = (0..120).collect();
        let shape = Index::from_iter([4, 5, 6]);
        let array = Descriptor::dense_shaped(items.as_ptr() as usize, ElementType::I32, &shape);
        let regions = [([1, 1, 1], [3, 3, 4]), ([0, 0, 0], [1, 5, 6]), ([0, 4, 5], [4, 1, 1])].map(
            |(start, extents)| Region {
                start: Index::from_iter(start),
                extents: Index::from_iter(extents),
            },
        );
        let cell = |item: i32| Region {
            start: [item / 30, item / 6 % 5, item % 6].map(i64::from).into_iter().collect(),
            extents: Index::filled(3, 1),
        };
        let inside =
            |region: Region| (0..120).filter(move |&i| region.intersection(&cell(i)).is_some());
        let expected: Vec<_> = regions.into_iter().flat_map(inside).collect();
        for piece in 1..80 {
            let mut pieces = Pieces::new(4 * piece);
            pieces.push(regions.map(|region| array.section(&region)), Carriage::OF_FIELDS);
            let mut found = Vec::new();
            while let Some(NextPiece { bytes, .. }) = pieces.peek() {
                let mut packed = vec![-1; bytes / 4];
                assert_eq!(packed.len(), piece.min(expected.len() - found.len()));
                pieces.advance();
                // SAFETY: the parts lie within `items`, and `packed` has room for the piece.
                unsafe { pieces.pack_into(packed.as_mut_ptr() as usize) };
                found.extend(packed);
            }
            assert_eq!(found, expected, "in pieces of {piece}");
        }
    }
}
