//! One name in the store: a value, or a queue of them.

use super::array::Array;
use super::layout::Layout;
use super::lease::Owner;
use super::mirror::Mirror;
use super::value::Value;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{Kind, Scalar};
use std::borrow::Cow;
use std::cell::UnsafeCell;
use std::collections::VecDeque;

/// A value that puppets can load and save.
pub struct Slot {
    name: Cow<'static, str>,
    state: UnsafeCell<State>,
}

struct State {
    /// The value; of a queue, the one popped last.
    value: Value,
    queue: Option<Box<Queue>>,
}

#[derive(Default)]
struct Queue {
    items: VecDeque<Queued>,
    /// Popped values that own memory: a puppet's threads may use it until the next such value is pushed.
    popped: Vec<Value>,
}

fn owns_memory(value: &Value) -> bool {
    match value {
        Value::Array(array) => array.is_owned(),
        other => matches!(other, Value::Text(_)),
    }
}

/// A value in a queue. Most are numbers, which need a sixth of a value's room.
enum Queued {
    Scalar(Kind, u64),
    Other(Box<Value>),
}

// SAFETY: the contract of `Slot::new`.
unsafe impl Sync for Slot {}

impl Slot {
    /// An empty slot.
    ///
    /// # Safety
    /// Nothing uses the slot, or what it has lent out, while something changes it.
    /// The plan orders statements so, and runs no puppet beside a statement that uses a slot.
    pub const unsafe fn new(name: &'static str) -> Self {
        Self::named(Cow::Borrowed(name))
    }

    pub(super) const fn named(name: Cow<'static, str>) -> Self {
        Self { name, state: UnsafeCell::new(State { value: Value::Missing, queue: None }) }
    }

    #[inline(always)]
    pub(crate) fn name(&self) -> &str {
        &self.name
    }

    #[inline(always)]
    fn state(&self) -> &State {
        // SAFETY: the contract of `new`.
        unsafe { &*self.state.get() }
    }

    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    fn state_mut(&self) -> &mut State {
        // SAFETY: the contract of `new`.
        unsafe { &mut *self.state.get() }
    }

    /// The value, without popping.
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
        *self.state_mut() = State { value: Value::Missing, queue: None };
    }

    /// A slot with all that this one has held.
    pub(super) fn take(&self) -> Slot {
        let taken = Slot::named(Cow::Borrowed(""));
        std::mem::swap(self.state_mut(), taken.state_mut());
        taken
    }

    pub(super) fn put_back(&self, taken: Slot) {
        *self.state_mut() = taken.state.into_inner();
    }

    pub(crate) fn save(&self, value: Value) {
        let state = self.state_mut();
        match &mut state.queue {
            None => state.value = value,
            Some(queue) => {
                if owns_memory(&value) {
                    queue.popped.clear();
                }
                queue.items.push_back(match value {
                    Value::Scalar(kind, word) => Queued::Scalar(kind, word),
                    other => Queued::Other(other.into()),
                });
            }
        }
    }

    #[inline(always)]
    pub(crate) fn save_scalar(&self, kind: Kind, word: u64) {
        match self.state_mut() {
            State { value: Value::Scalar(k, w), queue: None } => (*k, *w) = (kind, word),
            _ => self.save(Value::Scalar(kind, word)),
        }
    }

    #[inline(always)]
    pub(crate) fn lend(&self, layout: Layout, owner: &'static Owner) {
        if let State { value: Value::Array(array), queue: None } = self.state_mut()
            && array.renew(layout, owner)
        {
            return;
        }
        self.save(Value::Array(Array::lent(layout, owner)));
    }

    /// The array that was saved last.
    fn latest(&self) -> Option<&mut Array> {
        let State { value, queue } = self.state_mut();
        let last = match queue.as_mut().and_then(|queue| queue.items.back_mut()) {
            Some(Queued::Other(last)) => last,
            _ => value,
        };
        if let Value::Array(array) = last { Some(array) } else { None }
    }

    /// Gives extents to the array that was saved last.
    pub(crate) fn set_shape(&self, shape: &[usize]) {
        self.latest().into_iter().for_each(|array| array.shape.extend_from_slice(shape));
    }

    /// Copies the array that was saved last, if it is a temporary that `owner` has lent from `address`.
    pub(crate) fn keep_temporary(&self, address: usize, owner: &'static Owner) {
        let is_it = |array: &&mut Array| array.layout.address == address && array.is_live();
        if let Some(array) = self.latest().filter(is_it) {
            let Layout { count, stride, .. } = array.layout;
            // SAFETY: the lease holds, and the layout has this one dimension.
            let mirror = unsafe {
                Mirror::of_temporary(&self.name, array.layout, &[(count, stride)], owner)
            };
            let shape = std::mem::take(&mut array.shape);
            *array = Array::mirrored(mirror);
            array.shape = shape;
        }
    }

    /// The array that the next save would overwrite, for its memory.
    pub(crate) fn take_spare(&self) -> Option<Array> {
        let state = self.state_mut();
        state.queue.is_none().then(|| std::mem::take(&mut state.value).into_array())?
    }

    /// The stream that fills it has ended.
    #[cfg(feature = "mpi")]
    pub(crate) fn mark_stale(&self) {
        match self.state_mut() {
            State { value: Value::Array(array), queue: None } => array.stale = true,
            State { value: value @ Value::Missing, queue: None } => {
                *value = Value::Unreadable(Failure::new(format_args!(
                    "the stream ended before any `{}` arrived",
                    self.name
                )));
            }
            _ => {}
        }
    }

    /// The value, or the front of the queue, which it pops.
    #[inline(always)]
    pub(crate) fn load(&self) -> Outcome<&Value> {
        if self.is_queue() {
            self.pop()?;
        }
        Ok(self.value())
    }

    /// Moves the front of the queue to where the typed reads find it.
    pub fn pop(&self) -> Outcome<&Self> {
        let state = self.state_mut();
        let queue = state.queue.as_mut().ok_or_else(|| self.not_a_queue())?;
        let front = match queue.items.pop_front() {
            Some(Queued::Scalar(kind, word)) => Value::Scalar(kind, word),
            Some(Queued::Other(value)) => *value,
            None => bail!("the queue `{}` is empty", self.name),
        };
        queue.popped.extend(Some(std::mem::replace(&mut state.value, front)).filter(owns_memory));
        Ok(self)
    }

    /// Makes this name a queue, unless it is one.
    pub fn create_queue(&self) {
        self.state_mut().queue.get_or_insert_default();
    }

    /// This slot, if it is a queue.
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

    /// This slot, for a `move` closure to capture.
    pub fn by_ref(&self) -> &Self {
        self
    }

    /// Reads a scalar.
    #[inline]
    pub fn get<T: Scalar>(&self) -> Outcome<T> {
        self.value().scalar(&self.name, T::KIND).map(T::from_word)
    }

    /// Reads a string.
    pub fn text(&self) -> Outcome<&str> {
        str::from_utf8(self.value().text(&self.name)?)
            .map_err(|_| Failure::new(format_args!("the string `{}` is not UTF-8", self.name)))
    }

    /// Reads an array, in place unless it is strided.
    pub fn view<T: Scalar>(&self) -> Outcome<Cow<'_, [T]>> {
        self.value().array(&self.name)?.view(&self.name)
    }

    /// The length of an array.
    pub fn length(&self) -> Outcome<i64> {
        Ok(self.value().array(&self.name)?.layout.count as i64)
    }

    /// Saves a scalar.
    #[inline]
    pub fn set<T: Scalar>(&self, value: T) {
        self.save_scalar(T::KIND, value.to_word());
    }

    /// Saves a string.
    pub fn set_text(&self, text: String) {
        self.save(Value::Text(text.into_bytes()));
    }

    /// Saves an array, which the slot then owns.
    pub fn set_array<T: Scalar>(&self, items: Vec<T>) {
        self.save(Value::Array(Array::owned(items)));
    }

    /// Takes a copy of what `source` holds, in the memory of the last copy.
    pub fn copy_from(&self, source: &Slot) {
        let copy = match source.value() {
            Value::Missing => Value::Missing,
            Value::Scalar(kind, word) => Value::Scalar(*kind, *word),
            Value::Text(text) => Value::Text(text.clone()),
            Value::Unreadable(failure) => Value::Unreadable(failure.clone()),
            Value::Array(array) => match array.live(&source.name) {
                Ok(layout) => {
                    let spare = self.take_spare().filter(|x| x.layout.address != layout.address);
                    // SAFETY: the memory is live, and is not the spare's.
                    let mut copy = unsafe { Array::copied(&layout, spare) };
                    copy.shape.clone_from(&array.shape);
                    copy.stale = array.stale;
                    Value::Array(copy)
                }
                Err(failure) => Value::Unreadable(failure),
            },
        };
        self.save(copy);
    }

    /// Exchanges the two values: how a puppet in a pipe gets to see its own item's.
    pub fn swap(&self, other: &Slot) {
        std::mem::swap(&mut self.state_mut().value, &mut other.state_mut().value);
    }

    /// Replaces a puppet's array by a copy of it.
    pub fn detach(&self) {
        if matches!(self.value(), Value::Array(array) if array.is_puppets()) {
            let lent = Slot::named(self.name.clone());
            lent.swap(self);
            self.copy_from(&lent);
        }
    }

    /// A copy for [`Slot::restore`].
    pub(crate) fn keep(&self) -> (Slot, Option<Layout>) {
        let copy = Slot::named(self.name.clone());
        copy.copy_from(self);
        (copy, self.lent())
    }

    /// Goes back to what was kept: in a puppet's own array, if the slot still has that.
    pub(crate) fn restore(&self, (copy, lent): (Slot, Option<Layout>)) {
        match (copy.value(), lent) {
            // SAFETY: the same live array that was copied.
            (Value::Array(kept), Some(layout)) if lent == self.lent() => unsafe {
                kept.layout.copy_to(&layout);
            },
            _ => self.state_mut().value = copy.state.into_inner().value,
        }
    }

    fn lent(&self) -> Option<Layout> {
        match self.value() {
            Value::Array(array) if array.is_puppets() && array.is_live() => Some(array.layout),
            _ => None,
        }
    }
}
