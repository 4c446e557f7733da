//! Lets a step read or write a shared array as a flat one.

use super::packed::with_parts;
use super::slot::Slot;
use super::value::Value;
use crate::diagnostics::failure::Outcome;
use crate::value::Element;
use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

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
        for (cells, part) in with_parts(blocks.arrays(), items.as_mut_ptr() as usize) {
            // SAFETY: the cells were just found alive, and the new vector has room for all of them.
            unsafe { cells.copy_into(&part) };
        }
        Ok(Cow::Owned(items))
    }

    /// Opens an array for writing in its owner's memory.
    pub fn edit<T: Element>(&self) -> Outcome<Edit<'_, T>> {
        let original = self.value();
        let first = match original {
            Value::Array(array) => {
                array.expect_writes();
                array.descriptor().address
            }
            other => {
                other.arrays().for_each(|array| array.expect_writes());
                other.blocks(self.name())?.flat_in_place().map_or(0, |flat| flat.address)
            }
        };
        Ok(Edit { original, first, items: self.view()? })
    }
}

/// A shared array that is being written. A strided one is packed first, and unpacked on drop.
pub struct Edit<'a, T: Element> {
    original: &'a Value,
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
    fn drop(&mut self) {
        if let Cow::Owned(items) = &self.items {
            // SAFETY: `items` is a packed copy of the original, which is still alive because no
            // puppet has run since it was made.
            unsafe { unpack(self.original, items.as_ptr() as usize) };
        }
    }
}

/// # Safety
/// The arrays of `original` are alive and writable, and `packed` is a separate packed copy of them.
#[inline(never)]
unsafe fn unpack(original: &Value, packed: usize) {
    for (cells, part) in with_parts(original.arrays(), packed) {
        // SAFETY: the caller guarantees that both sides are alive and apart.
        unsafe { part.copy_into(cells) };
    }
}
