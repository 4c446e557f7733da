//! Variables: where each is visible, and where it certainly has a value.

use super::checker::{Callable, Checker};
use super::conversion::converted;
use super::state::Scope;
use crate::diagnostic::{Diagnostic, Span};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

impl Checker<'_> {
    pub(super) fn new_variable(&mut self, name: &str, ty: Type, storage: Storage) -> VariableId {
        let variable = self.plan.variables.push(Variable { name: name.into(), ty, storage });
        if matches!(storage, Storage::Local | Storage::Flag | Storage::Snapshot(_)) {
            self.scope().declares.push(variable);
        }
        variable
    }

    pub(super) fn scope(&mut self) -> &mut Scope {
        self.body.scopes.last_mut().expect("a body has a scope")
    }

    /// A new variable that `name` means from here on.
    pub(super) fn declare(&mut self, name: &str, ty: Type, storage: Storage) -> VariableId {
        let variable = self.new_variable(name, ty, storage);
        self.scope().names.insert(name.into(), variable);
        variable
    }

    pub(super) fn temporary(&mut self, ty: Type) -> VariableId {
        self.new_variable("", ty, Storage::Local)
    }

    /// Evaluates `value` now, and returns what reads it later.
    pub(super) fn spill(&mut self, value: Expr) -> Expr {
        if value.is_literal() {
            return value;
        }
        let temporary = self.temporary(value.ty.clone());
        self.emit(StatementKind::set(temporary, value));
        self.read(temporary)
    }

    pub(super) fn variable_expr(&self, variable: VariableId) -> Expr {
        Expr::new(ExprKind::Variable(variable), self.plan.variables[variable].ty.clone())
    }

    pub(super) fn read(&mut self, variable: VariableId) -> Expr {
        self.body.read.insert(variable);
        self.variable_expr(variable)
    }

    pub(super) fn mark_assigned(&mut self, variable: VariableId) {
        if self.body.assigned.insert(variable) {
            self.body.trail.push(variable);
        }
    }

    /// Runs `branch`, and takes back the variables that it was the first to set.
    pub(super) fn tentatively<T>(
        &mut self,
        branch: impl FnOnce(&mut Self) -> T,
    ) -> (T, HashSet<VariableId>) {
        let mark = self.body.trail.len();
        let result = branch(self);
        let set: HashSet<_> = self.body.trail.drain(mark..).collect();
        for variable in &set {
            self.body.assigned.remove(variable);
        }
        (result, set)
    }

    /// After branches of which one has run: what all of them set has a value. One that always fails is `None`.
    pub(super) fn join(&mut self, branches: Vec<Option<HashSet<VariableId>>>) {
        let common = branches.into_iter().flatten().reduce(|a, b| &a & &b);
        common.into_iter().flatten().for_each(|variable| self.mark_assigned(variable));
    }

    /// The variable that `name` means here, set or not. Params and shared names get theirs at first use.
    pub(super) fn find(&mut self, name: &str) -> Option<VariableId> {
        if let Some(found) = self.body.scopes.iter().rev().find_map(|scope| scope.names.get(name)) {
            return Some(*found);
        }
        let shared = self.body.shared.get(name).map(|shared| shared.ty.clone());
        let variable =
            match self.params.get(name).map(|&index| (index, &self.plan.params[index].role)) {
                Some((index, ParamRole::Declared { default, .. })) => {
                    let variable =
                        self.new_variable(name, default.ty.clone(), Storage::Param(index));
                    self.body.given.push(variable);
                    self.body.assigned.insert(variable);
                    variable
                }
                _ => self.shared_variable(name, shared??),
            };
        self.body.scopes[0].names.insert(name.into(), variable);
        Some(variable)
    }

    pub(super) fn has_value(&self, variable: VariableId) -> bool {
        let may_be_saved =
            self.body.puppet_has_run || self.body.scopes.len() > 1 || self.body.is_flow;
        self.body.assigned.contains(&variable)
            || (matches!(self.plan.variables[variable].storage, Storage::Shared(_)) && may_be_saved)
    }

    /// Reads the variable `name`.
    pub(super) fn lookup(&mut self, name: &str, span: Span) -> Option<Expr> {
        self.touch(name);
        let is_untyped = self.body.shared.get(name).is_some_and(|shared| shared.ty.is_none());
        match self.find(name) {
            Some(variable)
                if self.plan.variables[variable].ty != Type::Unknown
                    && self.has_value(variable) =>
            {
                Some(self.read(variable))
            }
            _ if is_untyped => {
                let error = Diagnostic::new(span, format!("the type of `{name}` is not declared"));
                self.report(error.help(format!(
                    "list it in the `writes` of the puppet that saves it, as in `{name}: [f64]`"
                )))
            }
            Some(variable) if self.plan.variables[variable].ty == Type::Unknown => None,
            Some(_) => {
                let error = Diagnostic::new(
                    span,
                    format!("`{name}` is used before it is certain to be set"),
                );
                self.report(error.help("set it first, on every path that leads here"))
            }
            None if self.callables.get(name) == Some(&Callable::Broken)
                || self.has_broken_puppet =>
            {
                None
            }
            None => {
                let error = self.unknown(name, span);
                self.report(error)
            }
        }
    }

    fn unknown(&self, name: &str, span: Span) -> Diagnostic {
        if let Some(&owner) = self.body.expired.get(name) {
            return Diagnostic::new(span, format!("`{name}` is not set here"))
                .related(owner, "it belongs to one item of this loop")
                .help(
                    "set it before the loop; results leave a loop through elements or a reduction",
                );
        }
        let mut error = Diagnostic::new(span, format!("`{name}` is used, but nothing has set it"));
        if !self.body.puppets.is_empty() {
            error = error.help(format!(
                "if a puppet saves it, list it in that puppet's `writes`, as in `{name}: i32` or `{name}: [f64]`"
            ));
        }

        let variables = self.body.scopes.iter().flat_map(|scope| scope.names.keys());
        let known =
            variables.chain(self.params.keys()).chain(self.body.shared.keys()).map(String::as_str);
        self.suggest(
            error,
            name,
            known.chain(self.callables.keys().copied()).chain(crate::builtins::VARIABLES),
        )
    }

    /// The variable that an assignment of a `ty` to `name` writes.
    pub(super) fn target(&mut self, name: &str, ty: &Type) -> VariableId {
        if let Some(shared) =
            self.body.shared.get_mut(name).filter(|shared| shared.ty.is_none() && ty.is_plain())
        {
            shared.ty = Some(ty.clone());
        }
        let found = self.find(name).filter(|&variable| {
            let Variable { ty: held, storage, .. } = &self.plan.variables[variable];
            let is_ours = self
                .body
                .scopes
                .last()
                .is_some_and(|scope| scope.names.get(name) == Some(&variable));
            // A variable of this item that another branch has set may be used again; an outer one that is not set is hidden.
            let is_alike = held == ty
                || held.is_float() && ty.is_number()
                || held.is_integer() && ty.is_integer();
            *storage != Storage::Local
                || self.has_value(variable)
                || self.body.outputs.contains(&variable)
                || (is_ours && is_alike)
        });
        let variable = match found {
            Some(variable) => self.private_in_pipe(name, variable),
            None => self.declare(name, ty.clone(), Storage::Local),
        };
        self.body.written.insert(variable);
        self.mark_assigned(variable);
        variable
    }

    /// Lets `names` count as set by a statement that has an error, so that their uses are no further errors.
    pub(super) fn set_unknown<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        for name in names {
            self.target(name, &Type::Unknown);
        }
    }

    /// `name = value`.
    pub(super) fn assign(&mut self, name: &str, value: Option<Expr>, span: Span) -> Option<()> {
        if name == "_" {
            return value.map(drop);
        }
        let variable = self.target(name, value.as_ref().map_or(&Type::Unknown, |value| &value.ty));
        let (value, ty) = (value?, self.plan.variables[variable].ty.clone());
        let value = converted(value, &ty).map_err(|(found, help)| {
            let error = Diagnostic::new(span, format!("`{name}` is `{ty}`, but this is {found}"));
            self.errors.push(Diagnostic {
                help: help
                    .map(|help| format!("{help}, or give `{name}` that type when it is first set")),
                ..error
            });
        });
        self.emit(StatementKind::set(variable, value.ok()?));
        Some(())
    }

    /// Runs `lower` with a scope for one item of the loop at hand, and returns that scope's variables.
    pub(super) fn item_scope<T>(
        &mut self,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> (T, Vec<VariableId>) {
        let owner = self.body.span;
        self.body.scopes.push(Scope::default());
        let (result, _) = self.tentatively(lower);
        let scope = self.body.scopes.pop().unwrap_or_default();
        self.body.expired.extend(scope.names.into_keys().map(|name| (name, owner)));
        (result, scope.declares)
    }
}
