//! Passes values from the ranks of one group to those of another.
//!
//! For each step, a sender sends one header to each of its partners. The header describes the values
//! and holds the elements of small arrays. Larger arrays follow it, straight from where they lie.
//! The end of the stream travels the same way as the headers, so it cannot overtake a step.
//!
//! Between nodes, headers are MPI messages. Within a node they go through a [`ring`] in shared
//! memory, where a header has room for much larger arrays. Arrays that are larger still go through
//! a [`chunk_ring`], or as MPI messages if their sender has several receivers.

mod channel;
mod chunk_ring;
mod ends;
mod parcel;
mod receiver;
mod ring;
mod route;
mod sender;
mod window;
mod wire;

// `ring` takes its atomics from here, so that the model in `tests/models` can substitute loom's.
use std::sync::atomic;

pub use channel::Channel;
pub(crate) use ends::{finish, start, stop};
pub use parcel::Parcel;
