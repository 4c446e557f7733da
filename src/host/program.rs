//! A sealed program, as the build describes it. `henson-build/glue/puppet.h` is the same in C.

use std::ffi::{c_char, c_int, c_void};
use std::ops::Range;

type Main = unsafe extern "C" fn(c_int, *mut *mut c_char, *mut *mut c_char) -> c_int;

/// The entry points and static data of one puppet.
#[repr(C)]
pub struct Program {
    pub(super) main: Main,
    /// Runs the constructors.
    pub(super) construct: Main,
    /// Runs the destructors that were not registered at run time.
    pub(super) destruct: unsafe extern "C" fn(),
    /// The data that a fresh start resets, the calling thread's included.
    regions: unsafe extern "C" fn(*mut Regions),
    /// Flushes the program's files.
    pub(super) flush: Option<unsafe extern "C" fn()>,
    /// The C++ library's record of this thread's exceptions.
    pub(super) exceptions: Option<unsafe extern "C" fn() -> *mut c_void>,
    pub(super) in_parallel: Option<unsafe extern "C" fn() -> c_int>,
    flags: u32,
}

/// Every start is like a new process's.
pub(super) const FRESH: u32 = 1;
/// It may read or change the floating-point environment.
pub(super) const FLOATING: u32 = 2;
/// It may ask MPI for a thread level.
pub(super) const MPI_THREADS: u32 = 4;
/// It may change the working directory.
pub(super) const CHDIR: u32 = 8;
/// It parses options with the C library's `getopt`.
pub(super) const GETOPT: u32 = 16;
/// Code outside it may free or keep what it has allocated.
pub(super) const SHARED: u32 = 32;

#[derive(Default)]
#[repr(C)]
struct Regions {
    initialised: [[usize; 2]; 3],
    zeroed: [[usize; 2]; 3],
}

impl Program {
    /// A function in the workflow's own code, with no static data that is only its own.
    pub const fn function(main: Main) -> Self {
        extern "C" fn construct(_: c_int, _: *mut *mut c_char, _: *mut *mut c_char) -> c_int {
            0
        }
        extern "C" fn destruct() {}
        extern "C" fn regions(_: *mut Regions) {}
        Self {
            main,
            construct,
            destruct,
            regions,
            flush: None,
            exceptions: None,
            in_parallel: None,
            flags: 0,
        }
    }

    #[inline(always)]
    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// Puts the static data back as it was at the first call, which `image` remembers.
    ///
    /// # Safety
    /// The program is not running, and at the first call never has.
    pub(super) unsafe fn reset(&self, image: &mut Option<Vec<u8>>) {
        let mut regions = Regions::default();
        // SAFETY: the glue fills in bounds of memory that is this program's alone.
        unsafe {
            (self.regions)(&mut regions);
            let data = regions.initialised.map(|[start, end]| bytes(start..end));
            let Some(image) = image else {
                return *image = Some(data.iter().flat_map(|x| x.iter().copied()).collect());
            };
            let mut rest = &image[..];
            for part in data.into_iter().filter(|part| !part.is_empty()) {
                part.copy_from_slice(&rest[..part.len()]);
                rest = &rest[part.len()..];
            }
            for [start, end] in regions.zeroed {
                zero(start..end);
            }
        }
    }
}

unsafe fn bytes<'a>(range: Range<usize>) -> &'a mut [u8] {
    if range.is_empty() {
        return &mut [];
    }
    // SAFETY: the caller's memory.
    unsafe { std::slice::from_raw_parts_mut(range.start as *mut u8, range.len()) }
}

/// Old programs declare arrays for the largest problem and touch little of them. Giving such
/// pages back costs only what was touched.
unsafe fn zero(range: Range<usize>) {
    const LARGE: usize = 4 << 20;
    const PAGE: usize = 1 << 16;
    let pages = range.start.next_multiple_of(PAGE)..range.end / PAGE * PAGE;
    // SAFETY: the caller's memory, which is private and anonymous.
    unsafe {
        if pages.len() >= LARGE
            && libc::madvise(pages.start as _, pages.len(), libc::MADV_DONTNEED) == 0
        {
            bytes(range.start..pages.start).fill(0);
            bytes(pages.end..range.end).fill(0);
        } else if !range.is_empty() {
            bytes(range).fill(0);
        }
    }
}
