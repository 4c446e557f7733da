//! The ring that takes a thread's trace events to the writer.

use crate::model;
use loom::sync::{Arc, Mutex, atomic};
use loom::thread;

#[path = "../../src/trace/word_ring.rs"]
mod word_ring;

pub enum Wait {
    Threads,
}

#[test]
fn no_word_is_lost_or_overwritten_whoever_empties_the_ring() {
    const RECORDS: u64 = 6;
    model(2, || {
        // The records do not all fit, so the ring's own thread may have to empty it.
        let shared = Arc::new((word_ring::WordRing::<8>::new(), Mutex::new(Vec::new())));
        let drain = |(ring, output): &(word_ring::WordRing<8>, Mutex<Vec<u64>>)| {
            let mut output = output.lock().unwrap();
            ring.drain(|word| {
                output.extend([word(0), word(1)]);
                2
            });
        };
        let theirs = shared.clone();
        let writer = thread::spawn(move || drain(&theirs));
        for record in 0..RECORDS {
            let hurry = |is_full| {
                if is_full {
                    drain(&shared);
                }
            };
            shared.0.put(hurry, || [2 * record + 1, 2 * record + 2]);
        }
        writer.join().unwrap();
        drain(&shared);
        assert_eq!(*shared.1.lock().unwrap(), Vec::from_iter(1..=2 * RECORDS));
    });
}
