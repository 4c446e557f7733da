//! A packed copy of a Fortran array that cannot be lent: a section with several strides, or a temporary.
//!
//! When the puppet that saved it is resumed, the elements that others have changed go back to the
//! section. A temporary is gone by then, so a change to it is refused.

use super::layout::{Buffer, Layout};
use super::lease::{Lease, Owner};
use crate::diagnostics::failure::{Outcome, bail};
use crate::system::sync::lock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

/// An extent, and a stride in bytes. The first dimension is the fastest.
pub type Dimension = (usize, usize);

pub struct Mirror {
    /// Of the copy.
    pub layout: Layout,
    _memory: Buffer,
    name: String,
    owner: &'static Owner,
    section: Option<Section>,
    is_watched: AtomicBool,
}

struct Section {
    first: Layout,
    dimensions: Vec<Dimension>,
    lease: Lease,
}

/// The mirrors that may be written, each with what it held before. Only changes go back, since the
/// same elements may also be written under another name.
static WATCHED: Mutex<Vec<(Arc<Mirror>, Vec<u8>)>> = Mutex::new(Vec::new());
static ANY_IS_WATCHED: AtomicBool = AtomicBool::new(false);

/// The runs along the first dimension of the array that starts at `first`, each with its first index.
fn runs(first: Layout, dimensions: &[Dimension]) -> impl Iterator<Item = (usize, Layout)> {
    let (count, stride) = dimensions[0];
    (0..first.count.checked_div(count).unwrap_or(0)).map(move |run| {
        let step = |(rest, address): (usize, usize), &(extent, stride): &Dimension| {
            (rest / extent, address.wrapping_add((rest % extent).wrapping_mul(stride)))
        };
        let (_, address) = dimensions[1..].iter().fold((run, first.address), step);
        (run * count, Layout { address, count, stride, ..first })
    })
}

impl Mirror {
    /// # Safety
    /// `dimensions`, of which there is at least one, describe the live elements that `first` starts and counts.
    pub unsafe fn of_temporary(
        name: &str,
        first: Layout,
        dimensions: &[Dimension],
        owner: &'static Owner,
    ) -> Self {
        let mut memory = Buffer::default();
        let layout = first.packed_at(memory.reserve(first.bytes()));
        for (start, run) in runs(first, dimensions) {
            // SAFETY: the caller's promise, and the buffer has room for all runs.
            unsafe { run.copy_to(&layout.part(start..start + run.count)) };
        }
        let is_watched = AtomicBool::new(false);
        Self { layout, _memory: memory, name: name.into(), owner, section: None, is_watched }
    }

    /// # Safety
    /// As for [`Mirror::of_temporary`].
    pub unsafe fn of_section(
        name: &str,
        first: Layout,
        dimensions: &[Dimension],
        owner: &'static Owner,
    ) -> Self {
        let lease = Lease::on(first.address, owner);
        let section = Some(Section { first, dimensions: dimensions.into(), lease });
        // SAFETY: the caller's promise.
        Self { section, ..unsafe { Self::of_temporary(name, first, dimensions, owner) } }
    }

    fn bytes(&self) -> &[u8] {
        // SAFETY: the buffer's own bytes, which nothing writes while they are compared or copied.
        unsafe { std::slice::from_raw_parts(self.layout.address as *const u8, self.layout.bytes()) }
    }

    #[cold]
    pub(super) fn watch(self: &Arc<Self>) {
        if !self.is_watched.swap(true, Relaxed) {
            lock(&WATCHED).push((self.clone(), self.bytes().to_vec()));
            ANY_IS_WATCHED.store(true, Relaxed);
        }
    }

    fn write_back(&self, before: &mut [u8]) -> Outcome {
        let (now, size) = (self.bytes(), self.layout.size);
        if now == before {
            return Ok(());
        }
        let Some(Section { first, dimensions, lease }) = &self.section else {
            before.copy_from_slice(now);
            bail!(
                "`{}` has been written to, but it was saved as an expression or a component such as `p%x`, \
                 which that cannot change; save an array variable, or write to a copy",
                self.name
            );
        };
        // A variable that is gone has no use for the change.
        for (start, run) in runs(*first, dimensions).filter(|_| lease.holds()) {
            for index in 0..run.count {
                let bytes = (start + index) * size..(start + index + 1) * size;
                if now[bytes.clone()] != before[bytes.clone()] {
                    let element = run.part(index..index + 1).address as *mut u8;
                    // SAFETY: an element of the section, whose lease holds.
                    unsafe { element.copy_from_nonoverlapping(now[bytes].as_ptr(), size) };
                }
            }
        }
        before.copy_from_slice(now);
        Ok(())
    }
}

/// Gives `owner`, which is about to go on, the changes to its mirrors.
#[inline(always)]
pub fn write_back(owner: &Owner) -> Outcome {
    #[cold]
    fn each(owner: &Owner) -> Outcome {
        let (mut watched, mut outcome) = (lock(&WATCHED), Ok(()));
        watched.retain_mut(|(mirror, before)| {
            if !std::ptr::eq(mirror.owner, owner) {
                return true;
            }
            if let Err(failure) = mirror.write_back(before) {
                outcome = Err(failure);
            }
            // A puppet may keep its pointer for as long as the store keeps the mirror.
            Arc::strong_count(mirror) > 1
        });
        ANY_IS_WATCHED.store(!watched.is_empty(), Relaxed);
        outcome
    }
    if ANY_IS_WATCHED.load(Relaxed) { each(owner) } else { Ok(()) }
}
