//! The elements and sections of a variable's shaped array, of which tasks may use disjoint parts at once.

use super::elements::{Elements, Passed};
use super::var::Var;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::ordered_output::Sink;
use crate::value::{
    Descriptor, Element, FieldLayout, FieldRef, FlatMut, Index, Pick, Shaped, View, ViewMut,
    for_each_run, outside, several_blocks,
};

/// A dense array with a shape, which a variable owns or borrows.
pub trait Cells: Elements<Item: Element> {
    /// As [`Shaped::extents`]. Their product is at most the number of elements.
    fn extents(&self) -> &Index;
    /// As [`Shaped::layout`].
    fn layout(&self) -> Option<&FieldLayout>;
}

impl<T> Elements for Shaped<T> {
    type Item = T;
    #[inline(always)]
    fn raw(&self) -> (*mut T, usize) {
        self.items.raw()
    }
}

impl<T: Element> Cells for Shaped<T> {
    #[inline(always)]
    fn extents(&self) -> &Index {
        &self.extents
    }

    #[inline(always)]
    fn layout(&self) -> Option<&FieldLayout> {
        self.layout.as_deref()
    }
}

/// A shaped array that a flow may write, or that a task has captured.
pub struct PassedShaped<T> {
    pub(crate) items: Passed<T>,
    pub(crate) extents: Index,
    pub(crate) layout: Option<Box<FieldLayout>>,
}

impl<T: Element> PassedShaped<T> {
    /// Wraps an argument. The second result holds its elements, and writes them back if they were strided.
    ///
    /// # Safety
    /// The second result outlives the first.
    pub unsafe fn new<const N: usize>(argument: ViewMut<T, N>) -> (Self, FlatMut<T>) {
        let extents = argument.extents();
        let layout = argument.view().located().field("").layout();
        let mut flat = argument.flat();
        // SAFETY: the elements are writable, do not move with `flat`, and live as long as that.
        let items = unsafe { Passed::new(std::ptr::from_mut(&mut *flat)) };
        (Self { items, extents, layout }, flat)
    }
}

impl<T> Elements for PassedShaped<T> {
    type Item = T;
    #[inline(always)]
    fn raw(&self) -> (*mut T, usize) {
        self.items.raw()
    }

    #[inline(always)]
    fn is_watched(&self) -> bool {
        self.items.is_watched()
    }
}

impl<T: Element> Cells for PassedShaped<T> {
    #[inline(always)]
    fn extents(&self) -> &Index {
        &self.extents
    }

    #[inline(always)]
    fn layout(&self) -> Option<&FieldLayout> {
        self.layout.as_deref()
    }
}

#[expect(clippy::mut_from_ref)]
impl<A: Cells> Var<A> {
    /// The array, or this rank's blocks of the field.
    pub fn field<'a>(&'a self, name: &'a str) -> FieldRef<'a> {
        FieldRef::dense(name, self.get().raw().0, self.get().extents(), self.get().layout())
    }

    /// The block at this position, without a list of the others.
    pub fn block<'a>(&'a self, name: &'a str, position: usize) -> FieldRef<'a> {
        let Some(FieldLayout { grid, blocks, offsets }) = self.get().layout() else {
            return self.field(name);
        };
        let first = self.get().raw().0.wrapping_add(offsets[position]);
        let mut field = FieldRef::dense(name, first, &blocks[position].extents, None);
        field.grid = Some(grid);
        field.blocks[0].start = blocks[position].start;
        field
    }

    /// A copy, which keeps every block.
    pub fn to_shaped(&self) -> Shaped<A::Item> {
        let layout = self.get().layout().cloned().map(Box::new);
        Shaped { items: self.items().to_vec(), extents: *self.get().extents(), layout }
    }

    /// The array, which has `N` dimensions. This makes no reference to its elements.
    #[inline(always)]
    pub fn view<const N: usize>(&self, name: &str) -> Outcome<View<'_, A::Item, N>> {
        let array = self.get();
        let (first, count) = array.raw();
        let items = std::ptr::slice_from_raw_parts(first, count);
        // SAFETY: no statement replaces the array meanwhile, by the contract of `Var::new`.
        unsafe { View::of_dense(name, items, array.extents(), array.layout()) }
    }

    /// The array, to write.
    #[inline]
    pub fn view_mut<const N: usize>(&self, name: &str) -> Outcome<ViewMut<'_, A::Item, N>> {
        self.view(name).map(|whole| self.writing(whole))
    }

    /// `self[a..b, i]`, to write. `M` of the picks are ranges.
    #[inline(always)]
    pub fn part_mut<const N: usize, const M: usize>(
        &self,
        name: &str,
        picks: [Pick; N],
    ) -> Outcome<ViewMut<'_, A::Item, M>> {
        self.view(name)?.part(name, picks).map(|part| self.writing(part))
    }

    /// Opens a `part` of this array for writing.
    #[inline(always)]
    fn writing<'a, const N: usize>(&self, part: View<'a, A::Item, N>) -> ViewMut<'a, A::Item, N> {
        #[cold]
        fn note_writes(part: &Descriptor) {
            let note = |memory: *mut [u8]| {
                let start = memory.cast::<u8>() as usize;
                Sink::current().note_write(start..start + memory.len());
            };
            for_each_run([part], |[run]| match run.is_dense() {
                true => note(run.memory()),
                false => (0..run.count()).for_each(|at| note(run.part(at..at + 1).memory())),
            });
        }
        if self.get().is_watched() {
            note_writes(&part.descriptor());
        }
        // SAFETY: no other statement uses these elements meanwhile, by the contract of `Var::new`.
        unsafe { part.writable() }
    }

    /// A field with several blocks has extents of 0, so only a failure need look at the layout.
    #[inline(always)]
    fn cell_pointer<const N: usize>(&self, name: &str, index: [i64; N]) -> Outcome<*mut A::Item> {
        #[cold]
        fn failure<const N: usize>(name: &str, index: [i64; N], array: &impl Cells) -> Failure {
            match array.layout().map_or(0, |layout| layout.blocks.len()) {
                0 | 1 => outside(name, &index, array.extents()),
                count => several_blocks(name, count),
            }
        }
        let array = self.get();
        let mut offset = 0;
        for (at, extent) in index.into_iter().zip(array.extents().leading::<N>()) {
            // A negative index becomes too large.
            if at as usize >= extent as usize {
                return Err(failure(name, index, array));
            }
            offset = offset * extent as usize + at as usize;
        }
        Ok(array.raw().0.wrapping_add(offset))
    }

    /// `self[j, i]`, of an array that has `N` dimensions.
    #[inline(always)]
    pub fn at<const N: usize>(&self, name: &str, index: [i64; N]) -> Outcome<&A::Item> {
        // SAFETY: it is in bounds, and by the contract of `Var::new` no statement writes it meanwhile.
        self.cell_pointer(name, index).map(|element| unsafe { &*element })
    }

    /// `self[j, i]`, to write.
    #[inline(always)]
    pub fn at_mut<const N: usize>(&self, name: &str, index: [i64; N]) -> Outcome<&mut A::Item> {
        // SAFETY: it is in bounds, and by the contract of `Var::new` no other statement uses it meanwhile.
        self.cell_pointer(name, index).map(|element| self.record_write(unsafe { &mut *element }))
    }
}
