//! The content of a stored record. A long one is mapped, so that its text need not fit in memory.

use std::fs::File;
use std::io;
use std::ops::{Deref, Range};
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;

/// The most bytes that are copied into memory, and that stay there while a mapping is read.
const IN_MEMORY: usize = 1 << 20;
/// A multiple of every system's page size.
const ALIGNMENT: u64 = 1 << 16;

pub(crate) enum Content {
    Copied(Vec<u8>),
    /// The content is the mapping but for its first `skipped` bytes.
    Mapped {
        address: *mut libc::c_void,
        length: usize,
        skipped: usize,
    },
}

impl Content {
    /// `range` must lie within `file`.
    pub(super) fn read(file: &File, range: Range<u64>) -> io::Result<Self> {
        let size = (range.end - range.start) as usize;
        if size > IN_MEMORY {
            let skipped = (range.start % ALIGNMENT) as usize;
            let offset = range.start as libc::off_t - skipped as libc::off_t;
            let length = skipped + size;
            // SAFETY: a new mapping at an address of the kernel's choice disturbs no other memory.
            let address = unsafe {
                libc::mmap(
                    std::ptr::null_mut(),
                    length,
                    libc::PROT_READ,
                    libc::MAP_PRIVATE,
                    file.as_raw_fd(),
                    offset,
                )
            };
            // Not every file system can map a file.
            if address != libc::MAP_FAILED {
                return Ok(Self::Mapped { address, length, skipped });
            }
        }
        let mut bytes = vec![0; size];
        file.read_exact_at(&mut bytes, range.start).map(|()| Self::Copied(bytes))
    }

    pub(super) fn without_first(mut self, count: usize) -> Self {
        match &mut self {
            Self::Copied(bytes) => drop(bytes.drain(..count)),
            Self::Mapped { skipped, .. } => *skipped += count,
        }
        self
    }

    /// Gives `part` of this content to `visit` in pieces, and frees the memory of each afterwards.
    pub fn stream(&self, part: &[u8], mut visit: impl FnMut(&[u8])) {
        for piece in part.chunks(IN_MEMORY) {
            visit(piece);
            if let Self::Mapped { address, length, .. } = *self {
                // SAFETY: the mapping is never written, so a dropped page is read from the file again.
                unsafe { libc::madvise(address, length, libc::MADV_DONTNEED) };
            }
        }
    }
}

impl Deref for Content {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        match *self {
            Self::Copied(ref bytes) => bytes,
            // SAFETY: the mapping lives as long as `self`, and an earlier run's file no longer changes.
            Self::Mapped { address, length, skipped } => unsafe {
                &std::slice::from_raw_parts(address.cast(), length)[skipped..]
            },
        }
    }
}

impl Drop for Content {
    fn drop(&mut self) {
        if let Self::Mapped { address, length, .. } = *self {
            // SAFETY: `read` has made this mapping, and no borrow of it outlives `self`.
            unsafe { libc::munmap(address, length) };
        }
    }
}
