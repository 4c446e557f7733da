//! What the compiler is told about the code of steps and puppets.

use std::collections::{BTreeMap, BTreeSet};

/// What only a step's or a puppet's own code can tell.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The steps that may call MPI, and so stay on the main thread.
    pub mpi_steps: BTreeSet<String>,
    /// The steps that use the state of their process, and so would give another result on another rank.
    pub state: BTreeMap<String, StepState>,
    /// For each step and program by name, a digest that changes with the code that it runs.
    /// The empty name has that of the items of a workflow's module.
    pub code: BTreeMap<String, u64>,
    /// Those of them that were made otherwise for journals of format 1.
    pub format_1_code: BTreeMap<String, u64>,
    /// What the imports of each program that has been built show.
    pub programs: BTreeMap<String, ProgramFacts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepState {
    /// Each part that it uses, as messages name it, and whether it may leave something there for a later step.
    pub parts: BTreeMap<String, bool>,
    /// Each thread has its own copy of some part.
    pub is_bound_to_thread: bool,
    /// It may change what all later work must find, such as the working directory.
    pub sets_up: bool,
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
        for (name, digest) in &other.code {
            *self.code.entry(name.clone()).or_default() ^= digest;
        }
        self.format_1_code.extend(other.format_1_code.clone());
        self.state.extend(other.state.clone());
        self.programs.extend(other.programs.clone());
    }

    /// Notes the state of `step`, if it uses any.
    pub fn add_state(&mut self, step: &str, state: StepState) {
        if state != StepState::default() {
            self.state.insert(step.into(), state);
        }
    }
}

impl StepState {
    /// A part in which one of two steps may leave something for the other.
    pub fn passed_between(&self, other: &Self) -> Option<&str> {
        let is_passed = |(part, leaves): &(&String, &bool)| {
            other.parts.get(*part).is_some_and(|also| **leaves || *also)
        };
        self.parts.iter().find(is_passed).map(|(part, _)| part.as_str())
    }
}
