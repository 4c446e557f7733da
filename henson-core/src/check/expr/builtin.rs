//! Checks calls of built-ins.

use super::checker::ExprChecker;
use super::record::is_cell;
use crate::builtins::{Builtin, Definition, Signature};
use crate::check::body::{BodyBuilder, BodyKind, emit_exchange};
use crate::check::puppet;
use crate::check::typing::{converted, is_loose, settled};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::{
    Action, ChannelId, Expr, ExprKind, Operation, PuppetQuery, ReduceOp, StatementKind,
};
use crate::types::{Scalar, Type};

impl ExprChecker<'_, '_> {
    /// A call at `span` of a built-in that gives a value, whose name is at `name`.
    pub(super) fn builtin_value(
        &mut self,
        builtin: Builtin,
        name: Span,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        use Builtin::*;
        if let Some((signature, _)) = builtin.definition().implementation {
            return self.defined_builtin(builtin, signature, arguments, span);
        }
        match (builtin, arguments) {
            (Format, _) => Some(Expr::new(ExprKind::Format(self.format(arguments)?), Type::Str)),
            (Zeros, [ty, _, ..]) if let Some(scalar) = ty.name().and_then(Scalar::named) => {
                self.zeros(scalar, &arguments[1..])
            }
            (Status, [written]) if let Some(name) = written.hyphenated() => {
                puppet::status(self.body, &name, written.span)
            }
            (Proceed | Running | TotalTime, [written]) if let Some(name) = written.hyphenated() => {
                if builtin == Proceed {
                    self.resume(&name, |body| puppet::resume(body, &name, false, written.span))?;
                }
                let query = if builtin == TotalTime {
                    PuppetQuery::TotalTime
                } else {
                    PuppetQuery::Running
                };
                puppet::query(self.body, &name, query, written.span)
            }
            (Allreduce, [op, value]) if let Some(op) = op.name().and_then(reduce_op) => {
                let value = settled(self.expr(value)?);
                let element = value.ty.element().unwrap_or(&value.ty);
                if element.is_complex() && op != ReduceOp::Sum {
                    let error = Diagnostic::new(span, "complex numbers have no least or greatest");
                    return self.body.errors.report(error.help("they can only be summed"));
                }
                if !element.is_number() && !element.is_complex() {
                    return self.wrong_arguments(builtin, span);
                }
                collective(self.body, Action::Allreduce(op), value.ty.clone(), vec![value], name)
            }
            (Start | Whole | Halo | Reduce | Histogram, _) => {
                self.field_builtin(builtin, name, arguments, span)
            }
            (Pop, [written]) if let Some(queue) = written.name() => {
                pop(self.body, queue, written.span)
            }
            (Empty, [written]) if let Some(queue) = written.name() => {
                let action = Action::IsEmpty(self.body.builder.slot(queue));
                Some(emit_action(self.body, action, Vec::new(), Type::BOOL))
            }
            (Len | Shape | Copy | Min | Max | Concat | Gather | Broadcast, _) => {
                self.builtin_of_values(builtin, name, arguments, span)
            }
            _ => self.wrong_arguments(builtin, span),
        }
    }

    /// A built-in whose row of the table gives its `signature`.
    fn defined_builtin(
        &mut self,
        builtin: Builtin,
        signature: Signature,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        let (named, arguments) = match (signature, arguments) {
            (Signature::OfNamedType, [ty, rest @ ..]) => (ty.name().and_then(Scalar::named), rest),
            _ => (None, arguments),
        };
        let values = self.with_placeholders(arguments, builtin.definition().placeholders)?;
        let types: Vec<_> = values.iter().map(|value| value.ty.clone()).collect();
        let (parameters, result) = match (signature, &types[..]) {
            (Signature::Number, [ty]) if ty.is_number() => (types.clone(), ty.clone()),
            (Signature::Float, [ty]) if ty.is_float() => (types.clone(), ty.clone()),
            (Signature::Float, [ty]) if ty.is_integer() => (vec![Type::F64], Type::F64),
            (Signature::Reduction, [ty]) if let Some(element) = number_element(ty) => {
                (types.clone(), element)
            }
            (Signature::OfNamedType, _)
                if let Some(ty) = named.map(Type::Scalar).filter(is_cell)
                    && accepts(&[Type::Str], &values) =>
            {
                (vec![Type::Str], ty)
            }
            (Signature::Fixed(fixed), _) if accepts(&fixed().0, &values) => fixed(),
            _ => return self.wrong_arguments(builtin, span),
        };
        let mut operands = Vec::new();
        for ((value, ty), written) in values.into_iter().zip(&parameters).zip(arguments) {
            operands.push(match value.ty == *ty {
                true => settled(value),
                false => self.body.typing(written.span).convert(value, ty)?,
            });
        }
        Some(match builtin.is_action() {
            true => emit_action(self.body, Action::Call(builtin), operands, result),
            false => Expr::apply(Operation::Call(builtin), operands, result),
        })
    }

    /// The other built-ins whose arguments are all values.
    fn builtin_of_values(
        &mut self,
        builtin: Builtin,
        name: Span,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        use Builtin::*;
        let values = self.operands(arguments)?;
        let extreme = if builtin == Min { Operation::Min } else { Operation::Max };
        match (builtin, &values[..]) {
            (Len, [value]) if value.ty.element().is_some() || value.ty == Type::Str => {
                Some(Expr::apply(Operation::Len, values, Type::I64))
            }
            (Shape, [value]) if value.ty.element().is_some() => {
                Some(Expr::apply(Operation::Shape, values, Type::I64.array()))
            }
            (Copy, [value]) => Some(self.body.spill(settled(value.clone()))),
            (Min | Max, [array]) if let Some(element) = number_element(&array.ty) => {
                Some(Expr::apply(extreme, values, element))
            }
            (Min | Max, [_, _, ..]) if values.iter().all(|value| value.ty.is_number()) => {
                let pair = |a: Expr, b| Expr::apply(extreme, [a.clone(), b], a.ty);
                self.body.typing(span).unify(values)?.into_iter().reduce(pair)
            }
            (Concat, [_, ..]) if values.iter().all(|value| value.ty == Type::Str) => {
                Some(Expr::apply(Operation::Concat, values, Type::Str))
            }
            (Concat, _)
                if let Some(array) = values.iter().find(|value| value.ty.element().is_some()) =>
            {
                // Arrays of several dimensions are joined along the first.
                let shaped = values.iter().find(|value| value.ty.dimensions() > Some(1));
                let flat = array.ty.element()?.clone().array();
                let ty = shaped.map_or(flat, |value| value.ty.clone());
                let part = |(value, written): (Expr, &ir::Expr)| {
                    self.body.typing(written.span).convert(as_array(value), &ty)
                };
                let parts: Vec<_> =
                    values.into_iter().zip(arguments).map(part).collect::<Option<_>>()?;
                Some(Expr::apply(Operation::Concat, parts, ty))
            }
            (Gather, [value]) if value.ty.is_plain() && value.ty != Type::Str => {
                let is_array = value.ty.element().is_some();
                let ty = if is_array { value.ty.clone() } else { value.ty.clone().array() };
                collective(self.body, Action::Gather, ty, vec![settled(value.clone())], name)
            }
            (Broadcast, [value]) if value.ty.is_plain() => collective(
                self.body,
                Action::Broadcast,
                value.ty.clone(),
                vec![settled(value.clone())],
                name,
            ),
            _ => self.wrong_arguments(builtin, span),
        }
    }

    pub(super) fn builtin_statement(
        &mut self,
        builtin: Builtin,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<()> {
        use Builtin::*;
        let statement = match (builtin, arguments) {
            (Print, _) => StatementKind::Print(self.format(arguments)?),
            (Fail, _) => StatementKind::Fail(self.format(arguments)?),
            (Write, [path, fields @ ..]) if !fields.is_empty() => self.write(path, fields, span)?,
            (Record, [path, cells @ ..]) if !cells.is_empty() => self.record(path, cells)?,
            (Break, []) => return self.body.leave_loop(span),
            (Skip, []) => skip(self.body, span)?,
            (Stop, [written]) if let Some(name) = written.hyphenated() => {
                return puppet::stop(self.body, &name, written.span);
            }
            (Send | SendAsync, [group, values @ ..]) => {
                self.send(group, values, builtin == SendAsync)?
            }
            (Queue, [queue]) if let Some(queue) = queue.name() => {
                let action = Action::CreateQueue(self.body.builder.slot(queue));
                StatementKind::Action { action, operands: Vec::new(), result: None }
            }
            (Push, [queue, value]) if let Some(queue) = queue.name() => self.push(queue, value)?,
            _ => return self.wrong_arguments(builtin, span),
        };
        self.body.code.emit(statement);
        Some(())
    }

    pub(super) fn wrong_arguments<T>(&self, builtin: Builtin, span: Span) -> Option<T> {
        let Definition { name, usage, .. } = builtin.definition();
        let error = Diagnostic::new(span, format!("`{name}` does not take these arguments"));
        self.body.errors.report(error.help(format!("it is {usage}")))
    }

    fn push(&mut self, queue: &str, written: &ir::Expr) -> Option<StatementKind> {
        let value = self.expr(written)?;
        self.body.errors.require(value.ty.is_plain(), written.span, || {
            format!("a queue cannot hold `{}`", value.ty)
        })?;
        // A puppet pops a bare integer literal as C's `int`.
        let value = match is_loose(&value) && value.ty.is_integer() {
            true => self.body.typing(written.span).convert(value, &Type::I32)?,
            false => settled(value),
        };
        self.body.queued.entry(queue.into()).or_default().push_back(value.ty.clone());
        let action = Action::Push(self.body.builder.slot(queue));
        Some(StatementKind::Action { action, operands: vec![value], result: None })
    }

    fn send(
        &mut self,
        group: &ir::Expr,
        values: &[ir::Expr],
        optional: bool,
    ) -> Option<StatementKind> {
        let errors = self.body.errors;
        let channel = channel(self.body, group, true)?;
        let mut operands = Vec::new();
        let mut types = Vec::new();
        for written in values {
            let Some(name) =
                written.name().filter(|name| types.iter().all(|(sent, _)| sent != name))
            else {
                let error = Diagnostic::new(written.span, "values are sent by name, each once");
                errors.push(error.help("assign this to a variable of its own first"));
                continue;
            };
            match self.expr(written) {
                Some(value) if value.ty.is_plain() => {
                    types.push((name.to_owned(), value.ty.clone()));
                    operands.push(value);
                }
                Some(value) => errors
                    .push(Diagnostic::new(written.span, format!("`{}` cannot be sent", value.ty))),
                None => {}
            }
        }
        let names = self.body.add_send(channel, types, optional, group.span);
        self.body.sends_on.insert(channel);
        let action = Action::Send { channel, optional, names };
        Some(StatementKind::Action { action, operands, result: None })
    }

    /// The condition `receive(group)`, which binds all that the group sends.
    pub fn receive(&mut self, arguments: &[ir::Expr], span: Span) -> Option<Expr> {
        let body = &mut *self.body;
        let [group] = arguments else {
            return body
                .errors
                .error(span, "`receive` takes one group, and binds all that it sends");
        };
        let channel = channel(body, group, false)?;
        let ends = &body.builder.plan.channels[channel];
        let names: Vec<_> =
            body.channels.sent(&ends.from, &ends.to).into_iter().map(|(name, _)| name).collect();
        let wanted =
            names.iter().filter_map(|name| Some((name.clone(), body.shared.type_of(name)?)));
        body.channels.add_receive(channel, wanted.collect(), group.span);
        let slots = names.iter().map(|name| body.builder.slot(name)).collect();
        let arrived = body.temporary(Type::BOOL);
        let action = Action::Receive { channel, slots };
        emit_exchange(
            body,
            &[],
            &names,
            StatementKind::Action { action, operands: Vec::new(), result: Some(arrived) },
        );
        Some(Expr::flag(arrived))
    }
}

/// Emits `action`, and returns its result.
fn emit_action(body: &mut BodyBuilder, action: Action, operands: Vec<Expr>, ty: Type) -> Expr {
    let result = body.temporary(ty);
    body.code.emit(StatementKind::Action { action, operands, result: Some(result) });
    body.read(result)
}

/// Whether the statement being checked may run in a group, or in an item of an ensemble.
pub(super) fn may_have_ranks(body: &BodyBuilder) -> bool {
    !body.declarations.workflow.groups.is_empty()
        || body.frames.find(|frame| frame.is_ensemble).is_some()
        || body.kind == BodyKind::Flow && body.declarations.has_ensemble
}

pub(super) fn collective(
    body: &mut BodyBuilder,
    action: Action,
    ty: Type,
    operands: Vec<Expr>,
    span: Span,
) -> Option<Expr> {
    if !may_have_ranks(body) {
        let message =
            format!("`{}` works over the ranks of a group, and `run` has none", action.name());
        let help = "put these statements in a group, or in a fan with `ranks`";
        return body.errors.report(Diagnostic::new(span, message).help(help));
    }
    Some(emit_action(body, action, operands, ty))
}

/// Its type is the one that a puppet declares, or else that of the matching `push`.
fn pop(body: &mut BodyBuilder, queue: &str, span: Span) -> Option<Expr> {
    let pushed = body
        .queued
        .get_mut(queue)
        .and_then(|types| if types.len() > 1 { types.pop_front() } else { types.front().cloned() });
    let Some(ty) = body.shared.type_of(queue).or(pushed) else {
        let error = Diagnostic::new(span, format!("the type of what `{queue}` holds is not known"));
        let help =
            format!("list it in the `writes` of the puppet that fills it, as in `{queue}: i32`");
        return body.errors.report(error.help(help));
    };
    let action = Action::Pop(body.builder.slot(queue));
    Some(emit_action(body, action, Vec::new(), ty))
}

fn skip(body: &mut BodyBuilder, span: Span) -> Option<StatementKind> {
    let Some(level) = body.frames.innermost_pipe() else {
        return body.errors.error(span, "`skip` drops an item of a pipe, and this is in none");
    };
    let flag = body.frames.pipe_at(level).skip.unwrap_or_else(|| body.new_flag("skip", level));
    let pipe = body.frames.pipe_at(level);
    pipe.skip = Some(flag);
    pipe.may_skip = true;
    Some(StatementKind::set(flag, Expr::bool(true)))
}

fn channel(body: &mut BodyBuilder, group: &ir::Expr, is_send: bool) -> Option<ChannelId> {
    let name = group
        .hyphenated()
        .or_else(|| body.errors.error(group.span, "expected the name of a group"))?;
    body.channel(&name, is_send, group.span)
}

/// Whether `values` convert to these `parameters` without `as`.
fn accepts(parameters: &[Type], values: &[Expr]) -> bool {
    let fits = |(ty, value): (&Type, &Expr)| converted(value.clone(), ty).is_ok();
    parameters.len() == values.len() && parameters.iter().zip(values).all(fits)
}

/// The element type of `ty`, if it is an array of numbers.
fn number_element(ty: &Type) -> Option<Type> {
    ty.element().filter(|element| element.is_number()).cloned()
}

/// `value` if it is an array, and otherwise a list of that one item.
fn as_array(value: Expr) -> Expr {
    let ty = value.ty.clone();
    if ty.element().is_some() { value } else { Expr::apply(Operation::List, [value], ty.array()) }
}

fn reduce_op(name: &str) -> Option<ReduceOp> {
    match name {
        "sum" => Some(ReduceOp::Sum),
        "min" => Some(ReduceOp::Min),
        "max" => Some(ReduceOp::Max),
        _ => None,
    }
}
