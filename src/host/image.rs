//! A program's static data as a new process has it.
//!
//! Old programs declare arrays for the largest problem and touch little of them. So large regions are
//! not copied or cleared: their pages are given back, which costs only what was touched.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

/// The start and end of a program's plain, thread-local and large data.
pub type Bounds = [[usize; 2]; 3];

const LARGE: usize = 4 << 20;
const PAGE: usize = 1 << 16;

pub struct Image {
    /// Of each initialised region: whether its whole pages go back to their first values by themselves.
    is_mapped: [bool; 3],
    /// The rest of those regions.
    bytes: Vec<u8>,
}

/// The whole pages of a region, if they are many.
fn pages([start, end]: [usize; 2]) -> Option<Range<usize>> {
    Some(start.next_multiple_of(PAGE)..end / PAGE * PAGE).filter(|pages| pages.len() >= LARGE)
}

/// A region without those of its `pages` that are seen to otherwise.
unsafe fn rest<'a>(
    [start, end]: [usize; 2],
    pages: Option<Range<usize>>,
) -> impl Iterator<Item = &'a mut [u8]> {
    let pages = pages.unwrap_or(end..end);
    let parts = [start..pages.start, pages.end..end].into_iter().filter(|part| !part.is_empty());
    // SAFETY: the caller's memory.
    parts.map(|part| unsafe { std::slice::from_raw_parts_mut(part.start as *mut u8, part.len()) })
}

/// Makes `pages` a private view of a file that holds what they do now.
unsafe fn map_over(pages: &Range<usize>) -> bool {
    // SAFETY: the caller's memory, replaced by the same bytes; and a descriptor that is new.
    unsafe {
        let descriptor = libc::memfd_create(c"henson-image".as_ptr(), libc::MFD_CLOEXEC);
        let Some(mut file) = (descriptor >= 0).then(|| File::from_raw_fd(descriptor)) else {
            return false;
        };
        let (access, flags) =
            (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_FIXED);
        file.write_all(std::slice::from_raw_parts(pages.start as *const u8, pages.len())).is_ok()
            && libc::mmap(pages.start as _, pages.len(), access, flags, file.as_raw_fd(), 0)
                != libc::MAP_FAILED
    }
}

unsafe fn give_back(pages: &Range<usize>) -> bool {
    // SAFETY: the caller's memory, which is private.
    unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) == 0 }
}

impl Image {
    /// # Safety
    /// The regions are a program's that has never run.
    pub unsafe fn take(initialised: Bounds) -> Self {
        let (mut is_mapped, mut bytes) = ([false; 3], Vec::new());
        for (index, region) in initialised.into_iter().enumerate() {
            // SAFETY: the caller's promise. Thread-local data is elsewhere on each thread, so it is copied.
            unsafe {
                let pages =
                    pages(region).filter(|pages| index != 1 && map_over(pages) && give_back(pages));
                is_mapped[index] = pages.is_some();
                rest(region, pages).for_each(|part| bytes.extend_from_slice(part));
            }
        }
        Self { is_mapped, bytes }
    }

    /// # Safety
    /// The regions are those of the same program, which is not running.
    pub unsafe fn restore(&self, initialised: Bounds, zeroed: Bounds) {
        let mut bytes = &self.bytes[..];
        // SAFETY: the caller's promise.
        unsafe {
            for (region, is_mapped) in initialised.into_iter().zip(self.is_mapped) {
                let pages = pages(region).filter(|_| is_mapped);
                assert!(
                    pages.iter().all(|pages| give_back(pages)),
                    "locked memory cannot be reset"
                );
                rest(region, pages).for_each(|part| {
                    part.copy_from_slice(bytes.split_off(..part.len()).unwrap_or_default())
                });
            }
            for region in zeroed {
                rest(region, pages(region).filter(|pages| give_back(pages)))
                    .for_each(|part| part.fill(0));
            }
        }
    }

    /// As `restore`, for the thread-local regions alone.
    ///
    /// # Safety
    /// The regions are those of the same program, which is not using these two.
    pub unsafe fn restore_thread(&self, [plain, own, _]: Bounds, [_, zeroed, _]: Bounds) {
        let mapped = pages(plain).filter(|_| self.is_mapped[0]).map_or(0, |pages| pages.len());
        let bytes = &self.bytes[plain[1] - plain[0] - mapped..][..own[1] - own[0]];
        // SAFETY: the caller's promise.
        unsafe {
            rest(own, None).for_each(|part| part.copy_from_slice(bytes));
            rest(zeroed, None).for_each(|part| part.fill(0));
        }
    }
}
