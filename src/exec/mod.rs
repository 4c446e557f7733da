//! Runs statements side by side, with the result of running them in order.

pub(crate) mod attempt;
pub(crate) mod claims;
pub(crate) mod each;
pub(crate) mod estimate;
pub(crate) mod graph;
mod lane;
mod mailbox;
pub(crate) mod pipe;
pub(crate) mod pool;
mod progress;
pub(crate) mod var;

/// What `mailbox` and `progress` are built on. The model-checking tests put loom's here.
mod sync {
    pub use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering};
}
