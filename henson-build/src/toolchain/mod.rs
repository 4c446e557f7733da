//! The compilers, MPI and runtime with which a workflow is built.

pub mod cargo;
pub mod crates;
mod declarations;
mod family;
mod headers;
pub mod libraries;
pub mod mpi;
pub mod python;
mod runtime;
pub mod rustc;
pub mod tool;
pub mod wrappers;

use crate::cache::Cache;
use crate::compiler::Compiler;
use headers::HeaderSearch;
use henson_project::error::{Error, Result};
use henson_project::sources::Language;
use mpi::{Mpi, MpiChoice};
use std::path::PathBuf;
use std::process::Command;
use tool::Tool;

/// Receives reports on how a build is going.
pub trait Progress: Sync {
    /// Something that takes time has begun.
    fn begin(&self, what: &str);
    /// The work that last began has advanced.
    fn tick(&self, what: &str);
    /// A tool has written this, such as a warning, without failing.
    fn show(&self, output: &str);
}

/// All that a build has found on this machine.
pub struct Toolchain<'a> {
    pub cache: Cache,
    /// The family of compilers that the build uses.
    pub family: &'static Compiler,
    /// The folders in which the linker looks by itself.
    pub system: Vec<PathBuf>,
    /// The runtime's sources, with its headers and glue.
    pub runtime: PathBuf,
    pub mpi: Option<Mpi>,
    pub headers: HeaderSearch,
    pub progress: &'a dyn Progress,
}

impl<'a> Toolchain<'a> {
    pub fn find(cache: Cache, choice: &MpiChoice, progress: &'a dyn Progress) -> Result<Self> {
        let family = Compiler::chosen();
        Ok(Self {
            family,
            runtime: runtime::unpack(&cache)?,
            mpi: Mpi::find(choice, &cache)?,
            system: libraries::system_folders(family)?,
            headers: HeaderSearch::default(),
            cache,
            progress,
        })
    }

    /// The compiler for a user's source: MPI's wrapper, if it has one for that language.
    pub fn compiler(&self, language: Language) -> Result<Tool> {
        match self.mpi.as_ref().and_then(|mpi| mpi.wrapper(language)) {
            Some(wrapper) => {
                let inner = which::which(&wrapper.compiler).map(Tool::at);
                Ok(Tool::at(wrapper.path.clone())
                    .wrapping(&inner.or_else(|_| self.family.find(language))?))
            }
            None => self.family.find(language),
        }
    }

    /// The folder for what depends on the runtime and on `key`, but on no workflow.
    pub fn shared_folder(&self, kind: &str, key: impl std::hash::Hash) -> Result<PathBuf> {
        self.cache.entry(kind, (&self.runtime, key))
    }

    /// Runs a compiler and shows its warnings. Returns its standard output.
    pub fn compile(&self, command: &mut Command, what: &str) -> Result<String> {
        self.progress.begin(&format!("compiling {what}"));
        let output = tool::run(command, &format!("cannot compile {what}"))?;
        if !output.stderr.is_empty() {
            self.progress.show(&String::from_utf8_lossy(&output.stderr));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into())
    }

    /// Adds to a compiler's `error` that MPI is missing, if that is its cause.
    pub fn explain(&self, error: Error) -> Error {
        const SIGNS: [&str; 5] = ["mpi.h", "mpif.h", "mpi.mod", "mpi_f08.mod", "MPI_Comm"];
        match &error {
            Error::Other { output, .. }
                if self.mpi.is_none() && SIGNS.iter().any(|sign| output.contains(sign)) =>
            {
                error.help(format!("this build has no MPI; {}", Tool::advice("mpich libmpich-dev")))
            }
            _ => error,
        }
    }
}
