//! Which nodes of a running graph are taken and done: one bit for each node.
//!
//! `done` is released by the thread that ran a node and acquired before its successors start, so they
//! see what it wrote. Both words change only by read-modify-writes, so no thread loses another's bit,
//! and `AcqRel` lets each also see the work behind the bits that were set before its own.

use super::sync::{AtomicU64, Ordering::*};

#[derive(Default)]
pub struct GraphProgress {
    taken: AtomicU64,
    done: AtomicU64,
}

/// The nodes in `mask`, first to last.
pub fn members(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let first = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        first
    })
}

/// The nodes before `node`.
pub fn before(node: usize) -> u64 {
    (1 << node) - 1
}

impl GraphProgress {
    pub fn done(&self) -> u64 {
        self.done.load(Acquire)
    }

    /// The nodes of `among` that nobody has taken and no failure has cancelled.
    pub fn open(&self, among: u64) -> u64 {
        among & !self.taken.load(Acquire)
    }

    /// The open nodes of `among` whose predecessors, given by `after`, are all done.
    pub fn ready(&self, among: u64, after: impl Fn(usize) -> u64) -> u64 {
        let done = self.done();
        members(self.open(among))
            .filter(|&node| after(node) & !done == 0)
            .map(|node| 1 << node)
            .sum()
    }

    /// Takes `node`, unless another thread has.
    pub fn take(&self, node: usize) -> bool {
        self.taken.fetch_or(1 << node, AcqRel) & 1 << node == 0
    }

    /// Marks `node` as done. Of two threads that finish at once, the second sees both, so no ready node is missed.
    pub fn finish(&self, node: usize) {
        self.done.fetch_or(1 << node, AcqRel);
    }

    /// Cancels everything after `node`. What comes before still runs: it may fail first.
    pub fn fail(&self, node: usize) {
        self.taken.fetch_or(!before(node), AcqRel);
    }
}
