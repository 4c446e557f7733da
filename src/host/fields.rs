//! Saves and loads shaped arrays and fields for C, C++ and Rust.

use super::access::{save_shaped, with_slot};
use crate::diagnostics::failure::{Outcome, bail};
use crate::store::{Place, Slot};
use crate::value::{Descriptor, Dimension, ElementType, Index, MAX_RANK};
use std::ffi::{c_char, c_int};

/// `struct henson_field` of `include/henson/field.h`, which describes its members.
#[derive(Default)]
#[repr(C)]
pub struct Layout {
    pub dims: c_int,
    pub shape: [i64; MAX_RANK],
    pub stride: [i64; MAX_RANK],
    pub ghosts: [i64; MAX_RANK],
    pub start: [i64; MAX_RANK],
    pub whole: [i64; MAX_RANK],
    pub block: i64,
    pub origin: [f64; MAX_RANK],
    pub spacing: [f64; MAX_RANK],
}

/// As the first entry of `start` or `spacing`, this says that the member is not given.
pub const NOT_GIVEN: i64 = i64::MIN;

impl Layout {
    /// Returns `dims`, if no member has more entries than that.
    fn dimensions(&self, name: &str) -> Outcome<usize> {
        let dims = self.dims as usize;
        if !(1..=MAX_RANK).contains(&dims) {
            bail!(
                "`{name}` is saved with {} dimensions, but `dims` must be from 1 to {MAX_RANK}",
                self.dims
            );
        }
        fn is_longer<T: Default + PartialEq>(entries: &[T], dims: usize) -> bool {
            entries[dims..].iter().any(|entry| *entry != T::default())
        }
        let members = [
            ("shape", is_longer(&self.shape, dims)),
            ("stride", is_longer(&self.stride, dims)),
            ("ghosts", is_longer(&self.ghosts, dims)),
            ("start", is_longer(&self.start, dims)),
            ("whole", is_longer(&self.whole, dims)),
            ("origin", is_longer(&self.origin, dims)),
            ("spacing", is_longer(&self.spacing, dims)),
        ];
        if let Some((member, _)) = members.iter().find(|(_, is_longer)| *is_longer) {
            bail!("`{name}` has {dims} dimensions, but its `{member}` has more entries");
        }
        Ok(dims)
    }

    /// Describes the cells at `address` that are left without the ghosts.
    fn cells(&self, name: &str, mut address: usize, element: ElementType) -> Outcome<Descriptor> {
        let dims = self.dimensions(name)?;
        let (shape, ghosts) = (&self.shape[..dims], &self.ghosts[..dims]);
        let has_strides = self.stride != [0; MAX_RANK];
        let mut dimensions = [Dimension { extent: 0, stride: 0 }; MAX_RANK];
        let mut packed = element.bytes() as i64;
        for index in (0..dims).rev() {
            let (extent, ghost) = (shape[index], ghosts[index]);
            if extent < 0 || ghost < 0 {
                bail!(
                    "`{name}` has the shape {shape:?} and the ghosts {ghosts:?}, but none may be negative"
                );
            }
            if ghost > extent / 2 && !shape.contains(&0) {
                bail!(
                    "the ghosts of `{name}`, {ghosts:?} on each side, are wider than its shape, \
                     {shape:?}, which must include them"
                );
            }
            let given = self.stride[index].wrapping_mul(element.bytes() as i64);
            let stride = if has_strides { given } else { packed } as isize;
            let Some(outer) = packed.checked_mul(extent) else {
                bail!("`{name}` has the shape {shape:?}, which no memory can hold");
            };
            packed = outer;
            // A null pointer stays null, so that it is refused.
            if address != 0 {
                address = address.wrapping_add_signed(stride.wrapping_mul(ghost as isize));
            }
            let extent = extent.saturating_sub(ghost.saturating_mul(2)).max(0) as usize;
            dimensions[index] = Dimension { extent, stride };
        }
        Ok(Descriptor::new(
            address,
            Some(element),
            element.bytes(),
            dimensions[..dims].iter().copied(),
        ))
    }

    /// The place of a field that has `dims` dimensions, or none for a shaped array.
    fn place(&self, name: &str, dims: usize) -> Outcome<Option<Place<'_>>> {
        let index = |entries: &[i64]| entries[..dims].iter().copied().collect::<Index>();
        let place = Place {
            start: index(&self.start),
            whole: (self.whole != [0; MAX_RANK]).then(|| index(&self.whole)),
            block: self.block,
            origin: if self.origin == [0.0; MAX_RANK] { &[] } else { &self.origin[..dims] },
            spacing: if self.spacing[0] == NOT_GIVEN as f64 { &[] } else { &self.spacing[..dims] },
        };
        place.if_started(name, self.start[0] != NOT_GIVEN)
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_layout(
    name: *const c_char,
    length: usize,
    address: usize,
    code: c_int,
    layout: &Layout,
) {
    let save = |puppet, slot: &Slot| {
        let name = slot.name();
        let Some(element) = ElementType::from_code(code) else {
            bail!("the cells of `{name}` are not numbers");
        };
        let cells = layout.cells(name, address, element)?;
        let place = layout.place(name, cells.dimensions().len())?;
        save_shaped(puppet, slot, &cells, None, place.as_ref())
    };
    // SAFETY: the puppet passes a name with its length.
    unsafe { with_slot(name, length, save) }
}
