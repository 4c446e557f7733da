//! Indices and boxes of cells in up to seven dimensions, the slowest first.

use super::codec::{Encode, Reader, Writer};
use super::descriptor::MAX_RANK;
use std::fmt;
use std::ops::{Deref, DerefMut};

/// One number for each dimension: a position, or extents.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Index {
    rank: usize,
    /// Those after the first `rank` are zero, so that the derived comparisons hold.
    numbers: [i64; MAX_RANK],
}

impl Index {
    /// `number` in each of `rank` dimensions.
    #[inline]
    pub fn filled(rank: usize, number: i64) -> Self {
        std::iter::repeat_n(number, rank).collect()
    }

    /// The first `N` numbers. Those that it does not have are 0.
    #[inline(always)]
    pub fn leading<const N: usize>(&self) -> [i64; N] {
        std::array::from_fn(|axis| self.numbers[axis])
    }

    /// Combines the two in each dimension.
    #[inline]
    pub fn zip_with(&self, other: &Self, combine: impl Fn(i64, i64) -> i64) -> Self {
        self.iter().zip(other.iter()).map(|(&a, &b)| combine(a, b)).collect()
    }
}

/// There must be at most seven numbers.
impl FromIterator<i64> for Index {
    #[inline]
    fn from_iter<I: IntoIterator<Item = i64>>(numbers: I) -> Self {
        let mut index = Self::default();
        for number in numbers {
            index.numbers[index.rank] = number;
            index.rank += 1;
        }
        index
    }
}

impl Deref for Index {
    type Target = [i64];
    #[inline]
    fn deref(&self) -> &[i64] {
        &self.numbers[..self.rank]
    }
}

impl DerefMut for Index {
    #[inline]
    fn deref_mut(&mut self) -> &mut [i64] {
        &mut self.numbers[..self.rank]
    }
}

impl fmt::Display for Index {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{:?}", &self[..])
    }
}

impl Encode for Index {
    fn put(&self, writer: &mut Writer) {
        writer.put(&(self.rank as u8));
        i64::put_all(self, writer);
    }

    fn take(reader: &mut Reader) -> Self {
        (0..reader.take::<u8>()).map(|_| reader.take()).collect()
    }
}

/// A box of cells. No extent is negative, but a start may be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Region {
    /// The position of the first cell.
    pub start: Index,
    /// The number of cells along each dimension.
    pub extents: Index,
}

impl Region {
    /// The box of these `extents` that starts at 0.
    #[inline]
    pub fn of(extents: Index) -> Self {
        Self { start: Index::filled(extents.len(), 0), extents }
    }

    /// The cells from `start` up to `end`, which is left out.
    #[inline]
    pub fn between(start: Index, end: Index) -> Self {
        Self { start, extents: end.zip_with(&start, |end, start| (end - start).max(0)) }
    }

    /// The position after the last cell, in every dimension.
    #[inline]
    pub fn end(&self) -> Index {
        self.start.zip_with(&self.extents, |start, extent| start + extent)
    }

    /// The number of cells.
    #[inline]
    pub fn count(&self) -> usize {
        self.extents.iter().product::<i64>() as usize
    }

    /// The cells that are in both, if there are any.
    #[inline]
    pub fn intersection(&self, other: &Self) -> Option<Self> {
        let start = self.start.zip_with(&other.start, i64::max);
        let both = Self::between(start, self.end().zip_with(&other.end(), i64::min));
        (both.count() > 0).then_some(both)
    }

    /// The smallest box that holds both.
    #[inline]
    pub fn hull(&self, other: &Self) -> Self {
        let start = self.start.zip_with(&other.start, i64::min);
        Self::between(start, self.end().zip_with(&other.end(), i64::max))
    }

    /// The same cells, counted from `origin`.
    #[inline]
    pub fn relative_to(&self, origin: &Index) -> Self {
        Self { start: self.start.zip_with(origin, |start, origin| start - origin), ..*self }
    }
}

/// It is shown as a workflow writes a section, such as `[0..4, 8..16]`.
impl fmt::Display for Region {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let end = self.end();
        f.debug_list().entries(self.start.iter().zip(end.iter()).map(|(a, b)| a..b)).finish()
    }
}

impl Encode for Region {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.start);
        writer.put(&self.extents);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { start: reader.take(), extents: reader.take() }
    }
}
