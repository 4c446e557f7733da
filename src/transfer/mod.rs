//! Passes values from the ranks of one group to those of another.
//!
//! For each step, a sender sends one header to each of its *partners*. The header describes the values
//! and holds the elements of small arrays. Other elements follow it in [`pieces`]. The end of the
//! stream travels the same way as the headers, so it cannot overtake a step.
//!
//! A field's cells go straight to every receiver whose [slab](slabs) they lie in, partner or not. The
//! senders keep [plans](field_plans) for that, and a header tells a receiver when its slab has changed.
//!
//! Between nodes, headers and pieces are MPI messages. Within a node each go through a [`ring`] in
//! shared memory, where a header has room for much larger arrays.

mod arrival;
mod channel;
mod ends;
mod field_plans;
mod inlets;
mod outlets;
mod parcel;
mod partner;
mod pieces;
mod receiver;
mod ring;
mod route;
mod sender;
mod slabs;
mod stream;
mod window;
mod wire;

// `ring` takes its atomics from here, so that the model in `tests/models` can substitute loom's.
use std::sync::atomic;

pub use channel::Channel;
pub(crate) use ends::{finish, start, stop};
pub use parcel::Parcel;
