//! What a run of a puppet has taken and not given back: blocks, files and MPI handles.
//!
//! A fresh start releases them, as the end of a process would. Where that could pull something from
//! under other code, the run's leftovers are forgotten instead.

use super::puppet::Puppet;
use crate::exec::pool::lock;
use crate::store::lease;
use foldhash::HashMap;
use std::cell::Cell;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

/// In the order in which they are released: a stream may use a block, and a handle's callback either.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Thing {
    /// An MPI handle's kind, and its number in Fortran.
    #[cfg(feature = "mpi")]
    Handle(c_int, c_int),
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
type Table = HashMap<Thing, (usize, u64)>;

/// Several, so that threads which free at once seldom meet.
static TABLES: LazyLock<[Mutex<Table>; 16]> = LazyLock::new(Default::default);
/// Whether any but large blocks have been followed.
static HAS_SMALL: AtomicBool = AtomicBool::new(false);
static COUNT: AtomicUsize = AtomicUsize::new(0);

impl Thing {
    fn table(self) -> &'static Mutex<Table> {
        &TABLES
            [if let Thing::Block(address) = self { (address >> 4 ^ address >> 12) % 16 } else { 0 }]
    }

    fn identity(self) -> u64 {
        let Thing::Descriptor(descriptor) = self else { return 0 };
        // SAFETY: a valid place for the answer, which is plain numbers.
        let status = unsafe {
            let mut status: libc::stat = std::mem::zeroed();
            libc::fstat(descriptor, &mut status);
            status
        };
        status.st_ino ^ status.st_dev.rotate_left(32)
    }

    /// Notes that the running puppet has taken it.
    pub fn taken(self) {
        if let Some(puppet) = Puppet::current().filter(|puppet| puppet.leftovers.starts.get() > 0) {
            puppet.leftovers.may_have_any.set(true);
            let before = lock(self.table()).insert(self, (puppet.leftovers.id(), self.identity()));
            COUNT.fetch_add(before.is_none().into(), Relaxed);
        }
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
                Thing::Handle(kind, handle) => super::handles::release(kind, handle),
                Thing::Stream(stream) => _ = libc::fclose(stream as *mut libc::FILE),
                Thing::Descriptor(descriptor) => _ = libc::close(descriptor),
                Thing::Block(block) => libc::free(block as *mut c_void),
            }
        }
    }
}

#[inline(always)]
pub(super) fn block_taken(block: *mut c_void, size: usize) {
    let starts = Puppet::current().map_or(0, |puppet| puppet.leftovers.starts.get());
    if !block.is_null() && starts > u32::from(size < LARGE) {
        if size < LARGE {
            HAS_SMALL.store(true, Relaxed);
        }
        Thing::Block(block as usize).taken();
    }
}

#[inline(always)]
pub(super) fn block_given_back(block: &std::ops::Range<usize>) {
    if block.len() >= LARGE || HAS_SMALL.load(Relaxed) {
        Thing::Block(block.start).given_back();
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

    #[inline(always)]
    pub fn entangle(&self) {
        self.is_entangled.store(true, Relaxed);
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
                    Thing::Block(block) if lease::covers(super::hooks::extent(block as _)) => {
                        thing.taken()
                    }
                    _ if thing.identity() == identity => thing.release(),
                    _ => {}
                }
            }
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn henson_allocated(block: *mut c_void, size: usize) -> *mut c_void {
    block_taken(block, size);
    block
}

/// A block that the C library is to keep, or to grow.
#[unsafe(no_mangle)]
extern "C" fn henson_handed_over(block: usize) {
    Thing::Block(block).given_back();
}

#[unsafe(no_mangle)]
extern "C" fn henson_stream_opened(stream: usize) -> usize {
    if stream != 0 {
        Thing::Stream(stream).taken();
    }
    stream
}

#[unsafe(no_mangle)]
extern "C" fn henson_stream_closing(stream: usize) {
    Thing::Stream(stream).given_back();
}

#[unsafe(no_mangle)]
extern "C" fn henson_descriptor_opened(descriptor: c_int) -> c_int {
    if descriptor > 2 {
        Thing::Descriptor(descriptor).taken();
    }
    descriptor
}

#[unsafe(no_mangle)]
extern "C" fn henson_descriptor_closing(descriptor: c_int) {
    Thing::Descriptor(descriptor).given_back();
}

/// The puppet has started a thread, which may outlive its run.
#[unsafe(no_mangle)]
extern "C" fn henson_thread_starting() {
    Puppet::calling().into_iter().for_each(|puppet| puppet.leftovers.entangle());
}
