//! The format strings of `print`, `fail` and `format`: Rust's syntax, checked so that rustc accepts them.

use super::checker::Checker;
use super::conversion::settled;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::ExprKind as Written;
use crate::parse::{Text, expression};
use crate::plan::{Format, FormatPiece};
use crate::types::{Scalar, Type};

/// Rust's own limit on a width or a precision.
const MAX_COUNT: usize = u16::MAX as usize;

struct Draft {
    format: Format,
    /// How many values were given after the string, and which of them are used.
    used: Vec<bool>,
    next: usize,
    span: Span,
}

impl Checker<'_> {
    pub(super) fn format(&mut self, arguments: &[ir::Expr]) -> Option<Format> {
        let Some((first, rest)) = arguments.split_first() else { return Some(Format::default()) };
        let Written::Str(text) = &first.value else {
            let help =
                format!("put values in braces, as in `\"{{{}}}\"`", first.name().unwrap_or("x"));
            return self.report(
                Diagnostic::new(first.span, "the first argument must be a string in quotes")
                    .help(help),
            );
        };
        let values = self.operands(rest)?.into_iter().map(settled).collect();
        let mut draft = Draft {
            format: Format { pieces: Vec::new(), values },
            used: vec![false; rest.len()],
            next: 0,
            span: first.span,
        };
        let inside = Span { start: first.span.start + 1, end: first.span.end.saturating_sub(1) };
        let mut text = Text {
            value: text,
            span: if inside.start + text.len() == inside.end { inside } else { first.span },
        };
        let (mut plain, mut is_whole) = (String::new(), true);
        while let Some(at) = text.value.find(['{', '}']) {
            plain += &text.value[..at];
            text = text.from(at);
            if text.value.starts_with("{{") || text.value.starts_with("}}") {
                plain += &text.value[..1];
                text = text.from(2);
                continue;
            }
            let Some(end) = text.value.find('}').filter(|&end| end > 0) else {
                return self.report(
                    Diagnostic::new(text.span_of(0..1), "this brace has no partner")
                        .help("write `{{` or `}}` to print a brace"),
                );
            };
            draft.format.pieces.push(FormatPiece::Text(std::mem::take(&mut plain)));
            is_whole &= self.placeholder(&mut draft, text.part(1..end)).is_some();
            text = text.from(end + 1);
        }
        draft.format.pieces.push(FormatPiece::Text(plain + text.value));
        if let Some(unused) = draft.used.iter().position(|used| !used).filter(|_| is_whole) {
            return self.report(
                Diagnostic::new(rest[unused].span, "the string has no place for this value")
                    .help("add `{}` to it"),
            );
        }
        is_whole.then_some(draft.format)
    }

    fn placeholder(&mut self, draft: &mut Draft, text: Text) -> Option<()> {
        let (name, spec) = match text.value.find(':') {
            Some(colon) => (text.part(0..colon).trim(), text.from(colon + 1)),
            None => (text.trim(), text.part(0..0)),
        };
        let index = self.format_value(draft, name)?;
        let ty = draft.format.values[index].ty.clone();
        let malformed = || {
            let error =
                Diagnostic::new(spec.span, format!("`{}` is no format for `{ty}`", spec.value));
            error.help("formats are Rust's, as in `{x:.3}`, `{x:10.2e}`, `{n:>5}`, `{n:04}` and `{list:?}`")
        };
        let letters: Vec<_> = spec.value.chars().take(2).collect();
        let aligned =
            letters.iter().rposition(|letter| "<^>".contains(*letter)).map_or(0, |at| at + 1);
        let mut rest = spec.from(letters[..aligned].iter().map(|letter| letter.len_utf8()).sum());
        for flags in ["+-", "#", "0"] {
            if rest.value.starts_with(|letter| flags.contains(letter))
                && !rest.value.starts_with("0$")
            {
                rest = rest.from(1);
            }
        }
        let mut lowered = spec.value[..spec.value.len() - rest.value.len()].to_owned();
        lowered += &self.count(draft, &mut rest)?;
        if rest.value.starts_with('.') {
            rest = rest.from(1);
            match self.count(draft, &mut rest)? {
                precision if precision.is_empty() => return self.report(malformed()),
                precision => lowered += &format!(".{precision}"),
            }
        }
        let shows_plainly =
            ty.is_number() || ty == Type::BOOL || ty == Type::Str || matches!(ty, Type::Rust(_));
        lowered += match rest.value {
            "" if shows_plainly => "",
            "" | "?" => "?",
            kind @ ("e" | "E") if ty.is_number() || ty.is_inferred() => kind,
            kind @ ("x" | "X" | "o" | "b") if ty.is_integer() || ty.is_inferred() => kind,
            _ => return self.report(malformed()),
        };
        if lowered.contains(['{', '}']) {
            return self.report(malformed());
        }
        draft.format.pieces.push(FormatPiece::Value(index, lowered));
        Some(())
    }

    /// The place among the values of the next one, a numbered one, or an expression.
    fn format_value(&mut self, draft: &mut Draft, name: Text) -> Option<usize> {
        let position =
            if name.value.is_empty() { Ok(draft.next) } else { name.value.parse::<usize>() };
        draft.next += usize::from(name.value.is_empty());
        match position {
            Ok(position) if position < draft.used.len() => {
                draft.used[position] = true;
                Some(position)
            }
            Ok(_) => self.error(draft.span, "this string has more places than there are values"),
            Err(_) => {
                let written = expression(name).map_err(|error| self.errors.push(*error)).ok()?;
                self.before_placeholder(&mut draft.format.values, &written);
                let value = settled(self.expr(&written)?);
                draft.format.values.push(value);
                Some(draft.format.values.len() - 1)
            }
        }
    }

    /// Takes a width or a precision from the front of `rest`.
    fn count(&mut self, draft: &mut Draft, rest: &mut Text) -> Option<String> {
        let word = rest
            .value
            .find(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .unwrap_or(rest.value.len());
        if word > 0 && rest.value[word..].starts_with('$') {
            let name = rest.part(0..word);
            *rest = rest.from(word + 1);
            let index = self.format_value(draft, name)?;
            // Through `u8`, because Rust panics at a count that is too large.
            let small = self.convert(
                draft.format.values[index].clone(),
                &Type::Scalar(Scalar::U8),
                name.span,
            )?;
            draft.format.values[index] =
                self.convert(small, &Type::Scalar(Scalar::Usize), name.span)?;
            return Some(format!("{index}$"));
        }
        let digits = rest.part(
            0..rest.value.find(|letter: char| !letter.is_ascii_digit()).unwrap_or(rest.value.len()),
        );
        *rest = rest.from(digits.value.len());
        let fits = digits.value.is_empty()
            || digits.value.parse::<usize>().is_ok_and(|count| count < MAX_COUNT);
        self.require(fits, digits.span, || {
            format!("a width or a precision must be under {MAX_COUNT}")
        })?;
        Some(digits.value.into())
    }
}
