//! Resolves the `{{name}}`s of a template, and checks their formats.

use crate::check::diagnostics::Diagnostics;
use crate::diagnostic::Diagnostic;
use crate::ir::{self, Hole};
use crate::plan::{Expr, FileTemplate, Format, FormatPiece};
use crate::types::Type;
use std::collections::HashMap;

/// Rust's formats allow no larger width or precision.
const MAX_COUNT: usize = u16::MAX as usize;

/// Checks `file`, which is written as `name`. `lookup` gives the value of a name, and `known` are
/// the names to suggest.
pub fn check(
    file: &ir::FileTemplate,
    name: Format,
    mut lookup: impl FnMut(&str) -> Option<Expr>,
    known: &[String],
    errors: &Diagnostics,
) -> Option<FileTemplate> {
    let mut checked =
        FileTemplate { name, text: file.text.clone(), holes: Vec::new(), values: Vec::new() };
    let mut positions = HashMap::new();
    for hole in &file.holes {
        let position = *positions.entry((&hole.name, &hole.format)).or_insert_with(|| {
            let format = match &hole.name {
                None => Format { pieces: vec![FormatPiece::Text("{{".into())], values: Vec::new() },
                Some(name) => match lookup(name) {
                    Some(value) => formatted(file, hole, value, errors)?,
                    None => {
                        let error = at(file, hole, format!("`{name}` has no value here")).help(
                            "a template takes params, and variables that are set before the call; `{{\"{{\"}}` writes two braces",
                        );
                        return errors.misspelt(error, name, known.iter().map(String::as_str));
                    }
                },
            };
            checked.values.push(format);
            Some(checked.values.len() - 1)
        });
        checked.holes.extend(position.map(|position| (hole.range.clone(), position)));
    }
    (checked.holes.len() == file.holes.len()).then_some(checked)
}

/// How the value with this `index` and type is written where it has no format. There is no piece for
/// a type that is no text.
pub fn plain_piece(index: usize, ty: &Type) -> Option<FormatPiece> {
    match ty {
        _ if ty.element().is_some_and(|element| element.is_number() || *element == Type::Str) => {
            Some(FormatPiece::Spaced(index))
        }
        _ if ty.is_float() => Some(FormatPiece::Value(index, "?".into())),
        _ if ty.is_integer() || *ty == Type::BOOL || *ty == Type::Str => {
            Some(FormatPiece::Value(index, String::new()))
        }
        _ => None,
    }
}

fn formatted(
    file: &ir::FileTemplate,
    hole: &Hole,
    value: Expr,
    errors: &Diagnostics,
) -> Option<Format> {
    let (format, ty) = (&hole.format, &value.ty);
    let piece = match plain_piece(0, ty) {
        _ if *ty == Type::Unknown => return None,
        None => return errors.report(at(file, hole, format!("this is `{ty}`, which is no text"))),
        Some(piece) if format.is_empty() => piece,
        Some(FormatPiece::Value(..)) if fits(format, ty) => {
            // A width alone must not make a float look like an integer.
            let is_bare = ty.is_float() && !format.contains('.') && !format.ends_with(['e', 'E']);
            FormatPiece::Value(0, format!("{format}{}", if is_bare { "?" } else { "" }))
        }
        Some(_) => {
            let error = at(file, hole, format!("`{format}` is no format for `{ty}`"));
            return errors.report(error.help(
                "formats are as in `print`: `{{x:.3}}`, `{{x:10.2e}}`, `{{n:04}}` and `{{name:<20}}`",
            ));
        }
    };
    Some(Format { pieces: vec![piece], values: vec![value] })
}

/// Whether `format` is an alignment, a sign, a width, a precision and an exponent that suit `ty`.
fn fits(format: &str, ty: &Type) -> bool {
    let alignment = format.char_indices().take(2).filter(|(_, letter)| "<^>".contains(*letter));
    let mut rest = &format[alignment.last().map_or(0, |(at, _)| at + 1)..];
    if ty.is_number() {
        rest = rest.strip_prefix('+').unwrap_or(rest);
        rest = rest.strip_suffix(['e', 'E']).unwrap_or(rest);
    }
    let is_count = |digits: &str| {
        digits.bytes().all(|byte| byte.is_ascii_digit())
            && digits.parse::<usize>().is_ok_and(|count| count < MAX_COUNT)
    };
    let (width, precision) = rest.split_once('.').map_or((rest, None), |(a, b)| (a, Some(b)));
    (width.is_empty() || is_count(width))
        && precision.is_none_or(|digits| ty.is_float() && is_count(digits))
}

/// An error at the workflow's mention of `file`, which names and quotes the line of `hole`.
fn at(file: &ir::FileTemplate, hole: &Hole, message: String) -> Diagnostic {
    let (before, after) = file.text.split_at(hole.range.start);
    let number = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
    let is_text = |byte: &&u8| !b"\r\n".contains(byte);
    let start = before.len() - before.iter().rev().take_while(is_text).take(40).count();
    let end = before.len() + after.iter().take_while(is_text).take(hole.range.len() + 40).count();
    let line = String::from_utf8_lossy(&file.text[start..end]).replace(char::is_control, " ");
    Diagnostic::new(file.path.span, format!("{}:{number}: {message}", file.path.value))
        .note(format!("the line has `{}`", line.trim()))
}
