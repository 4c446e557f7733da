//! What the scheduler has decided.

use super::ids::{StateId, VariableId};
use crate::types::Effect;
use std::ops::Range;

/// What running something involves, with all that it calls.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct EffectSummary {
    pub effect: Effect,
    /// It resumes a puppet or uses MPI, so it stays on the main thread.
    pub is_pinned: bool,
    /// Every rank of the group must take part.
    pub is_collective: bool,
    /// It may take long enough to be worth a thread.
    pub is_heavy: bool,
    /// It holds a `fail`, which may guard what follows.
    pub is_guard: bool,
    /// It calls a flow that calls itself.
    pub is_recursive: bool,
    /// It uses the state of its process, so another rank would give another result.
    pub is_resident: bool,
    /// It holds work that cannot go to another rank by itself.
    pub is_tied: bool,
    /// It holds an ensemble, beside which nothing runs.
    pub has_ensemble: bool,
    /// It changes what all later work must find, such as the working directory, so nothing runs beside it.
    pub sets_up: bool,
}

/// Who runs a statement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Runner {
    /// Whoever makes it ready: it is too light to hand over.
    #[default]
    Finder,
    Anyone,
    /// The thread that runs the enclosing block.
    Owner,
}

/// Why a statement waits.
#[derive(Clone, Debug, Default)]
pub struct Hold {
    /// It is global, so it waits for everything before it.
    pub is_global: bool,
    pub reasons: Vec<Reason>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    /// It reads what an earlier statement writes.
    Needs(VariableId),
    /// It writes what an earlier statement uses.
    Overwrites(VariableId),
    /// It uses memory that a puppet or a pointer reaches.
    Memory,
    /// It reads a Rust value that a global effect may have changed from inside.
    Hidden,
    Guard,
    Arc,
    /// Nothing runs beside an ensemble.
    Ensemble,
    /// Nothing runs beside a step that sets up its process.
    SetUp,
    /// It uses this one of the plan's states, which an earlier statement uses too.
    State(StateId),
    /// It keeps its turn on the main thread.
    MainThread,
}

/// Statements of one block that run side by side.
#[derive(Clone, Debug)]
pub struct Segment {
    pub statements: Range<usize>,
    pub shape: Shape,
    pub is_recursive: bool,
    /// Its block is a `parallel`.
    pub is_explicit: bool,
}

#[derive(Clone, Debug)]
pub enum Shape {
    /// Runs of statements that have nothing to do with each other.
    Row(Vec<Range<usize>>),
    /// For each statement: who runs it, and after which of the segment's.
    Graph(Vec<(Runner, Vec<usize>)>),
}

#[derive(Clone, Debug)]
pub enum Obstacle {
    /// This statement is global.
    Global(String),
    /// This statement stays on the main thread.
    Pinned(String),
    /// This statement may change this one of the plan's states.
    State(String, StateId),
    /// An item may use what another writes.
    Carried(VariableId),
    /// Which elements an item uses is known only once its steps have run.
    LateIndices(VariableId),
}

#[derive(Clone, Debug, Default)]
pub struct StageTiming {
    pub runner: Runner,
    /// The owner runs its stages in the order of item plus lag.
    pub lag: u64,
    /// An item starts this stage once the item before has passed that one.
    pub waits_for: usize,
    pub reason: Option<Reason>,
}
