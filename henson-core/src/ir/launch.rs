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
    pub stdin: Option<Template>,
    pub timeout: Option<Template>,
}

impl Launch {
    /// The values of the keys besides the words.
    pub fn settings(&self) -> impl Iterator<Item = &Template> {
        [&self.workdir, &self.stdout, &self.stderr, &self.stdin, &self.timeout]
            .into_iter()
            .flatten()
    }
}

/// Text with `$name`s in it.
pub type Template = Spanned<Vec<Piece>>;

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Piece {
    Text(String),
    Variable { name: String, default: Option<String> },
}
