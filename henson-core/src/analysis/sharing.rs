//! How the items of a loop share one resource from outside the loop.

use super::access::{Access, Extent};
use super::bounds::keep_items_apart;
use crate::plan::VariableId;

#[derive(PartialEq)]
pub enum Sharing {
    /// The items only read it, or each keeps to its own elements.
    Independent,
    Reduction,
    /// The items use elements that may or may not be the same.
    Unproven,
    /// An item replaces the whole value.
    Replaced,
}

/// Classifies all the `accesses` of a loop's body to one resource. `index` counts the items.
pub fn sharing(accesses: &[&Access], index: Option<VariableId>) -> Sharing {
    let is_disjoint = || {
        let sections: Option<Vec<_>> = contents(accesses).map(Access::section).collect();
        sections.zip(index).is_some_and(|(sections, index)| {
            keep_items_apart(&sections, index) || overlapping_pair(accesses, index).is_none()
        })
    };
    if accesses.iter().all(|access| !access.writes) {
        Sharing::Independent
    } else if accesses.iter().all(|access| access.is_reduction) {
        Sharing::Reduction
    } else if accesses.iter().any(|access| access.writes && matches!(access.extent, Extent::Whole))
    {
        Sharing::Replaced
    } else if is_disjoint() {
        Sharing::Independent
    } else {
        Sharing::Unproven
    }
}

/// The accesses to elements.
pub fn contents<'a>(accesses: &[&'a Access]) -> impl Iterator<Item = &'a Access> + Clone {
    accesses.iter().copied().filter(|access| !access.is_length())
}

/// A write, and an access by which another item may use the same element. Each pair in a shaped array
/// may be apart in a dimension of its own, or because one stays outside all that the other ever reaches.
pub fn overlapping_pair<'a>(accesses: &[&'a Access], index: VariableId) -> Option<[&'a Access; 2]> {
    /// The pairs after these are taken to overlap.
    const MOST_PAIRS: usize = 1024;
    let are_apart = |[write, other]: [&Access; 2]| {
        let in_loop = write.in_any_item.as_ref().zip(other.in_any_item.as_ref());
        let in_item = write.section().zip(other.section());
        in_loop.zip(in_item).is_some_and(|((all_a, all_b), (a, b))| {
            all_a.is_apart_from(all_b) || keep_items_apart(&[a, b], index)
        })
    };
    let writes = contents(accesses).filter(|access| access.writes);
    let pairs = writes.flat_map(|write| contents(accesses).map(move |other| [write, other]));
    let mut pairs = pairs.enumerate();
    pairs.find(|&(count, pair)| count == MOST_PAIRS || !are_apart(pair)).map(|(_, pair)| pair)
}
