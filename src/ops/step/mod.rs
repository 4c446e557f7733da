//! What a call of a step needs.

mod call;
mod native_array;

pub use call::*;
pub use native_array::NativeArgument;
