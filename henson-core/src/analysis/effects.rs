//! The effects of statements. A step declares its own, and a flow has those of all that it calls.

use super::violation::Violation;
use crate::Facts;
use crate::ir::Mode;
use crate::plan::*;
use crate::types::{Effect, Type};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::{BTreeMap, HashMap, HashSet};

/// What running a statement or a routine involves, including all that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EffectSummary {
    pub effect: Effect,
    /// It resumes a puppet, uses MPI or has thread-local state.
    pub needs_main_thread: bool,
    /// Every rank of the group must take part.
    pub is_collective: bool,
    /// It may take long enough to be worth a thread.
    pub is_heavy: bool,
    /// It contains a `fail`, which later statements may rely on as a guard.
    pub has_fail: bool,
    /// It calls a flow that calls itself.
    pub is_recursive: bool,
    /// It uses the state of its process, so another rank would give another result.
    pub uses_process_state: bool,
    /// It contains work that cannot be sent to another rank as a single call.
    pub is_bound_to_rank: bool,
    /// It contains an ensemble, beside which nothing runs.
    pub has_ensemble: bool,
    /// It changes what all later work must find, such as the working directory, so nothing runs
    /// beside it.
    pub sets_up_process: bool,
}

/// The thread that runs a statement which may overlap with others.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    /// The thread that finds it ready, since it is too light to hand over.
    Finder,
    /// Any thread of the pool.
    Anyone,
    /// The thread that runs the enclosing block.
    Owner,
}

impl EffectSummary {
    pub fn is_global(self) -> bool {
        self.effect == Effect::Global
    }

    /// The summary of running both.
    fn with(self, other: Self) -> Self {
        Self {
            effect: self.effect.max(other.effect),
            needs_main_thread: self.needs_main_thread || other.needs_main_thread,
            is_collective: self.is_collective || other.is_collective,
            is_heavy: self.is_heavy || other.is_heavy,
            has_fail: self.has_fail || other.has_fail,
            is_recursive: self.is_recursive || other.is_recursive,
            uses_process_state: self.uses_process_state || other.uses_process_state,
            is_bound_to_rank: self.is_bound_to_rank || other.is_bound_to_rank,
            has_ensemble: self.has_ensemble || other.has_ensemble,
            sets_up_process: self.sets_up_process || other.sets_up_process,
        }
    }

    /// Inside a `parallel` or a `pipe` the user has said that global steps may overlap, so the
    /// overlap `is_explicit`. Elsewhere they stay with the owner.
    pub(crate) fn runner(self, is_explicit: bool) -> Runner {
        if self.needs_main_thread || self.is_global() && !is_explicit {
            Runner::Owner
        } else if self.is_heavy {
            Runner::Anyone
        } else {
            Runner::Finder
        }
    }
}

/// The effects of every routine, from which those of any statement follow.
#[derive(Debug, Default)]
pub struct Effects {
    pub routines: IndexVec<RoutineId, EffectSummary>,
    /// The name of each part of a process's state that some step uses.
    pub states: IndexVec<StateId, String>,
    /// The states that each routine uses, each with whether the routine may change it.
    used_states: IndexVec<RoutineId, BTreeMap<StateId, bool>>,
    is_collective: IndexVec<PuppetId, bool>,
}

impl Effects {
    pub(crate) fn infer(plan: &Plan, facts: &Facts, violations: &mut Vec<Violation>) -> Self {
        let mut effects = Self {
            routines: plan.routines.ids().map(|_| EffectSummary::default()).collect(),
            states: IndexVec::default(),
            used_states: plan.routines.ids().map(|_| BTreeMap::new()).collect(),
            is_collective: plan.puppets.iter().map(is_collective).collect(),
        };
        let calls = call_graph(plan);
        let mut state_ids = HashMap::new();
        let run_together = commands_of_wide_items(plan);
        // The components come with callees first. Flows that call each other share one summary.
        for component in kosaraju_scc(&calls) {
            let is_recursive =
                component.len() > 1 || calls.contains_edge(component[0], component[0]);
            let (callees, used_states) = effects.of_bodies(plan, &component);
            let callees = EffectSummary { is_heavy: true, is_recursive, ..callees };
            for id in component {
                let routine = &plan.routines[id];
                violations.extend(effects.undeclared_global_effect(id, routine));
                // The ranks of an item meet at such a command, so all must come to it in one order.
                let needs_main_thread = callees.needs_main_thread || run_together.contains(&id);
                let callees = EffectSummary { needs_main_thread, ..callees };
                effects.routines[id] = summarize(routine, callees, facts);
                effects.used_states[id] = used_states.clone();
                for name in facts.state.get(&routine.name).iter().flat_map(|own| own.parts.keys()) {
                    let state =
                        *state_ids.entry(name).or_insert_with(|| effects.states.push(name.clone()));
                    // Object code does not tell a read from a write, so every use counts as a
                    // change unless the user trusts the step's calls to overlap.
                    effects.used_states[id].insert(state, !routine.is_trusted);
                }
            }
        }
        effects
    }

    /// The joint summary of the bodies of `routines`, and the states that those use.
    fn of_bodies(
        &self,
        plan: &Plan,
        routines: &[RoutineId],
    ) -> (EffectSummary, BTreeMap<StateId, bool>) {
        let mut summary = EffectSummary::default();
        let mut states = BTreeMap::new();
        for routine in routines.iter().map(|&id| &plan.routines[id]) {
            if let Some((Effect::Global, _)) = routine.declared {
                summary.effect = Effect::Global;
            }
            let Some(body) = routine.body() else { continue };
            summary = summary.with(self.of(&body.statements));
            body.walk(&mut |statement| {
                for (state, changes) in self.states_used_by(statement) {
                    *states.entry(state).or_default() |= changes;
                }
            });
        }
        (summary, states)
    }

    fn undeclared_global_effect(&self, flow: RoutineId, routine: &Routine) -> Option<Violation> {
        let declared = routine.declared.filter(|(effect, _)| *effect != Effect::Global)?;
        let body = routine.body().filter(|_| !routine.is_trusted)?;
        let statement = self.first(body, EffectSummary::is_global)?.span;
        Some(Violation::GlobalEffect { flow, declared, statement })
    }

    /// The summary of `statements` and of all in their blocks.
    pub fn of<'a>(&self, statements: impl IntoIterator<Item = &'a Statement>) -> EffectSummary {
        let mut summary = EffectSummary::default();
        for statement in statements {
            statement.walk(&mut |inner| summary = summary.with(self.own(inner)));
        }
        summary
    }

    /// The summary of a statement itself, without its blocks.
    pub fn own(&self, statement: &Statement) -> EffectSummary {
        let none = EffectSummary::default();
        let heavy = EffectSummary { is_heavy: true, ..none };
        let main_thread = EffectSummary {
            effect: Effect::Global,
            needs_main_thread: true,
            is_bound_to_rank: true,
            ..none
        };
        let collective = EffectSummary { is_collective: true, ..main_thread.with(heavy) };
        match &statement.kind {
            StatementKind::Call { routine, .. } | StatementKind::Command { routine, .. } => {
                self.routines[*routine]
            }
            StatementKind::Resume(resume) if self.is_collective[resume.puppet] => collective,
            StatementKind::Resume(_) => main_thread.with(heavy),
            StatementKind::Action { action, .. } => match action {
                Action::Table(table) if table.is_for_ensemble => collective,
                Action::Call(_) | Action::Table(_) => {
                    EffectSummary { effect: Effect::Global, ..heavy }
                }
                Action::Record(_) => none,
                // With no group or ensemble there is no team to leave, so any thread or rank can write.
                Action::Field(FieldAction::Write { is_only_rank: true, .. }) => {
                    EffectSummary { effect: Effect::Global, ..heavy }
                }
                _ if action.is_collective() => collective,
                _ => main_thread,
            },
            StatementKind::Snapshot { .. } | StatementKind::Uses { .. } => main_thread,
            StatementKind::Rust(rust) if rust.uses_mpi => main_thread.with(heavy),
            StatementKind::Rust(rust) if rust.is_global => EffectSummary {
                effect: Effect::Global,
                uses_process_state: true,
                is_bound_to_rank: true,
                ..heavy
            },
            StatementKind::Each(each) if each.ensemble.is_some() => {
                EffectSummary { has_ensemble: true, ..collective }
            }
            StatementKind::RunPure { .. } => EffectSummary { is_bound_to_rank: true, ..heavy },
            StatementKind::While(_) | StatementKind::Each(_) | StatementKind::Pipe(_) => heavy,
            StatementKind::Fail(_) => EffectSummary { has_fail: true, ..none },
            _ => none,
        }
    }

    /// The first of the user's statements in `block` whose own summary passes `test`.
    pub fn first<'a>(
        &self,
        block: &'a Block,
        test: impl Fn(EffectSummary) -> bool,
    ) -> Option<&'a Statement> {
        block.find_map(|statement| {
            (!statement.is_internal && test(self.own(statement))).then_some(statement)
        })
    }

    /// The states that a statement itself uses, each with whether the statement may change it.
    pub fn states_used_by(
        &self,
        statement: &Statement,
    ) -> impl Iterator<Item = (StateId, bool)> + use<'_> {
        let used = match statement.kind {
            StatementKind::Call { routine, .. } => Some(&self.used_states[routine]),
            _ => None,
        };
        used.into_iter().flatten().map(|(&state, &changes)| (state, changes))
    }
}

/// The summary of `routine`, given that of the `callees` in its body.
fn summarize(routine: &Routine, callees: EffectSummary, facts: &Facts) -> EffectSummary {
    let changes_inputs = routine.parameters.iter().any(|parameter| parameter.mode == Mode::InOut);
    let effect = match routine.declared {
        _ if callees.needs_main_thread => Effect::Global,
        Some((declared, _)) => declared,
        None if !routine.is_flow() || callees.is_global() => Effect::Global,
        None if changes_inputs => Effect::Local,
        None => Effect::Pure,
    };
    let state = facts.state.get(&routine.name);
    let needs_main_thread = callees.needs_main_thread
        || state.is_some_and(|state| state.sets_up || state.is_bound_to_thread)
        || facts.mpi_steps.contains(&routine.name);
    let uses_process_state = callees.uses_process_state || state.is_some();
    let can_be_sent =
        !needs_main_thread && !uses_process_state && routine.types().all(Type::travels);
    EffectSummary {
        effect,
        needs_main_thread,
        uses_process_state,
        // A `fail` in a flow guards only the rest of that flow. To the caller it is like a step's
        // error.
        has_fail: false,
        sets_up_process: callees.sets_up_process || state.is_some_and(|state| state.sets_up),
        is_bound_to_rank: if routine.is_flow() { callees.is_bound_to_rank } else { !can_be_sent },
        ..callees
    }
}

/// The commands that an item of an ensemble may run on several ranks.
fn commands_of_wide_items(plan: &Plan) -> HashSet<RoutineId> {
    let ensembles = plan.ensembles().into_iter().map(|(each, _)| each);
    let wide =
        ensembles.filter(|each| each.ensemble.as_ref().is_some_and(|own| !own.has_one_rank()));
    let routines = wide.flat_map(|each| plan.reachable(&each.body).routines);
    routines
        .filter(|&id| matches!(plan.routines[id].implementation, Implementation::Command))
        .collect()
}

fn call_graph(plan: &Plan) -> DiGraphMap<RoutineId, ()> {
    let mut calls = DiGraphMap::new();
    for (caller, routine) in plan.routines.entries() {
        calls.add_node(caller);
        let Some(body) = routine.body() else { continue };
        body.walk(&mut |statement| {
            if let StatementKind::Call { routine, .. } | StatementKind::Command { routine, .. } =
                statement.kind
            {
                calls.add_edge(caller, routine, ());
            }
        });
    }
    calls
}

fn is_collective(puppet: &Puppet) -> bool {
    match puppet.body {
        PuppetBody::Program { .. } | PuppetBody::Executable { .. } => false,
        PuppetBody::Timer { action, .. } => {
            matches!(action, TimerAction::Compare { root: true, .. })
        }
        PuppetBody::Send { .. } | PuppetBody::Receive { .. } => true,
    }
}
