//! The front ends. They only parse: every rule of the language is checked later, on the IR.

mod convert;
mod declaration;
mod duration;
mod expr;
mod habits;
mod hwl;
mod keys;
mod limits;
mod line;
pub mod module;
mod outline;
mod reader;
pub mod rust;
mod schema;
mod signature;
mod statement;
mod template;
mod text;
mod tokens;
mod toml;
mod vocabulary;

use crate::diagnostic::{Diagnostic, Source, Span};
use crate::ir::{Name, Workflow};
pub use convert::convert;
pub(crate) use expr::expression;
pub use keys::{crate_path, quoted};
pub use limits::MAX_BYTES;
use reader::Reader;
pub use schema::schema;
pub(crate) use template::{fix, shown};
pub(crate) use text::Text;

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
