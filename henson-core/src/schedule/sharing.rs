//! How the items of a loop share what is outside it.

use super::access::{Access, Accesses, Extent, Resource};
use super::bounds::{Bounds, are_apart};
use super::scheduler::Scheduler;
use crate::plan::*;
use std::collections::HashSet;

/// How the items of a loop use something from outside it.
pub enum Sharing {
    /// They only read it, or each keeps to its own elements.
    Apart,
    Reduction,
    /// Items use elements that may or may not be the same.
    Unproven,
    /// They replace it.
    Replaced,
}

pub fn sharing(accesses: &[&Access], index: Option<VariableId>) -> Sharing {
    let contents = accesses.iter().filter(|access| !matches!(access.extent, Extent::Length));
    let sections: Option<Vec<_>> = contents.map(|access| section(access)).collect();
    match accesses {
        _ if accesses.iter().all(|access| !access.writes) => Sharing::Apart,
        _ if accesses.iter().all(|access| access.is_reduction) => Sharing::Reduction,
        _ if accesses
            .iter()
            .any(|access| access.writes && matches!(access.extent, Extent::Whole)) =>
        {
            Sharing::Replaced
        }
        _ if sections.zip(index).is_some_and(|(sections, index)| are_apart(&sections, index)) => {
            Sharing::Apart
        }
        _ => Sharing::Unproven,
    }
}

pub fn section(access: &Access) -> Option<&Bounds> {
    if let Extent::Section(bounds) = &access.extent { Some(bounds) } else { None }
}

impl Scheduler<'_> {
    /// What the `parts` of a loop's body use from outside the loop.
    pub(super) fn outer_accesses(
        &self,
        parts: &[&Block],
        declares: &[VariableId],
        index: Option<VariableId>,
    ) -> Vec<Accesses> {
        let statements = || parts.iter().flat_map(|part| &part.statements);
        let mut inner: HashSet<_> = declares.iter().copied().collect();
        statements().for_each(|statement| statement.add_declared(&mut inner));
        let mut prover = self.prover(statements(), true);
        prover.varying.retain(|variable| Some(*variable) != index);
        let outer = |part: &&Block| {
            let mut accesses = self.accesses(&part.statements, &prover);
            accesses.retain(|resource, _| !matches!(resource, Resource::Variable(variable) if inner.contains(variable)));
            accesses
        };
        parts.iter().map(outer).collect()
    }
}
