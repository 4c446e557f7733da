//! The job's standard streams. Its output is C's stream, so that all languages share it.

use crate::process::parent::{self, Topic};
use crate::system::sync::{CRASHED, lock};
use std::cell::Cell;
use std::ffi::c_char;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};

thread_local! {
    static HAS_LENT: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> i32;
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

/// Standard output, or standard error.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Output, Self::Error];
}

/// Notes that some output was lost, which fails the job at its end.
pub(crate) fn note_loss() {
    HAS_FAILED.store(true, Relaxed);
}

/// `descriptor` is one of the job's own, which stay open.
pub(crate) fn write_all(descriptor: RawFd, text: &[u8]) -> bool {
    // SAFETY: the descriptor is open, and is not closed here.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }).write_all(text).is_ok()
}

pub(crate) fn write(stream: Stream, text: &[u8]) {
    if parent::exists() {
        return parent::tell_text(
            if stream == Stream::Error { Topic::Error } else { Topic::Output },
            text,
        );
    } else if stream == Stream::Error {
        write_all(crate::diagnostics::status::STDERR.load(Relaxed), text);
        return;
    }
    match &*lock(&WHILE_LENT) {
        Some(own) if !HAS_LENT.get() => {
            HAS_FAILED.fetch_or(!write_all(own.as_raw_fd(), text), Relaxed);
        }
        _ if CRASHED.get().is_some() => _ = (flush(), write_all(libc::STDOUT_FILENO, text)),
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
    // SAFETY: the C library's own stream. A thread that has crashed leaves it to whoever holds it,
    // and else keeps it to the end.
    unsafe {
        (CRASHED.get().is_none() || ftrylockfile(stdout) == 0)
            && libc::fflush(stdout) == 0
            && libc::ferror(stdout) == 0
            && !HAS_FAILED.load(Relaxed)
    }
}
