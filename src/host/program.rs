//! A sealed program, as the build describes it. `henson-build/glue/puppet.h` is the same in C.

use super::image::{DataImage, RegionBounds};
use super::redirect::Change;
use crate::comm::MpiUse;
use std::ffi::{CStr, c_char, c_int, c_void};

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
    /// Swaps the libraries' settings with those in the buffer that it is given.
    pub(super) exchange_settings: Option<unsafe extern "C" fn(*mut c_void)>,
    /// The names of the user's shared libraries that have variables, or null.
    stateful_libraries: *const c_char,
    flags: u32,
    pub(super) mpi: MpiUse,
}

// SAFETY: its one pointer is to a constant string.
unsafe impl Sync for Program {}

/// A flag of [`Program`]: every start of the program is like that of a new process.
pub(super) const FRESH: u32 = 1;
/// The program may read or change the floating-point environment.
pub(super) const FLOATING: u32 = 2;
/// The program may change the working directory.
const CHDIR: u32 = 8;
/// The program parses options with the C library's `getopt`.
pub(super) const GETOPT: u32 = 16;
/// Code outside the program may free or keep what the program has allocated.
pub(super) const SHARED: u32 = 32;
/// The program may change the environment with no call that the glue sees.
const ENVIRONMENT: u32 = 1 << 8;
/// The workflow sets `trust`: state that a fresh start cannot reset does no harm.
pub(super) const TRUSTED: u32 = 1 << 9;
/// The program is a function of the workflow's own, so no glue reports the threads that it starts.
pub(super) const UNSEALED: u32 = 1 << 31;

#[derive(Default)]
#[repr(C)]
struct Regions {
    initialised: RegionBounds,
    zeroed: RegionBounds,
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
            exchange_settings: None,
            stateful_libraries: std::ptr::null(),
            flags: UNSEALED,
            mpi: MpiUse(MpiUse::CALLS | MpiUse::SENDS),
        }
    }

    #[inline(always)]
    pub(super) fn has(&self, flag: u32) -> bool {
        self.flags & flag != 0
    }

    /// The process state that the program may change without the glue reporting it first.
    pub(super) fn unseen_changes(&self) -> impl Iterator<Item = Change> + Clone {
        let changes = [(CHDIR, Change::Folder), (ENVIRONMENT, Change::Environment)];
        changes.into_iter().filter(|(flag, _)| self.has(*flag)).map(|(_, change)| change)
    }

    #[inline(always)]
    pub(super) fn stateful_libraries(&self) -> Option<&'static CStr> {
        // SAFETY: the pointer is not null, so it points to a string literal in the glue.
        (!self.stateful_libraries.is_null())
            .then(|| unsafe { CStr::from_ptr(self.stateful_libraries) })
    }

    /// Gives the calling thread's data the values in `image`.
    ///
    /// # Safety
    /// The image is this program's, which is not using that data.
    pub(super) unsafe fn reset_thread(&self, image: &DataImage) {
        let mut regions = Regions::default();
        // SAFETY: the glue fills in bounds of memory that is this program's alone.
        unsafe {
            (self.regions)(&mut regions);
            image.restore_thread(regions.initialised, regions.zeroed);
        }
    }

    /// Takes a snapshot of the static data into `image` at the first call, and restores it at later
    /// ones.
    ///
    /// # Safety
    /// The program is not running, and at the first call it has never run.
    pub(super) unsafe fn reset(&self, image: &mut Option<DataImage>) {
        let mut regions = Regions::default();
        // SAFETY: the glue fills in bounds of memory that is this program's alone.
        unsafe {
            (self.regions)(&mut regions);
            match image {
                Some(image) => image.restore(regions.initialised, regions.zeroed),
                None => *image = Some(DataImage::take(regions.initialised)),
            }
        }
    }
}
