//! The plan as a graph, for drawing. Blocks contain their statements, and an arc carries the names
//! that one node passes to another.
//!
//! An executable carries its graph as JSON and copies it into each trace, whose events name nodes.

mod build;
mod label;
mod writers;

use crate::types::Effect;
use serde::{Deserialize, Serialize};

/// A position in [`Graph::nodes`].
pub type NodeId = usize;

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Graph {
    pub name: String,
    /// A block comes before all that it holds.
    pub nodes: Vec<Node>,
    pub arcs: Vec<Arc>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Node {
    pub kind: Kind,
    pub label: String,
    /// The step, flow, puppet or built-in that it calls, or the group or flow that it is.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub name: String,
    #[serde(with = "EffectName")]
    pub effect: Effect,
    pub parent: Option<NodeId>,
    /// A block runs its rows from top to bottom, and the nodes of one row side by side.
    pub row: usize,
    /// The names that it gives a value.
    #[serde(skip)]
    pub sets: Vec<String>,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "Effect", rename_all = "lowercase")]
enum EffectName {
    Pure,
    Local,
    Global,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// An assignment, or any other statement that has no kind of its own.
    Statement,
    Step,
    /// A call of a flow.
    Call,
    Puppet,
    Send,
    Receive,
    Collective,
    // The rest are blocks.
    Group,
    Flow,
    If,
    Else,
    While,
    For,
    Fan,
    Pipe,
    Parallel,
    Choice,
    Sequence,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arc {
    pub from: NodeId,
    pub to: NodeId,
    pub kind: ArcKind,
    pub names: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ArcKind {
    Data,
    /// An `after` in a `parallel`.
    Order,
    /// From one group to another.
    Transfer,
}

impl Kind {
    pub fn is_block(self) -> bool {
        self >= Self::Group
    }

    /// Whether it runs its body for each of a range of items.
    pub fn has_items(self) -> bool {
        matches!(self, Self::For | Self::Fan | Self::Pipe)
    }

    pub fn is_loop(self) -> bool {
        self.has_items() || self == Self::While
    }

    pub fn name(self) -> String {
        format!("{self:?}").to_lowercase()
    }
}

impl Node {
    /// A node that calls nothing and has no effect.
    pub fn new(kind: Kind, label: String, parent: Option<NodeId>, row: usize) -> Self {
        Self {
            kind,
            label,
            name: String::new(),
            effect: Effect::Pure,
            parent,
            row,
            sets: Vec::new(),
        }
    }

    /// Whether it does work that a trace times.
    pub fn is_timed(&self) -> bool {
        !self.kind.is_block() && !self.name.is_empty()
    }
}

impl Graph {
    /// The blocks around `node`, from the inside out.
    pub fn around(&self, node: NodeId) -> impl Iterator<Item = NodeId> {
        std::iter::successors(self.nodes[node].parent, |&block| self.nodes[block].parent)
    }

    /// For each node, the nodes directly in it.
    pub fn children(&self) -> Vec<Vec<NodeId>> {
        let mut children = vec![Vec::new(); self.nodes.len()];
        for (id, node) in self.nodes.iter().enumerate() {
            if let Some(parent) = node.parent {
                children[parent].push(id);
            }
        }
        children
    }

    /// Whether the nodes nest properly and every arc joins two of them. A graph that has been read
    /// from a file may be damaged.
    pub fn is_sound(&self) -> bool {
        let nests = |(id, node): (NodeId, &Node)| match node.parent {
            Some(parent) => parent < id && self.nodes[parent].kind.is_block(),
            None => node.kind.is_block(),
        };
        let has_ends = |arc: &Arc| arc.from != arc.to && arc.from.max(arc.to) < self.nodes.len();
        self.nodes.iter().enumerate().all(nests) && self.arcs.iter().all(has_ends)
    }

    pub fn to_json(&self) -> String {
        serde_json::to_string(self).expect("a graph is plain data")
    }
}
