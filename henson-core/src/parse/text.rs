//! A piece of the workflow's text together with its span.

use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Name, is_name, name_length};
use std::ops::Range;

/// One error ends the parsing of a statement or a key, but the rest of the file is still read.
pub type Parsed<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy)]
pub struct Text<'a> {
    pub value: &'a str,
    /// If escapes make the span's length differ from the value's, parts of the value cannot be
    /// located, and each gets this whole span.
    pub span: Span,
}

impl<'a> Text<'a> {
    pub fn span_of(self, range: Range<usize>) -> Span {
        match self.span.end - self.span.start == self.value.len() {
            true => (self.span.start + range.start..self.span.start + range.end).into(),
            false => self.span,
        }
    }

    pub fn part(self, range: Range<usize>) -> Self {
        Self { value: &self.value[range.clone()], span: self.span_of(range) }
    }

    pub fn from(self, start: usize) -> Self {
        self.part(start..self.value.len())
    }

    pub fn trim(self) -> Self {
        let start = self.value.len() - self.value.trim_start().len();
        self.part(start..start + self.value.trim().len())
    }

    /// The text after `prefix`, if it starts with that.
    pub fn after(self, prefix: &str) -> Option<Self> {
        self.value.starts_with(prefix).then(|| self.from(prefix.len()).trim())
    }

    /// The text after `keyword`, if that is its first word.
    pub fn after_word(self, keyword: &str) -> Option<Self> {
        self.split_name().filter(|(word, _)| word.value == keyword).map(|(_, rest)| rest)
    }

    /// Splits off a leading name, which may hold hyphens.
    pub fn split_name(self) -> Option<(Self, Self)> {
        let length = name_length(self.value);
        (length > 0).then(|| (self.part(0..length), self.from(length).trim()))
    }

    pub fn is_name(self) -> bool {
        is_name(self.value)
    }

    pub fn name(self) -> Name {
        Name::new(self.value, self.span)
    }

    /// The characters outside strings, each with its offset and the number of brackets around it.
    /// A single quote starts a string too, as in TOML, unless it is an apostrophe within a word.
    pub fn unquoted_chars(self) -> impl Iterator<Item = (usize, char, i32)> + 'a {
        let mut quote = None;
        let mut escaped = false;
        let mut depth = 0;
        self.value.char_indices().filter_map(move |(at, letter)| {
            if let Some(open) = quote {
                quote = quote.filter(|_| escaped || letter != open);
                escaped = !escaped && letter == '\\' && open == '"';
                return None;
            }
            let is_quote = letter == '"'
                || letter == '\'' && !self.value[..at].ends_with(char::is_alphanumeric);
            quote = is_quote.then_some(letter);
            depth -= i32::from(")]}".contains(letter));
            let around = depth;
            depth += i32::from("([{".contains(letter));
            Some((at, letter, around))
        })
    }

    /// The text between the brackets, if it starts with `open` and ends with `close`.
    pub fn inside(self, open: char, close: char) -> Option<Self> {
        let inner = self.value.strip_prefix(open)?.strip_suffix(close)?;
        Some(self.part(1..1 + inner.len()))
    }

    /// Splits off the first word. A word in quotes may hold blanks, and loses its quotes.
    pub fn split_word(self) -> Option<(Self, Self)> {
        let first = self.value.chars().next()?;
        if "\"'".contains(first)
            && let Some(length) = self.value[1..].find(first)
        {
            return Some((self.part(1..1 + length), self.from(length + 2).trim()));
        }
        let gap =
            self.unquoted_chars().find(|&(_, letter, depth)| letter.is_whitespace() && depth <= 0);
        let end = gap.map_or(self.value.len(), |(at, ..)| at);
        Some((self.part(0..end), self.from(end).trim()))
    }

    /// As [`Self::split_once`], but the left side is the whole text if there is no `separator`.
    pub fn split_off(self, separator: &str) -> (Self, Option<Self>) {
        self.split_once(separator).map_or((self, None), |(left, right)| (left, Some(right)))
    }

    /// The two sides of the first `separator` that is in no string or bracket.
    pub fn split_once(self, separator: &str) -> Option<(Self, Self)> {
        let (at, ..) = self
            .unquoted_chars()
            .find(|&(at, _, depth)| depth == 0 && self.value[at..].starts_with(separator))?;
        Some((self.part(0..at).trim(), self.from(at + separator.len()).trim()))
    }

    /// Splits a list at its commas.
    pub fn items(mut self) -> Vec<Self> {
        let mut items = Vec::new();
        while let Some((item, rest)) = self.split_once(",") {
            items.push(item);
            self = rest;
        }
        items.extend(Some(self.trim()).filter(|last| !last.value.is_empty()));
        items
    }

    pub fn error<T>(self, message: impl Into<String>) -> Parsed<T> {
        Err(Diagnostic::new(self.span, message).into())
    }
}
