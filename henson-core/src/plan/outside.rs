//! State that a step in an ensemble shares with one outside it, which a fresh process would lack.

use super::Plan;
use super::ids::RoutineId;
use super::statement::{Block, Each, StatementKind};
use super::traits;
use crate::diagnostic::{Diagnostic, Span};
use std::collections::{BTreeMap, BTreeSet};

pub struct SharedState<'a> {
    inner: &'a str,
    outer: &'a str,
    part: &'a str,
    /// Where the outer step is called.
    call: Span,
}

impl std::fmt::Display for SharedState<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let Self { inner, outer, part, .. } = self;
        write!(f, "step `{inner}` shares {part} with step `{outer}` outside the fan")
    }
}

impl SharedState<'_> {
    pub fn remedy(&self) -> String {
        format!("call `{}` inside the fan, or pass the value as a parameter", self.outer)
    }

    /// The error for the ensemble at `span`, whose items cannot stay in that process for this `reason`.
    pub fn refusal(&self, span: Span, reason: &str) -> Diagnostic {
        Diagnostic::new(
            span,
            format!("{self}, but its items need processes of their own, since {reason}"),
        )
        .related(self.call, "the call outside")
        .help(self.remedy() + "; `trust = true` says that a step's libraries keep no state")
    }
}

impl Plan {
    pub fn state_from_outside(&self, each: &Each) -> Option<SharedState<'_>> {
        let mut inside = self.reachable(&each.body).routines;
        inside.retain(|&id| self.facts.state.contains_key(&self.routines[id].name));
        let outside = if inside.is_empty() { BTreeMap::new() } else { self.steps_around(each) };
        let pairs = inside.iter().flat_map(|inner| outside.iter().map(move |outer| (inner, outer)));
        pairs.into_iter().find_map(|(&inner, (&outer, &call))| {
            let [inner, outer] = [inner, outer].map(|id| self.routines[id].name.as_str());
            let [ours, theirs] = [self.facts.state.get(inner)?, self.facts.state.get(outer)?];
            Some(SharedState { inner, outer, part: ours.passed_between(theirs)?, call })
        })
    }

    /// Each step that may run in the process that runs the ensemble `each`, with one of its calls.
    fn steps_around(&self, each: &Each) -> BTreeMap<RoutineId, Span> {
        let (mut steps, mut flows) = (BTreeMap::new(), BTreeSet::new());
        let mut pending: Vec<&Block> = self.groups.iter().map(|group| &group.body).collect();
        while let Some(block) = pending.pop() {
            for statement in &block.statements {
                match &statement.kind {
                    StatementKind::Each(other)
                        if other.ensemble.is_some()
                            && (std::ptr::eq(&**other, each)
                                || !traits::of(self, &other.body.statements).has_ensemble) => {}
                    StatementKind::Call { routine, .. } => match self.routines[*routine].body() {
                        Some(body) => pending.extend(flows.insert(*routine).then_some(body)),
                        None => drop(steps.entry(*routine).or_insert(statement.span)),
                    },
                    _ => pending.extend(statement.blocks()),
                }
            }
        }
        steps
    }
}
