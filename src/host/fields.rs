//! Saves and loads shaped arrays and fields for C, C++ and Rust.

use super::access::{expect_dimensions, loaded_block, save_shaped, save_to_slot, with_slot};
use crate::diagnostics::failure::{Outcome, bail};
use crate::puppet::field::{Members, NOT_GIVEN};
use crate::store::{Place, SavedBlock, Slot};
use crate::value::{Descriptor, Dimension, ElementClass, ElementType, Index, MAX_RANK};
use std::ffi::{c_char, c_int};

impl Members {
    /// Returns `dims`, if the members have that many entries, as far as can be told.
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
        if self.uncounted != 0 && self.shape[0] != 0 && self.shape[dims - 1] == 0 {
            bail!(
                "`{name}` has {dims} dimensions, but its `shape` has fewer entries or ends in 0; \
                 a block with no cells must have 0 as its first extent"
            );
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
        place.if_started(name, self.start != [NOT_GIVEN, 0, 0, 0, 0, 0, 0])
    }

    /// Describes the block that has `index` among those of its rank.
    fn of(block: &SavedBlock, index: i64) -> Self {
        fn fill<T: Copy>(member: &mut [T], entries: &[T]) {
            member[..entries.len()].copy_from_slice(entries);
        }
        let cells = block.array.descriptor();
        let dims = cells.dimensions().len();
        let mut members = Self { dims: dims as c_int, block: index, ..Self::default() };
        for (stride, dimension) in members.stride.iter_mut().zip(cells.dimensions()) {
            *stride = dimension.stride.checked_div(cells.element_size as isize).unwrap_or(0) as i64;
        }
        members.spacing[..dims].fill(1.0);
        fill(&mut members.shape, &cells.extents());
        fill(&mut members.start, &block.start);
        fill(&mut members.whole, &block.whole().unwrap_or_default());
        if let Some(grid) = block.grid {
            fill(&mut members.origin, &grid.origin);
            fill(&mut members.spacing, &grid.spacing);
        }
        members
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_save_layout(
    name: *const c_char,
    length: usize,
    address: usize,
    code: c_int,
    layout: &Members,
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
    unsafe { save_to_slot(name, length, save) }
}

/// A negative `index` asks for the rank's only block, as [`loaded_block`] describes.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_load_layout(
    name: *const c_char,
    length: usize,
    code: c_int,
    dims: c_int,
    index: i64,
    address: *mut usize,
    members: *mut Members,
) -> c_int {
    let load = |puppet, slot: &Slot| {
        let name = slot.name();
        let Some(wanted) = ElementType::from_code(code) else {
            bail!("`{name}` is loaded by a pointer to something else than numbers");
        };
        // The later blocks are those of the value that the first one popped.
        if index <= 0 {
            slot.load()?;
        }
        let Some(block) = loaded_block(puppet, slot, index.try_into().ok(), Some(wanted))? else {
            return Ok(0);
        };
        let cells = block.array.descriptor();
        if dims != 0 {
            expect_dimensions(name, cells, dims)?;
        }
        if !is_aligned(cells) {
            bail!(
                "the cells of `{name}` are not aligned, as in a packed record; save a copy of them"
            );
        }
        // SAFETY: the puppet passes two writable places.
        unsafe { (address.write(cells.address), members.write(Members::of(&block, index))) };
        Ok(1)
    };
    // SAFETY: the puppet passes a name with its length.
    unsafe { with_slot(name, length, load) }
}

/// Whether a pointer to the elements' type can reach each cell.
pub(super) fn is_aligned(cells: &Descriptor) -> bool {
    let size = cells.element_size;
    let is_complex = cells.element_type().is_none_or(|each| each.class() == ElementClass::Complex);
    let is_whole =
        |each: &Dimension| each.extent <= 1 || each.stride.unsigned_abs().is_multiple_of(size);
    cells.count() == 0
        || cells.address.is_multiple_of(if is_complex { size.div_ceil(2) } else { size })
            && cells.dimensions().iter().all(is_whole)
}

/// Returns the number of this rank's blocks. If there are `members`, it also describes the block with
/// `index`, or the only one. It pops no queue.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_describe_block(
    name: *const c_char,
    length: usize,
    index: i64,
    members: *mut Members,
) -> i64 {
    let describe = |puppet, slot: &Slot| {
        if !members.is_null()
            && let Some(block) = loaded_block(puppet, slot, index.try_into().ok(), None)?
        {
            // SAFETY: the puppet passes null or a writable place.
            unsafe { members.write(Members::of(&block, index)) };
        }
        Ok(slot.value().block_count(slot.name())? as i64)
    };
    // SAFETY: the puppet passes a name with its length.
    unsafe { with_slot(name, length, describe) }
}
