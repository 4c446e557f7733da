//! The operations that generated code calls for expressions and single statements.

pub(crate) mod array;
pub(crate) mod command;
pub(crate) mod number;
pub(crate) mod start;
pub(crate) mod step;
