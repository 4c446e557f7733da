//! Types expressions. Calls within them become statements of their own, in the order written.

use super::checker::Checker;
use super::conversion::{converted, is_loose, settled, wider};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::{Binary, ExprKind as Written};
use crate::plan::*;
use crate::types::{Scalar, Type};

impl Checker<'_> {
    pub(super) fn expr(&mut self, expr: &ir::Expr) -> Option<Expr> {
        let span = expr.span;
        Some(match &expr.value {
            Written::Int(value, suffix) => {
                let natural = if *value > i64::MAX.into() { Scalar::U64 } else { Scalar::I64 };
                let loose =
                    Expr::new(ExprKind::Int { value: *value, loose: true }, Type::Scalar(natural));
                let typed =
                    self.convert(loose.clone(), &Type::Scalar(suffix.unwrap_or(natural)), span)?;
                if suffix.is_some() { typed } else { loose }
            }
            Written::Float(value, suffix) => {
                let loose = Expr::new(ExprKind::Float { value: *value, loose: true }, Type::F64);
                if let Some(suffix) = suffix {
                    self.convert(loose, &Type::Scalar(*suffix), span)?
                } else {
                    loose
                }
            }
            Written::Bool(value) => Expr::bool(*value),
            Written::Str(text) => Expr::new(ExprKind::Str(text.clone()), Type::Str),
            Written::Format(format) => Expr::new(ExprKind::Str(format.text.clone()), Type::Str),
            Written::Name(name) => self.name(name, span)?,
            Written::Negate(operand) => {
                let operand = self.expr(operand)?;
                self.require(operand.ty.is_number(), span, || {
                    format!("`-` needs a number, but this is `{}`", operand.ty)
                })?;
                let ty = operand.ty.clone();
                Expr::apply(Operation::Negate, [operand], ty)
            }
            Written::Not(written) => match settled(self.expr(written)?) {
                bits if bits.ty.is_integer() => {
                    Expr::apply(Operation::Not, [bits.clone()], bits.ty)
                }
                truth => self.convert(truth, &Type::BOOL, written.span)?.negated(),
            },
            Written::Binary(operator @ (Binary::And | Binary::Or), left, right) => {
                self.logical(*operator, left, right)?
            }
            Written::Binary(operator, left, right) => {
                let [left, right] = self.operands([&**left, right])?.try_into().ok()?;
                self.binary(*operator, left, right, span)?
            }
            Written::Cast(operand, ty) => {
                let operand = self.expr(operand)?;
                let is_possible = ty.is_number()
                    && (operand.ty.is_number() || operand.ty == Type::BOOL && ty.is_integer());
                self.require(is_possible, span, || {
                    format!("`{}` cannot be cast to `{ty}`", operand.ty)
                })?;
                match operand.kind {
                    ExprKind::Int { loose: true, .. } if ty.is_integer() => {
                        self.convert(operand, ty, span)?
                    }
                    _ if operand.ty == *ty => settled(operand),
                    _ => Expr::apply(Operation::Convert, [operand], ty.clone()),
                }
            }
            Written::Index(array, index) => self.index(array, index)?,
            Written::Range(..) => {
                return self.error(
                    span,
                    "a range belongs in a loop's head, or between an array's brackets",
                );
            }
            Written::List(items) => self.list(items, span)?,
            Written::Typed(value, ty) => self.expr_as(value, ty)?,
            Written::Rust(code) => self.rust_value(code)?,
            Written::Call(name, arguments) => self.call_for_value(name, Some(arguments), span)?,
        })
    }

    pub(super) fn expr_as(&mut self, expr: &ir::Expr, ty: &Type) -> Option<Expr> {
        if let (Written::List(items), Some(_)) = (&expr.value, ty.element())
            && items.is_empty()
        {
            return Some(Expr::apply(Operation::List, [], ty.clone()));
        }
        let value = self.expr(expr)?;
        self.convert(value, ty, expr.span)
    }

    pub(super) fn convert(&mut self, value: Expr, ty: &Type, span: Span) -> Option<Expr> {
        converted(value, ty)
            .map_err(|(found, help)| {
                self.errors.push(Diagnostic {
                    help,
                    ..Diagnostic::new(span, format!("expected `{ty}`, but this is {found}"))
                });
            })
            .ok()
    }

    fn name(&mut self, name: &str, span: Span) -> Option<Expr> {
        match (self.find(name), self.callables.contains_key(name), name) {
            (None, true, _) => self.call_for_value(&ir::Name::new(name, span), None, span),
            (None, _, "rank") => Some(Expr::apply(Operation::Rank, [], Type::I64)),
            (None, _, "size") => Some(Expr::apply(Operation::Size, [], Type::I64)),
            _ => self.lookup(name, span),
        }
    }

    /// `&&` and `||`. A call on the right happens only if the left does not decide.
    fn logical(&mut self, operator: Binary, left: &ir::Expr, right: &ir::Expr) -> Option<Expr> {
        let left = self.expr_as(left, &Type::BOOL);
        let ((mut calls, right), _) = self.tentatively(|checker| {
            checker.nested(|checker| checker.collect(|checker| checker.expr_as(right, &Type::BOOL)))
        });
        let (left, right) = (left?, right?);
        if calls.is_empty() {
            return Some(left.test(operator, right));
        }
        let result = self.temporary(Type::BOOL);
        self.emit(StatementKind::set(result, left));
        calls.push(Statement::new(self.body.span, StatementKind::set(result, right)));
        let undecided =
            if operator == Binary::And { Expr::flag(result) } else { Expr::flag(result).negated() };
        self.emit(StatementKind::when(undecided, calls));
        Some(Expr::flag(result))
    }

    pub(super) fn binary(
        &mut self,
        operator: Binary,
        left: Expr,
        right: Expr,
        span: Span,
    ) -> Option<Expr> {
        use Binary::*;
        let right =
            if right.ty.is_inferred() { self.convert(right, &left.ty, span)? } else { right };
        let left = if left.ty.is_inferred() { self.convert(left, &right.ty, span)? } else { left };
        if let (ExprKind::Int { value: a, loose: true }, ExprKind::Int { value: b, loose: true }) =
            (&left.kind, &right.kind)
            && let Some(value) = match operator {
                Add => a.checked_add(*b),
                Sub => a.checked_sub(*b),
                Mul => a.checked_mul(*b),
                _ => None,
            }
            && i64::try_from(value).is_ok()
        {
            return Some(Expr::new(ExprKind::Int { value, loose: true }, Type::I64));
        }
        let integers = left.ty.is_integer() && right.ty.is_integer();
        let same = |ty: &Type| left.ty == *ty && right.ty == *ty;
        let is_possible = match operator {
            Eq | Ne if same(&Type::BOOL) || same(&Type::Scalar(Scalar::Ptr)) => true,
            BitAnd | BitOr | BitXor => integers || same(&Type::BOOL),
            Shl | Shr => integers,
            _ => {
                operator.is_comparison() && same(&Type::Str)
                    || left.ty.is_number() && right.ty.is_number()
            }
        };
        if !is_possible {
            let error = Diagnostic::new(
                span,
                format!("`{}` does not apply to `{}` and `{}`", operator.sign(), left.ty, right.ty),
            );
            return self.report(
                if operator == Add && !left.ty.is_number() && left.ty == right.ty {
                    error.help("`concat(a, b)` joins them")
                } else {
                    error
                },
            );
        }
        let operands = match operator {
            Shl | Shr => vec![settled(left), self.convert(right, &Type::I64, span)?],
            _ if operator.is_comparison() && integers && !is_loose(&left) && !is_loose(&right) => {
                vec![left, right]
            }
            _ => self.unify(vec![left, right], span)?,
        };
        let ty = if operator.is_comparison() { Type::BOOL } else { operands[0].ty.clone() };
        Some(Expr::apply(Operation::Binary(operator), operands, ty))
    }

    /// Converts `values` to the one type that holds them all.
    pub(super) fn unify(&mut self, values: Vec<Expr>, span: Span) -> Option<Vec<Expr>> {
        let fixed = values
            .iter()
            .filter(|value| !is_loose(value))
            .map(|value| value.ty.clone())
            .reduce(wider);
        let common =
            values.iter().filter(|value| is_loose(value)).fold(fixed, |common, literal| {
                match common {
                    Some(ty) if converted(literal.clone(), &ty).is_ok() => Some(ty),
                    Some(ty) => Some(wider(ty, literal.ty.clone())),
                    None => Some(literal.ty.clone()),
                }
            })?;
        let types: Vec<_> = values.iter().map(|value| value.ty.clone()).collect();
        let unified: Result<_, _> =
            values.into_iter().map(|value| converted(value, &common)).collect();
        unified
            .map_err(|_| {
                let other = types.iter().find(|ty| **ty != common).unwrap_or(&common);
                let error = Diagnostic::new(span, format!("this mixes `{common}` and `{other}`"));
                self.errors.push(if common.is_float() && other.is_integer() {
                    error.help(format!("convert the integer with `as {common}`; a variable that is to hold floats starts as `0.0`"))
                } else {
                    error
                });
            })
            .ok()
    }

    fn index(&mut self, array: &ir::Expr, index: &ir::Expr) -> Option<Expr> {
        let value = self.expr(array);
        let bounds = match &index.value {
            Written::Range(start, end) => vec![start.as_deref(), end.as_deref()],
            _ => vec![Some(index)],
        };
        let mut given = self.operands(bounds.iter().copied().flatten())?.into_iter();
        let value = value?;
        let Some(element) = value.ty.element().cloned() else {
            return self.error(
                array.span,
                format!("only an array has elements, but this is `{}`", value.ty),
            );
        };
        let mut operands = vec![value.clone()];
        for (side, bound) in bounds.iter().enumerate() {
            operands.push(match bound {
                Some(bound) => self.convert(given.next()?, &Type::I64, bound.span)?,
                None if side == 0 => Expr::int(0),
                None => Expr::apply(Operation::Len, [value.clone()], Type::I64),
            });
        }
        Some(if bounds.len() == 1 {
            Expr::apply(Operation::Element, operands, element)
        } else {
            Expr::apply(Operation::Section, operands, value.ty)
        })
    }

    fn list(&mut self, items: &[ir::Expr], span: Span) -> Option<Expr> {
        if items.is_empty() {
            return self.report(
                Diagnostic::new(span, "an empty list has no type")
                    .help("`zeros(f64, 0)` is an empty array; a param's default needs one item"),
            );
        }
        let values = self.operands(items)?;
        let is_loose = values.iter().all(is_loose);
        let unified = self.unify(values.clone(), span)?;
        let element = unified[0].ty.clone();
        self.require(element.scalar().is_some() || element == Type::Str, span, || {
            format!("a list cannot hold `{element}`")
        })?;
        let keeps_loose = is_loose && values.iter().all(|value| value.ty == element);
        Some(Expr::apply(
            Operation::List,
            if keeps_loose { values } else { unified },
            element.array(),
        ))
    }
}
