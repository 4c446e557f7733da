//! A C++ puppet's file streams, which the library keeps no list of.
//!
//! The glue reports each that is constructed. A destructor that is called virtually passes the glue
//! by, so a stream counts as alive while its first word still points to a file buffer's virtual table.

use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Flushes the buffer at an address, and closes it if the second argument says so.
pub(super) type Finish = unsafe extern "C" fn(usize, c_int);

pub(super) struct FileStreams {
    has_any: AtomicBool,
    /// By the address of each buffer: its virtual table.
    buffers: Mutex<BTreeMap<usize, (usize, Finish)>>,
}

fn is_alive(buffer: usize, table: usize) -> bool {
    // SAFETY: the kernel only reads at the address, and says if it cannot. If it can, so can we.
    unsafe {
        let is_unmapped =
            libc::access(buffer as _, libc::F_OK) != 0 && *libc::__errno_location() == libc::EFAULT;
        !is_unmapped && (buffer as *const usize).read_volatile() == table
    }
}

impl FileStreams {
    pub const fn new() -> Self {
        Self { has_any: AtomicBool::new(false), buffers: Mutex::new(BTreeMap::new()) }
    }

    #[inline(always)]
    pub fn has_any(&self) -> bool {
        self.has_any.load(Relaxed)
    }

    /// Adds the buffer at this address, whose first word is `table`.
    pub fn add(&self, buffer: usize, table: usize, finish: Finish) {
        lock(&self.buffers).insert(buffer, (table, finish));
        self.has_any.store(true, Relaxed);
    }

    /// Forgets the streams in `memory`, whose objects are gone.
    pub fn forget(&self, memory: Range<usize>) {
        lock(&self.buffers).retain(|buffer, _| !memory.contains(buffer));
    }

    /// Flushes each stream, and closes those in `ended` memory.
    ///
    /// # Safety
    /// The puppet is in no operation on a stream.
    pub unsafe fn finish(&self, ended: Range<usize>) {
        let mut buffers = std::mem::take(&mut *lock(&self.buffers));
        buffers.retain(|&buffer, &mut (table, finish)| {
            let (is_alive, closes) = (is_alive(buffer, table), ended.contains(&buffer));
            if is_alive {
                // SAFETY: a live buffer of the type that `finish` takes, and the caller's promise.
                unsafe { finish(buffer, closes.into()) };
            }
            is_alive && !closes
        });
        let all = &mut *lock(&self.buffers);
        all.append(&mut buffers);
        self.has_any.store(!all.is_empty(), Relaxed);
    }
}
