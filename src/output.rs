//! The job's standard output, which is C's stream so that all languages share it.

use crate::sync::lock;
use std::cell::Cell;
use std::ffi::c_char;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

thread_local! {
    static HAS_LENT: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
}

/// The job's standard output, while the main thread runs a puppet that has its own.
static WHILE_LENT: Mutex<Option<&'static OwnedFd>> = Mutex::new(None);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Has other threads write to `own` until further notice, and not to C's stream.
pub(crate) fn lend(own: Option<&'static OwnedFd>) {
    let mut lent = lock(&WHILE_LENT);
    HAS_FAILED.fetch_or(own.is_some() && !flush(), Relaxed);
    *lent = own;
    HAS_LENT.set(own.is_some());
}

pub(crate) fn write(text: &[u8]) {
    match &*lock(&WHILE_LENT) {
        Some(own) if !HAS_LENT.get() => {
            // SAFETY: an open descriptor, which stays so.
            let mut file = ManuallyDrop::new(unsafe { File::from_raw_fd(own.as_raw_fd()) });
            HAS_FAILED.fetch_or(file.write_all(text).is_err(), Relaxed);
        }
        // SAFETY: a valid buffer.
        _ => _ = unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) },
    }
}

/// Makes each line leave when it is complete, so that all languages' lines stay in order.
pub(crate) fn buffer_by_line() {
    const SIZE: usize = 1 << 16;
    static BUFFER: LazyLock<usize> =
        LazyLock::new(|| vec![0_u8; SIZE].leak().as_mut_ptr() as usize);
    // SAFETY: the buffer lives for ever. An MPI that unbuffered the stream left it a single byte.
    unsafe {
        libc::fflush(stdout);
        libc::setvbuf(stdout, *BUFFER as *mut c_char, libc::_IOLBF, SIZE);
    }
}

/// Flushes standard output; false if any write to it has failed.
pub(crate) fn flush() -> bool {
    // SAFETY: the C library's own stream.
    unsafe { libc::fflush(stdout) == 0 && libc::ferror(stdout) == 0 && !HAS_FAILED.load(Relaxed) }
}
