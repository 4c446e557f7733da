//! The elements of a variable's array, of which tasks may use disjoint parts at once.

use super::var::Var;
use crate::diagnostics::failure::Outcome;
use crate::ops::array::{position, positions};
use crate::ordered_output::Sink;
use std::ops::Range;

/// An array that a variable owns or borrows, reached without a reference to all of it.
pub trait Elements {
    /// The type of an element.
    type Item;
    /// The first element and the count.
    fn raw(&self) -> (*mut Self::Item, usize);

    /// Whether writes to it are recorded in the task's log.
    #[inline(always)]
    fn is_watched(&self) -> bool {
        false
    }
}

impl<T> Elements for Vec<T> {
    type Item = T;
    #[inline(always)]
    fn raw(&self) -> (*mut T, usize) {
        (self.as_ptr().cast_mut(), self.len())
    }
}

/// An array that a flow or a task was passed.
pub struct Passed<T> {
    items: *mut [T],
    is_watched: bool,
}

// SAFETY: it stands for a `&mut [T]` or a `&[T]`, both of which are `Send` for such a `T`.
unsafe impl<T: Send + Sync> Send for Passed<T> {}
// SAFETY: tasks that share it write only elements that no other uses, by the contract of `Var::new`.
unsafe impl<T: Send + Sync> Sync for Passed<T> {}

impl<T> Passed<T> {
    /// Wraps an argument.
    ///
    /// # Safety
    /// `items` outlives the result, and nothing writes through the result unless `items` is writable.
    #[inline(always)]
    pub unsafe fn new(items: *const [T]) -> Self {
        Self { items: items.cast_mut(), is_watched: false }
    }

    #[inline(always)]
    pub(crate) fn watched(self, is_watched: bool) -> Self {
        Self { is_watched, ..self }
    }
}

impl<T> Elements for Passed<T> {
    type Item = T;
    #[inline(always)]
    fn raw(&self) -> (*mut T, usize) {
        (self.items.cast(), self.items.len())
    }

    #[inline(always)]
    fn is_watched(&self) -> bool {
        self.is_watched
    }
}

#[expect(clippy::mut_from_ref)]
impl<A: Elements> Var<A> {
    /// The number of elements.
    #[inline(always)]
    pub fn length(&self) -> i64 {
        self.get().raw().1 as i64
    }

    /// The bytes of the elements, or 0 if it has no value.
    pub fn array_bytes(&self) -> usize {
        self.peek().map_or(0, |array| array.raw().1 * size_of::<A::Item>())
    }

    /// All the elements.
    #[inline(always)]
    pub fn items(&self) -> &[A::Item] {
        let (first, count) = self.get().raw();
        // SAFETY: no statement writes these elements meanwhile, by the contract of `Var::new`.
        unsafe { std::slice::from_raw_parts(first, count) }
    }

    /// All the elements, to write.
    #[inline(always)]
    pub fn items_mut(&self) -> &mut [A::Item] {
        let (first, count) = self.get().raw();
        // SAFETY: no other statement uses these elements meanwhile, by the contract of `Var::new`.
        self.record_write(unsafe { std::slice::from_raw_parts_mut(first, count) })
    }

    #[inline(always)]
    pub(super) fn record_write<'a, P: ?Sized>(&self, part: &'a mut P) -> &'a mut P {
        if self.get().is_watched() {
            let start = std::ptr::from_mut(part).cast::<u8>() as usize;
            Sink::current().note_write(start..start + size_of_val(part));
        }
        part
    }

    #[inline(always)]
    fn section_pointer(&self, range: Range<i64>) -> Outcome<*mut [A::Item]> {
        let (first, count) = self.get().raw();
        let range = positions(range, count)?;
        Ok(std::ptr::slice_from_raw_parts_mut(first.wrapping_add(range.start), range.len()))
    }

    #[inline(always)]
    fn element_pointer(&self, index: i64) -> Outcome<*mut A::Item> {
        let (first, count) = self.get().raw();
        Ok(first.wrapping_add(position(index, count)?))
    }

    /// `self[range]`.
    #[inline(always)]
    pub fn section(&self, range: Range<i64>) -> Outcome<&[A::Item]> {
        // SAFETY: it is in bounds, and by the contract of `Var::new` no statement writes it meanwhile.
        self.section_pointer(range).map(|part| unsafe { &*part })
    }

    /// `self[range]`, to write.
    #[inline(always)]
    pub fn section_mut(&self, range: Range<i64>) -> Outcome<&mut [A::Item]> {
        // SAFETY: it is in bounds, and by the contract of `Var::new` no other statement uses it meanwhile.
        self.section_pointer(range).map(|part| self.record_write(unsafe { &mut *part }))
    }

    /// `self[index]`.
    #[inline(always)]
    pub fn element(&self, index: i64) -> Outcome<&A::Item> {
        // SAFETY: it is in bounds, and by the contract of `Var::new` no statement writes it meanwhile.
        self.element_pointer(index).map(|element| unsafe { &*element })
    }

    /// `self[index]`, to write.
    #[inline(always)]
    pub fn element_mut(&self, index: i64) -> Outcome<&mut A::Item> {
        // SAFETY: it is in bounds, and by the contract of `Var::new` no other statement uses it meanwhile.
        self.element_pointer(index).map(|element| self.record_write(unsafe { &mut *element }))
    }
}
