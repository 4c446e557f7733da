//! Puts what tasks print, reduce and fail with in the workflow's order.
//!
//! Each task of a construct has a [`Log`], and the construct has an [`Order`]. The oldest task that
//! has not ended is *in turn*: what it leaves is passed on at once, to the task that runs the
//! construct, and from the outermost to the job's streams. What the others leave is held until
//! their turn comes.

mod entries;
mod order;
mod streams;
mod task;
mod text;
mod tree;

pub(crate) use entries::{Fold, Log, Settle};
pub use streams::{eprint, print};
pub(crate) use streams::{relay, write, write_to};
pub(crate) use task::{FORESEEN, catching_if, is_capturing, is_caught};
pub(crate) use text::Printed;
pub(crate) use tree::{Order, Sink};
