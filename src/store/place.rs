//! Where a block that a puppet saves lies in its field.

use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Descriptor, Grid, Index, Region};

/// Everything is in the workflow's order of dimensions, and counted from 0.
pub struct Place<'a> {
    pub start: Index,
    pub whole: Option<Index>,
    pub block: i64,
    /// This and `spacing` are empty if they are not given.
    pub origin: &'a [f64],
    pub spacing: &'a [f64],
}

/// Positions stay below this, so that their sums and differences cannot overflow.
const LIMIT: u64 = 1 << 60;

impl Place<'_> {
    /// Returns this place if its start was given. Without one, nothing else of a place may be.
    pub fn if_started(self, name: &str, has_start: bool) -> Outcome<Option<Self>> {
        let has_grid = self.whole.is_some() || !self.origin.is_empty() || !self.spacing.is_empty();
        if !has_start && (has_grid || self.block != 0) {
            bail!("`{name}` needs a `start` to have a `whole`, `block`, `origin` or `spacing`");
        }
        Ok(has_start.then_some(self))
    }

    /// Fails unless this can be the place of `cells`. It has as many dimensions as they have.
    pub fn check(&self, name: &str, cells: &Descriptor) -> Outcome {
        if self.start.iter().any(|start| start.unsigned_abs() >= LIMIT) {
            bail!("the `start` of `{name}` is {}, which is out of range", self.start);
        }
        if let Some(whole) = self.whole {
            if whole.iter().any(|&extent| extent as u64 >= LIMIT) {
                bail!(
                    "the `whole` of `{name}` is {whole}, but an extent cannot be negative or that large"
                );
            }
            let block = Region { start: self.start, extents: cells.extents() };
            let whole = Region::of(whole);
            if block.count() > 0 && block.intersection(&whole) != Some(block) {
                bail!(
                    "its block of `{name}` covers {block}, which lies outside the whole, {whole}"
                );
            }
        }
        if !self.origin.iter().all(|each| each.is_finite()) {
            bail!("the `origin` of `{name}` is {:?}, but must be finite", self.origin);
        }
        if !self.spacing.iter().all(|each| each.is_finite() && *each != 0.0) {
            bail!("the `spacing` of `{name}` is {:?}, but must be finite and not 0", self.spacing);
        }
        Ok(())
    }

    /// Names what `grid` has that this does not share.
    pub(super) fn difference_from(&self, grid: &Grid) -> Option<&'static str> {
        let differences = [
            ("`whole`", grid.whole != self.whole.map(Region::of)),
            ("`origin`", grid.origin != self.origin),
            ("`spacing`", grid.spacing != self.spacing),
        ];
        differences.into_iter().find_map(|(what, differs)| differs.then_some(what))
    }

    /// Overwrites `grid`, and reuses its memory.
    pub(super) fn describe(&self, grid: &mut Grid) {
        grid.whole = self.whole.map(Region::of);
        self.origin.clone_into(&mut grid.origin);
        self.spacing.clone_into(&mut grid.spacing);
    }
}
