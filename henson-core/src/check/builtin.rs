//! The built-in functions and statements.

use super::checker::Checker;
use super::conversion::{converted, is_loose, settled};
use crate::builtins::{Builtin, Definition, FirstArgument, RustMethod, Signature};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::*;
use crate::types::{Scalar, Type};

impl Checker<'_> {
    fn usage<T>(&mut self, builtin: Builtin, span: Span) -> Option<T> {
        let Definition { name, usage, .. } = builtin.definition();
        let error = Diagnostic::new(span, format!("`{name}` does not take these arguments"));
        self.report(error.help(format!("it is {usage}")))
    }

    /// A call of a built-in whose row of the table gives its `signature`.
    fn defined_builtin(
        &mut self,
        builtin: Builtin,
        signature: Signature,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        let values = self.operands(arguments)?;
        let types: Vec<_> = values.iter().map(|value| value.ty.clone()).collect();
        let (parameters, result) = match (signature, &types[..]) {
            (Signature::Number, [ty]) if ty.is_number() => (types.clone(), ty.clone()),
            (Signature::Float, [ty]) if ty.is_float() => (types.clone(), ty.clone()),
            (Signature::Float, [ty]) if ty.is_integer() => (vec![Type::F64], Type::F64),
            (Signature::Reduction, [ty])
                if let Some(element) = ty.element().filter(|element| element.is_number()) =>
            {
                (types.clone(), element.clone())
            }
            (Signature::Fixed(fixed), _) if accepts(&fixed().0, &values) => fixed(),
            _ => return self.usage(builtin, span),
        };
        let convert = |((value, ty), written): ((Expr, &Type), &ir::Expr)| {
            if value.ty == *ty {
                Some(settled(value))
            } else {
                self.convert(value, ty, written.span)
            }
        };
        let operands = values
            .into_iter()
            .zip(&parameters)
            .zip(arguments)
            .map(convert)
            .collect::<Option<Vec<_>>>()?;
        Some(match builtin.is_action() {
            true => self.action(Action::Call(builtin), operands, result),
            false => Expr::apply(Operation::Call(builtin), operands, result),
        })
    }

    pub(super) fn builtin_value(
        &mut self,
        builtin: Builtin,
        name: Span,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        if let Some((signature, _)) = builtin.definition().implementation {
            return self.defined_builtin(builtin, signature, arguments, span);
        }
        match (builtin, arguments) {
            (Builtin::Format, _) => {
                return Some(Expr::new(ExprKind::Format(self.format(arguments)?), Type::Str));
            }
            (Builtin::Zeros, [ty, length])
                if let Some(scalar) = ty.name().and_then(Scalar::named) =>
            {
                return Some(Expr::apply(
                    Operation::Zeros,
                    [self.expr_as(length, &Type::I64)?],
                    Type::Scalar(scalar).array(),
                ));
            }
            (Builtin::Status, [puppet]) if let Some(puppet_name) = puppet.hyphenated() => {
                return self.status(&puppet_name, puppet.span);
            }
            (Builtin::Proceed | Builtin::Running | Builtin::TotalTime, [puppet])
                if let Some(puppet_name) = puppet.hyphenated() =>
            {
                return self.ask(builtin, &puppet_name, puppet.span);
            }
            (Builtin::Allreduce, [how, value]) if let Some(how) = how.name().and_then(combine) => {
                let value = settled(self.expr(value)?);
                if !value.ty.element().unwrap_or(&value.ty).is_number() {
                    return self.usage(builtin, span);
                }
                return self.collective(name, Action::Allreduce(how), value.ty.clone(), value);
            }
            (Builtin::Pop, [queue]) if let Some(queue_name) = queue.name() => {
                return self.pop(queue_name, queue.span);
            }
            (Builtin::Empty, [queue]) if let Some(queue) = queue.name() => {
                let action = Action::IsEmpty(self.slot(queue));
                return Some(self.action(action, Vec::new(), Type::BOOL));
            }
            _ if builtin.definition().first_argument == FirstArgument::Name
                || matches!(builtin.definition().rust_method, Some(RustMethod::OfPuppet(_))) =>
            {
                return self.usage(builtin, span);
            }
            _ => {}
        }
        let values = self.operands(arguments)?;
        let first = values.first().map_or(Type::Unknown, |value| value.ty.clone());
        let of_numbers = first.element().filter(|element| element.is_number()).cloned();
        let extreme = if builtin == Builtin::Min { Operation::Min } else { Operation::Max };
        let only = || settled(values[0].clone());
        Some(match (builtin, values.len()) {
            (Builtin::Len, 1) if first.element().is_some() || first == Type::Str => {
                Expr::apply(Operation::Len, values, Type::I64)
            }
            (Builtin::Copy, 1) => self.spill(only()),
            (Builtin::Min | Builtin::Max, 1) if let Some(element) = of_numbers => {
                Expr::apply(extreme, values, element)
            }
            (Builtin::Min | Builtin::Max, 2..)
                if values.iter().all(|value| value.ty.is_number()) =>
            {
                let pair = |a: Expr, b| Expr::apply(extreme, [a.clone(), b], a.ty);
                self.unify(values, span)?.into_iter().reduce(pair)?
            }
            (Builtin::Concat, 1..) if values.iter().all(|value| value.ty == Type::Str) => {
                Expr::apply(Operation::Concat, values, Type::Str)
            }
            (Builtin::Concat, 1..)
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
            (Builtin::Gather, 1) if first.is_plain() && first != Type::Str => self.collective(
                name,
                Action::Gather,
                first.element().cloned().unwrap_or(first).array(),
                only(),
            )?,
            (Builtin::Broadcast, 1) if first.is_plain() => {
                self.collective(name, Action::Broadcast, first, only())?
            }
            _ => return self.usage(builtin, span),
        })
    }

    fn action(&mut self, action: Action, operands: Vec<Expr>, ty: Type) -> Expr {
        let result = self.temporary(ty);
        self.emit(StatementKind::Action { action, operands, result: Some(result) });
        self.read(result)
    }

    fn collective(&mut self, name: Span, action: Action, ty: Type, value: Expr) -> Option<Expr> {
        if self.workflow.groups.is_empty() && !self.may_be_in_ensemble() {
            let error = Diagnostic::new(
                name,
                format!("`{}` works over the ranks of a group, and `run` has none", action.name()),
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
        builtin: Builtin,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<()> {
        let bare = |action| StatementKind::Action { action, operands: Vec::new(), result: None };
        let statement = match (builtin, arguments) {
            (Builtin::Print, _) => StatementKind::Print(self.format(arguments)?),
            (Builtin::Fail, _) => StatementKind::Fail(self.format(arguments)?),
            (Builtin::Skip, []) => return self.skip(span),
            (Builtin::Stop, [puppet]) if let Some(puppet_name) = puppet.hyphenated() => {
                return self.stop(&puppet_name, puppet.span);
            }
            (Builtin::Send | Builtin::SendAsync, [group, values @ ..]) => {
                self.send(group, values, builtin == Builtin::SendAsync)?
            }
            (Builtin::Queue, [queue]) if let Some(queue) = queue.name() => {
                bare(Action::CreateQueue(self.slot(queue)))
            }
            (Builtin::Push, [queue, written]) if let Some(queue) = queue.name() => {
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
            _ => return self.usage(builtin, span),
        };
        self.emit(statement);
        Some(())
    }
}

/// Whether `values` are arguments for these `parameters`, with no need for `as`.
fn accepts(parameters: &[Type], values: &[Expr]) -> bool {
    let fits = |(ty, value): (&Type, &Expr)| converted(value.clone(), ty).is_ok();
    parameters.len() == values.len() && parameters.iter().zip(values).all(fits)
}

fn combine(name: &str) -> Option<ReduceOp> {
    [("sum", ReduceOp::Sum), ("min", ReduceOp::Min), ("max", ReduceOp::Max)]
        .into_iter()
        .find(|known| known.0 == name)
        .map(|known| known.1)
}
