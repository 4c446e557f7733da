//! `choice` and `retry`: try, and on failure put the variables back.

use super::cells::Cells;
use super::elements::Elements;
use super::pool::in_order;
use super::var::{Reduced, Var};
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{self, Log, Sink};
use crate::store::Slot;
use crate::system::sync::lock;
use crate::value::Region;
use std::ops::Range;
use std::sync::Mutex;

/// The actions that undo one attempt, oldest first.
#[derive(Default)]
pub struct Undo<'a>(Mutex<Vec<Box<dyn FnOnce() + Send + 'a>>>);

impl<'a> Undo<'a> {
    fn restore(&self) {
        lock(&self.0).drain(..).rev().for_each(|restore| restore());
    }

    /// Remembers a variable's value.
    pub fn keep<T: Clone + Send + Sync>(&self, variable: &'a Var<T>) {
        // Operands that wait in a log are undone by dropping them.
        if !variable.deferred().get() {
            let value = variable.peek().cloned();
            lock(&self.0).push(Box::new(move || *variable.cell() = value));
        }
    }

    /// Remembers a value that a flow was passed by reference.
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

    /// Remembers some elements of a shaped array. What is out of range will not be written.
    pub fn keep_cells<A: Cells + Send + Sync>(&self, variable: &'a Var<A>, region: Region) {
        let rows = move || region.rows(*variable.get().extents());
        let kept = rows().filter_map(|row| variable.section(row).ok());
        let items: Vec<_> = kept.flatten().copied().collect();
        lock(&self.0).push(Box::new(move || {
            let sections = rows().filter_map(|row| variable.section_mut(row).ok());
            sections.flatten().zip(items).for_each(|(element, item)| *element = item);
        }));
    }

    /// Remembers a value that is shared with puppets.
    pub fn keep_slot(&self, slot: &'a Slot) {
        let kept = slot.keep();
        lock(&self.0).push(Box::new(move || slot.restore(kept)));
    }
}

/// Runs `body` with 0, 1, … until it succeeds, `count` times at most.
pub fn attempt<'a>(count: u32, mut body: impl FnMut(u32, &Undo<'a>) -> Outcome) -> Outcome {
    let sink = Sink::current();
    let mut outcome = Ok(());
    for number in 0..count {
        let undo = Undo::default();
        outcome = sink.tentatively(|| ordered_output::catching_if(true, || body(number, &undo)));
        let Err(failure) = &outcome else { break };
        undo.restore();
        crate::diagnostics::status::debug(format_args!(
            "attempt {} of {count} failed: {failure}",
            number + 1
        ));
    }
    outcome.map_err(|failure| failure.within(format_args!("all {count} attempts failed, the last")))
}

/// Runs a loop whose items have no global effect, and reduce inside a `choice`. A deferred fold
/// overflows too late for that `choice`, so the loop is then undone and run again in order.
pub fn repeatable<'a>(mut run: impl FnMut(&Undo<'a>) -> Outcome) -> Outcome {
    let undo = Undo::default();
    match Log::skipping(0, || run(&undo)) {
        (Err(failure), shown) if failure.is_catchable() => {
            undo.restore();
            Log::skipping(shown, || in_order(|| run(&undo))).0
        }
        (outcome, _) => outcome,
    }
}
