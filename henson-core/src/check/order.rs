//! Keeps operands in their order from left to right, though the calls among them are moved out.

use super::checker::{Callable, Checker};

use crate::builtins::Builtin;
use crate::ir;
use crate::ir::Mode;

use crate::plan::{Expr, ExprKind, Storage};
use std::collections::BTreeSet;

/// What the operands after one may do.
#[derive(Clone, Default)]
pub struct Later {
    calls: bool,
    /// They may change what is shared with puppets.
    resumes: bool,
    writes: BTreeSet<String>,
}

impl Checker<'_> {
    /// Checks expressions that are evaluated from left to right.
    pub(super) fn operands<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ir::Expr>,
    ) -> Option<Vec<Expr>> {
        let exprs: Vec<_> = exprs.into_iter().collect();
        let later = self.later_calls(&exprs);
        let checked = exprs
            .iter()
            .zip(later)
            .map(|(expr, later)| self.expr(expr).map(|value| self.before(value, &later)));
        checked.collect::<Vec<_>>().into_iter().collect()
    }

    pub(super) fn later_calls(&self, exprs: &[&ir::Expr]) -> Vec<Later> {
        let mut later = vec![Later::default(); exprs.len()];
        for index in (1..exprs.len()).rev() {
            later[index - 1] = later[index].clone();
            exprs[index].walk(&mut |expr| self.note_call(expr, &mut later[index - 1]));
        }
        later
    }

    /// Evaluates now those of `values` that a call in the format string's `placeholder` could change.
    pub(super) fn before_placeholder(&mut self, values: &mut [Expr], placeholder: &ir::Expr) {
        let mut later = Later::default();
        self.note_changes(placeholder, &mut later);
        if later.resumes || !later.writes.is_empty() {
            values.iter_mut().for_each(|value| *value = self.before(value.clone(), &later));
        }
    }

    /// Notes only what the calls in `expr` may change.
    fn note_changes(&self, expr: &ir::Expr, later: &mut Later) {
        let calls = later.calls;
        expr.walk(&mut |expr| self.note_call(expr, later));
        later.calls = calls;
    }

    fn note_call(&self, expr: &ir::Expr, later: &mut Later) {
        expr.placeholders().for_each(|value| self.note_changes(value, later));
        if let ir::ExprKind::Rust(code) = &expr.value {
            let changed = code.uses.iter().filter(|(_, usage)| *usage >= ir::Usage::MayChange);
            later.writes.extend(changed.filter_map(|(value, _)| value.name()).map(String::from));
            later.calls |= code.is_global;
        }
        let is_variable =
            |name: &str| self.body.scopes.iter().any(|scope| scope.names.contains_key(name));
        let Some((name, arguments)) = expr
            .callee()
            .filter(|(name, arguments)| arguments.is_some() || !is_variable(&name.value))
        else {
            return;
        };
        match self.callables.get(name.value.as_str()) {
            Some(&Callable::Routine(routine))
                if let Some(routine) = self.plan.routines.get(routine) =>
            {
                later.resumes |= routine.is_flow();
                let formals =
                    || routine.parameters.iter().filter(|parameter| parameter.computed.is_none());
                let omits = arguments.is_none_or(|given| given.len() != formals().count());
                let passed = formals().filter(|formal| !(omits && formal.may_be_omitted()));
                for (index, formal) in
                    passed.enumerate().filter(|(_, formal)| formal.mode != Mode::In)
                {
                    let written = arguments
                        .map_or(Some(formal.name.as_str()), |given| root(given.get(index)?));
                    later.writes.extend(written.map(String::from));
                }
            }
            Some(&Callable::Puppet(puppet)) => {
                later.resumes = true;
                later.writes.extend(
                    self.workflow.puppets[puppet]
                        .writes
                        .iter()
                        .flatten()
                        .map(|typed| typed.name.value.clone()),
                );
            }
            None if name.value == Builtin::Proceed.name() => later.resumes = true,
            None if !Builtin::named(&name.value).is_some_and(Builtin::is_action) => return,
            _ => {}
        }
        later.calls = true;
    }

    /// `value`, evaluated now if a call that comes `later` could change it, or print before it fails.
    pub(super) fn before(&mut self, value: Expr, later: &Later) -> Expr {
        let mut asks = false;
        value.walk(&mut |expr| asks |= matches!(expr.kind, ExprKind::Puppet(..)));
        let may_change = asks && later.resumes
            || value.variables().into_iter().map(|variable| &self.plan.variables[variable]).any(
                |variable| {
                    later.writes.contains(&variable.name)
                        || (later.resumes
                            && matches!(
                                variable.storage,
                                Storage::Shared(_) | Storage::Snapshot(_)
                            ))
                },
            );
        let may_fail = value.ty.scalar().is_some() && value.variable().is_none();
        if may_change || (later.calls && may_fail) { self.spill(value) } else { value }
    }
}

/// The variable of a place.
fn root(place: &ir::Expr) -> Option<&str> {
    if let ir::ExprKind::Index(array, _) = &place.value { root(array) } else { place.name() }
}
