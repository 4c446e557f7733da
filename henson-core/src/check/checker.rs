//! What is known of the whole workflow, and the errors so far.

use super::command_line::Builtin;
use super::state::Body;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::*;
use crate::types::Type;
use std::collections::HashMap;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callable {
    /// By its place in the IR.
    Puppet(usize),
    Routine(RoutineId),
    /// Its declaration has an error.
    Broken,
}

pub struct Checker<'a> {
    pub workflow: &'a ir::Workflow,
    pub plan: Plan,
    pub errors: Vec<Diagnostic>,
    pub callables: HashMap<&'a str, Callable>,
    /// By their places in the plan.
    pub params: HashMap<String, usize>,
    pub slots: HashMap<String, SlotId>,
    /// By the puppet's place in the IR and, if it is built in, the group that uses it.
    pub instances: HashMap<(usize, Option<usize>), PuppetId>,
    /// The parsed command lines of built-in puppets.
    pub builtins: HashMap<usize, Option<Builtin>>,
    /// The channels as the last round left them.
    pub known_channels: Vec<Channel>,
    /// Where each channel is first sent on.
    pub sends: HashMap<ChannelId, Span>,
    pub receives: Vec<Receipt>,
    /// The group, flow or signature that is being checked.
    pub body: Body,
}

impl<'a> Checker<'a> {
    pub fn new(workflow: &'a ir::Workflow, known_channels: Vec<Channel>) -> Self {
        Self {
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
        }
    }

    pub fn report<T>(&mut self, error: Diagnostic) -> Option<T> {
        self.errors.push(error);
        None
    }

    pub fn error<T>(&mut self, span: Span, message: impl Into<String>) -> Option<T> {
        self.report(Diagnostic::new(span, message))
    }

    /// Reports an error unless `holds`.
    pub fn require(
        &mut self,
        holds: bool,
        span: Span,
        message: impl FnOnce() -> String,
    ) -> Option<()> {
        if holds { Some(()) } else { self.error(span, message()) }
    }

    pub fn slot(&mut self, name: &str) -> SlotId {
        *self.slots.entry(name.into()).or_insert_with(|| {
            self.plan.slots.push(name.into());
            self.plan.slots.len() - 1
        })
    }
}

/// A `receive`, with the values that it lists.
pub struct Receipt {
    pub channel: ChannelId,
    pub wanted: Vec<(String, Type)>,
    pub span: Span,
}
