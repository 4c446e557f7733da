//! The module `_henson`, on which `pyhenson` stands.
//!
//! Where the C API would end the puppet, these raise an exception: Python's frames must unwind.

use super::interpreter;
use crate::diagnostics::failure::Failure;
use crate::host::api::{is_out_of_data, names, with_inventory};
use crate::host::puppet::{Puppet, ResumeCommand};
use crate::host::yielding;
use crate::store::{Array, Layout, Slot, Value};
use crate::value::{Kind, MAX_RANK, Scalar};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyLookupError, PyRuntimeError, PySystemExit, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction, PyDict, PyTuple};
use std::cell::RefCell;
use std::ffi::{CStr, c_char};

type Arguments<'a, 'py> = &'a Bound<'py, PyTuple>;
type Object<'py> = Bound<'py, PyAny>;
/// An array's address, kind, element size, count, stride and extents.
type Description = (usize, i32, usize, usize, isize, Vec<usize>);

thread_local! {
    /// Arrays of the store's own that the running script has replaced, and may still have views of.
    static REPLACED: RefCell<Vec<Array>> = const { RefCell::new(Vec::new()) };
}

/// The script's views have ended. What it has lent from a replaced array is copied.
pub fn drop_replaced(puppet: &Puppet) {
    for replaced in REPLACED.take().iter().map(|array| &array.layout) {
        let is_in_it = |slot: &&Slot| match slot.value() {
            Value::Array(array) if !slot.is_queue() => {
                array.layout.address.wrapping_sub(replaced.address) < replaced.bytes()
            }
            _ => false,
        };
        names(puppet).iter().filter(is_in_it).for_each(Slot::detach);
    }
}

/// Keeps the memory of the array that a save to `slot` would free.
fn vacated(slot: &Slot) -> &Slot {
    if matches!(slot.value(), Value::Array(array) if array.is_owned()) {
        REPLACED.with_borrow_mut(|replaced| replaced.extend(slot.take_spare()));
    }
    slot
}

pub fn module(py: Python) -> PyResult<Bound<PyModule>> {
    let module = PyModule::new(py, "_henson")?;
    define(&module, "is_own_thread", |_| Ok(Puppet::current().is_some()))?;
    define(&module, "suspend", suspend)?;
    define(&module, "stop", |_| Ok(Puppet::calling().is_some_and(Puppet::poll_stop)))?;
    define(&module, "exists", |arguments| Ok(slot(arguments)?.exists()))?;
    define(&module, "clear", |_| {
        let names = names(puppet()?);
        names.iter().for_each(|slot| _ = vacated(slot));
        names.clear();
        Ok(())
    })?;
    define(&module, "environment", |_| Ok(environment()))?;
    define(&module, "create_queue", |arguments| slot(arguments).map(Slot::create_queue))?;
    define(&module, "queue_empty", |arguments| {
        slot(arguments)?.queue_is_empty().map_err(lookup_error)
    })?;
    define(&module, "save_text", |arguments| {
        let text = arguments.get_item(1)?.extract()?;
        slot(arguments).map(|slot| vacated(slot).save(Value::Text(text)))
    })?;
    define(&module, "save_number", save_number)?;
    define(&module, "save_array", save_array)?;
    define(&module, "load", load)?;
    Ok(module)
}

fn define<T>(
    module: &Bound<PyModule>,
    name: &str,
    body: fn(Arguments) -> PyResult<T>,
) -> PyResult<()>
where
    T: for<'py> IntoPyObject<'py> + 'static,
{
    let call = move |arguments: Arguments, _: Option<&Bound<PyDict>>| {
        body(arguments)?.into_py_any(arguments.py())
    };
    module.add(name, PyCFunction::new_closure(module.py(), None, None, call)?)
}

/// The entries of the running puppet's environment.
fn environment() -> Vec<Vec<u8>> {
    unsafe extern "C" {
        static environ: *const *const c_char;
    }
    // SAFETY: the C library's list, which is null or ends with a null.
    let entries = unsafe { if environ.is_null() { Vec::new() } else { strings(environ) } };
    entries.iter().map(|entry| entry.to_bytes().into()).collect()
}

pub unsafe fn strings<'a>(list: *const *const c_char) -> Vec<&'a CStr> {
    // SAFETY: the caller's C strings, up to a null.
    unsafe {
        (0..)
            .map(|at| *list.add(at))
            .take_while(|text| !text.is_null())
            .map(|text| CStr::from_ptr(text))
            .collect()
    }
}

fn puppet() -> PyResult<&'static Puppet> {
    Puppet::current()
        .ok_or_else(|| PyRuntimeError::new_err("only a puppet's own thread may save and load"))
}

/// The slot that the first argument names.
fn slot<'a>(arguments: Arguments) -> PyResult<&'a Slot> {
    let name: String = arguments.get_item(0)?.extract()?;
    // SAFETY: a name with its length.
    Ok(unsafe { names(puppet()?).find(name.as_ptr().cast(), name.len()) })
}

fn lookup_error(failure: Failure) -> PyErr {
    PyLookupError::new_err(failure.to_string())
}

/// A script that is abandoned gets `SystemExit`, so that its `with` and `finally` blocks run.
fn suspend(arguments: Arguments) -> PyResult<()> {
    let (puppet, (is_abandoned,)): (_, (bool,)) = (puppet()?, arguments.extract()?);
    drop_replaced(puppet);
    let order = interpreter::away(arguments.py(), || {
        if is_abandoned {
            // It has caught the exception, and yields again.
            puppet.exit(0, true);
        }
        yielding::pause(puppet, 0)
    });
    if order == ResumeCommand::End { Err(PySystemExit::new_err(0)) } else { Ok(()) }
}

fn save_number(arguments: Arguments) -> PyResult<()> {
    let (_, kind, value): (Object, i32, Object) = arguments.extract()?;
    let kind = Kind::from_code(kind);
    let word = match kind {
        Kind::F32 => value.extract::<f32>()?.to_word(),
        Kind::F64 => value.extract::<f64>()?.to_word(),
        Kind::I32 => value.extract::<i32>()?.to_word(),
        Kind::I64 => value.extract::<i64>()?.to_word(),
        _ => value.extract()?,
    };
    slot(arguments).map(|slot| vacated(slot).save_scalar(kind, word))
}

/// True if the array is lent. A queue gets a copy, since Python cannot know when it is popped.
fn save_array(arguments: Arguments) -> PyResult<bool> {
    let (address, kind, size, count, stride, shape): Description =
        arguments.get_item(1)?.extract()?;
    if shape.len() > MAX_RANK {
        return Err(PyValueError::new_err(format!("an array has at most {MAX_RANK} dimensions")));
    }
    let layout =
        Layout { address, kind: Kind::from_code(kind), size, count, stride: stride as usize };
    let slot = vacated(slot(arguments)?);
    match slot.is_queue() {
        // SAFETY: `pyhenson` describes an array that it holds.
        true => slot.save(Value::Array(unsafe { Array::copied(&layout, None) })),
        false => slot.lend(layout, &puppet()?.owner),
    }
    if shape.len() > 1 {
        slot.set_shape(&shape);
    }
    Ok(!slot.is_queue())
}

/// The value, and whether it came from a queue.
fn load(arguments: Arguments) -> PyResult<(Py<PyAny>, bool)> {
    let (py, puppet, slot) = (arguments.py(), puppet()?, slot(arguments)?);
    let (name, value) = (slot.name(), slot.load().map_err(lookup_error)?);
    if is_out_of_data(puppet, name, value) {
        return Err(PySystemExit::new_err(0));
    }
    let object = match *value {
        Value::Scalar(Kind::Bool, word) => bool::from_word(word).into_py_any(py),
        Value::Scalar(Kind::I32, word) => i32::from_word(word).into_py_any(py),
        Value::Scalar(Kind::I64, word) => i64::from_word(word).into_py_any(py),
        Value::Scalar(Kind::F32, word) => f32::from_word(word).into_py_any(py),
        Value::Scalar(Kind::F64, word) => f64::from_word(word).into_py_any(py),
        Value::Scalar(_, word) => word.into_py_any(py),
        Value::Text(ref text) => PyBytes::new(py, text).into_py_any(py),
        _ => {
            let refuse = |failure| lookup_error(with_inventory(puppet, slot, failure));
            let array = value.array(name).map_err(refuse)?;
            array.expect_writes();
            let Layout { address, kind, size, count, stride } = array.live(name).map_err(refuse)?;
            let description: Description =
                (address, kind as i32, size, count, stride as isize, array.shape.clone());
            description.into_py_any(py)
        }
    };
    Ok((object?, slot.is_queue()))
}
