//! Saves a Fortran number, array or field. A variable is lent, with any strides, and a temporary is copied.

use super::access::{lend, save_coded, save_shaped, save_to_slot, with_names, with_slot};
use super::puppet::Puppet;
use crate::diagnostics::failure::{Outcome, bail};
use crate::store::mirror::Mirror;
use crate::store::{Array, Place, Slot};
use crate::value::{Descriptor, Dimension, ElementType, Index, MAX_RANK};
use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

/// The most dimensions that Fortran allows.
const MAX_FORTRAN_RANK: usize = 15;

/// The head of gfortran's descriptor of an array or an assumed-rank argument. `rank` [`Bounds`] follow it.
#[repr(C)]
struct AssumedRank {
    address: usize,
    /// Minus the sum of each lower bound times its stride.
    offset: isize,
    element_size: usize,
    _version: c_int,
    rank: i8,
    /// The type, such as [`INTEGER`] or [`REAL`].
    family: i8,
    _span: isize,
}

const INTEGER: i8 = 1;
const REAL: i8 = 3;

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
                0 => save_coded(puppet, slot, code, read_word(&*argument)),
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

/// Describes an argument, and returns whether all its indices start at 0.
///
/// # Safety
/// `argument` is gfortran's descriptor of a live array that has from 1 to `N` dimensions.
#[inline(always)]
unsafe fn describe<const N: usize>(
    name: &str,
    code: c_int,
    argument: *const AssumedRank,
) -> Outcome<(Descriptor<N>, bool)> {
    // SAFETY: the caller guarantees a valid descriptor, in which the bounds follow the head.
    let (&AssumedRank { address, element_size, .. }, bounds) = unsafe {
        let rank = if N == 1 { 1 } else { (*argument).rank as usize };
        (&*argument, std::slice::from_raw_parts(argument.add(1).cast::<Bounds>(), rank))
    };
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
    Ok((array, is_zero_based))
}

/// Whether an array whose indices start at 0 is known to be a temporary.
fn is_temporary<const N: usize>(
    puppet: &Puppet,
    name: &str,
    release: c_int,
    array: &Descriptor<N>,
) -> Outcome<bool> {
    if release < SHOWS_TEMPORARIES && puppet.owner.stack().contains(&array.address) {
        bail!(
            "gfortran {release} does not show whether `{name}` is an expression or a local array that \
             starts at 0; save a variable, as in `u(:)`, or use gfortran {SHOWS_TEMPORARIES} or later"
        );
    }
    Ok(release >= SHOWS_TEMPORARIES || !array.has_forward_stride())
}

/// Whether the strides are in an order that no section has. gfortran passes `transpose(a*b)` so.
fn is_transposed(array: &Descriptor) -> bool {
    let used = array.dimensions().iter().filter(|each| each.extent > 1);
    !used.map(|each| each.stride.unsigned_abs()).rev().is_sorted()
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
    // SAFETY: the caller guarantees a valid descriptor.
    let (array, is_zero_based) = unsafe { describe::<N>(slot.name(), code, argument) }?;
    let address = array.address;
    match (is_zero_based, array.is_dense(), array.dimensions()) {
        (false, true, [_]) => lend(puppet, slot, &array.packed_at::<1>(address))?,
        (false, true, _) => lend(puppet, slot, &array.packed_at::<MAX_RANK>(address))?,
        (false, false, [only]) if only.stride > 0 => lend(puppet, slot, &array.flattened())?,
        // SAFETY: the caller guarantees a valid descriptor.
        _ => return unsafe { save_any(puppet, slot, code, release, argument, None) },
    }
    puppet.owner.latest_loan.store(address, Relaxed);
    Ok(())
}

/// Saves any array, or a block at `place`.
///
/// # Safety
/// `argument` is gfortran's descriptor of a live array.
#[inline(never)]
unsafe fn save_any(
    puppet: &'static Puppet,
    slot: &Slot,
    code: c_int,
    release: c_int,
    argument: *const AssumedRank,
    place: Option<&Place>,
) -> Outcome {
    let name = slot.name();
    // SAFETY: the caller guarantees a valid descriptor.
    let (array, is_zero_based) = unsafe { describe::<MAX_FORTRAN_RANK>(name, code, argument) }?;
    let must_copy = is_zero_based && is_temporary(puppet, name, release, &array)?;
    if let Some(cells) = within_rank(&array).filter(|cells| !must_copy && !is_transposed(cells)) {
        save_shaped(puppet, slot, &cells, None, place)?;
        puppet.owner.latest_loan.store(array.address, Relaxed);
        return Ok(());
    }
    // SAFETY: the caller guarantees that the array is alive.
    let mirror = unsafe { Mirror::of_temporary(name, &array, &puppet.owner) };
    let cells = mirror.descriptor;
    save_shaped(puppet, slot, &cells, Some(Array::mirrored(mirror)), place)
}

/// Describes `array` with at most seven dimensions, by merging the slowest or leaving out those of
/// one index.
fn within_rank(array: &Descriptor<MAX_FORTRAN_RANK>) -> Option<Descriptor> {
    if array.is_dense() {
        return Some(array.packed_at(array.address));
    }
    let mut excess = array.dimensions().len().saturating_sub(MAX_RANK);
    let kept = array.dimensions().iter().copied().filter(move |each| {
        let is_left_out = each.extent == 1 && excess > 0;
        excess -= usize::from(is_left_out);
        !is_left_out
    });
    let fits = kept.clone().count() <= MAX_RANK;
    fits.then(|| Descriptor::new(array.address, array.element_type(), array.element_size, kept))
}

/// Reads an argument that has one number for each of `count` dimensions, in the workflow's order. It
/// may be a scalar if there is one. Real numbers are refused unless there is a `real` to convert them.
///
/// # Safety
/// `list` is gfortran's descriptor of a live argument, and `count` is at most seven.
unsafe fn read_list<T: Copy + Default>(
    (name, keyword): (&str, &str),
    list: *const AssumedRank,
    count: usize,
    integer: fn(i64) -> T,
    real: Option<fn(f64) -> T>,
) -> Outcome<[T; MAX_RANK]> {
    // SAFETY: the caller guarantees a valid descriptor.
    let &AssumedRank { address, element_size, rank, family, .. } = unsafe { &*list };
    let (length, stride) = match rank {
        0 => (1, 0),
        1 => {
            // SAFETY: the bounds of its one dimension follow the head.
            let bounds = unsafe { &*list.add(1).cast::<Bounds>() };
            ((bounds.upper - bounds.lower + 1).max(0) as usize, bounds.stride)
        }
        _ => bail!("the `{keyword}` of `{name}` must have one dimension"),
    };
    if length != count {
        bail!("the `{keyword}` of `{name}` has {length} entries, but needs {count}");
    }
    let mut numbers = [T::default(); MAX_RANK];
    for (index, number) in numbers[..count].iter_mut().rev().enumerate() {
        let at = address.wrapping_add_signed(index as isize * stride * element_size as isize);
        // SAFETY: this is the address of an entry, which is read with its own type.
        *number = unsafe {
            match (family, element_size, real) {
                (INTEGER, 4, _) => integer((at as *const i32).read().into()),
                (INTEGER, 8, _) => integer((at as *const i64).read()),
                (REAL, 4, Some(real)) => real((at as *const f32).read().into()),
                (REAL, 8, Some(real)) => real((at as *const f64).read()),
                (.., None) => {
                    bail!("the `{keyword}` of `{name}` must be of integer(4) or integer(8)")
                }
                _ => bail!("the `{keyword}` of `{name}` must be of real(4) or real(8)"),
            }
        };
    }
    Ok(numbers)
}

/// The arguments after `start` are null if they are not given.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_fortran_field_(
    name: *const c_char,
    length: usize,
    code: c_int,
    release: c_int,
    argument: *const AssumedRank,
    start: *const AssumedRank,
    whole: *const AssumedRank,
    block: *const AssumedRank,
    origin: *const AssumedRank,
    spacing: *const AssumedRank,
) {
    let save = |puppet, slot: &Slot| {
        let name = slot.name();
        // SAFETY: the Fortran module passes gfortran's own descriptors of live arguments.
        let rank = unsafe { (*argument).rank } as usize;
        if !(1..=MAX_RANK).contains(&rank) {
            bail!("`{name}` has {rank} dimensions, but a field has from 1 to {MAX_RANK}");
        }
        let integers = |keyword, list: *const AssumedRank, count| -> Outcome<Option<Index>> {
            // SAFETY: as above, and the count is 1 or the rank.
            let read = || unsafe { read_list((name, keyword), list, count, |each| each, None) };
            let numbers = (!list.is_null()).then(read).transpose()?;
            Ok(numbers.map(|numbers| numbers[..count].iter().copied().collect()))
        };
        let reals = |keyword, list: *const AssumedRank| {
            // SAFETY: as above.
            let read = || unsafe {
                read_list((name, keyword), list, rank, |each| each as f64, Some(|each| each))
            };
            (!list.is_null()).then(read).transpose()
        };
        let (origin, spacing) = (reals("origin", origin)?, reals("spacing", spacing)?);
        let start = integers("start", start, rank)?.unwrap_or_default();
        let place = Place {
            start: start.iter().map(|start| start.saturating_sub(1)).collect(),
            whole: integers("whole", whole, rank)?,
            block: integers("block", block, 1)?.map_or(0, |block| block[0]),
            origin: origin.as_ref().map_or(&[], |origin| &origin[..rank]),
            spacing: spacing.as_ref().map_or(&[], |spacing| &spacing[..rank]),
        };
        // SAFETY: as above, and the rank has been checked.
        let (cells, _) = unsafe { describe::<MAX_RANK>(name, code, argument) }?;
        place.check(name, &cells).map_err(|failure| {
            failure.noting("a workflow counts from 0, and lists Fortran's last dimension first")
        })?;
        // SAFETY: as above.
        unsafe { save_any(puppet, slot, code, release, argument, Some(&place)) }
    };
    // SAFETY: the Fortran module passes a name with its length.
    unsafe { save_to_slot(name, length, save) }
}

/// Gives the strides of `array` to a Fortran pointer that has its address and its extents. Fortran has
/// no statement for that.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_set_fortran_strides(pointer: *mut AssumedRank, array: &Descriptor) {
    let dimensions = array.dimensions();
    // SAFETY: the module passes gfortran's descriptor of a pointer that has as many dimensions, in which
    // the bounds follow the head.
    unsafe {
        let bounds =
            std::slice::from_raw_parts_mut(pointer.add(1).cast::<Bounds>(), dimensions.len());
        for (bounds, dimension) in bounds.iter_mut().zip(dimensions.iter().rev()) {
            bounds.stride = dimension.stride / array.element_size as isize;
        }
        (*pointer).offset = -bounds.iter().map(|each| each.lower * each.stride).sum::<isize>();
    }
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
