//! Puppets and steps in Python. `puppets.py` runs the puppets' scripts, and `include/pyhenson.py` is what those call.

mod calls;
mod interpreter;
mod modules;
pub(crate) mod steps;

use super::puppet::{Puppet, fail_puppet};
use crate::diagnostics::failure::Failure;
use calls::strings;
use interpreter::{PUPPETS, Thread};
use modules::load_modules;
use pyo3::prelude::*;
use std::ffi::{CStr, c_char, c_int};

/// The `main` of a Python puppet. `parts` holds the path of its Python, followed by the strings that
/// `run` in `puppets.py` takes. `words` is its command line.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_python_main(
    parts: *const *const c_char,
    words: *const *const c_char,
    has_run: c_int,
) -> c_int {
    // SAFETY: the build makes `parts` and the runtime `words`, and both are C strings up to a null.
    let outcome = unsafe { run(&strings(parts), &strings(words), has_run != 0) };
    // `fail_puppet` does not return, so it is called only when nothing is left to drop.
    outcome.unwrap_or_else(|failure| fail_puppet(failure))
}

/// The exit handler of a Python puppet, with the same `parts`.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_python_end(parts: *const *const c_char) {
    // SAFETY: the build makes `parts`, of C strings up to a null.
    let outcome = end(&unsafe { strings(parts) });
    outcome.unwrap_or_else(|failure| fail_puppet(failure))
}

fn end(parts: &[&CStr]) -> Result<(), Failure> {
    let ended = Thread::new(parts[0], load_modules)?.attach(|py| {
        let ended =
            py.import(PUPPETS).and_then(|all| all.call_method1("end", (parts[1].to_bytes(),)));
        ended.map(drop).map_err(|error| Failure::new(format_args!("as it ended: {error}")))
    });
    if let Some(puppet) = Puppet::current() {
        calls::drop_replaced(puppet);
    }
    ended
}

fn run(parts: &[&CStr], words: &[&CStr], has_run: bool) -> Result<c_int, Failure> {
    let thread = Thread::new(parts[0], load_modules)?;
    let ended = thread.attach(|py| {
        let [parts, words] = [&parts[1..], words]
            .map(|list| list.iter().map(|text| text.to_bytes()).collect::<Vec<_>>());
        let ended = py
            .import(PUPPETS)
            .and_then(|module| module.call_method1("run", (parts, words, has_run)));
        ended
            .map_err(|error| error.to_string())
            .and_then(|ended| ended.extract().map_err(|_| ended.to_string()))
    });
    ended.map_err(|traceback| Failure::new(format_args!("it raised an exception\n{traceback}")))
}
