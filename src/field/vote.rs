//! Checks that all ranks have the same value, with one word of a sum that they make anyway.

use crate::diagnostics::status::size;
use crate::value::{Element, bytes_of};

/// An odd digest of a value. Digests that differ sum to a multiple of one of them only by a collision.
#[derive(Clone, Copy)]
pub struct Vote(u64);

impl Vote {
    /// With this from any rank, the vote fails on all.
    pub const AGAINST: Self = Self(0);

    #[inline]
    pub fn of(digest: u64) -> Self {
        Self(digest | 1)
    }

    #[inline]
    pub fn on<T: Element>(values: &[T]) -> Self {
        Self::of(xxhash_rust::xxh3::xxh3_64(bytes_of(values)))
    }

    /// What this rank adds to the sum.
    #[inline]
    pub fn word(self) -> u64 {
        self.0
    }

    #[inline]
    pub fn is_unanimous(self, sum: u64) -> bool {
        self.0 != 0 && sum == self.0.wrapping_mul(size() as u64)
    }
}

/// Sums each word over the ranks. The sums wrap, so they also serve for signed numbers.
#[inline]
#[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
pub fn sum_over_ranks(words: &mut [u64]) {
    #[cfg(feature = "mpi")]
    if size() > 1 {
        crate::comm::sum_words(words);
    }
}
