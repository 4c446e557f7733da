//! Tracks a C++ puppet's file streams, of which the C++ library keeps no list.
//!
//! The glue reports each stream as it is constructed. A virtual call of the destructor bypasses the
//! glue, so a stream counts as alive while its buffer's first word still points to its virtual
//! table.

use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ffi::c_int;
use std::ops::Range;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Flushes the buffer at an address, and closes it if the second argument says so.
pub(super) type FinishStream = unsafe extern "C" fn(usize, c_int);

pub(super) struct FileStreams {
    has_any: AtomicBool,
    /// Maps the address of each buffer to its virtual table, and the function that flushes it.
    buffers: Mutex<BTreeMap<usize, (usize, FinishStream)>>,
}

fn is_alive(buffer: usize, vtable: usize) -> bool {
    // SAFETY: `faccessat` makes the kernel read at the address, and fails with `EFAULT` if that is not
    // mapped. The word is read here only if it is mapped.
    unsafe {
        let is_unmapped = libc::syscall(libc::SYS_faccessat, libc::AT_FDCWD, buffer, libc::F_OK)
            != 0
            && *libc::__errno_location() == libc::EFAULT;
        !is_unmapped && (buffer as *const usize).read_volatile() == vtable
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

    /// Adds the buffer at this address, whose first word is `vtable`.
    pub fn add(&self, buffer: usize, vtable: usize, finish: FinishStream) {
        lock(&self.buffers).insert(buffer, (vtable, finish));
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
        buffers.retain(|&buffer, &mut (vtable, finish)| {
            let is_alive = is_alive(buffer, vtable);
            let closes = ended.contains(&buffer);
            if is_alive {
                // SAFETY: the buffer is alive and has the type that `finish` takes, and the caller
                // guarantees that the puppet is not using it.
                unsafe { finish(buffer, closes.into()) };
            }
            is_alive && !closes
        });
        let all = &mut *lock(&self.buffers);
        all.append(&mut buffers);
        self.has_any.store(!all.is_empty(), Relaxed);
    }
}
