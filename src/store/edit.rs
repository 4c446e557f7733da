//! Lets a step read or write a shared array as a flat one.

use super::packed::with_parts;
use super::slot::Slot;
use super::value::Value;
use crate::diagnostics::failure::Outcome;
use crate::ops::array::{position, positions};
use crate::value::{Descriptor, Element, Flat};
use std::borrow::Cow;
use std::ops::{Deref, DerefMut, Range};

impl Slot {
    /// Reads an array, in place unless it is strided. Several blocks follow one another.
    pub fn view<T: Element>(&self) -> Outcome<Cow<'_, [T]>> {
        match self.value() {
            Value::Array(array) => array.view(self.name()),
            _ => self.view_blocks(),
        }
    }

    #[cold]
    fn view_blocks<T: Element>(&self) -> Outcome<Cow<'_, [T]>> {
        let blocks = self.value().blocks(self.name())?;
        self.field::<T>()?;
        if let Some(elements) = blocks.flat_in_place() {
            // SAFETY: the type and the lease were just checked, and no puppet resumes to change or
            // free the memory while a step runs.
            return Ok(unsafe { elements.view() });
        }
        let mut items = vec![T::default(); self.length()? as usize];
        // SAFETY: the cells were just found alive, and the new vector has room for all of them.
        unsafe { self.pack_blocks(items.as_mut_ptr() as usize) };
        Ok(Cow::Owned(items))
    }

    /// Copies the blocks to `packed`. It is not generic, so no workflow compiles it again.
    ///
    /// # Safety
    /// The cells are alive, and `packed` has room for all of them.
    #[inline(never)]
    unsafe fn pack_blocks(&self, packed: usize) {
        for (cells, part) in with_parts(self.value().arrays(), packed) {
            // SAFETY: the caller guarantees both.
            unsafe { cells.copy_into(&part) };
        }
    }

    /// Reads an element or a section of an array, in place unless that is strided.
    #[inline(always)]
    pub fn view_part<T: Element>(&self, part: impl Positions) -> Outcome<Cow<'_, [T]>> {
        self.open(part).map(|(_, items)| items)
    }

    /// Opens an array for writing in its owner's memory.
    pub fn edit<T: Element>(&self) -> Outcome<Edit<'_, T>> {
        self.edit_part(0..self.length()?)
    }

    /// As [`Self::edit`], for an array that is declared with this many `dimensions`. A rank that has
    /// no block gets no elements.
    pub fn edit_shaped<T: Element>(&self, dimensions: usize) -> Outcome<Edit<'_, T>> {
        if !self.shaped_field::<T>(dimensions)?.blocks.is_empty() {
            return self.edit();
        }
        Ok(Edit { original: self.value(), positions: 0..0, first: 0, items: Cow::Borrowed(&[]) })
    }

    /// Opens an element or a section for writing. The rest may be open too, and is left alone.
    #[inline(always)]
    pub fn edit_part<T: Element>(&self, part: impl Positions) -> Outcome<Edit<'_, T>> {
        let original = self.value();
        match original {
            Value::Array(array) => array.expect_writes(),
            other => other.arrays().for_each(|array| array.expect_writes()),
        }
        let (positions, items) = self.open(part)?;
        let first = items.as_ptr() as usize;
        Ok(Edit { original, positions, first, items })
    }

    /// The positions of `part`, and its elements.
    #[inline(always)]
    fn open<T: Element>(&self, part: impl Positions) -> Outcome<(Range<usize>, Cow<'_, [T]>)> {
        let Value::Array(array) = self.value() else {
            let positions = part.within(self.length()? as usize)?;
            return Ok((positions.clone(), self.open_blocks(positions)?));
        };
        array.expect(self.name(), T::TYPE)?;
        let all = array.live(self.name())?.flattened();
        let positions = part.within(all.count())?;
        // SAFETY: the type and the lease were just checked, and no puppet resumes to change or free
        // the memory while a step runs.
        Ok((positions.clone(), unsafe { all.part(positions).view() }))
    }

    #[inline(never)]
    fn open_blocks<T: Element>(&self, positions: Range<usize>) -> Outcome<Cow<'_, [T]>> {
        for array in self.value().arrays() {
            array.expect(self.name(), T::TYPE)?;
            array.live(self.name())?;
        }
        let mut items = Cow::Borrowed(&[][..]);
        // SAFETY: the type and the leases were just checked, and no puppet resumes to change or free
        // the memory while a step runs. The copy has room for every run.
        for_each_run_in(self.value(), positions.clone(), |run, offset| unsafe {
            if run.count() == positions.len() {
                return items = run.view();
            }
            let copy = items.to_mut();
            copy.resize(positions.len(), T::default());
            run.pack_into(copy[offset..].as_mut_ptr() as usize);
        });
        Ok(items)
    }
}

/// An index or a range in a flat array.
pub trait Positions {
    /// Checks that it is within `length` elements.
    fn within(self, length: usize) -> Outcome<Range<usize>>;
}

impl Positions for i64 {
    #[inline(always)]
    fn within(self, length: usize) -> Outcome<Range<usize>> {
        position(self, length).map(|at| at..at + 1)
    }
}

impl Positions for Range<i64> {
    #[inline(always)]
    fn within(self, length: usize) -> Outcome<Range<usize>> {
        positions(self, length)
    }
}

/// Calls `visit` with each run of the elements at `positions`, and with how many come before it.
fn for_each_run_in(value: &Value, positions: Range<usize>, mut visit: impl FnMut(Flat, usize)) {
    let mut before = 0;
    for cells in value.arrays().map(|array| array.descriptor()) {
        let mut next = positions.start.max(before);
        let end = positions.end.min(before + cells.count());
        while next < end {
            let rest = rest_of_row(cells, next - before);
            let run = rest.part(0..rest.count().min(end - next));
            visit(run, next - positions.start);
            next += run.count();
        }
        before += cells.count();
    }
}

/// The elements from `position` on, as far as one stride reaches.
fn rest_of_row(cells: &Descriptor, position: usize) -> Flat {
    if cells.has_one_stride() {
        return cells.flattened().part(position..cells.count());
    }
    let (&row, outer) = cells.dimensions().split_last().expect("an array has a dimension");
    let mut address = cells.address;
    let mut number = position / row.extent;
    for dimension in outer.iter().rev() {
        address =
            address.wrapping_add_signed((number % dimension.extent) as isize * dimension.stride);
        number /= dimension.extent;
    }
    let whole = Flat::new(address, cells.element_type(), cells.element_size, [row]);
    whole.part(position % row.extent..row.extent)
}

/// Elements of a shared array that are being written. Strided ones are packed first, and unpacked on drop.
pub struct Edit<'a, T: Element> {
    original: &'a Value,
    positions: Range<usize>,
    /// The address of the elements, if they are borrowed.
    first: usize,
    items: Cow<'a, [T]>,
}

impl<T: Element> Deref for Edit<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: Element> DerefMut for Edit<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.items {
            Cow::Owned(items) => items,
            Cow::Borrowed([]) => &mut [],
            // SAFETY: `view` found the original alive, dense and aligned, and the schedule lets
            // nothing else use an array while a statement writes it.
            Cow::Borrowed(items) => unsafe {
                std::slice::from_raw_parts_mut(self.first as *mut T, items.len())
            },
        }
    }
}

impl<T: Element> Drop for Edit<'_, T> {
    #[inline(always)]
    fn drop(&mut self) {
        if let Cow::Owned(items) = &self.items {
            // SAFETY: `items` is a packed copy of these elements, which are still alive because no
            // puppet has run since it was made.
            unsafe { unpack(self.original, self.positions.clone(), items.as_ptr() as usize) };
        }
    }
}

/// # Safety
/// The elements of `original` at `positions` are alive and writable, and `packed` is a separate packed
/// copy of them.
#[inline(never)]
unsafe fn unpack(original: &Value, positions: Range<usize>, packed: usize) {
    // SAFETY: the caller guarantees that both sides are alive and apart.
    for_each_run_in(original, positions, |run, offset| unsafe {
        run.unpack_from(packed + offset * run.element_size)
    });
}
