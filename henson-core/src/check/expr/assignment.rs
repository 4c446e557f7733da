//! Assignments, and how the outputs of calls reach their variables.

use super::checker::ExprChecker;
use crate::check::typing::converted;
use crate::diagnostic::Span;
use crate::ir::{self, Binary};
use crate::plan::{Expr, InlineRust, Place, Statement, StatementKind, Storage, VariableId};
use crate::types::Type;

/// Where the results and the omitted `out` parameters of a call go.
#[derive(Clone, Copy)]
pub enum Binding<'e> {
    /// Each goes to the variable of its own name.
    Names,
    Targets(&'e [ir::Expr]),
    /// There is one, and it is the value of the call.
    Value,
}

/// The outputs that a call leaves in temporaries, each with its target. The call's value has none.
pub type PendingOutputs = Vec<(Option<ir::Expr>, VariableId)>;

impl ExprChecker<'_, '_> {
    pub fn assignment(
        &mut self,
        targets: &[ir::Expr],
        operator: Option<Binary>,
        value: &ir::Expr,
    ) -> Option<()> {
        let callee = value.callee().filter(|(name, arguments)| {
            arguments.is_some() || self.body.find(&name.value).is_none()
        });
        let routine = callee.and_then(|(name, arguments)| {
            Some((self.body.declarations.routine(&name.value)?, arguments))
        });
        match (targets, operator, routine) {
            (_, None, Some((routine, arguments))) => self
                .call_routine(routine, arguments, Binding::Targets(targets), value.span)
                .map(drop),
            ([_, _, ..], None, _) if let ir::ExprKind::Rust(code) = &value.value => {
                self.rust_statement(code, targets)
            }
            ([target], Some(operator), _) => self.compound_assignment(target, operator, value),
            ([target], None, _) => {
                let checked = self.expr(value);
                self.store(target, checked, value.span)
            }
            _ => {
                self.body.set_unknown(targets.iter().filter_map(ir::Expr::name));
                self.expr(value)?;
                self.body.errors.error(value.span, "only a step or a flow gives several values")
            }
        }
    }

    fn compound_assignment(
        &mut self,
        target: &ir::Expr,
        operator: Binary,
        value: &ir::Expr,
    ) -> Option<()> {
        let typing = self.body.typing(self.body.code.span);
        let operand = self.expr(value);
        let (place, current) = self.place(target)?;
        let ty = current.ty.clone();
        let combined = typing.binary(operator, current, operand?)?;
        if place.subscript.indices().is_empty() {
            return self.store(target, Some(combined), typing.span);
        }
        self.body.code.emit(StatementKind::Set { place, value: typing.convert(combined, &ty)? });
        Some(())
    }

    /// Emits `target = value`. The value is `None` if it has an error.
    fn store(&mut self, target: &ir::Expr, value: Option<Expr>, span: Span) -> Option<()> {
        if let Some(name) = target.name() {
            self.body.assign(name, value, span)?;
            self.elide_temporary();
            return Some(());
        }
        let (place, current) = self.place(target)?;
        let value = self.body.with_saved_shape(value?, &current.ty);
        // A number fills a section.
        let element = current
            .ty
            .element()
            .filter(|_| value.ty.scalar().is_some() && place.subscript.is_section());
        let value = self.body.typing(span).convert(value, element.unwrap_or(&current.ty))?;
        self.body.code.emit(StatementKind::Set { place, value });
        Some(())
    }

    /// If the last statement only copies the result of a built-in or a snippet from its temporary
    /// to a local, makes that write the local itself.
    fn elide_temporary(&mut self) {
        let variables = &self.body.builder.plan.variables;
        if let [.., producer, Statement { kind: StatementKind::Set { place, value }, .. }] =
            &mut self.body.code.statements[..]
            && let Some(result) = match &mut producer.kind {
                StatementKind::Action { result, .. } => result.as_mut(),
                StatementKind::Rust(InlineRust { results, .. }) if results.len() == 1 => {
                    results.first_mut()
                }
                _ => None,
            }
            && value.variable() == Some(*result)
            && variables[*result].name.is_empty()
            && variables[place.variable].storage == Storage::Local
        {
            let temporary = std::mem::replace(result, place.variable);
            self.body.code.statements.pop();
            let declares = &mut self.body.scopes.innermost().declares;
            if let Some(at) = declares.iter().rposition(|variable| *variable == temporary) {
                declares.remove(at);
            }
        }
    }

    /// Checks something that is written in place. Returns it with an expression that reads it.
    pub(super) fn place(&mut self, written: &ir::Expr) -> Option<(Place, Expr)> {
        let value = self.expr(written)?;
        let Some(place) =
            value.place().filter(|place| !self.body.variable(place.variable).name.is_empty())
        else {
            let message = "this is written, so it must be a variable, an element or a section";
            return self.body.errors.error(written.span, message);
        };
        self.body.scopes.written.insert(place.variable);
        Some((place, value))
    }

    /// The variable to which a call writes an output. That is `target` if it is a local of the
    /// right type that the call does not also use. Otherwise it is a temporary, which is added to
    /// `pending`.
    pub(super) fn output_variable(
        &mut self,
        target: Option<ir::Expr>,
        ty: &Type,
        in_use: &[VariableId],
        pending: &mut PendingOutputs,
    ) -> VariableId {
        let name = target.as_ref().and_then(ir::Expr::name);
        if let Some(name) = name.filter(|name| *name != "_" && !self.body.shared.contains(name)) {
            let variable = self.body.target(name, ty);
            let has_type = converted(self.body.variable_expr(variable), ty)
                .is_ok_and(|value| value.variable().is_some());
            if self.body.variable(variable).storage == Storage::Local
                && has_type
                && !in_use.contains(&variable)
            {
                return variable;
            }
        }
        let temporary = self.body.temporary(ty.clone());
        pending.push((target, temporary));
        temporary
    }

    /// Moves outputs from their temporaries to their targets. The inner option is the one that has
    /// no target.
    pub(super) fn store_outputs(&mut self, pending: PendingOutputs) -> Option<Option<Expr>> {
        let mut value = None;
        for (target, temporary) in pending {
            let output = self.body.read(temporary);
            match target {
                Some(target) => self.store(&target, Some(output), target.span)?,
                None => value = Some(output),
            }
        }
        Some(value)
    }
}
