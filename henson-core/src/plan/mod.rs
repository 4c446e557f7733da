//! The checked program, as plain data. It says what runs; the [schedule](crate::schedule) says when
//! and where.
//!
//! Names are resolved, every expression has a type and calls nothing, and the stop pass, revisits
//! and `skip` are ordinary flags.

mod action;
mod cost;
mod digest;
mod display;
mod expr;
mod field;
mod ids;
mod launch;
mod puppet;
mod reach;
mod routine;
mod statement;
mod variable;
mod walk;

use crate::ir;
pub use action::{Action, ReduceOp, Table};
pub use cost::{Costs, Machine};
pub use display::TEMPORARY;
pub use expr::{
    AxisSet, Expr, ExprKind, Format, FormatPiece, Operation, Place, PuppetQuery, Subscript,
};
pub use field::{FieldAction, FieldOperation};
pub use ids::{
    BlockId, ChannelId, Id, IndexVec, ParamId, PuppetId, RoutineId, SlotId, SnippetId, StateId,
    StatementId, VariableId,
};
pub use launch::{FileTemplate, Launch, Word};
pub use puppet::{Channel, Puppet, PuppetBody, TimerAction};
pub use reach::Reachable;
pub use routine::{Implementation, Parameter, Routine};
pub use statement::{
    Argument, Block, ClaimedArray, Each, Ensemble, InlineRust, LoopControl, Over, Pipe, Resume,
    SnapshotOp, Statement, StatementKind, While,
};
use std::collections::HashMap;
pub use variable::{Param, ParamRole, Storage, Variable};

#[derive(Debug, Default)]
pub struct Plan {
    pub name: String,
    pub params: IndexVec<ParamId, Param>,
    /// The puppets that are used. A built-in one is here once for each group that uses it.
    pub puppets: IndexVec<PuppetId, Puppet>,
    /// The steps, in the IR's order, then the flows.
    pub routines: IndexVec<RoutineId, Routine>,
    pub groups: Vec<Group>,
    /// The names that statements or built-in puppets share with puppets.
    pub slots: IndexVec<SlotId, String>,
    pub channels: IndexVec<ChannelId, Channel>,
    pub variables: IndexVec<VariableId, Variable>,
    /// The text of each snippet of inline Rust, for messages and digests.
    pub snippet_texts: HashMap<SnippetId, String>,
    /// Whether a statement asks for a puppet's time, so that the runtime must measure it.
    pub times_puppets: bool,
    pub machines: Vec<Machine>,
}

/// Statements that a set of ranks runs: the workflow's `run`, or one of its groups.
#[derive(Debug)]
pub struct Group {
    /// The name is empty for `run`.
    pub name: String,
    /// Groups that give no number share the remaining ranks evenly.
    pub ranks: Option<u64>,
    /// The ranks that it takes of each node. It then has no `ranks`.
    pub per_node: Option<u64>,
    pub puppets: Vec<PuppetId>,
    pub body: Block,
}

impl Plan {
    /// Says what the `per_node` and `ahead` of `group` do, if it has any.
    pub fn describe_keys(&self, group: &Group) -> String {
        let plural = |count| if count == 1 { "" } else { "s" };
        let place =
            group.per_node.map(|count| format!("{count} rank{} of each node", plural(count)));
        let ahead =
            self.channels.iter().find(|channel| channel.to == group.name).and_then(|it| it.ahead);
        let ahead =
            ahead.map(|steps| format!("senders at most {steps} step{} ahead", plural(steps)));
        Vec::from_iter(place.into_iter().chain(ahead)).join(", ")
    }

    /// The first of `workflow`'s puppets and steps that needs a compiler of its own.
    pub fn first_native<'a>(&self, workflow: &'a ir::Workflow) -> Option<&'a ir::Name> {
        let programs = self.puppets.iter().filter(|puppet| puppet.is_native());
        let steps =
            workflow.steps.iter().filter(|step| step.rust.is_none() && step.command.is_none());
        programs
            .map(|puppet| &workflow.puppets[puppet.declaration].name)
            .chain(steps.map(|step| &step.name))
            .next()
    }

    /// Whether the workflow has `run` and no groups. One rank then runs its statements, and the
    /// others are free to take work from that one.
    pub fn runs_once(&self) -> bool {
        matches!(&self.groups[..], [only] if only.name.is_empty())
    }

    /// The bodies of the groups, then those of the flows.
    pub fn bodies(&self) -> impl Iterator<Item = &Block> {
        let groups = self.groups.iter().map(|group| &group.body);
        groups.chain(self.routines.iter().filter_map(Routine::body))
    }

    /// An expression that reads `variable`.
    pub fn read(&self, variable: VariableId) -> Expr {
        Expr::new(ExprKind::Variable(variable), self.variables[variable].ty.clone())
    }
}
