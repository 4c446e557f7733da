//! Passes values from the ranks of one group to those of another.
//!
//! A step is one header to each partner, then its large arrays, straight from where they are.
//! The end of the stream takes the way of the headers, so it cannot overtake a step. On one node
//! that way is a ring in shared memory, where a header has room for much larger arrays, and those
//! that are larger still may follow through a [`flume`].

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

// The ring's model puts loom's atomics here.
use std::sync::atomic;

pub use channel::Channel;
pub(crate) use ends::{finish, start, stop};
pub use parcel::Parcel;
