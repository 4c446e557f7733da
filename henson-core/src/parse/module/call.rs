//! Rust's calls, methods and macros as the language's calls.

use super::captures::{captured, captures};
use super::parser::Parser;
use super::shape::{macro_name, word};
use crate::builtins::{ACTIONS, FUNCTIONS, STATEMENTS};
use crate::diagnostic::Span;
use crate::ir::{Expr, ExprKind, Name};
use crate::parse::text::Parsed;
use crate::types::{Scalar, Type};

/// The built-ins whose first argument is a name, and no value.
const NAMING: [&str; 11] = [
    "zeros",
    "allreduce",
    "send",
    "send_async",
    "receive",
    "queue",
    "push",
    "pop",
    "empty",
    "status",
    "stop",
];

/// A puppet's methods, each with its built-in.
const HANDLES: [(&str, &str); 5] = [
    ("proceed", "proceed"),
    ("running", "running"),
    ("result", "status"),
    ("signal_stop", "stop"),
    ("total_time", "total_time"),
];

impl Parser {
    pub(super) fn is_puppet(&self, expr: &syn::Expr) -> bool {
        let name = word(expr).filter(|name| self.variable(name).is_none());
        name.and_then(|name| self.names.callables.get(&name))
            .is_some_and(|callable| callable.is_puppet)
    }

    /// Whether calling `name` calls something of the workflow's. A variable with a closure in it hides that.
    fn is_callable(&self, name: &str) -> bool {
        match (self.names.callables.contains_key(name), self.variable(name)) {
            (true, variable) => {
                variable.is_none_or(|(_, variable)| variable.is_plain != Some(false))
            }
            (false, variable) => variable.is_none() && self.is_builtin(name),
        }
    }

    fn is_builtin(&self, name: &str) -> bool {
        let is_known = [&FUNCTIONS[..], &ACTIONS, &STATEMENTS, &NAMING]
            .iter()
            .any(|names| names.contains(&name));
        is_known && !self.names.items.contains(name)
    }

    /// Whether `expr` calls a step, a flow, a puppet or a built-in.
    pub(super) fn is_workflow_call(&self, expr: &syn::Expr) -> bool {
        match expr {
            syn::Expr::MethodCall(call) => self.is_puppet(&call.receiver),
            syn::Expr::Call(call) => word(&call.func).is_some_and(|name| self.is_callable(&name)),
            _ => false,
        }
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Parsed<Option<ExprKind>> {
        let Some(name) = word(&call.func).filter(|name| self.is_callable(name)) else {
            return Ok(None);
        };
        let is_builtin = !self.names.callables.contains_key(&name);
        let (span, written) = (self.lowering.span(&call.func), Vec::from_iter(call.args.clone()));
        if is_builtin && ["print", "fail", "format"].contains(&name.as_str()) {
            return Ok(self
                .format(&written, span)?
                .map(|all| ExprKind::Call(Name::new(name, span), all)));
        }
        let takes = self.names.callables.get(&name).map(|callable| callable.takes.clone());
        let takes = takes.filter(|takes| takes.len() == written.len()).unwrap_or_default();
        let mut arguments = Vec::new();
        for argument in &written {
            arguments.push(match argument {
                _ if arguments.is_empty() && is_builtin && NAMING.contains(&name.as_str()) => {
                    self.lowering.expr(argument)?
                }
                syn::Expr::Reference(lent) if lent.mutability.is_some() => {
                    match self.target(&lent.expr)? {
                        Some(place) => place,
                        None => return Ok(None),
                    }
                }
                _ => {
                    let is_plain = !matches!(takes.get(arguments.len()), Some(Type::Rust(_)));
                    self.expr_for(argument, is_plain)?
                }
            });
        }
        Ok(Some(ExprKind::Call(Name::new(name, span), arguments)))
    }

    pub(super) fn method(&mut self, call: &syn::ExprMethodCall) -> Parsed<Option<ExprKind>> {
        let mut name = self.lowering.name(&call.method);
        if self.is_puppet(&call.receiver) {
            let handle =
                HANDLES.iter().find(|(method, _)| *method == name.value && call.args.is_empty());
            let Some((_, builtin)) = handle else {
                let methods = crate::diagnostic::list(
                    HANDLES.map(|(method, _)| format!("{method}()")),
                    "and",
                );
                return self.lowering.error(&call.method, format!("a puppet has {methods}"));
            };
            if *builtin == "proceed" {
                self.expect_unhidden(&call.receiver)?;
            }
            name.value = builtin.to_string();
            return Ok(Some(ExprKind::Call(name, vec![self.lowering.expr(&call.receiver)?])));
        }
        let is_copy = ["clone", "to_vec", "to_owned"].contains(&name.value.as_str());
        let is_known = matches!(
            (name.value.as_str(), call.args.len()),
            ("len" | "abs" | "sqrt", 0) | ("min" | "max", 1)
        );
        if !is_copy && (!is_known || self.names.callables.contains_key(&name.value)) {
            return Ok(None);
        }
        let Some(receiver) = self.native(&call.receiver)? else { return Ok(None) };
        if is_copy {
            // The language copies wherever a value is used again.
            return Ok(
                (name.value == "clone" || self.is_plain(&receiver)).then_some(receiver.value)
            );
        }
        let mut arguments = vec![receiver];
        arguments.extend(call.args.first().map(|other| self.expr(other)).transpose()?);
        Ok(arguments
            .iter()
            .all(|argument| self.is_plain(argument))
            .then_some(ExprKind::Call(name, arguments)))
    }

    pub(super) fn macro_value(
        &mut self,
        call: &syn::Macro,
        wanted: Option<&Type>,
    ) -> Parsed<Option<ExprKind>> {
        let (span, tokens) = (self.lowering.span(call), &call.tokens);
        match (macro_name(call).as_str(), syn::parse2(quote::quote! { [#tokens] })) {
            ("format", Ok(syn::Expr::Array(arguments))) => {
                let arguments = self.format(&Vec::from_iter(arguments.elems), span)?;
                Ok(arguments.map(|all| ExprKind::Call(Name::new("format", span), all)))
            }
            ("vec", Ok(syn::Expr::Array(list))) if !list.elems.is_empty() => {
                self.kind(&syn::Expr::Array(list), None)
            }
            ("vec", Ok(syn::Expr::Repeat(repeat))) => {
                let element = wanted.and_then(Type::element).and_then(Type::scalar);
                let scalar = match self.native(&repeat.expr)?.map(|zero| zero.value) {
                    Some(ExprKind::Int(0, suffix)) => suffix.or(element).unwrap_or(Scalar::I64),
                    Some(ExprKind::Float(zero, suffix)) if zero.to_bits() == 0 => {
                        suffix.or(element).unwrap_or(Scalar::F64)
                    }
                    _ => return Ok(None),
                };
                let arguments = vec![
                    Expr::new(ExprKind::Name(scalar.name().into()), span),
                    self.expr(&repeat.len)?,
                ];
                Ok(Some(ExprKind::Call(Name::new("zeros", span), arguments)))
            }
            _ => Ok(None),
        }
    }

    /// The arguments of a formatting macro. A name in its string that the IR knows by another becomes an argument.
    pub(super) fn format(
        &mut self,
        written: &[syn::Expr],
        span: Span,
    ) -> Parsed<Option<Vec<Expr>>> {
        let Some((first, rest)) = written.split_first() else {
            return Ok(Some(vec![Expr::new(ExprKind::Str(String::new()), span)]));
        };
        let syn::Expr::Lit(syn::ExprLit { lit: syn::Lit::Str(literal), .. }) = first else {
            return Ok(None);
        };
        let (mut text, mut values, mut named) = (literal.value(), Vec::new(), Vec::new());
        for argument in rest {
            let (name, value) = match argument {
                syn::Expr::Assign(assign) => (word(&assign.left), &*assign.right),
                value => (None, value),
            };
            named.push(name);
            values.push(self.expr(value)?);
        }
        for range in captures(&text).into_iter().rev() {
            let name = text[range.clone()].to_owned();
            if let Some(position) = named.iter().position(|known| known.as_ref() == Some(&name)) {
                text.replace_range(range, &position.to_string());
            } else if let Some(ident) = captured(&name, literal) {
                let value = self.expr(&syn::parse_quote! { #ident })?;
                if value.name() != Some(&name) {
                    text.replace_range(range, &values.len().to_string());
                    values.push(value);
                }
            }
        }
        values.insert(0, Expr::new(ExprKind::Str(text), self.lowering.span(literal)));
        Ok(Some(values))
    }
}
