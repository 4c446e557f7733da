//! `halo`: a rank's blocks, grown by their neighbours' cells.

use super::decomposition::{Decomposition, Placement};
use super::gather::take_dense;
use super::vote::Vote;
use crate::comm;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::rank;
use crate::ops::array::zeros;
use crate::value::{Element, FieldLayout, FieldRef, Region, Shaped, bytes_mut, bytes_of};
use std::cell::RefCell;
use std::collections::BTreeMap;

/// How many plans are kept.
const PLANS: usize = 16;

/// Cells that go from a block to a grown one.
struct Piece {
    source: Placement,
    /// The number of the grown block among those of its rank.
    target: usize,
    region: Region,
}

/// What this rank copies, sends and receives. Both ends order a message's pieces by target, and then by source.
struct Plan {
    /// The decomposition's id, this rank and the width.
    key: (u128, usize, i64),
    grown: Vec<Region>,
    own: Vec<Piece>,
    sends: BTreeMap<usize, Vec<Piece>>,
    receives: BTreeMap<usize, Vec<Piece>>,
}

thread_local! {
    /// The plan that was used last comes last.
    static KEPT: RefCell<Vec<Plan>> = const { RefCell::new(Vec::new()) };
}

/// Grows each of this rank's blocks by `width` cells on all sides, as far as the whole reaches.
pub fn halo<T: Element>(field: &FieldRef, dimensions: usize, width: i64) -> Outcome<Shaped<T>> {
    let name = field.name;
    let vote = Vote::on(&[width]);
    let mut words = [0, vote.word()];
    let all = Decomposition::with_sums(field, &mut words)?;
    if !vote.is_unanimous(words[1]) {
        bail!("the halo of `{name}` needs the same width on every rank, and this one has {width}");
    }
    if width < 0 {
        bail!("the halo of `{name}` cannot have a width of {width}");
    }
    all.extents(name, dimensions)?;
    KEPT.with_borrow_mut(|kept| {
        let key = (all.id, rank() as usize, width);
        let plan = match kept.iter().position(|plan| plan.key == key) {
            Some(found) => kept.remove(found),
            None => Plan::new(name, &all, key)?,
        };
        kept.drain(..kept.len().saturating_sub(PLANS - 1));
        let plan = kept.push_mut(plan);
        let layout = FieldLayout::new(all.grid.clone(), plan.grown.clone());
        Ok(Shaped::placed(plan.run(field)?, dimensions, layout))
    })
}

impl Plan {
    fn new(name: &str, all: &Decomposition, key: (u128, usize, i64)) -> Outcome<Self> {
        let (_, rank, width) = key;
        let grow = |block: &Placement| {
            let start = block
                .region
                .start
                .zip_with(&all.whole.start, |own, first| own.saturating_sub(width).max(first));
            let end = block
                .region
                .end()
                .zip_with(&all.whole.end(), |own, last| own.saturating_add(width).min(last));
            Region::between(start, end)
        };
        // Every rank looks at every block's halo, so that all fail together.
        if all.hole(&all.whole).is_some() {
            all.blocks.iter().try_for_each(|block| all.require(name, &grow(block)))?;
        }
        let blocks = all.blocks_of(rank);
        let grown: Vec<_> = blocks.iter().map(grow).collect();
        let mut sends = BTreeMap::<_, Vec<_>>::new();
        let mut receives = BTreeMap::<_, Vec<_>>::new();
        for (number, (block, grown)) in blocks.iter().zip(&grown).enumerate() {
            for (other, region) in all.meeting(grown) {
                receives.entry(other.rank).or_default().push(Piece {
                    source: *other,
                    target: number,
                    region,
                });
                // A block that lies in this one's halo has this one in its own.
                if other.rank != rank
                    && let Some(region) = grow(other).intersection(&block.region)
                {
                    let target =
                        all.blocks_of(other.rank).partition_point(|each| each.index < other.index);
                    sends.entry(other.rank).or_default().push(Piece {
                        source: *block,
                        target,
                        region,
                    });
                }
            }
        }
        sends.values_mut().for_each(|pieces| pieces.sort_by_key(|piece| piece.target));
        Ok(Self { key, grown, own: receives.remove(&rank).unwrap_or_default(), sends, receives })
    }

    /// Returns the cells of each grown block in turn.
    fn run<T: Element>(&self, field: &FieldRef) -> Outcome<Vec<T>> {
        let message = |pieces: &Vec<Piece>| {
            vec![T::default(); pieces.iter().map(|piece| piece.region.count()).sum()]
        };
        let mut outgoing: Vec<_> = self.sends.values().map(message).collect();
        for (pieces, message) in self.sends.values().zip(&mut outgoing) {
            let mut rest = &mut message[..];
            for Piece { source, region, .. } in pieces {
                // SAFETY: the region lies in a live block, and the message has room for every piece.
                unsafe { source.cells(field, region).copy_into(&take_dense(&mut rest, region)) };
            }
        }
        let mut incoming: Vec<_> = self.receives.values().map(message).collect();
        comm::exchange(
            self.sends.keys().copied().zip(outgoing.iter().map(|message| bytes_of(message))),
            self.receives
                .keys()
                .copied()
                .zip(incoming.iter_mut().map(|message| bytes_mut(message))),
        );

        let mut items = zeros(self.grown.iter().map(Region::count).sum::<usize>() as i64)?;
        let mut rest = &mut items[..];
        let targets: Vec<_> = self.grown.iter().map(|grown| take_dense(&mut rest, grown)).collect();
        let place = |Piece { target, region, .. }: &Piece| {
            targets[*target].section(&region.relative_to(&self.grown[*target].start))
        };
        for piece in &self.own {
            // SAFETY: the region lies both in a live block and in the grown one, which is in the new vector.
            unsafe { piece.source.cells(field, &piece.region).copy_into(&place(piece)) };
        }
        for (pieces, message) in self.receives.values().zip(&mut incoming) {
            let mut rest = &mut message[..];
            for piece in pieces {
                // SAFETY: the message holds every piece, and the region lies in the grown block.
                unsafe { take_dense(&mut rest, &piece.region).copy_into(&place(piece)) };
            }
        }
        Ok(items)
    }
}
