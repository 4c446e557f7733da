//! Rust's expressions as the language's, where it has them and their operands have its types.

use super::snippet::Output;
use super::{Parsed, Parser, word};
use crate::check::builtin::{ACTIONS, FUNCTIONS, STATEMENTS};
use crate::diagnostic::Span;
use crate::ir::{Expr, ExprKind, Name};
use crate::parse::expr::{MAX_OPERATORS, operator};
use crate::types::{Scalar, Type};
use proc_macro2::Ident;
use std::ops::Range;
use syn::punctuated::Punctuated;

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
    pub(super) fn expr(&mut self, expr: &syn::Expr) -> Parsed<Expr> {
        self.native(expr)?.map_or_else(|| self.operand(expr), Ok)
    }

    /// `expr` where one of the language's types is wanted, or else one of Rust's others. Across the two, rustc decides.
    fn expr_for(&mut self, expr: &syn::Expr, is_plain: bool) -> Parsed<Expr> {
        let native = self.native(expr)?.filter(|value| self.is_plain(value) == is_plain);
        native.map_or_else(|| self.operand(expr), Ok)
    }

    fn operand(&mut self, expr: &syn::Expr) -> Parsed<Expr> {
        let is_lent = matches!(expr, syn::Expr::Reference(_));
        self.snippet(bare(expr), if is_lent { Output::Lent } else { Output::One(None) })
    }

    pub(super) fn native(&mut self, expr: &syn::Expr) -> Parsed<Option<Expr>> {
        self.native_as(expr, None)
    }

    /// `expr` in the language, if it can be said there. Its `let` may say that it is a `wanted`.
    pub(super) fn native_as(
        &mut self,
        expr: &syn::Expr,
        wanted: Option<&Type>,
    ) -> Parsed<Option<Expr>> {
        if self.function.depth >= MAX_OPERATORS {
            let message =
                format!("this is nested more than {MAX_OPERATORS} deep; use a variable for a part");
            return self.lowering.error(expr, message);
        }
        self.function.depth += 1;
        let kind = self.kind(bare(expr), wanted);
        self.function.depth -= 1;
        Ok(kind?.map(|kind| Expr::new(kind, self.lowering.span(expr))))
    }

    fn kind(&mut self, expr: &syn::Expr, wanted: Option<&Type>) -> Parsed<Option<ExprKind>> {
        if word(expr).is_some_and(|name| self.variable(&name).is_none()) {
            self.expect_unhidden(expr)?;
        }
        Ok(match expr {
            syn::Expr::Path(_) => word(expr).and_then(|name| match self.variable(&name) {
                Some((own, _)) => Some(ExprKind::Name(own)),
                None if self.names.callables.contains_key(&name) => Some(ExprKind::Name(name)),
                None if name.starts_with(char::is_uppercase)
                    || self.names.items.contains(&name) =>
                {
                    None
                }
                None => Some(ExprKind::Name(name)),
            }),
            syn::Expr::Unary(unary) if matches!(unary.op, syn::UnOp::Deref(_)) => {
                let variable = word(&unary.expr).and_then(|name| self.variable(&name));
                variable
                    .filter(|(_, variable)| variable.is_reference)
                    .map(|(own, _)| ExprKind::Name(own))
            }
            syn::Expr::Try(tried) if self.is_workflow_call(bare(&tried.expr)) => {
                self.kind(bare(&tried.expr), wanted)?
            }
            syn::Expr::Call(call) => {
                let key = (self.lowering.span(call), super::places::compact(call));
                if !self.function.calls.contains_key(&key) {
                    let lowered = self.call(call)?;
                    self.function.calls.insert(key.clone(), lowered);
                }
                self.function.calls[&key].clone()
            }
            syn::Expr::MethodCall(call) => self.method(call)?,
            syn::Expr::Macro(call) => self.macro_value(&call.mac, wanted)?,
            syn::Expr::Index(index) => {
                let Some(array) = self.native(&index.expr)?.filter(|array| self.is_plain(array))
                else {
                    return Ok(None);
                };
                let is_range = matches!(bare(&index.index), syn::Expr::Range(_));
                let at = if is_range {
                    self.range(bare(&index.index))?
                } else {
                    self.expr(&index.index)?
                };
                Some(ExprKind::Index(array.into(), at.into()))
            }
            syn::Expr::Binary(binary) if operator(binary.op).is_none_or(|(_, assigns)| assigns) => {
                None
            }
            syn::Expr::Cast(cast) if self.lowering.cast_type(&cast.ty).is_err() => None,
            syn::Expr::Lit(_) => self.lowering.expr(expr).ok().map(|literal| literal.value),
            syn::Expr::Unary(_)
            | syn::Expr::Binary(_)
            | syn::Expr::Cast(_)
            | syn::Expr::Array(_) => {
                let is_logical = matches!(expr, syn::Expr::Binary(binary) if matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_)));
                let (mut is_plain, mut has_count) = (true, false);
                let lowered =
                    super::Lowering::new(super::places::place).node(expr, &mut |operand| {
                        let operand = self.expr(operand)?;
                        is_plain &= is_logical || self.is_plain(&operand);
                        has_count |= self.is_count(&operand);
                        Ok(operand)
                    })?;
                // What meets a count is an integer too, and the language converts between those.
                (is_plain || has_count && matches!(expr, syn::Expr::Binary(_)))
                    .then_some(lowered.value)
            }
            _ => None,
        })
    }

    pub(super) fn range(&mut self, range: &syn::Expr) -> Parsed<Expr> {
        super::Lowering::new(super::places::place).node(range, &mut |end| self.expr_for(end, true))
    }

    /// `expr` as something that the language can assign to.
    pub(super) fn target(&mut self, expr: &syn::Expr) -> Parsed<Option<Expr>> {
        if let syn::Expr::Infer(_) = expr {
            return self.lowering.expr(expr).map(Some);
        }
        let mut root = bare(expr);
        while let syn::Expr::Index(syn::ExprIndex { expr, .. })
        | syn::Expr::Unary(syn::ExprUnary { expr, .. }) = root
        {
            root = bare(expr);
        }
        match word(root).map(|name| (self.variable(&name), name)) {
            Some((Some((_, variable)), name))
                if !variable.is_mutable && !self.names.shared.contains(&name) =>
            {
                self.lowering.error(root, format!("`{name}` is changed here, so declare it `mut`"))
            }
            Some((Some(_), _)) => self.native(expr),
            _ => Ok(None),
        }
    }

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

    fn call(&mut self, call: &syn::ExprCall) -> Parsed<Option<ExprKind>> {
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

    fn method(&mut self, call: &syn::ExprMethodCall) -> Parsed<Option<ExprKind>> {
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

    fn macro_value(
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

    /// Whether `value` has one of the language's types.
    pub(super) fn is_plain(&self, value: &Expr) -> bool {
        self.is_plain_result(value, 0)
    }

    /// See [`super::variables::Variable::is_count`].
    pub(super) fn is_count(&self, value: &Expr) -> bool {
        match &value.value {
            ExprKind::Name(name) => {
                self.function.variables.get(name).is_some_and(|variable| variable.is_count)
            }
            ExprKind::Call(name, _) => name.value == "len",
            ExprKind::Binary(operator, left, right) if !operator.is_comparison() => {
                self.is_count(left) || self.is_count(right)
            }
            _ => false,
        }
    }

    /// Whether that holds for its result number `index`.
    pub(super) fn is_plain_result(&self, value: &Expr, index: usize) -> bool {
        let returned = |name: &str| {
            let result =
                self.names.callables.get(name).and_then(|callable| callable.returns.get(index));
            !matches!(result, Some(Type::Rust(_)))
        };
        match &value.value {
            ExprKind::Name(name) => self
                .function
                .variables
                .get(name)
                .and_then(|variable| variable.is_plain)
                .unwrap_or_else(|| returned(name)),
            ExprKind::Call(name, _) => returned(&name.value),
            ExprKind::Rust(code) => !matches!(code.ty, Type::Rust(_)),
            _ => true,
        }
    }
}

/// `expr` without brackets and `&`, which mean nothing to the language.
pub fn bare(expr: &syn::Expr) -> &syn::Expr {
    match expr {
        syn::Expr::Paren(syn::ExprParen { expr, .. })
        | syn::Expr::Group(syn::ExprGroup { expr, .. })
        | syn::Expr::Reference(syn::ExprReference { expr, mutability: None, .. }) => bare(expr),
        expr => expr,
    }
}

/// `expr` without its `?`.
pub fn untried(expr: &syn::Expr) -> &syn::Expr {
    if let syn::Expr::Try(tried) = bare(expr) { bare(&tried.expr) } else { bare(expr) }
}

pub fn macro_name(call: &syn::Macro) -> String {
    call.path.segments.last().map(|last| last.ident.to_string()).unwrap_or_default()
}

pub fn macro_arguments(call: &syn::Macro) -> Option<Vec<syn::Expr>> {
    call.parse_body_with(Punctuated::<_, syn::Token![,]>::parse_terminated).ok().map(Vec::from_iter)
}

/// The names in a format string: `{name}` and `name$`.
pub fn captures(text: &str) -> Vec<Range<usize>> {
    let (mut found, mut at) = (Vec::new(), 0);
    while let Some(open) = text[at..].find('{').map(|open| at + open + 1) {
        at = open + usize::from(text[open..].starts_with('{'));
        let inside =
            if at > open { "" } else { text[open..].split('}').next().unwrap_or_default() };
        let mut start = open;
        for piece in
            inside.split_inclusive(|letter: char| !letter.is_alphanumeric() && letter != '_')
        {
            let name = if start == open {
                piece.strip_suffix(':').or(Some(piece).filter(|_| piece == inside))
            } else {
                piece.strip_suffix('$')
            };
            let name = name.filter(|name| {
                name.starts_with(|first: char| first.is_alphabetic() || first == '_')
            });
            found.extend(name.map(|name| start..start + name.len()));
            start += piece.len();
        }
    }
    found
}

/// A name in the string `literal`, as a token.
pub fn captured(name: &str, literal: &syn::LitStr) -> Option<Ident> {
    let mut ident: Ident = syn::parse_str(name).ok()?;
    ident.set_span(literal.span());
    Some(ident)
}
