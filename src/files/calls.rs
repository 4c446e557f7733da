//! Where the C library's calls on files arrive. `henson-build/glue/files.h` wraps most of them.
//!
//! The three that Rust's standard library needs are defined here, since a workflow in Rust has no glue.

use super::children::{self, Event};
use super::watches;
use crate::system::errno::keeping_errno;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// `path`, from the descriptor `folder`, is about to be opened with `flags`.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_will_open(folder: c_int, path: *const c_char, flags: c_int) {
    // SAFETY: the program gives the C library a string or null.
    unsafe { will_use(Event::Opens, folder, path, flags) }
}

/// The names in `path`, from the descriptor `folder`, are about to be read.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_will_list(folder: c_int, path: *const c_char) {
    // SAFETY: the program gives the C library a string or null.
    unsafe { will_use(Event::Lists, folder, path, 0) }
}

/// # Safety
/// `path` is a C string or null.
unsafe fn will_use(event: Event, folder: c_int, path: *const c_char, flags: c_int) {
    if !watches::is_thread_watched() || path.is_null() {
        return;
    }
    // SAFETY: it is not null, so it is a C string.
    let path = unsafe { CStr::from_ptr(path) };
    if children::report_if_forked(event, folder, path, flags) {
        return;
    }
    let Some(access) = event.access(flags) else { return };
    let path = Path::new(OsStr::from_bytes(path.to_bytes()));
    keeping_errno(|| match folder {
        libc::AT_FDCWD => watches::note(path, access),
        _ => {
            let folder = std::fs::read_link(format!("/proc/self/fd/{folder}")).unwrap_or_default();
            watches::note(&folder.join(path), access);
        }
    });
}

#[cfg(not(miri))]
#[unsafe(no_mangle)]
unsafe extern "C" fn open64(path: *const c_char, flags: c_int, mode: c_int) -> c_int {
    // SAFETY: `openat64` asks of its arguments what `open64` asks of the caller's.
    unsafe {
        henson_will_open(libc::AT_FDCWD, path, flags);
        watches::unwatched(|| libc::openat64(libc::AT_FDCWD, path, flags, mode))
    }
}

#[cfg(not(miri))]
#[unsafe(no_mangle)]
unsafe extern "C" fn rename(from: *const c_char, to: *const c_char) -> c_int {
    // SAFETY: `renameat` asks of its arguments what `rename` asks of the caller's.
    unsafe {
        henson_will_open(libc::AT_FDCWD, from, libc::O_RDWR);
        henson_will_open(libc::AT_FDCWD, to, libc::O_WRONLY | libc::O_TRUNC);
        watches::unwatched(|| libc::renameat(libc::AT_FDCWD, from, libc::AT_FDCWD, to))
    }
}

#[cfg(not(miri))]
#[unsafe(no_mangle)]
unsafe extern "C" fn opendir(path: *const c_char) -> *mut libc::DIR {
    const FLAGS: c_int = libc::O_RDONLY | libc::O_NONBLOCK | libc::O_DIRECTORY | libc::O_CLOEXEC;
    // SAFETY: the caller's `path` is a C string, and the new descriptor goes to the stream or is closed.
    unsafe {
        henson_will_list(libc::AT_FDCWD, path);
        watches::unwatched(|| {
            let descriptor = libc::openat64(libc::AT_FDCWD, path, FLAGS);
            if descriptor < 0 {
                return std::ptr::null_mut();
            }
            let stream = libc::fdopendir(descriptor);
            if stream.is_null() {
                libc::close(descriptor);
            }
            stream
        })
    }
}
