//! Parses the format strings of `print`, `fail` and `format`.

use super::text::{Parsed, Text};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Count, Expr, FormatArgument, FormatPart, FormatString, Placeholder};

/// The parser for the expressions in placeholders. It is passed in, because it calls this module.
type ParseExpr = fn(Text) -> Parsed<Expr>;

/// Parses the `value` of the string literal at `literal`.
pub fn format_string(value: &str, literal: Span, parse_expr: ParseExpr) -> FormatString {
    // If the literal has escapes, its parts cannot be located, so each gets the span of the whole.
    let inside = Span { start: literal.start + 1, end: literal.end.saturating_sub(1) };
    let span = if inside.start + value.len() == inside.end { inside } else { literal };
    let mut rest = Text { value, span };
    let mut parts = Vec::new();
    let mut plain = String::new();
    let last = loop {
        let Some(at) = rest.value.find(['{', '}']) else {
            break FormatPart::Text(plain + rest.value);
        };
        plain += &rest.value[..at];
        rest = rest.from(at);
        if rest.value.starts_with("{{") || rest.value.starts_with("}}") {
            plain += &rest.value[..1];
            rest = rest.from(2);
            continue;
        }
        let Some(end) = rest.value.find('}').filter(|&end| end > 0) else {
            let error = Diagnostic::new(rest.span_of(0..1), "this brace has no partner");
            break FormatPart::Invalid(error.help("write `{{` or `}}` to print a brace"));
        };
        parts.push(FormatPart::Text(std::mem::take(&mut plain)));
        parts.push(FormatPart::Placeholder(placeholder(rest.part(1..end), parse_expr).into()));
        rest = rest.from(end + 1);
    };
    parts.push(last);
    FormatString { text: value.into(), parts }
}

/// Parses what is between a pair of braces.
fn placeholder(text: Text, parse_expr: ParseExpr) -> Placeholder {
    let (value, spec) = match text.value.find(':') {
        Some(colon) => (text.part(0..colon).trim(), text.from(colon + 1)),
        None => (text.trim(), text.part(0..0)),
    };
    let alignment = spec.value.char_indices().take(2).filter(|(_, letter)| "<^>".contains(*letter));
    let mut rest = spec.from(alignment.last().map_or(0, |(at, _)| at + 1));
    for flags in ["+-", "#", "0"] {
        if rest.value.starts_with(|letter| flags.contains(letter)) && !rest.value.starts_with("0$")
        {
            rest = rest.from(1);
        }
    }
    let flags = spec.value[..spec.value.len() - rest.value.len()].into();
    let width = count(&mut rest, parse_expr);
    let precision = rest.value.starts_with('.').then(|| {
        rest = rest.from(1);
        count(&mut rest, parse_expr)
    });
    Placeholder {
        value: argument(value, parse_expr),
        spec: spec.name(),
        flags,
        width,
        precision,
        kind: rest.value.into(),
    }
}

fn argument(text: Text, parse_expr: ParseExpr) -> FormatArgument {
    match text.value.parse() {
        _ if text.value.is_empty() => FormatArgument::Next,
        Ok(position) => FormatArgument::Position(position),
        Err(_) => parse_expr(text)
            .map_or_else(|error| FormatArgument::Invalid(*error), FormatArgument::Expr),
    }
}

/// Takes a width or a precision from the front of `rest`.
fn count(rest: &mut Text, parse_expr: ParseExpr) -> Count {
    let text = *rest;
    let prefix = |belongs: fn(char) -> bool| {
        text.part(0..text.value.find(|letter| !belongs(letter)).unwrap_or(text.value.len()))
    };
    let word = prefix(|letter| letter.is_alphanumeric() || letter == '_');
    if !word.value.is_empty() && text.value[word.value.len()..].starts_with('$') {
        *rest = text.from(word.value.len() + 1);
        return Count::Argument(argument(word, parse_expr), word.span);
    }
    let digits = prefix(|letter| letter.is_ascii_digit());
    *rest = text.from(digits.value.len());
    Count::Digits(digits.name())
}
