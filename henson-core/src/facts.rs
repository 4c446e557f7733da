//! What the compiler is told about the code of steps and puppets.

use std::collections::{BTreeMap, BTreeSet};

/// What can only be learnt from the code of steps and puppets, and not from the workflow.
#[derive(Clone, Debug, Default)]
pub struct Facts {
    /// The steps that may call MPI, and so stay on the main thread.
    pub mpi_steps: BTreeSet<String>,
    /// The steps that use the state of their process, and so would give another result on another
    /// rank.
    pub state: BTreeMap<String, StepState>,
    /// A digest of the code of each step and puppet, by name. The enclosing module's digest is
    /// stored under the empty name.
    pub code: BTreeMap<String, u64>,
    /// The digests that journals of format 1 used, where those differ from `code`.
    pub format_1_code: BTreeMap<String, u64>,
    /// What the imports of each program that has been built show.
    pub programs: BTreeMap<String, ProgramFacts>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct StepState {
    /// Each part of the process's state that the step uses, by its name in messages, and whether
    /// the step may change it for a later one.
    pub parts: BTreeMap<String, bool>,
    /// Each thread has its own copy of some part.
    pub is_bound_to_thread: bool,
    /// It may change something that all later work depends on, such as the working directory.
    pub sets_up: bool,
}

#[derive(Clone, Debug, Default)]
pub struct ProgramFacts {
    /// It may call MPI without initializing MPI itself.
    pub uses_mpi: bool,
    /// Why a run may leave state behind in its process. This completes a sentence that starts with
    /// the puppet's name.
    pub lasting: Option<String>,
}

impl Facts {
    /// Adds the facts about other code. A program in several languages gets one combined digest.
    pub fn extend(&mut self, other: &Facts) {
        self.mpi_steps.extend(other.mpi_steps.iter().cloned());
        for (name, digest) in &other.code {
            *self.code.entry(name.clone()).or_default() ^= digest;
        }
        self.format_1_code.extend(other.format_1_code.clone());
        self.state.extend(other.state.clone());
        self.programs.extend(other.programs.clone());
    }

    /// Records the state of `step`, if it uses any.
    pub fn add_state(&mut self, step: &str, state: StepState) {
        if state != StepState::default() {
            self.state.insert(step.into(), state);
        }
    }
}

impl StepState {
    /// A part of the state that both steps use, and that at least one of them may change.
    pub fn passed_between(&self, other: &Self) -> Option<&str> {
        let is_passed = |(part, leaves): &(&String, &bool)| {
            other.parts.get(*part).is_some_and(|also| **leaves || *also)
        };
        self.parts.iter().find(is_passed).map(|(part, _)| part.as_str())
    }
}
