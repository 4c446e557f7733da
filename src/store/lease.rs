//! Knows whether the memory behind a saved array is still its owner's.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

/// A puppet, as far as its arrays care.
pub struct Owner {
    pub name: &'static str,
    stack: [AtomicUsize; 2],
    /// While the puppet is suspended, the frames below this address have returned.
    live_from: AtomicUsize,
    lent_stack: AtomicBool,
}

impl Owner {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            stack: [const { AtomicUsize::new(0) }; 2],
            live_from: AtomicUsize::new(0),
            lent_stack: AtomicBool::new(false),
        }
    }

    pub fn set_stack(&self, stack: Range<usize>) {
        self.stack[0].store(stack.start, Relaxed);
        self.stack[1].store(stack.end, Relaxed);
    }

    pub fn stack(&self) -> Range<usize> {
        self.stack[0].load(Relaxed)..self.stack[1].load(Relaxed)
    }

    #[inline(always)]
    pub fn set_live_from(&self, address: usize) {
        self.live_from.store(address, Relaxed);
    }

    /// Ends the leases on the stack of a puppet that has returned.
    #[inline]
    pub fn returned(&self) {
        if self.lent_stack.load(Relaxed) {
            self.lent_stack.store(false, Relaxed);
            end(self.stack());
        }
    }
}

/// The loan of the array that starts at one address. All names for that address share it.
pub struct Lease {
    address: usize,
    pub owner: &'static Owner,
    pub on_stack: bool,
    ended: AtomicBool,
}

static LEASES: Mutex<BTreeMap<usize, Weak<Lease>>> = Mutex::new(BTreeMap::new());

/// Leases per hashed page, so that nearly every `free` is settled without the lock.
static PER_PAGE: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; 4096];
const PAGE_BITS: u32 = 12;

fn page_count(page: usize) -> &'static AtomicU32 {
    &PER_PAGE[page % PER_PAGE.len()]
}

fn leases() -> MutexGuard<'static, BTreeMap<usize, Weak<Lease>>> {
    LEASES.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lease {
    pub fn on(address: usize, owner: &'static Owner) -> Arc<Self> {
        let mut leases = leases();
        let entry = leases.entry(address).or_default();
        entry.upgrade().unwrap_or_else(|| {
            let on_stack = owner.stack().contains(&address);
            owner.lent_stack.fetch_or(on_stack, Relaxed);
            page_count(address >> PAGE_BITS).fetch_add(1, Relaxed);
            let lease = Arc::new(Self { address, owner, on_stack, ended: AtomicBool::new(false) });
            *entry = Arc::downgrade(&lease);
            lease
        })
    }

    #[inline(always)]
    pub fn holds(&self) -> bool {
        !self.ended.load(Relaxed)
            && (!self.on_stack || self.address >= self.owner.live_from.load(Relaxed))
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        page_count(self.address >> PAGE_BITS).fetch_sub(1, Relaxed);
        let mut leases = leases();
        if leases.get(&self.address).is_some_and(|known| std::ptr::eq(known.as_ptr(), self)) {
            leases.remove(&self.address);
        }
    }
}

#[inline]
fn may_cover(block: &Range<usize>) -> bool {
    let mut pages = block.start >> PAGE_BITS..(block.end >> PAGE_BITS) + 1;
    pages.len() > 16 || pages.any(|page| page_count(page).load(Relaxed) != 0)
}

/// Whether a saved array starts in `block`.
pub fn covers(block: Range<usize>) -> bool {
    may_cover(&block) && leases().range(block).next().is_some()
}

/// Ends the lease of every array that starts in `block`.
#[inline]
pub fn end(block: Range<usize>) {
    if may_cover(&block) {
        // Each lease is dropped outside the lock, which its `Drop` takes.
        while let Some(lease) = remove_first(block.clone()) {
            if let Some(lease) = lease.upgrade() {
                lease.ended.store(true, Relaxed);
            }
        }
    }
}

fn remove_first(block: Range<usize>) -> Option<Weak<Lease>> {
    let mut leases = leases();
    let address = *leases.range(block).next()?.0;
    leases.remove(&address)
}
