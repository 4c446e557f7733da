//! What expressions and single statements call.

pub(crate) mod array;
pub(crate) mod command;
pub(crate) mod number;
pub(crate) mod step;
pub(crate) mod words;
