//! The Python module `_henson`, through which `pyhenson` calls the runtime.
//!
//! Where the C API would end the puppet, these calls raise an exception, since Python's frames must unwind.

use super::interpreter;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::host::access::{
    is_out_of_data, loaded_block, loaded_cells, names, scalar_type, with_inventory,
};
use crate::host::puppet::{Puppet, ResumeCommand};
use crate::host::yielding;
use crate::ordered_output;
use crate::output::Stream;
use crate::store::{Array, Place, SavedBlock, Slot, Value};
use crate::system::environment;
use crate::value::{Descriptor, Dimension, ElementClass, ElementType, MAX_RANK, Scalar};
use pyo3::IntoPyObjectExt;
use pyo3::exceptions::{PyLookupError, PyRuntimeError, PySystemExit, PyTypeError, PyValueError};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyCFunction, PyDict, PyTuple};
use std::cell::RefCell;
use std::ffi::{CStr, c_char};

type Arguments<'a, 'py> = &'a Bound<'py, PyTuple>;
type Object<'py> = Bound<'py, PyAny>;

thread_local! {
    /// The arrays that the store owned until the running script replaced them. They are kept, since the
    /// script may still have views of them.
    static REPLACED: RefCell<Vec<Array>> = const { RefCell::new(Vec::new()) };
}

/// Frees the replaced arrays, once the script's views have ended. Any part of them that it has saved
/// again is copied first.
pub fn drop_replaced(puppet: &Puppet) {
    for replaced in REPLACED.take() {
        let is_in_it = |slot: &&Slot| {
            !slot.is_queue() && slot.value().arrays().any(|array| replaced.contains(array))
        };
        names(puppet).iter().filter(is_in_it).for_each(Slot::detach);
    }
}

/// Moves to [`REPLACED`] the arrays that a save to `slot` would free, and returns `slot`.
fn vacated(slot: &Slot) -> &Slot {
    // Blocks that a script is saving are all lent, so the first one tells.
    let is_owned = match slot.value() {
        Value::Blocks(blocks) => blocks.first().is_owned(),
        value => value.arrays().any(Array::is_owned),
    };
    if is_owned {
        REPLACED
            .with_borrow_mut(|replaced| replaced.extend(slot.take_spares().map(|array| *array)));
    }
    slot
}

pub fn module(py: Python) -> PyResult<Bound<PyModule>> {
    let module = PyModule::new(py, "_henson")?;
    define(&module, "is_own_thread", |_| Ok(Puppet::current().is_some()))?;
    define(&module, "suspend", suspend)?;
    define(&module, "unwatched", |arguments| {
        crate::files::unwatched(|| Ok(arguments.get_item(0)?.call0()?.unbind()))
    })?;
    define(&module, "lasting", |arguments| {
        crate::files::lasting(|| Ok(arguments.get_item(0)?.call0()?.unbind()))
    })?;
    define(&module, "print", |arguments| {
        let (descriptor, text): (i32, Bound<PyBytes>) = arguments.extract()?;
        ordered_output::write_to(Stream::BOTH[usize::from(descriptor == 2)], text.as_bytes());
        Ok(())
    })?;
    define(&module, "stop", |_| Ok(Puppet::calling().is_some_and(Puppet::poll_stop)))?;
    define(&module, "exists", |arguments| Ok(slot(arguments)?.exists()))?;
    define(&module, "clear", |_| {
        let names = names(puppet()?);
        names.iter().for_each(|slot| _ = vacated(slot));
        names.clear();
        Ok(())
    })?;
    define(&module, "environment", |_| Ok(variables()))?;
    define(&module, "element_types", |_| Ok(element_types()))?;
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
    define(&module, "load_blocks", load_blocks)?;
    define(&module, "place", place)?;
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
fn variables() -> Vec<Vec<u8>> {
    // SAFETY: the current environment is null or ends with null, and its entries are copied at once.
    let entries = unsafe { strings(environment::current().cast()) };
    entries.iter().map(|entry| entry.to_bytes().into()).collect()
}

/// # Safety
/// `list` is null, or holds C strings up to a null. It and they stay alive for `'a`.
pub unsafe fn strings<'a>(list: *const *const c_char) -> Vec<&'a CStr> {
    // SAFETY: the caller guarantees that the list ends with null, and that each entry is a C string.
    unsafe { environment::entries(list).map(|entry| CStr::from_ptr(entry)).collect() }
}

fn puppet() -> PyResult<&'static Puppet> {
    Puppet::current()
        .ok_or_else(|| PyRuntimeError::new_err("only a puppet's own thread may save and load"))
}

/// The slot that the first argument names.
fn slot<'a>(arguments: Arguments) -> PyResult<&'a Slot> {
    let name: String = arguments.get_item(0)?.extract()?;
    // SAFETY: the pointer and the length are those of `name`.
    Ok(unsafe { names(puppet()?).find(name.as_ptr().cast(), name.len()) })
}

fn lookup_error(failure: Failure) -> PyErr {
    PyLookupError::new_err(failure.to_string())
}

/// Yields to the workflow. A script that is then abandoned gets `SystemExit`, so that its `with` and
/// `finally` blocks run.
fn suspend(arguments: Arguments) -> PyResult<()> {
    let puppet = puppet()?;
    let (is_abandoned,): (bool,) = arguments.extract()?;
    drop_replaced(puppet);
    let order = interpreter::without_gil(arguments.py(), || {
        if is_abandoned {
            // The script has caught `SystemExit` and yields again, so it is ended without unwinding.
            puppet.exit(0, true);
        }
        yielding::pause(puppet, 0)
    });
    if order == ResumeCommand::End { Err(PySystemExit::new_err(0)) } else { Ok(()) }
}

/// The element types, each with its code, its name in workflows and its name in NumPy.
fn element_types() -> Vec<(i32, &'static str, String)> {
    let row = |element: ElementType| {
        let bits = 8 * element.bytes();
        let numpy = match element.class() {
            ElementClass::Logical => "bool".into(),
            ElementClass::Signed => format!("int{bits}"),
            ElementClass::Unsigned | ElementClass::Pointer => format!("uint{bits}"),
            ElementClass::Float => format!("float{bits}"),
            ElementClass::Complex => format!("complex{bits}"),
        };
        (element as i32, element.name(), numpy)
    };
    ElementType::ALL.map(row).into()
}

/// Python has a descriptor as a tuple of the address, the type's code, the element size, and the
/// extents and strides as NumPy gives them.
fn descriptor_from_python(object: &Object) -> PyResult<Descriptor> {
    let (address, code, size, extents, strides): (_, _, _, Bound<PyTuple>, Bound<PyTuple>) =
        object.extract()?;
    if extents.len() > MAX_RANK {
        return Err(PyValueError::new_err(format!("an array has at most {MAX_RANK} dimensions")));
    }
    let dimension = |(extent, stride): (Object, Object)| {
        Ok(Dimension { extent: extent.extract()?, stride: stride.extract()? })
    };
    let dimensions: Vec<_> = extents.iter().zip(strides).map(dimension).collect::<PyResult<_>>()?;
    Ok(Descriptor::new(address, ElementType::from_code(code), size, dimensions))
}

pub fn scalar_to_python(py: Python, element_type: ElementType, word: u64) -> PyResult<Py<PyAny>> {
    match (element_type.class(), element_type.bytes()) {
        (ElementClass::Logical, _) => bool::from_word(word).into_py_any(py),
        (ElementClass::Signed, _) => (element_type.sign_extended(word) as i64).into_py_any(py),
        (ElementClass::Float, 4) => f32::from_word(word).into_py_any(py),
        (ElementClass::Float, _) => f64::from_word(word).into_py_any(py),
        _ => word.into_py_any(py),
    }
}

pub fn descriptor_to_python(py: Python, array: &Descriptor) -> PyResult<Py<PyAny>> {
    let extents = PyTuple::new(py, array.dimensions().iter().map(|each| each.extent))?;
    let strides = PyTuple::new(py, array.dimensions().iter().map(|each| each.stride))?;
    let code = array.element_type().map(|known| known as i32);
    (array.address, code, array.element_size, extents, strides).into_py_any(py)
}

fn save_number(arguments: Arguments) -> PyResult<()> {
    let (_, code, value): (Object, i32, Object) = arguments.extract()?;
    let slot = slot(arguments)?;
    let element_type =
        scalar_type(slot, code).map_err(|failure| PyTypeError::new_err(failure.to_string()))?;
    let word = match (element_type.class(), element_type.bytes()) {
        (ElementClass::Float, 4) => value.extract::<f32>()?.to_word(),
        (ElementClass::Float, _) => value.extract::<f64>()?.to_word(),
        (ElementClass::Signed, _) => element_type.integer_word(value.extract::<i64>()?.into()),
        _ => value.extract()?,
    };
    vacated(slot).save_scalar(element_type, word);
    Ok(())
}

/// A block's start, whole, number, origin and spacing, as `pyhenson.Place` has them.
type PlaceTuple = (Option<Vec<i64>>, Option<Vec<i64>>, i64, Option<Vec<f64>>, Option<Vec<f64>>);

fn place_from_python<'a>(
    name: &str,
    cells: &Descriptor,
    place: &'a PlaceTuple,
) -> Outcome<Option<Place<'a>>> {
    let (start, whole, block, origin, spacing) = place;
    let dimensions = cells.dimensions().len();
    let lengths = [
        ("start", start.as_ref().map(Vec::len)),
        ("whole", whole.as_ref().map(Vec::len)),
        ("origin", origin.as_ref().map(Vec::len)),
        ("spacing", spacing.as_ref().map(Vec::len)),
    ];
    for (keyword, length) in lengths {
        if let Some(length) = length.filter(|length| *length != dimensions) {
            bail!("the `{keyword}` of `{name}` has {length} entries, but needs {dimensions}");
        }
    }
    let index = |list: &Option<Vec<i64>>| list.as_ref().map(|list| list.iter().copied().collect());
    let place = Place {
        start: index(start).unwrap_or_default(),
        whole: index(whole),
        block: *block,
        origin: origin.as_deref().unwrap_or_default(),
        spacing: spacing.as_deref().unwrap_or_default(),
    };
    let place = place.if_started(name, start.is_some())?;
    place.as_ref().map_or(Ok(()), |place| place.check(name, cells))?;
    Ok(place)
}

fn place_to_python(block: &SavedBlock, index: usize) -> PlaceTuple {
    let list = |entries: &Vec<f64>| (!entries.is_empty()).then(|| entries.clone());
    (
        Some(block.start.to_vec()),
        block.whole().map(|whole| whole.to_vec()),
        index as i64,
        block.grid.and_then(|grid| list(&grid.origin)),
        block.grid.and_then(|grid| list(&grid.spacing)),
    )
}

/// Saves an array, or a block if a place follows. Returns whether it has replaced all that the name held,
/// or none if it was not lent. A queue gets a copy, since Python cannot know when it is popped.
fn save_array(arguments: Arguments) -> PyResult<Option<bool>> {
    let cells = descriptor_from_python(&arguments.get_item(1)?)?;
    let given: Option<PlaceTuple> = arguments.get_item(2)?.extract()?;
    let slot = slot(arguments)?;
    let refuse = |failure: Failure| PyValueError::new_err(failure.to_string());
    let place =
        given.as_ref().map_or(Ok(None), |given| place_from_python(slot.name(), &cells, given));
    let place = place.map_err(refuse)?;
    // SAFETY: `pyhenson` holds the array during this call.
    let copy = slot.is_queue().then(|| unsafe { Array::copied(&cells, None) });
    vacated(slot).save_shaped(&cells, copy, place.as_ref(), &puppet()?.owner).map_err(refuse)?;
    Ok((!slot.is_queue()).then(|| slot.holds_one_save()))
}

/// Returns the value of the slot, or pops it. A script that will get no more of it ends.
fn loaded<'a>(puppet: &Puppet, slot: &'a Slot) -> PyResult<&'a Value> {
    let value = slot.load().map_err(lookup_error)?;
    if is_out_of_data(puppet, slot.name(), value) {
        return Err(PySystemExit::new_err(0));
    }
    Ok(value)
}

/// Returns the descriptor and the place of each block, and whether they came from a queue.
fn load_blocks(arguments: Arguments) -> PyResult<(Vec<Py<PyAny>>, bool)> {
    let (puppet, slot) = (puppet()?, slot(arguments)?);
    loaded(puppet, slot)?;
    let refuse = |failure| lookup_error(with_inventory(puppet, slot, failure));
    let mut blocks = Vec::new();
    while let Some(block) = loaded_block(puppet, slot, Some(blocks.len()), None).map_err(refuse)? {
        let cells = descriptor_to_python(arguments.py(), block.array.descriptor())?;
        blocks.push((cells, place_to_python(&block, blocks.len())).into_py_any(arguments.py())?);
    }
    Ok((blocks, slot.is_queue()))
}

/// Returns the place of the only block. It pops no queue.
fn place(arguments: Arguments) -> PyResult<Option<PlaceTuple>> {
    let (puppet, slot) = (puppet()?, slot(arguments)?);
    let refuse = |failure| lookup_error(with_inventory(puppet, slot, failure));
    let block = slot.value().block(slot.name(), None).map_err(refuse)?;
    Ok(block.map(|block| place_to_python(&block, 0)))
}

/// Returns a number, a string's bytes or an array's descriptor, and whether it came from a queue.
fn load(arguments: Arguments) -> PyResult<(Py<PyAny>, bool)> {
    let py = arguments.py();
    let puppet = puppet()?;
    let slot = slot(arguments)?;
    let object = match *loaded(puppet, slot)? {
        Value::Scalar(element_type, word) => scalar_to_python(py, element_type, word),
        Value::Text(ref text) => PyBytes::new(py, text).into_py_any(py),
        _ => {
            let refuse = |failure| lookup_error(with_inventory(puppet, slot, failure));
            descriptor_to_python(py, loaded_cells(puppet, slot, None).map_err(refuse)?)
        }
    };
    Ok((object?, slot.is_queue()))
}
