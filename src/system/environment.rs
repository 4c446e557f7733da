//! The environment variables: the job's, and the copy that a puppet has while it runs.

use crate::system::sync::lock;
use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::Mutex;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// A list of variables as `environ` has it, in memory that the C library does not own. `setenv`
/// frees the list that it made last, whoever is using that.
pub(crate) struct Variables(Vec<*const c_char>);

// SAFETY: the strings are never freed while they are in a list.
unsafe impl Send for Variables {}

/// The job's list, and whether a puppet's is in its place.
static JOB: Mutex<(Variables, bool)> = Mutex::new((Variables::NONE, false));

/// # Safety
/// `list` is null, or ends with null and outlives the result.
unsafe fn entries(list: *const *const c_char) -> impl Iterator<Item = *const c_char> {
    // SAFETY: the caller's promise; no index is past the first null.
    let entry = move |index| if list.is_null() { null() } else { unsafe { *list.add(index) } };
    (0..).map(entry).take_while(|entry| !entry.is_null())
}

/// Calls `visit` with each of the job's variables, whichever puppet is running.
pub(crate) fn visit(mut visit: impl FnMut(&CStr)) {
    let (job, is_set_aside) = &*lock(&JOB);
    // SAFETY: a valid list of C strings, which no puppet changes while it is the job's.
    unsafe {
        let list = if *is_set_aside { job.0.as_ptr() } else { environ };
        entries(list).for_each(|entry| visit(CStr::from_ptr(entry)));
    }
}

/// The current list, for a program's `main`.
pub(crate) fn current() -> *mut *mut c_char {
    // SAFETY: reads a pointer.
    unsafe { environ.cast() }
}

/// Makes `variables`, each of which is followed by a NUL, the environment of a process with one thread.
pub(crate) fn replace(variables: &'static [u8]) {
    // SAFETY: the list and its strings live for ever.
    unsafe { environ = pointers(variables).leak().as_mut_ptr() };
}

/// The pointers to `words`, each of which is followed by a NUL, and then null.
pub(crate) fn pointers(words: &[u8]) -> Vec<*const c_char> {
    let words = words.split_inclusive(|&byte| byte == 0).flat_map(CStr::from_bytes_with_nul);
    words.map(CStr::as_ptr).chain([null()]).collect()
}

impl Variables {
    /// Those of a puppet that has not run, which gets a copy of the job's.
    pub const NONE: Self = Self(Vec::new());

    /// Takes over the current list.
    fn adopt(&mut self) {
        // SAFETY: the C library's list is valid, and is not this one.
        unsafe {
            if environ != self.0.as_mut_ptr() {
                self.0 = entries(environ).chain([null()]).collect();
            }
        }
    }

    /// Before a puppet runs: puts its list in place of the job's.
    pub fn enter(&mut self) {
        let (job, is_set_aside) = &mut *lock(&JOB);
        job.adopt();
        if self.0.is_empty() {
            self.0.clone_from(&job.0);
        }
        // SAFETY: the list lives until `leave`, and ends with null.
        unsafe { environ = self.0.as_mut_ptr() };
        *is_set_aside = true;
    }

    /// After it has run: keeps its list, and puts the job's back.
    pub fn leave(&mut self) {
        let (job, is_set_aside) = &mut *lock(&JOB);
        self.adopt();
        // SAFETY: the list lives until it is no longer the current one, and ends with null.
        unsafe { environ = job.0.as_mut_ptr() };
        *is_set_aside = false;
    }
}
