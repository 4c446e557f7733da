//! The runtime's own protocols between threads, under every interleaving that loom can find.
//!
//! Each is compiled from the runtime's source. The modules that it imports are those here, which
//! have loom's atomics, locks and threads.

mod exec;
#[expect(dead_code, unused_imports, unused_macros, reason = "the pipe needs only a part")]
#[path = "../../src/diagnostics/failure.rs"]
mod failure;
mod handoffs;
mod ordered_output;
mod pipes;
mod trace;
mod transfer;

mod diagnostics {
    pub(crate) use super::failure;
}

use loom::cell::UnsafeCell;

fn model(preemptions: usize, test: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(preemptions);
    builder.check(test);
}

/// A counter that loom watches for unordered accesses.
#[derive(Default)]
struct Watched(UnsafeCell<usize>);

// SAFETY: loom panics before any access that races.
unsafe impl Sync for Watched {}

impl Watched {
    fn add(&self, amount: usize) {
        // SAFETY: loom panics before any access that races.
        self.0.with_mut(|count| unsafe { *count += amount });
    }

    fn get(&self) -> usize {
        // SAFETY: loom panics before any access that races.
        self.0.with(|count| unsafe { *count })
    }
}
