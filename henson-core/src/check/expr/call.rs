//! Resolves what a call refers to, and checks calls of puppets.

use super::assignment::{Binding, PendingOutputs};
use super::checker::ExprChecker;
use crate::builtins::{Builtin, Class, Definition};
use crate::check::declarations::{Callable, DeclaredPuppet};
use crate::check::{launch, puppet};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, Binary, Name};
use crate::plan::{Expr, ExprKind, Format, FormatPiece, StatementKind, Storage};
use crate::types::Type;
use std::collections::HashMap;

impl ExprChecker<'_, '_> {
    /// A call whose value is used. It has no `arguments` if it is a bare name.
    pub(super) fn call_for_value(
        &mut self,
        name: &Name,
        arguments: Option<&[ir::Expr]>,
        span: Span,
    ) -> Option<Expr> {
        match self.body.declarations.callable(&name.value) {
            Some(Callable::Routine(routine)) => {
                self.call_routine(routine, arguments, Binding::Value, span)?
            }
            // As a condition, a puppet is true if its latest return code was 0.
            Some(Callable::Puppet(puppet)) => {
                self.call_puppet(puppet, arguments, true, span)?;
                let zero = Expr::new(ExprKind::Int { value: 0, loose: false }, Type::I32);
                Some(puppet::status(self.body, &name.value, span)?.test(Binary::Eq, zero))
            }
            Some(Callable::Broken) => None,
            None => {
                let Some(builtin) = Builtin::named(&name.value) else {
                    return self.undefined(name);
                };
                let Definition { name: word, class, usage, .. } = builtin.definition();
                let message = match class {
                    Class::Statement => format!("`{word}` gives no value"),
                    Class::LoopCondition => {
                        format!(
                            "`{word}` is a statement, or the whole condition of a loop, as in `{usage}`"
                        )
                    }
                    _ => {
                        return self.builtin_value(
                            builtin,
                            name.span,
                            arguments.unwrap_or_default(),
                            span,
                        );
                    }
                };
                self.body.errors.error(span, message)
            }
        }
    }

    /// An expression that stands as a statement.
    pub fn call_statement(&mut self, call: &ir::Expr) -> Option<()> {
        if let ir::ExprKind::Rust(code) = &call.value {
            return self.rust_statement(code, &[]);
        }
        let Some((name, arguments)) = call.callee() else {
            let error = Diagnostic::new(call.span, "this statement does nothing");
            return self.body.errors.report(error.help("assign its value, as in `x = …`"));
        };
        let word = name.value.as_str();
        let builtin = Builtin::named(word).map(|builtin| (builtin, builtin.definition().class));
        match (self.body.declarations.callable(word), builtin) {
            (Some(Callable::Routine(routine)), _) => {
                self.call_routine(routine, arguments, Binding::Names, call.span).map(drop)
            }
            (Some(Callable::Puppet(puppet)), _) => {
                self.call_puppet(puppet, arguments, false, call.span)
            }
            (None, Some((Builtin::Receive, _))) => {
                self.receive_statement(arguments.unwrap_or_default(), call.span)
            }
            (None, Some((builtin, Class::Statement))) => {
                self.builtin_statement(builtin, arguments.unwrap_or_default(), call.span)
            }
            (None, Some((_, Class::Function | Class::Action { must_use: true }))) => {
                let error =
                    Diagnostic::new(call.span, format!("the value of `{word}` is not used"));
                self.body.errors.report(error.help(format!("assign it, as in `x = {word}(…)`")))
            }
            _ => self.call_for_value(&name, arguments, call.span).map(drop),
        }
    }

    /// The statement `receive(group)`, which fails if no step arrives.
    fn receive_statement(&mut self, arguments: &[ir::Expr], span: Span) -> Option<()> {
        let arrived = self.receive(arguments, span)?;
        let group = arguments[0].hyphenated()?;
        let message = format!(
            "`receive({group})` waits for a step, but `{group}` sends no more; a loop `while receive({group})` would end here instead"
        );
        let format = Format { pieces: vec![FormatPiece::Text(message)], values: Vec::new() };
        let failure = vec![self.body.code.internal(StatementKind::Fail(format))];
        self.body.code.emit_internal(StatementKind::when(arrived.negated(), failure));
        Some(())
    }

    fn undefined<T>(&self, name: &Name) -> Option<T> {
        let message = format!("there is no puppet, step or flow named `{}`", name.value);
        let builtins = Builtin::ALL.iter().map(|builtin| builtin.name());
        let known = self.body.declarations.callable_names().chain(builtins);
        self.body.errors.misspelt(Diagnostic::new(name.span, message), &name.value, known)
    }

    fn call_puppet(
        &mut self,
        declared: DeclaredPuppet,
        arguments: Option<&[ir::Expr]>,
        is_condition: bool,
        span: Span,
    ) -> Option<()> {
        let ir::Puppet { name, pure, .. } = self.body.declarations.puppet(declared);
        if let Some([first, ..]) = arguments {
            let message = format!("the puppet `{}` takes no arguments here", name.value);
            let help = "give it `args`, where `$name` is a variable's value, or list the variable in its `reads`";
            return self.body.errors.report(Diagnostic::new(first.span, message).help(help));
        }
        match pure {
            Some(_) => self.run_pure_puppet(declared, is_condition, span),
            None => self
                .resume(&name.value, |body| puppet::resume(body, &name.value, is_condition, span)),
        }
    }

    /// A pure puppet is called as a step is: its `reads` are its inputs, and its `writes` its
    /// outputs.
    fn run_pure_puppet(
        &mut self,
        declared: DeclaredPuppet,
        is_condition: bool,
        span: Span,
    ) -> Option<()> {
        let declaration = self.body.declarations.puppet(declared);
        let name = &declaration.name.value;
        let read = |ir::Typed { name, ty, .. }: &ir::Typed| {
            let value = self.body.lookup(&name.value, span)?;
            let value = self.body.with_saved_shape(value, ty);
            Some((name.value.clone(), self.body.typing(span).convert(value, ty)?))
        };
        let reads: Vec<_> = declaration.reads.iter().flatten().map(read).collect();
        self.expect_extents(&declaration.reads);
        let launch = launch::check(self.body, Some(name), &declaration.launch, &HashMap::new());
        let in_use: Vec<_> =
            reads.iter().flatten().flat_map(|(_, value)| value.variables()).collect();
        let mut pending = PendingOutputs::new();
        let write = |ir::Typed { name, ty, .. }: &ir::Typed| {
            let target = ir::Expr::new(ir::ExprKind::Name(name.value.clone()), span);
            (name.value.clone(), self.output_variable(Some(target), ty, &in_use, &mut pending))
        };
        let writes = declaration.writes.iter().flatten().map(write).collect();
        // Each call has its own variable for the return code, so that calls in a fan stay
        // independent.
        let code = self.body.define(&format!("status({name})"), Type::I32, Storage::Local);
        let puppet = puppet::instance(self.body, declared)?;
        let reads = reads.into_iter().collect::<Option<_>>()?;
        let run =
            StatementKind::RunPure { puppet, launch: launch?, is_condition, reads, writes, code };
        self.body.code.emit(self.body.retried(declaration.retry, run));
        self.store_outputs(pending)?;
        self.expect_extents(&declaration.writes);
        Some(())
    }
}
