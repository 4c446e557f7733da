//! How the items of a loop share one resource from outside the loop.

use super::access::{Access, Extent};
use super::bounds::are_disjoint;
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
        let contents = accesses.iter().filter(|access| !access.is_length());
        let sections: Option<Vec<_>> = contents.map(|access| access.section()).collect();
        sections.zip(index).is_some_and(|(sections, index)| are_disjoint(&sections, index))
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
