//! Command lines, with their `$name`s.

use super::name::Name;
use crate::diagnostic::Spanned;

/// How a puppet or a command starts.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Template>,
    /// Blanks in the words separate arguments, after substitution.
    pub split: bool,
    /// The keys such as `workdir` and `stdout` that are given, in the order of the table of keys.
    pub settings: Vec<(Name, Template)>,
}

/// Text with `$name`s in it.
pub type Template = Spanned<Vec<Piece>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Variable { name: String, default: Option<String> },
}
