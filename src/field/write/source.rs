//! A field that is about to be written.

use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::{rank, size};
use crate::field::decomposition::Decomposition;
use crate::value::{Block, ElementType, FieldRef};
use std::ops::RangeInclusive;
use std::sync::Arc;

/// A field whose blocks cover its whole.
pub struct Source<'a> {
    pub name: &'a str,
    pub all: Arc<Decomposition>,
    pub element_type: ElementType,
    /// This rank's blocks, with their starts counted from the first cell of the whole.
    pub blocks: Vec<Block>,
}

impl<'a> Source<'a> {
    /// It is collective, and has the same outcome on every rank.
    pub fn of(field: &FieldRef<'a>, element_type: ElementType) -> Outcome<Self> {
        let name = field.name;
        let all = Decomposition::of(field)?;
        all.require(name, &all.whole)?;
        if all.whole.extents.is_empty() {
            bail!("no rank has a block of `{name}`");
        }
        let blocks = all.blocks_of(rank() as usize).iter().map(|own| Block {
            cells: field.blocks[own.index].cells,
            start: own.region.relative_to(&all.whole.start).start,
        });
        Ok(Self { name, element_type, blocks: blocks.collect(), all })
    }

    /// The size of all cells of the whole.
    pub fn bytes(&self) -> u64 {
        (self.all.whole.count() * self.element_type.bytes()) as u64
    }

    /// Fails unless it has cells, in a number of dimensions that is `allowed`. `rule` says which are.
    pub fn require_grid(&self, allowed: RangeInclusive<usize>, rule: &str) -> Outcome {
        let (name, extents) = (self.name, self.all.whole.extents);
        let ranks = match size() {
            1 => String::new(),
            size => format!(" over ranks 0 to {}", size - 1),
        };
        if !allowed.contains(&extents.len()) {
            bail!("{rule}, but `{name}` has the extents {extents}{ranks}");
        }
        if self.all.whole.count() == 0 {
            bail!("`{name}` has no cells{ranks}");
        }
        Ok(())
    }

    /// The origin and the spacing in one dimension.
    pub fn coordinates(&self, dimension: usize) -> (f64, f64) {
        let given = |numbers: &[f64]| numbers.get(dimension).copied();
        (given(&self.all.grid.origin).unwrap_or(0.0), given(&self.all.grid.spacing).unwrap_or(1.0))
    }
}
