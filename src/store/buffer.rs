//! Memory for a copy of an array's elements.

use super::lease;
use crate::ops::array::advise_huge_pages;

/// Bytes that are aligned for any element, and are reused from one copy to the next.
#[derive(Default)]
pub struct Buffer(Vec<u128>);

impl Buffer {
    /// Returns the address of at least `bytes` bytes. What the buffer held may be lost.
    pub fn reserve(&mut self, bytes: usize) -> usize {
        let length = bytes.div_ceil(size_of::<u128>());
        if length > self.0.len() {
            // A puppet may have saved the old memory again under another name.
            let old = self.0.as_ptr_range();
            lease::end(old.start as usize..old.end as usize);
            // The old memory is freed first, so that both are never held at once.
            self.0 = Vec::new();
            self.0 = vec![0; length];
            advise_huge_pages(&mut self.0);
        }
        self.0.as_mut_ptr() as usize
    }
}
