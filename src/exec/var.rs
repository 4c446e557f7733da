//! A workflow variable, which tasks share in the order that the plan sets.

use crate::bytes::Travels;
use crate::failure::Outcome;
use crate::log::{Fold, Settle, Sink};
use crate::ops::array::{position, positions};
use std::cell::{Cell, UnsafeCell};
use std::mem::{self, ManuallyDrop};
use std::ops::Range;

/// A variable of generated code.
pub struct Var<T> {
    value: UnsafeCell<Option<T>>,
    /// A parallel loop reduces into it, so operands wait in their item's log.
    deferred: Cell<bool>,
}

// SAFETY: the contract of `Var::new`.
unsafe impl<T: Send + Sync> Sync for Var<T> {}

const UNSET: &str = "the checker lets no variable be read before it is set";

#[expect(clippy::mut_from_ref)]
impl<T> Var<T> {
    /// A variable with no value yet.
    ///
    /// # Safety
    /// While one statement changes the variable, or some of its elements, no other uses those,
    /// and no reference to them is alive. The plan's dependences see to that.
    #[inline(always)]
    pub const unsafe fn new() -> Self {
        Self { value: UnsafeCell::new(None), deferred: Cell::new(false) }
    }

    /// A stand-in for another rank's variable: it only logs the operands of reductions.
    #[inline(always)]
    pub const fn stand_in() -> Self {
        Self { value: UnsafeCell::new(None), deferred: Cell::new(true) }
    }

    /// The value, if it has been set.
    #[inline(always)]
    pub fn peek(&self) -> Option<&T> {
        // SAFETY: the contract of `new`.
        unsafe { (*self.value.get()).as_ref() }
    }

    #[inline(always)]
    pub(super) fn cell(&self) -> &mut Option<T> {
        // SAFETY: the contract of `new`.
        unsafe { &mut *self.value.get() }
    }

    /// The value.
    #[inline(always)]
    pub fn get(&self) -> &T {
        self.peek().expect(UNSET)
    }

    /// The value, to change.
    #[inline(always)]
    pub fn get_mut(&self) -> &mut T {
        self.cell().as_mut().expect(UNSET)
    }

    /// The value, at its last use.
    #[inline(always)]
    pub fn take(&self) -> T {
        self.cell().take().expect(UNSET)
    }

    /// Replaces the value.
    #[inline(always)]
    pub fn set(&self, value: T) {
        *self.cell() = Some(value);
    }

    /// Drops the value, if there is one.
    #[inline(always)]
    pub fn clear(&self) {
        *self.cell() = None;
    }

    /// The place for an output, which keeps the memory of the value before.
    #[inline(always)]
    pub fn output(&self) -> &mut T
    where
        T: Default,
    {
        self.cell().get_or_insert_default()
    }

    /// This variable, for a `move` closure to capture.
    #[inline(always)]
    pub fn by_ref(&self) -> &Self {
        self
    }

    /// The value, for a `move` closure to capture. If there is none, the closure does not read it.
    #[inline(always)]
    pub fn copied(&self) -> T
    where
        T: Copy + Default,
    {
        self.peek().copied().unwrap_or_default()
    }

    /// This variable, for a loop's list of what it reduces into.
    #[inline(always)]
    pub fn reduced(&self) -> &dyn Reduced {
        self
    }

    /// Folds `operand` in: now, or in its item's turn if a parallel loop is reducing.
    #[inline(always)]
    pub fn reduce<U: Send + Travels>(
        &self,
        number: u32,
        operand: U,
        operation: fn(&mut T, U) -> Outcome,
    ) -> Outcome {
        if !self.deferred.get() {
            return operation(self.get_mut(), operand);
        }
        let (target, operation) = (self.address(), operation as usize);
        let (operand, settle) = (pack(operand), settle::<T, U>);
        Sink::current().defer(Fold { target, operation, operand, settle, number, position: 0 });
        Ok(())
    }
}

const fn fits_word<U>() -> bool {
    size_of::<U>() <= size_of::<u64>() && !mem::needs_drop::<U>()
}

#[inline(always)]
fn pack<U>(operand: U) -> u64 {
    if !fits_word::<U>() {
        return Box::into_raw(Box::new(operand)) as u64;
    }
    let mut word = 0_u64;
    // SAFETY: a word has room for it, and operands are numbers, with no padding.
    unsafe { (&raw mut word).cast::<ManuallyDrop<U>>().write(ManuallyDrop::new(operand)) };
    word
}

unsafe fn settle<T, U: Travels>(fold: &Fold, how: Settle) -> Outcome {
    let place =
        if fits_word::<U>() { (&raw const fold.operand).cast() } else { fold.operand as *const U };
    // SAFETY: `reduce` made these fields from these types, and an operand is applied or dropped once.
    unsafe {
        let take =
            || if fits_word::<U>() { place.read() } else { *Box::from_raw(place.cast_mut()) };
        match how {
            Settle::Put(writer) => writer.put(&*place),
            Settle::Drop => drop(take()),
            Settle::Apply => {
                let operation = mem::transmute::<usize, fn(&mut T, U) -> Outcome>(fold.operation);
                operation((*(fold.target as *const Var<T>)).get_mut(), take())?;
            }
        }
    }
    Ok(())
}

/// A variable that a loop reduces into.
pub trait Reduced {
    /// What folds name it by.
    fn address(&self) -> usize;
    /// Whether its operands wait in logs.
    fn deferred(&self) -> &Cell<bool>;
}

impl<T> Reduced for Var<T> {
    fn address(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }
    fn deferred(&self) -> &Cell<bool> {
        &self.deferred
    }
}

/// An array that a variable owns or borrows, reached without a reference to all of it,
/// so that tasks may use disjoint parts at once.
pub trait Elements {
    /// The type of an element.
    type Item;
    /// The first element and the count.
    fn raw(&self) -> (*mut Self::Item, usize);

    /// Whether writes to it are noted in the log.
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

// SAFETY: it stands for a `&mut [T]` or a `&[T]`.
unsafe impl<T: Send + Sync> Send for Passed<T> {}
// SAFETY: as above.
unsafe impl<T: Send + Sync> Sync for Passed<T> {}

impl<T> Passed<T> {
    /// Wraps an argument.
    ///
    /// # Safety
    /// It outlives the result, which is written only if `items` may be.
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

    /// All the elements.
    #[inline(always)]
    pub fn items(&self) -> &[A::Item] {
        let (first, count) = self.get().raw();
        // SAFETY: the contract of `new`.
        unsafe { std::slice::from_raw_parts(first, count) }
    }

    /// All the elements, to write.
    #[inline(always)]
    pub fn items_mut(&self) -> &mut [A::Item] {
        let (first, count) = self.get().raw();
        // SAFETY: the contract of `new`.
        self.noted(unsafe { std::slice::from_raw_parts_mut(first, count) })
    }

    #[inline(always)]
    fn noted<'a, P: ?Sized>(&self, part: &'a mut P) -> &'a mut P {
        if self.get().is_watched() {
            let start = std::ptr::from_mut(part).cast::<u8>() as usize;
            Sink::current().note_write(start..start + size_of_val(part));
        }
        part
    }

    #[inline(always)]
    fn part(&self, range: Range<i64>) -> Outcome<*mut [A::Item]> {
        let (first, count) = self.get().raw();
        let range = positions(range, count)?;
        Ok(std::ptr::slice_from_raw_parts_mut(first.wrapping_add(range.start), range.len()))
    }

    #[inline(always)]
    fn one(&self, index: i64) -> Outcome<*mut A::Item> {
        let (first, count) = self.get().raw();
        Ok(first.wrapping_add(position(index, count)?))
    }

    /// `self[range]`.
    #[inline(always)]
    pub fn section(&self, range: Range<i64>) -> Outcome<&[A::Item]> {
        // SAFETY: in range, and the contract of `new`.
        self.part(range).map(|part| unsafe { &*part })
    }

    /// `self[range]`, to write.
    #[inline(always)]
    pub fn section_mut(&self, range: Range<i64>) -> Outcome<&mut [A::Item]> {
        // SAFETY: in range, and the contract of `new`.
        self.part(range).map(|part| self.noted(unsafe { &mut *part }))
    }

    /// `self[index]`.
    #[inline(always)]
    pub fn element(&self, index: i64) -> Outcome<&A::Item> {
        // SAFETY: in range, and the contract of `new`.
        self.one(index).map(|one| unsafe { &*one })
    }

    /// `self[index]`, to write.
    #[inline(always)]
    pub fn element_mut(&self, index: i64) -> Outcome<&mut A::Item> {
        // SAFETY: in range, and the contract of `new`.
        self.one(index).map(|one| self.noted(unsafe { &mut *one }))
    }
}
