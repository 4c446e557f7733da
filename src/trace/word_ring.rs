//! A ring buffer of words that one thread fills, and that one thread at a time drains.

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicU64, AtomicUsize};

/// A ring of `COUNT` words, in which a record takes at most a quarter.
pub(super) struct WordRing<const COUNT: usize> {
    words: Box<[AtomicU64; COUNT]>,
    /// How many words have been written, and how many have been drained.
    written: AtomicUsize,
    taken: AtomicUsize,
}

impl<const COUNT: usize> WordRing<COUNT> {
    /// A drain is requested each time that this many more words have been written.
    const QUARTER: usize = COUNT / 4;

    pub fn new() -> Self {
        let words = (0..COUNT).map(|_| AtomicU64::new(0)).collect::<Box<[_]>>();
        let words = words.try_into().expect("there are that many words");
        Self { words, written: AtomicUsize::new(0), taken: AtomicUsize::new(0) }
    }

    /// Adds a record. `request_drain` must drain the ring at once if it is told that the ring is
    /// full, and may otherwise leave that to another thread.
    #[inline(always)]
    pub fn put<const LENGTH: usize>(
        &self,
        request_drain: impl FnOnce(bool),
        record: impl FnOnce() -> [u64; LENGTH],
    ) {
        let start = self.written.load(Relaxed);
        // Room is made a quarter at a time, and before `record` reads the clock.
        if (start + LENGTH) / Self::QUARTER != start / Self::QUARTER {
            request_drain(start + LENGTH + Self::QUARTER - self.taken.load(Acquire) > COUNT);
        }
        for (index, word) in record().into_iter().enumerate() {
            self.words[(start + index) % COUNT].store(word, Relaxed);
        }
        self.written.store(start + LENGTH, Release);
    }

    /// Calls `read` for each new record. It is given a function from an index to the record's word,
    /// and returns the record's length.
    #[inline(always)]
    pub fn drain(&self, mut read: impl FnMut(&dyn Fn(usize) -> u64) -> usize) {
        let mut next = self.taken.load(Relaxed);
        let end = self.written.load(Acquire);
        while next < end {
            next += read(&|index| self.words[(next + index) % COUNT].load(Relaxed));
        }
        self.taken.store(end, Release);
    }
}
