//! The descriptor of an array: where its elements are, their type, and its extents and strides.
//!
//! Rust puppets are linked without this crate's objects, so what they use here is `#[inline]`.

use super::element::Element;
use super::element_type::ElementType;
use std::borrow::Cow;
use std::mem::MaybeUninit;
use std::ops::Range;

/// The most dimensions that a saved array has.
pub const MAX_RANK: usize = 7;

#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(C)]
pub struct Dimension {
    pub extent: usize,
    /// The distance in bytes from one index to the next.
    pub stride: isize,
}

/// Describes an array of 1 to `N` dimensions, and does not own its memory. As in C and NumPy, the
/// last dimension varies fastest.
///
/// `struct henson_array` in `include/henson/value.h` has the same layout. A descriptor with a
/// smaller `N` is a prefix of one with a larger, and unused dimensions are never written or read,
/// so a flat array costs no more than its one dimension.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct Descriptor<const N: usize = MAX_RANK> {
    /// The address of the element whose indices are all 0.
    pub address: usize,
    pub element_size: usize,
    /// The code of the element type. It is not an enum, because puppets may pass any number.
    type_code: i32,
    /// How many of `dimensions` are initialised.
    rank: u32,
    dimensions: [MaybeUninit<Dimension>; N],
}

/// Describes an array of one dimension.
pub type Flat = Descriptor<1>;

impl<const N: usize> Descriptor<N> {
    /// Makes a descriptor from 1 to `N` dimensions, the slowest first.
    #[inline(always)]
    pub fn new(
        address: usize,
        element_type: Option<ElementType>,
        element_size: usize,
        dimensions: impl IntoIterator<Item = Dimension>,
    ) -> Self {
        let type_code = element_type.map_or(ElementType::UNKNOWN_CODE, |known| known as i32);
        let room = [MaybeUninit::uninit(); N];
        let mut this = Self { address, element_size, type_code, rank: 0, dimensions: room };
        for dimension in dimensions {
            this.dimensions[this.rank as usize].write(dimension);
            this.rank += 1;
        }
        assert!(this.rank > 0);
        this
    }

    /// The type of the elements, unless only their size is known.
    #[inline(always)]
    pub fn element_type(&self) -> Option<ElementType> {
        ElementType::from_code(self.type_code)
    }

    /// Whether the elements are known to have exactly this type and its size.
    #[inline(always)]
    pub fn holds(&self, element_type: ElementType) -> bool {
        self.type_code == element_type as i32 && self.element_size == element_type.bytes()
    }

    #[inline(always)]
    pub fn dimensions(&self) -> &[Dimension] {
        let rank = if N == 1 { 1 } else { self.rank as usize };
        // SAFETY: `rank` is from 1 to `N`, and that many dimensions are initialised.
        unsafe { std::slice::from_raw_parts(self.dimensions.as_ptr().cast(), rank) }
    }

    /// The number of elements.
    #[inline(always)]
    pub fn count(&self) -> usize {
        match self.dimensions() {
            [only] => only.extent,
            several => product(several),
        }
    }

    /// The bytes that the elements take when they are packed.
    #[inline(always)]
    pub fn bytes(&self) -> usize {
        self.count() * self.element_size
    }

    /// Whether the elements lie side by side in the order of their indices.
    #[inline(always)]
    pub fn is_dense(&self) -> bool {
        let mut packed_stride = self.element_size;
        let is_packed = |&Dimension { extent, stride }: &Dimension| {
            let is_packed = stride == packed_stride as isize || extent == 1;
            packed_stride *= extent;
            is_packed
        };
        self.dimensions().iter().rev().all(is_packed) || self.count() == 0
    }

    /// Whether it can be [flattened](Self::flattened).
    #[inline(always)]
    pub fn has_one_stride(&self) -> bool {
        self.dimensions().len() == 1 || self.is_dense()
    }

    /// As [`Self::has_one_stride`], where that stride is also positive, as flat code expects.
    #[inline(always)]
    pub fn has_forward_stride(&self) -> bool {
        matches!(self.dimensions(), [only] if only.stride > 0) || self.is_dense()
    }

    /// Copies `other`, which has at most `N` dimensions. Only those that it has are written.
    #[inline(always)]
    pub fn assign<const M: usize>(&mut self, other: &Descriptor<M>) {
        let rank = other.dimensions().len();
        self.dimensions[..rank].copy_from_slice(&other.dimensions[..rank]);
        self.address = other.address;
        self.element_size = other.element_size;
        self.type_code = other.type_code;
        self.rank = rank as u32;
    }

    /// Converts this to a descriptor with room for `M` dimensions, which must be enough.
    #[inline(always)]
    pub fn resized<const M: usize>(&self) -> Descriptor<M> {
        self.with(self.address, self.dimensions().iter().copied())
    }

    /// Describes a dense array of the same extents at `address`. If there are more than `M`, the
    /// slowest dimensions are merged into one.
    #[inline(always)]
    pub fn packed_at<const M: usize>(&self, address: usize) -> Descriptor<M> {
        let own = self.dimensions();
        let (merged, kept) = own.split_at(own.len().saturating_sub(M) + 1);
        let slowest = Dimension { extent: product(merged), stride: 0 };
        let mut packed = self.with::<M>(address, [slowest].into_iter().chain(kept.iter().copied()));
        let mut stride = self.element_size;
        for index in (0..=kept.len()).rev() {
            let extent = packed.dimensions()[index].extent;
            packed.dimensions[index].write(Dimension { extent, stride: stride as isize });
            stride *= extent;
        }
        packed
    }

    /// Describes the same elements with one dimension. The array must have only one, or be dense.
    #[inline(always)]
    pub fn flattened(&self) -> Flat {
        debug_assert!(self.has_one_stride());
        let dimension = match self.dimensions() {
            [only] => *only,
            several => Dimension { extent: product(several), stride: self.element_size as isize },
        };
        self.with(self.address, [dimension])
    }

    /// Returns the runs of elements along the fastest dimension, in order, with any strides.
    pub fn rows(&self) -> impl Iterator<Item = Flat> {
        let (&row, outer) = self.dimensions().split_last().expect("an array has a dimension");
        let rows = if row.extent == 0 { 0 } else { product(outer) };
        (0..rows).map(move |mut number| {
            let mut address = self.address;
            for dimension in outer.iter().rev() {
                let index = (number % dimension.extent) as isize;
                address = address.wrapping_add_signed(index * dimension.stride);
                number /= dimension.extent;
            }
            self.with(address, [row])
        })
    }

    /// Describes other elements of the same type.
    #[inline(always)]
    pub(super) fn with<const M: usize>(
        &self,
        address: usize,
        dimensions: impl IntoIterator<Item = Dimension>,
    ) -> Descriptor<M> {
        let mut other = Descriptor::new(address, None, self.element_size, dimensions);
        other.type_code = self.type_code;
        other
    }
}

/// The product of the extents.
#[inline(always)]
fn product(dimensions: &[Dimension]) -> usize {
    dimensions.iter().map(|dimension| dimension.extent).product()
}

impl<const N: usize> PartialEq for Descriptor<N> {
    fn eq(&self, other: &Self) -> bool {
        let head = |each: &Self| (each.address, each.element_size, each.type_code);
        head(self) == head(other) && self.dimensions() == other.dimensions()
    }
}

impl Flat {
    /// Describes `count` elements that lie side by side.
    #[inline(always)]
    pub fn dense(
        address: usize,
        element_type: Option<ElementType>,
        element_size: usize,
        count: usize,
    ) -> Self {
        let dimension = Dimension { extent: count, stride: element_size as isize };
        Self::new(address, element_type, element_size, [dimension])
    }

    /// Describes a slice.
    #[inline(always)]
    pub fn of<T: Element>(items: *const [T]) -> Self {
        Self::dense(items.cast::<T>() as usize, Some(T::TYPE), size_of::<T>(), items.len())
    }

    #[inline(always)]
    pub fn stride(&self) -> isize {
        self.dimensions()[0].stride
    }

    /// Describes the elements with the indices in `range`.
    #[inline(always)]
    pub fn part(&self, range: Range<usize>) -> Self {
        let offset = (range.start as isize).wrapping_mul(self.stride());
        let dimension = Dimension { extent: range.len(), stride: self.stride() };
        self.with(self.address.wrapping_add_signed(offset), [dimension])
    }

    /// The memory of a dense array.
    #[inline(always)]
    pub fn memory(&self) -> *mut [u8] {
        debug_assert!(self.is_dense());
        let first =
            if self.count() == 0 { std::ptr::dangling_mut() } else { self.address as *mut u8 };
        std::ptr::slice_from_raw_parts_mut(first, self.bytes())
    }

    /// Returns the elements: in place if they are dense and aligned, and else as a packed copy.
    ///
    /// # Safety
    /// The elements are values of `T` and have its size. They stay alive and unchanged for `'a`.
    #[inline(always)]
    pub unsafe fn view<'a, T: Element>(&self) -> Cow<'a, [T]> {
        let first = self.address as *const T;
        if self.count() > 0 && self.is_dense() && first.is_aligned() {
            // SAFETY: the caller guarantees the type and the lifetime, and the rest was just checked.
            return Cow::Borrowed(unsafe { std::slice::from_raw_parts(first, self.count()) });
        }
        if self.count() == 0 {
            return Cow::Borrowed(&[]);
        }
        let mut items = vec![T::default(); self.count()];
        // SAFETY: the elements are alive, and the new vector has room for all of them.
        unsafe { self.pack_into(items.as_mut_ptr() as usize) };
        Cow::Owned(items)
    }

    /// Copies the elements to `packed`, side by side.
    ///
    /// # Safety
    /// The elements are alive, and do not overlap the [`Self::bytes`] writable bytes at `packed`.
    #[inline]
    pub unsafe fn pack_into(&self, packed: usize) {
        // SAFETY: the caller guarantees that both sides are alive and apart.
        unsafe { self.copy_to(&self.packed_at(packed)) }
    }

    /// Overwrites the elements with those that lie side by side at `packed`.
    ///
    /// # Safety
    /// The elements are writable, and do not overlap the [`Self::bytes`] live bytes at `packed`.
    #[inline]
    pub unsafe fn unpack_from(&self, packed: usize) {
        // SAFETY: the caller guarantees that both sides are alive and apart.
        unsafe { self.packed_at::<1>(packed).copy_to(self) }
    }

    /// # Safety
    /// Both describe live memory with the same element size and count, and they do not overlap.
    #[inline(always)]
    pub(super) unsafe fn copy_to(&self, target: &Flat) {
        // SAFETY: the caller guarantees live memory that does not overlap.
        unsafe {
            if !(self.is_dense() && target.is_dense()) {
                self.copy_strided(target);
            } else if self.count() > 0 {
                let first = self.address as *const u8;
                first.copy_to_nonoverlapping(target.address as *mut u8, self.bytes());
            }
        }
    }

    /// # Safety
    /// Both describe live memory with the same element size and count, and they do not overlap.
    #[inline]
    unsafe fn copy_strided(&self, target: &Flat) {
        let copy = |size: usize| {
            let mut from = self.address as *const u8;
            let mut to = target.address as *mut u8;
            for _ in 0..self.count() {
                // SAFETY: each pointer is at an element of its array, and the arrays do not overlap.
                unsafe { from.copy_to_nonoverlapping(to, size) };
                from = from.wrapping_offset(self.stride());
                to = to.wrapping_offset(target.stride());
            }
        };
        // With a constant size, each element takes one move instead of a call.
        match self.element_size {
            4 => copy(4),
            8 => copy(8),
            size => copy(size),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn describe(first: &i32, dimensions: &[(usize, isize)]) -> Descriptor {
        let in_bytes = |&(extent, step): &(usize, isize)| Dimension { extent, stride: 4 * step };
        let address = std::ptr::from_ref(first) as usize;
        Descriptor::new(address, Some(ElementType::I32), 4, dimensions.iter().map(in_bytes))
    }

    #[test]
    fn rows_follow_the_strides_with_the_last_index_fastest() {
        let cube: Vec<i32> = (0..27).collect();
        let section = describe(&cube[11], &[(2, 9), (2, 6), (3, -1)]);
        // SAFETY: every element of the section is in `cube`.
        let rows: Vec<_> = section.rows().map(|row| unsafe { row.view::<i32>() }).collect();
        assert_eq!(rows.concat(), [11, 10, 9, 17, 16, 15, 20, 19, 18, 26, 25, 24]);
        assert_eq!(describe(&cube[0], &[(0, 3), (3, 1)]).rows().count(), 0);
    }

    #[test]
    fn only_strides_that_are_used_decide_whether_an_array_is_dense() {
        assert!(describe(&0, &[(2, 3), (1, 99), (3, 1)]).is_dense());
        assert!(describe(&0, &[(0, 7), (3, 2)]).is_dense());
        assert!(!describe(&0, &[(2, 4), (3, 1)]).is_dense());
        assert!(!describe(&0, &[(3, 1), (2, 3)]).is_dense());
    }

    #[test]
    fn packing_merges_the_slowest_dimensions_where_there_are_too_many() {
        let first = 0;
        let section = describe(&first, &[(2, 100), (3, 20), (4, 2)]);
        let packed: Descriptor = section.packed_at(section.address);
        assert!(packed == describe(&first, &[(2, 12), (3, 4), (4, 1)]));
        let merged = section.packed_at::<2>(section.address);
        assert!(merged.resized() == describe(&first, &[(6, 4), (4, 1)]));
        assert!(packed.flattened().resized() == describe(&first, &[(24, 1)]));
    }
}
