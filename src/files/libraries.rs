//! Shared libraries, which the loader opens by calls that nothing can wrap.

use super::uses::Access;
use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

/// Notes all that are loaded as read, but for those that are installed with MPI.
pub(crate) fn note_libraries() {
    unsafe extern "C" fn add(info: *mut libc::dl_phdr_info, _: usize, all: *mut c_void) -> c_int {
        // SAFETY: the loader's entry, whose name is a string, and the vector below.
        let (name, all) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *all.cast::<Vec<PathBuf>>()) };
        if name.to_bytes().contains(&b'/') {
            all.push(OsStr::from_bytes(name.to_bytes()).into());
        }
        0
    }
    if !super::is_watching() {
        return;
    }
    let mut all = Vec::<PathBuf>::new();
    // SAFETY: `add` takes a vector of this type.
    unsafe { libc::dl_iterate_phdr(Some(add), (&raw mut all).cast()) };
    let is_mpi = |name: &OsStr| name.as_bytes().starts_with(b"libmpi");
    let mpi = all.iter().find(|path| path.file_name().is_some_and(is_mpi));
    let mpi = mpi.and_then(|path| path.parent());
    for path in all.iter().filter(|path| mpi.is_none_or(|folder| !path.starts_with(folder))) {
        super::note(path, Access::Read);
    }
}
