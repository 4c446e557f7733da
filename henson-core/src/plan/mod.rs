//! A checked workflow with its schedule: plain data, for `explain` and the generator to read.
//!
//! Names are resolved, every expression has a type and calls nothing, and the stop pass, revisits
//! and `skip` are ordinary flags. The checker builds it; the scheduler fills in the fields of
//! [`timing`].

mod action;
mod capture;
mod cost;
mod digest;
mod display;
mod expr;
mod ids;
mod launch;
mod member;
mod outside;
mod puppet;
mod routine;
mod statement;
mod task;
pub mod timing;
pub(crate) mod traits;
mod variable;
mod walk;

use crate::{Facts, ir};
pub use action::{Action, ReduceOp};
pub use capture::{Capture, CaptureMode, Ensemble};
pub use cost::{Costs, Machine};
pub use display::TEMPORARY;
pub use expr::{Expr, ExprKind, Format, FormatPiece, Operation, Place, PuppetQuery, Subscript};
pub use ids::{
    ChannelId, Id, IndexVec, ParamId, PuppetId, RoutineId, SlotId, SnippetId, StateId, VariableId,
};
pub use launch::{Launch, Word};
pub use member::Isolation;
pub use puppet::{Channel, Puppet, PuppetBody, TimerAction};
pub use routine::{Implementation, Parameter, Routine};
pub use statement::{
    Argument, Block, Each, InlineRust, LoopControl, Pipe, Resume, SnapshotOp, Spread, Statement,
    StatementKind, While,
};
use std::collections::HashMap;
pub use task::Reachable;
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
    /// The text of each piece of Rust in place, by its id.
    pub snippet_texts: HashMap<SnippetId, String>,
    /// Whether a statement asks for a puppet's time.
    pub times_puppets: bool,
    pub machines: Vec<Machine>,
    pub facts: Facts,
    /// The parts of their process's state that steps use.
    pub states: IndexVec<StateId, String>,
}

#[derive(Debug)]
pub struct Group {
    /// Empty for `run`.
    pub name: String,
    pub ranks: Option<u64>,
    pub puppets: Vec<PuppetId>,
    pub body: Block,
}

impl Plan {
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

    /// Whether it cannot run on one rank.
    pub fn needs_mpi(&self) -> bool {
        self.least_ranks() > 1
    }
}
