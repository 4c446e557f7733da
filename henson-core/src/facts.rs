//! What the compiler is told about the code of steps and puppets.

use std::collections::{BTreeMap, BTreeSet};

/// What only a step's or a puppet's own code can tell.
#[derive(Clone, Default)]
pub struct Facts {
    /// The steps that may call MPI, and so stay on the main thread.
    pub mpi_steps: BTreeSet<String>,
    /// The steps that use the state of their process, and so would give another result on another rank.
    pub resident_steps: BTreeSet<String>,
    /// For each step and program by name, a digest that changes with the code that it runs.
    /// The empty name has that of the items of a workflow's module.
    pub code: BTreeMap<String, u64>,
}

impl Facts {
    /// Adds what is known of other code. A program in several languages gets one digest of all.
    pub fn extend(&mut self, other: &Facts) {
        self.mpi_steps.extend(other.mpi_steps.iter().cloned());
        self.resident_steps.extend(other.resident_steps.iter().cloned());
        for (name, digest) in &other.code {
            *self.code.entry(name.clone()).or_default() ^= digest;
        }
    }
}
