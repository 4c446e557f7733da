//! Adds the signatures of steps and flows to the plan, with their lengths and computed values.

use super::body::{BodyBuilder, BodyKind, Context};
use super::diagnostics::Diagnostics;
use super::expr::ExprChecker;
use crate::diagnostic::{Diagnostic, Span, Spanned};
use crate::ir::{self, Binary, Mode};
use crate::plan::{Block, Expr, Implementation, Operation, Parameter, Routine, Storage};
use crate::types::{Effect, Type};
use std::collections::{HashSet, VecDeque};

/// Adds the steps and then the flows, whose bodies are still empty.
pub fn add_signatures(context: &mut Context) {
    let workflow = context.declarations.workflow;
    for step in &workflow.steps {
        let implementation = match (&step.command, &step.rust) {
            (Some(_), _) => Implementation::Command,
            (_, Some(function)) => Implementation::Rust(function.clone()),
            _ if let Some(module) = step.python_module() => Implementation::Python {
                module: module.into(),
                function: step.symbol().value.clone(),
            },
            _ => Implementation::Native,
        };
        let routine =
            routine(context, &step.name, &step.signature, step.effect.as_ref(), implementation);
        let cost = context.builder.costs(&step.cost);
        context.builder.plan.routines.push(Routine { is_trusted: step.trust, cost, ..routine });
    }
    for flow in &workflow.flows {
        let implementation = Implementation::Flow {
            body: Block::default(),
            outputs: Vec::new(),
            passed: Vec::new(),
        };
        let routine =
            routine(context, &flow.name, &flow.signature, flow.effect.as_ref(), implementation);
        context.builder.plan.routines.push(Routine { is_trusted: flow.trust, ..routine });
    }
}

fn routine(
    context: &mut Context,
    name: &ir::Name,
    signature: &ir::Signature,
    effect: Option<&Spanned<Effect>>,
    implementation: Implementation,
) -> Routine {
    let mut body = BodyBuilder::new(context, BodyKind::Signature, &[]);
    let define =
        |param: &ir::Parameter| body.define(&param.name.value, param.ty.clone(), Storage::Argument);
    let variables: Vec<_> = signature.params.iter().map(define).collect();
    let mut parameters = Vec::new();
    let is_native = matches!(implementation, Implementation::Native);
    for (written @ ir::Parameter { name, mode, ty, extents, computed }, variable) in
        signature.params.iter().zip(variables)
    {
        let extent =
            |own: &Option<_>| ExprChecker::new(&mut body).without_calls(own.as_ref()?, &Type::I64);
        let extents = extents.iter().map(extent).collect();
        // After an error the parameter is still computed, so that calls which leave it out give no
        // more.
        let computed = computed.as_ref().map(|value| {
            let checked = match mentions_stride(value) {
                true => dense_stride(&mut body, written, value.span, is_native),
                false => ExprChecker::new(&mut body).without_calls(value, ty),
            };
            checked.unwrap_or(Expr::bool(false))
        });
        parameters.push(Parameter {
            name: name.value.clone(),
            variable,
            mode: *mode,
            ty: ty.clone(),
            extents,
            computed,
        });
    }
    let result = |result: &ir::Typed| (result.name.value.clone(), result.ty.clone());
    Routine {
        declared: effect.map(|effect| (effect.value, effect.span)),
        order: evaluation_order(&parameters, signature, body.errors),
        parameters,
        returns: signature.returns.iter().map(result).collect(),
        ..Routine::new(name.value.clone(), name.span, implementation)
    }
}

fn mentions_stride(value: &ir::Expr) -> bool {
    let mut found = false;
    value.walk(&mut |expr| {
        found |= matches!(&expr.value, ir::ExprKind::Call(name, _) if name.value == "stride");
    });
    found
}

/// The value of a `parameter` that is a stride, for a dense array. Only the step's glue knows whether
/// it passes a section in place, and it then replaces this value.
fn dense_stride(
    body: &mut BodyBuilder,
    parameter: &ir::Parameter,
    span: Span,
    is_native: bool,
) -> Option<Expr> {
    let errors = body.errors;
    errors
        .require(is_native, span, || "only a step in C, C++ or Fortran takes a `stride`".into())?;
    let Some((name, axis)) = parameter.stride().filter(|_| parameter.ty.is_integer()) else {
        let error =
            Diagnostic::new(span, "`stride` must be the whole value of an integer parameter");
        return errors.report(
            error.help("write `ld: i32 = stride(a)`, or `stride(a, 1)` for another dimension"),
        );
    };
    let array = body.lookup(name, span)?;
    let Some(count) = array.ty.dimensions().filter(|&count| axis < count) else {
        let message = format!("`{name}` is `{}`, which has no dimension {axis}", array.ty);
        let help =
            "`stride` needs a parameter with a shape, such as `[f64; _, _]`, and counts from 0";
        return errors.report(Diagnostic::new(span, message).help(help));
    };
    let times = |a, b| Expr::apply(Operation::Binary(Binary::Mul), [a, b], Type::I64);
    let stride =
        (axis + 1..count).map(|inner| array.clone().extent(inner)).fold(Expr::int(1), times);
    body.typing(span).convert(stride, &parameter.ty)
}

/// The indices of the parameters, with each after those that its value or its length needs.
fn evaluation_order(
    parameters: &[Parameter],
    signature: &ir::Signature,
    errors: &Diagnostics,
) -> Vec<usize> {
    let is_made_by_call =
        |parameter: &&Parameter| parameter.computed.is_some() || parameter.may_be_omitted();
    let mut unknown: HashSet<_> =
        parameters.iter().filter(is_made_by_call).map(|parameter| parameter.variable).collect();
    let mut order = Vec::new();
    let mut waiting = VecDeque::from_iter(0..parameters.len());
    while let Some(next) = waiting.iter().position(|&index| {
        let mut needs = parameters[index].exprs().flat_map(Expr::variables);
        needs.all(|variable| !unknown.contains(&variable))
    }) {
        // An `out` number has no value until the routine returns, nor a stride until it is called.
        let parameter = &parameters[waiting[next]];
        let is_stride = signature.params[waiting[next]].stride().is_some();
        if !(is_stride || parameter.mode == Mode::Out && parameter.is_returned()) {
            unknown.remove(&parameter.variable);
        }
        order.extend(waiting.remove(next));
    }
    if let Some(&stuck) = waiting.front() {
        let name = &signature.params[stuck].name;
        let has_stride = signature.params.iter().any(|param| param.stride().is_some());
        let help = has_stride.then(|| "nor can a parameter depend on a `stride`".into());
        let message = format!("`{}` depends on itself, or on an output", name.value);
        errors.push(Diagnostic { help, ..Diagnostic::new(name.span, message) });
    }
    order
}
