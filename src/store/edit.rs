//! Lets a step write to a shared array.

use super::slot::Slot;
use crate::diagnostics::failure::Outcome;
use crate::value::{Element, Flat};
use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

impl Slot {
    /// Opens an array for writing in its owner's memory.
    pub fn edit<T: Element>(&self) -> Outcome<Edit<'_, T>> {
        let array = self.value().array(self.name())?;
        array.expect_writes();
        Ok(Edit { original: array.descriptor().flattened(), items: self.view()? })
    }
}

/// A shared array that is being written. A strided one is packed first, and unpacked on drop.
pub struct Edit<'a, T: Element> {
    original: Flat,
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
                std::slice::from_raw_parts_mut(self.original.address as *mut T, items.len())
            },
        }
    }
}

impl<T: Element> Drop for Edit<'_, T> {
    fn drop(&mut self) {
        if let Cow::Owned(items) = &self.items {
            // SAFETY: `items` is a packed copy of the original, which is still alive because no
            // puppet has run since it was made.
            unsafe { self.original.unpack_from(items.as_ptr() as usize) };
        }
    }
}
