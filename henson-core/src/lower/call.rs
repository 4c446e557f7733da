//! Lowers Rust's calls, method calls and macros to calls of steps, puppets and built-ins.

use super::captures::{captured, captures};
use super::lowerer::Lowerer;
use crate::builtins::{Builtin, FirstArgument, RustMethod};
use crate::diagnostic::{Span, list};
use crate::ir::{Expr, ExprKind, Name};
use crate::parse::expr::call_of;
use crate::parse::text::Parsed;
use crate::syntax::{as_name, macro_name};
use crate::types::{Scalar, Type};
use syn::ext::IdentExt;

/// The methods of a puppet, each with the built-in that it calls.
fn puppet_methods() -> impl Iterator<Item = (&'static str, Builtin)> {
    Builtin::ALL.iter().filter_map(|&builtin| match builtin.definition().rust_method? {
        RustMethod::OfPuppet(method) => Some((method, builtin)),
        RustMethod::OfValue(_) => None,
    })
}

impl Lowerer<'_> {
    pub(super) fn is_puppet(&self, expr: &syn::Expr) -> bool {
        let name = as_name(expr).filter(|name| self.scopes.variable(name).is_none());
        name.and_then(|name| self.symbols.callables.get(&name))
            .is_some_and(|callable| callable.is_puppet)
    }

    /// The name of the step, flow, puppet or built-in that `function` is. A variable that may hold a
    /// closure shadows those.
    fn callee(&self, function: &syn::Expr) -> Option<String> {
        let is_callable = |name: &String| {
            self.symbols.callables.contains_key(name)
                && self.scopes.variable(name).is_none_or(|(_, own)| own.is_plain != Some(false))
        };
        as_name(function)
            .filter(is_callable)
            .or_else(|| Some(self.builtin(function)?.name().into()))
    }

    /// The built-in that `function` names. As `henson::name`, no variable or import hides it.
    pub(super) fn builtin(&self, function: &syn::Expr) -> Option<Builtin> {
        let syn::Expr::Path(path) = function else { return None };
        let parts: Vec<_> =
            path.path.segments.iter().map(|part| part.ident.unraw().to_string()).collect();
        let builtin = Builtin::named(parts.last()?)?;
        let name = builtin.name();
        let is_hidden = self.scopes.variable(name).is_some()
            || self.symbols.items.contains(name)
            || self.symbols.has_glob_import && builtin.definition().is_common_word;
        let is_meant = parts == ["henson", name] || parts == [name] && !is_hidden;
        (is_meant && !self.symbols.callables.contains_key(name)).then_some(builtin)
    }

    /// Whether `expr` calls a step, a flow, a puppet or a built-in.
    pub(super) fn is_workflow_call(&self, expr: &syn::Expr) -> bool {
        match expr {
            syn::Expr::MethodCall(call) => self.is_puppet(&call.receiver),
            syn::Expr::Call(call) => self.callee(&call.func).is_some(),
            _ => false,
        }
    }

    pub(super) fn call(&mut self, call: &syn::ExprCall) -> Parsed<Option<ExprKind>> {
        let Some(name) = self.callee(&call.func) else { return Ok(None) };
        let builtin = self.builtin(&call.func);
        let placeholders = builtin.map_or(0, |builtin| builtin.definition().placeholders);
        let first_argument = builtin.map(|builtin| builtin.definition().first_argument);
        let span = self.parser.span(&call.func);
        let written = Vec::from_iter(call.args.clone());
        if first_argument == Some(FirstArgument::FormatString) {
            return Ok(self.format(&written, span)?.map(|all| call_of(Name::new(name, span), all)));
        }
        let takes = self.symbols.callables.get(&name).map(|callable| callable.takes.clone());
        let takes = takes.filter(|takes| takes.len() == written.len()).unwrap_or_default();
        let mut arguments = Vec::new();
        for argument in &written {
            arguments.push(match argument {
                _ if arguments.is_empty() && first_argument == Some(FirstArgument::Name) => {
                    self.parser.expr(argument)?
                }
                _ if arguments.len() < placeholders
                    && let Some(parts) = self.format(std::slice::from_ref(argument), span)? =>
                {
                    let span = self.parser.span(argument);
                    Expr::new(call_of(Name::new(Builtin::Format.name(), span), parts), span)
                }
                _ if builtin == Some(Builtin::Record) && !arguments.is_empty() => {
                    self.recorded(argument)?
                }
                syn::Expr::Reference(lent) if lent.mutability.is_some() => {
                    match self.target(&lent.expr)? {
                        Some(place) => place,
                        None => return Ok(None),
                    }
                }
                // A shaped array is passed as a view anyway.
                syn::Expr::MethodCall(view)
                    if view.args.is_empty()
                        && takes.get(arguments.len()).and_then(Type::dimensions).is_some()
                        && let Some(array) = match view.method.to_string().as_str() {
                            "view" => self.try_expr(&view.receiver)?,
                            "view_mut" => self.target(&view.receiver)?,
                            _ => None,
                        } =>
                {
                    array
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
        let mut name = self.parser.name(&call.method);
        if self.is_puppet(&call.receiver) {
            let found =
                puppet_methods().find(|(method, _)| *method == name.value && call.args.is_empty());
            let Some((_, builtin)) = found else {
                let methods =
                    list(puppet_methods().map(|(method, _)| format!("{method}()")), "and");
                return self.parser.error(&call.method, format!("a puppet has {methods}"));
            };
            if builtin == Builtin::Proceed {
                self.expect_unshadowed(&call.receiver)?;
            }
            name.value = builtin.name().into();
            return Ok(Some(ExprKind::Call(name, vec![self.parser.expr(&call.receiver)?])));
        }
        let is_copy = ["clone", "to_vec", "to_owned", "to_array"].contains(&name.value.as_str());
        let method =
            Builtin::named(&name.value).and_then(|builtin| builtin.definition().rust_method);
        let is_known = method == Some(RustMethod::OfValue(call.args.len()));
        if !is_copy && (!is_known || self.symbols.callables.contains_key(&name.value)) {
            return Ok(None);
        }
        let Some(receiver) = self.try_expr(&call.receiver)? else { return Ok(None) };
        if is_copy {
            // The IR needs no explicit copy, since a value is copied wherever it is used again.
            return Ok((name.value == "clone" || self.scopes.is_plain(&receiver))
                .then_some(receiver.value));
        }
        let mut arguments = vec![receiver];
        arguments.extend(call.args.first().map(|other| self.expr(other)).transpose()?);
        Ok(arguments
            .iter()
            .all(|argument| self.scopes.is_plain(argument))
            .then_some(ExprKind::Call(name, arguments)))
    }

    pub(super) fn macro_value(
        &mut self,
        call: &syn::Macro,
        wanted: Option<&Type>,
    ) -> Parsed<Option<ExprKind>> {
        let span = self.parser.span(call);
        let tokens = &call.tokens;
        match (macro_name(call).as_str(), syn::parse2(quote::quote! { [#tokens] })) {
            ("format", Ok(syn::Expr::Array(arguments))) => {
                let arguments = self.format(&Vec::from_iter(arguments.elems), span)?;
                Ok(arguments.map(|all| call_of(Name::new(Builtin::Format.name(), span), all)))
            }
            ("vec", Ok(syn::Expr::Array(list))) if !list.elems.is_empty() => {
                self.try_expr_kind(&syn::Expr::Array(list), None)
            }
            ("vec", Ok(syn::Expr::Repeat(repeat))) => {
                let element = wanted.and_then(Type::element).and_then(Type::scalar);
                let scalar = match self.try_expr(&repeat.expr)?.map(|zero| zero.value) {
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
                Ok(Some(ExprKind::Call(Name::new(Builtin::Zeros.name(), span), arguments)))
            }
            _ => Ok(None),
        }
    }

    /// Lowers the arguments of a formatting macro. A name in the string becomes a numbered argument
    /// if it has another name in the IR.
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
        let mut text = literal.value();
        let mut values = Vec::new();
        let mut named = Vec::new();
        for argument in rest {
            let (name, value) = match argument {
                syn::Expr::Assign(assign) => (as_name(&assign.left), &*assign.right),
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
        values.insert(0, Expr::new(ExprKind::Str(text), self.parser.span(literal)));
        Ok(Some(values))
    }
}
