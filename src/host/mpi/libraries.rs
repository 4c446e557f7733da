//! Which shared library a function is in.

use std::ffi::{CStr, c_void};

/// The file name of the shared library that has `function`, or none if the executable has it.
pub(super) fn name_of(function: usize) -> Option<String> {
    let place = |address: usize| {
        // SAFETY: the answer is plain pointers, and has a valid place.
        unsafe {
            let mut place: libc::Dl_info = std::mem::zeroed();
            (libc::dladdr(address as *const c_void, &mut place) != 0).then_some(place)
        }
    };
    let executable = place(name_of as *const () as usize)?;
    let library = place(function).filter(|found| found.dli_fbase != executable.dli_fbase)?;
    // SAFETY: the loader has given a C string.
    let path = unsafe { CStr::from_ptr(library.dli_fname) }.to_string_lossy();
    path.rsplit('/').next().map(String::from)
}
