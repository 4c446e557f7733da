//! Finds state that a step in an ensemble shares with a step outside it. A fresh process would
//! lack that state, so the items must stay in the process that has it.

use crate::Facts;
use crate::analysis::Effects;
use crate::diagnostic::Span;
use crate::plan::*;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Clone, Copy, Debug)]
pub struct SharedState {
    pub state: StateId,
    /// The step inside the ensemble.
    pub inner: RoutineId,
    /// The step outside it, and one of its calls.
    pub outer: RoutineId,
    pub outer_call: Span,
}

/// The first such state for the ensemble with the id `ensemble`, which reaches the routines
/// `inside`.
pub fn find(
    plan: &Plan,
    effects: &Effects,
    facts: &Facts,
    ensemble: StatementId,
    inside: &BTreeSet<RoutineId>,
) -> Option<SharedState> {
    let state_of = |step: RoutineId| facts.state.get(&plan.routines[step].name);
    let mut outside = None;
    inside.iter().find_map(|&inner| {
        let ours = state_of(inner)?;
        let outside = outside.get_or_insert_with(|| steps_outside(plan, effects, ensemble));
        outside.iter().find_map(|(&outer, &outer_call)| {
            let name = ours.passed_between(state_of(outer)?)?;
            let state = effects.states.ids().find(|&state| effects.states[state] == name)?;
            Some(SharedState { state, inner, outer, outer_call })
        })
    })
}

/// Each step that may run in the process that starts `ensemble`, with one of its calls.
fn steps_outside(
    plan: &Plan,
    effects: &Effects,
    ensemble: StatementId,
) -> BTreeMap<RoutineId, Span> {
    let mut steps = BTreeMap::new();
    let mut seen_flows = BTreeSet::new();
    let mut pending: Vec<&Block> = plan.groups.iter().map(|group| &group.body).collect();
    while let Some(block) = pending.pop() {
        for statement in &block.statements {
            // The steps of other ensembles run elsewhere, unless one of those may contain this one.
            if let Some(other) = statement.ensemble()
                && (statement.id == ensemble || !effects.of(&other.body.statements).has_ensemble)
            {
                continue;
            }
            match statement.kind {
                StatementKind::Call { routine, .. } => match plan.routines[routine].body() {
                    Some(body) => pending.extend(seen_flows.insert(routine).then_some(body)),
                    None => _ = steps.entry(routine).or_insert(statement.span),
                },
                _ => pending.extend(statement.blocks()),
            }
        }
    }
    steps
}
