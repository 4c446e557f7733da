//! The compilers, MPI and runtime with which a workflow is built.

pub mod libraries;
pub mod mpi;
pub mod runtime;
pub mod tool;
pub mod wrappers;

use crate::cache;
use henson_project::error::Result;
use henson_project::sources::Language;
use mpi::{Mpi, MpiChoice};
use std::path::PathBuf;
use std::process::Command;
use tool::Tool;

/// Hears how a build is going.
pub trait Progress: Sync {
    /// Something that takes time has begun.
    fn begin(&self, what: &str);
    /// That has got a little further.
    fn tick(&self, what: &str);
    /// A tool has written this, and gone on.
    fn show(&self, output: &str);
}

pub struct Toolchain<'a> {
    pub cache: PathBuf,
    /// The runtime's sources, with its headers and glue.
    pub runtime: PathBuf,
    pub mpi: Option<Mpi>,
    pub progress: &'a dyn Progress,
}

impl<'a> Toolchain<'a> {
    pub fn find(choice: &MpiChoice, progress: &'a dyn Progress) -> Result<Self> {
        Self::within(cache::root()?, choice, progress)
    }

    /// The same with its cache in the folder `cache`.
    pub fn within(cache: PathBuf, choice: &MpiChoice, progress: &'a dyn Progress) -> Result<Self> {
        Ok(Self {
            runtime: runtime::unpack(&cache)?,
            mpi: Mpi::find(choice, &cache)?,
            cache,
            progress,
        })
    }

    /// The compiler for a user's source: MPI's wrapper, if it has one for that language.
    pub fn compiler(&self, language: Language) -> Result<Tool> {
        match self.mpi.as_ref().and_then(|mpi| mpi.wrapper(language)) {
            Some(wrapper) => Ok(Tool::at(wrapper.path.clone()).with(&plain_compiler(language)?)),
            None => plain_compiler(language),
        }
    }

    /// The folder for what depends on the runtime and on `key`, but on no workflow.
    pub fn shared_folder(&self, kind: &str, key: impl std::hash::Hash) -> Result<PathBuf> {
        cache::folder(self.cache.join(kind).join(cache::digest((&self.runtime, key))))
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
}

pub fn plain_compiler(language: Language) -> Result<Tool> {
    match language {
        Language::Cpp => Tool::find("c++", "g++"),
        Language::Fortran => Tool::find("gfortran", "gfortran"),
        _ => Tool::find("cc", "gcc"),
    }
}
