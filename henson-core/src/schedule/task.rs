//! What the body of a `for` or a `fan` takes from outside, if all of that can travel.

use super::access::{Access, Accesses, Extent, Resource};
use super::scheduler::Scheduler;
use super::sharing::{Sharing, sharing};
use crate::diagnostic::{Diagnostic, Span};
use crate::plan::timing::Obstacle;
use crate::plan::{traits, *};
use crate::types::Type;
use std::collections::{BTreeMap, HashSet};

/// Past this many different sections, the whole array travels.
const MAX_SECTIONS: usize = 16;

impl Scheduler<'_> {
    /// The cargo of `each`, whose body makes `accesses`; or why it stays where it is.
    pub(super) fn cargo(
        &self,
        each: &Each,
        accesses: &Accesses,
        index: Option<VariableId>,
    ) -> Result<Vec<Capture>, String> {
        let plan = &*self.plan;
        match &each.spread.obstacle {
            None => {}
            Some(Obstacle::Pinned(what)) => {
                return Err(format!(
                    "{what} stays on the main thread; `ranks` would give each item fresh puppets on ranks of its own"
                ));
            }
            Some(obstacle) => return Err(plan.show_obstacle(obstacle)),
        }
        if let Some(resident) = traits::first(plan, &each.body, |traits| traits.is_resident)
            .filter(|_| each.ensemble.is_none())
        {
            return Err(format!("{} uses the state of its process", plan.show_culprit(resident)));
        }
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        for access in accesses
            .iter()
            .filter(|(resource, _)| **resource != Resource::Memory)
            .flat_map(|(_, accesses)| accesses)
        {
            access
                .variable
                .into_iter()
                .for_each(|variable| uses.entry(variable).or_default().push(access));
        }
        uses.retain(|&variable, _| match plan.variables[variable].storage {
            Storage::Shared(_) => each.ensemble.is_none(),
            storage => !matches!(storage, Storage::Param(_)),
        });
        let in_rust = used_by_rust(&each.body);
        uses.into_iter()
            .map(|(variable, uses)| self.carried(each, variable, &uses, index, &in_rust))
            .collect()
    }

    fn carried(
        &self,
        each: &Each,
        variable: VariableId,
        uses: &[&Access],
        index: Option<VariableId>,
        in_rust: &HashSet<VariableId>,
    ) -> Result<Capture, String> {
        let (Variable { ty, storage, .. }, name) =
            (&self.plan.variables[variable], self.plan.show_variable(variable));
        let is_written = uses.iter().any(|access| access.writes);
        let form = match self.bounds(uses, index) {
            _ if each.spread.reductions.contains(&variable) => CaptureMode::Reduced,
            Some(bounds)
                if ty.element().is_some() && matches!(sharing(uses, index), Sharing::Apart) =>
            {
                CaptureMode::Sliced {
                    bounds,
                    is_measured: uses.iter().any(|access| matches!(access.extent, Extent::Length)),
                }
            }
            _ => CaptureMode::Whole,
        };
        let is_written = is_written && !matches!(form, CaptureMode::Reduced);
        let is_plain_fan = each.ensemble.is_none();
        Err(match storage {
            _ if ty.is_inferred() => format!("only rustc knows the type of `{name}`"),
            _ if !ty.travels() => {
                format!("`{name}` is `{ty}`, which means nothing to another process")
            }
            Storage::Snapshot(_) if !is_plain_fan => {
                format!("`{name}` is a pipe's copy of a puppet's value")
            }
            Storage::Shared(_) | Storage::Snapshot(_)
                if uses.iter().all(|access| access.is_conditional) =>
            {
                format!("`{name}` may not have been saved")
            }
            Storage::Local if ty.scalar().is_none() && in_rust.contains(&variable) => {
                format!("Rust in place uses `{name}`")
            }
            _ if is_written && is_plain_fan && self.newer > variable => {
                format!("a `choice` may have to undo its changes to `{name}`")
            }
            _ if is_written
                && is_plain_fan
                && matches!(form, CaptureMode::Whole)
                && ty.element() == Some(&Type::Str) =>
            {
                format!("which strings of `{name}` an item writes is not plain")
            }
            _ => {
                return Ok(Capture {
                    variable,
                    value: Expr::new(ExprKind::Variable(variable), ty.clone()),
                    is_written,
                    form,
                });
            }
        })
    }

    /// The ends of every section that `uses` reach, if each is monotone in the index.
    fn bounds(&self, uses: &[&Access], index: Option<VariableId>) -> Option<Vec<[Expr; 2]>> {
        let mut found = Vec::new();
        for access in uses {
            let ends = match &access.extent {
                Extent::Length => continue,
                Extent::Section(bounds) => bounds.monotone(index?, self.plan)?,
                _ => return None,
            };
            if !found.contains(&ends) {
                found.push(ends);
            }
            if found.len() > MAX_SECTIONS {
                return None;
            }
        }
        Some(found)
    }

    pub(super) fn check_ensemble(&mut self, each: &Each, span: Span) {
        if let Err(reason) = &each.spread.cargo {
            self.errors.push(Diagnostic::new(
                span,
                format!("the items of this ensemble cannot go to ranks of their own: {reason}"),
            ));
        }
        each.body.walk(&mut |statement| {
            let is_transfer = match &statement.kind {
                StatementKind::Action { action, .. } => {
                    matches!(action, Action::Send { .. } | Action::Receive { .. })
                }
                StatementKind::Resume(resume) => matches!(
                    self.plan.puppets[resume.puppet].body,
                    PuppetBody::Send { .. } | PuppetBody::Receive { .. }
                ),
                _ => false,
            };
            if is_transfer {
                let error = Diagnostic::new(
                    statement.span,
                    "a whole group sends and receives, so an item of an ensemble cannot",
                );
                self.errors.push(
                    error
                        .related(span, "in this ensemble")
                        .help("collect the results in an array, and send that after the fan"),
                );
            }
        });
    }
}

/// The variables that Rust in place gets as they are, whose type a task would change from a `Vec` to a slice.
fn used_by_rust(body: &Block) -> HashSet<VariableId> {
    let mut found = HashSet::new();
    body.walk(&mut |statement| {
        if let StatementKind::Rust(rust) = &statement.kind {
            found.extend(rust.uses.iter().filter_map(|(value, _)| value.variable()));
        }
        for expr in statement.exprs() {
            expr.walk(&mut |expr| {
                if let ExprKind::Apply(Operation::Rust { .. }, operands) = &expr.kind {
                    found.extend(operands.iter().filter_map(Expr::variable));
                }
            });
        }
    });
    found
}
