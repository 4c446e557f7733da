//! Checks each kind of expression.

use super::order::LaterEffects;
use crate::check::body::BodyBuilder;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, Binary, ExprKind as Written};
use crate::plan::{Expr, ExprKind, Operation, Statement, StatementKind};
use crate::types::Type;

/// Checks expressions at the current point of a body. It has no state of its own.
pub struct ExprChecker<'b, 'a> {
    pub(super) body: &'b mut BodyBuilder<'a>,
}

impl<'b, 'a> ExprChecker<'b, 'a> {
    pub fn new(body: &'b mut BodyBuilder<'a>) -> Self {
        Self { body }
    }

    pub fn expr(&mut self, expr: &ir::Expr) -> Option<Expr> {
        let value = self.of_any_type(expr)?;
        if value.ty.is_complex() {
            let message = format!("only an array can hold a `{}`", value.ty);
            let help = "take a section, as in `z[i..i + 1]`, and leave arithmetic to a step";
            return self.body.errors.report(Diagnostic::new(expr.span, message).help(help));
        }
        Some(value)
    }

    fn of_any_type(&mut self, expr: &ir::Expr) -> Option<Expr> {
        let span = expr.span;
        let typing = self.body.typing(span);
        match &expr.value {
            Written::Int(value, suffix) => typing.integer(*value, *suffix),
            Written::Float(value, suffix) => typing.float(*value, *suffix),
            Written::Bool(value) => Some(Expr::bool(*value)),
            Written::Str(text) => Some(Expr::new(ExprKind::Str(text.clone()), Type::Str)),
            Written::Format(format) => {
                Some(Expr::new(ExprKind::Str(format.text.clone()), Type::Str))
            }
            Written::Name(name) => self.name(name, span),
            Written::Negate(operand) => typing.negate(self.expr(operand)?),
            Written::Not(operand) => self.body.typing(operand.span).not(self.expr(operand)?),
            Written::Binary(operator @ (Binary::And | Binary::Or), left, right) => {
                self.logical(*operator, left, right)
            }
            Written::Binary(operator, left, right) => {
                let [left, right] = self.operands([&**left, right])?.try_into().ok()?;
                typing.binary(*operator, left, right)
            }
            Written::Cast(operand, ty) => typing.cast(self.expr(operand)?, ty),
            Written::Index(array, index) => self.index(array, index),
            Written::Range(..) => self
                .body
                .errors
                .error(span, "a range belongs in a loop's head, or between an array's brackets"),
            Written::List(items) => typing.list(self.operands(items)?),
            Written::Typed(value, ty) => self.expr_as(value, ty),
            Written::Named(..) => {
                self.body.errors.error(span, "only the built-in `record` takes `NAME = VALUE`")
            }
            Written::Rust(code) => self.rust_value(code),
            Written::Call(name, arguments) => self.call_for_value(name, Some(arguments), span),
        }
    }

    /// Checks `expr`, and converts it to `ty`.
    pub fn expr_as(&mut self, expr: &ir::Expr, ty: &Type) -> Option<Expr> {
        if let (Written::List(items), Some(_)) = (&expr.value, ty.element())
            && items.is_empty()
        {
            return Some(Expr::apply(Operation::List, [], ty.clone()));
        }
        let value = self.expr(expr)?;
        self.body.typing(expr.span).convert(self.body.with_saved_shape(value, ty), ty)
    }

    /// Checks expressions that are evaluated from left to right.
    pub fn operands<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ir::Expr>,
    ) -> Option<Vec<Expr>> {
        self.with_placeholders(exprs, 0)
    }

    /// As [`Self::operands`], where strings among the first `count` take `{name}`.
    pub fn with_placeholders<'e>(
        &mut self,
        exprs: impl IntoIterator<Item = &'e ir::Expr>,
        count: usize,
    ) -> Option<Vec<Expr>> {
        let exprs: Vec<_> = exprs.into_iter().collect();
        let later = LaterEffects::of_each(self.body, &exprs);
        let check = |(index, (expr, later)): (usize, (&ir::Expr, LaterEffects))| {
            let value = match expr.value {
                Written::Format(_) if index < count => self.text_of(expr),
                _ => self.expr(expr),
            };
            value.map(|value| later.protect(self.body, value))
        };
        // All are checked, even after an error in one.
        let checked: Vec<_> = exprs.into_iter().zip(later).enumerate().map(check).collect();
        checked.into_iter().collect()
    }

    fn name(&mut self, name: &str, span: Span) -> Option<Expr> {
        match (self.body.find(name), self.body.declarations.callable(name), name) {
            (None, Some(_), _) => self.call_for_value(&ir::Name::new(name, span), None, span),
            (None, _, "rank") => Some(Expr::apply(Operation::Rank, [], Type::I64)),
            (None, _, "size") => Some(Expr::apply(Operation::Size, [], Type::I64)),
            _ => self.body.lookup(name, span),
        }
    }

    /// `&&` and `||`. A call on the right happens only if the left does not decide the result.
    fn logical(&mut self, operator: Binary, left: &ir::Expr, right: &ir::Expr) -> Option<Expr> {
        let left = self.expr_as(left, &Type::BOOL);
        let (mut calls, _, right) =
            self.body.conditional(|body| ExprChecker::new(body).expr_as(right, &Type::BOOL));
        let (left, right) = left.zip(right)?;
        if calls.is_empty() {
            return Some(left.test(operator, right));
        }
        let result = self.body.temporary(Type::BOOL);
        self.body.code.emit(StatementKind::set(result, left));
        calls.push(Statement::new(self.body.code.span, StatementKind::set(result, right)));
        let undecided =
            if operator == Binary::And { Expr::flag(result) } else { Expr::flag(result).negated() };
        self.body.code.emit(StatementKind::when(undecided, calls));
        Some(Expr::flag(result))
    }
}
