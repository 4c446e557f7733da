//! Turns a workflow's file into an executable: finds the toolchain and MPI, compiles, seals each
//! puppet's symbols, verifies effects, links, and keeps what it can for the next build.

mod cache;
mod executable;
mod job;
mod link;
mod native;
mod output;
mod package;
mod program;
mod script;
mod toolchain;

pub use executable::{Built, BuiltWith, Linkage, Options, build};
pub use henson_project::error::{Error, Result};
pub use henson_project::{Project, Script};
pub use script::compile;
pub use toolchain::Progress;
pub use toolchain::mpi::MpiChoice;

/// The flags with which a puppet builds as a program of its own: for compiling, and for linking.
pub fn standalone_flags(progress: &dyn Progress) -> Result<[Vec<String>; 2]> {
    native::alone::flags(&toolchain::Toolchain::find(&MpiChoice::None, progress)?)
}

/// A place in the cache for the executable of `script`, when the user has named none.
pub fn cached_executable(script: &Script, name: &str) -> Result<std::path::PathBuf> {
    Ok(cache::root()?.join("run").join(cache::digest(&script.path)).join(name))
}
