//! `start`, `whole`, and the passes of a loop over blocks.

use super::decomposition::Decomposition;
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Element, FieldRef, Shaped, for_each_run};

/// Where this rank's block lies in the whole. With no block, it is 0 in each of `dimensions`.
pub fn start(field: &FieldRef, dimensions: usize) -> Outcome<Vec<i64>> {
    match field.only_block()? {
        None => Ok(vec![0; dimensions]),
        Some(block) if field.grid.is_some() => Ok(block.start.to_vec()),
        Some(_) => bail!(
            "`{}` is an array without a place, so it has no start; save it as a field",
            field.name
        ),
    }
}

/// The extents of the whole.
pub fn whole(field: &FieldRef, dimensions: usize) -> Outcome<Vec<i64>> {
    Ok(Decomposition::of(field)?.extents(field.name, dimensions)?.to_vec())
}

/// Copies a field of one block.
pub fn copy_block<T: Element>(field: &FieldRef) -> Shaped<T> {
    let cells = &field.blocks[0].cells;
    assert_eq!(cells.element_size, size_of::<T>());
    // SAFETY: generated code borrows a field only as the type that it has.
    unsafe { Shaped::copied(field, cells.dimensions().len()) }
}

/// Gives the one block of `target` the cells of `copy`. Only rows that differ are written, since a
/// puppet that was given the copy has most often only read it, and the block may be read-only.
pub fn write_block(target: &FieldRef, copy: &FieldRef) -> Outcome {
    let to = &target.blocks[0].cells;
    let from = copy.only_block()?.map(|block| &block.cells);
    let Some(from) = from.filter(|from| from.extents() == to.extents()) else {
        bail!(
            "`{}` stands for a block of `{}`, so it must keep the shape {}; give the new array another name",
            copy.name,
            target.name,
            to.extents()
        );
    };
    assert_eq!(from.element_size, to.element_size);
    for_each_run([from, to], |runs| {
        let length = if runs.iter().all(|run| run.is_dense()) { runs[0].count() } else { 1 };
        for first in (0..runs[0].count()).step_by(length) {
            let [from, to] = runs.map(|run| run.part(first..first + length).memory());
            // SAFETY: both are alive and of one length, and the schedule lets nothing else use them.
            unsafe {
                if *from != *to {
                    to.cast::<u8>().copy_from(from.cast(), from.len());
                }
            }
        }
    });
    Ok(())
}
