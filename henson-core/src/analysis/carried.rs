//! What the stages of a pipe carry from one item to the next.

use super::access::{Access, Accesses, Analysis, Resource};
use super::sharing::{Sharing, sharing};
use crate::plan::Pipe;
use std::collections::{BTreeMap, BTreeSet};

/// For each stage, its accesses to what lies outside the pipe.
pub struct StageAccesses {
    pub all: Vec<Accesses>,
    /// Only those through which items depend on each other.
    pub carried: Vec<Accesses>,
}

impl StageAccesses {
    pub fn of(analysis: Analysis, pipe: &Pipe) -> Self {
        let index = pipe.index.filter(|&index| analysis.definitions.is_assigned_once(index));
        let all = analysis.outer_accesses(&pipe.stages, pipe.frame.iter().copied(), index);
        let mut uses = BTreeMap::<Resource, Vec<&Access>>::new();
        for (resource, found) in all.iter().flatten() {
            uses.entry(*resource).or_default().extend(found);
        }
        uses.retain(|_, uses| sharing(uses, index) != Sharing::Independent);
        let shared: BTreeSet<_> = uses.into_keys().collect();
        let mut carried = all.clone();
        carried.iter_mut().for_each(|stage| stage.retain(|resource, _| shared.contains(resource)));
        Self { all, carried }
    }
}
