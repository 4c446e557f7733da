//! A checked workflow with its schedule: plain data, for `explain` and the generator to read.
//!
//! Names are resolved, every expression has a type and calls nothing, and the stop pass, revisits
//! and `skip` are ordinary flags. The checker builds it; the scheduler fills in the fields of
//! [`timing`].

mod digest;
mod display;
mod expr;
mod statement;
mod task;
pub mod timing;

use crate::diagnostic::Span;
use crate::ir::{self, Binary, Mode, Passing, RustFunction};
use crate::types::{Effect, Scalar, Type};
pub use display::TEMPORARY;
pub use expr::*;
pub use statement::*;
use std::collections::{BTreeMap, HashMap};
pub use task::*;

/// Positions in the plan's lists.
pub type VariableId = usize;
pub type RoutineId = usize;
pub type PuppetId = usize;
pub type SlotId = usize;
pub type ChannelId = usize;

#[derive(Debug, Default)]
pub struct Plan {
    pub name: String,
    pub params: Vec<Param>,
    /// The puppets that are used. A built-in one is here once for each group that uses it.
    pub puppets: Vec<Puppet>,
    /// The steps, in the IR's order, then the flows.
    pub routines: Vec<Routine>,
    pub groups: Vec<Group>,
    /// The names that statements or built-in puppets share with puppets.
    pub slots: Vec<String>,
    pub channels: Vec<Channel>,
    pub variables: Vec<Variable>,
    /// The text of each piece of Rust in place, by its id.
    pub rust_code: HashMap<usize, String>,
    /// Whether a statement asks for a puppet's time.
    pub times_puppets: bool,
    pub machines: Vec<Machine>,
    /// The digest of each step's and puppet's own code.
    pub code: BTreeMap<String, u64>,
}

#[derive(Debug)]
pub struct Param {
    pub name: String,
    pub role: ParamRole,
    /// The value that the build has used, in a path or for a built-in puppet.
    pub fixed: Option<String>,
}

#[derive(Debug)]
pub enum ParamRole {
    Declared {
        default: Expr,
        shown: String,
    },
    /// Only `$name` mentions it.
    Substituted {
        required: bool,
    },
}

#[derive(Clone, Debug)]
pub struct Variable {
    /// Empty for a temporary.
    pub name: String,
    pub ty: Type,
    pub home: Home,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Home {
    /// Declared by a block.
    Local,
    /// A flag of the stop pass, a revisit or `skip`, declared by a block.
    Flag,
    Param(usize),
    /// A routine's parameter, as it was passed.
    Argument,
    /// The same as that argument, in a flow's body.
    Alias(VariableId),
    /// An array that a flow was passed to write.
    Passed,
    /// Where puppets load and save it.
    Shared(SlotId),
    /// A pipe item's own copy of a shared value.
    Snapshot(SlotId),
    /// The record of a fan's uses of an array.
    Claims,
}

#[derive(Debug)]
pub struct Puppet {
    pub name: String,
    /// Its place among the IR's puppets.
    pub declaration: usize,
    pub body: PuppetBody,
    /// The names that it declares.
    pub reads: Vec<String>,
    pub writes: Vec<String>,
    /// If it is a Rust function: the number of its parameters.
    pub function: Option<usize>,
    pub stack: Option<u64>,
    pub ok_codes: Vec<i32>,
    pub keeps_globals: bool,
    pub cost: Costs,
}

#[derive(Debug)]
pub enum PuppetBody {
    Program {
        is_pure: bool,
    },
    /// A value with no type is an array. If it is `last`, nothing is sent after it has been told to stop.
    Send {
        channel: ChannelId,
        optional: bool,
        last: bool,
        values: Vec<(SlotId, Option<Scalar>)>,
    },
    Receive {
        channel: ChannelId,
        slots: Vec<SlotId>,
    },
    /// Each timer is the slots of its value and of its start.
    Timer {
        action: TimerAction,
        timers: Vec<[SlotId; 2]>,
    },
}

#[derive(Clone, Copy, Debug)]
pub enum TimerAction {
    Start,
    Stop { increment: bool },
    Reset,
    Report,
    Compare { operator: Binary, root: bool },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Channel {
    pub from: String,
    pub to: String,
    /// What may be sent. An array whose elements no declaration types is of `Unknown`.
    pub values: Vec<(String, Type)>,
    pub may_drop: bool,
}

#[derive(Debug)]
pub struct Group {
    /// Empty for `run`.
    pub name: String,
    pub ranks: Option<u64>,
    pub puppets: Vec<PuppetId>,
    pub body: Block,
}

#[derive(Debug)]
pub struct Routine {
    pub name: String,
    pub span: Span,
    pub declared: Option<(Effect, Span)>,
    pub is_trusted: bool,
    pub parameters: Vec<Parameter>,
    /// The parameters, in an order in which each one's value and length can be worked out.
    pub order: Vec<usize>,
    pub returns: Vec<(String, Type)>,
    pub implementation: Implementation,
    pub traits: timing::Traits,
    pub cost: Costs,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: String,
    pub variable: VariableId,
    pub mode: Mode,
    pub ty: Type,
    pub length: Option<Expr>,
    pub computed: Option<Expr>,
}

impl Parameter {
    /// Whether the routine's caller gets its new value back, and need not lend it a place.
    pub fn is_returned(&self) -> bool {
        self.mode != Mode::In && !matches!(self.ty, Type::Array(_) | Type::Rust(_))
    }

    /// Whether a call may leave it out. An `out` array with no length is written where it is.
    pub fn may_be_omitted(&self) -> bool {
        self.mode == Mode::Out && (self.is_returned() || self.length.is_some())
    }

    /// Whether a call has an [`Argument`] for it.
    pub fn is_passed(&self) -> bool {
        self.computed.is_none() && !(self.mode == Mode::Out && self.is_returned())
    }
}

#[derive(Debug)]
pub enum Implementation {
    Native,
    Rust(RustFunction),
    /// Each call is a [`StatementKind::Command`].
    Command,
    Flow {
        body: Block,
        /// The variables that hold what is returned, then the returned parameters.
        outputs: Vec<VariableId>,
        /// Each variable that is [`Home::Passed`] or takes its argument as its own, with that argument.
        passed: Vec<(VariableId, VariableId)>,
    },
}

impl Plan {
    /// The first of `workflow`'s puppets and steps that needs a compiler of its own.
    pub fn first_native<'a>(&self, workflow: &'a ir::Workflow) -> Option<&'a ir::Name> {
        let programs = self.puppets.iter().filter(|puppet| {
            matches!(puppet.body, PuppetBody::Program { .. }) && puppet.function.is_none()
        });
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

impl Routine {
    pub fn is_flow(&self) -> bool {
        self.body().is_some()
    }

    pub fn body(&self) -> Option<&Block> {
        if let Implementation::Flow { body, .. } = &self.implementation { Some(body) } else { None }
    }

    /// Whether it takes its parameter number `index` as its own, or borrows it.
    pub fn passing(&self, index: usize) -> Passing {
        match &self.implementation {
            Implementation::Rust(function) if function.passing[index] == Passing::Value => {
                Passing::Value
            }
            Implementation::Flow { passed, .. }
                if self.parameters[index].mode == Mode::In
                    && passed
                        .iter()
                        .any(|(_, argument)| *argument == self.parameters[index].variable) =>
            {
                Passing::Value
            }
            _ => Passing::Reference,
        }
    }

    /// The types of what a call gets back: the results, then the returned parameters.
    pub fn outputs(&self) -> impl Iterator<Item = &Type> {
        let returned = self.parameters.iter().filter(|parameter| parameter.is_returned());
        self.returns.iter().map(|(_, ty)| ty).chain(returned.map(|parameter| &parameter.ty))
    }
}
