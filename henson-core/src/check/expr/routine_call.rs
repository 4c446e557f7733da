//! A call of a step or a flow: which argument goes to which parameter, and where each output goes.

use super::assignment::{Binding, PendingOutputs};
use super::checker::ExprChecker;
use super::order::LaterEffects;
use crate::check::diagnostics::Diagnostics;
use crate::check::launch;
use crate::check::typing::converted;
use crate::diagnostic::{Diagnostic, Span, counted, list};
use crate::ir::{self, Mode};
use crate::plan::{Argument, Expr, Parameter, Routine, RoutineId, StatementKind};
use crate::types::Type;

/// A routine's signature, as one call sees it.
struct Callee {
    name: String,
    /// The parameters that are not computed.
    formals: Vec<Formal>,
    /// The results, and then the parameters that the call omits.
    outputs: Vec<(String, Type)>,
    result_count: usize,
}

struct Formal {
    name: String,
    mode: Mode,
    ty: Type,
    is_returned: bool,
    may_be_omitted: bool,
    is_omitted: bool,
}

/// A call that is being put together. An output with no target is the value of the call.
#[derive(Default)]
struct PartialCall {
    arguments: Vec<Argument>,
    /// The target and the type of each result and each returned parameter.
    results: Vec<(Option<ir::Expr>, Type)>,
    /// The same for each array that the call allocates, with its index among the arguments.
    fresh: Vec<(usize, Option<ir::Expr>, Type)>,
}

impl Callee {
    /// A call passes either every parameter, or only those that may not be omitted.
    fn new(routine: &Routine, arguments: Option<&[ir::Expr]>) -> Self {
        let passed = routine.parameters.iter().filter(|parameter| parameter.computed.is_none());
        let omits = arguments.is_none_or(|given| given.len() != passed.clone().count());
        let formal = |parameter: &Parameter| Formal {
            name: parameter.name.clone(),
            mode: parameter.mode,
            ty: parameter.ty.clone(),
            is_returned: parameter.is_returned(),
            may_be_omitted: parameter.may_be_omitted(),
            is_omitted: omits && parameter.may_be_omitted(),
        };
        let formals: Vec<_> = passed.map(formal).collect();
        let omitted = formals.iter().filter(|formal| formal.is_omitted);
        let omitted = omitted.map(|formal| (formal.name.clone(), formal.ty.clone()));
        let outputs = routine.returns.iter().cloned().chain(omitted).collect();
        Self { name: routine.name.clone(), formals, outputs, result_count: routine.returns.len() }
    }

    fn passed(&self) -> impl Iterator<Item = &Formal> {
        self.formals.iter().filter(|formal| !formal.is_omitted)
    }

    fn expect_arguments(&self, given: usize, span: Span, errors: &Diagnostics) -> Option<()> {
        let wanted = self.passed().count();
        if given == wanted {
            return Some(());
        }
        let message =
            format!("`{}` takes {}, but is given {given}", self.name, counted(wanted, "argument"));
        let names = list(self.passed().map(|formal| &formal.name), "and");
        let note = (wanted > 0).then(|| format!("it takes {names}"));
        errors.report(Diagnostic { note, ..Diagnostic::new(span, message) })
    }

    fn wrong_output_count(&self, span: Span) -> Diagnostic {
        let routine = &self.name;
        let names: Vec<_> = self
            .outputs
            .iter()
            .map(|(name, _)| if name.is_empty() { "result" } else { name })
            .collect();
        match names[..] {
            [] => Diagnostic::new(span, format!("`{routine}` gives no value here")),
            [one] => Diagnostic::new(span, format!("`{routine}` gives one value here, `{one}`")),
            _ => Diagnostic::new(span, format!("`{routine}` gives {} values here", names.len()))
                .help(format!(
                    "bind them as `({}) = {routine}(…)`; `_` drops one",
                    names.join(", ")
                )),
        }
    }
}

impl PartialCall {
    fn add_output(&mut self, formal: &Formal, target: Option<ir::Expr>) {
        if formal.is_returned {
            self.results.push((target, formal.ty.clone()));
        } else {
            self.fresh.push((self.arguments.len(), target, formal.ty.clone()));
            // This holds the argument's position until all inputs are known.
            self.arguments.push(Argument::In(Expr::bool(false)));
        }
    }
}

/// The variable `name`. A result that has no name is dropped.
fn variable_named(name: &str, span: Span) -> ir::Expr {
    ir::Expr::new(ir::ExprKind::Name(if name.is_empty() { "_" } else { name }.into()), span)
}

impl ExprChecker<'_, '_> {
    /// Emits a call. The inner option is its value, if `binding` asks for that.
    pub(super) fn call_routine(
        &mut self,
        routine: RoutineId,
        arguments: Option<&[ir::Expr]>,
        binding: Binding,
        span: Span,
    ) -> Option<Option<Expr>> {
        let callee = Callee::new(&self.body.builder.plan.routines[routine], arguments);
        let targets = self.output_targets(&callee, binding, span);
        let counted = arguments
            .map_or(Some(()), |given| callee.expect_arguments(given.len(), span, self.body.errors));
        let targets = targets?;
        let Some(call) = counted.and_then(|()| self.arguments(&callee, arguments, &targets, span))
        else {
            // The outputs are declared all the same, so that their uses give no more errors.
            for (target, (_, ty)) in targets.iter().zip(&callee.outputs) {
                if let Some(name) = target.as_ref().and_then(ir::Expr::name) {
                    self.body.target(name, ty);
                }
            }
            return None;
        };
        self.emit_call(routine, call, &callee)
    }

    /// The target of each output.
    fn output_targets(
        &mut self,
        callee: &Callee,
        binding: Binding,
        span: Span,
    ) -> Option<Vec<Option<ir::Expr>>> {
        let targets: Vec<_> = match binding {
            Binding::Names => {
                callee.outputs.iter().map(|(name, _)| Some(variable_named(name, span))).collect()
            }
            Binding::Targets(targets) => targets.iter().cloned().map(Some).collect(),
            Binding::Value => vec![None],
        };
        if targets.len() == callee.outputs.len() {
            return Some(targets);
        }
        self.body.set_unknown(targets.iter().flatten().filter_map(ir::Expr::name));
        self.body.errors.report(callee.wrong_output_count(span))
    }

    /// Checks the `arguments`. If there are none, each parameter takes the variable of its own
    /// name.
    fn arguments(
        &mut self,
        callee: &Callee,
        arguments: Option<&[ir::Expr]>,
        targets: &[Option<ir::Expr>],
        span: Span,
    ) -> Option<PartialCall> {
        let mut targets = targets.iter().cloned();
        let mut call = PartialCall::default();
        for (_, ty) in &callee.outputs[..callee.result_count] {
            call.results.push((targets.next()?, ty.clone()));
        }
        let by_name: Vec<_> =
            callee.passed().map(|formal| variable_named(&formal.name, span)).collect();
        let given: Vec<_> = arguments.unwrap_or(&by_name).iter().collect();
        let mut given = given.iter().zip(LaterEffects::of_each(self.body, &given));
        let mut is_valid = true;
        for formal in &callee.formals {
            if formal.is_omitted {
                call.add_output(formal, targets.next()?);
                continue;
            }
            let (written, later) = given.next()?;
            let note = || {
                let name = &callee.name;
                let input = format!("{}: {}", formal.name, formal.ty);
                match arguments {
                    Some(_) => format!("it is passed to `{name}` as `{input}`"),
                    None => format!(
                        "with no arguments, `{name}` takes `{input}` by that name; `{name}(…)` passes other values"
                    ),
                }
            };
            let errors = self.body.errors;
            is_valid &= errors
                .with_note(note, || self.argument(&mut call, formal, written, &later))
                .is_some();
        }
        is_valid.then_some(call)
    }

    fn argument(
        &mut self,
        call: &mut PartialCall,
        formal: &Formal,
        written: &ir::Expr,
        later: &LaterEffects,
    ) -> Option<()> {
        if formal.mode == Mode::In {
            let value = self.expr_as(written, &formal.ty)?;
            call.arguments.push(Argument::In(later.protect(self.body, value)));
            return Some(());
        }
        let is_new = written.name().is_some_and(|name| {
            name == "_"
                || !self.body.find(name).is_some_and(|found| self.body.scopes.is_assigned(found))
        });
        if formal.may_be_omitted && (formal.is_returned || is_new) {
            call.add_output(formal, Some(written.clone()));
            return Some(());
        }
        let (place, value) = self.place(written)?;
        if formal.is_returned {
            let value = self.body.typing(written.span).convert(value, &formal.ty)?;
            call.arguments.push(Argument::In(later.protect(self.body, value)));
            call.add_output(formal, Some(written.clone()));
        } else {
            let value = self.body.with_saved_shape(value, &formal.ty);
            let is_reshaped = converted(value.clone(), &formal.ty).is_ok()
                && value.ty.element().is_some_and(|own| Some(own) == formal.ty.element());
            let fits = value.ty == formal.ty
                || is_reshaped
                || value.ty.is_inferred()
                || matches!((&value.ty, &formal.ty), (Type::Rust(_), Type::Rust(_)));
            self.body.errors.require(fits, written.span, || {
                format!("expected `{}`, but this is `{}`", formal.ty, value.ty)
            })?;
            call.arguments.push(Argument::InPlace(place));
        }
        Some(())
    }

    /// A value of a Rust type is lent and never copied, so a call that changes one cannot take it
    /// twice.
    fn expect_no_aliases(&self, arguments: &[Argument]) {
        let is_passed = |variable| {
            move |argument: &&Argument| match argument {
                Argument::In(value) => value.variable() == Some(variable),
                Argument::InPlace(place) => place.variable == variable,
                Argument::Fresh(_) => false,
            }
        };
        for argument in arguments {
            if let Argument::InPlace(place) = argument
                && let Type::Rust(_) = self.body.variable(place.variable).ty
                && arguments.iter().filter(is_passed(place.variable)).count() > 1
            {
                let name = &self.body.variable(place.variable).name;
                let message =
                    format!("this call changes `{name}`, so it cannot also be passed it again");
                self.body.errors.push(Diagnostic::new(self.body.code.span, message));
            }
        }
    }

    fn emit_call(
        &mut self,
        routine: RoutineId,
        call: PartialCall,
        callee: &Callee,
    ) -> Option<Option<Expr>> {
        let PartialCall { mut arguments, results, fresh } = call;
        self.expect_no_aliases(&arguments);
        let mut pending = PendingOutputs::new();
        for (index, target, ty) in fresh {
            let variables = |argument: &Argument| match argument {
                Argument::In(value) => value.variables(),
                Argument::InPlace(place) => vec![place.variable],
                Argument::Fresh(variable) => vec![*variable],
            };
            let in_use: Vec<_> = arguments.iter().flat_map(variables).collect();
            arguments[index] =
                Argument::Fresh(self.output_variable(target, &ty, &in_use, &mut pending));
        }
        let result = |(target, ty): (Option<ir::Expr>, Type)| {
            let is_dropped = target.as_ref().and_then(ir::Expr::name) == Some("_");
            (!is_dropped).then(|| self.output_variable(target, &ty, &[], &mut pending))
        };
        let results: Vec<_> = results.into_iter().map(result).collect();
        self.body.puppet_has_run |= self.body.declarations.resumes_puppets(routine);
        let step = self.body.declarations.step(routine);
        let call = match step.and_then(|step| step.command.as_ref()) {
            Some(command) => {
                let input = |(formal, argument): (&Formal, _)| match argument {
                    Argument::In(value) => Some((formal.name.clone(), value)),
                    _ => None,
                };
                let inputs = callee.formals.iter().zip(arguments).filter_map(input).collect();
                StatementKind::Command {
                    routine,
                    launch: launch::check(self.body, None, command, &inputs)?,
                    result: results.into_iter().next().flatten(),
                }
            }
            None => StatementKind::Call { routine, arguments, results },
        };
        self.body.code.emit(self.body.retried(step.map_or(0, |step| step.retry), call));
        self.store_outputs(pending)
    }
}
