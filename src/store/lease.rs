//! Tracks whether the memory behind a lent array is still there.
//!
//! A puppet that saves an array starts a *loan* of its address, and each name that holds the array has a
//! *lease* on that loan. The loan ends when the memory is freed, or when its stack frame returns.

use super::biased_lock::BiasedLock;
use crate::diagnostics::failure::Failure;
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::atomic::{
    AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize, Ordering::Relaxed,
};
use std::sync::{Arc, Mutex};

/// The part of a puppet that the arrays which it lends refer to.
pub struct Owner {
    pub name: &'static str,
    /// The lowest address of its stack, and the address after the highest.
    stack: [AtomicUsize; 2],
    /// While the puppet is suspended, the frames below this address have returned. While it runs, this
    /// is 0 until it asks for its round and then 1, so that a resume pays nothing for rounds.
    live_from: AtomicUsize,
    round: AtomicU64,
    /// It has lent an array on its stack since it last returned.
    lent_stack: AtomicBool,
    /// The address of the Fortran array that it has lent last since it was resumed. If that is freed
    /// before it yields, it was a temporary.
    pub latest_loan: AtomicUsize,
    /// It has saved a temporary or loaded a packed copy, so each yield and resume must look after those.
    pub has_copies: AtomicBool,
    /// Its threads hold this lock while they use the store.
    pub store_lock: BiasedLock,
}

/// The time from one resume of one puppet to its next. The default is no puppet's.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Round(u64);

impl Owner {
    pub const fn new(name: &'static str) -> Self {
        Self {
            name,
            stack: [const { AtomicUsize::new(0) }; 2],
            live_from: AtomicUsize::new(0),
            round: AtomicU64::new(0),
            lent_stack: AtomicBool::new(false),
            latest_loan: AtomicUsize::new(0),
            has_copies: AtomicBool::new(false),
            store_lock: BiasedLock::new(),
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

    #[inline(always)]
    pub fn resumed(&self) {
        self.set_live_from(0);
        self.latest_loan.store(0, Relaxed);
    }

    /// The round that the running puppet is in.
    pub fn round(&self) -> Round {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        if self.live_from.load(Relaxed) == 0 {
            self.set_live_from(1);
            self.round.store(NEXT.fetch_add(1, Relaxed), Relaxed);
        }
        Round(self.round.load(Relaxed))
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

/// One name's share in the loan of the array that starts at one address.
pub struct Lease(Arc<Loan>);

struct Loan {
    address: usize,
    owner: &'static Owner,
    on_stack: bool,
    state: AtomicU8,
    /// The number of leases. It is changed only while [`LOANS`] is locked.
    leases: AtomicUsize,
}

/// The memory is there.
const HOLDS: u8 = 0;
/// The memory is gone. The loan stays in [`LOANS`], since a time loop will lend the same address again.
const ENDED: u8 = 1;
/// The loan has been removed from [`LOANS`], and cannot be renewed.
const UNLISTED: u8 = 2;

/// The loans, by their addresses.
static LOANS: Mutex<BTreeMap<usize, Arc<Loan>>> = Mutex::new(BTreeMap::new());

/// How many listed loans start in the pages with each hash. With it, nearly every `free` can tell
/// without the lock that it ends no loan.
static PER_PAGE: [AtomicU32; 4096] = [const { AtomicU32::new(0) }; 4096];
const PAGE_BITS: u32 = 12;

fn page_count(page: usize) -> &'static AtomicU32 {
    &PER_PAGE[page % PER_PAGE.len()]
}

impl Loan {
    #[inline(always)]
    fn is(&self, state: u8) -> bool {
        self.state.load(Relaxed) == state
    }

    #[inline(always)]
    fn begin(&self) {
        self.state.store(HOLDS, Relaxed);
        if self.on_stack {
            self.owner.lent_stack.store(true, Relaxed);
        }
    }

    /// Notes that it has been taken out of [`LOANS`].
    fn unlist(&self) {
        self.state.store(UNLISTED, Relaxed);
        page_count(self.address >> PAGE_BITS).fetch_sub(1, Relaxed);
    }
}

impl Lease {
    /// Joins the loan of `address`, or starts one.
    pub fn on(address: usize, owner: &'static Owner) -> Self {
        let mut loans = lock(&LOANS);
        if let Some(loan) = loans.get(&address).filter(|loan| loan.is(HOLDS)) {
            loan.leases.fetch_add(1, Relaxed);
            return Self(loan.clone());
        }
        let on_stack = owner.stack().contains(&address);
        let loan =
            Arc::new(Loan { address, owner, on_stack, state: ENDED.into(), leases: 1.into() });
        loan.begin();
        page_count(address >> PAGE_BITS).fetch_add(1, Relaxed);
        if let Some(ended) = loans.insert(address, loan.clone()) {
            ended.unlist();
        }
        Self(loan)
    }

    /// Whether the memory is still there.
    #[inline(always)]
    pub fn holds(&self) -> bool {
        let Loan { address, owner, on_stack, .. } = *self.0;
        self.0.is(HOLDS) && (!on_stack || address >= owner.live_from.load(Relaxed))
    }

    /// Reuses this lease when `owner` lends the same address again, and returns whether it holds. An ended
    /// loan is not restarted if another name has a lease on it, since that name's array is gone.
    #[inline(always)]
    pub fn renew(&self, owner: &Owner) -> bool {
        let loan = &*self.0;
        if loan.is(ENDED) && loan.leases.load(Relaxed) == 1 && std::ptr::eq(loan.owner, owner) {
            loan.begin();
        }
        self.holds()
    }

    /// Explains why the array `name`, which has this lease, cannot be read.
    #[cold]
    pub fn why_ended(&self, name: &str) -> Failure {
        let owner = self.0.owner.name;
        Failure::new(if self.0.on_stack {
            format!(
                "the array `{name}` lay on the stack of puppet `{owner}`, in a function that has returned"
            )
        } else {
            format!("the array `{name}` was freed by puppet `{owner}`, which saved it")
        })
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        let mut loans = lock(&LOANS);
        if self.0.leases.fetch_sub(1, Relaxed) == 1 && !self.0.is(UNLISTED) {
            loans.remove(&self.0.address);
            self.0.unlist();
        }
    }
}

/// A quick test that is false only if no listed loan starts in `block`.
#[inline]
fn may_cover(block: &Range<usize>) -> bool {
    let mut pages = block.start >> PAGE_BITS..(block.end >> PAGE_BITS) + 1;
    pages.len() > 16 || pages.any(|page| page_count(page).load(Relaxed) != 0)
}

/// Whether a saved array starts in `block`.
pub fn covers(block: Range<usize>) -> bool {
    may_cover(&block) && lock(&LOANS).range(block).any(|(_, loan)| loan.is(HOLDS))
}

/// Ends the loan of every array that starts in `block`. A loan that had already ended is unlisted.
#[inline]
pub fn end(block: Range<usize>) {
    if may_cover(&block) {
        end_listed(block);
    }
}

#[inline(never)]
fn end_listed(block: Range<usize>) {
    let had_ended = |_: &usize, loan: &mut Arc<Loan>| {
        let had_ended = loan.is(ENDED);
        loan.state.store(ENDED, Relaxed);
        had_ended
    };
    lock(&LOANS).extract_if(block, had_ended).for_each(|(_, loan)| loan.unlist());
}

#[cfg(test)]
mod tests {
    use super::*;

    static OWNER: Owner = Owner::new("p");

    #[test]
    fn a_loan_is_renewed_only_where_no_other_name_would_come_back_to_life() {
        let first = Lease::on(64, &OWNER);
        let second = Lease::on(64, &OWNER);
        end(64..72);
        assert!(!first.renew(&OWNER) && !second.holds() && !covers(64..72));
        drop(second);
        assert!(first.renew(&OWNER) && covers(64..72));
        end(64..72);
        let third = Lease::on(64, &OWNER);
        assert!(!first.renew(&OWNER));
        drop(first);
        assert!(third.holds());
        end(64..72);
        assert!(!third.holds());
        end(64..72);
        assert!(!third.renew(&OWNER));
    }
}
