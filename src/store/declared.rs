//! Reads and writes a slot that a workflow declares with a shape, which is checked here.

use super::array::Array;
use super::blocks::SavedBlock;
use super::slot::Slot;
use super::value::Value;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::value::{Block, Element, FieldRef, Grid, Shaped, View, ViewMut, wrong_dimensions};
use std::borrow::Cow;

impl Slot {
    /// As [`Slot::field`], for an array that must have this many `dimensions`.
    pub fn shaped_field<T: Element>(&self, dimensions: usize) -> Outcome<FieldRef<'_>> {
        let field = self.field::<T>()?;
        match field.blocks.iter().find(|block| block.cells.dimensions().len() != dimensions) {
            Some(other) => Err(wrong_dimensions(self.name(), &other.cells.extents(), dimensions)),
            // A rank may have no block, but one that is alone knows that no other has any.
            None if field.blocks.is_empty() && field.grid.is_none() && status::size() == 1 => {
                self.length().map(|_| field)
            }
            None => Ok(field),
        }
    }

    /// The block at this position among those of [`Slot::field`], without a list of the others.
    pub fn block<T: Element>(&self, position: usize) -> Outcome<FieldRef<'_>> {
        let name = self.name();
        let Value::Blocks(blocks) = self.value() else { return self.field::<T>() };
        let Some(SavedBlock { array, start, grid }) = blocks.nth(position) else {
            bail!("`{name}` has changed during the loop over its blocks");
        };
        array.expect(name, T::TYPE)?;
        let only = vec![Block { cells: *array.live(name)?, start }];
        Ok(FieldRef { name, grid, blocks: only })
    }

    /// Announces that a statement is about to write the cells of that block in place.
    pub fn expect_writes_to_block(&self, position: usize) {
        if let Ok(Some(block)) = self.value().block(self.name(), Some(position)) {
            block.array.expect_writes();
        }
    }

    /// Announces that a statement is about to write the cells in place.
    #[inline]
    pub fn expect_writes(&self) {
        self.value().arrays().for_each(Array::expect_writes);
    }

    /// Whether it holds an array or blocks whose memory is still there.
    pub fn has_cells(&self) -> bool {
        self.value().arrays().next().is_some() && !self.value().is_lost()
    }

    /// `self[j, i]`.
    #[inline(always)]
    pub fn at<T: Element, const N: usize>(&self, index: [i64; N]) -> Outcome<&T> {
        // SAFETY: it is a live and aligned `T`, which no puppet changes while a statement uses it.
        self.element(index, false).map(|element| unsafe { &*element })
    }

    /// `self[j, i]`, to write in its owner's memory.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub fn at_mut<T: Element, const N: usize>(&self, index: [i64; N]) -> Outcome<&mut T> {
        // SAFETY: it is a live and aligned `T`, and the schedule lets nothing else use an array while
        // a statement writes it.
        self.element(index, true).map(|element| unsafe { &mut *element })
    }

    /// The address of an element. In the usual case it is found without making a view.
    #[inline(always)]
    fn element<T: Element, const N: usize>(
        &self,
        index: [i64; N],
        writes: bool,
    ) -> Outcome<*mut T> {
        #[cold]
        #[inline(never)]
        fn by_view<T: Element, const N: usize>(
            slot: &Slot,
            index: [i64; N],
            writes: bool,
        ) -> Outcome<*mut T> {
            Ok(match writes {
                true => slot.shaped_view_mut()?.at(slot.name(), index)?,
                false => {
                    std::ptr::from_ref::<T>(slot.shaped_view()?.at(slot.name(), index)?).cast_mut()
                }
            })
        }
        let array = match self.value() {
            Value::Array(array) => &**array,
            Value::Blocks(blocks) if let Some((_, array)) = blocks.single() => array,
            _ => return by_view(self, index, writes),
        };
        let cells = array.descriptor();
        let mut is_usual = cells.holds(T::TYPE) && cells.dimensions().len() == N && array.is_live();
        let mut element = cells.address as *mut T;
        if is_usual {
            for (dimension, at) in cells.dimensions()[..N].iter().zip(index) {
                // A negative index becomes too large.
                is_usual &= (at as usize) < dimension.extent;
                element =
                    element.wrapping_byte_offset((at as isize).wrapping_mul(dimension.stride));
            }
        }
        if !(is_usual && element.is_aligned()) {
            return by_view(self, index, writes);
        }
        if writes {
            array.expect_writes();
        }
        Ok(element)
    }

    /// The array, in place. With no block it is empty, and with several this fails.
    #[inline]
    pub fn shaped_view<T: Element, const N: usize>(&self) -> Outcome<View<'_, T, N>> {
        let (array, grid) = match self.value() {
            Value::Array(array) => (&**array, None),
            Value::Blocks(blocks) if let Some((start, array)) = blocks.single() => {
                (array, blocks.grid().map(|grid| (grid, start)))
            }
            _ => return self.view_of_any(),
        };
        array.expect(self.name(), T::TYPE)?;
        // SAFETY: the type and the lease are checked here, and no puppet resumes to change or free
        // the memory while a statement uses it.
        unsafe { View::of_cells(self.name(), array.live(self.name())?, grid) }
    }

    /// As [`Self::shaped_view`], for whatever the slot holds.
    #[inline(never)]
    fn view_of_any<T: Element, const N: usize>(&self) -> Outcome<View<'_, T, N>> {
        static NO_GRID: Grid = Grid { whole: None, origin: Vec::new(), spacing: Vec::new() };
        let field = self.shaped_field::<T>(N)?;
        // SAFETY: the type and the lease were just checked, and no puppet resumes to change or free
        // the memory while a statement uses it.
        unsafe {
            match field.only_block()? {
                Some(block) => {
                    let grid = field.grid.map(|grid| (grid, block.start));
                    View::of_cells(self.name(), &block.cells, grid)
                }
                None => Ok(View::empty(field.grid.unwrap_or(&NO_GRID))),
            }
        }
    }

    /// Opens the array for writing in its owner's memory.
    #[inline]
    pub fn shaped_view_mut<T: Element, const N: usize>(&self) -> Outcome<ViewMut<'_, T, N>> {
        let view = self.shaped_view()?;
        self.expect_writes();
        // SAFETY: the schedule lets nothing else use an array while a statement writes it.
        Ok(unsafe { view.writable() })
    }

    /// The elements of all blocks, in place if they lie side by side.
    pub fn shaped_items<T: Element>(&self, dimensions: usize) -> Outcome<Cow<'_, [T]>> {
        match self.shaped_field::<T>(dimensions)?.blocks.is_empty() {
            true => Ok(Cow::Borrowed(&[])),
            false => self.view(),
        }
    }

    /// Saves a copy of the array in `source`, with the shape and the place that it has there.
    pub fn set_copy<T: Element>(&self, source: &Slot) -> Outcome {
        match source.value() {
            Value::Array(array) if array.descriptor().dimensions().len() == 1 => {
                self.set_array(source.view::<T>()?.into_owned())
            }
            other => {
                source.length()?;
                let first = other.arrays().next().expect("only an array has a length");
                self.set_shaped(source.to_shaped::<T>(first.descriptor().dimensions().len())?)
            }
        }
        Ok(())
    }

    /// A copy of the array, or of all this rank's blocks.
    pub fn to_shaped<T: Element>(&self, dimensions: usize) -> Outcome<Shaped<T>> {
        // SAFETY: the type of the cells was just checked.
        self.shaped_field::<T>(dimensions)
            .map(|field| unsafe { Shaped::copied(&field, dimensions) })
    }
}
