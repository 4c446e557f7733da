//! The header of a step, and the tags of a channel's messages.
//!
//! A header is a whole number of words. The first holds the number of values, and each value then has:
//!
//! 1. The index of its name among the channel's names.
//! 2. Its description, as [`ValueRef`] encodes it.
//! 3. For a string or an array, the number of elements in each message that follows the header. If
//!    that is 0, the elements are in the header, from the next word on.

use crate::comm::link::MAX_MESSAGE;
use crate::value::{Flat, Output, Reader, ValueRef, bytes_mut, bytes_of};

/// As a header's first word, this ends the stream. As a request, it says that no more will come.
pub const END: u64 = u64::MAX;
/// The most bytes of elements in a header that MPI carries. Up to this size, copying them costs less
/// than a message of their own.
pub const INLINE_BYTES: usize = 1024;
/// A strided array is packed in pieces of this many bytes, which stay in the cache. Each is packed
/// while the one before it is being sent.
const PACKED_PIECE: usize = 128 << 10;

const WORD: usize = size_of::<u64>();
/// The most words that a value takes apart from its elements, with the padding before those.
const WORDS_PER_VALUE: usize =
    (2 * size_of::<u32>() + ValueRef::<1>::MAX_DESCRIPTION + (WORD - 1)).div_ceil(WORD);

#[derive(Clone, Copy)]
pub struct Tags {
    pub header: i32,
    /// The tag of the elements that follow a header.
    pub body: i32,
    /// The tag with which a receiver asks for a step, on a channel that may drop them.
    pub request: i32,
}

impl Tags {
    pub const fn of(channel: i32) -> Self {
        Self { header: 3 * channel + 1, body: 3 * channel + 2, request: 3 * channel + 3 }
    }
}

/// The most words in a header that MPI carries, for `values` values.
pub fn capacity(values: usize) -> usize {
    words(values, INLINE_BYTES)
}

/// The most words in a header for `values` values, with `inline` bytes of their elements.
#[inline]
pub fn words(values: usize, inline: usize) -> usize {
    1 + WORDS_PER_VALUE * values + inline.div_ceil(WORD)
}

pub struct HeaderWriter<'a> {
    rest: &'a mut [u8],
    capacity: usize,
    /// How many more bytes of elements the header may take.
    inline_left: usize,
}

impl<'a> HeaderWriter<'a> {
    /// Starts a header in `room`, which has at least [`words`]`(values, inline)` words.
    #[inline(always)]
    pub fn new(room: &'a mut [u64], values: usize, inline: usize) -> Self {
        let capacity = room.len();
        room[0] = values as u64;
        Self { rest: bytes_mut(&mut room[1..]), capacity, inline_left: inline }
    }

    /// Adds a value. If its elements must follow the header, returns them and how many go in each message.
    ///
    /// # Safety
    /// The value's elements are alive.
    #[inline(always)]
    pub unsafe fn add(&mut self, name: u32, value: &ValueRef<1>) -> Option<(Flat, usize)> {
        self.rest.put_scalar(name);
        value.describe(&mut self.rest);
        let elements = value.elements()?;
        if elements.bytes() > self.inline_left {
            let piece_bytes = if elements.is_dense() { MAX_MESSAGE } else { PACKED_PIECE };
            let piece = (piece_bytes / elements.element_size).max(1);
            self.rest.put_scalar(piece as u32);
            return Some((elements, piece));
        }
        self.rest.put_scalar(0_u32);
        self.rest.room(self.rest.len() % WORD);
        self.inline_left -= elements.bytes();
        // SAFETY: the caller guarantees that the elements are alive.
        unsafe { self.rest.put_elements(&elements) };
        None
    }

    /// The number of words that have been written to.
    #[inline(always)]
    pub fn words_used(&self) -> usize {
        self.capacity - self.rest.len() / WORD
    }
}

/// One value of a header.
pub struct HeaderEntry {
    pub name: usize,
    /// Its address is valid only if its elements are in the header.
    pub value: ValueRef<1>,
    /// The number of elements in each message that follows, or 0 if they are in the header.
    pub piece: usize,
}

/// Reads the values of a header, which must not be the end of the stream.
#[inline(always)]
pub fn entries(header: &[u64]) -> impl Iterator<Item = HeaderEntry> {
    let mut reader = Reader::new(bytes_of(&header[1..]), None);
    (0..header[0]).map(move |_| read_entry(&mut reader))
}

#[inline(always)]
fn read_entry(reader: &mut Reader) -> HeaderEntry {
    let name = reader.take::<u32>() as usize;
    let mut value = ValueRef::read_description(reader).expect("a header describes each value");
    let mut piece = 0;
    if let ValueRef::Text(elements) | ValueRef::Array(elements) = &mut value {
        piece = reader.take::<u32>() as usize;
        if piece == 0 {
            reader.next(reader.remaining() % WORD);
            elements.address = reader.next(elements.bytes()).as_ptr() as usize;
        }
    }
    HeaderEntry { name, value, piece }
}

/// Cuts `array` into parts of `piece` elements. The last may be shorter.
pub fn pieces(array: Flat, piece: usize) -> impl Iterator<Item = Flat> {
    let count = array.count();
    (0..count).step_by(piece).map(move |start| array.part(start..count.min(start + piece)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_header_fits_its_bound_and_is_read_back() {
        let large = [0_f64; 200];
        for length in 0..=16 {
            let small: Vec<u8> = (0..length).collect();
            let small = Flat::of(&small[..]);
            let values = [
                ValueRef::Array(small),
                ValueRef::Array(small),
                ValueRef::scalar(-2_i32),
                ValueRef::Array(Flat::of(&large)),
                ValueRef::Text(small),
            ];
            let inline = 3 * small.bytes();
            let mut room = vec![0; words(values.len(), inline)];
            let mut writer = HeaderWriter::new(&mut room, values.len(), inline);
            for (name, value) in (0..).zip(&values) {
                // SAFETY: the arrays outlive this loop.
                assert_eq!(unsafe { writer.add(name, value) }.is_some(), name == 3);
            }
            let used = writer.words_used();
            let read: Vec<_> = entries(&room[..used]).collect();
            assert!(read.iter().map(|entry| entry.name).eq(0..values.len()));
            assert!(matches!(read[2].value, ValueRef::Scalar(_, 0xffff_fffe)));
            assert_eq!(read[3].piece, MAX_MESSAGE / 8);
            for entry in [&read[0], &read[1], &read[4]] {
                // SAFETY: these elements are in `room`.
                let elements = unsafe { entry.value.elements().unwrap().view::<u8>() };
                assert!(elements.iter().copied().eq(0..length));
            }
        }
    }
}
