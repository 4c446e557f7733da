//! What a run of a puppet has taken and not given back: blocks, files and MPI handles.
//!
//! A fresh start releases them, as the end of a process would. Where that could pull something from
//! under other code, the run's leftovers are forgotten instead.

use crate::store::lease;
use crate::system::sync::lock;
use foldhash::HashMap;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

/// In the order in which they are released: a stream may use a block, and a handle's callback either.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum OwnedResource {
    #[cfg(feature = "mpi")]
    Handle(super::handles::Kind, crate::comm::library::Handle),
    Stream(usize),
    Descriptor(c_int),
    Block(usize),
}

/// A smaller block is followed only once its puppet has restarted, so one that never does pays nothing for them.
const LARGE: usize = 64 << 10;

/// One puppet's part.
pub(super) struct Leftovers {
    /// How often it has started fresh with its leftovers followed.
    starts: Cell<u32>,
    may_have_any: Cell<bool>,
    /// Other code may hold what this run has taken. Any of the puppet's threads may say so.
    is_entangled: AtomicBool,
}

/// Whose each thing is, and for a descriptor what tells its file from a later one.
type Table = HashMap<OwnedResource, (usize, u64)>;

/// Several, so that threads which free at once seldom meet.
static TABLES: LazyLock<[Mutex<Table>; 16]> = LazyLock::new(Default::default);
/// Whether any but large blocks have been followed.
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

    fn identity(self) -> u64 {
        let OwnedResource::Descriptor(descriptor) = self else { return 0 };
        // SAFETY: a valid place for the answer, which is plain numbers.
        let status = unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            libc::fstat(descriptor, &mut status);
            status
        };
        status.st_ino ^ status.st_dev.rotate_left(32)
    }

    /// Notes that somebody has given it back, or has it to keep.
    pub fn given_back(self) -> Option<u64> {
        let (_, identity) =
            (COUNT.load(Relaxed) > 0).then(|| lock(self.table()).remove(&self))??;
        COUNT.fetch_sub(1, Relaxed);
        Some(identity)
    }

    /// # Safety
    /// The puppet that took it has ended, and nothing else has it.
    unsafe fn release(self) {
        // SAFETY: the caller's promise.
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

pub(super) unsafe fn extent(block: *mut c_void) -> Range<usize> {
    // SAFETY: null, or a block that the caller has from `malloc`.
    block as usize..block as usize + unsafe { libc::malloc_usable_size(block) }
}

/// Notes that a block from `malloc` is about to go.
#[inline(always)]
pub(super) unsafe fn give_back(block: *mut c_void) {
    // SAFETY: the caller's block.
    let extent = unsafe { extent(block) };
    if extent.len() >= LARGE || HAS_SMALL.load(Relaxed) {
        OwnedResource::Block(extent.start).given_back();
    }
    lease::end(extent);
}

#[inline(always)]
pub(super) unsafe fn free(block: *mut c_void) {
    // SAFETY: the contract of `free`.
    unsafe {
        give_back(block);
        libc::free(block);
    }
}

impl Leftovers {
    pub const fn new() -> Self {
        Self {
            starts: Cell::new(0),
            may_have_any: Cell::new(false),
            is_entangled: AtomicBool::new(false),
        }
    }

    fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    /// Notes that the puppet has taken `thing`.
    pub fn take(&self, thing: OwnedResource) {
        if self.starts.get() > 0 {
            self.may_have_any.set(true);
            let before = lock(thing.table()).insert(thing, (self.id(), thing.identity()));
            COUNT.fetch_add(before.is_none().into(), Relaxed);
        }
    }

    #[inline(always)]
    pub fn take_block(&self, block: *mut c_void, size: usize) {
        if !block.is_null() && self.starts.get() > u32::from(size < LARGE) {
            if size < LARGE {
                HAS_SMALL.store(true, Relaxed);
            }
            self.take(OwnedResource::Block(block as usize));
        }
    }

    #[inline(always)]
    pub fn mark_escaped(&self) {
        self.is_entangled.store(true, Relaxed);
    }

    pub fn is_entangled(&self) -> bool {
        self.is_entangled.load(Relaxed)
    }

    /// At a fresh start: releases what the runs before have left. An array that is still saved stays for now.
    pub fn reclaim(&self) {
        self.starts.set(self.starts.get().saturating_add(1));
        let is_entangled = self.is_entangled.swap(false, Relaxed);
        if !self.may_have_any.replace(false) {
            return;
        }
        let mut things = Vec::new();
        for table in TABLES.iter() {
            things.extend(
                lock(table)
                    .iter()
                    .filter(|(_, (owner, _))| *owner == self.id())
                    .map(|(thing, _)| *thing),
            );
        }
        things.sort_unstable();
        for thing in things {
            // Releasing one may have released the next, through the puppet's own callbacks.
            let Some(identity) = thing.given_back().filter(|_| !is_entangled) else { continue };
            // SAFETY: the table had it, so it is the ended run's; a descriptor is still that file.
            unsafe {
                match thing {
                    OwnedResource::Block(block) if lease::covers(extent(block as _)) => {
                        self.take(thing)
                    }
                    _ if thing.identity() == identity => thing.release(),
                    _ => {}
                }
            }
        }
    }
}
