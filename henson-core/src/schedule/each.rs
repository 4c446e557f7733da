//! How the items of a `for` or a `fan` run: in order, on threads, or on other ranks.

use super::capture::{self, Capture, CaptureFailure};
use super::ensemble::EnsembleSchedule;
use super::overflow::caught_overflow;
use crate::Facts;
use crate::analysis::{Analysis, EffectSummary, ItemDependences, Need, Obstacle, Violation, needs};
use crate::plan::*;

#[derive(Debug)]
pub struct LoopSchedule {
    /// Why the items run in order, if they do.
    pub obstacle: Option<Obstacle>,
    /// The effects of the body.
    pub effects: EffectSummary,
    pub reductions: Vec<VariableId>,
    /// A reduction may overflow too late for the `choice` around it, and the loop is then undone
    /// and run again in order.
    pub is_repeatable: bool,
    /// The body as a task, or why it cannot be one.
    pub task: Result<LoopTask, CaptureFailure>,
    /// What is checked before any item of a fan starts.
    pub needs: Vec<Need>,
    pub ensemble: Option<EnsembleSchedule>,
}

/// A loop's body as a function of the values that it captures. Only then can another rank run its
/// items, or a journal record them.
#[derive(Debug)]
pub struct LoopTask {
    pub captures: Vec<Capture>,
    pub reachable: Reachable,
    /// The cost of running each of the reachable steps and puppets once.
    pub cost: Costs,
    pub placement: ItemPlacement,
}

/// Where the items of a loop that is no ensemble run, in a job that has several ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemPlacement {
    /// They stay on the rank that runs the loop.
    Local,
    AnyRank,
    /// Their steps may not all run on the same machines, so the items stay, and each call is placed
    /// by itself.
    ByStep,
}

impl LoopSchedule {
    /// The variables before `first_new` may have to be restored after a failure. A repeatable loop
    /// raises it, since the loop itself may be undone.
    pub(super) fn of(
        analysis: Analysis,
        facts: &Facts,
        (each, statement): (&Each, &Statement),
        first_new: &mut VariableId,
        violations: &mut Vec<Violation>,
    ) -> Self {
        let Analysis { plan, effects, .. } = analysis;
        let mut items = ItemDependences::of(analysis, each);
        violations.append(&mut items.violations);
        check_communication(analysis, each, statement, violations);
        if let (Some(claimed), None) = (each.claimed.first(), &each.inspector) {
            items.obstacle.get_or_insert(Obstacle::LateIndices(claimed.array));
        }

        let summary = effects.of(&each.body.statements);
        let overflow = caught_overflow(plan, &each.body, &items.reductions);
        let writes_through_pointer = items
            .accesses
            .values()
            .flatten()
            .any(|access| access.writes && access.variable.is_none());
        if let Some(variable) = overflow
            && (summary.is_global() || each.ensemble.is_some() || writes_through_pointer)
        {
            items.obstacle.get_or_insert(Obstacle::CaughtOverflow(variable));
        }
        let is_repeatable = overflow.is_some() && items.obstacle.is_none();
        if is_repeatable {
            *first_new = each.index.max(*first_new);
        }

        let captures = capture::captures(analysis, each, &items, *first_new);
        Self {
            obstacle: items.obstacle,
            effects: summary,
            reductions: items.reductions,
            is_repeatable,
            task: captures.map(|captures| LoopTask::of(plan, each, summary, captures)),
            needs: needs(plan, each),
            ensemble: EnsembleSchedule::of(plan, effects, facts, each, statement.id),
        }
    }

    pub(super) fn in_inspector() -> Self {
        Self {
            obstacle: Some(Obstacle::InInspector),
            effects: EffectSummary::default(),
            reductions: Vec::new(),
            is_repeatable: false,
            task: Err(CaptureFailure::InOrder(Obstacle::InInspector)),
            needs: Vec::new(),
            ensemble: None,
        }
    }
}

impl LoopTask {
    fn of(plan: &Plan, each: &Each, summary: EffectSummary, captures: Vec<Capture>) -> Self {
        let reachable = plan.reachable(&each.body);
        let sum = |total: Costs, cost: Costs| total.iter().zip(cost).map(|(a, b)| a + b).collect();
        let cost = plan.costs(&reachable).cloned().reduce(sum).unwrap_or_default();
        // A `for` that calls nothing takes no longer than sending its arrays would.
        let is_worth_sending = each.is_fan
            || each.body.any(|statement| {
                use StatementKind::*;
                matches!(statement.kind, Call { .. } | Command { .. } | Resume(_) | RunPure { .. })
            });
        let can_place_steps = reachable.puppets.is_empty() && !summary.is_bound_to_rank;
        let placement = if !plan.runs_once() || !is_worth_sending {
            ItemPlacement::Local
        } else if can_place_steps && !run_on_same_machines(plan, &reachable, &cost) {
            ItemPlacement::ByStep
        } else {
            ItemPlacement::AnyRank
        };

        Self { captures, reachable, cost, placement }
    }
}

/// Whether no reachable step may run on a machine where their `total` cost is infinite.
fn run_on_same_machines(plan: &Plan, reachable: &Reachable, total: &Costs) -> bool {
    let matches_total =
        |cost: &Costs| cost.iter().zip(total).all(|(own, all)| own.is_finite() == all.is_finite());
    let mut routines = reachable.routines.iter().map(|&id| &plan.routines[id]);
    let one_runs_anywhere = routines.any(|step| !step.is_flow() && step.cost.is_empty());
    plan.machines.is_empty()
        || plan.costs(reachable).all(matches_total)
            && !(one_runs_anywhere && total.contains(&f64::INFINITY))
}

/// Refuses the communication for which an item of this loop lacks the ranks.
fn check_communication(
    Analysis { plan, effects, .. }: Analysis,
    each: &Each,
    Statement { span, .. }: &Statement,
    violations: &mut Vec<Violation>,
) {
    let is_transfer = |statement: &Statement| match &statement.kind {
        StatementKind::Action { action, .. } => {
            matches!(action, Action::Send { .. } | Action::Receive { .. })
        }
        StatementKind::Resume(resume) => matches!(
            plan.puppets[resume.puppet].body,
            PuppetBody::Send { .. } | PuppetBody::Receive { .. }
        ),
        _ => false,
    };
    if each.ensemble.is_some() {
        each.body.walk(&mut |inner| {
            if is_transfer(inner) {
                violations
                    .push(Violation::TransferInEnsemble { ensemble: *span, transfer: inner.span });
            }
        });
    } else if each.is_fan
        && let Some(collective) = effects.first(&each.body, |summary| summary.is_collective)
    {
        violations.push(Violation::CollectiveInFan { fan: *span, collective: collective.span });
    }
}
