//! What statements use, directly or through the flows that they call, and the ranks that this
//! takes.

use super::cost::Costs;
use super::expr::{Expr, ExprKind};
use super::ids::{BlockId, ParamId, PuppetId, RoutineId, SlotId, VariableId};
use super::puppet::PuppetBody;
use super::statement::{Block, Each, Resume, Statement, StatementKind};
use super::variable::Storage;
use super::{Group, Plan};
use crate::diagnostic::Span;
use std::collections::{BTreeSet, HashSet};

/// All that a block uses, directly or through flows.
#[derive(Debug, Default)]
pub struct Reachable {
    pub routines: BTreeSet<RoutineId>,
    pub puppets: BTreeSet<PuppetId>,
    /// The params on which its results depend. One that only sets a `timeout` is not among them.
    pub params: BTreeSet<ParamId>,
    /// The shared names that its statements read.
    pub slots: BTreeSet<SlotId>,
    pub has_fan: bool,
}

impl Plan {
    pub fn reachable(&self, block: &Block) -> Reachable {
        let mut found = Reachable::default();
        let mut pending = vec![block];
        while let Some(block) = pending.pop() {
            block.walk(&mut |statement| {
                let mut exprs = statement.exprs();
                match &statement.kind {
                    StatementKind::Call { routine, .. }
                    | StatementKind::Command { routine, .. }
                        if found.routines.insert(*routine) =>
                    {
                        let routine = &self.routines[*routine];
                        pending.extend(routine.body());
                        exprs.extend(
                            routine.parameters.iter().flat_map(|parameter| parameter.exprs()),
                        );
                    }
                    StatementKind::Resume(Resume { puppet, .. })
                    | StatementKind::RunPure { puppet, .. } => _ = found.puppets.insert(*puppet),
                    StatementKind::Each(each) => found.has_fan |= each.is_fan,
                    _ => {}
                }
                let mut visit = |expr: &Expr, is_timeout: bool| {
                    let storage = expr.variable().map(|variable| self.variables[variable].storage);
                    match (&expr.kind, storage) {
                        (&ExprKind::Substitution(param, _), _)
                        | (_, Some(Storage::Param(param)))
                            if !is_timeout =>
                        {
                            found.params.insert(param);
                        }
                        (_, Some(Storage::Shared(slot))) => _ = found.slots.insert(slot),
                        _ => {}
                    }
                };
                for expr in exprs {
                    expr.walk(&mut |inner| visit(inner, statement.is_timeout(expr)));
                }
            });
        }
        found
    }

    /// The first answer of `test` for a statement in `block`, or else in a flow that it reaches.
    pub fn find_reachable<'a, T>(
        &'a self,
        block: &'a Block,
        test: impl Fn(&'a Statement) -> Option<T>,
    ) -> Option<T> {
        let routines = self.reachable(block).routines;
        let flows = routines.into_iter().filter_map(|id| self.routines[id].body());
        [block].into_iter().chain(flows).find_map(|block| block.find_map(&test))
    }

    /// The bodies of the flows that some `choice` calls, directly or through other flows.
    pub fn flows_in_choices(&self) -> HashSet<BlockId> {
        let mut pending = Vec::new();
        for body in self.bodies() {
            body.walk(&mut |statement| {
                if matches!(statement.kind, StatementKind::Choice { .. }) {
                    pending.extend(statement.blocks());
                }
            });
        }
        let mut found = HashSet::new();
        while let Some(block) = pending.pop() {
            block.walk(&mut |statement| {
                if let StatementKind::Call { routine, .. } = statement.kind {
                    let body = self.routines[routine].body();
                    pending.extend(body.filter(|body| found.insert(body.id)));
                }
            });
        }
        found
    }

    /// Whether one of `blocks` resumes a puppet that is a program, directly or through flows.
    pub fn resumes_program(&self, blocks: &[Block]) -> bool {
        let is_program = |statement: &Statement| {
            matches!(&statement.kind, StatementKind::Resume(resume)
                if matches!(self.puppets[resume.puppet].body, PuppetBody::Program { .. }))
        };
        let test = |statement| is_program(statement).then_some(());
        blocks.iter().any(|block| self.find_reachable(block, test).is_some())
    }

    /// The puppets that are resumed, somewhere, with a variable other than a param in their command
    /// line.
    pub fn puppets_with_varying_arguments(&self) -> HashSet<PuppetId> {
        let is_param = |id: VariableId| matches!(self.variables[id].storage, Storage::Param(_));
        let mut found = HashSet::new();
        for body in self.bodies() {
            body.walk(&mut |statement| {
                if let StatementKind::Resume(resume) = &statement.kind
                    && !resume.launch.variables().all(is_param)
                {
                    found.insert(resume.puppet);
                }
            });
        }
        found
    }

    /// The `cost` of each reachable step and puppet that has one.
    pub fn costs<'a>(&'a self, reachable: &'a Reachable) -> impl Iterator<Item = &'a Costs> {
        let steps = reachable.routines.iter().map(|&routine| &self.routines[routine].cost);
        let puppets = reachable.puppets.iter().map(|&puppet| &self.puppets[puppet].cost);
        steps.chain(puppets).filter(|cost| !cost.is_empty())
    }

    /// Every fan with `ranks`, and the statement that it is.
    pub fn ensembles(&self) -> Vec<(&Each, &Statement)> {
        let mut found = Vec::new();
        for body in self.bodies() {
            body.walk(&mut |statement| {
                found.extend(statement.ensemble().map(|each| (each, statement)));
            });
        }
        found
    }

    /// The puppets that ensembles use.
    pub fn members(&self) -> BTreeSet<PuppetId> {
        self.ensembles().iter().flat_map(|(each, _)| self.reachable(&each.body).puppets).collect()
    }

    /// The largest literal `ranks` of any ensemble, and where that ensemble is.
    pub fn widest_ensemble(&self) -> Option<(u64, Span)> {
        let width =
            |(each, statement): (&Each, &Statement)| match each.ensemble.as_ref()?.rank_counts.kind
            {
                ExprKind::Int { value, .. } => Some((value.try_into().ok()?, statement.span)),
                _ => None,
            };
        self.ensembles().into_iter().filter_map(width).max()
    }

    /// The fewest ranks that the workflow runs on, as far as that is known before it runs.
    pub fn least_ranks(&self) -> u64 {
        let widest = self.widest_ensemble().map_or(1, |(width, _)| width);
        let has_ensemble =
            |group: &Group| self.find_reachable(&group.body, Statement::ensemble).is_some();
        // Groups with no size get equal shares, so all need what the most demanding one does.
        let size = |group: &Group| group.ranks.or(group.per_node);
        let mut open = self.groups.iter().filter(|group| size(group).is_none());
        let share = if open.any(has_ensemble) { widest } else { 1 };
        self.groups.iter().map(|group| size(group).unwrap_or(share)).sum()
    }

    /// Whether the workflow cannot run on one rank.
    pub fn needs_mpi(&self) -> bool {
        self.least_ranks() > 1
    }
}
