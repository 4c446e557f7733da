//! Python functions as steps. `henson_steps.py` calls them.

use super::calls::{descriptor_to_python, scalar_to_python, strings};
use super::interpreter::{STEPS, attach_for_step};
use super::modules::load_modules;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status::{self, Callee};
use crate::files;
use crate::system::sync::lock;
use crate::value::{Descriptor, Element, ElementType, Scalar, Shaped, View, ViewMut, bytes_mut};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyList, PyString};
use std::ffi::c_char;
use std::sync::Mutex;

/// What a step passes for one parameter.
pub enum PythonArgument<'a> {
    /// A number or a `bool`, as a word.
    Scalar(ElementType, u64),
    /// A string.
    Text(&'a str),
    /// A list of strings.
    Texts(&'a [String]),
    /// An array that is borrowed for `'a`, and whether the function may write it.
    Array(Descriptor, bool),
}

impl<'a> PythonArgument<'a> {
    /// A number or a `bool`.
    pub fn scalar<T: Scalar>(value: T) -> Self {
        Self::Scalar(T::TYPE, value.to_word())
    }

    /// An array to read.
    pub fn input<T: Element, const N: usize>(array: View<'a, T, N>) -> Self {
        Self::Array(array.descriptor(), false)
    }

    /// An array to write.
    pub fn output<T: Element, const N: usize>(array: ViewMut<'a, T, N>) -> Self {
        Self::Array(array.view().descriptor(), true)
    }

    fn to_python(&self, py: Python) -> PyResult<Py<PyAny>> {
        match self {
            Self::Scalar(element_type, word) => scalar_to_python(py, *element_type, *word),
            Self::Text(text) => text.into_py_any(py),
            Self::Texts(texts) => texts.into_py_any(py),
            Self::Array(array, is_output) => {
                (descriptor_to_python(py, array)?, is_output).into_py_any(py)
            }
        }
    }
}

/// One result of a step, which Python has converted to its declared type.
#[derive(Default)]
pub struct PythonResult {
    /// Its strings, if it is a string or a list of them.
    pub texts: Vec<String>,
    extents: Vec<i64>,
    bytes: Vec<u8>,
}

impl PythonResult {
    fn of(result: &Bound<PyAny>) -> PyResult<Self> {
        if result.is_instance_of::<PyList>() {
            return Ok(Self { texts: result.extract()?, ..Self::default() });
        }
        let (extents, bytes): (_, Bound<PyBytes>) = result.extract()?;
        Ok(Self { texts: Vec::new(), extents, bytes: bytes.as_bytes().into() })
    }

    /// Its elements, of which a number has one.
    pub fn items<T: Element>(&self) -> Vec<T> {
        let mut items = vec![T::default(); self.bytes.len() / size_of::<T>()];
        bytes_mut(&mut items).copy_from_slice(&self.bytes);
        items
    }

    /// The shaped array that it is.
    pub fn shaped<T: Element>(&self) -> Shaped<T> {
        Shaped::new(self.items(), self.extents.iter().copied().collect())
    }
}

/// Calls `function`, which is a module's name and its own. Each of `results` is the name of an element
/// type and a number of dimensions.
///
/// # Safety
/// `scripts` is the list that the build has made: C strings up to a null, of which the first is the
/// path of its Python, and the others are what `start` in `henson_steps.py` takes.
pub unsafe fn python_step(
    step: &'static Callee,
    scripts: *const *const c_char,
    function: (&str, &str),
    arguments: &[(&str, PythonArgument)],
    results: &[(&str, usize)],
) -> Outcome<Vec<PythonResult>> {
    // Steps share their modules and streams, so one must not run while another has only let go of the GIL.
    static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());
    let _turn = lock(&ONE_AT_A_TIME);
    // SAFETY: the caller guarantees the list.
    let scripts = unsafe { strings(scripts) };
    let call = |py: Python| -> PyResult<Outcome<Vec<PythonResult>>> {
        let parts: Vec<_> = scripts[1..].iter().map(|text| text.to_bytes()).collect();
        let arguments = arguments.iter().map(|(name, value)| Ok((name, value.to_python(py)?)));
        let arguments = arguments.collect::<PyResult<Vec<_>>>()?;
        let returned =
            py.import(STEPS)?.call_method1("call", (parts, function, arguments, results))?;
        if returned.is_instance_of::<PyString>() {
            return Ok(Err(Failure::new(returned)));
        }
        returned
            .try_iter()?
            .map(|result| PythonResult::of(&result?))
            .collect::<PyResult<_>>()
            .map(Ok)
    };
    let call = |py: Python| call(py).unwrap_or_else(|error| Err(Failure::new(error)));
    let outcome = status::running(step, || attach_for_step(scripts[0], load_modules, call));
    files::adopt_lasting();
    outcome?
}
