//! The operations that generated code calls for expressions and single statements.

pub(crate) mod array;
mod cells;
pub(crate) mod command;
pub(crate) mod log_number;
pub(crate) mod needs;
pub(crate) mod number;
pub(crate) mod parse;
pub(crate) mod record;
pub(crate) mod shaped;
pub(crate) mod start;
pub(crate) mod step;
pub(crate) mod table;
pub(crate) mod text;
pub(crate) mod workdir;
