//! Sections of arrays in several dimensions, and copies between them.

use super::descriptor::{Descriptor, Dimension, Flat, MAX_RANK};
use super::element_type::ElementType;
use super::region::{Index, Region};

impl Descriptor {
    /// Describes a dense array of these `extents`.
    #[inline]
    pub fn dense_shaped(address: usize, element_type: ElementType, extents: &Index) -> Self {
        let dimensions =
            extents.iter().map(|&extent| Dimension { extent: extent as usize, stride: 0 });
        Self::new(0, Some(element_type), element_type.bytes(), dimensions).packed_at(address)
    }

    #[inline]
    pub fn extents(&self) -> Index {
        self.dimensions().iter().map(|dimension| dimension.extent as i64).collect()
    }

    /// Describes the elements with the indices in `region`, which must lie within the array.
    #[inline]
    pub fn section(&self, region: &Region) -> Self {
        let strides = self.dimensions().iter().map(|dimension| dimension.stride);
        let offsets = strides.clone().zip(region.start.iter());
        let offset = offsets.map(|(stride, &start)| stride * start as isize).sum();
        let dimensions = strides
            .zip(region.extents.iter())
            .map(|(stride, &extent)| Dimension { extent: extent as usize, stride });
        self.with(self.address.wrapping_add_signed(offset), dimensions)
    }

    /// Copies the elements to those of `target`. Either may have any strides.
    ///
    /// # Safety
    /// Both describe live memory with the same extents and element size, and they do not overlap.
    pub unsafe fn copy_into(&self, target: &Self) {
        // SAFETY: the runs are parts of the two arrays, of equal length.
        for_each_run([self, target], |[from, to]| unsafe { from.copy_to(&to) });
    }
}

/// Walks through arrays of the same extents together, in the order of their indices. `visit` gets
/// the same run of elements from each, and the runs are as long as all the strides allow.
#[inline(always)]
pub fn for_each_run<const K: usize>(arrays: [&Descriptor; K], mut visit: impl FnMut([Flat; K])) {
    let dimensions = arrays[0].dimensions();
    if arrays[0].count() == 0 {
        return;
    }
    let strides = |index: usize| arrays.map(|array| array.dimensions()[index].stride);
    let mut outer = dimensions.len() - 1;
    let mut extent = dimensions[outer].extent;
    let mut inner = strides(outer);
    while outer > 0 {
        let continues = strides(outer - 1) == inner.map(|stride| stride * extent as isize);
        if extent == 1 {
            inner = strides(outer - 1);
        } else if !continues && dimensions[outer - 1].extent > 1 {
            break;
        }
        outer -= 1;
        extent *= dimensions[outer].extent;
    }
    let mut runs: [Flat; K] = std::array::from_fn(|k| {
        arrays[k].with(arrays[k].address, [Dimension { extent, stride: inner[k] }])
    });
    let mut position = [0; MAX_RANK];
    'runs: loop {
        visit(runs);
        for index in (0..outer).rev() {
            position[index] += 1;
            let wraps = position[index] == dimensions[index].extent;
            let steps = if wraps { 1 - position[index] as isize } else { 1 };
            for (run, stride) in runs.iter_mut().zip(strides(index)) {
                run.address = run.address.wrapping_add_signed(steps * stride);
            }
            if !wraps {
                continue 'runs;
            }
            position[index] = 0;
        }
        return;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_section_of_a_small_array_is_copied_in_order() {
        let shape = Index::from_iter([3, 2, 4]);
        let items: Vec<i64> = (0..24).collect();
        let array = Descriptor::dense_shaped(items.as_ptr() as usize, ElementType::I64, &shape);
        let position = |item: i64| Index::from_iter([item / 8, item / 4 % 2, item % 4]);
        let cell = |item| Region { start: position(item), extents: Index::filled(3, 1) };
        for (first, last) in (0..24).flat_map(|first| (0..24).map(move |last| (first, last))) {
            let region = cell(first).hull(&cell(last));
            let mut copy = vec![-1_i64; region.count()];
            let address = copy.as_mut_ptr() as usize;
            let target = Descriptor::dense_shaped(address, ElementType::I64, &region.extents);
            // SAFETY: the region lies within `items`, and `copy` has room for it.
            unsafe { array.section(&region).copy_into(&target) };
            let inside = (0..24).filter(|&item| region.intersection(&cell(item)).is_some());
            assert_eq!(copy, inside.collect::<Vec<_>>(), "{region}");
        }
    }
}
