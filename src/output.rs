//! The job's standard streams. Output goes through C's `stdout`, so that all languages share one
//! buffer.

use crate::process::parent::{self, Topic};
use crate::system::sync::{CRASHED, lock};
use std::cell::Cell;
use std::ffi::c_char;
use std::fs::File;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, OnceLock};

thread_local! {
    /// Whether this thread runs the puppet that has redirected standard output.
    static IS_REDIRECTING: Cell<bool> = const { Cell::new(false) };
}

unsafe extern "C" {
    static stdout: *mut libc::FILE;
    fn ftrylockfile(stream: *mut libc::FILE) -> i32;
}

/// The job's standard output, while the main thread runs a puppet that has redirected its own.
static JOB_STDOUT: Mutex<Option<&'static OwnedFd>> = Mutex::new(None);
static HAS_FAILED: AtomicBool = AtomicBool::new(false);

/// Makes other threads write to `job_stdout` and not to C's stream, which a puppet is about to
/// redirect. `None` ends that.
pub(crate) fn divert(job_stdout: Option<&'static OwnedFd>) {
    let mut saved = lock(&JOB_STDOUT);
    HAS_FAILED.fetch_or(job_stdout.is_some() && !flush(), Relaxed);
    *saved = job_stdout;
    IS_REDIRECTING.set(job_stdout.is_some());
}

/// Standard output, standard error, or the rows that `record` adds to files.
#[derive(Clone, Copy, PartialEq)]
pub enum Stream {
    Output,
    Error,
    Rows,
}

impl Stream {
    pub const BOTH: [Self; 2] = [Self::Output, Self::Error];
}

/// Takes the next piece of [`Stream::Rows`].
pub(crate) static WRITE_ROWS: OnceLock<fn(&[u8])> = OnceLock::new();

/// Notes that some output was lost, which fails the job at its end.
pub(crate) fn note_loss() {
    HAS_FAILED.store(true, Relaxed);
}

/// Writes `text` to one of the job's own descriptors, which stay open. Returns false on an error.
pub(crate) fn write_all(descriptor: RawFd, text: &[u8]) -> bool {
    // SAFETY: the descriptor is open, and `ManuallyDrop` keeps the file from closing it.
    ManuallyDrop::new(unsafe { File::from_raw_fd(descriptor) }).write_all(text).is_ok()
}

pub(crate) fn write(stream: Stream, text: &[u8]) {
    if stream == Stream::Rows {
        return WRITE_ROWS.get().expect("set before statements")(text);
    } else if parent::exists() {
        return parent::tell_text(
            if stream == Stream::Error { Topic::Error } else { Topic::Output },
            text,
        );
    } else if stream == Stream::Error {
        write_all(crate::diagnostics::status::STDERR.load(Relaxed), text);
        return;
    }
    match &*lock(&JOB_STDOUT) {
        Some(job_stdout) if !IS_REDIRECTING.get() => {
            HAS_FAILED.fetch_or(!write_all(job_stdout.as_raw_fd(), text), Relaxed);
        }
        _ if CRASHED.get().is_some() => _ = (flush(), write_all(libc::STDOUT_FILENO, text)),
        // SAFETY: `text` is valid for its length, and `stdout` stays open.
        _ => _ = unsafe { libc::fwrite(text.as_ptr().cast(), 1, text.len(), stdout) },
    }
}

/// Makes standard output line-buffered, so that the lines of all languages stay in order.
pub(crate) fn buffer_by_line() {
    const SIZE: usize = 1 << 16;
    static BUFFER: LazyLock<usize> =
        LazyLock::new(|| vec![0_u8; SIZE].leak().as_mut_ptr() as usize);
    // SAFETY: the buffer is leaked, so it outlives the stream. It has to be given, because an MPI
    // that made the stream unbuffered has left it a buffer of one byte.
    unsafe {
        libc::fflush(stdout);
        libc::setvbuf(stdout, *BUFFER as *mut c_char, libc::_IOLBF, SIZE);
    }
}

/// Flushes standard output. Returns false if any write to it has failed.
pub(crate) fn flush() -> bool {
    // SAFETY: `stdout` stays open. A thread that has crashed skips the flush if another holds the
    // stream's lock, and otherwise keeps the lock until the process ends.
    unsafe {
        (CRASHED.get().is_none() || ftrylockfile(stdout) == 0)
            && libc::fflush(stdout) == 0
            && libc::ferror(stdout) == 0
            && !HAS_FAILED.load(Relaxed)
    }
}
