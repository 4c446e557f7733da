//! One name in the store, which holds a value or a queue of them.

use super::array::Array;
use super::lease::Owner;
use super::mirror::Mirror;
use super::value::Value;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{Block, Descriptor, Element, ElementType, FieldRef, Flat, Index, Scalar};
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
        let latest = match (queue.as_mut().and_then(|queue| queue.items.back_mut()), value) {
            (Some(Queued::Array(array)), _) | (None, Value::Array(array)) => array,
            _ => return,
        };
        if latest.descriptor().address == address && latest.is_live() {
            // SAFETY: the array's lease holds, so its memory has not been freed yet.
            let mirror = unsafe { Mirror::of_temporary(&self.name, latest.descriptor(), owner) };
            *latest = Array::mirrored(mirror);
        }
    }

    /// Takes out the array that the next save would overwrite, so that its memory can be reused.
    pub(crate) fn take_spare(&self) -> Option<Box<Array>> {
        if self.is_queue() {
            return None;
        }
        match std::mem::take(&mut self.state_mut().value) {
            Value::Array(array) => Some(array),
            _ => None,
        }
    }

    /// Notes that the stream that fills this slot has ended.
    #[cfg(feature = "mpi")]
    pub(crate) fn mark_stale(&self) {
        match self.state_mut() {
            SlotState { value: Value::Array(array), queue: None } => array.is_stale = true,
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

    /// Reads an array, in place unless it is strided.
    pub fn view<T: Element>(&self) -> Outcome<Cow<'_, [T]>> {
        self.value().array(&self.name)?.view(&self.name)
    }

    /// Borrows an array or this rank's blocks of a field, in place. A slot in which nothing has been
    /// saved has no blocks, since a rank need not have any.
    pub fn field<T: Element>(&self) -> Outcome<FieldRef<'_>> {
        let mut field = FieldRef { name: &self.name, grid: None, blocks: Vec::new() };
        if !matches!(self.value(), Value::Missing) {
            let array = self.value().array(&self.name)?;
            array.expect(&self.name, T::TYPE)?;
            let cells = *array.live(&self.name)?;
            field.blocks.push(Block { cells, start: Index::filled(cells.dimensions().len(), 0) });
        }
        Ok(field)
    }

    /// The number of elements in an array.
    pub fn length(&self) -> Outcome<i64> {
        Ok(self.value().array(&self.name)?.descriptor().count() as i64)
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

    /// Saves a copy of what `source` holds. An array reuses the memory of the previous copy.
    pub fn copy_from(&self, source: &Slot) {
        let copy = match source.value() {
            Value::Missing => Value::Missing,
            Value::Scalar(element_type, word) => Value::Scalar(*element_type, *word),
            Value::Text(text) => Value::Text(text.clone()),
            Value::Unreadable(failure) => Value::Unreadable(failure.clone()),
            Value::Array(array) => match array.live(&source.name) {
                Ok(original) => {
                    let spare = self.take_spare();
                    let spare = spare.filter(|own| own.descriptor().address != original.address);
                    // SAFETY: the original is alive, and a spare at its address was just dropped.
                    let mut copy = unsafe {
                        match original.dimensions() {
                            // This is quicker, since it needs no loops over dimensions.
                            [_] => Array::copied(&original.flattened(), spare),
                            _ => Array::copied(original, spare),
                        }
                    };
                    copy.is_stale = array.is_stale;
                    Value::Array(copy)
                }
                Err(failure) => Value::Unreadable(failure),
            },
        };
        self.save(copy);
    }

    /// Exchanges the two values. A pipe uses this to show a puppet the values of the item that it works on.
    pub fn swap(&self, other: &Slot) {
        std::mem::swap(&mut self.state_mut().value, &mut other.state_mut().value);
    }

    /// Replaces a puppet's array by a copy of it.
    pub fn detach(&self) {
        if matches!(self.value(), Value::Array(array) if array.belongs_to_puppet()) {
            let lent = Slot::named(self.name.clone());
            lent.swap(self);
            self.copy_from(&lent);
        }
    }

    /// Takes a snapshot for [`Slot::restore`]: a copy of the value, and where a puppet's array lies.
    pub(crate) fn keep(&self) -> (Slot, Option<Flat>) {
        let copy = Slot::named(self.name.clone());
        copy.copy_from(self);
        (copy, self.puppet_array())
    }

    /// Goes back to a snapshot. If the slot still holds the same array of a puppet, the elements are
    /// restored in that puppet's memory.
    pub(crate) fn restore(&self, (copy, original): (Slot, Option<Flat>)) {
        match (copy.value(), original) {
            (Value::Array(kept), Some(original)) if Some(original) == self.puppet_array() => {
                // SAFETY: the original is still alive, and `kept` is a separate packed copy of it.
                unsafe { original.unpack_from(kept.descriptor().address) };
            }
            _ => self.state_mut().value = copy.state.into_inner().value,
        }
    }

    /// The elements of the array, if it is a puppet's and is alive.
    fn puppet_array(&self) -> Option<Flat> {
        match self.value() {
            Value::Array(array) if array.belongs_to_puppet() && array.is_live() => {
                Some(array.descriptor().flattened())
            }
            _ => None,
        }
    }
}
