//! The error type for reading and building a workflow.

use henson_core::diagnostic::{Diagnostic, Source};
use std::io;
use std::path::Path;

/// Why a workflow cannot be read or built.
#[derive(Debug)]
pub enum Error {
    /// Errors that point at lines of the workflow.
    Workflow(Vec<Diagnostic>),
    /// Any other error. `output` is what a tool has printed about it.
    Other { output: String, message: String },
}

/// A result whose error is an [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// An error that belongs to no line of the workflow.
    pub fn new(message: impl Into<String>) -> Self {
        Self::Other { output: String::new(), message: message.into() }
    }

    /// The text to show. Errors that point at lines need the workflow's `source`.
    pub fn render(&self, source: Option<&Source>, color: bool) -> String {
        match self {
            Self::Workflow(errors) => {
                source.map(|source| source.render(errors, color)).unwrap_or_default()
            }
            Self::Other { output, message } => format!("{output}error: {message}"),
        }
    }

    /// Adds a line of advice.
    #[must_use]
    pub fn help(mut self, help: impl AsRef<str>) -> Self {
        if let Self::Other { message, .. } = &mut self {
            *message += &format!("\n  = help: {}", help.as_ref());
        }
        self
    }
}

impl From<Diagnostic> for Error {
    fn from(diagnostic: Diagnostic) -> Self {
        Self::Workflow(vec![diagnostic])
    }
}

/// Fails with `errors`, if there are any.
pub fn unless_any(errors: Vec<Diagnostic>) -> Result<()> {
    if errors.is_empty() { Ok(()) } else { Err(Error::Workflow(errors)) }
}

pub trait Context<T> {
    /// Turns the error into "cannot `verb` `path`", followed by its cause.
    fn cannot(self, verb: &str, path: &Path) -> Result<T>;
}

impl<T> Context<T> for io::Result<T> {
    fn cannot(self, verb: &str, path: &Path) -> Result<T> {
        self.map_err(|error| Error::new(format!("cannot {verb} {}: {error}", path.display())))
    }
}
