//! A ring buffer of records from one rank to another on the same node, in shared memory.
//!
//! The writer adds a record and goes on, while the reader copies it out. Each side advances its own
//! count of words and only reads the other's, so neither ever takes a lock. A record is a word with
//! its length, followed by that many words.

use super::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// In place of a record's length, this says that the next record is at the start of the ring.
const WRAP: u64 = 0;
/// The words in a cache line. Records start on one, so that no line is written and read at once.
const LINE: usize = 8;
/// The words at the start of the ring that small records keep to, so that those stay in the cache.
const HOT: usize = (256 << 10) / 8;

#[repr(C, align(128))]
struct Written {
    words: AtomicU64,
    is_closed: AtomicBool,
}

#[repr(C, align(128))]
struct Taken {
    words: AtomicU64,
    records: AtomicU64,
}

/// The writer's or the reader's view of a ring.
pub struct Ring {
    written: &'static Written,
    taken: &'static Taken,
    first: *mut u64,
    capacity: usize,
    /// The words that this side has written or released so far.
    own: u64,
    /// The position of its next record in the ring.
    at: usize,
    /// The other side's count of words when it was last read.
    seen: u64,
}

impl Ring {
    /// The bytes before the records, which must be zero at first.
    pub const CONTROL: usize = size_of::<Written>() + size_of::<Taken>();

    /// # Safety
    /// `address` is aligned to 128, and starts `bytes` bytes that outlive both sides. Only one writer and
    /// one reader use them.
    pub unsafe fn new(address: usize, bytes: usize) -> Self {
        // SAFETY: the caller's aligned memory starts with the writer's counters, which are atomics.
        let written = unsafe { &*(address as *const Written) };
        // SAFETY: the reader's counters follow those, and are atomics too.
        let taken = unsafe { &*((address + size_of::<Written>()) as *const Taken) };
        let first = (address + Self::CONTROL) as *mut u64;
        let capacity = (bytes - Self::CONTROL) / 8;
        Self { written, taken, first, capacity, own: 0, at: 0, seen: 0 }
    }

    /// The most words in a record. Several must fit, so that both sides can work at once.
    pub fn longest(&self) -> usize {
        self.capacity / 3 - 2 * LINE
    }

    /// The most words in a record, if any `count` such records must fit before the reader releases one.
    pub fn longest_of(&self, count: usize) -> usize {
        match count {
            0 | 1 => self.longest(),
            _ => (self.capacity.min(HOT) / (count + 1)).saturating_sub(2 * LINE),
        }
    }

    #[inline(always)]
    fn advance(&mut self, words: usize) {
        self.own += words as u64;
        self.at = if self.at + words == self.capacity { 0 } else { self.at + words };
    }

    /// The words that a record takes, with its length and its padding.
    #[inline(always)]
    fn extent(words: usize) -> usize {
        (words + 1).next_multiple_of(LINE)
    }

    /// Whether a record of `words` words must go at the start of the ring.
    #[inline(always)]
    fn wraps(&self, words: usize) -> bool {
        self.at + Self::extent(words) > self.capacity.min(HOT.max(4 * Self::extent(words)))
    }

    /// For the writer: whether a record of `words` words fits now.
    #[inline(always)]
    pub fn has_room(&mut self, words: usize) -> bool {
        let skipped = if self.wraps(words) { self.capacity - self.at } else { 0 };
        let end = self.own + (skipped + Self::extent(words)) as u64;
        if end > self.seen + self.capacity as u64 {
            self.seen = self.taken.words.load(Acquire);
        }
        end <= self.seen + self.capacity as u64
    }

    /// For the writer: adds a record, for which there must be room. `fill` gets `words` words, and returns
    /// how many of them it has used.
    #[inline(always)]
    pub fn write(&mut self, words: usize, fill: impl FnOnce(&mut [u64]) -> usize) {
        assert!(words <= self.longest() && self.has_room(words));
        // SAFETY: `has_room` has found these words within the ring and released by the reader.
        unsafe {
            if self.wraps(words) {
                self.first.add(self.at).write(WRAP);
                self.advance(self.capacity - self.at);
            }
            let used = fill(std::slice::from_raw_parts_mut(self.first.add(self.at + 1), words));
            self.first.add(self.at).write(used as u64);
            self.advance(Self::extent(used));
        }
        self.written.words.store(self.own, Release);
    }

    pub fn close(&self) {
        self.written.is_closed.store(true, Release);
    }

    /// How many records the reader has released.
    pub fn records_taken(&self) -> u64 {
        self.taken.records.load(Relaxed)
    }

    /// For the reader: whether there is a record, or the ring is closed.
    #[inline(always)]
    pub fn is_ready(&mut self) -> bool {
        self.seen > self.own || {
            let is_closed = self.written.is_closed.load(Acquire);
            self.seen = self.written.words.load(Acquire);
            is_closed || self.seen > self.own
        }
    }

    /// For the reader, once the ring is ready: the next record, or none if it is closed. The record stays
    /// until [`Ring::release`].
    #[inline(always)]
    pub fn record(&self) -> Option<&[u64]> {
        // SAFETY: the writer has published these words, and leaves them alone until they are released.
        (self.seen > self.own).then(|| unsafe {
            let at = if self.first.add(self.at).read() == WRAP { 0 } else { self.at };
            std::slice::from_raw_parts(self.first.add(at + 1), self.first.add(at).read() as usize)
        })
    }

    #[inline(always)]
    pub fn release(&mut self) {
        let Some(record) = self.record().map(<[u64]>::as_ptr_range) else { return };
        let start = (record.start as usize - self.first as usize) / 8 - 1;
        if start != self.at {
            self.advance(self.capacity - self.at);
        }
        self.advance(Self::extent((record.end as usize - record.start as usize) / 8));
        self.taken.records.store(self.records_taken() + 1, Relaxed);
        self.taken.words.store(self.own, Release);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn as_many_records_fit_as_were_asked_for() {
        for (bytes, count) in [(4096, 1), (4096, 2), (1 << 20, 1), (1 << 20, 2), (1 << 20, 5)] {
            let mut memory = vec![0_u128; bytes / 16 + 8];
            let address = (memory.as_mut_ptr() as usize).next_multiple_of(128);
            // SAFETY: the memory is zeroed and aligned, and outlives its one writer and one reader.
            let [mut writer, mut reader] = [(); 2].map(|()| unsafe { Ring::new(address, bytes) });
            let most = writer.longest_of(count);
            for number in 0..3000 {
                if number >= count {
                    assert!(reader.is_ready());
                    reader.release();
                }
                let words = [1, most, 1 + number * 7919 % most][number * number / 7 % 3];
                assert!(
                    writer.has_room(words),
                    "record {number} of {words} words, {count} at once"
                );
                writer.write(words, |_| words);
            }
        }
    }

    #[test]
    fn records_of_any_length_arrive_whole_and_in_order() {
        let address = (vec![0_u128; 300].leak().as_ptr() as usize).next_multiple_of(128);
        // SAFETY: the memory is zeroed, aligned and leaked, and has one writer and one reader.
        let side = move || unsafe { Ring::new(address, 4096) };
        let length = |number: u64, ring: &Ring| 1 + (number * 37) as usize % ring.longest();
        let writer = std::thread::spawn(move || {
            let mut ring = side();
            for number in 1..=2000 {
                let most = ring.longest();
                let used = length(number, &ring);
                while !ring.has_room(most) {
                    std::thread::yield_now();
                }
                ring.write(most, |words| {
                    words[..used].fill(number);
                    used
                });
            }
            ring.close();
        });
        let mut ring = side();
        for number in 1..=2001 {
            while !ring.is_ready() {
                std::thread::yield_now();
            }
            let expected = (number <= 2000).then(|| vec![number; length(number, &ring)]);
            assert_eq!(ring.record(), expected.as_deref());
            ring.release();
        }
        writer.join().unwrap();
    }
}
