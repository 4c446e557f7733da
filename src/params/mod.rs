//! The values that `NAME=VALUE` sets.

pub mod duration;

use crate::value::{Element, ElementType, for_each_number};
use std::any::Any;
use std::str::FromStr;
use std::sync::OnceLock;

pub(crate) type AnyValue = Box<dyn Any + Send + Sync>;

/// A name that the command line may set.
pub struct Param {
    pub(crate) name: &'static str,
    pub(crate) kind: ParamKind,
    /// The value that replaced it at build time, if any.
    pub(crate) fixed: Option<&'static str>,
}

pub(crate) enum ParamKind {
    Declared {
        default: &'static str,
        expected: fn() -> String,
        parse: fn(&str) -> Option<AnyValue>,
    },
    /// The workflow does not declare it, and only mentions it as `$name`.
    Substituted { required: bool },
}

impl Param {
    /// A param of type `T`, whose default `-h` shows as this text.
    pub const fn declared<T: Parse>(name: &'static str, default: &'static str) -> Self {
        let parse = |text: &str| Some(Box::new(T::parse(text)?) as AnyValue);
        Self {
            name,
            kind: ParamKind::Declared { default, expected: T::expected, parse },
            fixed: None,
        }
    }

    /// A `$name`, which is `required` if one of its uses has no default.
    pub const fn substituted(name: &'static str, required: bool) -> Self {
        Self { name, kind: ParamKind::Substituted { required }, fixed: None }
    }

    /// This param, which was replaced by `value` at build time.
    pub const fn fixed(self, value: &'static str) -> Self {
        Self { fixed: Some(value), ..self }
    }

    pub(crate) fn read(&self, text: &str) -> Result<AnyValue, String> {
        let name = self.name;
        if let Some(value) = self.fixed.filter(|value| *value != text) {
            return Err(format!(
                "`{name}` was fixed as `{value}` when the workflow was built; change it there and build again"
            ));
        }
        match self.kind {
            ParamKind::Declared { default, expected, parse } => parse(text).ok_or_else(|| {
                let expected = expected();
                format!("`{name}` takes {expected}, not `{text}`, since its default is `{default}`")
            }),
            ParamKind::Substituted { .. } => Ok(Box::new(text.to_owned())),
        }
    }
}

/// A type that a param can have.
pub trait Parse: Sized + Send + Sync + 'static {
    /// Describes the valid values, for an error message.
    fn expected() -> String;
    /// Parses `text`.
    fn parse(text: &str) -> Option<Self>;
}

macro_rules! parse {
    ($type:ty, $expected:expr) => {
        impl Parse for $type {
            fn expected() -> String {
                $expected.into()
            }
            fn parse(text: &str) -> Option<Self> {
                Self::from_str(text.trim()).ok()
            }
        }
    };
}
macro_rules! parse_integer {
    ($type:ty) => {
        parse!(
            $type,
            match Self::TYPE {
                ElementType::I64 => String::from("a whole number"),
                _ => format!("a whole number from {} to {}", Self::MIN, Self::MAX),
            }
        );
    };
}
macro_rules! parse_float {
    ($type:ty) => {
        parse!($type, "a number");
    };
}
for_each_number!(parse_integer, parse_float);
parse!(bool, "`true` or `false`");

impl Parse for String {
    fn expected() -> String {
        "text".into()
    }
    fn parse(text: &str) -> Option<Self> {
        Some(text.into())
    }
}

impl<T: Parse> Parse for Vec<T> {
    fn expected() -> String {
        format!("a list with commas between its items, each {}", T::expected())
    }
    fn parse(text: &str) -> Option<Self> {
        let text = text.trim();
        let inner = text.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')).unwrap_or(text);
        let item = |item: &str| {
            let item = item.trim();
            T::parse(item.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')).unwrap_or(item))
        };
        // Only a quote that starts an item protects commas: `5" disk` is text like any other.
        let mut is_quoted = false;
        let mut has_begun = false;
        let separates = |letter: char| {
            is_quoted = if letter == '"' { !has_begun } else { is_quoted };
            let separates = letter == ',' && !is_quoted;
            has_begun = !separates && (has_begun || !letter.is_whitespace());
            separates
        };
        inner.split_terminator(separates).map(item).collect()
    }
}

/// Parses a long list of literals, which the compiler has joined with `separator`.
pub fn table<T: Parse>(text: &str, separator: char) -> Vec<T> {
    text.split(separator).map(|item| T::parse(item).expect("the checker has read it")).collect()
}

/// The value that the command line gives a param, and the text from which it was parsed.
pub(crate) type GivenValue = Option<(AnyValue, String)>;

static VALUES: OnceLock<(&[Param], Vec<GivenValue>)> = OnceLock::new();

pub(crate) fn install(params: &'static [Param], values: Vec<GivenValue>) {
    VALUES.get_or_init(|| (params, values));
}

/// What the command line gave the workflow's param number `index`.
#[inline]
pub fn param<T: 'static>(index: usize) -> Option<&'static T> {
    VALUES.get()?.1[index].as_ref()?.0.downcast_ref()
}

/// The text that the command line gave param number `index`, or else its default.
pub(crate) fn text(index: usize) -> Option<String> {
    let (params, values) = VALUES.get()?;
    match (&values[index], &params[index].kind) {
        (Some((_, text)), _) => Some(text.clone()),
        (None, ParamKind::Declared { default, .. }) => Some((*default).into()),
        (None, _) => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_comma_in_quotes_belongs_to_its_item() {
        let list = |text| Vec::<String>::parse(text).unwrap();
        assert_eq!(list(r#"["a, b", c, "d,"]"#), ["a, b", "c", "d,"]);
        assert_eq!(list(r#"5" disk,6" disk,"#), ["5\" disk", "6\" disk"]);
    }
}
