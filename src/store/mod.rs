//! The named values that puppets, steps and expressions share.
//!
//! [`Names`] maps each name to a [`Slot`], which holds a [`Value`] or a queue of them. An [`Array`]
//! usually stays in the memory of the puppet that saved it, and a [`lease`] tracks whether that
//! memory is still there. A field is a set of such arrays, in [`blocks`].

mod array;
mod biased_lock;
mod blocks;
mod buffer;
mod copies;
mod declared;
mod edit;
pub(crate) mod lease;
pub(crate) mod mirror;
mod names;
mod packed;
mod place;
mod shaped;
mod slot;
mod value;

pub(crate) use array::Array;
pub(crate) use blocks::SavedBlock;
#[cfg(feature = "mpi")]
pub(crate) use buffer::Buffer;
pub(crate) use names::Names;
pub(crate) use place::Place;
pub use slot::Slot;
pub(crate) use value::Value;
