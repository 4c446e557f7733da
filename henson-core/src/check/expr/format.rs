//! Checks format strings against their values, so that rustc accepts the generated code.

use super::checker::ExprChecker;
use super::order::LaterEffects;
use crate::check::typing::settled;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, Count, FormatArgument, FormatPart, Placeholder};
use crate::plan::{Expr, ExprKind, Format, FormatPiece};
use crate::types::{Scalar, Type};

/// Rust's own limit on a width or a precision.
const MAX_COUNT: usize = u16::MAX as usize;

/// A format string that is being checked.
struct PartialFormat {
    format: Format,
    /// For each value that was given after the string, whether a placeholder uses it.
    used: Vec<bool>,
    /// The position of the value that the next `{}` takes.
    next: usize,
    span: Span,
}

impl ExprChecker<'_, '_> {
    pub(super) fn format(&mut self, arguments: &[ir::Expr]) -> Option<Format> {
        let Some((first, rest)) = arguments.split_first() else { return Some(Format::default()) };
        let ir::ExprKind::Format(string) = &first.value else {
            let error =
                Diagnostic::new(first.span, "the first argument must be a string in quotes");
            let example = first.name().unwrap_or("x");
            return self
                .body
                .errors
                .report(error.help(format!("put values in braces, as in `\"{{{example}}}\"`")));
        };
        let values = self.operands(rest)?.into_iter().map(settled).collect();
        let mut partial = PartialFormat {
            format: Format { pieces: Vec::new(), values },
            used: vec![false; rest.len()],
            next: 0,
            span: first.span,
        };
        let mut is_valid = true;
        for part in &string.parts {
            let piece = match part {
                FormatPart::Text(text) => Some(FormatPiece::Text(text.clone())),
                FormatPart::Placeholder(placeholder) => self.placeholder(&mut partial, placeholder),
                FormatPart::Invalid(error) => self.body.errors.report(error.clone()),
            };
            is_valid &= piece.is_some();
            partial.format.pieces.extend(piece);
        }
        if let Some(unused) = partial.used.iter().position(|used| !used).filter(|_| is_valid) {
            let error =
                Diagnostic::new(rest[unused].span, "the string has no place for this value");
            return self.body.errors.report(error.help("add `{}` to it"));
        }
        is_valid.then_some(partial.format)
    }

    /// The string that `written` gives once its placeholders are filled in.
    pub(super) fn text_of(&mut self, written: &ir::Expr) -> Option<Expr> {
        let format = self.format(std::slice::from_ref(written))?;
        Some(Expr::new(
            format.constant().map_or(ExprKind::Format(format), ExprKind::Str),
            Type::Str,
        ))
    }

    fn placeholder(
        &mut self,
        partial: &mut PartialFormat,
        placeholder: &Placeholder,
    ) -> Option<FormatPiece> {
        let Placeholder { value, spec, flags, width, precision, kind } = placeholder;
        let index = self.format_argument(partial, value)?;
        let ty = partial.format.values[index].ty.clone();
        let malformed = || {
            let error =
                Diagnostic::new(spec.span, format!("`{}` is no format for `{ty}`", spec.value));
            error.help("formats are Rust's, as in `{x:.3}`, `{x:10.2e}`, `{n:>5}`, `{n:04}` and `{list:?}`")
        };
        let mut checked = flags.clone() + &self.count(partial, width)?;
        if let Some(precision) = precision {
            match self.count(partial, precision)? {
                precision if precision.is_empty() => return self.body.errors.report(malformed()),
                precision => checked += &format!(".{precision}"),
            }
        }
        match format_kind(kind, &ty).filter(|_| !checked.contains(['{', '}'])) {
            Some(kind) => Some(FormatPiece::Value(index, checked + kind)),
            None => self.body.errors.report(malformed()),
        }
    }

    /// The index of `argument` among the values. An expression is added to them.
    fn format_argument(
        &mut self,
        partial: &mut PartialFormat,
        argument: &FormatArgument,
    ) -> Option<usize> {
        let position = match argument {
            FormatArgument::Next => {
                partial.next += 1;
                partial.next - 1
            }
            FormatArgument::Position(position) => *position,
            FormatArgument::Expr(written) => {
                let later = LaterEffects::of_placeholder(self.body, written);
                if later.changes_values() {
                    for value in &mut partial.format.values {
                        *value = later.protect(self.body, value.clone());
                    }
                }
                partial.format.values.push(settled(self.expr(written)?));
                return Some(partial.format.values.len() - 1);
            }
            FormatArgument::Invalid(error) => return self.body.errors.report(error.clone()),
        };
        let Some(used) = partial.used.get_mut(position) else {
            return self
                .body
                .errors
                .error(partial.span, "this string has more places than there are values");
        };
        *used = true;
        Some(position)
    }

    /// A width or a precision, as the generated format string has it.
    fn count(&mut self, partial: &mut PartialFormat, count: &Count) -> Option<String> {
        match count {
            Count::Digits(digits) => {
                let fits = digits.value.is_empty()
                    || digits.value.parse::<usize>().is_ok_and(|count| count < MAX_COUNT);
                self.body.errors.require(fits, digits.span, || {
                    format!("a width or a precision must be under {MAX_COUNT}")
                })?;
                Some(digits.value.clone())
            }
            Count::Argument(argument, span) => {
                let index = self.format_argument(partial, argument)?;
                let value = &mut partial.format.values[index];
                // Rust panics at a count that is too large, so the value must first fit a `u8`.
                let small =
                    self.body.typing(*span).convert(value.clone(), &Type::Scalar(Scalar::U8))?;
                *value = self.body.typing(*span).convert(small, &Type::Scalar(Scalar::Usize))?;
                Some(format!("{index}$"))
            }
        }
    }
}

/// The letter that ends the spec for a value of `ty`, if `written` is one that the type supports.
fn format_kind<'a>(written: &'a str, ty: &Type) -> Option<&'a str> {
    let has_display =
        ty.is_number() || *ty == Type::BOOL || matches!(ty, Type::Str | Type::Rust(_));
    match written {
        "" if has_display => Some(""),
        "" | "?" => Some("?"),
        "e" | "E" if ty.is_number() || ty.is_inferred() => Some(written),
        "x" | "X" | "o" | "b" if ty.is_integer() || ty.is_inferred() => Some(written),
        _ => None,
    }
}
