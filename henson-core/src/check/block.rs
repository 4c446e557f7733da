//! Statements in sequence, assignments, `if` and `choice`.

use super::arguments::Binding;
use super::checker::{Callable, Checker};
use crate::diagnostic::Span;
use crate::ir;
use crate::ir::{Binary, StatementKind as Written};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

impl<'a> Checker<'a> {
    /// Emits `statements`. Those that a stop pass or `skip` leaves out go under a guard.
    pub(super) fn statements(&mut self, statements: &'a [ir::Statement]) {
        let mut open_guard = None;
        for statement in statements {
            self.body.span = statement.span;
            let is_for_puppets = self.is_for_puppets(statement);
            let Some((condition, raised)) = self.enter_guard(is_for_puppets) else {
                self.statement(statement);
                open_guard = None;
                continue;
            };
            let (lowered, ()) = self.collect(|checker| checker.statement(statement));
            match self.body.out.last_mut().map(|last| &mut last.kind) {
                Some(StatementKind::If { then, .. }) if open_guard.as_ref() == Some(&condition) => {
                    then.statements.extend(lowered)
                }
                _ => self.emit_internal(StatementKind::when(condition.clone(), lowered)),
            }
            open_guard = self.leave_guard(&raised).then_some(condition);
        }
    }

    /// Whether `statement` also runs in a stop pass.
    fn is_for_puppets(&mut self, statement: &ir::Statement) -> bool {
        match &statement.value {
            Written::Revisit(_) | Written::Sequence(_) => true,
            Written::If { condition, .. } => self.coroutine(condition).is_some(),
            Written::Call(call) => {
                call.callee().is_some_and(|(name, _)| self.coroutine_named(&name.value).is_some())
            }
            _ => false,
        }
    }

    /// A block that may not run, and what it certainly sets if it comes to its end.
    pub(super) fn branch(
        &mut self,
        statements: &'a [ir::Statement],
    ) -> (Block, Option<HashSet<VariableId>>) {
        let ((lowered, ()), set) = self.tentatively(|checker| {
            checker.nested(|checker| checker.collect(|checker| checker.statements(statements)))
        });
        let fails =
            lowered.iter().any(|statement| matches!(statement.kind, StatementKind::Fail(_)));
        (Block::of(lowered), (!fails).then_some(set))
    }

    pub(super) fn statement(&mut self, statement: &'a ir::Statement) {
        self.body.span = statement.span;
        match &statement.value {
            Written::Call(call) => _ = self.call_statement(call),
            Written::Revisit(name) => _ = self.revisit(name),
            Written::Assign { targets, operator, value } => {
                _ = self.assignment(targets, *operator, value);
            }
            Written::If { condition, then, otherwise } => {
                let condition = self.expr_as(condition, &Type::BOOL).unwrap_or(Expr::bool(true));
                let ((then, first), (otherwise, second)) =
                    (self.branch(then), self.branch(otherwise));
                self.join(vec![first, second]);
                self.emit(StatementKind::If { condition, then, otherwise });
            }
            Written::While { condition, body } => self.while_loop(condition, body),
            Written::For { items, is_fan, ranks, options, body } => {
                self.each(items, *is_fan, ranks.as_ref(), options, body)
            }
            Written::Pipe { head, options, body } => self.pipe(head, options.depth, body),
            Written::Parallel(nodes) => self.parallel(nodes),
            Written::Choice(alternatives) => {
                self.require(!alternatives.is_empty(), statement.span, || {
                    "a `choice` needs an alternative".into()
                });
                let newer = self.plan.variables.next_id();
                let (alternatives, set) = alternatives
                    .iter()
                    .map(|alternative| self.branch(std::slice::from_ref(alternative)))
                    .unzip();
                self.join(set);
                self.emit(StatementKind::Choice { alternatives, attempts: 1, newer });
            }
            Written::Sequence(statements) => self.statements(statements),
            Written::Drop(name) => {
                let variable = self
                    .find(name)
                    .filter(|&found| self.plan.variables[found].storage == Storage::Local);
                variable
                    .into_iter()
                    .for_each(|variable| self.emit_internal(StatementKind::Drop(variable)));
            }
            Written::Broken(names) => self.set_unknown(names.iter().map(String::as_str)),
        }
    }

    fn assignment(
        &mut self,
        targets: &[ir::Expr],
        operator: Option<Binary>,
        value: &ir::Expr,
    ) -> Option<()> {
        let routine = value
            .callee()
            .filter(|(name, arguments)| arguments.is_some() || self.find(&name.value).is_none());
        let routine =
            routine.and_then(|(name, arguments)| match self.callables.get(name.value.as_str()) {
                Some(&Callable::Routine(routine)) => Some((routine, arguments)),
                _ => None,
            });
        match (targets, operator, routine) {
            (_, None, Some((routine, arguments))) => {
                self.call(routine, arguments, Binding::Targets(targets), value.span).map(drop)
            }
            ([_, _, ..], None, _) if let ir::ExprKind::Rust(code) = &value.value => {
                self.rust_statement(code, targets)
            }
            ([target], Some(operator), _) => {
                let operand = self.expr(value);
                let (place, current) = self.place(target)?;
                let ty = current.ty.clone();
                let combined = self.binary(operator, current, operand?, self.body.span)?;
                if place.subscript.indices().is_empty() {
                    return self.store(target, Some(combined), self.body.span);
                }
                let value = self.convert(combined, &ty, self.body.span)?;
                self.emit(StatementKind::Set { place, value });
                Some(())
            }
            ([target], None, _) => {
                let checked = self.expr(value);
                self.store(target, checked, value.span)
            }
            _ => {
                self.set_unknown(targets.iter().filter_map(ir::Expr::name));
                self.expr(value)?;
                self.error(value.span, "only a step or a flow gives several values")
            }
        }
    }

    /// `target = value`.
    pub(super) fn store(
        &mut self,
        target: &ir::Expr,
        value: Option<Expr>,
        span: Span,
    ) -> Option<()> {
        if let Some(name) = target.name() {
            return self.assign_result(name, value, span);
        }
        let (place, current) = self.place(target)?;
        let value = self.convert(value?, &current.ty, span)?;
        self.emit(StatementKind::Set { place, value });
        Some(())
    }

    /// As `assign`, but a built-in or Rust that has just made the value puts it in the variable itself.
    fn assign_result(&mut self, name: &str, value: Option<Expr>, span: Span) -> Option<()> {
        self.assign(name, value, span)?;
        if let [.., made, Statement { kind: StatementKind::Set { place, value, .. }, .. }] =
            &mut self.body.out[..]
            && let Some(result) = match &mut made.kind {
                StatementKind::Action { result, .. } => result.as_mut(),
                StatementKind::Rust(InlineRust { results, .. }) if results.len() == 1 => {
                    results.first_mut()
                }
                _ => None,
            }
            && value.variable() == Some(*result)
            && self.plan.variables[*result].name.is_empty()
            && self.plan.variables[place.variable].storage == Storage::Local
        {
            let temporary = std::mem::replace(result, place.variable);
            self.body.out.pop();
            let declared = &mut self.scope().declares;
            declared
                .iter()
                .rposition(|variable| *variable == temporary)
                .map(|at| declared.remove(at));
        }
        Some(())
    }
}
