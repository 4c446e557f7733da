//! Calls a step's routine, and turns the ways in which it can fail into a [`Failure`].

use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status::{self, Callee};
use std::cell::Cell;
use std::ffi::{CStr, CString, c_char};
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};
use std::sync::OnceLock;

thread_local! {
    /// Why the native step that is running has failed. It is null, or comes from a `Box`.
    static THROWN: Cell<*mut Failure> = const { Cell::new(std::ptr::null_mut()) };
    static PANICKED: Cell<Option<String>> = const { Cell::new(None) };
}

/// Calls C, C++ or Fortran. An exception that leaves the routine is a failure.
#[inline(always)]
pub fn native<T>(step: &'static Callee, routine: impl FnOnce() -> T) -> Outcome<T> {
    let result = status::running(step, routine);
    if THROWN.get().is_null() { Ok(result) } else { Err(thrown()) }
}

#[cold]
fn thrown() -> Failure {
    // SAFETY: the pointer is not null, so `fail_native` made it with `Box::into_raw`.
    *unsafe { Box::from_raw(THROWN.replace(std::ptr::null_mut())) }
}

/// Makes the native step that is running fail once its glue returns.
#[cold]
pub(super) fn fail_native(failure: Failure) {
    THROWN.set(Box::into_raw(Box::new(failure)));
}

/// Called by the `catch` around a C++ step.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_step_threw(what: *const c_char) {
    // SAFETY: the glue passes `what()` or a literal, and both are valid C strings.
    let what = unsafe { CStr::from_ptr(what) }.to_string_lossy();
    fail_native(Failure::new(format_args!("it threw an exception: {what}")));
}

/// Calls Rust. A panic is a failure.
#[inline(always)]
pub fn rust<T>(step: &'static Callee, routine: impl FnOnce() -> T) -> Outcome<T> {
    let caught = status::running(step, || panic::catch_unwind(AssertUnwindSafe(routine)));
    caught.map_err(|_| Failure::new(PANICKED.take().unwrap_or_else(|| "it panicked".into())))
}

pub(crate) static FLUSH: OnceLock<fn()> = OnceLock::new();

/// Flushes the files of native steps.
pub(crate) fn flush() {
    if let Some(flush) = FLUSH.get() {
        flush();
    }
}

/// Installs a hook that keeps a step's panic message for its failure and does not print it. The
/// failure may be caught, or an earlier one may be reported instead.
pub(crate) fn capture_step_panics() {
    let print = panic::take_hook();
    panic::set_hook(Box::new(move |panic| match (status::current(), panic.location()) {
        (Some(_), Some(place)) => {
            let message = panic.payload_as_str().unwrap_or("no message");
            PANICKED.set(Some(format!("it panicked at {place}: {message}")));
        }
        _ => print(panic),
    }));
}

/// Turns the `Err` of a Rust step into a failure.
pub fn returned<T, E: Display>(result: Result<T, E>) -> Outcome<T> {
    result.map_err(|error| Failure::new(format_args!("{error:#}")))
}

/// Runs `body`, naming the step in its failure.
#[inline(always)]
pub fn named<T>(step: &Callee, body: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    body().map_err(|failure| failure.within(format_args!("{step}")))
}

/// Runs a part of a long block without inlining it, which keeps rustc's time linear.
#[inline(never)]
pub fn outlined(part: impl FnOnce() -> Outcome) -> Outcome {
    part()
}

/// Converts `text` to a C string, and fails if it holds a NUL.
pub fn c_string(text: &str) -> Outcome<CString> {
    CString::new(text).map_err(|_| Failure::new(format_args!("{text:?} holds a NUL")))
}

/// The deepest that flows may call each other.
const MAX_DEPTH: u32 = 10_000;

/// What a statement is nested in.
#[derive(Clone, Copy)]
pub struct Depth {
    /// The number of flow calls around it.
    pub(crate) calls: u32,
    /// Whether it is in an item that the journal records as a whole.
    pub(crate) is_in_item: bool,
    /// For a task, whether the job may go on after it fails.
    pub(crate) is_caught: bool,
}

impl Depth {
    /// The depth of a group's own statements.
    pub const TOP: Self = Self { calls: 0, is_in_item: false, is_caught: false };

    /// The depth inside a flow that is called here. Fails if flows are nested too deeply.
    #[inline]
    pub fn deeper(self) -> Outcome<Self> {
        if self.calls >= MAX_DEPTH {
            bail!(
                "flows are nested more than {MAX_DEPTH} calls deep; does the recursion ever end?"
            );
        }
        Ok(Self { calls: self.calls + 1, ..self })
    }
}

/// Limits the borrow of `value` to the lifetime of `statement`, so that a Rust snippet cannot keep
/// a reference to a variable.
#[inline(always)]
pub fn lent<'a, T: ?Sized>(_statement: &'a (), value: &'a T) -> &'a T {
    value
}

/// As [`lent`], for a mutable borrow.
#[inline(always)]
pub fn lent_mut<'a, T: ?Sized>(_statement: &'a (), value: &'a mut T) -> &'a mut T {
    value
}
