//! The compilations and links that an external build was recorded doing.

use crate::cache::Stamps;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// The result of one run of the build.
pub struct BuildOutcome {
    pub history: History,
    /// The program or library, then any archives of the same build that it needs.
    pub products: Vec<PathBuf>,
    /// Where the build writes.
    pub folder: PathBuf,
    /// Other files that it depends on.
    pub inputs: Vec<PathBuf>,
}

/// The latest compilation of each source and the latest link of each output, over all runs since
/// the last build from scratch.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// The files that each compilation has read, with its source first.
    pub compiles: BTreeMap<String, Stamps>,
    /// The links, by their outputs.
    pub links: BTreeMap<PathBuf, RecordedLink>,
    /// The makefiles and the compilers, which may change any object.
    pub setup: Stamps,
}

#[derive(Serialize, Deserialize)]
pub struct RecordedLink {
    pub folder: PathBuf,
    pub words: Vec<String>,
}

impl History {
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        self.compiles.values().chain([&self.setup]).flat_map(Stamps::all_paths)
    }

    /// Whether every object is up to date with the files that went into it.
    pub fn is_fresh(&self) -> bool {
        // A source that is gone is no longer part of the program.
        let is_gone = |read: &Stamps| read.paths().next().is_none_or(|source| !source.exists());
        self.compiles.values().all(|read| read.are_unchanged() || is_gone(read))
    }
}

impl RecordedLink {
    pub fn makes_program(&self) -> bool {
        !self.words.iter().any(|word| ["-shared", "-r"].contains(&word.as_str()))
    }
}
