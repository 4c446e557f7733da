//! Turns the sources of puppets and steps, in any language, into sealed objects.
//!
//! `compile` makes the objects, and `inspect` reads them. `puppet` and `steps` check them, with the
//! help of `purity`, and write the C glue that each needs. `seal` then links the objects with their
//! glue into one unit that shows only its entry points.

pub mod compile;
pub mod inspect;
mod one_mpi;
mod puppet;
mod purity;
pub mod python;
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
use std::fs::File;
use std::io::Read;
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
    /// The folders of the parts that this build has used.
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
            has_format_1_journal: has_format_1_journal(base),
            used: Mutex::default(),
        }
    }

    /// The folder for one part of the build, such as an object. Its name is a digest, so no text of
    /// the user's reaches a path.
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

/// The compiler and the crates that Rust puppets are built with.
pub type RustTools<'a> = (&'a Rustc, &'a Crates);

/// The most entries of a folder that are tried, since a sweep may leave many.
const MOST_ENTRIES: usize = 1000;

/// Whether a folder directly in `base` is a journal of format 1, or a link to one.
fn has_format_1_journal(base: &Path) -> bool {
    const HEADER: &[u8] = b"henson journal 1\n";
    cache::listing(base).take(MOST_ENTRIES).any(|folder| {
        let mut start = [0; HEADER.len()];
        let header = Some(folder.join("journal")).filter(|path| path.is_file());
        header.is_some_and(|path| {
            File::open(path).and_then(|mut file| file.read_exact(&mut start)).is_ok()
        }) && start == HEADER
    })
}
