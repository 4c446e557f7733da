//! The ring that takes steps from one rank to another through shared memory.

use crate::{Watched, model};
use loom::sync::Arc;
use loom::thread;

#[path = "../../src/transfer/ring.rs"]
mod ring;

/// The ring's counters lie in plain memory. In a model each stands for one of loom's, by its address.
mod atomic {
    use std::cell::RefCell;
    use std::rc::Rc;
    pub use std::sync::atomic::Ordering;

    type Modelled = Rc<loom::sync::atomic::AtomicU64>;

    thread_local! {
        /// All of a model's threads run on the thread of its test.
        pub static MODELLED: RefCell<Vec<(usize, Modelled)>> = RefCell::default();
    }

    fn modelled<T>(counter: &T) -> Option<Modelled> {
        let address = std::ptr::from_ref(counter) as usize;
        MODELLED.with_borrow(|all| Some(all.iter().find(|one| one.0 == address)?.1.clone()))
    }

    #[repr(transparent)]
    pub struct AtomicU64(std::sync::atomic::AtomicU64);

    impl AtomicU64 {
        pub fn load(&self, order: Ordering) -> u64 {
            modelled(self).map_or_else(|| self.0.load(order), |counter| counter.load(order))
        }

        pub fn store(&self, value: u64, order: Ordering) {
            match modelled(self) {
                Some(counter) => counter.store(value, order),
                None => self.0.store(value, order),
            }
        }
    }

    #[repr(transparent)]
    pub struct AtomicBool(AtomicU64);

    impl AtomicBool {
        pub fn load(&self, order: Ordering) -> bool {
            self.0.load(order) != 0
        }

        pub fn store(&self, value: bool, order: Ordering) {
            self.0.store(value.into(), order);
        }
    }
}

use ring::Ring;

const WORDS: usize = 96;
/// In words. With its length the last does not fit before the ring's end, and takes the first one's place.
const RECORDS: [usize; 5] = [16, 16, 16, 3, 16];

#[repr(align(128))]
struct Memory([u8; Ring::CONTROL + 8 * WORDS]);

#[test]
fn a_record_is_read_only_once_written_and_overwritten_only_once_read() {
    model(3, || {
        let mut memory = Box::new(Memory([0; _]));
        let address = memory.0.as_mut_ptr() as usize;
        let counters = [0, 8, 128, 136].map(|offset| (address + offset, Default::default()));
        atomic::MODELLED.set(counters.into());
        // SAFETY: zeroed memory for one writer and one reader, which both end before it does.
        let side = move || unsafe { Ring::new(address, size_of::<Memory>()) };
        // loom sees a record's words through one counter for each cache line.
        let lines = Arc::new(<[Watched; WORDS / 8]>::default());
        let lines_of = move |words: &[u64]| {
            let start = (words.as_ptr() as usize - address - Ring::CONTROL) / 8;
            start / 8..(start + words.len()).div_ceil(8)
        };

        let theirs = lines.clone();
        let writer = thread::spawn(move || {
            let mut ring = side();
            for (length, number) in RECORDS.into_iter().zip(1..) {
                while !ring.has_room(length) {
                    thread::yield_now();
                }
                ring.write(length, |words| {
                    theirs[lines_of(words)].iter().for_each(|line| line.add(1));
                    words.fill(number);
                    length
                });
            }
            ring.close();
        });
        let mut ring = side();
        for (length, number) in RECORDS.map(Some).into_iter().chain([None]).zip(1..) {
            while !ring.is_ready() {
                thread::yield_now();
            }
            let record = ring.record();
            assert_eq!(record, length.map(|length| vec![number; length]).as_deref());
            assert!(
                record.is_none_or(|words| lines[lines_of(words)].iter().all(|line| line.get() > 0))
            );
            ring.release();
        }
        writer.join().unwrap();
        assert!(lines[0].get() == 2 && ring.records_taken() == RECORDS.len() as u64);
        atomic::MODELLED.take();
    });
}
