//! Checks expressions, calls and assignments.
//!
//! The plan's expressions change nothing, so each call within one is emitted first, as a statement
//! of its own. Expressions hold calls and calls hold expressions, which is why these files share
//! one [`ExprChecker`].

mod assignment;
mod builtin;
mod call;
mod checker;
mod extents;
mod field;
mod format;
mod order;
mod record;
mod routine_call;
mod rust;
mod subscript;
mod write;

pub use checker::ExprChecker;
pub use record::{expect_first_rank, is_cell};
