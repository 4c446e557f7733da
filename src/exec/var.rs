//! A workflow variable, which tasks share in the order that the plan sets.

use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Fold, FoldAction, Sink};
use crate::value::Encode;
use std::cell::{Cell, UnsafeCell};
use std::mem::{self, ManuallyDrop};

/// A variable of generated code.
pub struct Var<T> {
    value: UnsafeCell<Option<T>>,
    /// A parallel loop reduces into it, so operands wait in their item's log.
    deferred: Cell<bool>,
}

// SAFETY: by the contract of `Var::new`, no task uses a value while another changes it. `deferred`
// changes only before a loop starts its tasks, and after they have ended.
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
    ///
    /// # Safety
    /// The contract of [`Var::new`] holds for it too.
    #[inline(always)]
    pub const unsafe fn stand_in() -> Self {
        Self { value: UnsafeCell::new(None), deferred: Cell::new(true) }
    }

    /// The value, if it has been set.
    #[inline(always)]
    pub fn peek(&self) -> Option<&T> {
        // SAFETY: no statement changes the value meanwhile, by the contract of `new`.
        unsafe { (*self.value.get()).as_ref() }
    }

    #[inline(always)]
    pub(super) fn cell(&self) -> &mut Option<T> {
        // SAFETY: no other statement uses the value meanwhile, by the contract of `new`.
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
    pub fn reduce<U: Send + Encode>(
        &self,
        number: u32,
        operand: U,
        operation: fn(&mut T, U) -> Outcome,
    ) -> Outcome {
        if !self.deferred.get() {
            return operation(self.get_mut(), operand);
        }
        Sink::current().defer(Fold {
            target: self.address(),
            operation: operation as usize,
            operand: pack(operand),
            handler: handle_fold::<T, U>,
            number,
            position: 0,
        });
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

/// # Safety
/// `Var::<T>::reduce` made `fold` from a `U`, whose operand has been neither applied nor dropped.
unsafe fn handle_fold<T, U: Encode>(fold: &Fold, action: FoldAction) -> Outcome {
    let place =
        if fits_word::<U>() { (&raw const fold.operand).cast() } else { fold.operand as *const U };
    // SAFETY: `reduce` made these fields from these types, and an operand is applied or dropped once.
    unsafe {
        let take =
            || if fits_word::<U>() { place.read() } else { *Box::from_raw(place.cast_mut()) };
        match action {
            FoldAction::Put(writer) => writer.put(&*place),
            FoldAction::Drop => drop(take()),
            FoldAction::Apply => {
                let operation = mem::transmute::<usize, fn(&mut T, U) -> Outcome>(fold.operation);
                operation((*(fold.target as *const Var<T>)).get_mut(), take())?;
            }
        }
    }
    Ok(())
}

/// A variable that a loop reduces into.
pub trait Reduced {
    /// Its address, which identifies it in a fold.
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
