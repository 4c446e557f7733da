//! A puppet that is a function of the workflow's own Rust module.

use super::puppet::fail_puppet;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::params::Parse;
use std::ffi::{CStr, c_char, c_int};
use std::fmt::Display;
use std::panic::{self, AssertUnwindSafe};

/// The [`crate::__private::Program`] that calls a closure with its arguments.
#[doc(hidden)]
#[macro_export]
macro_rules! function_program {
    ($call:expr) => {{
        use ::std::ffi::{c_char, c_int};
        unsafe extern "C" fn entry(
            count: c_int,
            words: *mut *mut c_char,
            _: *mut *mut c_char,
        ) -> c_int {
            // SAFETY: the runtime calls this as `main`, so `words` points to `count` C strings.
            unsafe { $crate::__private::run_function(count, words, $call) }
        }
        $crate::__private::Program::function(entry)
    }};
}

/// Runs the function as a program's `main`. A panic or an `Err` fails the puppet.
///
/// # Safety
/// `words` points to `count` C strings.
pub unsafe fn run_function<T: PuppetReturn>(
    count: c_int,
    words: *mut *mut c_char,
    call: fn(&[&str]) -> Outcome<T>,
) -> c_int {
    // SAFETY: the caller guarantees `count` C strings, and only indices below that are read.
    let word = |index| unsafe { CStr::from_ptr(*words.add(index)) }.to_str().unwrap_or_default();
    let run = || call(&(0..count as usize).map(word).collect::<Vec<_>>())?.code();
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    outcome
        .unwrap_or_else(|_| Err(Failure::new("it panicked")))
        .unwrap_or_else(|failure| fail_puppet(failure))
}

/// What a puppet's function may return.
#[diagnostic::on_unimplemented(
    message = "a puppet returns nothing, an `i32`, or a `Result` of one of those"
)]
pub trait PuppetReturn {
    /// Its return code.
    fn code(self) -> Outcome<i32>;
}

impl PuppetReturn for () {
    fn code(self) -> Outcome<i32> {
        Ok(0)
    }
}

impl PuppetReturn for i32 {
    fn code(self) -> Outcome<i32> {
        Ok(self)
    }
}

impl<T: PuppetReturn, E: Display> PuppetReturn for Result<T, E> {
    fn code(self) -> Outcome<i32> {
        crate::ops::step::returned(self)?.code()
    }
}

/// What a puppet's function may take.
pub trait Argument<'a>: Sized {
    /// Parses `word`.
    fn of(word: &'a str) -> Outcome<Self>;
}

impl<'a> Argument<'a> for &'a str {
    fn of(word: &'a str) -> Outcome<Self> {
        Ok(word)
    }
}

impl<T: Parse> Argument<'_> for T {
    fn of(word: &str) -> Outcome<Self> {
        T::parse(word).ok_or_else(|| {
            Failure::new(format_args!("it is passed `{word}` where it takes {}", T::expected()))
        })
    }
}

/// Parses one argument of a puppet's function.
pub fn argument<'a, T: Argument<'a>>(word: &'a str) -> Outcome<T> {
    T::of(word)
}
