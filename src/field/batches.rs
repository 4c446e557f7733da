//! Reads a rank's cells as dense slices, whatever their strides.

use crate::value::{Element, FieldRef, for_each_run};
use std::mem::MaybeUninit;

/// The most cells in a batch. A batch stays in the first cache while it is read twice.
pub const BATCH: usize = 1024;
/// A shorter run is copied to join others, since each batch has a fixed cost.
const SHORT: usize = 192;

/// Gives `visit` every cell once, in no fixed order.
#[inline(always)]
pub fn for_each_batch<T: Element>(field: &FieldRef, mut visit: impl FnMut(&[T])) {
    let mut buffer = [const { MaybeUninit::<T>::uninit() }; BATCH];
    let packed = buffer.as_mut_ptr().cast::<T>();
    let mut filled = 0;
    // SAFETY: each call gets the address of `count` initialised and aligned cells, which outlive it.
    let mut emit =
        |first: *const T, count| visit(unsafe { std::slice::from_raw_parts(first, count) });
    for block in &field.blocks {
        assert_eq!(block.cells.element_size, size_of::<T>());
        for_each_run([&block.cells], |[run]| {
            let is_in_place = run.is_dense() && (run.address as *const T).is_aligned();
            let mut done = 0;
            while done < run.count() {
                let part = run.part(done..run.count().min(done + BATCH));
                done += part.count();
                if is_in_place && part.count() >= SHORT {
                    emit(part.address as *const T, part.count());
                    continue;
                }
                if filled + part.count() > BATCH {
                    emit(packed, std::mem::take(&mut filled));
                }
                // SAFETY: a field's cells are alive, and the buffer has room for these after `filled`.
                unsafe { part.pack_into(packed.add(filled) as usize) };
                filled += part.count();
            }
        });
    }
    if filled > 0 {
        emit(packed, filled);
    }
}
