//! The environment variables: the job's, and the copy that a puppet has while it runs.

use crate::system::sync::lock;
use crate::system::words;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::ptr::null;
use std::sync::Mutex;

unsafe extern "C" {
    static mut environ: *mut *const c_char;
}

/// A list of variables in the form of `environ`. It is in our own memory, because `setenv` frees
/// the list that it made last, even if a suspended puppet still needs it.
pub(crate) struct Variables(Vec<*const c_char>);

// SAFETY: the strings are never freed while they are in a list.
unsafe impl Send for Variables {}

/// The job's list, and whether a puppet's list has replaced it in `environ`.
static JOB: Mutex<(Variables, bool)> = Mutex::new((Variables::NONE, false));

/// Iterates over a list of C strings, such as an environment.
///
/// # Safety
/// `list` is null, or ends with null and outlives the result.
pub(crate) unsafe fn entries(list: *const *const c_char) -> impl Iterator<Item = *const c_char> {
    // SAFETY: the caller guarantees that the list ends with null, and iteration stops there.
    let entry = move |index| if list.is_null() { null() } else { unsafe { *list.add(index) } };
    (0..).map(entry).take_while(|entry| !entry.is_null())
}

/// Calls `visit` with each of the job's variables, whichever puppet is running.
pub(crate) fn visit(mut visit: impl FnMut(&CStr)) {
    let (job, is_set_aside) = &*lock(&JOB);
    // SAFETY: the job's list holds valid C strings and ends with null. No puppet changes that list.
    unsafe {
        let list = if *is_set_aside { job.0.as_ptr() } else { environ };
        entries(list).for_each(|entry| visit(CStr::from_ptr(entry)));
    }
}

/// The current list, for a program's `main`.
pub(crate) fn current() -> *mut *mut c_char {
    // SAFETY: this only copies the pointer, which the C library keeps valid.
    unsafe { environ.cast() }
}

/// Makes `variables`, each of which is followed by a NUL, the environment of a process with one thread.
pub(crate) fn replace(variables: &'static [u8]) {
    // SAFETY: the list and its strings live for ever.
    unsafe { environ = pointers(variables).leak().as_mut_ptr() };
}

/// Makes a null-terminated list of pointers into `words`, in which each word is followed by a NUL.
pub(crate) fn pointers(words: &[u8]) -> Vec<*const c_char> {
    let words = words.split_inclusive(|&byte| byte == 0).flat_map(CStr::from_bytes_with_nul);
    words.map(CStr::as_ptr).chain([null()]).collect()
}

impl Variables {
    /// The empty list of a puppet that has not run. [`Self::enter`] fills it with a copy of the
    /// job's.
    pub const NONE: Self = Self(Vec::new());

    /// The job's list with `own` variables in it, each of which is followed by a NUL.
    pub fn with(own: Vec<u8>) -> Self {
        // A program may keep what `getenv` has given it, so each distinct text stays for good.
        static KEPT: Mutex<BTreeSet<&[u8]>> = Mutex::new(BTreeSet::new());
        let mut kept = lock(&KEPT);
        let own = kept.get(&own[..]).copied().unwrap_or_else(|| own.leak());
        kept.insert(own);
        let mut list = Vec::new();
        visit(|variable| {
            list.extend((!words::overrides(own, variable.to_bytes())).then_some(variable.as_ptr()))
        });
        list.extend(pointers(own));
        Self(list)
    }

    /// Copies the current list, unless `environ` already points to this one.
    fn adopt(&mut self) {
        // SAFETY: `environ` is null or a valid list, and is read only if it is not the vector being
        // replaced.
        unsafe {
            if environ != self.0.as_mut_ptr() {
                self.0 = entries(environ).chain([null()]).collect();
            }
        }
    }

    /// Puts a puppet's list in place of the job's, before the puppet runs.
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

    /// Saves the puppet's list and puts the job's back, after the puppet has run.
    pub fn leave(&mut self) {
        let (job, is_set_aside) = &mut *lock(&JOB);
        self.adopt();
        // SAFETY: the list lives until it is no longer the current one, and ends with null.
        unsafe { environ = job.0.as_mut_ptr() };
        *is_set_aside = false;
    }
}
