//! Lays out a shaped argument as a C, C++ or Fortran routine needs it. The step's glue calls these
//! functions, since only the build knows what the routine takes. `glue/steps.h` declares them.

use super::call::fail_native;
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Descriptor, Element, MAX_RANK, View, ViewMut};
use std::ffi::{CStr, c_char};
use std::marker::PhantomData;
use std::mem::MaybeUninit;

/// A shaped argument, as generated code passes it to the glue.
#[repr(transparent)]
pub struct NativeArgument<'a>(Descriptor, PhantomData<&'a ()>);

impl<'a> NativeArgument<'a> {
    /// An input.
    #[inline]
    pub fn input<T: Element, const N: usize>(array: View<'a, T, N>) -> Self {
        Self(array.descriptor(), PhantomData)
    }

    /// An array that the routine may write.
    #[inline]
    pub fn written<T: Element, const N: usize>(array: ViewMut<'a, T, N>) -> Self {
        Self(array.view().descriptor(), PhantomData)
    }
}

/// What the routine gets. `struct native_array` has the same layout.
#[repr(C)]
struct NativeArray<'a> {
    first: usize,
    extents: [usize; MAX_RANK],
    /// In elements. Each is at least 1, as BLAS demands even of an empty array.
    strides: [usize; MAX_RANK],
    original: &'a Descriptor,
    /// `first` is a dense copy in memory from `malloc`.
    is_copy: bool,
    is_written: bool,
}

/// Writes the `strides` of `array` in elements, if a routine can use it in place. The bits of `free` are
/// the dimensions whose strides the routine is told. It takes each other one to follow from the next.
#[inline(always)]
fn find_strides(array: &Descriptor, free: u32, strides: &mut [usize; MAX_RANK]) -> Option<()> {
    let is_empty = array.dimensions().iter().any(|dimension| dimension.extent == 0);
    // Every element type's size is a power of two, and a division would take longer than all else here.
    let shift = array.element_size.trailing_zeros();
    let mut dense = 1;
    for (axis, dimension) in array.dimensions().iter().enumerate().rev() {
        let mut stride = dense;
        if dimension.extent > 1 && !is_empty {
            let bytes = usize::try_from(dimension.stride).ok()?;
            stride = Some(bytes >> shift).filter(|own| own * array.element_size == bytes)?;
        }
        if stride < dense || stride > dense && free >> axis & 1 == 0 {
            return None;
        }
        strides[axis] = stride;
        dense = stride * dimension.extent.max(1);
    }
    Some(())
}

/// Reports a failure as that of the step, and returns whether the glue may go on.
fn succeeds(outcome: Outcome) -> bool {
    outcome.map_err(fail_native).is_ok()
}

/// Fills in `array`, even if it fails. An input that `must_copy` is one that the routine may write to.
#[unsafe(no_mangle)]
extern "C" fn henson_step_open<'a>(
    array: &mut MaybeUninit<NativeArray<'a>>,
    NativeArgument(original, _): &'a NativeArgument,
    free: u32,
    must_copy: bool,
    is_written: bool,
) -> bool {
    let array = array.write(NativeArray {
        first: original.address,
        extents: [1; MAX_RANK],
        strides: [0; MAX_RANK],
        original,
        is_copy: false,
        is_written,
    });
    for (extent, dimension) in array.extents.iter_mut().zip(original.dimensions()) {
        *extent = dimension.extent;
    }
    !must_copy && find_strides(original, free, &mut array.strides).is_some()
        || succeeds(array.pack())
}

/// Writes a copy back, if there is one, and frees it.
///
/// # Safety
/// `henson_step_open` has filled in `array`, which is not used again.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_step_close(array: &NativeArray) {
    if !array.is_copy {
        return;
    }
    // SAFETY: `first` is a dense copy from `malloc`, and the original is writable if `is_written`.
    unsafe {
        if array.is_written {
            array.original.packed_at::<MAX_RANK>(array.first).copy_into(array.original);
        }
        libc::free(array.first as *mut _);
    }
}

/// Checks that the parameter `name`, whose greatest value is `most`, can hold `stride`.
///
/// # Safety
/// `name` is a C string.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_step_stride_fits(
    stride: usize,
    most: usize,
    name: *const c_char,
) -> bool {
    let check = || {
        if stride > most {
            // SAFETY: the caller guarantees a C string.
            let name = unsafe { CStr::from_ptr(name) }.to_string_lossy();
            bail!("the stride {stride} does not fit in `{name}`");
        }
        Ok(())
    };
    succeeds(check())
}

/// Checks that `array` lies in memory as a Fortran routine declares it. There the dimension `axis`,
/// which is not the slowest, has the bound `name` with this `value`.
///
/// # Safety
/// `declaration` and `name` are C strings.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_step_has_bound(
    array: &NativeArray,
    axis: usize,
    value: i64,
    declaration: *const c_char,
    name: *const c_char,
) -> bool {
    let check = || {
        let has_one_row = array.extents[..axis].iter().all(|&extent| extent == 1);
        let fits = usize::try_from(value).is_ok_and(|value| match has_one_row {
            true => value >= array.extents[axis],
            false => value.checked_mul(array.strides[axis]) == Some(array.strides[axis - 1]),
        });
        if fits || array.original.count() == 0 {
            return Ok(());
        }
        // SAFETY: the caller guarantees C strings.
        let [declaration, name] =
            [declaration, name].map(|text| unsafe { CStr::from_ptr(text) }.to_string_lossy());
        bail!(
            "its routine declares `{declaration}`, and `{name}` is {value}, but must be {} for this \
             array of the shape {}; Fortran has the extents in the reverse order, and a leading \
             dimension is `stride(…)`",
            array.strides[axis - 1] / array.strides[axis],
            array.original.extents()
        )
    };
    succeeds(check())
}

impl NativeArray<'_> {
    /// Gives the routine a dense copy.
    #[cold]
    fn pack(&mut self) -> Outcome {
        // SAFETY: `malloc` takes any size, and its memory is aligned for every element type.
        let first = unsafe { libc::malloc(self.original.bytes().max(1)) } as usize;
        if first == 0 {
            bail!(
                "there is not enough memory to pack an array of the shape {}",
                self.original.extents()
            );
        }
        let packed = self.original.packed_at(first);
        // SAFETY: the argument is borrowed for the call, and the new memory has room for its elements.
        unsafe { self.original.copy_into(&packed) };
        find_strides(&packed, 0, &mut self.strides).expect("a packed array is dense");
        self.first = first;
        self.is_copy = true;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value::{Dimension, ElementType};

    #[test]
    fn an_array_stays_in_place_only_if_the_routine_is_told_each_stride_that_is_not_dense() {
        let found = |dimensions: &[(usize, isize)], free| {
            let dimensions =
                dimensions.iter().map(|&(extent, stride)| Dimension { extent, stride });
            let array = Descriptor::new(8, Some(ElementType::F64), 8, dimensions);
            let mut strides = [0; MAX_RANK];
            find_strides(&array, free, &mut strides)?;
            Some(strides[..array.dimensions().len()].to_vec())
        };
        assert_eq!(found(&[(2, 24), (3, 8)], 0), Some(vec![3, 1]));
        assert_eq!(found(&[(2, 80), (3, 8)], 0), None);
        assert_eq!(found(&[(2, 80), (3, 8)], 1), Some(vec![10, 1]));
        assert_eq!(found(&[(2, 80), (3, 16)], 1), None);
        assert_eq!(found(&[(2, 80), (3, 16)], 3), Some(vec![10, 2]));
        assert_eq!(found(&[(1, 80), (3, 8)], 0), Some(vec![3, 1]));
        assert_eq!(found(&[(4, 80), (0, 8)], 1), Some(vec![1, 1]));
        // These are transposed, reversed, repeated, and between whole elements.
        for other in [[(2, 8), (3, 16)], [(2, -24), (3, 8)], [(2, 0), (3, 8)], [(2, 28), (3, 8)]] {
            assert_eq!(found(&other, 3), None);
        }
    }
}
