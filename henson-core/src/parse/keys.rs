//! TOML values with their places, read as the type that a key wants.

use super::{Parsed, Reader, Text};
use crate::diagnostic::{Diagnostic, Span, list};
use crate::ir::{Expr, ExprKind, Name};
use std::ops::RangeInclusive;
use toml::Spanned;
use toml::de::{DeTable, DeValue};

/// One value of a TOML document, whose `text` starts at `offset` in the workflow's.
#[derive(Clone, Copy)]
pub struct Value<'a> {
    inner: &'a Spanned<DeValue<'a>>,
    text: &'a str,
    offset: usize,
}

/// A table's keys, each with its value.
pub type Entries<'a> = Vec<(Name, Value<'a>)>;

/// A parsed stretch of the source.
pub struct Document<'a> {
    root: Spanned<DeValue<'a>>,
    text: &'a str,
    offset: usize,
}

impl<'a> Document<'a> {
    /// Parses `text` as keys, or as one value.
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

    pub fn root(&self) -> Value<'_> {
        Value { inner: &self.root, text: self.text, offset: self.offset }
    }
}

impl<'a> Reader<'a> {
    pub(super) fn document(&mut self, span: Span, is_table: bool) -> Option<Document<'a>> {
        self.keep(Document::parse(&self.source[span.start..span.end], span.start, is_table))
    }

    /// Gives each key of a table to `read`, after checking that it is one of `known`.
    /// False if anything was wrong.
    pub(super) fn keys<'v>(
        &mut self,
        table: Value<'v>,
        known: &[&[&str]],
        mut read: impl FnMut(&mut Self, &Name, Value<'v>) -> Parsed<()>,
    ) -> bool {
        let (errors, known) = (self.errors.len(), known.concat());
        for (key, value) in self.keep(table.entries()).unwrap_or_default() {
            let outcome = if known.contains(&key.value.as_str()) {
                read(self, &key, value)
            } else {
                let error = Diagnostic::new(key.span, format!("unknown key `{}`", key.value));
                Err(error
                    .help(format!("the keys here are {}", list(&known, "and")))
                    .suggest(&key.value, known.clone())
                    .into())
            };
            self.keep(outcome);
        }
        self.errors.len() == errors
    }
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

    /// The items of a list; anything else is a list of one.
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

    pub fn names(self) -> Parsed<Vec<Name>> {
        self.each(|text| Ok(text.name()))
    }

    pub fn boolean(self) -> Parsed<bool> {
        self.raw().as_bool().map_or_else(|| self.expected("`true` or `false`"), Ok)
    }

    pub fn integer(self, range: RangeInclusive<i64>) -> Parsed<i64> {
        let Some(number) = self.raw().as_integer() else { return self.expected("a whole number") };
        i64::from_str_radix(number.as_str(), number.radix())
            .ok()
            .filter(|value| range.contains(value))
            .ok_or_else(|| {
                Diagnostic::new(
                    self.span(),
                    format!("this must be from {} to {}", range.start(), range.end()),
                )
                .into()
            })
    }

    /// The position of this string among `words`.
    pub fn one_of(self, words: &[&str]) -> Parsed<usize> {
        let text = self.text()?;
        words.iter().position(|word| *word == text.value).ok_or_else(|| {
            let error = Diagnostic::new(text.span, format!("expected {}", list(words, "or")));
            error.suggest(text.value, words.iter().copied()).into()
        })
    }

    /// A param's default.
    pub fn literal(self) -> Parsed<Expr> {
        let kind = match self.raw() {
            DeValue::Integer(_) => ExprKind::Int(self.integer(i64::MIN..=i64::MAX)?.into(), None),
            DeValue::Float(number) => {
                ExprKind::Float(number.as_str().parse().unwrap_or(f64::NAN), None)
            }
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
    pub fn inline(self) -> Parsed<String> {
        let Ok(entries) = self.entries() else {
            return Ok(self.text[self.inner.span()].into());
        };
        let entry =
            |(key, value): (Name, Value)| Ok(format!("{:?} = {}", key.value, value.inline()?));
        Ok(format!(
            "{{ {} }}",
            entries.into_iter().map(entry).collect::<Parsed<Vec<_>>>()?.join(", ")
        ))
    }
}
