//! Whether the items of a `for` or a `fan` are independent.

use super::access::{Access, Extent, Resource};
use super::bounds::Bounds;
use super::prover::Origin;
use super::scheduler::Scheduler;
use super::sharing::{Sharing, section, sharing};
use crate::diagnostic::{Diagnostic, Span};
use crate::plan::timing::{EffectSummary, Obstacle};
use crate::plan::{traits, *};
use crate::types::Effect;

impl Scheduler<'_> {
    pub(super) fn each(&mut self, each: &mut Each, span: Span) {
        // A body that sets the index itself says nothing by it.
        let index = Some(each.index)
            .filter(|index| matches!(self.history.get(index), Some(Origin::Counts(_))));
        let accesses = self.outer_accesses(&[&each.body], &each.body.declares, index).remove(0);
        let mut spread = Spread { obstacle: self.effect_obstacle(each, span), ..Spread::default() };
        EffectSummary { is_recursive: spread.is_recursive, is_tied: spread.is_tied, .. } =
            traits::of(self.plan, &each.body.statements);
        let mut unproven = Vec::new();
        // Each item of an ensemble has puppets and shared names of its own.
        let is_shared = |resource: &Resource| {
            each.ensemble.is_none() || matches!(resource, Resource::Variable(_))
        };
        for (resource, accesses) in accesses.iter().filter(|(resource, _)| is_shared(resource)) {
            let accesses: Vec<_> = accesses.iter().collect();
            let Some(write) = accesses
                .iter()
                .find(|access| access.writes && (access.variable.is_some() || !each.is_fan))
            else {
                continue;
            };
            let Some(variable) = write.variable else {
                spread.obstacle.get_or_insert(Obstacle::Global(
                    "a step that may change what a `ptr` reaches".into(),
                ));
                continue;
            };
            let is_checked = each.is_fan
                && matches!(
                    self.plan.variables[variable].storage,
                    Storage::Local | Storage::Passed
                );
            match sharing(&accesses, index) {
                Sharing::Apart => {}
                Sharing::Reduction
                    if *resource == Resource::Variable(variable)
                        && self.plan.variables[variable].storage == Storage::Local =>
                {
                    spread.reductions.push(variable);
                }
                Sharing::Unproven if is_checked => match self.visible_clash(&accesses, each) {
                    Some(error) => self.errors.push(error),
                    None => unproven.push(variable),
                },
                _ if is_checked => self.errors.push(self.replaced(&accesses, variable)),
                _ => drop(spread.obstacle.get_or_insert(Obstacle::Carried(variable))),
            }
        }
        for (variable, span) in
            each.commutative.iter().filter(|(variable, _)| !spread.reductions.contains(variable))
        {
            let name = self.plan.show_variable(*variable);
            let error = Diagnostic::new(*span, format!("`{name}` is not a reduction of this loop"));
            self.errors.push(error.help(format!(
                "the loop may use it only as in `{name} += x` or `{name} = max({name}, x)`"
            )));
        }
        spread.catches_overflow = catches_overflow(&each.body, &spread.reductions);
        if spread.catches_overflow && spread.obstacle.is_none() {
            let is_changed = |access: &Access| access.writes && !access.is_reduction;
            // Keeping the elements that a fan writes would cost it its journal and other ranks.
            spread.is_repeatable = !each.is_fan
                || (traits::of(self.plan, &each.body.statements).effect != Effect::Global
                    && each.ensemble.is_none()
                    && !accesses.values().flatten().any(is_changed));
            if spread.is_repeatable {
                self.newer = self.newer.max(each.index);
            }
        }
        each.spread = spread;
        if !unproven.is_empty() {
            self.add_claims(each, &unproven);
        }
        each.spread.cargo = self.cargo(each, &accesses, index);
        if each.ensemble.is_some() {
            self.check_ensemble(each, span);
        }
    }

    fn effect_obstacle(&mut self, each: &Each, span: Span) -> Option<Obstacle> {
        if each.ensemble.is_some() {
            return None;
        }
        let plan = &*self.plan;
        if let Some(collective) =
            traits::first(plan, &each.body, |traits| traits.is_collective).filter(|_| each.is_fan)
        {
            let error = Diagnostic::new(
                collective.span,
                "each item of a plain fan has one rank, so it can hold no collective",
            );
            self.errors.push(
                error
                    .related(span, "in this fan")
                    .help("reduce into a variable, and combine that after the fan; or use `for`, or give the fan `ranks`"),
            );
        }
        let name = |statement| plan.show_culprit(statement);
        let global = traits::first(plan, &each.body, |traits| traits.effect == Effect::Global)
            .filter(|_| !each.is_fan);
        let pinned = || traits::first(plan, &each.body, |traits| traits.is_pinned);
        let mut stateful = None;
        each.body.walk(&mut |statement| {
            let changed = traits::states(plan, statement).find(|(_, changes)| *changes);
            stateful = stateful
                .take()
                .or_else(|| changed.map(|(part, _)| Obstacle::State(name(statement), part)));
        });
        let first = global.map(name).map(Obstacle::Global).or(stateful);
        first.or_else(|| pinned().map(name).map(Obstacle::Pinned))
    }

    fn replaced(&self, accesses: &[&Access], variable: VariableId) -> Diagnostic {
        let name = self.plan.show_variable(variable);
        let plain = accesses
            .iter()
            .filter(|access| !access.is_reduction)
            .max_by_key(|access| access.writes)
            .unwrap_or(&accesses[0]);
        match accesses.iter().find(|access| access.is_reduction) {
            Some(reduction) if !plain.writes => Diagnostic::new(plain.span, format!("this reads `{name}` while the fan's other items reduce into it"))
                .related(reduction.span, "reduced here")
                .help("use it after the fan, or use `for`"),
            _ => Diagnostic::new(plain.span, format!("the items of this fan all write `{name}`")).help(format!(
                "write an element of an array, or reduce as in `{name} += x`; a name that is first set inside the fan belongs to one item"
            )),
        }
    }

    /// An error, if any two items are sure to use the same element.
    fn visible_clash(&self, accesses: &[&Access], each: &Each) -> Option<Diagnostic> {
        let certain: Vec<_> = accesses
            .iter()
            .filter(|access| !access.is_conditional && !matches!(access.extent, Extent::Length))
            .take(64)
            .collect();
        let pairs = certain
            .iter()
            .filter(|access| access.writes)
            .flat_map(|write| certain.iter().map(move |other| (write, other)));
        let (write, other) =
            pairs.into_iter().find(|(write, other)| match (section(write), section(other)) {
                (Some(a), Some(b)) => {
                    a.is_exact
                        && b.is_exact
                        && [1, -1]
                            .into_iter()
                            .any(|step| overlap(a, b, each.index, step) == Some(true))
                }
                _ => true,
            })?;
        let name = self.plan.show_variable(write.variable?);
        let verb = if other.writes { "writes" } else { "reads" };
        let error = Diagnostic::new(
            write.span,
            format!("an item of this fan writes elements of `{name}` that another {verb}"),
        );
        let error = error.help("give each item elements of its own, or use `for`");
        Some(if other.span == write.span {
            error
        } else {
            error.related(other.span, format!("another item {verb} them here"))
        })
    }
}

/// Whether one of `reductions` takes an integer in an alternative of a `choice` other than its last.
fn catches_overflow(body: &Block, reductions: &[VariableId]) -> bool {
    let mut found = false;
    let mut note = |statement: &Statement| {
        found |= statement.reduction().is_some_and(|(variable, _)| reductions.contains(&variable))
            && statement.exprs()[0].ty.is_integer();
    };
    body.walk(&mut |statement| {
        if let StatementKind::Choice { alternatives, .. } = &statement.kind {
            alternatives.iter().rev().skip(1).for_each(|alternative| alternative.walk(&mut note));
        }
    });
    found
}

/// Whether `a` of one item overlaps `b` of the item `step` further on, if that is plain to see.
fn overlap(a: &Bounds, b: &Bounds, index: VariableId, step: i64) -> Option<bool> {
    let (start, end) = (b.low[0].shifted(index, step)?, b.high[0].shifted(index, step)?);
    if (&start, &end) == (&a.low[0], &a.high[0]) {
        return Some(start != end);
    }
    Some(a.high[0].minus(&start)?.value()? > 0 && end.minus(&a.low[0])?.value()? > 0)
}
