//! Work that can run elsewhere than where it is written, or be replayed from the journal.
//!
//! The compiler makes a [`Task`] of such a loop's body or such a step. Each value that a task takes
//! from outside is a [`Capture`]. All its effects are in its log: the text that it has printed, the
//! operands of its reductions, and which elements it has written.

pub(crate) mod capture;
mod copies;
pub(crate) mod ensemble;
pub(crate) mod failed;
pub(crate) mod isolated;
pub(crate) mod items;
mod member;
pub(crate) mod outside;
pub(crate) mod placement;
#[cfg(feature = "mpi")]
pub(crate) mod remote;
mod report;
pub(crate) mod set_up;
mod task_run;

use crate::diagnostics::failure::Outcome;
use crate::host::puppet::Puppet;
use crate::ops::step::Depth;
use crate::value::{Reader, Writer};
use capture::Capture;
use std::ops::Range;

/// A loop's body or a step, as a function of its captures.
pub struct Task {
    /// Its index among the workflow's tasks.
    pub number: usize,
    /// Its loop's node in the graph, if that has events.
    pub node: Option<u32>,
    /// What it is.
    pub kind: TaskKind,
    /// Its code, which must be given only the captures that it was generated for.
    pub run: unsafe fn(&[Capture], Depth, TaskOp) -> Outcome,
    /// The reductions in it whose variables are outside it.
    pub folds: &'static [u32],
    /// For each machine, the milliseconds of one item or call. It is empty if the task has no
    /// `cost`.
    pub cost: &'static [f64],
    /// Whether it has a global effect.
    pub is_global: bool,
    /// If its items are a table's rows, whose code cannot see their positions: the capture with their ids.
    pub row_ids: Option<usize>,
    /// A digest of all the code that it runs, and the one that journals of format 1 have.
    pub code: [u128; 2],
    /// The params that this code uses.
    pub params: &'static [usize],
}

/// What a task is.
pub enum TaskKind {
    /// One call of a step.
    Call,
    /// The body of a `for`.
    For {
        /// Whether a fan runs in it.
        holds_fan: bool,
    },
    /// The body of a plain fan.
    Fan {
        /// Whether its items may go to other ranks.
        moves: bool,
    },
    /// The body of a fan with `ranks`.
    Ensemble(Members),
}

/// What the items of an ensemble run, and how.
pub struct Members {
    /// The puppets that start afresh for each item.
    pub puppets: &'static [&'static Puppet],
    /// Those of them that an item calls once, and in no loop.
    pub called_once: &'static [&'static Puppet],
    /// The shared names that each item starts with.
    pub names: &'static [&'static str],
    /// Whether items run in processes of their own.
    pub isolation: Isolation,
    /// Whether an isolated item needs MPI even if it has only one rank.
    pub uses_mpi: bool,
    /// Whether an item's ranks communicate other than in one call of one puppet.
    pub communicates: bool,
}

/// When the items of an ensemble run in processes of their own.
pub enum Isolation {
    /// Always, because their code may leave state behind in a process.
    Always,
    /// Only if the job is to go on after one of them has crashed.
    IfCaught,
    /// Never, because the fan sets `isolate = false`.
    Never,
    /// Never, because they share state with steps outside them. They run in order on the first
    /// rank.
    Stays,
}

/// What a task's function is to do.
pub enum TaskOp<'a, 'b> {
    /// Run these items.
    Items(Range<i64>),
    /// For each use of a sliced array, list the index of its capture and the elements that this
    /// item may reach.
    Reach(i64, &'a mut Vec<(usize, Range<i64>)>),
    /// Read an operand, and apply the reduction with this index in [`Task::folds`].
    Fold(usize, &'a mut Reader<'b>),
    /// Call the step, and write its results.
    Call(&'a mut Writer),
}
