//! What the compiler is told about the code of steps and puppets.

use std::collections::{BTreeMap, BTreeSet};

/// What only a step's or a puppet's own code can tell.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The steps that may call MPI, and so stay on the main thread.
    pub mpi_steps: BTreeSet<String>,
    /// The steps that use the state of their process, and so would give another result on another rank.
    pub resident_steps: BTreeSet<String>,
    /// For each step and program by name, a digest that changes with the code that it runs.
    /// The empty name has that of the items of a workflow's module.
    pub code: BTreeMap<String, u64>,
    /// For each native step among the resident ones, the parts of that state, as messages name them.
    pub state: BTreeMap<String, BTreeSet<String>>,
    /// What the imports of each program that has been built show.
    pub programs: BTreeMap<String, ProgramFacts>,
}

#[derive(Clone, Debug, Default)]
pub struct ProgramFacts {
    /// It may call MPI without starting that itself.
    pub uses_mpi: bool,
    /// Why a run may leave something in its process, as the rest of a sentence about the puppet.
    pub lasting: Option<String>,
}

impl Facts {
    /// Adds what is known of other code. A program in several languages gets one digest of all.
    pub fn extend(&mut self, other: &Facts) {
        self.mpi_steps.extend(other.mpi_steps.iter().cloned());
        self.resident_steps.extend(other.resident_steps.iter().cloned());
        for (name, digest) in &other.code {
            *self.code.entry(name.clone()).or_default() ^= digest;
        }
        self.state.extend(other.state.clone());
        self.programs.extend(other.programs.clone());
    }

    /// Some state of their process that two steps both use.
    pub fn shared_state(&self, one: &str, other: &str) -> Option<&str> {
        match [one, other].map(|step| self.resident_steps.get(step).map(|_| self.state.get(step))) {
            [Some(Some(one)), Some(Some(other))] => {
                one.intersection(other).next().map(|part| &**part)
            }
            [Some(None), Some(None)] => Some("Rust's static data"),
            _ => None,
        }
    }
}
