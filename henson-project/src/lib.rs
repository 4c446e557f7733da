//! Reads a workflow's file, and finds the sources that it names. It runs no compiler, so the
//! macros can use it as well as the build.

pub mod error;
mod origin;
mod prebuilt;
mod project;
mod rust_code;
mod script;
pub mod sources;
pub mod templates;

pub use prebuilt::Prebuilt;
pub use project::{Project, RustModule, need_of_mpi};
pub use rust_code::{crates, module_facts};
pub use script::Script;
