//! The functions that `include/henson/` declares. Outside a workflow they do nothing.
//!
//! Each takes a name as a C string, or as a pointer and a length. The headers require that name and
//! every other pointer to be valid, which is what makes these functions `unsafe`.

use super::control;
use super::puppet::{Puppet, SHARED_NAMES, fail_puppet};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::fatal;
use crate::store::{Array, Names, Slot, Value};
use crate::value::{Descriptor, Dimension, Element, ElementType, Flat, Ptr, Scalar};
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

const TERMINATED: usize = Names::TERMINATED;
/// What `henson_load_any` returns for an array.
const ARRAY_CODE: c_int = -1;

#[unsafe(no_mangle)]
extern "C" fn henson_active() -> c_int {
    // Puppets written for the original Henson leave out `MPI_Init` when this returns 1.
    if let Some(puppet) = Puppet::calling() {
        puppet.mpi.assume_initialised();
    }
    (!SHARED_NAMES.load(Relaxed).is_null()).into()
}

#[unsafe(no_mangle)]
extern "C" fn henson_stop() -> c_int {
    Puppet::calling().is_some_and(Puppet::poll_stop).into()
}

/// The puppet that is calling, or none outside a workflow. A call from a step ends the job.
#[inline(always)]
pub(super) fn caller() -> Option<&'static Puppet> {
    let puppet = Puppet::calling();
    if puppet.is_none() && henson_active() != 0 {
        fatal::die(format_args!("only a puppet may yield, save and load; a step has parameters"));
    }
    puppet
}

#[inline(always)]
pub(super) fn names<'a>(puppet: &Puppet) -> &'a mut Names {
    // SAFETY: the pointer is set before the puppet starts, and nothing else uses the names while it
    // runs. Its own threads exclude each other with `store_lock`.
    unsafe { &mut *puppet.names.get() }
}

/// Runs `action` while no other thread of the puppet uses its names. `action` must not end the puppet.
#[inline(always)]
pub(super) fn with_names<T>(puppet: &Puppet, action: impl FnOnce(&mut Names) -> T) -> T {
    let lock = &puppet.owner.store_lock;
    let biased = Puppet::current().and_then(|_| lock.lock_biased());
    let _locked = biased.is_none().then(|| lock.lock());
    action(names(puppet))
}

/// Runs `action` on the slot for a name. A failure ends the calling puppet.
///
/// Every save and load comes through here. The case that needs the mutex is a separate function, so
/// that the common one does not save registers for it or test which guard it holds. `action` thus has
/// two callers, and a large one must ask to be inlined.
///
/// # Safety
/// `name` points to `length` bytes, or to a C string if `length` is [`Names::TERMINATED`].
#[inline(always)]
pub(super) unsafe fn with_slot<T: Default>(
    name: *const c_char,
    length: usize,
    action: impl FnOnce(&'static Puppet, &Slot) -> Outcome<T>,
) -> T {
    #[inline(always)]
    unsafe fn run<T>(
        (name, length): (*const c_char, usize),
        puppet: &'static Puppet,
        guard: impl Sized,
        action: impl FnOnce(&'static Puppet, &Slot) -> Outcome<T>,
    ) -> T {
        // SAFETY: the caller of `with_slot` guarantees a valid name.
        let slot = unsafe { names(puppet).find(name, length) };
        match action(puppet, slot) {
            Ok(result) => result,
            Err(failure) => refuse(puppet, slot, failure, guard),
        }
    }

    #[cold]
    #[inline(never)]
    unsafe fn run_locked<T: Default>(
        name: (*const c_char, usize),
        action: impl FnOnce(&'static Puppet, &Slot) -> Outcome<T>,
    ) -> T {
        let Some(puppet) = caller() else { return T::default() };
        // SAFETY: the caller of `with_slot` guarantees a valid name.
        unsafe { run(name, puppet, puppet.owner.store_lock.lock(), action) }
    }

    if let Some(puppet) = Puppet::current()
        && let Some(guard) = puppet.owner.store_lock.lock_biased()
    {
        // SAFETY: the caller guarantees a valid name.
        return unsafe { run((name, length), puppet, guard, action) };
    }
    // SAFETY: the caller guarantees a valid name.
    unsafe { run_locked((name, length), action) }
}

/// Runs `shortcut` on the slot for a C string, if that needs no mutex and no look-up. Returns whether it
/// ran and has done the work. A shortcut calls no function, so its caller saves no registers for it.
#[inline(always)]
fn try_shortcut(name: *const c_char, shortcut: impl FnOnce(&Puppet, &Slot) -> bool) -> bool {
    let Some(puppet) = Puppet::current() else { return false };
    let Some(_guard) = puppet.owner.store_lock.lock_biased() else { return false };
    names(puppet).cached(name, TERMINATED).is_some_and(|slot| shortcut(puppet, slot))
}

/// Ends the puppet after a failed save or load. `guard` is dropped first, since the puppet's exit
/// handlers may save and load too.
#[cold]
fn refuse(puppet: &Puppet, slot: &Slot, failure: Failure, guard: impl Sized) -> ! {
    let has_no_more = is_out_of_data(puppet, slot.name(), slot.value());
    let failure = with_inventory(puppet, slot, failure);
    drop(guard);
    if has_no_more && Puppet::current().is_some() {
        drop(failure);
        puppet.exit(0, false);
    }
    fail_puppet(failure)
}

/// Adds the names that do exist to a `failure` to load `slot`, if nothing was saved there.
pub(super) fn with_inventory(puppet: &Puppet, slot: &Slot, failure: Failure) -> Failure {
    if slot.exists() {
        return failure;
    }
    Failure::new(format_args!("{failure}; what exists: {}", names(puppet).inventory()))
}

/// Whether `value` is gone and this is the stop pass. A load then ends the puppet without an error.
#[inline(always)]
pub(super) fn is_out_of_data(puppet: &Puppet, name: &str, value: &Value) -> bool {
    puppet.in_stop_pass.get()
        && match value {
            Value::Array(array) => {
                array.is_stale || !array.is_live() || control::is_lost_elsewhere(name)
            }
            other => matches!(other, Value::Unreadable(_)),
        }
}

/// Returns `value` as an array that is alive, and that `puppet` may write to.
#[inline(always)]
fn loaded_array<'a>(puppet: &Puppet, name: &str, value: &'a Value) -> Outcome<&'a Array> {
    let array = value.array(name)?;
    if is_out_of_data(puppet, name, value) && Puppet::current().is_some() {
        bail!("no more of `{name}` will come");
    }
    array.expect_writes();
    array.live(name)?;
    Ok(array)
}

/// Returns the scalar type that has `code`, for a save or load of `slot`.
#[inline(always)]
pub(super) fn scalar_type(slot: &Slot, code: c_int) -> Outcome<ElementType> {
    match ElementType::from_code(code) {
        Some(known) if known.is_scalar() => Ok(known),
        _ => bail!(
            "`{}` has a type that only arrays hold; pass an array of one element",
            slot.name()
        ),
    }
}

#[inline(always)]
pub(super) fn save_scalar(puppet: &Puppet, slot: &Slot, element_type: ElementType, word: u64) {
    // Whoever follows the pointer may do so after this puppet has restarted.
    if element_type == ElementType::Ptr {
        puppet.resources.mark_escaped();
    }
    slot.save_scalar(element_type, word);
}

/// Saves an array that stays in the puppet's memory. It must have one dimension or be dense.
#[inline(always)]
pub(super) fn lend<const N: usize>(
    puppet: &'static Puppet,
    slot: &Slot,
    array: &Descriptor<N>,
) -> Outcome {
    if array.address == 0 && array.count() > 0 {
        bail!("it saved `{}` as {} elements at a null pointer", slot.name(), array.count());
    }
    // Whoever pops it, or follows its pointers, may do so after this puppet has restarted.
    if slot.is_queue() || array.holds(ElementType::Ptr) {
        puppet.resources.mark_escaped();
    }
    slot.lend(array, &puppet.owner);
    Ok(())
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
        let element_type = ElementType::from_code(code).filter(|known| known.bytes() == size);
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
    unsafe fn report(array: &Array, places: [*mut usize; 4]) {
        let flat = array.descriptor().flattened();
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
                report(
                    loaded_array(puppet, slot.name(), slot.load()?)?,
                    [address, size, count, stride],
                );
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
            unsafe { report(array, [address, size, count, stride]) };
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
    let save = move |puppet, slot: &Slot| {
        save_scalar(puppet, slot, scalar_type(slot, code)?, word);
        Ok(())
    };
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
            *word = slot.load()?.scalar(slot.name(), scalar_type(slot, code)?)?;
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
    let save = move |puppet: &'static Puppet, slot: &Slot| {
        if copy == 0 {
            return lend(puppet, slot, array);
        }
        // Whoever follows the pointers may do so after this puppet has restarted.
        if array.holds(ElementType::Ptr) {
            puppet.resources.mark_escaped();
        }
        // SAFETY: the puppet describes live elements.
        slot.save(Value::Array(unsafe { Array::copied(array, None) }));
        Ok(())
    };
    // SAFETY: the puppet passes a name with its length.
    unsafe { with_slot(name, length, save) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_elements(
    name: *const c_char,
    length: usize,
    code: c_int,
    rank: c_int,
    out: *mut Descriptor,
) -> c_int {
    let load = move |puppet, slot: &Slot| {
        let name = slot.name();
        let array = loaded_array(puppet, name, slot.load()?)?;
        if let Some(wanted) = ElementType::from_code(code) {
            array.expect(name, wanted)?;
        }
        let found = array.descriptor();
        if rank == 1 {
            // SAFETY: `out` has room for one dimension, and a flat descriptor is a prefix of any other.
            unsafe { out.cast::<Flat>().write(found.flattened()) };
        } else if found.dimensions().len() == rank as usize {
            // SAFETY: a puppet that asks for several dimensions passes a whole writable descriptor.
            unsafe { out.write(*found) };
        } else {
            let saved = found.dimensions().len();
            bail!("`{name}` was saved with {saved} dimensions, but is loaded with {rank}");
        }
        Ok(1)
    };
    // SAFETY: the puppet passes a name with its length.
    unsafe { with_slot(name, length, load) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_any(
    name: *const c_char,
    word: *mut u64,
    elements: *mut Flat,
) -> c_int {
    // SAFETY: the puppet passes a C string, a writable word and a writable descriptor.
    unsafe {
        with_slot(
            name,
            TERMINATED,
            #[inline(always)]
            move |puppet, slot| match slot.load()? {
                &Value::Scalar(element_type, saved) => {
                    *word = element_type.sign_extended(saved);
                    Ok(element_type as c_int)
                }
                Value::Text(text) => {
                    elements.write(Flat::of(&text[..]));
                    Ok(ElementType::TEXT_CODE)
                }
                other => {
                    elements
                        .write(loaded_array(puppet, slot.name(), other)?.descriptor().flattened());
                    Ok(ARRAY_CODE)
                }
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
