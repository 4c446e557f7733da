//! `choice` and `retry`: try, and on failure put the variables back.

use super::elements::Elements;
use super::var::{Reduced, Var};
use crate::failure::Outcome;
use crate::log::Sink;
use crate::store::Slot;
use crate::sync::lock;
use std::cell::Cell;
use std::ops::Range;
use std::sync::Mutex;

/// What it takes to undo one attempt.
#[derive(Default)]
pub struct Undo<'a>(Mutex<Vec<Box<dyn FnOnce() + Send + 'a>>>);

impl<'a> Undo<'a> {
    /// Remembers a variable's value.
    pub fn keep<T: Clone + Send + Sync>(&self, variable: &'a Var<T>) {
        // Operands that wait in a log are undone by dropping them.
        if !variable.deferred().get() {
            let value = variable.peek().cloned();
            lock(&self.0).push(Box::new(move || *variable.cell() = value));
        }
    }

    /// Remembers a value that a flow was lent.
    pub fn keep_lent<T: Clone + Send + Sync>(&self, variable: &'a Var<&mut T>) {
        let value = T::clone(variable.get());
        lock(&self.0).push(Box::new(move || **variable.get_mut() = value));
    }

    /// Remembers some elements. What is out of range will not be written.
    pub fn keep_section<A>(&self, variable: &'a Var<A>, range: Range<i64>)
    where
        A: Elements<Item: Clone + Send> + Send + Sync,
    {
        if let Ok(items) = variable.section(range.clone()).map(<[_]>::to_vec) {
            lock(&self.0).push(Box::new(move || {
                if let Ok(section) = variable.section_mut(range) {
                    section.clone_from_slice(&items);
                }
            }));
        }
    }

    /// Remembers a value that is shared with puppets.
    pub fn keep_slot(&self, slot: &'a Slot) {
        let kept = slot.keep();
        lock(&self.0).push(Box::new(move || slot.restore(kept)));
    }
}

thread_local! {
    static CATCHING: Cell<u32> = const { Cell::new(0) };
}

/// Whether this thread is in a `choice` or a `retry`.
#[cfg(feature = "mpi")]
pub(crate) fn is_catching() -> bool {
    CATCHING.get() > 0
}

/// Runs `body` with 0, 1, … until it succeeds, `count` times at most.
pub fn attempt<'a>(count: u32, mut body: impl FnMut(u32, &Undo<'a>) -> Outcome) -> Outcome {
    let (sink, mut outcome) = (Sink::current(), Ok(()));
    CATCHING.set(CATCHING.get() + 1);
    for number in 0..count {
        let (undo, folds) = (Undo::default(), sink.folds());
        outcome = body(number, &undo);
        let Err(failure) = &outcome else { break };
        lock(&undo.0).drain(..).rev().for_each(|restore| restore());
        sink.keep_folds(folds);
        crate::status::debug(format_args!("attempt {} of {count} failed: {failure}", number + 1));
    }
    CATCHING.set(CATCHING.get() - 1);
    outcome.map_err(|failure| failure.within(format_args!("all {count} attempts failed, the last")))
}
