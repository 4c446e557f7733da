//! Which loops become tasks, and which calls of steps may go to another rank.
//!
//! Sending a single call away helps only if other work runs meanwhile, or if the step has a `cost`
//! that may favour another machine. So the placer follows what may run beside each statement.

use super::block::{Segment, Stretch, stretches};
use super::each::{ItemPlacement, LoopSchedule};
use crate::analysis::Effects;
use crate::plan::*;
use std::collections::{HashMap, HashSet};

#[derive(Debug, Default)]
pub struct Placement {
    /// The loops whose bodies are generated as tasks.
    pub tasks: HashMap<StatementId, TaskKind>,
    /// The calls and commands that may go to another rank by themselves.
    pub calls: HashSet<StatementId>,
    /// The steps that those call.
    pub called_steps: HashSet<RoutineId>,
    /// The steps that may run on another rank, in one of those calls or as part of an item.
    pub movable_steps: HashSet<RoutineId>,
    /// The puppets that may run on another rank as part of an item.
    pub movable_puppets: HashSet<PuppetId>,
    /// Whether any work may be sent to another rank.
    pub uses_other_ranks: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskKind {
    /// The items stay on their rank. The fan is a task so that a journal can record them.
    Local,
    /// Any rank may run an item.
    Movable,
    /// Each item gets ranks of its own.
    Ensemble,
}

/// What may run at the same time as a statement.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Concurrency {
    Nothing,
    /// Other statements may, unless it has a global effect.
    UnlessGlobal,
    /// Other statements may in any case, since the user has asked for the overlap.
    Always,
}

pub fn place(
    plan: &Plan,
    effects: &Effects,
    segments: &HashMap<BlockId, Vec<Segment>>,
    loops: &HashMap<StatementId, LoopSchedule>,
    has_mpi: bool,
) -> Placement {
    let mut placer =
        Placer { plan, effects, segments, loops, has_mpi, found: Placement::default() };
    for group in &plan.groups {
        placer.block(&group.body, Concurrency::Nothing);
    }
    // A flow has one body for all its callers, and any of them may run it beside other work.
    for body in plan.routines.iter().filter_map(Routine::body) {
        placer.block(body, Concurrency::UnlessGlobal);
    }
    placer.found
}

struct Placer<'a> {
    plan: &'a Plan,
    effects: &'a Effects,
    segments: &'a HashMap<BlockId, Vec<Segment>>,
    loops: &'a HashMap<StatementId, LoopSchedule>,
    has_mpi: bool,
    found: Placement,
}

impl Placer<'_> {
    fn block(&mut self, block: &Block, outer: Concurrency) {
        for stretch in stretches(block, &self.segments[&block.id]) {
            let (statements, concurrency) = match stretch {
                Stretch::InOrder(statements) => (statements, outer),
                Stretch::SideBySide(statements, _) => {
                    (statements, outer.max(Concurrency::UnlessGlobal))
                }
            };
            statements.iter().for_each(|statement| self.statement(statement, concurrency));
        }
    }

    fn statement(&mut self, statement: &Statement, outer: Concurrency) {
        let inner = match &statement.kind {
            StatementKind::Call { routine, .. } | StatementKind::Command { routine, .. } => {
                return self.call(statement.id, *routine, outer);
            }
            StatementKind::Each(each) => self.each(statement.id, each, outer),
            StatementKind::Pipe(_) | StatementKind::Parallel { .. } => Concurrency::Always,
            _ => outer,
        };
        statement.blocks().into_iter().for_each(|block| self.block(block, inner));
    }

    fn call(&mut self, call: StatementId, id: RoutineId, concurrency: Concurrency) {
        let routine = &self.plan.routines[id];
        let summary = self.effects.routines[id];
        let can_move = self.has_mpi
            && self.plan.runs_once()
            && !routine.is_flow()
            && !summary.is_bound_to_rank;
        let needed =
            if summary.is_global() { Concurrency::Always } else { Concurrency::UnlessGlobal };
        if can_move && (concurrency >= needed || !routine.cost.is_empty()) {
            self.found.calls.insert(call);
            self.found.called_steps.insert(id);
            self.found.movable_steps.insert(id);
            self.found.uses_other_ranks = true;
        }
    }

    /// Places the items of the loop `id`, and returns what may run beside a statement of its body.
    fn each(&mut self, id: StatementId, each: &Each, outer: Concurrency) -> Concurrency {
        let schedule = &self.loops[&id];
        if let Ok(task) = &schedule.task {
            let is_ensemble = each.ensemble.is_some();
            if is_ensemble || self.has_mpi && task.placement == ItemPlacement::AnyRank {
                let kind = if is_ensemble { TaskKind::Ensemble } else { TaskKind::Movable };
                self.found.tasks.insert(id, kind);
                self.found.movable_steps.extend(&task.reachable.routines);
                self.found.movable_puppets.extend(&task.reachable.puppets);
                self.found.uses_other_ranks |= self.has_mpi;
                // The items already keep the other ranks busy.
                return Concurrency::Nothing;
            } else if each.is_fan {
                self.found.tasks.insert(id, TaskKind::Local);
            }
        }
        match schedule.obstacle {
            Some(_) => outer,
            None if each.is_fan => Concurrency::Always,
            None => outer.max(Concurrency::UnlessGlobal),
        }
    }
}
