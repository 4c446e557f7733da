//! TOML values with their spans, and how to read one as a given type.

use super::text::{Parsed, Text};

use crate::diagnostic::{Diagnostic, Span, list};
use crate::ir::{Expr, ExprKind, Name};
use std::ops::RangeInclusive;
use toml::Spanned;
use toml::de::{DeTable, DeValue};
use toml_writer::{ToTomlKey, ToTomlValue, TomlStringBuilder};

/// One value of a TOML document, whose `text` starts at `offset` in the workflow's source.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    inner: &'a Spanned<DeValue<'a>>,
    text: &'a str,
    offset: usize,
}

/// A table's keys, each with its value.
pub type Entries<'a> = Vec<(Name, Value<'a>)>;

/// A part of the source that has been parsed as TOML.
pub struct Document<'a> {
    root: Spanned<DeValue<'a>>,
    text: &'a str,
    offset: usize,
}

impl<'a> Document<'a> {
    /// Parses `text` as a table of keys, or as one value.
    pub fn parse(text: &'a str, offset: usize, is_table: bool) -> Parsed<Self> {
        let parsed = match is_table {
            true => DeTable::parse(text)
                .map(|table| Spanned::new(table.span(), DeValue::Table(table.into_inner()))),
            false => DeValue::parse(text),
        };
        let located = |error: toml::de::Error| {
            let range = error.span().unwrap_or(0..text.len());
            Diagnostic::new((offset + range.start..offset + range.end).into(), error.message())
        };
        Ok(Self { root: parsed.map_err(located)?, text, offset })
    }

    /// As [`Self::parse`], for a `span` of `source`.
    pub fn within(source: &'a str, span: Span, is_table: bool) -> Parsed<Self> {
        Self::parse(&source[span.start..span.end], span.start, is_table)
    }

    pub fn root(&self) -> Value<'_> {
        Value { inner: &self.root, text: self.text, offset: self.offset }
    }
}

pub fn given_twice(key: &Name) -> Box<Diagnostic> {
    let error = Diagnostic::new(key.span, format!("`{}` is given twice", key.value));
    error.help("this declaration has said it before; keep one of the two").into()
}

/// `text` as a TOML string on one line, with the fewest escapes.
pub fn quoted(text: &str) -> String {
    let forms = TomlStringBuilder::new(text);
    forms.as_basic_pretty().or(forms.as_literal()).unwrap_or(forms.as_basic()).to_toml_value()
}

/// The `path` in the `line` that `crates` has for a dependency.
pub fn crate_path(line: &str) -> Option<String> {
    let document = Document::parse(line, 0, false).ok()?;
    Some(document.root().get("path")?.1.text().ok()?.value.into())
}

/// `name` as a TOML key.
pub fn bare_or_quoted(name: &str) -> String {
    name.to_toml_key()
}

impl<'a> Value<'a> {
    pub fn span(self) -> Span {
        self.shifted(self.inner.span())
    }

    fn shifted(self, range: std::ops::Range<usize>) -> Span {
        (self.offset + range.start..self.offset + range.end).into()
    }

    pub fn raw(self) -> &'a DeValue<'a> {
        self.inner.get_ref()
    }

    pub fn expected<T>(self, wanted: &str) -> Parsed<T> {
        let found = self.raw().type_str();
        let article = if found.starts_with(['a', 'i']) { "an" } else { "a" };
        Err(Diagnostic::new(self.span(), format!("expected {wanted}, found {article} {found}"))
            .into())
    }

    pub fn entries(self) -> Parsed<Entries<'a>> {
        let Some(table) = self.raw().as_table() else { return self.expected("a table") };
        let entry = |(key, inner): (&Spanned<toml::de::DeString>, _)| {
            (Name::new(key.get_ref().as_ref(), self.shifted(key.span())), Value { inner, ..self })
        };
        Ok(table.iter().map(entry).collect())
    }

    /// The entry `name`, if this is a table that has it.
    pub fn get(self, name: &str) -> Option<(Name, Value<'a>)> {
        let (key, inner) = self.raw().as_table()?.get_key_value(name)?;
        Some((Name::new(name, self.shifted(key.span())), Value { inner, ..self }))
    }

    /// The items of a list. Any other value counts as a list of one.
    pub fn items(self) -> Vec<Value<'a>> {
        match self.raw().as_array() {
            Some(items) => items.iter().map(|inner| Value { inner, ..self }).collect(),
            None => vec![self],
        }
    }

    pub fn text(self) -> Parsed<Text<'a>> {
        let Some(value) = self.raw().as_str() else { return self.expected("a string") };
        let span = self.span();
        let quoted = &self.text[self.inner.span()];
        let start =
            quoted.get(1..).and_then(|inside| inside.find(value)).map(|at| span.start + 1 + at);
        Ok(Text {
            value,
            span: start
                .filter(|_| !value.is_empty())
                .map_or(span, |start| (start..start + value.len()).into()),
        })
    }

    pub fn each<T>(self, read: impl Fn(Text<'a>) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.items().into_iter().map(|item| read(item.text()?)).collect()
    }

    pub fn name(self) -> Parsed<Name> {
        self.text().map(Text::name)
    }

    pub fn names(self) -> Parsed<Vec<Name>> {
        self.each(|text| Ok(text.name()))
    }

    pub fn boolean(self) -> Parsed<bool> {
        self.raw().as_bool().map_or_else(|| self.expected("`true` or `false`"), Ok)
    }

    pub fn integer<T: TryFrom<i64>>(self, range: RangeInclusive<i64>) -> Parsed<T> {
        let Some(number) = self.raw().as_integer() else { return self.expected("a whole number") };
        i64::from_str_radix(number.as_str(), number.radix())
            .ok()
            .filter(|value| range.contains(value))
            .and_then(|value| value.try_into().ok())
            .ok_or_else(|| {
                Diagnostic::new(
                    self.span(),
                    format!("this must be from {} to {}", range.start(), range.end()),
                )
                .into()
            })
    }

    pub fn integers<T: TryFrom<i64>>(self, range: RangeInclusive<i64>) -> Parsed<Vec<T>> {
        self.items().into_iter().map(|item| item.integer(range.clone())).collect()
    }

    /// The position of this string among `words`.
    pub fn one_of(self, words: &[&str]) -> Parsed<usize> {
        let text = self.text()?;
        words.iter().position(|word| *word == text.value).ok_or_else(|| {
            let error = Diagnostic::new(text.span, format!("expected {}", list(words, "or")));
            error.suggest(text.value, words.iter().copied()).into()
        })
    }

    /// This value as a literal expression, such as a param's default.
    pub fn literal(self) -> Parsed<Expr> {
        let kind = match self.raw() {
            DeValue::Integer(_) => ExprKind::Int(self.integer(i64::MIN..=i64::MAX)?, None),
            DeValue::Float(number) => match number.as_str().parse::<f64>() {
                Ok(number) if number.is_finite() => ExprKind::Float(number, None),
                _ => return Err(Diagnostic::new(self.span(), "expected a finite number").into()),
            },
            DeValue::Boolean(value) => ExprKind::Bool(*value),
            DeValue::String(text) => ExprKind::Str(text.to_string()),
            DeValue::Array(_) => {
                ExprKind::List(self.items().into_iter().map(Value::literal).collect::<Parsed<_>>()?)
            }
            _ => return self.expected("a number, a boolean, a string or a list"),
        };
        Ok(Expr::new(kind, self.span()))
    }

    /// This value as TOML on one line.
    pub fn inline(self) -> String {
        let entry = |(key, value): (Name, Value)| {
            format!("{} = {}", bare_or_quoted(&key.value), value.inline())
        };
        let joined = |parts: Vec<String>| parts.join(", ");
        match self.raw() {
            DeValue::String(text) => quoted(text),
            DeValue::Array(_) => {
                format!("[{}]", joined(self.items().into_iter().map(Value::inline).collect()))
            }
            DeValue::Table(_) => format!(
                "{{ {} }}",
                joined(self.entries().into_iter().flatten().map(entry).collect())
            ),
            _ => self.text[self.inner.span()].into(),
        }
    }
}
