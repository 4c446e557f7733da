//! What a program's own build was seen to do.

use crate::cache::Stamps;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::path::PathBuf;

/// What a run of the build has left.
pub struct Outcome {
    pub history: History,
    /// The program or library, then any archives of the same build that it needs.
    pub products: Vec<PathBuf>,
    /// Where the build writes.
    pub folder: PathBuf,
    /// Other files that it depends on.
    pub inputs: Vec<PathBuf>,
}

/// The latest call of each kind, over all runs since everything was last built.
#[derive(Default, Serialize, Deserialize)]
pub struct History {
    /// What each compiler read.
    pub compiles: BTreeMap<String, Stamps>,
    /// By their outputs.
    pub links: BTreeMap<PathBuf, Link>,
    /// The makefiles and the compilers, which may change any object.
    pub setup: Stamps,
}

#[derive(Serialize, Deserialize)]
pub struct Link {
    pub folder: PathBuf,
    pub words: Vec<String>,
}

impl History {
    pub fn inputs(&self) -> impl Iterator<Item = PathBuf> {
        self.compiles.values().chain([&self.setup]).flat_map(Stamps::all_paths)
    }

    /// False if the build has left an object that is older than something that went into it.
    pub fn is_fresh(&self) -> bool {
        // A source that is gone is no longer part of the program.
        let is_gone = |read: &Stamps| read.paths().next().is_none_or(|source| !source.exists());
        self.compiles.values().all(|read| read.hold() || is_gone(read))
    }
}

impl Link {
    pub fn makes_program(&self) -> bool {
        !self.words.iter().any(|word| ["-shared", "-r"].contains(&word.as_str()))
    }
}
