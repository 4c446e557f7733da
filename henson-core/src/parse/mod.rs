//! The front ends. They only parse: every rule of the language is checked later, on the IR.

mod declaration;
mod expr;
mod hwl;
mod keys;
mod lint;
pub mod module;
mod outline;
pub mod rust;
mod signature;
mod statement;
mod template;
mod text;
mod toml;

use crate::diagnostic::{Diagnostic, Source, Span};
use crate::ir::{Name, Workflow};
pub(crate) use expr::expression;
pub(crate) use template::{fix, shown};
pub(crate) use text::Text;

/// The most bytes in a workflow's file.
pub const MAX_BYTES: usize = 16 << 20;
/// The deepest that blocks, or brackets in one statement, may be nested.
const MAX_NESTING: usize = 32;
/// How many items a pipe may have in flight.
const DEPTHS: std::ops::RangeInclusive<i64> = 1..=4096;

/// One error ends the parsing of a statement or a key; the rest of the file is still read.
type Parsed<T> = Result<T, Box<Diagnostic>>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Spelling {
    Toml,
    Hwl,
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
    (is_readable.then_some(reader.workflow), reader.errors)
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
