//! The model of values: the types of elements, and how values are written as bytes.

mod codec;
mod element;

pub use codec::{Encode, Reader, Writer};
pub(crate) use codec::{bytes_mut, bytes_of};
pub use element::{Kind, MAX_RANK, Ptr, RawValue, Scalar};
