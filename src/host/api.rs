//! The functions that `include/henson/` declares. Outside a workflow they do nothing.
//!
//! Each takes a name as a C string, or as a pointer and a length. The headers require that name and
//! every other pointer to be valid, which is what makes these functions `unsafe`.

use super::access::{caller, expect_dimensions, is_in_workflow, lend, loaded_cells, loaded_flat};
use super::access::{save_coded, save_scalar, scalar_type, try_shortcut, with_names, with_slot};
use super::fields::is_aligned;
use super::puppet::{Puppet, fail_puppet};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::fatal;
use crate::store::{Array, Names, Slot, Value};
use crate::value::{Descriptor, Dimension, Element, ElementType, Flat, Ptr, Scalar};
use std::ffi::{c_char, c_int, c_void};

const TERMINATED: usize = Names::TERMINATED;
/// What `henson_load_any` returns for an array.
const ARRAY_CODE: c_int = -1;
/// What `henson_load_elements` returns for an array of several dimensions that is not dense.
const STRIDED: c_int = 2;

#[unsafe(no_mangle)]
extern "C" fn henson_active() -> c_int {
    // Puppets written for the original Henson leave out `MPI_Init` when this returns 1.
    if let Some(puppet) = Puppet::calling() {
        puppet.mpi.assume_initialised();
    }
    is_in_workflow().into()
}

#[unsafe(no_mangle)]
extern "C" fn henson_stop() -> c_int {
    Puppet::calling().is_some_and(Puppet::poll_stop).into()
}

macro_rules! scalars {
    ($($save:ident $load:ident $type:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $save(name: *const c_char, value: $type) {
            let save = move |puppet, slot: &Slot| {
                save_scalar(puppet, slot, <$type>::TYPE, value.to_word());
                Ok(())
            };
            // SAFETY: the puppet passes a C string.
            unsafe { with_slot(name, TERMINATED, save) }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $load(name: *const c_char, out: *mut $type) {
            // SAFETY: the puppet passes a C string, and a writable place of the right type.
            unsafe {
                with_slot(name, TERMINATED, move |_, slot| {
                    *out = Scalar::from_word(slot.load()?.scalar(slot.name(), <$type>::TYPE)?);
                    Ok(())
                })
            }
        }
    )*};
}

scalars! {
    henson_save_int henson_load_int i32;
    henson_save_size_t henson_load_size_t usize;
    henson_save_float henson_load_float f32;
    henson_save_double henson_load_double f64;
    henson_save_pointer henson_load_pointer Ptr;
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_array(
    name: *const c_char,
    address: *mut c_void,
    size: usize,
    count: usize,
    stride: usize,
) {
    // SAFETY: both functions require a C string, and live elements at `address`.
    unsafe {
        henson_save_typed_array(name, address, size, count, stride, ElementType::UNKNOWN_CODE)
    }
}

/// `code` is that of the pointer's type. The elements have that type only if they have its size,
/// since a `char*` may point to anything.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_typed_array(
    name: *const c_char,
    address: *const c_void,
    size: usize,
    count: usize,
    stride: usize,
    code: c_int,
) {
    #[inline(always)]
    fn describe(address: usize, size: usize, count: usize, stride: usize, code: c_int) -> Flat {
        // One look-up is quicker than `from_code`, since the codes have gaps.
        const BY_CODE: [(Option<ElementType>, usize); 32] = {
            let (mut table, mut row) = ([(None, 0); _], 0);
            while row < ElementType::ALL.len() {
                let each = ElementType::ALL[row];
                table[each as usize] = (Some(each), each.bytes());
                row += 1;
            }
            table
        };
        let element_type =
            BY_CODE.get(code as usize).filter(|row| row.1 == size).and_then(|row| row.0);
        Flat::new(
            address,
            element_type,
            size,
            [Dimension { extent: count, stride: stride as isize }],
        )
    }

    #[inline(never)]
    unsafe extern "C" fn save(
        name: *const c_char,
        address: usize,
        size: usize,
        count: usize,
        stride: usize,
        code: c_int,
    ) {
        let array = describe(address, size, count, stride, code);
        // SAFETY: the puppet passes a C string.
        unsafe { with_slot(name, TERMINATED, |puppet, slot| lend(puppet, slot, &array)) }
    }

    // A time loop lends the same array in every pass. Null and arrays of pointers need `lend`'s checks.
    let address = address as usize;
    let is_renewed = address != 0
        && code != ElementType::Ptr as c_int
        && try_shortcut(name, |puppet, slot| {
            slot.renew(&describe(address, size, count, stride, code), &puppet.owner)
        });
    if !is_renewed {
        // SAFETY: the puppet passes a C string.
        unsafe { save(name, address, size, count, stride, code) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_array(
    name: *const c_char,
    address: *mut usize,
    size: *mut usize,
    count: *mut usize,
    stride: *mut usize,
) {
    #[inline(always)]
    unsafe fn report(flat: Flat, places: [*mut usize; 4]) {
        let values = [flat.address, flat.element_size, flat.count(), flat.stride() as usize];
        for (place, value) in places.into_iter().zip(values) {
            // SAFETY: the puppet passes four writable places.
            unsafe { place.write(value) };
        }
    }

    #[inline(never)]
    unsafe extern "C" fn load(
        name: *const c_char,
        address: *mut usize,
        size: *mut usize,
        count: *mut usize,
        stride: *mut usize,
    ) {
        // SAFETY: the puppet passes a C string and four writable places.
        unsafe {
            with_slot(name, TERMINATED, |puppet, slot| {
                slot.load()?;
                report(loaded_flat(puppet, slot, None)?, [address, size, count, stride]);
                Ok(())
            })
        }
    }

    let is_loaded = try_shortcut(name, |puppet, slot| match slot.value() {
        Value::Array(array)
            if !slot.is_queue()
                && !puppet.in_stop_pass.get()
                && array.is_live()
                && !array.is_mirrored() =>
        {
            // SAFETY: the puppet passes four writable places.
            unsafe { report(array.descriptor().flattened(), [address, size, count, stride]) };
            true
        }
        _ => false,
    });
    if !is_loaded {
        // SAFETY: the puppet passes a C string and four writable places.
        unsafe { load(name, address, size, count, stride) }
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_scalar(
    name: *const c_char,
    length: usize,
    code: c_int,
    word: u64,
) {
    let save = move |puppet, slot: &Slot| save_coded(puppet, slot, code, word);
    // SAFETY: the puppet passes a name with its length.
    unsafe { with_slot(name, length, save) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_scalar(
    name: *const c_char,
    length: usize,
    code: c_int,
    word: *mut u64,
) -> c_int {
    // SAFETY: the puppet passes a name with its length, and a writable word.
    unsafe {
        with_slot(name, length, move |_, slot| {
            *word = match *slot.load()? {
                Value::Scalar(saved, word) if saved as c_int == code => word,
                ref other => other.scalar(slot.name(), scalar_type(slot, code)?)?,
            };
            Ok(1)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_text(
    name: *const c_char,
    length: usize,
    text: *const c_char,
    text_length: usize,
) {
    // SAFETY: the puppet passes the name and the text with their lengths.
    unsafe {
        with_slot(name, length, move |_, slot| {
            slot.save(Value::Text(Names::bytes(text, text_length).to_vec()));
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_text(name: *const c_char, length: usize, out: *mut Flat) -> c_int {
    // SAFETY: the puppet passes a name with its length, and a writable descriptor.
    unsafe {
        with_slot(name, length, move |_, slot| {
            out.write(Flat::of(slot.load()?.text(slot.name())?));
            Ok(1)
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_elements(
    name: *const c_char,
    length: usize,
    array: &Flat,
    copy: c_int,
) {
    #[inline(never)]
    unsafe fn save_copy(puppet: &Puppet, slot: &Slot, array: &Flat) {
        // Whoever follows the pointers may do so after this puppet has restarted.
        if array.holds(ElementType::Ptr) {
            puppet.resources.mark_escaped();
        }
        // SAFETY: the puppet describes live elements.
        slot.save(Value::Array(unsafe { Array::copied(array, None) }));
    }

    // SAFETY: the puppet passes a name with its length, and describes live elements.
    unsafe {
        with_slot(
            name,
            length,
            #[inline(always)]
            move |puppet, slot| {
                if copy == 0 {
                    return lend(puppet, slot, array);
                }
                save_copy(puppet, slot, array);
                Ok(())
            },
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_elements(
    name: *const c_char,
    length: usize,
    code: c_int,
    rank: c_int,
    out: *mut Descriptor,
) -> c_int {
    // SAFETY: the puppet passes a name with its length, and a descriptor with room for `rank` dimensions.
    // A flat descriptor is a prefix of any other.
    unsafe {
        with_slot(
            name,
            length,
            #[inline(always)]
            move |puppet, slot| {
                slot.load()?;
                let wanted = ElementType::from_code(code);
                if rank != 1 {
                    return load_shaped(puppet, slot, wanted, rank, out);
                }
                out.cast::<Flat>().write(loaded_flat(puppet, slot, wanted)?);
                Ok(1)
            },
        )
    }
}

/// # Safety
/// `out` is a whole writable descriptor.
#[inline(never)]
unsafe fn load_shaped(
    puppet: &Puppet,
    slot: &Slot,
    wanted: Option<ElementType>,
    rank: c_int,
    out: *mut Descriptor,
) -> Outcome<c_int> {
    let found = loaded_cells(puppet, slot, wanted)?;
    expect_dimensions(slot.name(), found, rank)?;
    let (cells, result) = if matches!(slot.value(), Value::Array(_)) || found.is_dense() {
        (*found, 1)
    } else if is_aligned(found) {
        (*found, STRIDED)
    } else {
        let like = *found;
        (like.packed_at(loaded_flat(puppet, slot, wanted)?.address), 1)
    };
    // SAFETY: the caller guarantees the place.
    unsafe { out.write(cells) };
    Ok(result)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_any(
    name: *const c_char,
    word: *mut u64,
    elements: *mut Flat,
) -> c_int {
    // This is apart, so that the load of a scalar saves no registers for it.
    #[inline(never)]
    unsafe fn load_array(puppet: &Puppet, slot: &Slot, elements: *mut Flat) -> Outcome {
        // SAFETY: the puppet passes a writable descriptor.
        loaded_flat(puppet, slot, None).map(|flat| unsafe { elements.write(flat) })
    }

    // SAFETY: the puppet passes a C string, a writable word and a writable descriptor.
    unsafe {
        with_slot(
            name,
            TERMINATED,
            #[inline(always)]
            move |puppet, slot| match slot.load()? {
                &Value::Scalar(element_type, saved) => {
                    *word = match element_type {
                        // These are the most common, and the general case is slower.
                        ElementType::F64 => saved,
                        ElementType::I32 => saved as i32 as u64,
                        other => other.sign_extended(saved),
                    };
                    Ok(element_type as c_int)
                }
                Value::Text(text) => {
                    elements.write(Flat::of(&text[..]));
                    Ok(ElementType::TEXT_CODE)
                }
                _ => load_array(puppet, slot, elements).map(|()| ARRAY_CODE),
            },
        )
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_create_queue(name: *const c_char) {
    // SAFETY: the puppet passes a C string.
    unsafe {
        with_slot(name, TERMINATED, |_, slot| {
            slot.create_queue();
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_queue_empty(name: *const c_char) -> c_int {
    // Outside a workflow `with_slot` returns false, which must mean an empty queue.
    // SAFETY: the puppet passes a C string.
    let has_items = unsafe { with_slot(name, TERMINATED, |_, slot| Ok(!slot.queue_is_empty()?)) };
    (!has_items).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_exists(name: *const c_char) -> c_int {
    // SAFETY: the puppet passes a C string.
    let name = unsafe { Names::bytes(name, TERMINATED) };
    caller().is_some_and(|puppet| with_names(puppet, |names| names.exists(name))).into()
}

#[unsafe(no_mangle)]
extern "C" fn henson_clear() {
    if let Some(puppet) = caller() {
        with_names(puppet, Names::clear);
    }
}

/// Enforces the rules that make the Rust API safe: only the puppet's own thread calls it, and no call
/// that `changes_arrays` is made while a view of an array is open. Adds `views` to the number of open views.
#[unsafe(no_mangle)]
extern "C" fn henson_guard(changes_arrays: bool, views: c_int) {
    match Puppet::current().map(Puppet::process) {
        Some(process) if changes_arrays && process.views > 0 => {
            fail_puppet(Failure::new("it may not yield or save inside `with_array`"))
        }
        Some(process) => process.views += views,
        None if caller().is_some() => {
            fatal::die(format_args!("it used `henson::puppet` from a thread of its own"))
        }
        None => {}
    }
}

/// Ends the loans of the arrays that start in this memory.
#[unsafe(no_mangle)]
extern "C" fn henson_release(address: usize, bytes: usize) {
    crate::store::lease::end(address..address + bytes);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_fail(message: *const c_char, length: usize) -> ! {
    // SAFETY: the puppet passes a message with its length.
    fail_puppet(Failure::new(String::from_utf8_lossy(unsafe { Names::bytes(message, length) })))
}

#[cfg(not(feature = "mpi"))]
#[unsafe(no_mangle)]
extern "C" fn henson_fortran_comm(_group: *const c_char, _merged: c_int) -> c_int {
    fail_puppet(Failure::new("it asked for a communicator, but the workflow was built without MPI"))
}
