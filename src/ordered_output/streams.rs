//! The ways in which Rust, native steps and commands print.

use super::task::is_capturing;
use super::tree::Sink;
use super::turn_wait::ProcessWait;
use crate::output::Stream;
use crate::process::socket;
use std::ffi::{c_char, c_int, c_void};
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::sync::LazyLock;
use std::time::Instant;
use std::{fmt, ptr};

pub(crate) fn write(text: &[u8]) {
    write_to(Stream::Output, text);
}

pub(crate) fn write_to(stream: Stream, text: &[u8]) {
    Sink::current().write(stream, text);
}

/// Outside a workflow, as in a step's own test, printing is the standard library's.
fn is_in_workflow() -> bool {
    is_capturing() || crate::diagnostics::status::IDENTITY.get().is_some()
}

/// Prints in the workflow's order, from whichever thread.
pub fn print(text: fmt::Arguments) {
    // One write for the whole line, so that ranks do not tear each other's.
    if is_in_workflow() { write(fmt::format(text).as_bytes()) } else { std::print!("{text}") }
}

/// As [`print`], to standard error.
pub fn eprint(text: fmt::Arguments) {
    if is_in_workflow() {
        write_to(Stream::Error, fmt::format(text).as_bytes());
    } else {
        std::eprint!("{text}");
    }
}

/// Gives `take` what comes through a child's pipes for standard output and error, until the first is closed
/// and the child's `ending` can be read. False if the `deadline` comes first.
pub(crate) fn relay(
    pipes: [Option<OwnedFd>; 2],
    mut ending: RawFd,
    deadline: Option<Instant>,
    mut take: impl FnMut(Stream, &[u8]),
) -> io::Result<bool> {
    let mut pipes = pipes.map(|pipe| pipe.map(io::PipeReader::from));
    let _wait = ProcessWait::begin();
    let mut piece = [0; 1 << 15];
    // A program that the child has left running may write for ever, so reads after its end are limited.
    let mut late_reads = 0..64;
    loop {
        let [output, error] =
            pipes.each_ref().map(|pipe| pipe.as_ref().map_or(-1, AsRawFd::as_raw_fd));
        let is_over = output < 0 && ending < 0;
        let now = Instant::now();
        if !is_over && deadline.is_some_and(|deadline| deadline <= now) {
            return Ok(false);
        }
        let ready =
            socket::wait_until([output, error, ending], if is_over { Some(now) } else { deadline });
        if is_over && (!ready[1] || late_reads.next().is_none()) {
            break;
        }
        ending = if ready[2] { -1 } else { ending };
        for ((pipe, is_ready), stream) in pipes.iter_mut().zip(ready).zip(Stream::BOTH) {
            if let Some(reader) = pipe.as_mut().filter(|_| is_ready) {
                match reader.read(&mut piece)? {
                    0 => *pipe = None,
                    count => take(stream, &piece[..count]),
                }
            }
        }
    }
    // A server that the child has left running still has its standard error.
    if let [_, Some(mut errors)] = pipes {
        std::thread::Builder::new().spawn(move || {
            while let Ok(count @ 1..) = errors.read(&mut piece) {
                write_to(Stream::Error, &piece[..count]);
            }
        })?;
    }
    Ok(true)
}

/// What native steps and pure puppets have in place of the C stream on `descriptor`, which is 1 or 2.
/// It has no buffer, so each call's text reaches the log of the thread that made it.
#[unsafe(no_mangle)]
extern "C" fn henson_stream(descriptor: c_int) -> usize {
    type Function = unsafe extern "C" fn(usize, *const c_char, usize) -> isize;
    #[repr(C)]
    struct Functions([Option<Function>; 4]);
    unsafe extern "C" {
        fn fopencookie(
            cookie: *mut c_void,
            mode: *const c_char,
            functions: Functions,
        ) -> *mut libc::FILE;
    }
    static STREAMS: LazyLock<[usize; 2]> = LazyLock::new(|| {
        // SAFETY: the four functions are read, write, seek and close, and any may be null.
        [1, 2].map(|descriptor| unsafe {
            let functions = Functions([None, Some(henson_output), None, None]);
            let stream = fopencookie(descriptor as *mut c_void, c"w".as_ptr(), functions);
            libc::setvbuf(stream, ptr::null_mut(), libc::_IONBF, 0);
            stream as usize
        })
    });
    STREAMS[usize::from(descriptor == 2)]
}

/// Prints for native code, to the stream on `descriptor`.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_output(descriptor: usize, text: *const c_char, length: usize) -> isize {
    // SAFETY: stdio and the glue pass a buffer of `length` readable bytes.
    let text = unsafe { std::slice::from_raw_parts(text.cast(), length) };
    write_to(Stream::BOTH[usize::from(descriptor == 2)], text);
    length as isize
}
