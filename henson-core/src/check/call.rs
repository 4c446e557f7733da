//! What a name calls, and how what any call gives reaches its variables.

use super::arguments::Binding;
use super::checker::{Callable, Checker};
use super::conversion::converted;
use crate::builtins::{Builtin, Class, Definition};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::{ExprKind as Written, Name};
use crate::plan::*;
use crate::types::Type;

impl Checker<'_> {
    pub(super) fn call_for_value(
        &mut self,
        name: &Name,
        arguments: Option<&[ir::Expr]>,
        span: Span,
    ) -> Option<Expr> {
        let word = name.value.as_str();
        match self.callables.get(word).copied() {
            Some(Callable::Routine(routine)) => {
                self.call(routine, arguments, Binding::Value, span)?
            }
            Some(Callable::Puppet(puppet)) => self.test_puppet(puppet, arguments, span),
            Some(Callable::Broken) => None,
            None => {
                let Some(builtin) = Builtin::named(word) else { return self.uncallable(name) };
                let Definition { class, usage, .. } = builtin.definition();
                match class {
                    Class::Function | Class::Action { .. } => {
                        self.builtin_value(builtin, name.span, arguments.unwrap_or_default(), span)
                    }
                    Class::Statement => self.error(span, format!("`{word}` gives no value")),
                    Class::LoopCondition => self.error(
                        span,
                        format!("`{word}` is the whole condition of a loop, as in `{usage}`"),
                    ),
                }
            }
        }
    }

    pub(super) fn call_statement(&mut self, call: &ir::Expr) -> Option<()> {
        if let Written::Rust(code) = &call.value {
            return self.rust_statement(code, &[]);
        }
        let Some((name, arguments)) = call.callee() else {
            return self.report(
                Diagnostic::new(call.span, "this statement does nothing")
                    .help("assign its value, as in `x = …`"),
            );
        };
        let word = name.value.as_str();
        let builtin = Builtin::named(word).map(|builtin| (builtin, builtin.definition().class));
        match self.callables.get(word).copied() {
            Some(Callable::Routine(routine)) => {
                self.call(routine, arguments, Binding::Names, call.span).map(drop)
            }
            Some(Callable::Puppet(puppet)) => self.call_puppet(puppet, arguments, false, call.span),
            None if let Some((builtin, Class::Statement)) = builtin => {
                self.builtin_statement(builtin, arguments.unwrap_or_default(), call.span)
            }
            None if let Some((_, Class::Function | Class::Action { must_use: true })) = builtin => {
                self.report(
                    Diagnostic::new(call.span, format!("the value of `{word}` is not used"))
                        .help(format!("assign it, as in `x = {word}(…)`")),
                )
            }
            _ => self.call_for_value(&name, arguments, call.span).map(drop),
        }
    }

    fn uncallable<T>(&mut self, name: &Name) -> Option<T> {
        let error = Diagnostic::new(
            name.span,
            format!("there is no puppet, step or flow named `{}`", name.value),
        );
        let builtins = Builtin::ALL
            .iter()
            .filter(|builtin| builtin.definition().class != Class::LoopCondition);
        let known = self.callables.keys().copied().chain(builtins.map(|builtin| builtin.name()));
        self.report(self.suggest(error, &name.value, known))
    }

    /// Something to write where it is, with what reads it.
    pub(super) fn place(&mut self, written: &ir::Expr) -> Option<(Place, Expr)> {
        let value = self.expr(written)?;
        let Some(place) =
            value.place().filter(|place| !self.plan.variables[place.variable].name.is_empty())
        else {
            return self.error(
                written.span,
                "this is written, so it must be a variable, an element or a section",
            );
        };
        self.body.written.insert(place.variable);
        Some((place, value))
    }

    /// The variable that takes an output: its destination if that can be, else a temporary that is noted in `after`.
    pub(super) fn receiver(
        &mut self,
        destination: Option<ir::Expr>,
        ty: &Type,
        in_use: &[VariableId],
        after: &mut Vec<(Option<ir::Expr>, VariableId)>,
    ) -> VariableId {
        if let Some(name) = destination
            .as_ref()
            .and_then(ir::Expr::name)
            .filter(|name| *name != "_" && !self.body.shared.contains_key(*name))
        {
            let variable = self.target(name, ty);
            let held = &self.plan.variables[variable];
            let is_same = converted(self.variable_expr(variable), ty)
                .is_ok_and(|value| value.variable().is_some());
            if held.storage == Storage::Local && is_same && !in_use.contains(&variable) {
                return variable;
            }
        }
        let temporary = self.temporary(ty.clone());
        after.push((destination, temporary));
        temporary
    }

    /// Moves outputs from their temporaries to their destinations, and returns the one that has none.
    pub(super) fn deliver(
        &mut self,
        after: Vec<(Option<ir::Expr>, VariableId)>,
    ) -> Option<Option<Expr>> {
        let mut value = None;
        for (destination, temporary) in after {
            let output = self.read(temporary);
            match destination {
                Some(target) => self.store(&target, Some(output), target.span)?,
                None => value = Some(output),
            }
        }
        Some(value)
    }

    /// Lets what `lower` emits be tried `retry` more times.
    pub(super) fn retrying(&mut self, retry: u32, lower: impl FnOnce(&mut Self)) {
        if retry == 0 {
            return lower(self);
        }
        let (statements, ()) = self.collect(lower);
        self.emit(StatementKind::Choice {
            alternatives: vec![Block::of(statements)],
            attempts: retry + 1,
            newer: self.plan.variables.next_id(),
        });
    }
}
