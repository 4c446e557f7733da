//! Runs statements side by side, with the result of running them in order.
//!
//! `each` runs independent items, `dependent` items that share parts of arrays, `graph` the statements of
//! a block, and `pipe` stages that overlap.
//! The thread that reaches such a construct is its *owner*, and the pool's threads that join in are
//! its *helpers*.

pub(crate) mod attempt;
pub(crate) mod batch_queue;
pub(crate) mod cells;
pub(crate) mod claims;
pub(crate) mod dependent;
pub(crate) mod each;
pub(crate) mod elements;
pub(crate) mod estimate;
pub(crate) mod graph;
mod mailbox;
pub(crate) mod pipe;
pub(crate) mod pool;
pub(crate) mod speculation;
mod spin_handoff;
mod task_graph;
pub(crate) mod task_scope;
mod team;
pub(crate) mod unwind;
pub(crate) mod var;

/// The primitives that `mailbox`, `task_graph::node` and `pipe` use. The models in the tests compile
/// those files with loom's primitives instead.
mod sync {
    pub(super) use crate::system::sync::lock;
    pub use std::sync::atomic::{AtomicU64, Ordering};
    pub use std::sync::{Mutex, MutexGuard};
    pub use std::thread;
    pub use std::time::Instant;

    pub struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

    impl<T> UnsafeCell<T> {
        pub fn new(value: T) -> Self {
            Self(value.into())
        }

        #[inline(always)]
        pub fn with<R>(&self, read: impl FnOnce(*const T) -> R) -> R {
            read(self.0.get())
        }

        #[inline(always)]
        pub fn with_mut<R>(&self, write: impl FnOnce(*mut T) -> R) -> R {
            write(self.0.get())
        }
    }
}
