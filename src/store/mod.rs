//! The named values that puppets, steps and expressions share.

mod array;
mod edit;
pub(crate) mod lease;
mod names;
mod slot;
mod value;

#[cfg(feature = "mpi")]
pub(crate) use array::Buffer;
pub(crate) use array::{Array, Layout};
pub(crate) use names::Names;
pub use slot::Slot;
pub(crate) use value::Value;
