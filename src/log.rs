//! Holds back what a task prints and reduces until everything before it is done.

use crate::bytes::Writer;
use crate::failure::Outcome;
use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::fmt;
use std::io::Write;
use std::mem::ManuallyDrop;
use std::ops::Range;
use std::ptr;
use std::sync::LazyLock;

/// The text and the reductions of one task, in the order made.
#[derive(Default)]
pub struct Log {
    pub text: Vec<u8>,
    pub folds: Vec<Fold>,
    /// The addresses of the watched elements that it has written.
    pub writes: Vec<Range<usize>>,
}

/// One operand of a reduction, waiting for its turn.
pub struct Fold {
    /// The address of the variable.
    pub target: usize,
    pub operation: usize,
    pub operand: u64,
    pub settle: unsafe fn(&Fold, Settle) -> Outcome,
    /// Which of the workflow's reductions made it.
    pub number: u32,
    /// How much text came before it.
    pub position: usize,
}

/// What to do with a fold's operand.
pub enum Settle<'a> {
    /// Apply the operation to the target and to it.
    Apply,
    Drop,
    /// Write it, and leave it as it is.
    Put(&'a mut Writer),
}

impl Drop for Fold {
    fn drop(&mut self) {
        // SAFETY: `settle` was made for these fields, and `apply` forgets the fold.
        let _ = unsafe { (self.settle)(self, Settle::Drop) };
    }
}

impl Fold {
    fn apply(self) -> Outcome {
        let fold = ManuallyDrop::new(self);
        // SAFETY: as in `drop`. The loop that owns the target is running, and applies one at a time.
        unsafe { (fold.settle)(&fold, Settle::Apply) }
    }

    pub fn put_operand(&self, writer: &mut Writer) {
        // SAFETY: `settle` was made for these fields.
        let _ = unsafe { (self.settle)(self, Settle::Put(writer)) };
    }
}

thread_local! {
    static CURRENT: Cell<*mut Log> = const { Cell::new(ptr::null_mut()) };
}

/// Where a construct's output goes once it is in order: a log further out, or standard output.
#[derive(Clone, Copy)]
pub struct Sink(*mut Log);

// SAFETY: a construct passes output on from one thread at a time, while its owner logs elsewhere.
unsafe impl Send for Sink {}
// SAFETY: as above.
unsafe impl Sync for Sink {}

impl Sink {
    #[inline]
    pub fn current() -> Self {
        Self(CURRENT.get())
    }

    fn log<'a>(self) -> Option<&'a mut Log> {
        // SAFETY: `capture` keeps the log alive and lends it to no one else.
        unsafe { self.0.as_mut() }
    }

    fn write(self, text: &[u8]) {
        match self.log() {
            _ if text.is_empty() => {}
            Some(log) => log.text.extend_from_slice(text),
            None => crate::output::write(text),
        }
    }

    #[inline]
    pub fn defer(self, mut fold: Fold) {
        let log = self.log().expect("a deferred variable is reduced inside its loop");
        fold.position = log.text.len();
        log.folds.push(fold);
    }

    /// Notes that these addresses are written.
    pub fn note_write(self, addresses: Range<usize>) {
        /// How many arrays an item may write in turn, each still as one stretch.
        const RECENT: usize = 4;
        let Some(Log { writes, .. }) = self.log() else { return };
        let mut recent = writes.iter_mut().rev().take(RECENT);
        match recent.find(|known| known.start <= addresses.end && addresses.start <= known.end) {
            Some(known) => *known = known.start.min(addresses.start)..known.end.max(addresses.end),
            None => {
                // An item that keeps writing the same scattered elements must not grow without end.
                if writes.len() == writes.capacity() {
                    writes.sort_unstable_by_key(|write| (write.start, write.end));
                    writes.dedup();
                    writes.reserve(writes.len());
                }
                writes.push(addresses);
            }
        }
    }

    /// Passes on `log` and empties it. Reductions into `targets` are applied, the rest passed on.
    pub fn commit(self, log: &mut Log, targets: &[usize]) -> Outcome {
        log.writes.drain(..).for_each(|addresses| self.note_write(addresses));
        let mut written = 0;
        for fold in log.folds.drain(..) {
            self.write(&log.text[written..fold.position]);
            written = fold.position;
            if targets.contains(&fold.target) { fold.apply()? } else { self.defer(fold) }
        }
        self.write(&log.text[written..]);
        log.text.clear();
        Ok(())
    }

    /// How many reductions wait here.
    pub fn folds(self) -> usize {
        self.log().map_or(0, |log| log.folds.len())
    }

    /// Forgets all but the first `count` reductions.
    pub fn keep_folds(self, count: usize) {
        if let Some(log) = self.log() {
            log.folds.truncate(count);
        }
    }
}

impl Log {
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.text.is_empty() && self.folds.is_empty() && self.writes.is_empty()
    }

    pub fn bytes(&self) -> usize {
        self.text.capacity()
            + self.writes.capacity() * size_of::<Range<usize>>()
            + self.folds.capacity() * size_of::<Fold>()
    }

    /// Runs `task` with this log taking its output.
    #[inline]
    pub fn capture<T>(&mut self, task: impl FnOnce() -> T) -> T {
        let outer = CURRENT.replace(self);
        let result = task();
        CURRENT.set(outer);
        result
    }
}

pub(crate) fn is_capturing() -> bool {
    !CURRENT.get().is_null()
}

pub(crate) fn write(text: &[u8]) {
    Sink::current().write(text);
}

/// Prints in the workflow's order, from whichever thread.
pub fn print(text: fmt::Arguments) {
    match Sink::current().log() {
        Some(log) => log.text.write_fmt(text).expect("a vector takes every write"),
        // Outside a workflow, as in a step's own test, it is the standard library's.
        None if crate::status::PLACE.get().is_none() => std::print!("{text}"),
        // One write for the whole line, so that ranks do not tear each other's.
        None => write(fmt::format(text).as_bytes()),
    }
}

/// Writes out what this task has held back, because the job is about to die.
pub(crate) fn spill() {
    if let Some(log) = Sink(CURRENT.replace(ptr::null_mut())).log() {
        write(&log.text);
    }
}

/// The standard output of native steps and pure puppets. It has no buffer, so each call's text
/// reaches the log of the thread that made it.
#[unsafe(no_mangle)]
extern "C" fn henson_stream() -> usize {
    type Function = unsafe extern "C" fn(*mut c_void, *const c_char, usize) -> isize;
    #[repr(C)]
    struct Functions([Option<Function>; 4]);
    unsafe extern "C" {
        fn fopencookie(
            cookie: *mut c_void,
            mode: *const c_char,
            functions: Functions,
        ) -> *mut libc::FILE;
    }
    // SAFETY: the four functions are read, write, seek and close, and any may be null.
    static STREAM: LazyLock<usize> = LazyLock::new(|| unsafe {
        let stream = fopencookie(
            ptr::null_mut(),
            c"w".as_ptr(),
            Functions([None, Some(henson_output), None, None]),
        );
        libc::setvbuf(stream, ptr::null_mut(), libc::_IONBF, 0);
        stream as usize
    });
    *STREAM
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_output(_: *mut c_void, text: *const c_char, length: usize) -> isize {
    // SAFETY: stdio passes a buffer with its length.
    write(unsafe { std::slice::from_raw_parts(text.cast(), length) });
    length as isize
}
