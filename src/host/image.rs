//! A snapshot of a program's initial static data, from which a fresh start restores it.
//!
//! Old programs declare arrays for the largest problem and touch little of them. Large regions are
//! therefore not copied or cleared. Their pages are discarded, which costs only as much as was
//! touched.

use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};

/// The start and end of a program's plain, thread-local and large data.
pub type RegionBounds = [[usize; 2]; 3];

const LARGE: usize = 4 << 20;
const PAGE: usize = 1 << 16;

pub struct DataImage {
    /// For each initialised region, whether its whole pages are mapped from a file, so that
    /// discarding them restores their initial values.
    is_mapped: [bool; 3],
    /// The initial bytes of the parts that are not mapped.
    bytes: Vec<u8>,
}

/// The whole pages of a region, if they make up at least [`LARGE`] bytes.
fn pages([start, end]: [usize; 2]) -> Option<Range<usize>> {
    Some(start.next_multiple_of(PAGE)..end / PAGE * PAGE).filter(|pages| pages.len() >= LARGE)
}

/// The parts of a region before and after `pages`.
///
/// # Safety
/// The region is valid memory that nothing else uses meanwhile.
unsafe fn remainder<'a>(
    [start, end]: [usize; 2],
    pages: Option<Range<usize>>,
) -> impl Iterator<Item = &'a mut [u8]> {
    let pages = pages.unwrap_or(end..end);
    let parts = [start..pages.start, pages.end..end].into_iter().filter(|part| !part.is_empty());
    // SAFETY: the part lies in the region, which the caller guarantees is valid and not in use.
    parts.map(|part| unsafe { std::slice::from_raw_parts_mut(part.start as *mut u8, part.len()) })
}

/// Replaces `pages` by a private mapping of a file that holds their current contents.
///
/// # Safety
/// The pages are valid memory that nothing else uses meanwhile.
unsafe fn map_over(pages: &Range<usize>) -> bool {
    // SAFETY: the caller guarantees that the pages are not in use, and the mapping has the same
    // bytes. The descriptor is new, so the file owns it.
    unsafe {
        let descriptor = libc::memfd_create(c"henson-image".as_ptr(), libc::MFD_CLOEXEC);
        let Some(mut file) = (descriptor >= 0).then(|| File::from_raw_fd(descriptor)) else {
            return false;
        };
        let access = libc::PROT_READ | libc::PROT_WRITE;
        let flags = libc::MAP_PRIVATE | libc::MAP_FIXED;
        file.write_all(std::slice::from_raw_parts(pages.start as *const u8, pages.len())).is_ok()
            && libc::mmap(pages.start as _, pages.len(), access, flags, file.as_raw_fd(), 0)
                != libc::MAP_FAILED
    }
}

/// Drops the changes to `pages`, which then read as their file's contents or as zeros.
///
/// # Safety
/// The pages are a private mapping that nothing else uses meanwhile.
unsafe fn discard(pages: &Range<usize>) -> bool {
    // SAFETY: the caller guarantees that the pages are private and not in use.
    unsafe { libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) == 0 }
}

impl DataImage {
    /// Takes the snapshot.
    ///
    /// # Safety
    /// The regions belong to a program that has never run.
    pub unsafe fn take(initialised: RegionBounds) -> Self {
        let mut is_mapped = [false; 3];
        let mut bytes = Vec::new();
        for (index, region) in initialised.into_iter().enumerate() {
            // SAFETY: the program has never run, so nothing uses its regions. Region 1 is always
            // copied, since thread-local data has a different address on each thread.
            unsafe {
                let pages =
                    pages(region).filter(|pages| index != 1 && map_over(pages) && discard(pages));
                is_mapped[index] = pages.is_some();
                remainder(region, pages).for_each(|part| bytes.extend_from_slice(part));
            }
        }
        Self { is_mapped, bytes }
    }

    /// # Safety
    /// The regions are those of the same program, which is not running.
    pub unsafe fn restore(&self, initialised: RegionBounds, zeroed: RegionBounds) {
        let mut bytes = &self.bytes[..];
        // SAFETY: the caller guarantees that these are the program's regions, and not in use.
        unsafe {
            for (region, is_mapped) in initialised.into_iter().zip(self.is_mapped) {
                let pages = pages(region).filter(|_| is_mapped);
                assert!(pages.iter().all(|pages| discard(pages)), "locked memory cannot be reset");
                remainder(region, pages).for_each(|part| {
                    part.copy_from_slice(bytes.split_off(..part.len()).unwrap_or_default())
                });
            }
            for region in zeroed {
                remainder(region, pages(region).filter(|pages| discard(pages)))
                    .for_each(|part| part.fill(0));
            }
        }
    }

    /// As `restore`, for the thread-local regions alone.
    ///
    /// # Safety
    /// The regions are those of the same program, which is not using these two.
    pub unsafe fn restore_thread(
        &self,
        [plain, thread_local, _]: RegionBounds,
        [_, zeroed, _]: RegionBounds,
    ) {
        let mapped = pages(plain).filter(|_| self.is_mapped[0]).map_or(0, |pages| pages.len());
        let bytes =
            &self.bytes[plain[1] - plain[0] - mapped..][..thread_local[1] - thread_local[0]];
        // SAFETY: the caller guarantees that these two regions are the program's, and not in use.
        unsafe {
            remainder(thread_local, None).for_each(|part| part.copy_from_slice(bytes));
            remainder(zeroed, None).for_each(|part| part.fill(0));
        }
    }
}
