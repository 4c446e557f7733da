//! The front ends. They only parse: every rule of the language is checked later, on the IR.

mod convert;
mod declaration;
mod depth;
mod expr;
mod habits;
mod hwl;
mod keys;
mod line;
mod lint;
pub mod module;
mod outline;
pub mod rust;
mod schema;
mod signature;
mod statement;
mod template;
mod text;
mod toml;
mod vocabulary;

use crate::diagnostic::{Diagnostic, Source, Span};
use crate::ir::{Name, Workflow};
pub use convert::convert;
pub(crate) use expr::expression;
pub use keys::quoted;
pub use schema::schema;
pub(crate) use template::{fix, shown};
pub(crate) use text::Text;

/// The most bytes in a workflow's file.
pub const MAX_BYTES: usize = 16 << 20;
/// The deepest that blocks, or brackets in one statement, may be nested.
const MAX_NESTING: usize = 32;
/// The most `else if`s that may follow each other.
const MAX_CHAIN: usize = 128;

/// One error ends the parsing of a statement or a key; the rest of the file is still read.
type Parsed<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Toml,
    Hwl,
}

impl Spelling {
    /// The spelling of a file with the name `path`.
    pub fn of(path: &std::path::Path) -> Option<Self> {
        let extension = path.extension()?;
        [Self::Toml, Self::Hwl].into_iter().find(|it| extension.eq_ignore_ascii_case(it.name()))
    }

    pub fn name(self) -> &'static str {
        ["TOML", "HWL"][self as usize]
    }

    pub fn other(self) -> Self {
        [Self::Hwl, Self::Toml][self as usize]
    }
}

/// Lowers `source` to the IR. The workflow is called `name`, unless it says otherwise.
/// There is no workflow if too little of the text made sense to check it.
pub fn parse(
    source: &Source,
    spelling: Spelling,
    name: &str,
) -> (Option<Workflow>, Vec<Diagnostic>) {
    let workflow = Workflow { name: Name::new(name, Span::default()), ..Workflow::default() };
    let mut reader = Reader { source: &source.text, workflow, errors: Vec::new() };
    let is_readable = match spelling {
        Spelling::Toml => reader.toml(),
        Spelling::Hwl => reader.hwl(),
    };
    proc_macro2::extra::invalidate_current_thread_spans();
    let errors = reader.errors.into_iter().map(|error| habits::advise(error, &source.text));
    (is_readable.then_some(reader.workflow), errors.collect())
}

/// The workflow so far, and what was wrong with it.
struct Reader<'a> {
    source: &'a str,
    workflow: Workflow,
    errors: Vec<Diagnostic>,
}

impl Reader<'_> {
    fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        parsed.map_err(|error| self.errors.push(*error)).ok()
    }
}
