//! Where the C library's calls on files arrive. `henson-build/glue/files.h` wraps most of them.
//!
//! The two with which Rust writes and reads are defined here, since a workflow in Rust has no glue.

use super::uses::Access;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// `path`, from the descriptor `folder`, is about to be opened with `flags`.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_will_open(folder: c_int, path: *const c_char, flags: c_int) {
    if !super::is_watching() || path.is_null() || flags & (libc::O_DIRECTORY | libc::O_PATH) != 0 {
        return;
    }
    let access = match flags {
        _ if flags & libc::O_ACCMODE == libc::O_RDONLY => Access::Read,
        _ if flags & (libc::O_TRUNC | libc::O_EXCL) != 0 => Access::Replace,
        _ if flags & (libc::O_APPEND | libc::O_RDWR) == libc::O_APPEND => Access::Append,
        _ => Access::Update,
    };
    // SAFETY: the string that the program gives the C library, and this thread's own `errno`.
    let (path, errno) = unsafe { (CStr::from_ptr(path), *libc::__errno_location()) };
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    if folder == libc::AT_FDCWD {
        super::note(path, access);
    } else {
        let folder = std::fs::read_link(format!("/proc/self/fd/{folder}")).unwrap_or_default();
        super::note(&folder.join(path), access);
    }
    // SAFETY: this thread's own `errno`.
    unsafe { *libc::__errno_location() = errno };
}

#[cfg(not(miri))]
#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: the caller's arguments, with the same meaning.
    unsafe {
        henson_will_open(libc::AT_FDCWD, path, flags);
        super::unwatched(|| libc::openat64(libc::AT_FDCWD, path, flags, mode))
    }
}

#[cfg(not(miri))]
#[unsafe(no_mangle)]
unsafe extern "C" fn rename(from: *const c_char, to: *const c_char) -> c_int {
    // SAFETY: the caller's arguments, with the same meaning.
    unsafe {
        henson_will_open(libc::AT_FDCWD, from, libc::O_RDWR);
        henson_will_open(libc::AT_FDCWD, to, libc::O_WRONLY | libc::O_TRUNC);
        super::unwatched(|| libc::renameat(libc::AT_FDCWD, from, libc::AT_FDCWD, to))
    }
}
