//! What statements reach, and so which loops can leave their rank and how many ranks they need.

use super::capture::Ensemble;
use super::cost::Costs;
use super::expr::{Expr, ExprKind};
use super::ids::{ParamId, PuppetId, RoutineId, SlotId};
use super::routine::Routine;
use super::statement::{Block, Each, Resume, StatementKind};
use super::variable::Storage;
use super::{Group, Plan, traits};
use crate::diagnostic::Span;
use std::collections::BTreeSet;

/// All that some statements use, themselves or through flows.
#[derive(Default)]
pub struct Reachable {
    pub routines: BTreeSet<RoutineId>,
    pub puppets: BTreeSet<PuppetId>,
    /// The params on which their results depend.
    pub params: BTreeSet<ParamId>,
    /// The shared names that statements read.
    pub slots: BTreeSet<SlotId>,
    pub has_fan: bool,
}

impl Plan {
    pub fn reachable(&self, block: &Block) -> Reachable {
        let (mut reached, mut pending) = (Reachable::default(), vec![block]);
        while let Some(block) = pending.pop() {
            block.walk(&mut |statement| {
                let mut exprs = statement.exprs();
                match &statement.kind {
                    StatementKind::Call { routine, .. }
                    | StatementKind::Command { routine, .. }
                        if reached.routines.insert(*routine) =>
                    {
                        let routine = &self.routines[*routine];
                        pending.extend(routine.body());
                        exprs.extend(routine.parameters.iter().flat_map(|parameter| {
                            parameter.length.iter().chain(&parameter.computed)
                        }));
                    }
                    StatementKind::Resume(Resume { puppet, .. })
                    | StatementKind::RunPure { puppet, .. } => _ = reached.puppets.insert(*puppet),
                    StatementKind::Each(each) => reached.has_fan |= each.is_fan,
                    _ => {}
                }
                let mut visit = |expr: &Expr, is_timeout: bool| match (
                    &expr.kind,
                    expr.variable().map(|variable| self.variables[variable].storage),
                ) {
                    (&ExprKind::Substitution(param, _), _) | (_, Some(Storage::Param(param))) => {
                        reached.params.extend((!is_timeout).then_some(param))
                    }
                    (_, Some(Storage::Shared(slot))) => _ = reached.slots.insert(slot),
                    _ => {}
                };
                for expr in exprs {
                    expr.walk(&mut |inner| visit(inner, statement.is_timeout(expr)));
                }
            });
        }
        reached
    }

    fn costs<'a>(&'a self, reached: &'a Reachable) -> impl Iterator<Item = &'a Costs> {
        let steps = reached.routines.iter().map(|&routine| &self.routines[routine].cost);
        steps
            .chain(reached.puppets.iter().map(|&puppet| &self.puppets[puppet].cost))
            .filter(|cost| !cost.is_empty())
    }

    /// The cost of running each of the steps and puppets once.
    pub fn total_cost(&self, reached: &Reachable) -> Costs {
        let sum = |total: Costs, cost: Costs| total.iter().zip(cost).map(|(a, b)| a + b).collect();
        self.costs(reached).cloned().reduce(sum).unwrap_or_default()
    }

    /// Whether the items of `each` can go to other ranks whole. If its steps may not all run on the
    /// same machines, each call is placed by itself.
    pub fn moves_items(&self, each: &Each) -> bool {
        let is_uniform = || {
            let reached = self.reachable(&each.body);
            let total = self.total_cost(&reached);
            let is_alike =
                |cost: &Costs| cost.iter().zip(&total).all(|(a, b)| a.is_finite() == b.is_finite());
            let uncosted = reached
                .routines
                .iter()
                .map(|&id| &self.routines[id])
                .any(|step| !step.is_flow() && step.cost.is_empty());
            let can_be_placed = reached.puppets.is_empty() && !each.spread.is_tied;
            !can_be_placed
                || self.costs(&reached).all(is_alike)
                    && !(uncosted && total.contains(&f64::INFINITY))
        };
        // A `for` that calls nothing is as fast as the copying of its arrays.
        let mut is_of_use = each.is_fan;
        each.body.walk(&mut |statement| {
            use StatementKind::*;
            is_of_use |=
                matches!(statement.kind, Call { .. } | Command { .. } | Resume(_) | RunPure { .. })
        });
        self.runs_once()
            && is_of_use
            && each.spread.cargo.is_ok()
            && (self.machines.is_empty() || is_uniform())
    }

    /// Whether it has `run`, and no groups.
    pub fn runs_once(&self) -> bool {
        matches!(&self.groups[..], [only] if only.name.is_empty())
    }

    /// The bodies of its groups and flows.
    pub fn bodies(&self) -> impl Iterator<Item = &Block> {
        self.groups
            .iter()
            .map(|group| &group.body)
            .chain(self.routines.iter().filter_map(Routine::body))
    }

    /// Every ensemble, with its place.
    pub fn ensembles(&self) -> Vec<(&Each, &Ensemble, Span)> {
        let mut found = Vec::new();
        for body in self.bodies() {
            body.walk(&mut |statement| {
                if let StatementKind::Each(each) = &statement.kind {
                    found.extend(
                        each.ensemble.iter().map(|ensemble| (&**each, ensemble, statement.span)),
                    );
                }
            });
        }
        found
    }

    /// The puppets that ensembles use.
    pub fn members(&self) -> BTreeSet<PuppetId> {
        self.ensembles().iter().flat_map(|(each, ..)| self.reachable(&each.body).puppets).collect()
    }

    /// The most ranks that an ensemble asks for with a number, and where.
    pub fn widest_ensemble(&self) -> Option<(u64, Span)> {
        let width = |(_, ensemble, span): (_, &Ensemble, Span)| match ensemble.widths.kind {
            ExprKind::Int { value, .. } => Some((value.try_into().ok()?, span)),
            _ => None,
        };
        self.ensembles().into_iter().filter_map(width).max()
    }

    /// The fewest ranks that it runs on, as far as that is known before it does.
    pub fn least_ranks(&self) -> u64 {
        let widest = self.widest_ensemble().map_or(1, |(width, _)| width);
        let has_ensemble = |group: &Group| traits::of(self, &group.body.statements).has_ensemble;
        // Groups with no size share the ranks evenly.
        let open: Vec<_> = self.groups.iter().filter(|group| group.ranks.is_none()).collect();
        let share = if open.iter().copied().any(has_ensemble) { widest } else { 1 };
        self.groups.iter().map(|group| group.ranks.unwrap_or(share)).sum()
    }
}
