//! The functions of `include/henson/`. Outside a workflow they do nothing.

use super::control;
use super::puppet::{Puppet, SHARED_NAMES, fail_puppet};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::fatal;
use crate::store::{Array, Layout, Names, Slot, Value};
use crate::value::{Kind, MAX_RANK, Ptr, RawValue, Scalar};
use std::ffi::{c_char, c_int, c_void};
use std::sync::atomic::Ordering::Relaxed;

const TERMINATED: usize = Names::TERMINATED;

#[unsafe(no_mangle)]
extern "C" fn henson_active() -> c_int {
    // The original's puppets leave out `MPI_Init` when this says that they are in a workflow.
    Puppet::calling().inspect(|puppet| puppet.mpi.assume_initialised());
    (!SHARED_NAMES.load(Relaxed).is_null()).into()
}

#[unsafe(no_mangle)]
extern "C" fn henson_stop() -> c_int {
    Puppet::calling().is_some_and(Puppet::poll_stop).into()
}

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
    // SAFETY: set before the puppet starts, and its alone while it runs. Its threads take turns.
    unsafe { &mut *puppet.names.get() }
}

/// Runs `action` while no other thread of the puppet uses its names. `action` must return.
#[inline(always)]
pub(super) fn with_names<T>(puppet: &Puppet, action: impl FnOnce(&mut Names) -> T) -> T {
    let _turn = puppet.owner.turns.take(Puppet::current().is_some());
    action(names(puppet))
}

/// Runs `action` on the slot for a name. A failure ends the calling puppet.
#[inline(always)]
pub(super) unsafe fn with_slot<T: Default>(
    name: *const c_char,
    length: usize,
    action: impl FnOnce(&'static Puppet, &Slot) -> Outcome<T>,
) -> T {
    let Some(puppet) = caller() else { return T::default() };
    let turn = puppet.owner.turns.take(Puppet::current().is_some());
    // SAFETY: the puppet passes a name as the header says.
    let slot = unsafe { names(puppet).find(name, length) };
    match action(puppet, slot) {
        Ok(result) => result,
        Err(failure) => refuse(puppet, slot, failure, turn),
    }
}

/// Gives up the `turn` first, since the puppet's exit handlers may save and load.
#[cold]
fn refuse(puppet: &Puppet, slot: &Slot, failure: Failure, turn: impl Sized) -> ! {
    let has_no_more = is_out_of_data(puppet, slot.name(), slot.value());
    let failure = with_inventory(puppet, slot, failure);
    drop(turn);
    if has_no_more && Puppet::current().is_some() {
        drop(failure);
        puppet.exit(0, false);
    }
    fail_puppet(failure)
}

/// The failure to load `slot`; if nothing has its name, with what does exist.
pub(super) fn with_inventory(puppet: &Puppet, slot: &Slot, failure: Failure) -> Failure {
    match slot.exists() {
        true => failure,
        false => {
            Failure::new(format_args!("{failure}; what exists: {}", names(puppet).inventory()))
        }
    }
}

/// In a stop pass, a value that is gone means no more data, and ends the puppet that loads it.
#[inline(always)]
pub(super) fn is_out_of_data(puppet: &Puppet, name: &str, value: &Value) -> bool {
    puppet.in_stop_pass.get()
        && match value {
            Value::Array(array) => {
                array.stale || !array.is_live() || control::is_lost_elsewhere(name)
            }
            other => matches!(other, Value::Unreadable(_)),
        }
}

#[inline(always)]
fn loaded_array<'a>(puppet: &Puppet, name: &str, value: &'a Value) -> Outcome<(&'a Array, Layout)> {
    let array = value.array(name)?;
    if is_out_of_data(puppet, name, value) && Puppet::current().is_some() {
        bail!("no more of `{name}` will come");
    }
    array.expect_writes();
    Ok((array, array.live(name)?))
}

macro_rules! scalars {
    ($($save:ident $load:ident $type:ty;)*) => {$(
        #[unsafe(no_mangle)]
        unsafe extern "C" fn $save(name: *const c_char, value: $type) {
            // SAFETY: the header's contract.
            unsafe {
                with_slot(name, TERMINATED, |puppet, slot| {
                    if <$type>::KIND == Kind::Ptr {
                        puppet.resources.mark_escaped();
                    }
                    slot.set(value);
                    Ok(())
                })
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $load(name: *const c_char, out: *mut $type) {
            // SAFETY: the header's contract.
            unsafe {
                with_slot(name, TERMINATED, |_, slot| {
                    *out = Scalar::from_word(slot.load()?.scalar(slot.name(), <$type>::KIND)?);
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
    at: *mut c_void,
    size: usize,
    count: usize,
    stride: usize,
) {
    // SAFETY: the same contract.
    unsafe { henson_save_typed_array(name, at, size, count, stride, Kind::Unknown as c_int) }
}

/// `kind` is that of the pointer, which need not be the elements': a `char*` may point to anything.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_typed_array(
    name: *const c_char,
    at: *const c_void,
    size: usize,
    count: usize,
    stride: usize,
    kind: c_int,
) {
    let kind = Some(Kind::from_code(kind)).filter(|kind| kind.bytes() == size);
    let layout =
        Layout { address: at as usize, kind: kind.unwrap_or(Kind::Unknown), size, count, stride };
    // SAFETY: the header's contract.
    unsafe { with_slot(name, TERMINATED, |puppet, slot| lend(puppet, slot, layout)) }
}

#[inline(always)]
pub(super) fn lend(puppet: &'static Puppet, slot: &Slot, layout: Layout) -> Outcome {
    if layout.address == 0 && layout.count > 0 {
        bail!("it saved `{}` as {} elements at a null pointer", slot.name(), layout.count);
    }
    // Whoever pops it, or follows its pointers, may do so after this puppet has restarted.
    if slot.is_queue() || layout.kind == Kind::Ptr {
        puppet.resources.mark_escaped();
    }
    slot.lend(layout, &puppet.owner);
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_array(
    name: *const c_char,
    address: *mut usize,
    size: *mut usize,
    count: *mut usize,
    stride: *mut usize,
) {
    // SAFETY: the header's contract.
    unsafe {
        with_slot(name, TERMINATED, |puppet, slot| {
            let (_, found) = loaded_array(puppet, slot.name(), slot.load()?)?;
            (*address, *size, *count, *stride) =
                (found.address, found.size, found.count, found.stride);
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_value(
    name: *const c_char,
    length: usize,
    raw: &RawValue,
    copy: c_int,
) {
    let kind = Kind::from_code(raw.kind);
    // SAFETY: the header's contract.
    unsafe {
        with_slot(name, length, |puppet, slot| {
            if kind == Kind::Ptr {
                puppet.resources.mark_escaped();
            }
            if raw.rank != 0 || kind == Kind::Str {
                return save_elements(puppet, slot, raw, copy != 0);
            }
            slot.save_scalar(kind, raw.bits);
            Ok(())
        })
    }
}

/// Apart, so that a scalar's save does not wait to read fields that it has no use for.
#[inline(never)]
unsafe fn save_elements(
    puppet: &'static Puppet,
    slot: &Slot,
    raw: &RawValue,
    copy: bool,
) -> Outcome {
    let RawValue { size, count, stride, .. } = *raw;
    let layout =
        Layout { address: raw.bits as usize, kind: Kind::from_code(raw.kind), size, count, stride };
    // SAFETY: the header's contract.
    unsafe {
        match raw.rank {
            0 => slot.save(Value::Text(Names::bytes(layout.address as _, count).to_vec())),
            _ if copy => slot.save(Value::Array(Array::copied(&layout, None))),
            _ => lend(puppet, slot, layout)?,
        }
        if raw.rank > 1 && !raw.shape.is_null() {
            slot.set_shape(std::slice::from_raw_parts(raw.shape, MAX_RANK.min(raw.rank as usize)));
        }
    }
    Ok(())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_value(
    name: *const c_char,
    length: usize,
    raw: &mut RawValue,
) -> c_int {
    let load = |puppet, slot: &Slot| {
        let (name, value, wanted) = (slot.name(), slot.load()?, Kind::from_code(raw.kind));
        match (raw.rank, value) {
            (-1, &Value::Scalar(kind, bits)) => *raw = RawValue { bits, ..RawValue::new(kind, 0) },
            (-1, Value::Text(_)) | (0, _) if raw.rank < 0 || wanted == Kind::Str => {
                let text = value.text(name)?;
                *raw = RawValue {
                    bits: text.as_ptr() as u64,
                    count: text.len(),
                    ..RawValue::new(Kind::Str, 0)
                };
            }
            (0, _) => raw.bits = value.scalar(name, wanted)?,
            (rank, _) => {
                let (array, Layout { address, kind, size, count, stride }) =
                    loaded_array(puppet, name, value)?;
                if wanted != Kind::Unknown {
                    array.expect(name, wanted, raw.size)?;
                }
                if rank > 1 && array.shape.len() != rank as usize {
                    let saved = array.shape.len().max(1);
                    bail!("`{name}` was saved with {saved} dimensions, but is loaded with {rank}");
                }
                let (bits, shape) = (address as u64, array.shape.as_ptr());
                *raw = RawValue {
                    bits,
                    size,
                    count,
                    stride,
                    shape,
                    ..RawValue::new(kind, rank.max(1))
                };
            }
        }
        Ok(1)
    };
    // SAFETY: the header's contract.
    unsafe { with_slot(name, length, load) }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_create_queue(name: *const c_char) {
    // SAFETY: the header's contract.
    unsafe {
        with_slot(name, TERMINATED, |_, slot| {
            slot.create_queue();
            Ok(())
        })
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_queue_empty(name: *const c_char) -> c_int {
    // SAFETY: the header's contract.
    let has_items = unsafe { with_slot(name, TERMINATED, |_, slot| Ok(!slot.queue_is_empty()?)) };
    (!has_items).into()
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_exists(name: *const c_char) -> c_int {
    // SAFETY: the header's contract.
    let name = unsafe { Names::bytes(name, TERMINATED) };
    caller().is_some_and(|puppet| with_names(puppet, |names| names.exists(name))).into()
}

#[unsafe(no_mangle)]
extern "C" fn henson_clear() {
    if let Some(puppet) = caller() {
        with_names(puppet, Names::clear);
    }
}

/// Keeps the Rust API safe: it is used from the puppet's own thread, and nothing `changes_arrays`
/// while a view of one is open. `views` counts those up or down.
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

/// The memory in this range is no longer lent.
#[unsafe(no_mangle)]
extern "C" fn henson_release(address: usize, bytes: usize) {
    crate::store::lease::end(address..address + bytes);
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_fail(message: *const c_char, length: usize) -> ! {
    // SAFETY: the header's contract.
    fail_puppet(Failure::new(String::from_utf8_lossy(unsafe { Names::bytes(message, length) })))
}

#[cfg(not(feature = "mpi"))]
#[unsafe(no_mangle)]
extern "C" fn henson_fortran_comm(_group: *const c_char, _merged: c_int) -> c_int {
    fail_puppet(Failure::new("it asked for a communicator, but the workflow was built without MPI"))
}
