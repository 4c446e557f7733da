//! Declares, finds, reads and assigns the variables of a body.

use super::builder::{BodyBuilder, BodyKind};
use crate::builtins;
use crate::check::declarations::Callable;
use crate::check::typing::converted;
use crate::diagnostic::{Diagnostic, Span};
use crate::plan::{Block, Expr, ExprKind, Operation, StatementKind, Storage, Variable, VariableId};
use crate::types::Type;
use std::collections::HashMap;

impl BodyBuilder<'_> {
    pub fn variable(&self, variable: VariableId) -> &Variable {
        &self.builder.plan.variables[variable]
    }

    /// Adds a variable that no name means yet.
    pub fn new_variable(&mut self, name: &str, ty: Type, storage: Storage) -> VariableId {
        let variable =
            self.builder.plan.variables.push(Variable { name: name.into(), ty, storage });
        if matches!(storage, Storage::Local | Storage::Snapshot(_)) {
            self.scopes.innermost().declares.push(variable);
        }
        variable
    }

    /// Adds a variable that `name` means from here on.
    pub fn declare(&mut self, name: &str, ty: Type, storage: Storage) -> VariableId {
        let variable = self.new_variable(name, ty, storage);
        self.scopes.innermost().names.insert(name.into(), variable);
        variable
    }

    /// As [`Self::declare`], for a variable that has a value from the start.
    pub fn define(&mut self, name: &str, ty: Type, storage: Storage) -> VariableId {
        let variable = self.declare(name, ty, storage);
        self.scopes.mark_assigned(variable);
        variable
    }

    pub fn temporary(&mut self, ty: Type) -> VariableId {
        self.new_variable("", ty, Storage::Local)
    }

    /// Adds a flag that lives as long as one pass of the loop at `level`.
    pub fn new_flag(&mut self, name: &str, level: usize) -> VariableId {
        let flag = self.new_variable(name, Type::BOOL, Storage::Flag);
        self.scopes.at(level).declares.push(flag);
        flag
    }

    /// Adds a variable for the value that puppets load and save as `name`.
    pub fn shared_variable(&mut self, name: &str, ty: Type) -> VariableId {
        let storage = Storage::Shared(self.builder.slot(name));
        self.new_variable(name, ty, storage)
    }

    /// Declares a pipe item's own copy of the shared `name`.
    pub fn snapshot(&mut self, name: &str) -> VariableId {
        let ty = self.shared.type_of(name).unwrap_or(Type::Unknown);
        let storage = Storage::Snapshot(self.builder.slot(name));
        self.define(name, ty, storage)
    }

    /// An expression for `variable`, which does not count as a read.
    pub fn variable_expr(&self, variable: VariableId) -> Expr {
        Expr::new(ExprKind::Variable(variable), self.variable(variable).ty.clone())
    }

    pub fn read(&mut self, variable: VariableId) -> Expr {
        self.scopes.read.insert(variable);
        self.variable_expr(variable)
    }

    /// Gives `value` the shape of `ty`, if it is an array in a slot that is declared flat. A slot keeps
    /// the shape that it was saved with, so this is checked at run time.
    pub fn with_saved_shape(&self, value: Expr, ty: &Type) -> Expr {
        let is_slot = value.variable().is_some_and(|own| self.variable(own).storage.is_slot());
        match (&value.ty, ty) {
            (Type::Array(own), Type::Shaped(wanted, _)) if is_slot && own == wanted => {
                Expr::apply(Operation::Reshape, [value], ty.clone())
            }
            _ => value,
        }
    }

    /// Evaluates `value` now, and returns an expression that reads the result later.
    pub fn spill(&mut self, value: Expr) -> Expr {
        if value.is_literal() {
            return value;
        }
        let temporary = self.temporary(value.ty.clone());
        self.code.emit(StatementKind::set(temporary, value));
        self.read(temporary)
    }

    /// The variable that `name` means here, set or not. Params and shared names get theirs at first
    /// use.
    pub fn find(&mut self, name: &str) -> Option<VariableId> {
        if let Some(found) = self.scopes.get(name) {
            return Some(found);
        }
        let variable = match self.builder.declared_param(name) {
            Some((param, default)) => {
                let variable = self.new_variable(name, default.ty.clone(), Storage::Param(param));
                self.scopes.add_input(variable);
                variable
            }
            None => self.shared_variable(name, self.shared.type_of(name)?),
        };
        self.scopes.at(0).names.insert(name.into(), variable);
        Some(variable)
    }

    /// As [`Self::find`], if the variable has a value here.
    pub fn find_set(&mut self, name: &str) -> Option<VariableId> {
        self.find(name).filter(|&variable| self.has_value(variable))
    }

    /// A shared name counts as set wherever a puppet may have saved it. The runtime checks that one
    /// has.
    fn has_value(&self, variable: VariableId) -> bool {
        let may_be_saved =
            self.puppet_has_run || self.scopes.is_in_loop() || self.kind == BodyKind::Flow;
        self.scopes.is_assigned(variable)
            || may_be_saved && matches!(self.variable(variable).storage, Storage::Shared(_))
    }

    /// Records a use of `name`, if it is shared, for the pipes around here.
    pub fn use_shared(&mut self, name: &str) {
        if self.shared.contains(name) {
            self.frames.use_in_pipes(name);
        }
    }

    /// Reads the variable `name`.
    pub fn lookup(&mut self, name: &str, span: Span) -> Option<Expr> {
        self.use_shared(name);
        let found = self.find(name);
        let typed = found.filter(|&variable| self.variable(variable).ty != Type::Unknown);
        if let Some(variable) = typed.filter(|&variable| self.has_value(variable)) {
            return Some(self.read(variable));
        }
        if self.shared.get(name).is_some_and(|shared| shared.ty.is_none()) {
            let error = Diagnostic::new(span, format!("the type of `{name}` is not declared"));
            let help = format!(
                "list it in the `writes` of the puppet that saves it, as in `{name}: [f64]`"
            );
            return self.errors.report(error.help(help));
        }
        if found.is_none() {
            return self.undefined(name, span);
        }
        // A variable with no type was set by a statement that has an error already.
        typed?;
        let error =
            Diagnostic::new(span, format!("`{name}` is used before it is certain to be set"));
        self.errors.report(error.help("set it first, on every path that leads here"))
    }

    fn undefined<T>(&self, name: &str, span: Span) -> Option<T> {
        if self.declarations.callable(name) == Some(Callable::Broken)
            || self.declarations.has_broken_puppet
        {
            return None;
        }
        if let Some(owner) = self.scopes.expired_in(name) {
            let error = Diagnostic::new(span, format!("`{name}` is not set here"))
                .related(owner, "it belongs to one item of this loop")
                .help(
                    "set it before the loop; results leave a loop through elements or a reduction",
                );
            return self.errors.report(error);
        }
        let mut error = Diagnostic::new(span, format!("`{name}` is used, but nothing has set it"));
        if !self.puppets.is_empty() {
            error = error.help(format!("if a puppet saves it, list it in that puppet's `writes`, as in `{name}: i32` or `{name}: [f64]`"));
        }
        let params = self.builder.plan.params.iter().map(|param| param.name.as_str());
        let known = self
            .scopes
            .names()
            .chain(params)
            .chain(self.shared.names())
            .chain(self.declarations.callable_names())
            .chain(builtins::VARIABLES);
        self.errors.misspelt(error, name, known)
    }

    /// The variable that an assignment of a `ty` to `name` writes. It is declared if need be.
    pub fn target(&mut self, name: &str, ty: &Type) -> VariableId {
        self.shared.infer(name, ty);
        let variable = match self.find(name).filter(|&found| self.is_reassigned(name, found, ty)) {
            // In a pipe, a shared name that an item sets before any use belongs to that item.
            Some(found)
                if matches!(self.variable(found).storage, Storage::Shared(_))
                    && !self.scopes.is_assigned(found)
                    && self.frames.may_be_private(name) =>
            {
                self.snapshot(name)
            }
            Some(found) => found,
            None => self.declare(name, ty.clone(), Storage::Local),
        };
        self.scopes.written.insert(variable);
        self.scopes.mark_assigned(variable);
        variable
    }

    /// Whether an assignment of a `ty` writes `variable`, and does not shadow it. A local that has
    /// no value here is shadowed, unless another branch in this scope has given it a similar type.
    fn is_reassigned(&mut self, name: &str, variable: VariableId, ty: &Type) -> bool {
        let is_in_this_scope = self.scopes.innermost().names.get(name) == Some(&variable);
        let Variable { ty: held, storage, .. } = self.variable(variable);
        let is_similar =
            held == ty || held.is_float() && ty.is_number() || held.is_integer() && ty.is_integer();
        *storage != Storage::Local
            || self.has_value(variable)
            || self.scopes.outputs.contains(&variable)
            || is_in_this_scope && is_similar
    }

    /// Counts `names` as set by a statement that has an error, so that their uses give no more.
    pub fn set_unknown<'n>(&mut self, names: impl Iterator<Item = &'n str>) {
        for name in names {
            self.target(name, &Type::Unknown);
        }
    }

    /// Emits `name = value`. The value is `None` if it has an error.
    pub fn assign(&mut self, name: &str, value: Option<Expr>, span: Span) -> Option<()> {
        if name == "_" {
            return value.map(drop);
        }
        let variable = self.target(name, value.as_ref().map_or(&Type::Unknown, |value| &value.ty));
        let ty = &self.variable(variable).ty;
        match converted(self.with_saved_shape(value?, ty), ty) {
            Ok(value) => self.code.emit(StatementKind::set(variable, value)),
            Err((found, help)) => {
                let error =
                    Diagnostic::new(span, format!("`{name}` is `{ty}`, but this is {found}"));
                let help = help
                    .map(|help| format!("{help}, or give `{name}` that type when it is first set"));
                return self.errors.report(Diagnostic { help, ..error });
            }
        }
        Some(())
    }

    /// Ends the body. Returns its block, and for each input that it writes, the variable that holds
    /// what was passed.
    pub fn finish(mut self) -> (Block, HashMap<VariableId, VariableId>) {
        let statements = std::mem::take(&mut self.code.statements);
        let statements = self.code.with_revisits(self.frames.pop().revisits, statements);
        let inputs = std::mem::take(&mut self.scopes.inputs);
        let originals = inputs
            .into_iter()
            .filter_map(|input| Some((input, self.initialize_input(input)?)))
            .collect();
        self.code.statements.extend(statements);
        let declares = std::mem::take(&mut self.scopes.at(0).declares);
        (Block { declares, ..Block::of(self.code.statements) }, originals)
    }

    /// Copies a param or an argument to where the body's puppets load it or its statements write
    /// it. If they write it, the value that was passed gets a new variable, which is returned.
    fn initialize_input(&mut self, input: VariableId) -> Option<VariableId> {
        let variable = self.variable(input).clone();
        let shared = self.shared.get(&variable.name).cloned();
        let span = shared.as_ref().map_or(self.code.span, |shared| shared.span);
        let is_written =
            self.scopes.written.contains(&input) || self.shared.is_saved(&variable.name);
        let original = is_written.then(|| self.builder.plan.variables.push(variable.clone()));
        let target = match shared {
            Some(_) if is_written => {
                self.builder.plan.variables[input].storage =
                    Storage::Shared(self.builder.slot(&variable.name));
                input
            }
            Some(shared) => self.shared_variable(&variable.name, shared.ty.unwrap_or(variable.ty)),
            None if is_written => {
                self.builder.plan.variables[input].storage = Storage::Local;
                self.scopes.at(0).declares.push(input);
                input
            }
            None => return None,
        };
        let source = self.variable_expr(original.unwrap_or(input));
        if let Some(value) = self.typing(span).convert(source, &self.variable(target).ty) {
            self.code.emit_internal(StatementKind::set(target, value));
        }
        original
    }
}
