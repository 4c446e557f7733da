//! Where an array's elements are, and room for a copy of them.

use super::lease;
use crate::ops::array::expect_dense;
use crate::value::{Kind, Scalar};
use std::ops::Range;

/// Where an array's elements are. `size` and `stride` are in bytes; a stride may wrap to go backwards.
#[derive(Clone, Copy, PartialEq)]
pub struct Layout {
    pub address: usize,
    pub kind: Kind,
    pub size: usize,
    pub count: usize,
    pub stride: usize,
}

impl Layout {
    pub fn of<T: Scalar>(items: &[T]) -> Self {
        let (address, size) = (items.as_ptr() as usize, size_of::<T>());
        Self { address, kind: T::KIND, size, count: items.len(), stride: size }
    }

    pub fn is_contiguous(&self) -> bool {
        self.stride == self.size || self.count <= 1
    }

    pub fn bytes(&self) -> usize {
        self.count * self.size
    }

    pub fn part(&self, range: Range<usize>) -> Self {
        let address = self.address.wrapping_add(range.start.wrapping_mul(self.stride));
        Self { address, count: range.len(), ..*self }
    }

    /// The same elements, side by side from `address`.
    pub fn packed_at(&self, address: usize) -> Self {
        Self { address, stride: self.size, ..*self }
    }

    /// Copies each element to its place in `to`.
    ///
    /// # Safety
    /// Both describe live memory with the same size and count, and they do not overlap.
    pub unsafe fn copy_to(&self, to: &Layout) {
        #[inline(always)]
        unsafe fn each(from: &Layout, to: &Layout, size: usize) {
            let (mut source, mut target) = (from.address, to.address);
            for _ in 0..from.count {
                // SAFETY: both addresses are of one element, as the caller promises.
                unsafe { (source as *const u8).copy_to_nonoverlapping(target as *mut u8, size) };
                source = source.wrapping_add(from.stride);
                target = target.wrapping_add(to.stride);
            }
        }
        // SAFETY: the caller's promise. A constant size makes each copy one move.
        unsafe {
            match self.size {
                _ if self.count == 0 => {}
                _ if self.is_contiguous() && to.is_contiguous() => {
                    each(&self.part(0..1), to, self.bytes())
                }
                4 => each(self, to, 4),
                8 => each(self, to, 8),
                size => each(self, to, size),
            }
        }
    }
}

/// Bytes that are aligned for any element, and kept from one use to the next.
#[derive(Default)]
pub struct Buffer(Vec<u128>);

impl Buffer {
    /// The address of at least `bytes` bytes. What they held may be lost.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let words = bytes.div_ceil(size_of::<u128>());
        if words > self.0.len() {
            lease::end(span(&self.0));
            self.0 = Vec::new();
            self.0 = vec![0; words];
            expect_dense(&mut self.0);
        }
        self.0.as_mut_ptr() as usize
    }
}

fn span<T>(items: &[T]) -> Range<usize> {
    let range = items.as_ptr_range();
    range.start as usize..range.end as usize
}
