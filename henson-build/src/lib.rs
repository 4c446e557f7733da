//! Turns a workflow's file into an executable: finds the toolchain and MPI, compiles, seals each
//! puppet's symbols, verifies effects, links, and keeps what it can for the next build.
//!
//! A package with a workflow in it needs only [`compile`], in its `build.rs`. The rest is what the
//! `henson` command is made of:
//!
//! ```no_run
//! use henson_build::{Options, Progress, Script};
//!
//! struct Log;
//!
//! impl Progress for Log {
//!     fn begin(&self, what: &str) {
//!         eprintln!("{what}");
//!     }
//!     fn tick(&self, _: &str) {}
//!     fn show(&self, output: &str) {
//!         eprint!("{output}");
//!     }
//! }
//!
//! let script = Script::read("insitu.toml".as_ref())?;
//! henson_build::build(&script.check()?, "insitu".as_ref(), &Options::default(), &Log)?;
//! # Ok::<(), henson_build::Error>(())
//! ```

#![warn(missing_docs)]

mod build_script;
mod cache;
mod compiler;
mod doctor;
mod emit;
mod executable;
mod external_build;
mod file_wrappers;
mod final_link;
mod generated;
mod link;
mod link_errors;
mod name_lists;
mod native;
mod native_code;
mod output;
mod package;
mod standalone;
mod toolchain;

pub use build_script::compile;
pub use doctor::{Finding, examine};
pub use executable::{Built, BuiltWith, Linkage, Options, build, cached_executable};
pub use henson_project::error::{Context, Error, Result};
pub use henson_project::{Project, Script};
pub use standalone::Standalone;
pub use toolchain::Progress;
pub use toolchain::mpi::MpiChoice;
