//! C, C++, Fortran, Rust and Python programs and routines, from their sources to sealed objects.

pub mod compile;
pub mod inspect;
mod one_mpi;
mod puppet;
mod purity;
pub mod seal;
pub mod settings;
mod source_digest;
pub mod steps;

pub use compile::role::Role;
pub use inspect::elf::{demangled, is_static, shared_library_defines};
pub use inspect::imports::is_mpi;

use crate::cache;
use crate::toolchain::Toolchain;
use crate::toolchain::crates::Crates;
use crate::toolchain::rustc::Rustc;
use henson_project::error::Result;
use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

/// What all parts of one build share.
pub struct Build<'a> {
    pub toolchain: &'a Toolchain<'a>,
    /// The workflow's folder, where relative paths start.
    pub base: &'a Path,
    /// This workflow's folder in the cache.
    pub folder: PathBuf,
    pub is_static: bool,
    pub is_debug: bool,
    /// The folder with the headers and the Fortran module that programs are compiled against.
    api: PathBuf,
    /// Whether puppets also need the digests that they have in a journal of format 1.
    has_format_1_journal: bool,
    /// The parts that this build has asked for.
    used: Mutex<HashSet<PathBuf>>,
}

impl<'a> Build<'a> {
    pub fn new(
        toolchain: &'a Toolchain,
        base: &'a Path,
        folder: PathBuf,
        is_static: bool,
        is_debug: bool,
    ) -> Self {
        Self {
            toolchain,
            base,
            folder,
            is_static,
            is_debug,
            api: toolchain.runtime.join("include"),
            has_format_1_journal: puppet::format_1::has_journal(base),
            used: Mutex::default(),
        }
    }

    /// The folder for one part of the build. No text of the user's is in its name.
    fn part(&self, key: impl std::hash::Hash) -> Result<PathBuf> {
        let path = self.folder.join("parts").join(cache::digest(key));
        self.used.lock().unwrap_or_else(PoisonError::into_inner).insert(path.clone());
        cache::folder(path)
    }

    /// Removes what was built for earlier sources and flags.
    pub fn remove_unused(&self) {
        let used = self.used.lock().unwrap_or_else(PoisonError::into_inner);
        cache::prune(&self.folder.join("parts"), |part| used.contains(part));
    }
}

/// What compiles Rust.
pub type RustTools<'a> = (&'a Rustc, &'a Crates);
