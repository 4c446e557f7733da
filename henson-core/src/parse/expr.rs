//! Parses expressions. They are a subset of Rust's, so syn does the work.

use super::format::format_string;
use super::limits::{MAX_NESTING, MAX_OPERATORS};
use super::text::{Parsed, Text};
use crate::builtins::{Builtin, FirstArgument};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Binary, Expr, ExprKind, Name};
use crate::source_map::span_of;
use crate::syntax::as_name;
use crate::types::{Scalar, Type};
use proc_macro2::{Delimiter, Group, Ident, Punct, Spacing, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;

pub fn expression(text: Text) -> Parsed<Expr> {
    let text = text.trim();
    ExprParser::for_text(text).expr(&syntax(text)?)
}

/// A call of `name`. If that is a built-in, the strings in which it takes `{name}` are parsed too.
pub fn call_of(name: Name, mut arguments: Vec<Expr>) -> ExprKind {
    let count = Builtin::named(&name.value).map(Builtin::definition).map_or(0, |row| {
        row.placeholders.max((row.first_argument == FirstArgument::FormatString).into())
    });
    for argument in arguments.iter_mut().take(count) {
        if let ExprKind::Str(text) = &argument.value {
            argument.value =
                ExprKind::Format(format_string(text, argument.span, expression).into());
        }
    }
    ExprKind::Call(name, arguments)
}

/// Parses `text` with syn. Rust's keywords are ordinary names here.
pub fn syntax(text: Text) -> Parsed<syn::Expr> {
    let mut previous = ' ';
    for (at, letter, depth) in
        text.unquoted_chars().filter(|(_, letter, _)| !letter.is_whitespace())
    {
        let here = text.part(at..at + letter.len_utf8());
        if "([{".contains(letter) && depth >= MAX_NESTING as i32 {
            return here.error(format!("brackets are nested more than {MAX_NESTING} deep"));
        } else if "'“”‘’".contains(letter) {
            return here.error("a string goes between plain double quotes: \"like this\"");
        } else if letter == '#' {
            return here.error("no expression holds a `#`; a comment goes after the closing quote");
        } else if previous == '/' && "/*".contains(letter) {
            return here.error(
                "a comment starts with `#`, and `/` on integers already divides to a whole number",
            );
        }
        previous = letter;
    }
    if text.value.is_empty() {
        return text.error("expected an expression");
    }
    let Ok(tokens) = text.value.parse::<TokenStream>() else {
        return text.error("this has a bracket or a quote that is not closed, or a character that no expression holds");
    };
    if operators(tokens.clone()) > MAX_OPERATORS {
        return text.error(format!(
            "one statement has more than {MAX_OPERATORS} operators; use a variable for a part"
        ));
    }
    syn::parse2(as_rust(tokens)).map_err(|error| {
        let range = error.span().byte_range();
        let span = if range.is_empty() { text.span } else { text.span_of(range) };
        let message = error.to_string();
        let message = message.split(", expected one of").next().unwrap_or_default();
        Diagnostic::new(
            span,
            message
                .replace("unexpected token", "expected an operator, or the end of the statement"),
        )
        .into()
    })
}

/// Counts the operators, including calls, indices and casts. The sign of a list's item does not
/// count, so that a list of numbers may be long.
fn operators(tokens: TokenStream) -> usize {
    let mut count = 0;
    let mut starts_item = true;
    let mut follows_value = false;
    let mut is_joined = false;
    for token in tokens {
        let sign = if let TokenTree::Punct(sign) = &token { Some(sign) } else { None };
        let letter = sign.map(Punct::as_char);
        count += match &token {
            TokenTree::Group(group) => usize::from(follows_value) + operators(group.stream()),
            TokenTree::Ident(word) => usize::from(word == "as"),
            _ if is_joined || starts_item && letter == Some('-') => 0,
            _ => usize::from(letter.is_some_and(|letter| letter != ',')),
        };
        // Two signs with no gap may be one operator, as `<=` is.
        is_joined = !is_joined && sign.is_some_and(|sign| sign.spacing() == Spacing::Joint);
        starts_item = letter == Some(',');
        follows_value = sign.is_none();
    }
    count
}

/// Rewrites what syn would refuse. Rust's keywords become raw identifiers, so that they can be
/// names, and `u[j, i]` becomes `u[[j, i]]`.
fn as_rust(tokens: TokenStream) -> TokenStream {
    const KEPT: [&str; 8] = ["as", "true", "false", "_", "self", "Self", "super", "crate"];
    let is_comma = |token| matches!(token, TokenTree::Punct(sign) if sign.as_char() == ',');
    let mut follows_value = false;
    let rewrite = |token| {
        let is_value = !matches!(token, TokenTree::Punct(_));
        let is_postfix = std::mem::replace(&mut follows_value, is_value);
        match token {
            TokenTree::Ident(name) if !KEPT.iter().any(|kept| name == kept) => {
                Ident::new_raw(&name.unraw().to_string(), name.span()).into()
            }
            TokenTree::Group(group) => {
                let enclosed = |tokens| {
                    let mut enclosed = Group::new(group.delimiter(), tokens);
                    enclosed.set_span(group.span());
                    TokenTree::from(enclosed)
                };
                let is_subscript = is_postfix && group.delimiter() == Delimiter::Bracket;
                let inner = enclosed(as_rust(group.stream()));
                match is_subscript && group.stream().into_iter().any(is_comma) {
                    true => enclosed(inner.into()),
                    false => inner,
                }
            }
            token => token,
        }
    };
    tokens.into_iter().map(rewrite).collect()
}

/// Turns syn's syntax trees into the IR's expressions.
pub struct ExprParser<'a> {
    span: Box<dyn Fn(proc_macro2::Span) -> Span + 'a>,
}

impl<'a> ExprParser<'a> {
    /// A parser for the tokens of a Rust file or a macro's input.
    pub fn for_tokens() -> Self {
        Self { span: Box::new(span_of) }
    }

    /// A parser for tokens that were made from `text`.
    pub fn for_text(text: Text<'a>) -> Self {
        Self { span: Box::new(move |span| text.span_of(span.byte_range())) }
    }

    /// The span of `node`, from its first and last tokens, since a macro cannot join spans.
    pub fn span(&self, node: &impl ToTokens) -> Span {
        let mut spans = node.to_token_stream().into_iter().map(|token| token.span());
        let Some(first) = spans.next() else { return Span::default() };
        (self.span)(first).to((self.span)(spans.last().unwrap_or(first)))
    }

    pub fn error<T>(&self, node: &impl ToTokens, message: impl Into<String>) -> Parsed<T> {
        Err(Diagnostic::new(self.span(node), message).into())
    }

    pub fn name(&self, name: &Ident) -> Name {
        Name::new(name.unraw().to_string(), self.span(name))
    }

    pub fn expr(&self, expr: &syn::Expr) -> Parsed<Expr> {
        self.node(expr, &mut |operand| self.expr(operand))
    }

    /// Translates the outermost node of `expr`, and leaves its operands to `lower`.
    pub fn node(
        &self,
        expr: &syn::Expr,
        lower: &mut dyn FnMut(&syn::Expr) -> Parsed<Expr>,
    ) -> Parsed<Expr> {
        let mut inner = |expr: &syn::Expr| lower(expr).map(Box::new);
        let kind = match expr {
            syn::Expr::Lit(literal) => self.literal(&literal.lit)?,
            syn::Expr::Infer(_) => ExprKind::Name("_".into()),
            syn::Expr::Path(path) if let Some(name) = path.path.get_ident() => {
                ExprKind::Name(self.name(name).value)
            }
            syn::Expr::Paren(paren) => inner(&paren.expr)?.value,
            syn::Expr::Group(group) => inner(&group.expr)?.value,
            syn::Expr::Reference(reference) => inner(&reference.expr)?.value,
            syn::Expr::Unary(unary) => match (unary.op, inner(&unary.expr)?) {
                (syn::UnOp::Not(_), operand) => ExprKind::Not(operand),
                (syn::UnOp::Neg(_), operand) => match operand.value {
                    ExprKind::Int(value, suffix) => ExprKind::Int(-value, suffix),
                    ExprKind::Float(value, suffix) => ExprKind::Float(-value, suffix),
                    _ => ExprKind::Negate(operand),
                },
                _ => {
                    return self
                        .error(&unary.op, "`*` needs a value on its left; there is no `**`");
                }
            },
            syn::Expr::Binary(binary) if let Some((operator, false)) = operator(binary.op) => {
                let left = inner(&binary.left)?;
                let right = inner(&binary.right)?;
                return Ok(Expr {
                    span: left.span.to(right.span),
                    value: ExprKind::Binary(operator, left, right),
                });
            }
            syn::Expr::Cast(cast) => ExprKind::Cast(inner(&cast.expr)?, self.cast_type(&cast.ty)?),
            syn::Expr::Index(index) => ExprKind::Index(inner(&index.expr)?, inner(&index.index)?),
            syn::Expr::Range(range) => {
                let [start, end] = [&range.start, &range.end]
                    .map(|end| end.as_deref().map(&mut inner).transpose());
                let past = |end: Box<Expr>| {
                    let span = end.span;
                    let one = Expr::new(ExprKind::Int(1, Some(Scalar::I64)), end.span);
                    Box::new(Expr::new(ExprKind::Binary(Binary::Add, end, one.into()), span))
                };
                let is_closed = matches!(range.limits, syn::RangeLimits::Closed(_));
                ExprKind::Range(start?, if is_closed { end?.map(past) } else { end? })
            }
            syn::Expr::Array(array) => {
                ExprKind::List(array.elems.iter().map(lower).collect::<Parsed<_>>()?)
            }
            syn::Expr::Call(call)
                if let syn::Expr::Path(path) = &*call.func
                    && let Some(name) = path.path.get_ident() =>
            {
                let name = self.name(name);
                let argument = |argument: &syn::Expr| match argument {
                    syn::Expr::Assign(assign)
                        if name.value == Builtin::Record.name()
                            && let Some(column) = as_name(&assign.left) =>
                    {
                        let column = Name::new(column, self.span(&assign.left));
                        let named = ExprKind::Named(column, lower(&assign.right)?.into());
                        Ok(Expr::new(named, self.span(argument)))
                    }
                    _ => lower(argument),
                };
                let arguments = call.args.iter().map(argument).collect::<Parsed<_>>()?;
                call_of(name, arguments)
            }
            syn::Expr::MethodCall(call) => call_of(
                self.name(&call.method),
                [&*call.receiver]
                    .into_iter()
                    .chain(&call.args)
                    .map(lower)
                    .collect::<Parsed<_>>()?,
            ),
            syn::Expr::Assign(assign) => {
                return self.error(&assign.eq_token, "`=` sets a variable; to compare, write `==`");
            }
            syn::Expr::Macro(call) => {
                return self.error(&call.mac.bang_token, "a call has no `!` here");
            }
            _ => return self.error(expr, "a workflow has no such expression"),
        };
        Ok(Expr { value: kind, span: self.span(expr) })
    }

    pub fn cast_type(&self, ty: &syn::Type) -> Parsed<Type> {
        let name = match ty {
            syn::Type::Path(path) => path.path.get_ident().map(|name| self.name(name).value),
            _ => None,
        };
        match name.as_deref().and_then(Scalar::named) {
            Some(scalar) => Ok(Type::Scalar(scalar)),
            None => self.error(ty, "`as` converts to a type of number, such as `i32` or `f64`"),
        }
    }

    fn literal(&self, literal: &syn::Lit) -> Parsed<ExprKind> {
        let suffix = Scalar::named(literal.suffix());
        let suffixed = suffix.map(Type::Scalar);
        let float = |digits: &str| match digits.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(ExprKind::Float(value, suffix)),
            _ => self.error(literal, "this number is too large"),
        };
        match literal {
            _ if !literal.suffix().is_empty()
                && !suffixed.as_ref().is_some_and(Type::is_number) =>
            {
                self.error(literal, "this is no number; an exponent is written as in `1.5e-3`")
            }
            syn::Lit::Int(int) if suffixed.as_ref().is_some_and(Type::is_float) => {
                float(int.base10_digits())
            }
            syn::Lit::Int(int) => match int.base10_parse::<u64>() {
                Ok(value) => Ok(ExprKind::Int(value.into(), suffix)),
                Err(_) => self.error(literal, "this number is too large"),
            },
            syn::Lit::Float(number) if suffixed.is_none_or(|ty| ty.is_float()) => {
                float(number.base10_digits())
            }
            syn::Lit::Bool(value) => Ok(ExprKind::Bool(value.value)),
            syn::Lit::Str(text) => Ok(ExprKind::Str(text.value())),
            _ => self.error(literal, "a workflow has no such literal"),
        }
    }
}

/// The IR's operator for syn's, and whether it is a compound assignment such as `+=`.
pub fn operator(operator: syn::BinOp) -> Option<(Binary, bool)> {
    use Binary::*;
    let sign = operator.to_token_stream().to_string();
    let all =
        [Add, Sub, Mul, Div, Rem, BitAnd, BitOr, BitXor, Shl, Shr, Eq, Ne, Lt, Le, Gt, Ge, And, Or];
    let find = |sign: &str| all.into_iter().find(|operator| operator.sign() == sign);
    find(&sign).map(|found| (found, false)).or_else(|| Some((find(sign.strip_suffix('=')?)?, true)))
}
