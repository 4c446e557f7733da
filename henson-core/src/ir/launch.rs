//! Command lines, with their `$name`s.

use crate::diagnostic::Spanned;

/// How a puppet or a command starts.
#[derive(Clone, Debug, Default)]
pub struct Launch {
    pub words: Vec<Template>,
    /// Blanks in the words separate arguments, after substitution.
    pub split: bool,
    pub workdir: Option<Template>,
    pub stdout: Option<Template>,
    pub stderr: Option<Template>,
}

/// Text with `$name`s in it.
pub type Template = Spanned<Vec<Piece>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Variable { name: String, default: Option<String> },
}
