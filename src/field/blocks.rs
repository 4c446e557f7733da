//! `start` and `whole`.

use super::decomposition::Decomposition;
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::FieldRef;

/// Where this rank's block lies in the whole. With no block, it is 0 in each of `dimensions`.
pub fn start(field: &FieldRef, dimensions: usize) -> Outcome<Vec<i64>> {
    let name = field.name;
    match &field.blocks[..] {
        [] => Ok(vec![0; dimensions]),
        [_] if field.grid.is_none() => {
            bail!("`{name}` is an array without a place, so it has no start; save it as a field")
        }
        [only] => Ok(only.start.to_vec()),
        several => bail!(
            "`{name}` has {} blocks on this rank, so it has no one start; use `for b in blocks({name})`",
            several.len()
        ),
    }
}

/// The extents of the whole.
pub fn whole(field: &FieldRef, dimensions: usize) -> Outcome<Vec<i64>> {
    Ok(Decomposition::of(field)?.extents(field.name, dimensions)?.to_vec())
}
