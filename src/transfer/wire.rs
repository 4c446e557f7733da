//! The header of a step: a count, then for each value an entry and, if it is small, its elements.

use crate::comm::link::MAX_MESSAGE;
use crate::store::Layout;
use crate::value::Kind;

/// In place of the count: the stream has ended. In a request: no more will come.
pub const END: u64 = u64::MAX;
/// The bytes of arrays that may ride in a header that MPI carries. A message of their own would cost more than the copy.
pub const INLINE_BYTES: usize = 1024;
/// A strided array is packed in pieces that stay in the cache, one while the last is on its way.
pub const PACKED_PIECE: usize = 128 << 10;

#[derive(Clone, Copy)]
pub struct Tags {
    pub header: i32,
    pub body: i32,
    pub request: i32,
}

impl Tags {
    pub const fn of(channel: i32) -> Self {
        Self { header: 3 * channel + 1, body: 3 * channel + 2, request: 3 * channel + 3 }
    }
}

#[derive(Clone, Copy)]
pub enum Content {
    Scalar(Kind, u64),
    Text(Layout),
    Array(Layout),
}

impl Content {
    #[inline]
    pub fn bytes(&self) -> usize {
        match self {
            Content::Scalar(..) => 0,
            Content::Text(layout) | Content::Array(layout) => layout.bytes(),
        }
    }
}

/// A value as the header describes it.
pub struct Entry {
    pub name: usize,
    pub content: Content,
    /// The elements in each message that follows; 0 if the content's address is in the header.
    pub piece: usize,
}

/// The most words in a header for `names` values.
pub fn capacity(names: usize) -> usize {
    words(names, INLINE_BYTES)
}

/// The most words in a header for so many values, with `inline` bytes of their elements.
#[inline]
pub fn words(values: usize, inline: usize) -> usize {
    1 + 5 * values + inline / 8
}

pub struct Writer<'a> {
    words: &'a mut [u64],
    pub used: usize,
    inline_left: usize,
}

impl<'a> Writer<'a> {
    #[inline]
    pub fn new(words: &'a mut [u64], count: usize, inline: usize) -> Self {
        words[0] = count as u64;
        Self { words, used: 1, inline_left: inline }
    }

    #[inline(always)]
    fn extend(&mut self, count: usize) -> &mut [u64] {
        self.used += count;
        &mut self.words[self.used - count..self.used]
    }

    /// Describes a value. Returns the elements, and how many go in a message, if they must follow.
    ///
    /// # Safety
    /// The content's memory is live.
    #[inline]
    pub unsafe fn add(&mut self, name: u32, content: Content) -> Option<(Layout, usize)> {
        let head = |form: u64, kind: Kind| u64::from(name) << 32 | (kind as u64) << 8 | form;
        let (form, layout) = match content {
            Content::Scalar(kind, word) => {
                self.extend(2).copy_from_slice(&[head(0, kind), word]);
                return None;
            }
            Content::Text(layout) => (1, layout),
            Content::Array(layout) => (2, layout),
        };
        let piece = match layout.bytes() <= self.inline_left {
            true => 0,
            false if layout.is_contiguous() => (MAX_MESSAGE / layout.size).max(1),
            false => (PACKED_PIECE / layout.size).max(1),
        };
        self.extend(4).copy_from_slice(&[
            head(form, layout.kind),
            layout.size as u64,
            layout.count as u64,
            piece as u64,
        ]);
        if piece > 0 {
            return Some((layout, piece));
        }
        let room = self.extend(layout.bytes().div_ceil(8)).as_mut_ptr();
        self.inline_left -= layout.bytes();
        // SAFETY: the caller's promise, and the room was just made.
        unsafe { layout.copy_to(&layout.packed_at(room as usize)) };
        None
    }
}

/// The values in a header that is not the end.
#[inline]
pub fn entries(header: &[u64]) -> impl Iterator<Item = Entry> {
    let mut rest = &header[1..];
    (0..header[0]).map(move |_| {
        let (name, form) = ((rest[0] >> 32) as usize, rest[0] as u8);
        let kind = Kind::from_code((rest[0] >> 8) as u8 as i32);
        if form == 0 {
            let content = Content::Scalar(kind, rest[1]);
            rest = &rest[2..];
            return Entry { name, content, piece: 0 };
        }
        let [size, count, piece] = [1, 2, 3].map(|index| rest[index] as usize);
        let layout =
            Layout { address: rest[4..].as_ptr() as usize, kind, size, count, stride: size };
        rest = &rest[4 + if piece == 0 { layout.bytes().div_ceil(8) } else { 0 }..];
        let content = if form == 1 { Content::Text(layout) } else { Content::Array(layout) };
        Entry { name, content, piece }
    })
}

/// `layout` in parts of `piece` elements.
pub fn pieces(layout: Layout, piece: usize) -> impl Iterator<Item = Layout> {
    (0..layout.count)
        .step_by(piece)
        .map(move |start| layout.part(start..layout.count.min(start + piece)))
}
