//! What is known of the whole workflow, and the errors so far.

use super::state::Body;
use crate::diagnostic::{Diagnostic, MOST_SHOWN, Span};
use crate::ir;
use crate::plan::*;
use crate::types::Type;
use std::collections::{BTreeSet, HashMap};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Callable {
    /// By its place in the IR.
    Puppet(usize),
    Routine(RoutineId),
    /// Its declaration has an error.
    Broken,
}

/// What each group is known to send to each other.
pub type Sent = HashMap<(String, String), Vec<(String, Type)>>;

pub struct Checker<'a> {
    pub workflow: &'a ir::Workflow,
    pub plan: Plan,
    pub errors: Vec<Diagnostic>,
    pub callables: HashMap<&'a str, Callable>,
    pub params: HashMap<String, ParamId>,
    pub slots: HashMap<String, SlotId>,
    /// By the puppet's place in the IR and, if it is built in, the group that uses it.
    pub instances: HashMap<(usize, Option<usize>), PuppetId>,
    /// For each flow, the puppets that it resumes.
    pub resumed_by_flows: Vec<BTreeSet<usize>>,
    /// Whether `run` or a flow holds an ensemble.
    pub has_ensemble: bool,
    /// Whether a puppet's declaration has an error, so that it may save any name.
    pub has_broken_puppet: bool,
    pub sent: Sent,
    /// A group was checked before all that is sent to it was known.
    pub is_stale: bool,
    /// Where each channel is first sent on.
    pub sends: HashMap<ChannelId, Span>,
    pub receives: Vec<Receipt>,
    /// The group, flow or signature that is being checked.
    pub body: Body,
}

impl<'a> Checker<'a> {
    pub fn new(workflow: &'a ir::Workflow, sent: Sent) -> Self {
        Self {
            workflow,
            plan: Plan { name: workflow.name.value.clone(), ..Plan::default() },
            errors: Vec::new(),
            callables: HashMap::new(),
            params: HashMap::new(),
            slots: HashMap::new(),
            instances: HashMap::new(),

            resumed_by_flows: Vec::new(),
            has_ensemble: false,
            has_broken_puppet: false,
            sent,
            is_stale: false,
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

    /// As [`Diagnostic::suggest`]. That is slow, so it ends where errors are no longer shown.
    pub fn suggest<'n>(
        &self,
        error: Diagnostic,
        typed: &str,
        known: impl IntoIterator<Item = &'n str>,
    ) -> Diagnostic {
        if self.errors.len() > MOST_SHOWN { error } else { error.suggest(typed, known) }
    }

    pub fn slot(&mut self, name: &str) -> SlotId {
        *self.slots.entry(name.into()).or_insert_with(|| self.plan.slots.push(name.into()))
    }
}

/// A `receive`, with the values that it lists.
pub struct Receipt {
    pub channel: ChannelId,
    pub wanted: Vec<(String, Type)>,
    pub span: Span,
}
