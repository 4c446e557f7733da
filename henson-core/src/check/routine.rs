//! The signatures of steps and flows.

use super::checker::Checker;
use super::state::Body;
use crate::builtins::Builtin;
use crate::diagnostic::{Diagnostic, Spanned};
use crate::ir;
use crate::ir::Mode;
use crate::plan::*;
use crate::types::{Effect, Type};
use std::collections::{HashSet, VecDeque};

impl<'a> Checker<'a> {
    pub(super) fn routines(&mut self) {
        let workflow = self.workflow;
        for step in &workflow.steps {
            let implementation = match (&step.command, &step.rust) {
                (Some(_), _) => Implementation::Command,
                (_, Some(function)) => Implementation::Rust(function.clone()),
                _ => Implementation::Native,
            };
            self.step_keys(step);
            self.routine(&step.name, &step.signature, (&step.effect, step.trust), implementation);
            let cost = self.costs(&step.cost);
            self.plan.routines.last_mut().expect("it has just been added").cost = cost;
        }
        for flow in &workflow.flows {
            let implementation = Implementation::Flow {
                body: Block::default(),
                outputs: Vec::new(),
                passed: Vec::new(),
            };
            self.routine(&flow.name, &flow.signature, (&flow.effect, flow.trust), implementation);
        }
        self.find_resumed_by_flows();
        for (index, flow) in workflow.flows.iter().enumerate() {
            self.flow(RoutineId::new(workflow.steps.len() + index), flow);
        }
    }

    fn step_keys(&mut self, step: &ir::Step) {
        let (name, signature) = (&step.name, &step.signature);
        if step.command.is_some() {
            self.require(!step.has_code(), name.span, || {
                format!("`{}` has both `sources` and `command`", name.value)
            });
            if let Some(effect) = &step.effect {
                self.require(effect.value == Effect::Global || step.trust, effect.span, || {
                    "a command is global, unless `trust = true` vouches for it".into()
                });
            }
            let unfit = signature
                .params
                .iter()
                .filter(|param| param.mode != Mode::In || param.computed.is_some())
                .map(|param| &param.name);
            for output in unfit.chain(signature.returns.iter().map(|result| &result.name)) {
                self.errors.push(Diagnostic::new(output.span, "a command has only plain inputs"));
            }
            return;
        }
        let has_library = [&step.build, &self.workflow.build]
            .iter()
            .any(|keys| !keys.libs.is_empty() || !keys.pkg_config.is_empty());

        if !step.has_code() && step.rust.is_none() && !(step.abi.is_some() && has_library) {
            let error = Diagnostic::new(
                name.span,
                format!("the step `{}` has nothing to call", name.value),
            );
            self.errors.push(error.help(
                "give it `sources` or a `command`; a library's routine has `libs` and `abi`",
            ));
        }
        for param in &signature.params {
            let is_text = param.ty.element().unwrap_or(&param.ty) == &Type::Str;
            let is_native = step.rust.is_none();
            let is_possible = !is_text
                || (param.ty == Type::Str && param.mode == Mode::In)
                || (!is_native && param.ty != Type::Str);
            self.require(is_possible, param.name.span, || {
                "only one string, as an input, can be passed to this step".into()
            });
        }
        for (index, result) in signature.returns.iter().enumerate().filter(|_| step.rust.is_none())
        {
            if index > 0 || result.ty.scalar().is_none() {
                let error = Diagnostic::new(
                    result.name.span,
                    "a C, C++ or Fortran routine returns one number",
                );
                self.errors.push(error.help("make this an `out` parameter"));
            }
        }
    }

    fn routine(
        &mut self,
        name: &ir::Name,
        signature: &ir::Signature,
        (effect, is_trusted): (&Option<Spanned<Effect>>, bool),
        implementation: Implementation,
    ) {
        self.begin_body(Body::default(), &[]);
        let results = signature
            .returns
            .iter()
            .map(|result| &result.name)
            .filter(|result| !result.value.is_empty());
        let outputs =
            signature.params.iter().filter(|param| param.mode != Mode::In).map(|param| &param.name);
        self.distinct(signature.params.iter().map(|param| &param.name));
        self.distinct(results.chain(outputs.filter(|output| {
            signature.returns.iter().any(|result| result.name.value == output.value)
        })));
        let variables: Vec<_> = signature
            .params
            .iter()
            .map(|param| self.declare(&param.name.value, param.ty.clone(), Storage::Argument))
            .collect();
        variables.iter().for_each(|variable| self.mark_assigned(*variable));
        let mut parameters = Vec::new();
        for (param, variable) in signature.params.iter().zip(variables) {
            if let Some(effect) = effect
                .as_ref()
                .filter(|effect| effect.value == Effect::Pure && param.mode == Mode::InOut)
            {
                let error = Diagnostic::new(
                    param.name.span,
                    format!(
                        "`{}` is declared pure, but it changes `{}`",
                        name.value, param.name.value
                    ),
                );
                self.errors.push(error.related(effect.span, "declared pure here").help(
                    "declare it `local`; or, if it only writes that, mark the parameter as `out`",
                ));
            }
            self.require(
                param.computed.is_none() || param.mode == Mode::In,
                param.name.span,
                || "only an input can be computed".into(),
            );
            let length =
                param.length.as_ref().and_then(|length| self.parameter_expr(length, &Type::I64));
            let computed = param
                .computed
                .as_ref()
                .map(|value| self.parameter_expr(value, &param.ty).unwrap_or(Expr::bool(false)));
            parameters.push(Parameter {
                name: param.name.value.clone(),
                variable,
                mode: param.mode,
                ty: param.ty.clone(),
                length,
                computed,
            });
        }
        self.plan.routines.push(Routine {
            declared: effect.as_ref().map(|effect| (effect.value, effect.span)),
            is_trusted,
            parameters,
            returns: signature
                .returns
                .iter()
                .map(|result| (result.name.value.clone(), result.ty.clone()))
                .collect(),
            ..Routine::new(name.value.clone(), name.span, implementation)
        });
        self.order_parameters(signature);
    }

    fn parameter_expr(&mut self, written: &ir::Expr, ty: &Type) -> Option<Expr> {
        let mut calls = false;
        written.walk(&mut |expr| {
            calls |= expr.callee().is_some_and(|(name, arguments)| {
                let is_callable = self.callables.contains_key(name.value.as_str())
                    || Builtin::named(&name.value).is_some_and(Builtin::is_action);
                is_callable && (arguments.is_some() || self.find(&name.value).is_none())
            });
        });
        let (statements, value) = if calls {
            (Vec::new(), None)
        } else {
            self.collect(|checker| checker.expr_as(written, ty))
        };
        self.require(!calls && statements.is_empty(), written.span, || {
            "a parameter's length or value cannot call a step or copy".into()
        })?;
        value
    }

    /// Puts each parameter after those that its value or length needs.
    fn order_parameters(&mut self, signature: &ir::Signature) {
        let Some(routine) = self.plan.routines.last_mut() else { return };
        let parameters = &routine.parameters;
        let is_late = |parameter: &&Parameter| {
            let is_made = parameter.is_returned() || parameter.length.is_some();
            parameter.computed.is_some() || parameter.mode == Mode::Out && is_made
        };
        let mut unknown: HashSet<_> =
            parameters.iter().filter(is_late).map(|parameter| parameter.variable).collect();
        let (mut order, mut waiting) = (Vec::new(), VecDeque::from_iter(0..parameters.len()));
        while let Some(next) = waiting.iter().position(|&index| {
            let Parameter { length, computed, .. } = &parameters[index];
            let mut needs = length.iter().chain(computed).flat_map(Expr::variables);
            needs.all(|variable| !unknown.contains(&variable))
        }) {
            let parameter = &parameters[waiting[next]];
            if !(parameter.mode == Mode::Out && parameter.is_returned()) {
                unknown.remove(&parameter.variable);
            }
            order.extend(waiting.remove(next));
        }
        if let Some(&stuck) = waiting.front() {
            let name = &signature.params[stuck].name;
            self.errors.push(Diagnostic::new(
                name.span,
                format!("`{}` depends on itself, or on an output", name.value),
            ));
        }
        routine.order = order;
    }
}
