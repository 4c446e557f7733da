//! How the calling puppet reaches a slot, for the APIs of all languages.

use super::control;
use super::puppet::{Puppet, SHARED_NAMES, fail_puppet};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::fatal;
use crate::store::{Array, Names, Place, SavedBlock, Slot, Value};
use crate::value::{Descriptor, ElementType, Flat};
use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

pub(super) fn is_in_workflow() -> bool {
    !SHARED_NAMES.load(Relaxed).is_null()
}

/// The puppet that is calling, or none outside a workflow. A call from a step ends the job.
#[inline(always)]
pub(super) fn caller() -> Option<&'static Puppet> {
    let puppet = Puppet::calling();
    if puppet.is_none() && is_in_workflow() {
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

/// As [`with_slot`], for a save. Its failure has nothing to do with what the names hold.
///
/// # Safety
/// As for [`with_slot`].
pub(super) unsafe fn save_to_slot(
    name: *const c_char,
    length: usize,
    save: impl FnOnce(&'static Puppet, &Slot) -> Outcome,
) {
    let try_to_save = |puppet, slot: &Slot| Ok(save(puppet, slot).err());
    // SAFETY: the caller guarantees a valid name.
    if let Some(failure) = unsafe { with_slot(name, length, try_to_save) } {
        fail_puppet(failure);
    }
}

/// Runs `shortcut` on the slot for a C string, if that needs no mutex and no look-up. Returns whether it
/// ran and has done the work. A shortcut calls no function, so its caller saves no registers for it.
#[inline(always)]
pub(super) fn try_shortcut(
    name: *const c_char,
    shortcut: impl FnOnce(&Puppet, &Slot) -> bool,
) -> bool {
    let Some(puppet) = Puppet::current() else { return false };
    let Some(_guard) = puppet.owner.store_lock.lock_biased() else { return false };
    names(puppet).cached(name, Names::TERMINATED).is_some_and(|slot| shortcut(puppet, slot))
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
    #[cold]
    fn is_gone(name: &str, value: &Value) -> bool {
        match value.arrays().next() {
            Some(array) => array.is_stale || value.is_lost() || control::is_lost_elsewhere(name),
            None => matches!(value, Value::Unreadable(_)),
        }
    }
    puppet.in_stop_pass.get() && is_gone(name, value)
}

/// Fails if no more of `value` will come, which [`with_slot`] takes for the end of `puppet`.
#[inline(always)]
fn expect_data(puppet: &Puppet, name: &str, value: &Value) -> Outcome {
    if is_out_of_data(puppet, name, value) && Puppet::current().is_some() {
        bail!("no more of `{name}` will come");
    }
    Ok(())
}

/// Checks that `array` is alive and has the type `wanted`, if there is one. The puppet may then write to it.
#[inline(always)]
fn open<'a>(name: &str, array: &'a Array, wanted: Option<ElementType>) -> Outcome<&'a Descriptor> {
    array.expect_writes();
    let cells = array.live(name)?;
    wanted.map_or(Ok(()), |wanted| array.expect(name, wanted))?;
    Ok(cells)
}

/// Opens the array that has been loaded from `slot`, and describes it with one dimension.
#[inline(always)]
pub(super) fn loaded_flat(
    puppet: &Puppet,
    slot: &Slot,
    wanted: Option<ElementType>,
) -> Outcome<Flat> {
    #[cold]
    fn flatten_blocks(puppet: &Puppet, slot: &Slot, wanted: Option<ElementType>) -> Outcome<Flat> {
        for array in slot.value().arrays() {
            open(slot.name(), array, wanted)?;
        }
        let (elements, is_packed) = slot.flatten_blocks()?;
        if is_packed {
            puppet.owner.has_copies.store(true, Relaxed);
        }
        Ok(elements)
    }

    expect_data(puppet, slot.name(), slot.value())?;
    match slot.value() {
        Value::Array(array) => Ok(open(slot.name(), array, wanted)?.flattened()),
        _ => flatten_blocks(puppet, slot, wanted),
    }
}

/// Opens the block with `index` of what has been loaded from `slot`, in place, if there is one. With no
/// index it is the rank's only block, which is empty if the rank has none.
pub(super) fn loaded_block<'a>(
    puppet: &Puppet,
    slot: &'a Slot,
    index: Option<usize>,
    wanted: Option<ElementType>,
) -> Outcome<Option<SavedBlock<'a>>> {
    expect_data(puppet, slot.name(), slot.value())?;
    let Some(block) = slot.value().block(slot.name(), index)? else { return Ok(None) };
    open(slot.name(), block.array, wanted)?;
    Ok(Some(block))
}

/// As [`loaded_block`], for the cells of the only block.
#[inline(always)]
pub(super) fn loaded_cells<'a>(
    puppet: &Puppet,
    slot: &'a Slot,
    wanted: Option<ElementType>,
) -> Outcome<&'a Descriptor> {
    expect_data(puppet, slot.name(), slot.value())?;
    let array = match slot.value() {
        Value::Array(array) => array,
        other => other.blocks(slot.name())?.only(slot.name())?.array,
    };
    open(slot.name(), array, wanted)
}

#[inline(always)]
pub(super) fn expect_dimensions(name: &str, cells: &Descriptor, wanted: c_int) -> Outcome {
    let saved = cells.dimensions().len();
    if saved != wanted as usize {
        bail!("`{name}` was saved with {saved} dimensions, but is loaded with {wanted}");
    }
    Ok(())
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

/// As [`save_scalar`], for the type that has `code`.
#[inline(always)]
pub(super) fn save_coded(puppet: &Puppet, slot: &Slot, code: c_int, word: u64) -> Outcome {
    // A time loop saves the same type again, and that code needs no check.
    let element_type = match *slot.value() {
        Value::Scalar(saved, _) if saved as c_int == code => saved,
        _ => scalar_type(slot, code)?,
    };
    save_scalar(puppet, slot, element_type, word);
    Ok(())
}

/// Saves an array that stays in the puppet's memory. It must have one dimension or be dense.
#[inline(always)]
pub(super) fn lend<const N: usize>(
    puppet: &'static Puppet,
    slot: &Slot,
    array: &Descriptor<N>,
) -> Outcome {
    prepare_loan(puppet, slot, array)?;
    slot.lend(array, &puppet.owner);
    Ok(())
}

/// Saves an array with any strides, or a block at `place`. It is lent unless a `copy` is given.
pub(super) fn save_shaped(
    puppet: &'static Puppet,
    slot: &Slot,
    cells: &Descriptor,
    copy: Option<Box<Array>>,
    place: Option<&Place>,
) -> Outcome {
    if copy.is_none() {
        prepare_loan(puppet, slot, cells)?;
    }
    slot.save_shaped(cells, copy, place, &puppet.owner)
}

#[inline(always)]
fn prepare_loan<const N: usize>(puppet: &Puppet, slot: &Slot, array: &Descriptor<N>) -> Outcome {
    if array.address == 0 && array.count() > 0 {
        bail!("it saved `{}` as {} elements at a null pointer", slot.name(), array.count());
    }
    // Whoever pops it, or follows its pointers, may do so after this puppet has restarted.
    if slot.is_queue() || array.holds(ElementType::Ptr) {
        puppet.resources.mark_escaped();
    }
    Ok(())
}
