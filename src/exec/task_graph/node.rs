//! One task of a graph that grows while it runs: what it waits for, and who runs it.
//!
//! Nodes form a chain in the order in which they were added. The first that has not ended is marked as
//! the *oldest*, and the thread that ends it passes that mark on. So the graph knows how far it has come
//! with no counter that every thread changes.
//!
//! All changes of `state` are `AcqRel` read-modify-writes. Whoever takes a node therefore sees its
//! work and all that its predecessors wrote, and whoever passes it sees that it is no longer in use.

use crate::exec::sync::{AtomicU64, Mutex, Ordering::*, UnsafeCell, lock};
use std::ptr::NonNull;

/// The bits that count the predecessors that have not ended, and one more until it is published.
const WAITS: u64 = u32::MAX as u64;
const TAKEN: u64 = 1 << 32;
const ENDED: u64 = 1 << 33;
const OLDEST: u64 = 1 << 34;
/// Only the owner of the graph may take it.
const PINNED: u64 = 1 << 35;

#[repr(C, align(128))]
pub struct Node<T> {
    state: AtomicU64,
    /// The tasks that wait for it, and whether they have been told of its end.
    successors: Mutex<(Vec<Task<T>>, bool)>,
    /// Its work and the next node, once it is published.
    content: UnsafeCell<Option<(T, NonNull<Self>)>>,
}

/// A node and its position. The node is used again for a later position once the oldest has passed it.
pub struct Task<T> {
    pub position: i64,
    node: NonNull<Node<T>>,
}

// SAFETY: `content` is written before the node is published and only read after, until it is reset.
unsafe impl<T: Sync> Send for Task<T> {}
// SAFETY: a shared `Task` gives no more than a copy of it does.
unsafe impl<T: Sync> Sync for Task<T> {}

impl<T> Clone for Task<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Task<T> {}

impl<T> Default for Node<T> {
    fn default() -> Self {
        Self {
            state: AtomicU64::new(1),
            successors: Mutex::new((Vec::new(), false)),
            content: UnsafeCell::new(None),
        }
    }
}

impl<T> Task<T> {
    /// The task at `position`, which has no work yet. The one at 0 is the oldest.
    ///
    /// # Safety
    /// `node` outlives every copy of the result. It is new, or the oldest has passed it.
    pub unsafe fn new(position: i64, node: &Node<T>) -> Self {
        node.state.swap(if position == 0 { 1 | OLDEST } else { 1 }, AcqRel);
        lock(&node.successors).1 = false;
        Self { position, node: node.into() }
    }

    pub fn node<'a>(self) -> &'a Node<T> {
        // SAFETY: the node is alive, by the contract of `new`.
        unsafe { self.node.as_ref() }
    }

    /// Makes this task, which is not yet published, wait for `earlier`.
    pub fn follow(self, earlier: Self) {
        let (successors, has_ended) = &mut *lock(&earlier.node().successors);
        if !*has_ended {
            self.node().state.fetch_add(1, AcqRel);
            successors.push(self);
        }
    }

    /// Gives it its work, and lets it run. Returns whether it waits for nothing.
    ///
    /// # Safety
    /// It is published only once.
    pub unsafe fn publish(self, work: T, is_pinned: bool, next: Self) -> bool {
        // SAFETY: nobody can take or pass a node before it is published.
        self.node().content.with_mut(|content| unsafe { *content = Some((work, next.node)) });
        let change = if is_pinned { PINNED } else { 0 }.wrapping_sub(1);
        self.node().state.fetch_add(change, AcqRel) & WAITS == 1
    }

    /// Whether only the owner may take it. The nodes of a graph with such tasks are not used again.
    pub fn is_pinned(self) -> bool {
        self.node().state.load(Relaxed) & PINNED != 0
    }

    /// Whether it is ready, and no thread has taken it.
    pub fn is_open(self) -> bool {
        self.node().state.load(Acquire) & (WAITS | TAKEN) == 0
    }

    /// Takes the task that its node holds now, if that is open. It may be a later one than this.
    pub fn take<'a>(self, is_pinned: bool) -> Option<&'a T> {
        let expected = if is_pinned { PINNED } else { 0 };
        let take = |state| (state & (WAITS | TAKEN | PINNED) == expected).then_some(state | TAKEN);
        self.node().state.fetch_update(AcqRel, Acquire, take).ok()?;
        // SAFETY: it is published, and is not reset before its taker has ended it.
        self.node().content.with(|content| unsafe { (*content).as_ref().map(|(work, _)| work) })
    }

    /// Fetches the nodes that [`Self::end`] will change, so that they arrive while the task runs.
    #[inline]
    pub fn prefetch_successors(self) {
        // SAFETY: this thread has taken the task, so its content is not reset.
        let next = self.node().content.with(|it| unsafe { (*it).as_ref().map(|it| it.1) });
        let successors = lock(&self.node().successors);
        for node in successors.0.iter().map(|task| task.node).chain(next) {
            // SAFETY: a prefetch faults at no address.
            #[cfg(target_arch = "x86_64")]
            unsafe {
                std::arch::asm!("prefetchw [{0}]", "prefetcht0 [{0} + 64]", in(reg) node.as_ptr().addr(), options(nostack, readonly, preserves_flags))
            };
        }
    }

    /// Ends a task that this thread has taken, and gives `ready` each successor that waits no
    /// more. If it was the oldest, returns the new oldest.
    pub fn end(mut self, mut ready: impl FnMut(Self)) -> Option<Self> {
        {
            let (successors, has_ended) = &mut *lock(&self.node().successors);
            *has_ended = true;
            for successor in successors.drain(..) {
                if successor.node().state.fetch_sub(1, AcqRel) & WAITS == 1 {
                    ready(successor);
                }
            }
        }
        if self.node().state.fetch_or(ENDED, AcqRel) & OLDEST == 0 {
            return None;
        }
        loop {
            // SAFETY: a node that has ended is published, and it is not reset before it is passed.
            let next = self.node().content.with(|it| unsafe { (*it).as_ref().map(|it| it.1) })?;
            self = Self { position: self.position + 1, node: next };
            if self.node().state.fetch_or(OLDEST, AcqRel) & ENDED == 0 {
                return Some(self);
            }
        }
    }
}
