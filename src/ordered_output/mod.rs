//! Puts what tasks print, reduce and fail with in the workflow's order.
//!
//! A *construct* is a running loop, pipe or group of statements, and a *task* is a part of it that
//! one thread runs. Each task has a [`Log`], and each construct a [`Sequencer`]. The oldest task that
//! has not ended is *in turn*: its output goes at once to the task that runs the construct, and from
//! the outermost construct to the job's streams. The other tasks' output is held until their turn.

mod log;
mod sequencer;
mod streams;
mod task;
mod text;
mod tree;
mod turn_wait;

pub(crate) use log::{Fold, FoldAction, Log};
pub use streams::{eprint, print};
pub(crate) use streams::{relay, write, write_to};
pub(crate) use task::{ON_FATAL_FAILURE, catching_if, is_capturing, is_caught};
pub(crate) use text::Printed;
pub(crate) use tree::{PinnedThread, Sequencer, Sink, Turn};
#[cfg(feature = "mpi")]
pub(crate) use turn_wait::ProcessWait;
pub(crate) use turn_wait::TurnWait;
