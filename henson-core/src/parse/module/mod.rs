//! The parser for workflows in Rust, which are modules with `#[henson::workflow]`.

pub(crate) mod attribute;
mod declaration;
mod file;
pub(crate) mod function;
mod parsed;

pub use file::parse_file;
pub use parsed::{ParsedModule, parse};
