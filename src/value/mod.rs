//! The model of values, which puppets, the store, transfers, tasks and the journal share.
//!
//! A value is a scalar, a string or an array.
//!
//! - [`ElementType`] is the type of a scalar or of an array's elements. One table defines them all.
//! - [`Descriptor`] says where an array's elements are, with its extents and strides.
//! - [`Shaped`] and [`FieldRef`] are an array with a shape, or a rank's blocks of a field: owned, and borrowed.
//! - [`View`] and [`ViewMut`] borrow one array or block, whose number of dimensions is in their type. [`Array`] owns one.
//! - [`ValueRef`] is a scalar, a string or an array without its memory, and defines how a value is encoded.
//! - [`Writer`] and [`Reader`] turn values, and the messages that hold them, into bytes and back.

mod array;
mod codec;
mod descriptor;
mod element;
mod element_type;
mod field;
mod region;
mod section;
mod subscript;
mod value_ref;
mod view;

pub use array::Array;
pub use codec::{Encode, Reader, Writer};
pub(crate) use codec::{Output, bytes_mut, bytes_of};
pub(crate) use descriptor::{Descriptor, Dimension, Flat, MAX_RANK};
pub(crate) use element::for_each_number;
pub use element::{Element, Ptr, Scalar, c32, c64};
pub(crate) use element_type::element_types;
pub use element_type::{ElementClass, ElementType};
pub(crate) use field::several_blocks;
pub use field::{Block, FieldLayout, FieldRef, Grid, Shaped};
pub use region::{Index, Region};
pub(crate) use section::for_each_run;
pub use subscript::Pick;
pub(crate) use subscript::outside;
pub(crate) use value_ref::ValueRef;
pub(crate) use view::wrong_dimensions;
pub use view::{FlatMut, View, ViewMut};
