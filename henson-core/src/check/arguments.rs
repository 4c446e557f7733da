//! A call of a step or a flow: which argument goes to which parameter, and where each output is bound.

use super::checker::Checker;
use super::order::Later;
use crate::diagnostic::{Diagnostic, Span, counted, list};
use crate::ir;
use crate::ir::{ExprKind as Written, Mode};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashMap;

/// Where a call's result and omitted `out`s go.
#[derive(Clone, Copy)]
pub enum Binding<'e> {
    /// Each to its own name.
    Names,
    Targets(&'e [ir::Expr]),
    /// There is one, and it is the call's value.
    Value,
}

/// A parameter, as a call sees it.
#[derive(Clone)]
struct Formal {
    name: String,
    mode: Mode,
    ty: Type,
    is_returned: bool,
    may_be_omitted: bool,
}

/// A call that is being put together.
#[derive(Default)]
struct Draft {
    arguments: Vec<Argument>,
    /// Where each result goes, with its type; none for the call's value.
    results: Vec<(Option<ir::Expr>, Type)>,
    /// The same for each array that the call allocates, with its place among the arguments.
    fresh: Vec<(usize, Option<ir::Expr>, Type)>,
}

impl Draft {
    fn output(&mut self, formal: &Formal, destination: Option<ir::Expr>) {
        if formal.is_returned {
            self.results.push((destination, formal.ty.clone()));
        } else {
            self.fresh.push((self.arguments.len(), destination, formal.ty.clone()));
            self.arguments.push(Argument::In(Expr::bool(false)));
        }
    }
}

impl Checker<'_> {
    /// Emits a call. The inner option is its value, if `binding` asks for that.
    pub(super) fn call(
        &mut self,
        id: RoutineId,
        arguments: Option<&[ir::Expr]>,
        binding: Binding,
        span: Span,
    ) -> Option<Option<Expr>> {
        let routine = &self.plan.routines[id];
        let (name, returns) = (routine.name.clone(), routine.returns.clone());
        let formal = |parameter: &Parameter| Formal {
            name: parameter.name.clone(),
            mode: parameter.mode,
            ty: parameter.ty.clone(),
            is_returned: parameter.is_returned(),
            may_be_omitted: parameter.may_be_omitted(),
        };
        let formals: Vec<_> = routine
            .parameters
            .iter()
            .filter(|parameter| parameter.computed.is_none())
            .map(formal)
            .collect();
        let named = |name: &str| {
            ir::Expr::new(Written::Name(if name.is_empty() { "_" } else { name }.into()), span)
        };

        let required: Vec<_> = formals.iter().filter(|formal| !formal.may_be_omitted).collect();
        let omits = arguments.is_none_or(|given| given.len() != formals.len());
        let automatic: Vec<_> = required.iter().map(|formal| named(&formal.name)).collect();
        let omitted: Vec<_> =
            formals.iter().filter(|formal| omits && formal.may_be_omitted).collect();
        let outputs: Vec<_> = returns
            .iter()
            .cloned()
            .chain(omitted.iter().map(|formal| (formal.name.clone(), formal.ty.clone())))
            .collect();
        let destinations = self.destinations(&name, &outputs, binding, span, &named);

        let draft = if let Some(given) =
            arguments.filter(|given| omits && given.len() != required.len())
        {
            let names = list(required.iter().map(|formal| &formal.name), "and");
            let mut error = Diagnostic::new(
                span,
                format!(
                    "`{name}` takes {}, but is given {}",
                    counted(required.len(), "argument"),
                    given.len()
                ),
            );
            error.note = (!names.is_empty()).then(|| format!("it takes {names}"));
            self.report(error)
        } else {
            destinations.clone().and_then(|destinations| {
                let mut destinations = destinations.into_iter();
                let mut draft = Draft::default();
                draft.results.extend(
                    returns.iter().map(|(_, ty)| (destinations.next().flatten(), ty.clone())),
                );
                let given: Vec<_> = arguments.unwrap_or(&automatic).iter().collect();
                let mut given = given.iter().zip(self.later_calls(&given));
                let mut is_whole = true;
                for formal in &formals {
                    if omits && formal.may_be_omitted {
                        draft.output(formal, destinations.next().flatten());
                    } else if let Some((written, later)) = given.next() {
                        let errors = self.errors.len();
                        is_whole &= self.argument(&mut draft, formal, written, &later).is_some();
                        for error in
                            self.errors[errors..].iter_mut().filter(|error| error.note.is_none())
                        {
                            let (input, ty) = (&formal.name, &formal.ty);
                            error.note = Some(match arguments {
                                Some(_) => format!("it is passed to `{name}` as `{input}: {ty}`"),
                                None => format!(
                                    "with no arguments, `{name}` takes `{input}: {ty}` by that name; `{name}(…)` passes other values"
                                ),
                            });
                        }
                    }
                }
                is_whole.then_some(draft)
            })
        };
        let Some(draft) = draft else {
            // The outputs exist all the same, so that their uses are no further errors.
            for (destination, (_, ty)) in destinations.into_iter().flatten().zip(&outputs) {
                if let Some(name) = destination.as_ref().and_then(ir::Expr::name) {
                    self.target(name, ty);
                }
            }
            return None;
        };
        self.emit_call(id, draft, &formals)
    }

    fn destinations(
        &mut self,
        routine: &str,
        outputs: &[(String, Type)],
        binding: Binding,
        span: Span,
        named: &dyn Fn(&str) -> ir::Expr,
    ) -> Option<Vec<Option<ir::Expr>>> {
        let wanted = match binding {
            Binding::Names => {
                return Some(outputs.iter().map(|(name, _)| Some(named(name))).collect());
            }
            Binding::Targets(targets) => targets.iter().cloned().map(Some).collect(),
            Binding::Value => vec![None],
        };
        if wanted.len() == outputs.len() {
            return Some(wanted);
        }
        self.set_unknown(wanted.iter().flatten().filter_map(ir::Expr::name));
        let names: Vec<_> =
            outputs.iter().map(|(name, _)| if name.is_empty() { "result" } else { name }).collect();
        self.report(match names[..] {
            [] => Diagnostic::new(span, format!("`{routine}` gives no value here")),
            [one] => Diagnostic::new(span, format!("`{routine}` gives one value here, `{one}`")),
            _ => Diagnostic::new(span, format!("`{routine}` gives {} values here", names.len()))
                .help(format!(
                    "bind them as `({}) = {routine}(…)`; `_` drops one",
                    names.join(", ")
                )),
        })
    }

    fn argument(
        &mut self,
        draft: &mut Draft,
        formal: &Formal,
        written: &ir::Expr,
        later: &Later,
    ) -> Option<()> {
        if formal.mode == Mode::In {
            let value = self.expr_as(written, &formal.ty)?;
            let value = self.before(value, later);
            draft.arguments.push(Argument::In(value));
            return Some(());
        }
        let is_new = written.name().is_some_and(|name| {
            name == "_" || !self.find(name).is_some_and(|found| self.body.assigned.contains(&found))
        });
        if formal.may_be_omitted && (formal.is_returned || is_new) {
            draft.output(formal, Some(written.clone()));
            return Some(());
        }
        let (place, value) = self.place(written)?;
        if formal.is_returned {
            let value = self.convert(value, &formal.ty, written.span)?;
            draft.arguments.push(Argument::In(self.before(value, later)));
            draft.output(formal, Some(written.clone()));
        } else {
            let fits = value.ty == formal.ty
                || value.ty.is_inferred()
                || matches!((&value.ty, &formal.ty), (Type::Rust(_), Type::Rust(_)));
            self.require(fits, written.span, || {
                format!("expected `{}`, but this is `{}`", formal.ty, value.ty)
            })?;
            draft.arguments.push(Argument::InPlace(place));
        }
        Some(())
    }

    fn emit_call(
        &mut self,
        routine: RoutineId,
        mut draft: Draft,
        formals: &[Formal],
    ) -> Option<Option<Expr>> {
        let opaque = |argument: &Argument| match argument {
            Argument::In(value) => value.variable().map(|variable| (variable, false)),
            Argument::InPlace(place) => Some((place.variable, true)),
            Argument::Fresh(_) => None,
        };
        let opaque: Vec<_> = draft
            .arguments
            .iter()
            .filter_map(opaque)
            .filter(|(variable, _)| matches!(self.plan.variables[*variable].ty, Type::Rust(_)))
            .collect();
        for (variable, _) in opaque.iter().filter(|(variable, writes)| {
            *writes && opaque.iter().filter(|other| other.0 == *variable).count() > 1
        }) {
            let name = self.plan.show_variable(*variable);
            self.errors.push(Diagnostic::new(
                self.body.span,
                format!("this call changes `{name}`, so it cannot also be passed it again"),
            ));
        }
        let mut after = Vec::new();
        for (position, destination, ty) in std::mem::take(&mut draft.fresh) {
            let passed = |argument: &Argument| match argument {
                Argument::In(value) => value.variables(),
                Argument::InPlace(place) => vec![place.variable],
                Argument::Fresh(variable) => vec![*variable],
            };
            let in_use: Vec<_> = draft.arguments.iter().flat_map(passed).collect();
            draft.arguments[position] =
                Argument::Fresh(self.receiver(destination, &ty, &in_use, &mut after));
        }
        let mut results = Vec::new();
        for (destination, ty) in draft.results {
            let is_dropped = destination.as_ref().and_then(ir::Expr::name) == Some("_");
            results.push((!is_dropped).then(|| self.receiver(destination, &ty, &[], &mut after)));
        }
        let flow = routine.index().checked_sub(self.workflow.steps.len());
        self.body.puppet_has_run |=
            flow.is_some_and(|flow| !self.resumed_by_flows[flow].is_empty());
        let step = self.workflow.steps.get(routine.index());
        let call = match step.and_then(|step| step.command.as_ref()) {
            Some(command) => {
                let inputs =
                    formals.iter().zip(draft.arguments).filter_map(|(formal, argument)| {
                        match argument {
                            Argument::In(value) => Some((formal.name.clone(), value)),
                            _ => None,
                        }
                    });
                StatementKind::Command {
                    routine,
                    launch: self.launch(None, command, &inputs.collect::<HashMap<_, _>>())?,
                }
            }
            None => StatementKind::Call { routine, arguments: draft.arguments, results },
        };
        self.retrying(step.map_or(0, |step| step.retry), |checker| checker.emit(call));
        self.deliver(after)
    }
}
