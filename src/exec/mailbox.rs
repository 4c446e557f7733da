//! Hands a task from its owner to one spinning worker, with no read-modify-write.
//!
//! Each side writes only its own cache line. The owner posts a numbered request; the worker
//! replies with that number when it is done. A worker that tires of waiting replies `LEFT` with
//! the last number that it served and never looks again, so the owner always learns whether its
//! request was served or is its own to run.
//!
//! The owner's `Release` of a request's number publishes its message, and the worker's `Acquire`
//! receives it. The worker's `Release` of a reply publishes what the task wrote and ends its use of
//! the message, and the owner's `Acquire` receives both. The `Relaxed` loads are hints: a request
//! that is posted on a stale hint is refused.

use super::sync::{AtomicU64, Ordering::*, UnsafeCell};

/// A flag in a reply: the worker has gone.
const LEFT: u64 = 1;
/// A flag in a reply: a worker is being woken, and has not arrived.
const RESERVED: u64 = 2;
/// The distance between the numbers of requests.
const STEP: u64 = 4;

#[repr(C, align(128))]
struct RequestSlot<M> {
    number: AtomicU64,
    message: UnsafeCell<M>,
}

#[repr(align(128))]
struct Reply(AtomicU64);

pub struct Mailbox<M> {
    request: RequestSlot<M>,
    reply: Reply,
}

// SAFETY: the owner writes the message only between a reply and its next request, and the worker
// reads it only between that request and its reply.
unsafe impl<M: Sync> Sync for Mailbox<M> {}

/// What became of a request.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Pending,
    Served,
    Refused,
}

impl<M: Default> Default for Mailbox<M> {
    fn default() -> Self {
        let request =
            RequestSlot { number: AtomicU64::new(0), message: UnsafeCell::new(M::default()) };
        Self { request, reply: Reply(AtomicU64::new(LEFT)) }
    }
}

impl<M> Mailbox<M> {
    /// Owner: whether a worker seems to be waiting.
    #[inline(always)]
    pub fn has_worker(&self) -> bool {
        self.reply.0.load(Relaxed) & (LEFT | RESERVED) == 0
    }

    /// Whether a worker is being woken, and has not arrived.
    #[inline(always)]
    pub fn is_reserved(&self) -> bool {
        self.reply.0.load(Relaxed) == RESERVED
    }

    /// Owner: if the last worker has gone, reserves the mailbox for a new one, and returns the number
    /// after which that one is to serve. Spawning the worker orders these `Relaxed` accesses before its own.
    pub fn reserve(&self) -> Option<u64> {
        (self.reply.0.load(Acquire) & LEFT != 0).then(|| {
            self.reply.0.store(RESERVED, Relaxed);
            self.request.number.load(Relaxed)
        })
    }

    /// Owner: posts the request after `last` to a mailbox that has a worker, and returns its number.
    ///
    /// # Safety
    /// There is one owner at a time, and `last` has been answered.
    #[inline(always)]
    pub unsafe fn post(&self, last: u64, write: impl FnOnce(&mut M)) -> u64 {
        // SAFETY: the last request has been answered, so no worker reads the message now.
        self.request.message.with_mut(|message| write(unsafe { &mut *message }));
        self.request.number.store(last + STEP, Release);
        last + STEP
    }

    /// Owner: what became of request `number`.
    #[inline(always)]
    pub fn answer(&self, number: u64) -> Answer {
        match self.reply.0.load(Acquire) {
            reply if reply & !LEFT == number => Answer::Served,
            reply if reply & LEFT != 0 => Answer::Refused,
            _ => Answer::Pending,
        }
    }

    /// Fetches the message's second cache line, so that it arrives with the first.
    #[inline(always)]
    fn prefetch(&self) {
        // SAFETY: a prefetch faults at no address.
        #[cfg(target_arch = "x86_64")]
        unsafe {
            std::arch::x86_64::_mm_prefetch::<3>(
                std::ptr::from_ref(&self.request).cast::<i8>().wrapping_add(64),
            )
        };
    }

    /// Worker: leaves without looking at any request after `served`.
    pub fn leave(&self, served: u64) {
        self.reply.0.store(served | LEFT, Release);
    }

    /// Worker: serves the requests after `served` for as long as `stay`, which is told whether
    /// one has just been served, says so.
    #[inline(always)]
    pub fn serve_while(
        &self,
        mut served: u64,
        mut serve: impl FnMut(&M),
        mut stay: impl FnMut(bool) -> bool,
    ) {
        self.reply.0.store(served, Release);
        loop {
            self.prefetch();
            let number = self.request.number.load(Acquire);
            let is_new = number != served;
            if is_new {
                // SAFETY: the owner does not write the message again until this request has its reply.
                self.request.message.with(|message| serve(unsafe { &*message }));
                served = number;
                self.reply.0.store(served, Release);
            }
            if !stay(is_new) {
                return self.leave(served);
            }
        }
    }
}
