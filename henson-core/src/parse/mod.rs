//! The parsers for TOML, HWL and Rust. They resolve no name and infer no type.
//!
//! TOML and HWL are parsed straight to the IR. Of a Rust module only the declarations are, and
//! [`crate::lower`] translates the bodies of its functions.

mod builtin_puppet;
mod convert;
mod duration;
pub(crate) mod expr;
mod file_template;
mod format;
mod hints;
mod hwl;
mod key_table;
mod key_values;
mod keys;
pub(crate) mod limits;
mod line;
pub mod module;
mod outline;
mod reader;
pub mod rust;
mod schema;
mod signature;
mod statement;
mod template;
pub(crate) mod text;
mod toml;
mod value;

use crate::diagnostic::{Diagnostic, Source, Span};
use crate::ir::{Name, Workflow};
pub use convert::convert;
pub use file_template::{ReadFile, load_templates};
pub use limits::MAX_BYTES;
use reader::Reader;
pub use schema::schema;
pub use value::{crate_path, quoted};

/// The languages in which a workflow is a file of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Spelling {
    Toml,
    Hwl,
}

impl Spelling {
    /// The language that the extension of `path` stands for.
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

/// Parses `source` to the IR. The workflow is called `name`, unless it names itself.
/// There is no workflow if too little of the text made sense to check it.
pub fn parse(
    source: &Source,
    spelling: Spelling,
    name: &str,
) -> (Option<Workflow>, Vec<Diagnostic>) {
    let mut reader = Reader::new(&source.text, Name::new(name, Span::default()));
    let is_readable = match spelling {
        Spelling::Toml => reader.toml(),
        Spelling::Hwl => reader.hwl(),
    };
    proc_macro2::extra::invalidate_current_thread_spans();
    let (workflow, errors) = reader.finish();
    let errors = errors.into_iter().map(|error| hints::advise(error, &source.text));
    (is_readable.then_some(workflow), errors.collect())
}
