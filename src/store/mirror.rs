//! A packed copy of a Fortran temporary, which cannot be lent.
//!
//! The temporary is gone when its puppet is resumed, so a change to the copy is then refused.

use super::buffer::Buffer;
use super::lease::Owner;
use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use crate::value::Descriptor;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

pub struct Mirror {
    /// Describes the copy.
    pub descriptor: Descriptor,
    _memory: Buffer,
    name: String,
    owner: &'static Owner,
    is_watched: AtomicBool,
}

/// The mirrors that may be written, each with its earlier bytes.
static WATCHED: Mutex<Vec<(Arc<Mirror>, Vec<u8>)>> = Mutex::new(Vec::new());

impl Mirror {
    /// Copies elements that are about to be freed.
    ///
    /// # Safety
    /// `original` describes live memory.
    pub unsafe fn of_temporary<const N: usize>(
        name: &str,
        original: &Descriptor<N>,
        owner: &'static Owner,
    ) -> Self {
        owner.has_copies.store(true, Relaxed);
        let mut memory = Buffer::default();
        let descriptor: Descriptor = original.packed_at(memory.reserve(original.bytes()));
        for (number, row) in original.rows().enumerate() {
            // SAFETY: the caller guarantees that the row is alive, and the new buffer has room for all rows.
            unsafe { row.pack_into(descriptor.address + number * row.bytes()) };
        }
        let is_watched = AtomicBool::new(false);
        Self { descriptor, _memory: memory, name: name.into(), owner, is_watched }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the mirror owns this memory, and nothing writes it while it is compared or copied.
        unsafe { &*self.descriptor.flattened().memory() }
    }

    /// Remembers the present bytes, so that changes to them can be found.
    #[cold]
    pub(super) fn watch(self: &Arc<Self>) {
        if !self.is_watched.swap(true, Relaxed) {
            lock(&WATCHED).push((self.clone(), self.bytes().to_vec()));
        }
    }
}

/// Fails if a mirror of `owner`, which is about to be resumed, has been changed.
pub fn expect_unchanged(owner: &Owner) -> Outcome {
    let mut changed = None;
    lock(&WATCHED).retain_mut(|(mirror, before)| {
        if !std::ptr::eq(mirror.owner, owner) {
            return true;
        }
        if mirror.bytes() != before {
            before.copy_from_slice(mirror.bytes());
            changed = Some(mirror.name.clone());
        }
        // A puppet may write through its pointer for as long as the store keeps the mirror.
        Arc::strong_count(mirror) > 1
    });
    let Some(name) = changed else { return Ok(()) };
    bail!(
        "`{name}` has been written to, but it was saved as an expression or a component such as `p%x`, \
         which that cannot change; save an array variable, or write to a copy"
    )
}
