//! Saves a Fortran array. A variable that one stride describes is lent, and any other array is copied.

use super::api::{lend, with_names, with_slot};
use super::puppet::Puppet;
use crate::diagnostics::failure::{Outcome, bail};
use crate::store::mirror::{Dimension, Mirror};
use crate::store::{Array, Layout, Slot, Value};
use crate::value::{Kind, MAX_RANK};
use std::ffi::{c_char, c_int};
use std::sync::atomic::Ordering::Relaxed;

/// gfortran's descriptor of an array, which its [`Bounds`] follow.
#[repr(C)]
struct Descriptor {
    first: usize,
    _offset: isize,
    size: usize,
    _version: c_int,
    rank: i8,
    _span: isize,
}

#[repr(C)]
struct Bounds {
    /// In elements.
    stride: isize,
    lower: isize,
    upper: isize,
}

/// A temporary's bounds start at 0. From this release on, a variable's start at 1 for a dummy of any rank.
const TELLS_TEMPORARIES: c_int = 12;

/// `release` is that of the gfortran whose code calls.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_fortran_(
    name: *const c_char,
    length: usize,
    kind: c_int,
    release: c_int,
    array: *const Descriptor,
) {
    // SAFETY: a name with its length, and the compiler's own description of a live array.
    unsafe {
        let bounds = std::slice::from_raw_parts(array.add(1).cast(), (*array).rank as usize);
        with_slot(name, length, |puppet, slot| {
            save(puppet, slot, Kind::from_code(kind), release, &*array, bounds)
        })
    }
}

/// # Safety
/// `array` and `bounds` describe live elements.
#[inline(always)]
unsafe fn save(
    puppet: &'static Puppet,
    slot: &Slot,
    kind: Kind,
    release: c_int,
    array: &Descriptor,
    bounds: &[Bounds],
) -> Outcome {
    let (name, address, size) = (slot.name(), array.first, array.size);
    let dimension = |each: &Bounds| {
        ((each.upper - each.lower + 1).max(0) as usize, (each.stride as usize).wrapping_mul(size))
    };
    let (mut count, mut is_contiguous) = (1, true);
    for (extent, stride) in bounds.iter().map(dimension) {
        is_contiguous &= extent == 1 || stride == count * size;
        count *= extent;
    }
    if bounds.last().is_some_and(|last| (last.lower, last.upper) == (1, -1)) {
        bail!("the size of `{name}` is not known; save a section of it, as in `u(1:n)`");
    }
    let is_zero_based = count > 0 && bounds.iter().all(|each| each.lower == 0);
    let is_temporary = is_zero_based && release >= TELLS_TEMPORARIES;
    if is_zero_based && !is_temporary && puppet.owner.stack().contains(&address) {
        bail!(
            "gfortran {release} does not show whether `{name}` is an expression or a local array that \
             starts at 0; save a variable, as in `u(:)`, or use gfortran {TELLS_TEMPORARIES} or later"
        );
    }
    let stride = match bounds {
        _ if is_contiguous || count == 0 => Some(size),
        [only] if only.stride > 0 => Some(dimension(only).1),
        _ => None,
    };
    let layout = Layout { address, kind, size, count, stride: stride.unwrap_or(size) };
    if stride.is_some() && !is_temporary {
        lend(puppet, slot, layout)?;
        puppet.owner.latest_loan.store(address, Relaxed);
    } else {
        let dimensions: Vec<Dimension> = bounds.iter().map(dimension).collect();
        let make = if is_zero_based { Mirror::of_temporary } else { Mirror::of_section };
        // SAFETY: the caller's promise.
        let mirror = unsafe { make(name, layout, &dimensions, &puppet.owner) };
        slot.save(Value::Array(Array::mirrored(mirror)));
    }
    if bounds.len() > 1 {
        let mut shape = [0; MAX_RANK];
        shape.iter_mut().zip(bounds).for_each(|(extent, each)| *extent = dimension(each).0);
        slot.set_shape(&shape[..MAX_RANK.min(bounds.len())]);
    }
    Ok(())
}

/// Comes before a block is freed. Fortran lends a function's result like a variable, and then frees it.
#[inline(always)]
pub(super) fn keep_temporary(block: usize) {
    #[cold]
    fn keep(puppet: &'static Puppet, block: usize) {
        puppet.owner.latest_loan.store(0, Relaxed);
        with_names(puppet, |names| {
            names.iter().for_each(|slot| slot.keep_temporary(block, &puppet.owner))
        });
    }
    let has_lent = |puppet: &&Puppet| puppet.owner.latest_loan.load(Relaxed) == block && block != 0;
    Puppet::current().filter(has_lent).inspect(|puppet| keep(puppet, block));
}
