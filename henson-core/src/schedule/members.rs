//! Refuses an ensemble whose items would lack state that a step outside them has, or leave some for one.

use crate::diagnostic::{Diagnostic, Span};
use crate::plan::*;
use std::collections::{BTreeMap, BTreeSet};

pub fn check(plan: &Plan) -> Vec<Diagnostic> {
    let outside = steps_outside_ensembles(plan);
    let mut errors = Vec::new();
    for (each, ensemble, span) in plan.ensembles() {
        // Every rank of a group runs the statements before the fan, so each has their state.
        if ensemble.isolate == Some(false) && !plan.runs_once() {
            continue;
        }
        let inside = plan.reached(&each.body).routines;
        let pairs = inside.iter().flat_map(|inner| outside.iter().map(move |outer| (inner, outer)));
        let clash = |(&inner, (&outer, &call)): (&RoutineId, (&RoutineId, &Span))| {
            let [inner, outer] = [inner, outer].map(|id| &plan.routines[id].name);
            let state = plan.facts.shared_state(inner, outer)?;
            let message = format!(
                "step `{inner}` in this ensemble shares {state} with step `{outer}` outside it, but each item has its own"
            );
            let help = format!(
                "call `{outer}` inside the fan, or pass the value as a parameter; `trust = true` says that a step's libraries keep none"
            );
            Some(Diagnostic::new(span, message).related(call, "the call outside").help(help))
        };
        errors.extend(pairs.into_iter().find_map(clash));
    }
    errors
}

/// Each step that runs in the job's own processes, with one of its calls.
fn steps_outside_ensembles(plan: &Plan) -> BTreeMap<RoutineId, Span> {
    let (mut steps, mut flows) = (BTreeMap::new(), BTreeSet::new());
    let mut pending: Vec<_> = plan.groups.iter().map(|group| &group.body).collect();
    while let Some(block) = pending.pop() {
        for statement in &block.statements {
            match &statement.kind {
                StatementKind::Each(each) if each.ensemble.is_some() => {}
                StatementKind::Call { routine, .. } => match plan.routines[*routine].body() {
                    Some(body) => pending.extend(flows.insert(*routine).then_some(body)),
                    None => drop(steps.entry(*routine).or_insert(statement.span)),
                },
                _ => pending.extend(statement.blocks()),
            }
        }
    }
    steps
}
