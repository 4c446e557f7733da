//! The built-in functions and statements.

use super::checker::Checker;
use super::conversion::{is_loose, settled};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::Name;
use crate::plan::*;
use crate::types::{Scalar, Type};

impl Checker<'_> {
    fn usage<T>(&mut self, name: &Name, span: Span) -> Option<T> {
        let form = match name.value.as_str() {
            "zeros" => "zeros(TYPE, LENGTH)",
            "len" => "len(ARRAY or STRING)",
            "concat" => "concat(A, B, …) of strings, or of arrays and their elements",
            "min" | "max" => "NAME(NUMBER, NUMBER, …) or NAME(ARRAY)",
            "abs" => "abs(NUMBER)",
            "sum" => "sum(ARRAY of numbers)",
            "sqrt" => "sqrt(FLOAT)",
            "status" | "stop" | "proceed" | "running" | "total_time" => "NAME(PUPPET)",
            "allreduce" => "allreduce(sum|min|max, NUMBER or ARRAY)",
            "gather" => "gather(NUMBER or ARRAY)",
            "lines" => "lines(PATH)",
            "queue" | "pop" | "empty" => "NAME(QUEUE)",
            "push" => "push(QUEUE, VALUE)",
            "send" | "send_async" => "NAME(GROUP, VARIABLE, …)",
            "skip" => "skip",
            _ => "NAME(VALUE)",
        };
        let error =
            Diagnostic::new(span, format!("`{}` does not take these arguments", name.value));
        self.report(error.help(format!("it is {}", form.replace("NAME", &name.value))))
    }

    pub(super) fn builtin_value(
        &mut self,
        name: &Name,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        match (name.value.as_str(), arguments) {
            ("format", _) => {
                return Some(Expr::new(ExprKind::Format(self.format(arguments)?), Type::Str));
            }
            ("zeros", [ty, length]) if let Some(scalar) = ty.name().and_then(Scalar::named) => {
                return Some(Expr::apply(
                    Operation::Zeros,
                    [self.expr_as(length, &Type::I64)?],
                    Type::Scalar(scalar).array(),
                ));
            }
            ("status", [puppet]) if let Some(puppet_name) = puppet.hyphenated() => {
                return self.status(&puppet_name, puppet.span);
            }
            ("proceed" | "running" | "total_time", [puppet])
                if let Some(puppet_name) = puppet.hyphenated() =>
            {
                return self.ask(&name.value, &puppet_name, puppet.span);
            }
            ("allreduce", [how, value]) if let Some(how) = how.name().and_then(combine) => {
                let value = settled(self.expr(value)?);
                if !value.ty.element().unwrap_or(&value.ty).is_number() {
                    return self.usage(name, span);
                }
                return self.collective(name, Action::Allreduce(how), value.ty.clone(), value);
            }
            ("pop", [queue]) if let Some(queue_name) = queue.name() => {
                return self.pop(queue_name, queue.span);
            }
            ("empty", [queue]) if let Some(queue) = queue.name() => {
                let action = Action::IsEmpty(self.slot(queue));
                return Some(self.action(action, Vec::new(), Type::BOOL));
            }
            (
                "zeros" | "status" | "proceed" | "running" | "total_time" | "allreduce" | "pop"
                | "empty",
                _,
            ) => {
                return self.usage(name, span);
            }
            _ => {}
        }
        let values = self.operands(arguments)?;
        let first = values.first().map_or(Type::Unknown, |value| value.ty.clone());
        let of_numbers = first.element().filter(|element| element.is_number()).cloned();
        let extreme = if name.value == "min" { Operation::Min } else { Operation::Max };
        let only = || settled(values[0].clone());
        Some(match (name.value.as_str(), values.len()) {
            ("len", 1) if first.element().is_some() || first == Type::Str => {
                Expr::apply(Operation::Len, values, Type::I64)
            }
            ("copy", 1) => self.spill(only()),
            ("abs", 1) if first.is_number() => Expr::apply(Operation::Abs, [only()], first),
            ("sqrt", 1) if first.is_float() => Expr::apply(Operation::Sqrt, [only()], first),
            ("sqrt", 1) if first.is_integer() => Expr::apply(
                Operation::Sqrt,
                [self.convert(values[0].clone(), &Type::F64, arguments[0].span)?],
                Type::F64,
            ),
            ("sum", 1) if let Some(element) = of_numbers => {
                Expr::apply(Operation::Sum, values, element)
            }
            ("min" | "max", 1) if let Some(element) = of_numbers => {
                Expr::apply(extreme, values, element)
            }
            ("min" | "max", 2..) if values.iter().all(|value| value.ty.is_number()) => {
                let pair = |a: Expr, b| Expr::apply(extreme, [a.clone(), b], a.ty);
                self.unify(values, span)?.into_iter().reduce(pair)?
            }
            ("concat", 1..) if values.iter().all(|value| value.ty == Type::Str) => {
                Expr::apply(Operation::Concat, values, Type::Str)
            }
            ("concat", 1..)
                if let Some(array) = values.iter().find(|value| value.ty.element().is_some()) =>
            {
                let ty = array.ty.clone();
                let parts = values.into_iter().zip(arguments).map(|(value, written)| {
                    let (is_array, listed) =
                        (value.ty.element().is_some(), value.ty.clone().array());
                    self.convert(
                        if is_array {
                            value
                        } else {
                            Expr::apply(Operation::List, [value], listed)
                        },
                        &ty,
                        written.span,
                    )
                });
                Expr::apply(Operation::Concat, parts.collect::<Option<Vec<_>>>()?, ty)
            }
            ("gather", 1) if first.is_plain() && first != Type::Str => self.collective(
                name,
                Action::Gather,
                first.element().cloned().unwrap_or(first).array(),
                only(),
            )?,
            ("broadcast", 1) if first.is_plain() => {
                self.collective(name, Action::Broadcast, first, only())?
            }
            ("lines", 1) if first == Type::Str => {
                self.action(Action::Lines, values, Type::Str.array())
            }
            _ => return self.usage(name, span),
        })
    }

    fn action(&mut self, action: Action, operands: Vec<Expr>, ty: Type) -> Expr {
        let result = self.temporary(ty);
        self.emit(StatementKind::Action { action, operands, result: Some(result) });
        self.read(result)
    }

    fn collective(&mut self, name: &Name, action: Action, ty: Type, value: Expr) -> Option<Expr> {
        if self.workflow.groups.is_empty() && !self.may_be_in_ensemble() {
            let error = Diagnostic::new(
                name.span,
                format!("`{}` works over the ranks of a group, and `run` has none", name.value),
            );
            return self
                .report(error.help("put these statements in a group, or in a fan with `ranks`"));
        }
        Some(self.action(action, vec![value], ty))
    }

    fn pop(&mut self, queue: &str, span: Span) -> Option<Expr> {
        let pushed = self.body.pushed.get_mut(queue).and_then(|types| {
            if types.len() > 1 { types.pop_front() } else { types.front().cloned() }
        });
        let Some(ty) = self.body.shared.get(queue).and_then(|shared| shared.ty.clone()).or(pushed)
        else {
            let error =
                Diagnostic::new(span, format!("the type of what `{queue}` holds is not known"));
            return self.report(error.help(format!(
                "list it in the `writes` of the puppet that fills it, as in `{queue}: i32`"
            )));
        };
        let action = Action::Pop(self.slot(queue));
        Some(self.action(action, Vec::new(), ty))
    }

    pub(super) fn builtin_statement(
        &mut self,
        name: &Name,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<()> {
        let bare = |action| StatementKind::Action { action, operands: Vec::new(), result: None };
        let statement = match (name.value.as_str(), arguments) {
            ("print", _) => StatementKind::Print(self.format(arguments)?),
            ("fail", _) => StatementKind::Fail(self.format(arguments)?),
            ("skip", []) => return self.skip(span),
            ("stop", [puppet]) if let Some(puppet_name) = puppet.hyphenated() => {
                return self.stop(&puppet_name, puppet.span);
            }
            ("send" | "send_async", [group, values @ ..]) => {
                self.send(group, values, name.value == "send_async")?
            }
            ("queue", [queue]) if let Some(queue) = queue.name() => {
                bare(Action::CreateQueue(self.slot(queue)))
            }
            ("push", [queue, written]) if let Some(queue) = queue.name() => {
                let value = self.expr(written)?;
                self.require(value.ty.is_plain(), written.span, || {
                    format!("a queue cannot hold `{}`", value.ty)
                })?;
                let value = if is_loose(&value) && value.ty.is_integer() {
                    self.convert(value, &Type::I32, written.span)?
                } else {
                    settled(value)
                };
                self.body.pushed.entry(queue.into()).or_default().push_back(value.ty.clone());
                StatementKind::Action {
                    action: Action::Push(self.slot(queue)),
                    operands: vec![value],
                    result: None,
                }
            }
            _ => return self.usage(name, span),
        };
        self.emit(statement);
        Some(())
    }
}

fn combine(name: &str) -> Option<ReduceOp> {
    [("sum", ReduceOp::Sum), ("min", ReduceOp::Min), ("max", ReduceOp::Max)]
        .into_iter()
        .find(|known| known.0 == name)
        .map(|known| known.1)
}
