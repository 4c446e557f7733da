//! Resolves names, checks types, and lowers the IR to a plan that is not yet scheduled.
//!
//! Errors are gathered. What an error leaves unknown gives no further errors: a function that
//! returns `None` has reported why.

mod block;
mod body;
pub(crate) mod builtin;
mod builtin_puppet;
mod call;
mod declarations;
mod ensemble;
mod expr;
mod format;
mod frame;
mod launch;
mod loops;
mod order;
mod parallel;
mod pipe;
mod puppet;
mod routine;
mod rust;
mod scope;
mod shared;
mod transfer;

use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::{Channel, ChannelId, Plan, PuppetId, RoutineId, SlotId};
use body::Body;
use std::collections::HashMap;

pub fn check(workflow: &ir::Workflow) -> (Plan, Vec<Diagnostic>) {
    // What `receive` binds has the types that another group sends, which that group may itself
    // have received. Each round starts with what the last has learnt.
    let mut known = Vec::new();
    for _ in 0..workflow.groups.len() {
        let checker = Checker::run(workflow, known.clone());
        if checker.plan.channels == known || checker.receives.is_empty() {
            return (checker.plan, checker.errors);
        }
        known = checker.plan.channels;
    }
    let checker = Checker::run(workflow, known);
    (checker.plan, checker.errors)
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Callable {
    /// By its place in the IR.
    Puppet(usize),
    Routine(RoutineId),
    /// Its declaration has an error.
    Broken,
}

struct Checker<'a> {
    workflow: &'a ir::Workflow,
    plan: Plan,
    errors: Vec<Diagnostic>,
    callables: HashMap<&'a str, Callable>,
    /// By their places in the plan.
    params: HashMap<String, usize>,
    slots: HashMap<String, SlotId>,
    /// By the puppet's place in the IR and, if it is built in, the group that uses it.
    instances: HashMap<(usize, Option<usize>), PuppetId>,
    /// The parsed command lines of built-in puppets.
    builtins: HashMap<usize, Option<builtin_puppet::Builtin>>,
    /// The channels as the last round left them.
    known_channels: Vec<Channel>,
    /// Where each channel is first sent on.
    sends: HashMap<ChannelId, Span>,
    receives: Vec<transfer::Receipt>,
    /// The group, flow or signature that is being checked.
    body: Body,
}

impl<'a> Checker<'a> {
    fn run(workflow: &'a ir::Workflow, known_channels: Vec<Channel>) -> Self {
        let mut checker = Checker {
            workflow,
            plan: Plan { name: workflow.name.value.clone(), ..Plan::default() },
            errors: Vec::new(),
            callables: HashMap::new(),
            params: HashMap::new(),
            slots: HashMap::new(),
            instances: HashMap::new(),
            builtins: HashMap::new(),
            known_channels,
            sends: HashMap::new(),
            receives: Vec::new(),
            body: Body::default(),
        };
        checker.declarations();
        checker.routines();
        checker.groups();
        checker.match_channels();
        checker
    }

    fn report<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.errors.push(error);
        None
    }

    fn error<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::new(span, message))
    }

    /// Reports an error unless `holds`.
    fn require(&mut self, holds: bool, span: Span, message: impl FnOnce() -> String) -> Option<()> {
        if holds { Some(()) } else { self.error(span, message()) }
    }

    fn slot(&mut self, name: &str) -> SlotId {
        *self.slots.entry(name.into()).or_insert_with(|| {
            self.plan.slots.push(name.into());
            self.plan.slots.len() - 1
        })
    }
}
