//! `gather` of fields and of arrays with a shape.

use super::decomposition::Decomposition;
use super::vote::sum_over_ranks;
use crate::comm;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::{rank, size};
use crate::ops::array::zeros;
use crate::value::{Descriptor, Element, FieldRef, Index, Region, Shaped, bytes_mut, bytes_of};
use std::borrow::Cow;

/// For more bytes than this, the ranks make sure that all have found the memory.
const LARGE: usize = 16 << 20;

/// The whole, on every rank. It has `dimensions` even if no rank has a block.
pub fn gather<T: Element>(field: &FieldRef, dimensions: usize) -> Outcome<Shaped<T>> {
    let all = Decomposition::of(field)?;
    let extents = all.extents(field.name, dimensions)?;
    Ok(Shaped::new(assemble(field, &all)?, extents))
}

/// `gather` of an array that the workflow sees as flat. Unless it is a field, the ranks' elements are
/// joined whatever their shapes, and their numbers may change at no cost.
pub fn gather_flat<T: Element>(field: &FieldRef) -> Outcome<Vec<T>> {
    let mut words = vec![0; size() as usize + 2];
    words[0] = field.grid.is_some().into();
    words[1] = field.blocks.len() as u64;
    words[2 + rank() as usize] = field.blocks.iter().map(|block| block.cells.bytes() as u64).sum();
    sum_over_ranks(&mut words);
    if words[0] > 0 || words[1] == 0 {
        return assemble(field, &*Decomposition::of(field)?);
    }
    let bytes: Vec<_> = words[2..].iter().map(|&bytes| bytes as usize).collect();
    let [mut items] = room(field.name, [bytes.iter().sum::<usize>() / size_of::<T>()])?;
    join(field, &bytes, &mut items);
    Ok(items)
}

fn assemble<T: Element>(field: &FieldRef, all: &Decomposition) -> Outcome<Vec<T>> {
    all.require(field.name, &all.whole)?;
    let mut bytes = vec![0; size() as usize];
    let mut row = all.whole.start.first().copied().unwrap_or(0);
    let mut is_in_order = true;
    for block in &all.blocks {
        bytes[block.rank] += block.region.count() * size_of::<T>();
        is_in_order &=
            block.region.start[0] == row && block.region.extents[1..] == all.whole.extents[1..];
        row += block.region.extents[0];
    }
    let [mut joined, mut whole] =
        room(field.name, [all.cells, if is_in_order { 0 } else { all.cells }])?;
    join(field, &bytes, &mut joined);
    if is_in_order {
        return Ok(joined);
    }
    let target = dense(&mut whole, &all.whole.extents);
    let mut rest = &mut joined[..];
    for block in &all.blocks {
        let source = take_dense(&mut rest, &block.region);
        // SAFETY: the two vectors are alive and apart, and every block lies within the whole.
        unsafe { source.copy_into(&target.section(&block.region.relative_to(&all.whole.start))) };
    }
    Ok(whole)
}

/// Fills `all` with the cells of each rank's blocks in turn. `bytes` says how many each rank has.
fn join<T: Element>(field: &FieldRef, bytes: &[usize], all: &mut [T]) {
    let own = match &field.blocks[..] {
        // SAFETY: a field's cells are alive, and are of its type.
        [only] if only.cells.is_dense() => unsafe { only.cells.flattened().view() },
        blocks => {
            let mut packed = vec![T::default(); bytes[rank() as usize] / size_of::<T>()];
            let mut rest = &mut packed[..];
            for block in blocks {
                // SAFETY: a field's cells are alive, and the vector has room for those of every block.
                unsafe { block.cells.copy_into(&take_dense(&mut rest, &block.region())) };
            }
            Cow::Owned(packed)
        }
    };
    match size() {
        1 => all.copy_from_slice(&own),
        _ => comm::gather(bytes_of(&own), bytes, bytes_mut(all)),
    }
}

/// Allocates arrays of these lengths, which are the same on all ranks.
fn room<T: Element, const N: usize>(name: &str, lengths: [usize; N]) -> Outcome<[Vec<T>; N]> {
    let arrays = lengths.map(|length| zeros(length as i64));
    let mut failures = [arrays.iter().any(Result::is_err).into()];
    if lengths[0] * size_of::<T>() > LARGE {
        sum_over_ranks(&mut failures);
    }
    if failures != [0] {
        bail!(
            "there is not enough memory to gather the {} cells of `{name}` on every rank",
            lengths[0]
        );
    }
    Ok(arrays.map(Result::unwrap_or_default))
}

fn dense<T: Element>(items: &mut [T], extents: &Index) -> Descriptor {
    Descriptor::dense_shaped(items.as_mut_ptr() as usize, T::TYPE, extents)
}

/// Takes room for the cells of `region` from the start of `rest`, and describes it.
pub(super) fn take_dense<T: Element>(rest: &mut &mut [T], region: &Region) -> Descriptor {
    dense(
        rest.split_off_mut(..region.count()).expect("there is room for every region"),
        &region.extents,
    )
}
