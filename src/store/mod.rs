//! The named values that puppets, steps and expressions share.

mod array;
mod edit;
mod layout;
pub(crate) mod lease;
pub(crate) mod mirror;
mod names;
mod slot;
mod turns;
mod value;

pub(crate) use array::Array;
#[cfg(feature = "mpi")]
pub(crate) use layout::Buffer;
pub(crate) use layout::Layout;
pub(crate) use names::Names;
pub use slot::Slot;
pub(crate) use value::Value;
