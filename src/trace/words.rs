//! A ring of words that one thread fills, and one at a time empties.

use super::atomic::Ordering::{Acquire, Relaxed, Release};
use super::atomic::{AtomicU64, AtomicUsize};

/// A ring of `COUNT` words, in which a record takes at most a quarter.
pub(super) struct Words<const COUNT: usize> {
    words: Box<[AtomicU64; COUNT]>,
    /// How many words its thread has put in, and how many have been taken out.
    noted: AtomicUsize,
    taken: AtomicUsize,
}

impl<const COUNT: usize> Words<COUNT> {
    /// Room is asked for whenever this many more are in.
    const SHARE: usize = COUNT / 4;

    pub fn new() -> Self {
        let words = (0..COUNT).map(|_| AtomicU64::new(0)).collect::<Box<[_]>>();
        let words = words.try_into().expect("there are that many words");
        Self { words, noted: AtomicUsize::new(0), taken: AtomicUsize::new(0) }
    }

    /// Adds a record. `hurry` has the ring emptied: soon, or at once if it is told that it is full.
    #[inline(always)]
    pub fn put<const LENGTH: usize>(
        &self,
        hurry: impl FnOnce(bool),
        record: impl FnOnce() -> [u64; LENGTH],
    ) {
        let start = self.noted.load(Relaxed);
        // Room is made a share at a time, and before the record reads the clock.
        if (start + LENGTH) / Self::SHARE != start / Self::SHARE {
            hurry(start + LENGTH + Self::SHARE - self.taken.load(Acquire) > COUNT);
        }
        for (index, word) in record().into_iter().enumerate() {
            self.words[(start + index) % COUNT].store(word, Relaxed);
        }
        self.noted.store(start + LENGTH, Release);
    }

    /// Has `read` take each new record, by the positions of its words, and give its length.
    #[inline(always)]
    pub fn drain(&self, mut read: impl FnMut(&dyn Fn(usize) -> u64) -> usize) {
        let (mut next, end) = (self.taken.load(Relaxed), self.noted.load(Acquire));
        while next < end {
            next += read(&|index| self.words[(next + index) % COUNT].load(Relaxed));
        }
        self.taken.store(end, Release);
    }
}
