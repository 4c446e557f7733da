//! Keeps operands in their order from left to right, although the calls among them are emitted
//! first.

use crate::builtins::Builtin;
use crate::check::body::BodyBuilder;
use crate::check::declarations::Callable;
use crate::ir::{self, Mode};
use crate::plan::{Expr, ExprKind, Routine, Storage, VariableId};
use std::collections::BTreeSet;

/// What the operands to the right of one may do.
#[derive(Clone, Default)]
pub struct LaterEffects {
    calls: bool,
    /// They may resume a puppet, and so change any shared value.
    resumes: bool,
    writes: BTreeSet<String>,
}

impl LaterEffects {
    /// For each of `exprs`, the effects of those after it.
    pub fn of_each(body: &BodyBuilder, exprs: &[&ir::Expr]) -> Vec<Self> {
        let mut later = vec![Self::default(); exprs.len()];
        for index in (1..exprs.len()).rev() {
            later[index - 1] = later[index].clone();
            exprs[index].walk(&mut |expr| later[index - 1].add_call(body, expr));
        }
        later
    }

    /// What the calls in a format string's `placeholder` may change.
    pub fn of_placeholder(body: &BodyBuilder, placeholder: &ir::Expr) -> Self {
        let mut later = Self::default();
        later.add_changes(body, placeholder);
        later
    }

    /// Whether they may change any value.
    pub fn changes_values(&self) -> bool {
        self.resumes || !self.writes.is_empty()
    }

    /// Evaluates `value` now if a later call could change it, or could print before it fails.
    pub fn protect(&self, body: &mut BodyBuilder, value: Expr) -> Expr {
        let mut queries_puppet = false;
        value.walk(&mut |expr| queries_puppet |= matches!(expr.kind, ExprKind::Puppet(..)));
        let is_changed = |variable: VariableId| {
            let variable = body.variable(variable);
            let is_shared = matches!(variable.storage, Storage::Shared(_) | Storage::Snapshot(_));
            self.writes.contains(&variable.name) || self.resumes && is_shared
        };
        let may_change =
            queries_puppet && self.resumes || value.variables().into_iter().any(is_changed);
        let may_fail = value.ty.scalar().is_some() && value.variable().is_none();
        if may_change || self.calls && may_fail { body.spill(value) } else { value }
    }

    /// Adds what the calls in `expr` may change, but not that there are calls.
    fn add_changes(&mut self, body: &BodyBuilder, expr: &ir::Expr) {
        let calls = self.calls;
        expr.walk(&mut |expr| self.add_call(body, expr));
        self.calls = calls;
    }

    fn add_call(&mut self, body: &BodyBuilder, expr: &ir::Expr) {
        expr.placeholders().for_each(|value| self.add_changes(body, value));
        if let ir::ExprKind::Rust(code) = &expr.value {
            let changed = code.uses.iter().filter(|(_, usage)| *usage >= ir::Usage::MayChange);
            self.writes.extend(changed.filter_map(|(value, _)| value.name()).map(String::from));
            self.calls |= code.is_global;
        }
        let Some((name, arguments)) = expr.callee() else { return };
        if arguments.is_none() && body.scopes.get(&name.value).is_some() {
            return;
        }
        match body.declarations.callable(&name.value) {
            // While signatures are checked, the later routines are not in the plan yet.
            Some(Callable::Routine(routine))
                if let Some(routine) = body.builder.plan.routines.get(routine) =>
            {
                self.add_routine(routine, arguments)
            }
            Some(Callable::Puppet(puppet)) => {
                let writes = body.declarations.puppet(puppet).writes.iter().flatten();
                self.writes.extend(writes.map(|typed| typed.name.value.clone()));
                self.resumes = true;
            }
            Some(_) => {}
            None => match Builtin::named(&name.value).filter(|builtin| builtin.is_action()) {
                Some(builtin) => self.resumes |= builtin == Builtin::Proceed,
                None => return,
            },
        }
        self.calls = true;
    }

    fn add_routine(&mut self, routine: &Routine, arguments: Option<&[ir::Expr]>) {
        self.resumes |= routine.is_flow();
        let formals = routine.parameters.iter().filter(|parameter| parameter.computed.is_none());
        let omits = arguments.is_none_or(|given| given.len() != formals.clone().count());
        let passed = formals.filter(|formal| !(omits && formal.may_be_omitted()));
        for (index, formal) in passed.enumerate().filter(|(_, formal)| formal.mode != Mode::In) {
            let written =
                arguments.map_or(Some(formal.name.as_str()), |given| root(given.get(index)?));
            self.writes.extend(written.map(String::from));
        }
    }
}

/// The variable that `place` is, or is a part of.
fn root(place: &ir::Expr) -> Option<&str> {
    if let ir::ExprKind::Index(array, _) = &place.value { root(array) } else { place.name() }
}
