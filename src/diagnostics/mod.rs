//! Where the job is in its workflow, and what has failed there.

pub mod failure;
pub mod nodes;
pub mod status;
