//! The traits of steps and flows, worked out over their calls.

use crate::Facts;
use crate::diagnostic::Diagnostic;
use crate::ir::Mode;
use crate::plan::timing::EffectSummary;
use crate::plan::traits::{self, first, of};
use crate::plan::*;
use crate::types::Effect;
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeMap;

/// Gives each routine its traits: a step's are declared, and a flow's are those of what it calls.
pub fn infer(plan: &mut Plan, facts: &Facts) -> Vec<Diagnostic> {
    let mut calls = DiGraphMap::<RoutineId, ()>::new();
    for (caller, routine) in plan.routines.entries() {
        calls.add_node(caller);
        routine.body().into_iter().for_each(|body| {
            body.walk(&mut |statement| {
                if let StatementKind::Call { routine, .. }
                | StatementKind::Command { routine, .. } = statement.kind
                {
                    calls.add_edge(caller, routine, ());
                }
            });
        });
    }
    let (mut errors, mut numbers) = (Vec::new(), BTreeMap::new());
    // Callees come first; flows that call each other share their traits.
    for cycle in kosaraju_scc(&calls) {
        let is_recursive = cycle.len() > 1 || calls.contains_edge(cycle[0], cycle[0]);
        let statements = cycle
            .iter()
            .filter_map(|&id| plan.routines[id].body())
            .flat_map(|body| &body.statements);
        let mut inner = of(plan, statements).with(EffectSummary {
            is_heavy: true,
            is_recursive,
            ..EffectSummary::default()
        });
        if cycle.iter().any(|&id| {
            plan.routines[id].declared.is_some_and(|(effect, _)| effect == Effect::Global)
        }) {
            inner.effect = Effect::Global;
        }
        let mut states = BTreeMap::new();
        for body in cycle.iter().filter_map(|&id| plan.routines[id].body()) {
            body.walk(&mut |statement| {
                for (part, changes) in traits::states(plan, statement) {
                    *states.entry(part).or_default() |= changes;
                }
            });
        }
        for id in cycle {
            let routine = &plan.routines[id];
            let changes_inputs =
                routine.parameters.iter().any(|parameter| parameter.mode == Mode::InOut);
            let inferred = match inner.effect {
                _ if routine.body().is_none() => {
                    routine.declared.map_or(Effect::Global, |(effect, _)| effect)
                }
                Effect::Global => Effect::Global,
                _ if changes_inputs => Effect::Local,
                _ => Effect::Pure,
            };
            if let (Some((declared @ (Effect::Pure | Effect::Local), span)), Some(body)) =
                (routine.declared, routine.body())
                && let Some(global) = first(plan, body, |traits| traits.effect == Effect::Global)
                    .filter(|_| !routine.is_trusted)
            {
                let error = Diagnostic::new(
                    span,
                    format!(
                        "`{}` is declared {}, but it has a global effect",
                        routine.name,
                        declared.name()
                    ),
                );
                errors.push(
                    error
                        .related(global.span, "this is global")
                        .help("remove the `effect`, or set `trust = true`"),
                );
            }
            let own = facts.state.get(&routine.name);
            let sets_up = own.is_some_and(|own| own.sets_up);
            let needs_main_thread = sets_up || own.is_some_and(|own| own.is_bound_to_thread);
            let is_pinned =
                inner.is_pinned || needs_main_thread || facts.mpi_steps.contains(&routine.name);
            let effect = if inner.is_pinned {
                Effect::Global
            } else {
                routine.declared.map_or(inferred, |(effect, _)| effect)
            };
            let is_resident = inner.is_resident || own.is_some();
            let routine = &mut plan.routines[id];
            routine.states = states.clone();
            // Object code does not tell a read from a write. A trusted step's calls may overlap.
            for part in own.into_iter().flat_map(|own| own.parts.keys()) {
                let number = *numbers.entry(part).or_insert_with(|| plan.states.push(part.clone()));
                routine.states.insert(number, !routine.is_trusted);
            }
            // A flow's `fail` is its own business, as a step's `Err` is.
            routine.traits =
                EffectSummary { effect, is_pinned, is_resident, is_guard: false, ..inner };
            routine.traits.sets_up |= sets_up;
            routine.traits.is_tied |= !routine.is_flow() && !routine.travels();
        }
    }
    errors
}
