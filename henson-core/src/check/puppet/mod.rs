//! Statements about puppets. None of them has an expression to check.

mod instance;
mod resume;

pub use instance::instance;
pub use resume::{controller, query, resume, revisit, status, stop};
