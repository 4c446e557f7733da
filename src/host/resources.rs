//! Tracks what a run of a puppet has acquired and not released: heap blocks, files and MPI handles.
//!
//! A fresh start releases them, as the end of a process would. If other code may still use them,
//! they are leaked instead.

use crate::store::lease;
use crate::system::sync::lock;
use foldhash::HashMap;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

/// The variants are in the order of release: a handle's callback may use a stream or a block, and a
/// stream may use a block.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum OwnedResource {
    #[cfg(feature = "mpi")]
    Handle(super::handles::HandleKind, crate::comm::library::Handle),
    Stream(usize),
    Descriptor(c_int),
    Block(usize),
}

/// A smaller block is tracked only once its puppet has restarted, so a puppet that never restarts
/// pays nothing for them.
const LARGE: usize = 64 << 10;

/// The tracking state of one puppet.
pub(super) struct ResourceTracker {
    /// How many fresh starts the puppet has had with tracking on.
    starts: Cell<u32>,
    may_have_any: Cell<bool>,
    /// Whether other code may hold what this run has acquired. Any of the puppet's threads may set
    /// it.
    has_escaped: AtomicBool,
}

/// Maps each resource to the id of its owner and, for a descriptor, the identity of its file.
type Table = HashMap<OwnedResource, (usize, u64)>;

/// The table is sharded, so that threads which free at the same time seldom contend.
static TABLES: LazyLock<[Mutex<Table>; 16]> = LazyLock::new(Default::default);
/// Whether any block below [`LARGE`] has been tracked.
static HAS_SMALL: AtomicBool = AtomicBool::new(false);
static COUNT: AtomicUsize = AtomicUsize::new(0);

impl OwnedResource {
    fn table(self) -> &'static Mutex<Table> {
        &TABLES[if let OwnedResource::Block(address) = self {
            (address >> 4 ^ address >> 12) % 16
        } else {
            0
        }]
    }

    /// For a descriptor, a number that tells its file from a later one that reuses the descriptor.
    fn identity(self) -> u64 {
        let OwnedResource::Descriptor(descriptor) = self else { return 0 };
        // SAFETY: all zeros is a valid `stat`, which the call only writes.
        let status = unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            libc::fstat(descriptor, &mut status);
            status
        };
        status.st_ino ^ status.st_dev.rotate_left(32)
    }

    /// Stops tracking the resource, which has been released or has a new owner. Returns its
    /// identity if it was tracked.
    pub fn untrack(self) -> Option<u64> {
        let (_, identity) =
            (COUNT.load(Relaxed) > 0).then(|| lock(self.table()).remove(&self))??;
        COUNT.fetch_sub(1, Relaxed);
        Some(identity)
    }

    /// # Safety
    /// The puppet that took it has ended, and nothing else has it.
    unsafe fn release(self) {
        // SAFETY: the caller guarantees that nothing else holds the resource, so it is released
        // once.
        unsafe {
            match self {
                #[cfg(feature = "mpi")]
                OwnedResource::Handle(kind, handle) => kind.release(handle),
                OwnedResource::Stream(stream) => _ = libc::fclose(stream as *mut libc::FILE),
                OwnedResource::Descriptor(descriptor) => _ = libc::close(descriptor),
                OwnedResource::Block(block) => libc::free(block as *mut c_void),
            }
        }
    }
}

/// The addresses of a heap block.
///
/// # Safety
/// `block` is null, or a live block from `malloc`.
pub(super) unsafe fn extent(block: *mut c_void) -> Range<usize> {
    // SAFETY: the caller guarantees that `block` is null or a live block from `malloc`.
    block as usize..block as usize + unsafe { libc::malloc_usable_size(block) }
}

/// Stops tracking a block that is about to be freed, and ends the leases of arrays in it.
///
/// # Safety
/// `block` is null, or a live block from `malloc`.
#[inline(always)]
pub(super) unsafe fn before_free(block: *mut c_void) {
    // SAFETY: the caller guarantees that `block` is null or a live block from `malloc`.
    let extent = unsafe { extent(block) };
    if extent.len() >= LARGE || HAS_SMALL.load(Relaxed) {
        OwnedResource::Block(extent.start).untrack();
    }
    lease::end(extent);
}

#[inline(always)]
pub(super) unsafe fn free(block: *mut c_void) {
    // SAFETY: as `free` requires of its caller, `block` is null or a live block from `malloc`.
    unsafe {
        before_free(block);
        libc::free(block);
    }
}

impl ResourceTracker {
    pub const fn new() -> Self {
        Self {
            starts: Cell::new(0),
            may_have_any: Cell::new(false),
            has_escaped: AtomicBool::new(false),
        }
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Records that the puppet has acquired `resource`.
    pub fn track(&self, resource: OwnedResource) {
        if self.starts.get() > 0 {
            self.may_have_any.set(true);
            let before = lock(resource.table()).insert(resource, (self.id(), resource.identity()));
            COUNT.fetch_add(before.is_none().into(), Relaxed);
        }
    }

    #[inline(always)]
    pub fn track_block(&self, block: *mut c_void, size: usize) {
        if !block.is_null() && self.starts.get() > u32::from(size < LARGE) {
            if size < LARGE {
                HAS_SMALL.store(true, Relaxed);
            }
            self.track(OwnedResource::Block(block as usize));
        }
    }

    #[inline(always)]
    pub fn mark_escaped(&self) {
        self.has_escaped.store(true, Relaxed);
    }

    pub fn has_escaped(&self) -> bool {
        self.has_escaped.load(Relaxed)
    }

    /// Releases what earlier runs have left, at a fresh start. A block that holds a saved array is
    /// kept for now.
    pub fn reclaim(&self) {
        self.starts.set(self.starts.get().saturating_add(1));
        let has_escaped = self.has_escaped.swap(false, Relaxed);
        if !self.may_have_any.replace(false) {
            return;
        }
        let mut resources = Vec::new();
        for table in TABLES.iter() {
            resources.extend(
                lock(table)
                    .iter()
                    .filter(|(_, (owner, _))| *owner == self.id())
                    .map(|(resource, _)| *resource),
            );
        }
        resources.sort_unstable();
        for resource in resources {
            // Releasing one may have released the next, through the puppet's own callbacks.
            let Some(identity) = resource.untrack().filter(|_| !has_escaped) else { continue };
            // SAFETY: the table listed the resource, so it is live and belongs to a run that has
            // ended. A descriptor is closed only if it still refers to the same file.
            unsafe {
                match resource {
                    OwnedResource::Block(block) if lease::covers(extent(block as _)) => {
                        self.track(resource)
                    }
                    _ if resource.identity() == identity => resource.release(),
                    _ => {}
                }
            }
        }
    }
}
