//! Hands a task from the main thread to one spinning worker, with no read-modify-write.
//!
//! Each side writes only its own cache line. The owner posts a numbered request; the worker
//! replies with that number when it is done. A worker that tires of waiting replies `LEFT` with
//! the last number that it served and never looks again, so the owner always learns whether its
//! request was served or is its own to run.

use super::sync::{AtomicU64, AtomicUsize, Ordering::*};

/// In a reply: the worker has gone.
const LEFT: u64 = 1;
/// In a reply: a worker was called and has not arrived.
const CALLED: u64 = 2;
/// The distance between the numbers of requests.
const STEP: u64 = 4;

/// The words that describe a task.
pub type Message = [usize; 5];

#[derive(Default)]
#[repr(align(128))]
struct Request {
    number: AtomicU64,
    message: [AtomicUsize; 5],
}

#[repr(align(128))]
struct Reply(AtomicU64);

pub struct Mailbox {
    request: Request,
    reply: Reply,
}

/// What became of a request.
#[derive(Debug, PartialEq)]
pub enum Answer {
    Pending,
    Served,
    Refused,
}

impl Default for Mailbox {
    fn default() -> Self {
        Self { request: Request::default(), reply: Reply(AtomicU64::new(LEFT)) }
    }
}

impl Mailbox {
    /// Owner: whether a worker seems to be waiting.
    #[inline(always)]
    pub fn is_attended(&self) -> bool {
        self.reply.0.load(Relaxed) & (LEFT | CALLED) == 0
    }

    /// Owner: if the last worker has gone, returns the number from which a new one is to serve.
    pub fn call(&self) -> Option<u64> {
        (self.reply.0.load(Acquire) & LEFT != 0).then(|| {
            self.reply.0.store(CALLED, Relaxed);
            self.request.number.load(Relaxed)
        })
    }

    /// Owner: posts the request after `last` to an attended mailbox, and returns its number.
    #[inline(always)]
    pub fn post(&self, last: u64, message: Message) -> u64 {
        for (word, value) in self.request.message.iter().zip(message) {
            word.store(value, Relaxed);
        }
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

    /// Worker: serves the requests after `served` for as long as `stay`, which is told whether
    /// one has just been served, says so.
    #[inline(always)]
    pub fn attend(
        &self,
        mut served: u64,
        mut serve: impl FnMut(Message),
        mut stay: impl FnMut(bool) -> bool,
    ) {
        self.reply.0.store(served, Release);
        loop {
            let number = self.request.number.load(Acquire);
            let is_new = number != served;
            if is_new {
                serve(self.request.message.each_ref().map(|word| word.load(Relaxed)));
                served = number;
                self.reply.0.store(served, Release);
            }
            if !stay(is_new) {
                return self.reply.0.store(served | LEFT, Release);
            }
        }
    }
}
