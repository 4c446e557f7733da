//! The header of a step, and the tags of a channel's messages.
//!
//! A header is a whole number of words. The first holds the number of values, and each value then has:
//!
//! 1. The index of its name among the channel's names, and its form.
//! 2. The extents, if it is an array of several dimensions.
//! 3. Its description as [`ValueRef`] encodes it, with one dimension.
//! 4. For a string or an array, the most bytes in each message that follows the header. If that is 0,
//!    the elements are in the header, from the next word on.
//!
//! A field's cells always follow the header. It has a string in their place, which is empty unless it
//! describes a new [slab](super::slabs::Slab).

use super::pieces::PACKED_PIECE;
use crate::comm::link::MAX_MESSAGE;
use crate::value::{
    Descriptor, Encode, Flat, Index, MAX_RANK, Output, Reader, ValueRef, bytes_mut, bytes_of,
};

/// As a header's first word, this ends the stream. As a request, it says that no more will come.
pub const END: u64 = u64::MAX;
/// The most bytes of elements in a header that MPI carries. Up to this size, copying them costs less
/// than a message of their own.
pub const INLINE_BYTES: usize = 1024;

/// The forms of values. Any other is the number of an array's dimensions.
const PLAIN: u8 = 0;
const FIELD: u8 = u8::MAX;

const WORD: usize = size_of::<u64>();
/// The most words that a value takes apart from its elements, with the padding before those.
const WORDS_PER_VALUE: usize =
    (2 * size_of::<u32>() + 1 + ValueRef::<MAX_RANK>::MAX_DESCRIPTION + (WORD - 1)).div_ceil(WORD);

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
    /// Whether the elements of a dense array that follow it are sent from where they lie.
    never_copies: bool,
}

impl<'a> HeaderWriter<'a> {
    /// Starts a header in `room`, which has at least [`words`]`(values, inline)` words.
    #[inline(always)]
    pub fn new(room: &'a mut [u64], values: usize, inline: usize, never_copies: bool) -> Self {
        let capacity = room.len();
        room[0] = values as u64;
        Self { rest: bytes_mut(&mut room[1..]), capacity, inline_left: inline, never_copies }
    }

    /// Adds a scalar, a string or an array of one dimension. If its elements must follow the header,
    /// returns the most bytes in each message.
    ///
    /// # Safety
    /// The value's elements are alive.
    #[inline(always)]
    pub unsafe fn add(&mut self, name: u32, value: &ValueRef<1>) -> Option<usize> {
        self.rest.put_scalar(name);
        self.rest.put_scalar(PLAIN);
        // SAFETY: the caller guarantees that the elements are alive.
        unsafe { self.add_flat(value) }
    }

    /// As [`Self::add`], for a field with these `news`.
    #[inline(never)]
    pub fn add_field(&mut self, name: u32, news: &[u8]) -> Option<usize> {
        self.rest.put_scalar(name);
        self.rest.put_scalar(FIELD);
        // SAFETY: the bytes are borrowed.
        unsafe { self.add_flat(&ValueRef::Text(Flat::of(news))) }
    }

    /// As [`Self::add`], for an array of several dimensions with any strides.
    ///
    /// # Safety
    /// Its elements are alive.
    pub unsafe fn add_shaped(&mut self, name: u32, array: &Descriptor) -> Option<usize> {
        self.rest.put_scalar(name);
        self.rest.put_scalar(array.dimensions().len() as u8);
        array.extents().iter().for_each(|&extent| self.rest.put_scalar(extent));
        ValueRef::<1>::Array(array.packed_at(0)).describe(&mut self.rest);
        if let Some(message) = self.place(array.bytes(), array.is_dense()) {
            return Some(message);
        }
        let room = self.rest.room(array.bytes()).as_mut_ptr() as usize;
        // SAFETY: the caller guarantees that the elements are alive, and the room was made for them.
        unsafe { array.copy_into(&array.packed_at(room)) };
        None
    }

    /// # Safety
    /// The value's elements are alive.
    #[inline(always)]
    unsafe fn add_flat(&mut self, value: &ValueRef<1>) -> Option<usize> {
        value.describe(&mut self.rest);
        let elements = value.elements()?;
        if let Some(message) = self.place(elements.bytes(), elements.is_dense()) {
            return Some(message);
        }
        // SAFETY: the caller guarantees that the elements are alive.
        unsafe { self.rest.put_elements(&elements) };
        None
    }

    /// Says where `bytes` bytes of elements are. Returns the most bytes in each message if they follow the
    /// header, and else they must be written next.
    #[inline(always)]
    fn place(&mut self, bytes: usize, is_dense: bool) -> Option<usize> {
        if bytes > self.inline_left {
            let message = if is_dense && self.never_copies { MAX_MESSAGE } else { PACKED_PIECE };
            self.rest.put_scalar(message as u32);
            return Some(message);
        }
        self.rest.put_scalar(0_u32);
        self.rest.room(self.rest.len() % WORD);
        self.inline_left -= bytes;
        None
    }

    /// The number of words that have been written to.
    #[inline(always)]
    pub fn words_used(&self) -> usize {
        self.capacity - self.rest.len() / WORD
    }
}

/// One value of a header.
pub struct HeaderEntry<'a> {
    pub name: usize,
    pub form: Form<'a>,
    /// Its address is valid only if its elements are in the header.
    pub value: ValueRef<1>,
    /// The most bytes in each message that follows, or 0 if the elements are in the header.
    pub message: usize,
}

#[derive(Clone, Copy)]
pub enum Form<'a> {
    Plain,
    /// An array of several dimensions, with the bytes of its extents.
    Shaped(&'a [u8]),
    Field,
}

impl Form<'_> {
    pub fn extents(self) -> Option<Index> {
        let Self::Shaped(bytes) = self else { return None };
        let extents = i64::take_all(bytes.len() / WORD, &mut Reader::new(bytes, None));
        Some(extents.into_iter().collect())
    }
}

/// Reads the values of a header, which must not be the end of the stream.
#[inline(always)]
pub fn entries(header: &[u64]) -> impl Iterator<Item = HeaderEntry<'_>> {
    let mut reader = Reader::new(bytes_of(&header[1..]), None);
    (0..header[0]).map(move |_| read_entry(&mut reader))
}

#[inline(always)]
fn read_entry<'a>(reader: &mut Reader<'a>) -> HeaderEntry<'a> {
    let name = reader.take::<u32>() as usize;
    let form = match reader.take() {
        PLAIN => Form::Plain,
        FIELD => Form::Field,
        dimensions => Form::Shaped(reader.next(WORD * usize::from(dimensions))),
    };
    let mut value = ValueRef::read_description(reader).expect("a header describes each value");
    let mut message = 0;
    if let ValueRef::Text(elements) | ValueRef::Array(elements) = &mut value {
        message = reader.take::<u32>() as usize;
        if message == 0 {
            reader.next(reader.remaining() % WORD);
            elements.address = reader.next(elements.bytes()).as_ptr() as usize;
        }
    }
    HeaderEntry { name, form, value, message }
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
            let mut writer = HeaderWriter::new(&mut room, values.len(), inline, true);
            for (name, value) in (0..).zip(&values) {
                // SAFETY: the arrays outlive this loop.
                assert_eq!(unsafe { writer.add(name, value) }.is_some(), name == 3);
            }
            let used = writer.words_used();
            let read: Vec<_> = entries(&room[..used]).collect();
            assert!(read.iter().map(|entry| entry.name).eq(0..values.len()));
            assert!(matches!(read[2].value, ValueRef::Scalar(_, 0xffff_fffe)));
            assert_eq!(read[3].message, MAX_MESSAGE);
            for entry in [&read[0], &read[1], &read[4]] {
                // SAFETY: these elements are in `room`.
                let elements = unsafe { entry.value.elements().unwrap().view::<u8>() };
                assert!(elements.iter().copied().eq(0..length));
            }
        }
    }
}
