//! One name in the store, which holds a value or a queue of them.

use super::array::Array;
use super::blocks::Blocks;
use super::lease::Owner;
use super::mirror::Mirror;
use super::value::Value;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{Descriptor, Element, ElementType, Scalar};
use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::collections::VecDeque;

/// A value that puppets can load and save.
pub struct Slot {
    name: Cow<'static, str>,
    state: UnsafeCell<SlotState>,
}

struct SlotState {
    /// The value. For a queue, this is the one that was popped last.
    value: Value,
    queue: Option<Box<Queue>>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Queued>,
    /// Popped values that own memory. A puppet's threads may use it until the next such value is pushed.
    popped: Vec<Value>,
}

fn owns_memory(value: &Value) -> bool {
    match value {
        Value::Array(array) => array.is_owned(),
        Value::Blocks(blocks) => blocks.owns_memory(),
        other => matches!(other, Value::Text(_)),
    }
}

/// A value in a queue. It takes half the room of a [`Value`], which matters for long queues of numbers.
enum Queued {
    Scalar(ElementType, u64),
    Array(Box<Array>),
    Other(Box<Value>),
}

// SAFETY: whoever makes a slot guarantees that no thread uses it while another changes it.
unsafe impl Sync for Slot {}

impl Slot {
    /// An empty slot.
    ///
    /// # Safety
    /// Nothing uses the slot, or a reference that it has returned, while something changes it.
    /// The schedule orders statements so, and runs no puppet beside a statement that uses a slot.
    pub const unsafe fn new(name: &'static str) -> Self {
        Self::named(Cow::Borrowed(name))
    }

    pub(super) const fn named(name: Cow<'static, str>) -> Self {
        Self { name, state: UnsafeCell::new(SlotState { value: Value::Missing, queue: None }) }
    }

    /// An empty slot with the same name.
    pub(super) fn namesake(&self) -> Self {
        Self::named(self.name.clone())
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    #[inline(always)]
    fn state(&self) -> &SlotState {
        // SAFETY: nothing changes a slot while it is read, as `new` requires.
        unsafe { &*self.state.get() }
    }

    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    fn state_mut(&self) -> &mut SlotState {
        // SAFETY: nothing else uses a slot while it is changed, as `new` requires.
        unsafe { &mut *self.state.get() }
    }

    /// The value. This does not pop a queue.
    #[inline(always)]
    pub(crate) fn value(&self) -> &Value {
        &self.state().value
    }

    /// The value, if it is a field or has several strides. The caller counts as changing the slot.
    pub(super) fn blocks_mut(&self) -> Option<&mut Blocks> {
        match &mut self.state_mut().value {
            Value::Blocks(blocks) => Some(blocks),
            _ => None,
        }
    }

    pub(crate) fn exists(&self) -> bool {
        self.is_queue() || !matches!(self.value(), Value::Missing | Value::Unreadable(_))
    }

    #[inline(always)]
    pub(crate) fn is_queue(&self) -> bool {
        self.state().queue.is_some()
    }

    pub(crate) fn clear(&self) {
        *self.state_mut() = SlotState { value: Value::Missing, queue: None };
    }

    /// Moves the contents into a new slot, and leaves this one empty.
    pub(super) fn take(&self) -> Slot {
        let taken = Slot::named(Cow::Borrowed(""));
        std::mem::swap(self.state_mut(), taken.state_mut());
        taken
    }

    pub(super) fn put_back(&self, taken: Slot) {
        *self.state_mut() = taken.state.into_inner();
    }

    /// Replaces the value, or pushes onto the queue.
    pub(crate) fn save(&self, value: Value) {
        let state = self.state_mut();
        match &mut state.queue {
            None => state.value = value,
            Some(queue) => {
                if owns_memory(&value) {
                    queue.popped.clear();
                }
                queue.items.push_back(match value {
                    Value::Scalar(element_type, word) => Queued::Scalar(element_type, word),
                    Value::Array(array) => Queued::Array(array),
                    other => Queued::Other(other.into()),
                });
            }
        }
    }

    #[inline(always)]
    pub(crate) fn save_scalar(&self, element_type: ElementType, word: u64) {
        match self.state_mut() {
            SlotState { value: Value::Scalar(saved_type, saved_word), queue: None } => {
                *saved_type = element_type;
                *saved_word = word;
            }
            _ => self.save(Value::Scalar(element_type, word)),
        }
    }

    /// Saves an array that stays in the memory of `owner`. It must have one dimension or be dense.
    #[inline(always)]
    pub(crate) fn lend<const N: usize>(&self, descriptor: &Descriptor<N>, owner: &'static Owner) {
        if !self.renew(descriptor, owner) {
            // Passing a copy lets the compiler keep the original in registers for `renew`.
            self.save(Value::Array(Array::lent(&{ *descriptor }, owner)));
        }
    }

    /// Does what [`Self::lend`] does if this slot already holds the same loan, and returns whether it did.
    #[inline(always)]
    pub(crate) fn renew<const N: usize>(&self, descriptor: &Descriptor<N>, owner: &Owner) -> bool {
        match self.state_mut() {
            SlotState { value: Value::Array(array), queue: None } => array.renew(descriptor, owner),
            _ => false,
        }
    }

    /// Replaces the array that was saved last by a copy, if it was lent from `address`, which `owner`
    /// is about to free.
    pub(crate) fn keep_temporary(&self, address: usize, owner: &'static Owner) {
        let SlotState { value, queue } = self.state_mut();
        let keep = |array: &mut Box<Array>| {
            if array.descriptor().address == address && array.is_live() {
                // SAFETY: the array's lease holds, so its memory has not been freed yet.
                let mirror = unsafe { Mirror::of_temporary(&self.name, array.descriptor(), owner) };
                *array = Array::mirrored(mirror);
            }
        };
        match queue.as_mut().and_then(|queue| queue.items.back_mut()) {
            Some(Queued::Array(array)) => keep(array),
            Some(Queued::Other(value)) => value.arrays_mut().for_each(keep),
            Some(Queued::Scalar(..)) => {}
            None => value.arrays_mut().for_each(keep),
        }
    }

    /// Takes out the array that the next save would overwrite, so that its memory can be reused.
    pub(crate) fn take_spare(&self) -> Option<Box<Array>> {
        if self.is_queue() {
            return None;
        }
        match std::mem::take(&mut self.state_mut().value) {
            Value::Array(array) => Some(array),
            Value::Blocks(blocks) => blocks.into_first_array(),
            _ => None,
        }
    }

    /// As [`Self::take_spare`], but with the arrays of all blocks.
    pub(crate) fn take_spares(&self) -> impl Iterator<Item = Box<Array>> {
        let blocks = self.blocks_mut().filter(|_| !self.is_queue()).map(std::mem::take);
        blocks.into_iter().flat_map(Blocks::into_arrays).chain(self.take_spare())
    }

    /// Calls `visit` with each value of which a puppet may have loaded a packed copy.
    pub(super) fn for_loaded_blocks(&self, visit: impl Fn(&mut Blocks)) {
        let SlotState { value, queue } = self.state_mut();
        for value in queue.iter_mut().flat_map(|queue| &mut queue.popped).chain([value]) {
            if let Value::Blocks(blocks) = value {
                visit(blocks);
            }
        }
    }

    /// Notes that the stream that fills this slot has ended.
    #[cfg(feature = "mpi")]
    pub(crate) fn mark_stale(&self) {
        match self.state_mut() {
            SlotState { value: Value::Array(array), queue: None } => array.is_stale = true,
            SlotState { value: Value::Blocks(blocks), queue: None } => {
                blocks.arrays_mut().for_each(|array| array.is_stale = true);
            }
            SlotState { value: value @ Value::Missing, queue: None } => {
                *value = Value::Unreadable(Failure::new(format_args!(
                    "the stream ended before any `{}` arrived",
                    self.name
                )));
            }
            _ => {}
        }
    }

    /// Returns the value, or pops the front of the queue and returns that.
    #[inline(always)]
    pub(crate) fn load(&self) -> Outcome<&Value> {
        if self.is_queue() {
            self.pop()?;
        }
        Ok(self.value())
    }

    /// Pops the front of the queue, which [`Self::get`] and the other reads then return.
    pub fn pop(&self) -> Outcome<&Self> {
        let state = self.state_mut();
        let queue = state.queue.as_mut().ok_or_else(|| self.not_a_queue())?;
        let front = match queue.items.pop_front() {
            Some(Queued::Scalar(element_type, word)) => Value::Scalar(element_type, word),
            Some(Queued::Array(array)) => Value::Array(array),
            Some(Queued::Other(value)) => *value,
            None => bail!("the queue `{}` is empty", self.name),
        };
        let previous = std::mem::replace(&mut state.value, front);
        if owns_memory(&previous) {
            queue.popped.push(previous);
        }
        Ok(self)
    }

    /// Makes this name a queue, unless it is one.
    pub fn create_queue(&self) {
        self.state_mut().queue.get_or_insert_default();
    }

    /// Returns this slot, or fails if it is not a queue.
    pub fn queue(&self) -> Outcome<&Self> {
        self.queue_is_empty().map(|_| self)
    }

    /// Whether the queue is empty.
    pub fn queue_is_empty(&self) -> Outcome<bool> {
        Ok(self.state().queue.as_ref().ok_or_else(|| self.not_a_queue())?.items.is_empty())
    }

    fn not_a_queue(&self) -> Failure {
        Failure::new(format_args!("no queue named `{}` has been created", self.name))
    }

    /// Returns a reference, which a `move` closure can capture in place of the slot.
    pub fn by_ref(&self) -> &Self {
        self
    }

    /// Reads a scalar.
    #[inline]
    pub fn get<T: Scalar>(&self) -> Outcome<T> {
        self.value().scalar(&self.name, T::TYPE).map(T::from_word)
    }

    /// Reads a string.
    pub fn text(&self) -> Outcome<&str> {
        str::from_utf8(self.value().text(&self.name)?)
            .map_err(|_| Failure::new(format_args!("the string `{}` is not UTF-8", self.name)))
    }

    /// The number of elements in an array.
    pub fn length(&self) -> Outcome<i64> {
        let count = |array: &Array| array.descriptor().count() as i64;
        match self.value() {
            Value::Array(array) => Ok(count(array)),
            other => Ok(other.blocks(&self.name)?.arrays().map(count).sum()),
        }
    }

    /// Saves a scalar.
    #[inline]
    pub fn set<T: Scalar>(&self, value: T) {
        self.save_scalar(T::TYPE, value.to_word());
    }

    /// Saves a string.
    pub fn set_text(&self, text: String) {
        self.save(Value::Text(text.into_bytes()));
    }

    /// Saves an array, which the slot then owns.
    pub fn set_array<T: Element>(&self, items: Vec<T>) {
        self.save(Value::Array(Array::owned(items)));
    }

    /// Exchanges the two values. A pipe uses this to show a puppet the values of the item that it works on.
    pub fn swap(&self, other: &Slot) {
        std::mem::swap(&mut self.state_mut().value, &mut other.state_mut().value);
    }
}
