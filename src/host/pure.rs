//! A pure puppet: it runs to completion on any thread, with names of its own.

use super::puppet::Puppet;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::ops::start::Start;
use crate::store::{Names, Slot};
use crate::system::sync::lock;
use crate::value::{Element, FieldRef, Flat, MAX_RANK, Shaped};
use std::sync::{Mutex, MutexGuard};

/// A puppet that runs beside other work, but not beside itself.
pub struct PurePuppet {
    /// The puppet, which only this wrapper resumes.
    pub puppet: Puppet,
    names: Mutex<Option<Box<Names>>>,
}

// SAFETY: the names point only into themselves, and are behind the lock.
unsafe impl Sync for PurePuppet {}

/// One run of a pure puppet.
pub struct PureRun {
    owner: &'static PurePuppet,
    names: MutexGuard<'static, Option<Box<Names>>>,
}

impl PurePuppet {
    /// Wraps `puppet`.
    pub const fn new(puppet: Puppet) -> Self {
        Self { puppet, names: Mutex::new(None) }
    }

    /// Waits until the puppet is free, and begins a run with no names saved.
    pub fn begin(&'static self) -> PureRun {
        let mut run = PureRun { owner: self, names: lock(&self.names) };
        run.names().clear();
        run
    }
}

impl PureRun {
    fn names(&mut self) -> &mut Names {
        self.names.get_or_insert_with(|| Box::new(Names::new(&[])))
    }

    /// One of the puppet's own values.
    pub fn slot(&mut self, name: &str) -> &Slot {
        self.names().slot(name.as_bytes())
    }

    /// Lets the puppet read `items` in place.
    ///
    /// # Safety
    /// They stay as they are until the run is dropped.
    pub unsafe fn lend<T: Element>(&mut self, name: &str, items: &[T]) {
        let owner = &self.owner.puppet.owner;
        self.slot(name).lend(&Flat::of(items), owner);
    }

    /// As [`Self::lend`], for `items` that are the cells of `field`, which has `dimensions`. The
    /// puppet gets a copy of one that has a place.
    ///
    /// # Safety
    /// They stay as they are until the run is dropped.
    pub unsafe fn lend_shaped<T: Element>(
        &mut self,
        name: &str,
        items: &[T],
        field: &FieldRef,
        dimensions: usize,
    ) {
        let owner = &self.owner.puppet.owner;
        match field.layout() {
            Some(layout) => {
                self.slot(name).set_shaped(Shaped::placed(items.to_vec(), dimensions, *layout))
            }
            None => {
                let cells = &field.blocks[0].cells;
                self.slot(name).lend::<MAX_RANK>(&cells.packed_at(items.as_ptr() as usize), owner)
            }
        }
    }

    /// Runs the puppet to its end, and returns its code.
    pub fn run(&mut self, tested: bool, start: impl FnOnce(&mut Start) -> Outcome) -> Outcome<i32> {
        let puppet = &self.owner.puppet;
        puppet.names.set(self.names());
        puppet.resume(tested, start)?;
        if puppet.is_suspended() {
            puppet.abandon()?;
            return Err(puppet.blame(Failure::new("it is declared pure, so it may not yield")));
        }
        Ok(puppet.status())
    }

    /// Reads what the puppet has saved, naming it if that fails.
    pub fn result<T>(&mut self, name: &str, read: impl FnOnce(&Slot) -> Outcome<T>) -> Outcome<T> {
        read(self.slot(name)).map_err(|failure| self.owner.puppet.blame(failure))
    }
}
