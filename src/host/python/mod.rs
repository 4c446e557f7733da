//! Puppets in Python. `puppets.py` runs their scripts, and `include/pyhenson.py` is what those call.

mod calls;
mod interpreter;

use super::puppet::fail_puppet;
use crate::failure::Failure;
use interpreter::Thread;
use pyo3::prelude::*;
use std::ffi::{CStr, c_char, c_int};

/// The `main` of a Python puppet. `parts` are its Python's program, then what `puppets.run` takes.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_python_main(
    parts: *const *const c_char,
    words: *const *const c_char,
    has_run: c_int,
) -> c_int {
    // A failure does not return, so all that needs dropping is gone by then.
    // SAFETY: the build's list and the runtime's arguments, each of which ends with a null.
    unsafe { run(&strings(parts), &strings(words), has_run != 0) }
        .unwrap_or_else(|failure| fail_puppet(failure))
}

fn run(parts: &[&CStr], words: &[&CStr], has_run: bool) -> Result<c_int, Failure> {
    let thread = Thread::new(parts[0], load_modules)?;
    let ended = thread.attach(|py| {
        let [parts, words] = [&parts[1..], words]
            .map(|list| list.iter().map(|text| text.to_bytes()).collect::<Vec<_>>());
        let ended = py
            .import("_henson_puppets")
            .and_then(|module| module.call_method1("run", (parts, words, has_run)));
        ended
            .map_err(|error| error.to_string())
            .and_then(|ended| ended.extract().map_err(|_| ended.to_string()))
    });
    ended.map_err(|traceback| Failure::new(format_args!("it raised an exception\n{traceback}")))
}

fn load_modules(py: Python) -> PyResult<()> {
    py.import("sys")?.getattr("modules")?.set_item("_henson", calls::module(py)?)?;
    for (text, file, name) in [
        (include_str!("../../../include/pyhenson.py"), c"<pyhenson>", c"pyhenson"),
        (include_str!("puppets.py"), c"<henson>", c"_henson_puppets"),
    ] {
        PyModule::from_code(py, &std::ffi::CString::new(text)?, file, name)?;
    }
    Ok(())
}

unsafe fn strings<'a>(list: *const *const c_char) -> Vec<&'a CStr> {
    // SAFETY: the caller's C strings, up to a null.
    unsafe {
        (0..)
            .map(|at| *list.add(at))
            .take_while(|text| !text.is_null())
            .map(|text| CStr::from_ptr(text))
            .collect()
    }
}
