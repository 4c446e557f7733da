//! Effects and their kin, inherited through blocks and calls.

use crate::Facts;
use crate::diagnostic::Diagnostic;
use crate::ir::Mode;
use crate::plan::timing::{Runner, Traits};
use crate::plan::*;
use crate::types::Effect;
use petgraph::algo::tarjan_scc;
use petgraph::graphmap::DiGraphMap;

impl Traits {
    fn with(self, other: Traits) -> Traits {
        Traits {
            effect: self.effect.max(other.effect),
            is_pinned: self.is_pinned || other.is_pinned,
            is_collective: self.is_collective || other.is_collective,
            is_heavy: self.is_heavy || other.is_heavy,
            is_guard: self.is_guard || other.is_guard,
            is_recursive: self.is_recursive || other.is_recursive,
            is_resident: self.is_resident || other.is_resident,
            is_tied: self.is_tied || other.is_tied,
            has_ensemble: self.has_ensemble || other.has_ensemble,
        }
    }

    /// Who runs it, if global steps are `relaxed` and may overlap, or not.
    pub(super) fn runner(self, relaxed: bool) -> Runner {
        match self {
            _ if self.is_pinned || (self.effect == Effect::Global && !relaxed) => Runner::Owner,
            Traits { is_heavy: true, .. } => Runner::Anyone,
            _ => Runner::Finder,
        }
    }
}

/// The traits of a statement itself, without its blocks.
pub fn own(plan: &Plan, statement: &Statement) -> Traits {
    let heavy = Traits { is_heavy: true, ..Traits::default() };
    let pinned =
        Traits { effect: Effect::Global, is_pinned: true, is_tied: true, ..Traits::default() };
    match &statement.kind {
        StatementKind::Call { routine, .. } | StatementKind::Command { routine, .. } => {
            plan.routines[*routine].traits
        }
        StatementKind::Resume(resume) => {
            let is_collective = match plan.puppets[resume.puppet].body {
                PuppetBody::Program { .. } => false,
                PuppetBody::Timer { action, .. } => {
                    matches!(action, TimerAction::Compare { root: true, .. })
                }
                _ => true,
            };
            Traits { is_collective, ..pinned.with(heavy) }
        }
        StatementKind::Action { action, .. } => match action {
            Action::Lines => Traits { effect: Effect::Global, ..heavy },
            Action::Allreduce(_)
            | Action::Gather
            | Action::Broadcast
            | Action::Send { .. }
            | Action::Receive { .. } => Traits { is_collective: true, ..pinned.with(heavy) },
            _ => pinned,
        },
        StatementKind::Snapshot { .. } | StatementKind::Uses { .. } => pinned,
        StatementKind::Rust(rust) if rust.uses_mpi => pinned.with(heavy),
        StatementKind::Rust(rust) if rust.is_global => {
            Traits { effect: Effect::Global, is_resident: true, is_tied: true, ..heavy }
        }
        StatementKind::Each(each) if each.ensemble.is_some() => {
            Traits { is_collective: true, has_ensemble: true, ..pinned.with(heavy) }
        }
        StatementKind::RunPure { .. } => Traits { is_tied: true, ..heavy },
        StatementKind::While(_) | StatementKind::Each(_) | StatementKind::Pipe(_) => heavy,
        StatementKind::Fail(_) => Traits { is_guard: true, ..Traits::default() },
        _ => Traits::default(),
    }
}

pub fn of<'a>(plan: &Plan, statements: impl IntoIterator<Item = &'a Statement>) -> Traits {
    let mut traits = Traits::default();
    statements
        .into_iter()
        .for_each(|statement| statement.walk(&mut |inner| traits = traits.with(own(plan, inner))));
    traits
}

/// The first statement in `block` whose own traits pass `test`.
pub fn first<'a>(
    plan: &Plan,
    block: &'a Block,
    test: impl Fn(Traits) -> bool,
) -> Option<&'a Statement> {
    let mut found = None;
    block.walk(&mut |statement| {
        found =
            found.or((!statement.is_internal && test(own(plan, statement))).then_some(statement))
    });
    found
}

/// Gives each routine its traits: a step's are declared, and a flow's are those of what it calls.
pub fn infer(plan: &mut Plan, facts: &Facts) -> Vec<Diagnostic> {
    let mut calls = DiGraphMap::<RoutineId, ()>::new();
    for (caller, routine) in plan.routines.iter().enumerate() {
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
    let mut errors = Vec::new();
    // Callees come first; flows that call each other share their traits.
    for cycle in tarjan_scc(&calls) {
        let is_recursive = cycle.len() > 1 || calls.contains_edge(cycle[0], cycle[0]);
        let statements = cycle
            .iter()
            .filter_map(|&id| plan.routines[id].body())
            .flat_map(|body| &body.statements);
        let mut inner =
            of(plan, statements).with(Traits { is_heavy: true, is_recursive, ..Traits::default() });
        if cycle.iter().any(|&id| {
            plan.routines[id].declared.is_some_and(|(effect, _)| effect == Effect::Global)
        }) {
            inner.effect = Effect::Global;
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
            let is_pinned = inner.is_pinned || facts.mpi_steps.contains(&routine.name);
            let effect = if inner.is_pinned {
                Effect::Global
            } else {
                routine.declared.map_or(inferred, |(effect, _)| effect)
            };
            let is_resident = inner.is_resident || facts.resident_steps.contains(&routine.name);
            let routine = &mut plan.routines[id];
            // A flow's `fail` is its own business, as a step's `Err` is.
            routine.traits = Traits { effect, is_pinned, is_resident, is_guard: false, ..inner };
            routine.traits.is_tied |= !routine.is_flow() && !routine.travels();
        }
    }
    errors
}
