//! Lets a step write to a shared array.

use super::layout::Layout;
use super::slot::Slot;
use crate::diagnostics::failure::Outcome;
use crate::value::Scalar;
use std::borrow::Cow;
use std::ops::{Deref, DerefMut};

impl Slot {
    /// Opens an array for writing in its owner's memory.
    pub fn edit<T: Scalar>(&self) -> Outcome<Edit<'_, T>> {
        let array = self.value().array(self.name())?;
        array.expect_writes();
        Ok(Edit { layout: array.layout, items: self.view()? })
    }
}

/// A shared array that is being written. A strided one is packed, and unpacked on drop.
pub struct Edit<'a, T: Scalar> {
    layout: Layout,
    items: Cow<'a, [T]>,
}

impl<T: Scalar> Deref for Edit<'_, T> {
    type Target = [T];
    fn deref(&self) -> &[T] {
        &self.items
    }
}

impl<T: Scalar> DerefMut for Edit<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        match &mut self.items {
            Cow::Owned(items) => items,
            Cow::Borrowed([]) => &mut [],
            // SAFETY: `view` checked this memory, and the plan gives a writer sole use of it.
            Cow::Borrowed(items) => unsafe {
                std::slice::from_raw_parts_mut(self.layout.address as *mut T, items.len())
            },
        }
    }
}

impl<T: Scalar> Drop for Edit<'_, T> {
    fn drop(&mut self) {
        if let Cow::Owned(items) = &self.items {
            // SAFETY: `view` packed these elements from `layout`, and no puppet has run since.
            unsafe { Layout::of(items).copy_to(&self.layout) };
        }
    }
}
