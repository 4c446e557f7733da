//! Finds fan items that use the same element, where the compiler could not rule that out.

use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{Index, Region};
use std::ops::Range;

/// Which item has first used each element of one array.
pub struct Claims {
    name: &'static str,
    extents: Index,
    first_item: i64,
    /// For each element: 0 if it is unused, and else the item, counted from 1, above the two flags below.
    users: Vec<u64>,
    has_conflict: bool,
}

/// That item has written it.
const WRITTEN: u64 = 1;
/// A later item has read it too.
const SHARED: u64 = 2;

impl Claims {
    /// No claims yet on `name`, which has these `extents`, in a fan that starts at `first_item`.
    pub fn new(name: &'static str, extents: Index, first_item: i64) -> Self {
        let users = vec![0; Region::of(extents).count()];
        Self { name, extents, first_item, users, has_conflict: false }
    }

    /// Whether a claim has failed.
    pub fn has_conflict(&self) -> bool {
        self.has_conflict
    }

    /// As [`Self::claim`], for a part of a shaped array.
    pub fn claim_cells(&mut self, item: i64, region: Region, writes: bool) -> Outcome {
        region.rows(self.extents).try_for_each(|row| self.claim(item, row, writes))
    }

    /// The indices of the element at this `position` in memory.
    fn indices(&self, mut position: i64) -> Index {
        let mut indices = self.extents;
        for index in indices.iter_mut().rev() {
            (*index, position) = (position % *index, position / *index);
        }
        indices
    }

    /// Records a use. Items claim in order. What is out of range is left for the item to report.
    pub fn claim(&mut self, item: i64, range: Range<i64>, writes: bool) -> Outcome {
        let own = (item.abs_diff(self.first_item) + 1) << 2;
        let users = self.users.get_mut(range.start as usize..range.end as usize);
        for (user, index) in users.into_iter().flatten().zip(range) {
            if *user == 0 || *user & !WRITTEN == own {
                *user |= own | u64::from(writes);
            } else if !writes && *user & WRITTEN == 0 {
                *user |= SHARED;
            } else {
                let earlier = self.first_item + ((*user >> 2) - 1) as i64;
                let verb = |writes| if writes { "writes" } else { "reads" };
                let ours = verb(writes);
                let theirs = verb(*user & WRITTEN != 0);
                let (name, indices) = (self.name, self.indices(index));
                self.has_conflict = true;
                bail!(
                    "the fan's items are not independent: item {item} {ours} `{name}{indices}`, \
                     which item {earlier} {theirs}"
                );
            }
        }
        Ok(())
    }
}
