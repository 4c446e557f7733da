//! A packed copy of a Fortran array that cannot be lent: a section with several strides, or a temporary.
//!
//! When the puppet that saved it is resumed, the elements that others have changed are written back
//! to the section. A temporary is gone by then, so a change to it is refused.

use super::buffer::Buffer;
use super::lease::{Lease, Owner};
use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use crate::value::Descriptor;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// The most dimensions that Fortran allows.
pub const MAX_FORTRAN_RANK: usize = 15;

pub struct Mirror {
    /// Describes the copy.
    pub descriptor: Descriptor,
    _memory: Buffer,
    name: String,
    owner: &'static Owner,
    /// The original elements, unless they were a temporary.
    section: Option<(Descriptor<MAX_FORTRAN_RANK>, Lease)>,
    is_watched: AtomicBool,
}

/// The mirrors that may be written, each with its earlier bytes. Only the elements that differ from
/// those are written back, since the original may also have been written under another name.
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
        Self { descriptor, _memory: memory, name: name.into(), owner, section: None, is_watched }
    }

    /// Copies a section of a variable, to which changes are then written back.
    ///
    /// # Safety
    /// `original` describes live memory, which stays writable until its lease ends.
    pub unsafe fn of_section<const N: usize>(
        name: &str,
        original: &Descriptor<N>,
        owner: &'static Owner,
    ) -> Self {
        let section = Some((original.resized(), Lease::on(original.address, owner)));
        // SAFETY: the caller guarantees that `original` is alive.
        Self { section, ..unsafe { Self::of_temporary(name, original, owner) } }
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

    /// Writes back the elements that differ from `before`, and brings that up to date.
    fn write_back(&self, before: &mut [u8]) -> Outcome {
        let now = self.bytes();
        if now == before {
            return Ok(());
        }
        let Some((section, lease)) = &self.section else {
            before.copy_from_slice(now);
            bail!(
                "`{}` has been written to, but it was saved as an expression or a component such as `p%x`, \
                 which that cannot change; save an array variable, or write to a copy",
                self.name
            );
        };
        // If the variable is gone, nothing can miss the change.
        if lease.holds() {
            let size = section.element_size;
            let mut copies = now.chunks_exact(size).zip(before.chunks_exact(size));
            for row in section.rows() {
                for (index, (new, old)) in (0..row.count()).zip(&mut copies) {
                    if new != old {
                        // SAFETY: the section's lease holds, and `new` is one element of the separate copy.
                        unsafe { row.part(index..index + 1).unpack_from(new.as_ptr() as usize) };
                    }
                }
            }
        }
        before.copy_from_slice(now);
        Ok(())
    }
}

/// Writes back the changes to the mirrors of `owner`, which is about to be resumed.
pub fn write_back(owner: &Owner) -> Outcome {
    let mut watched = lock(&WATCHED);
    let mut outcome = Ok(());
    watched.retain_mut(|(mirror, before)| {
        if !std::ptr::eq(mirror.owner, owner) {
            return true;
        }
        if let Err(failure) = mirror.write_back(before) {
            outcome = Err(failure);
        }
        // A puppet may write through its pointer for as long as the store keeps the mirror.
        Arc::strong_count(mirror) > 1
    });
    outcome
}
