//! Reaching definitions: which nodes may have given each name its current value.

use super::NodeId;
use crate::plan::{SlotId, VariableId};
use std::collections::{BTreeSet, HashMap};

/// A name that more nodes than this may have set has arcs from the latest only.
const MOST_WRITERS: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Location {
    Variable(VariableId),
    Slot(SlotId),
}

/// The names that a branch has set, each with its writers at the end of that branch.
pub type Changes = HashMap<Location, BTreeSet<NodeId>>;

#[derive(Default)]
pub struct Writers {
    current: HashMap<Location, BTreeSet<NodeId>>,
    /// What each change to `current` has replaced, so that a branch can be taken back.
    history: Vec<(Location, BTreeSet<NodeId>)>,
}

impl Writers {
    pub fn of(&self, name: Location) -> impl Iterator<Item = NodeId> {
        self.current.get(&name).into_iter().flatten().copied()
    }

    pub fn set(&mut self, name: Location, nodes: BTreeSet<NodeId>) {
        self.history.push((name, self.current.insert(name, nodes).unwrap_or_default()));
    }

    /// A mark for the start of a branch.
    pub fn mark(&self) -> usize {
        self.history.len()
    }

    /// Takes back the changes since `mark`, and returns them.
    pub fn rewind(&mut self, mark: usize) -> Changes {
        let mut changes = Changes::new();
        for (name, before) in self.history.split_off(mark).into_iter().rev() {
            changes.entry(name).or_insert(self.current.insert(name, before).unwrap_or_default());
        }
        changes
    }

    /// Continues after one of `branches` has run. A name keeps its earlier writers unless every
    /// branch sets it.
    pub fn join(&mut self, branches: &[Changes]) {
        let mut joined = HashMap::<Location, (usize, BTreeSet<NodeId>)>::new();
        for (name, nodes) in branches.iter().flatten() {
            let (count, all) = joined.entry(*name).or_default();
            *count += 1;
            all.extend(nodes);
        }
        for (name, (count, mut nodes)) in joined {
            if count < branches.len() {
                nodes.extend(self.of(name));
            }
            self.set(name, nodes.into_iter().rev().take(MOST_WRITERS).collect());
        }
    }
}
