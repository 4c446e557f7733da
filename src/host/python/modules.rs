//! The Python modules that the runtime carries.

use super::calls;
use super::interpreter::{PUPPETS, STEPS};
use pyo3::prelude::*;
use std::ffi::CString;

pub fn load_modules(py: Python) -> PyResult<()> {
    py.import("sys")?.getattr("modules")?.set_item("_henson", calls::module(py)?)?;
    for (name, text) in [
        ("pyhenson", include_str!("../../../include/pyhenson.py")),
        ("henson_views", include_str!("henson_views.py")),
        ("henson_settings", include_str!("henson_settings.py")),
        ("henson_modules", include_str!("henson_modules.py")),
        ("henson_ending", include_str!("henson_ending.py")),
        (PUPPETS, include_str!("puppets.py")),
        (STEPS, include_str!("henson_steps.py")),
    ] {
        let file = CString::new(format!("<{name}>"))?;
        PyModule::from_code(py, &CString::new(text)?, &file, &CString::new(name)?)?;
    }
    Ok(())
}
