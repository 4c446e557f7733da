//! Saves a Fortran number or array. An array variable is lent if it is dense or has one positive
//! stride, and any other array is copied.

use super::access::{lend, save_scalar, scalar_type, with_names, with_slot};
use super::puppet::Puppet;
use crate::diagnostics::failure::{Outcome, bail};
use crate::store::mirror::{MAX_FORTRAN_RANK, Mirror};
use crate::store::{Array, Slot, Value};
use crate::value::{Descriptor, Dimension, ElementType, MAX_RANK};
use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

/// The head of gfortran's descriptor of an assumed-rank argument. `rank` [`Bounds`] follow it.
#[repr(C)]
struct AssumedRank {
    address: usize,
    _offset: isize,
    element_size: usize,
    _version: c_int,
    rank: i8,
    _span: isize,
}

#[repr(C)]
struct Bounds {
    /// The stride in elements.
    stride: isize,
    lower: isize,
    upper: isize,
}

/// The first release of gfortran in which temporaries can be recognised. Their bounds start at 0,
/// and from this release on those of a variable always start at 1.
const SHOWS_TEMPORARIES: c_int = 12;

/// `release` is the major version of the gfortran that compiled the caller.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_fortran_(
    name: *const c_char,
    length: usize,
    code: c_int,
    release: c_int,
    argument: *const AssumedRank,
) {
    // SAFETY: the Fortran module passes a name with its length, and gfortran's own descriptor of a
    // live argument, whose type has `code`.
    unsafe {
        with_slot(
            name,
            length,
            #[inline(always)]
            move |puppet, slot| match (*argument).rank {
                0 => {
                    save_scalar(puppet, slot, scalar_type(slot, code)?, read_word(&*argument));
                    Ok(())
                }
                1 => save_array::<1>(puppet, slot, code, release, argument),
                _ => save_array::<MAX_FORTRAN_RANK>(puppet, slot, code, release, argument),
            },
        )
    }
}

/// # Safety
/// `scalar` describes a live value of at most 8 bytes.
#[inline(always)]
unsafe fn read_word(scalar: &AssumedRank) -> u64 {
    // SAFETY: each arm reads just the scalar's own bytes.
    unsafe {
        match scalar.element_size {
            8 => (scalar.address as *const u64).read_unaligned(),
            4 => (scalar.address as *const u32).read_unaligned().into(),
            2 => (scalar.address as *const u16).read_unaligned().into(),
            _ => (scalar.address as *const u8).read().into(),
        }
    }
}

/// # Safety
/// `argument` is gfortran's descriptor of a live array that has from 1 to `N` dimensions.
#[inline(never)]
unsafe fn save_array<const N: usize>(
    puppet: &'static Puppet,
    slot: &Slot,
    code: c_int,
    release: c_int,
    argument: *const AssumedRank,
) -> Outcome {
    // SAFETY: the caller guarantees a valid descriptor, in which the bounds follow the head.
    let (&AssumedRank { address, element_size, .. }, bounds) = unsafe {
        let rank = if N == 1 { 1 } else { (*argument).rank as usize };
        (&*argument, std::slice::from_raw_parts(argument.add(1).cast::<Bounds>(), rank))
    };
    let name = slot.name();
    // These are the bounds that gfortran gives to the `*` of an assumed-size array.
    if bounds.last().is_some_and(|last| (last.lower, last.upper) == (1, -1)) {
        bail!("the size of `{name}` is not known; save a section of it, as in `u(1:n)`");
    }
    // Fortran lists the fastest dimension first.
    let dimensions = bounds.iter().rev().map(|each| Dimension {
        extent: (each.upper - each.lower + 1).max(0) as usize,
        stride: each.stride.wrapping_mul(element_size as isize),
    });
    let array =
        Descriptor::<N>::new(address, ElementType::from_code(code), element_size, dimensions);

    let is_zero_based = bounds.iter().all(|each| each.lower == 0) && array.count() > 0;
    let is_temporary = is_zero_based && release >= SHOWS_TEMPORARIES;
    if is_zero_based && !is_temporary && puppet.owner.stack().contains(&address) {
        bail!(
            "gfortran {release} does not show whether `{name}` is an expression or a local array that \
             starts at 0; save a variable, as in `u(:)`, or use gfortran {SHOWS_TEMPORARIES} or later"
        );
    }
    match (is_temporary, array.is_dense(), array.dimensions()) {
        (false, true, [_]) => lend(puppet, slot, &array.packed_at::<1>(address))?,
        (false, true, _) => lend(puppet, slot, &array.packed_at::<MAX_RANK>(address))?,
        (false, false, [only]) if only.stride > 0 => lend(puppet, slot, &array.flattened())?,
        _ => {
            let copy = if is_zero_based { Mirror::of_temporary } else { Mirror::of_section };
            // SAFETY: the caller guarantees that the array is alive, and freeing it ends its lease.
            slot.save(Value::Array(Array::mirrored(unsafe { copy(name, &array, &puppet.owner) })));
            return Ok(());
        }
    }
    puppet.owner.latest_loan.store(address, Relaxed);
    Ok(())
}

/// Must be called before a puppet frees `block`. Fortran passes a function's result just like a
/// variable, and frees it after the save. So an array that was lent a moment ago is copied now.
#[inline(always)]
pub(super) fn keep_temporary(block: usize) {
    #[cold]
    fn keep(puppet: &'static Puppet, block: usize) {
        puppet.owner.latest_loan.store(0, Relaxed);
        with_names(puppet, |names| {
            names.iter().for_each(|slot| slot.keep_temporary(block, &puppet.owner))
        });
    }
    if let Some(puppet) = Puppet::current()
        && puppet.owner.latest_loan.load(Relaxed) == block
        && block != 0
    {
        keep(puppet, block);
    }
}
