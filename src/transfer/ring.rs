//! Steps from one rank to another on the same node, in memory that both see.
//!
//! The sender leaves a step and goes on, and the receiver copies it out meanwhile. Each side owns
//! one counter of words and only reads the other's, so neither ever takes a lock.

use super::atomic::{AtomicBool, AtomicU64, Ordering::*};

/// In place of a record's length: the rest of the ring is unused this time round.
const WRAP: u64 = 0;
/// Records start on a cache line, so that no line is written and read at once.
const LINE: usize = 8;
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

/// One side's view.
pub struct Ring {
    written: &'static Written,
    taken: &'static Taken,
    first: *mut u64,
    capacity: usize,
    /// This side's count of words, the same within the ring, and the other's count when it was last read.
    own: u64,
    at: usize,
    seen: u64,
}

impl Ring {
    /// The bytes before the records, which must be zero at first.
    pub const CONTROL: usize = size_of::<Written>() + size_of::<Taken>();

    /// # Safety
    /// `address` is of `bytes` bytes, aligned to 128, that one writer and one reader use and that outlive both.
    pub unsafe fn new(address: usize, bytes: usize) -> Self {
        // SAFETY: the caller's promise.
        let (written, taken) = unsafe {
            (&*(address as *const Written), &*((address + size_of::<Written>()) as *const Taken))
        };
        let (first, capacity) =
            ((address + Self::CONTROL) as *mut u64, (bytes - Self::CONTROL) / 8);
        Self { written, taken, first, capacity, own: 0, at: 0, seen: 0 }
    }

    /// The most words in a record: several must fit, for the two sides to overlap.
    pub fn longest(&self) -> usize {
        self.capacity / 3 - 2 * LINE
    }

    #[inline(always)]
    fn advance(&mut self, words: usize) {
        self.own += words as u64;
        self.at = if self.at + words == self.capacity { 0 } else { self.at + words };
    }

    #[inline(always)]
    fn extent(words: usize) -> usize {
        (words + 1).next_multiple_of(LINE)
    }

    /// Small records keep to the start of the ring, which then stays in the cache.
    #[inline(always)]
    fn wraps(&self, words: usize) -> bool {
        self.at + Self::extent(words) > self.capacity.min(HOT.max(4 * Self::extent(words)))
    }

    /// The writer's: whether a record of `words` words fits now.
    #[inline(always)]
    pub fn has_room(&mut self, words: usize) -> bool {
        let skipped = if self.wraps(words) { self.capacity - self.at } else { 0 };
        let end = self.own + (skipped + Self::extent(words)) as u64;
        if end > self.seen + self.capacity as u64 {
            self.seen = self.taken.words.load(Acquire);
        }
        end <= self.seen + self.capacity as u64
    }

    /// The writer's, once there is room for `words` words: `fill` says how many of them it has used.
    #[inline(always)]
    pub fn write(&mut self, words: usize, fill: impl FnOnce(&mut [u64]) -> usize) {
        assert!(words <= self.longest() && self.has_room(words));
        // SAFETY: these words are in the ring, and the reader is done with them.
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

    /// How many records the reader is done with.
    pub fn records_taken(&self) -> u64 {
        self.taken.records.load(Relaxed)
    }

    /// The reader's: whether there is a record, or none will come.
    #[inline(always)]
    pub fn is_ready(&mut self) -> bool {
        self.seen > self.own || {
            let is_closed = self.written.is_closed.load(Acquire);
            self.seen = self.written.words.load(Acquire);
            is_closed || self.seen > self.own
        }
    }

    /// The reader's, once it is ready: the next record, which stays until [`Ring::release`].
    #[inline(always)]
    pub fn record(&self) -> Option<&[u64]> {
        // SAFETY: what the writer has published, and leaves alone until we release it.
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
    fn records_of_any_length_arrive_whole_and_in_order() {
        let address = (vec![0_u128; 300].leak().as_ptr() as usize).next_multiple_of(128);
        // SAFETY: zeroed memory that lives for ever, for one writer and one reader.
        let side = move || unsafe { Ring::new(address, 4096) };
        let length = |number: u64, ring: &Ring| 1 + (number * 37) as usize % ring.longest();
        let writer = std::thread::spawn(move || {
            let mut ring = side();
            for number in 1..=2000 {
                let (most, used) = (ring.longest(), length(number, &ring));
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
