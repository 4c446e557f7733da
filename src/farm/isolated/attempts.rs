//! Lets a `retry` or a `choice` inside an item catch the end of the item's process.
//!
//! The rank always knows which attempt is under way. If the process ends there, the rank starts the
//! item again, and the new process takes that attempt as failed.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status;
use crate::fatal;
use crate::process::parent::{self, Topic};
use crate::value::{Reader, Writer, bytes_of};
use std::cell::RefCell;

/// Identifies an attempt by two numbers for each `retry` or `choice` around it, from the outermost:
/// how many such constructs came before it in the enclosing attempt, and the number of its own
/// attempt. It is empty outside all of them.
pub(super) type Attempt = Vec<u32>;

/// An attempt that has ended an earlier process of this item.
pub(super) struct FailedAttempt {
    pub attempt: Attempt,
    pub failure: Failure,
}

#[derive(Default)]
struct Attempts {
    current: Attempt,
    /// How many `retry`s and `choice`s have begun in the current attempt.
    begun: u32,
    failed: Vec<FailedAttempt>,
}

thread_local! {
    // Puppets run on the main thread, and in the same order each time.
    static ATTEMPTS: RefCell<Attempts> = RefCell::default();
}

pub(super) fn put(failed: &[FailedAttempt], writer: &mut Writer) {
    writer.put(&failed.len());
    for FailedAttempt { attempt, failure } in failed {
        writer.put(attempt);
        writer.put(failure);
    }
}

pub(super) fn take(reader: &mut Reader) {
    let count: usize = reader.take();
    let failed =
        (0..count).map(|_| FailedAttempt { attempt: reader.take(), failure: reader.take() });
    ATTEMPTS.with_borrow_mut(|attempts| attempts.failed = failed.collect());
}

impl Attempts {
    /// Begins attempt `number`. Returns its failure if it has already ended an earlier process.
    fn enter(&mut self, number: u32) -> Option<Failure> {
        let before = std::mem::take(&mut self.begun) - u32::from(number > 0);
        self.current.push(before);
        let has_failed =
            |known: &&FailedAttempt| match known.attempt.strip_prefix(&self.current[..]) {
                Some([last]) => number <= *last,
                Some([outer, ..]) => number < *outer,
                _ => false,
            };
        let known = self.failed.iter().rfind(has_failed).map(|known| known.failure.clone());
        self.current.push(number);
        parent::tell(Topic::Attempt, bytes_of(&self.current));
        known
    }

    fn leave(&mut self) {
        self.current.pop();
        self.begun = self.current.pop().unwrap_or_default() + 1;
        parent::tell(Topic::Attempt, bytes_of(&self.current));
    }
}

/// Runs attempt `number` of a `retry` or a `choice` that holds a puppet.
pub fn recoverable(number: u32, body: impl FnOnce() -> Outcome) -> Outcome {
    if !parent::exists() {
        return body();
    }
    let outcome = match ATTEMPTS.with_borrow_mut(|attempts| attempts.enter(number)) {
        Some(failure) => Err(failure),
        // The item's other ranks may be waiting for this one, and all must make the next attempt.
        None => body().inspect_err(|failure| {
            if status::size() > 1 {
                fatal::die(format_args!("{failure}"));
            }
        }),
    };
    ATTEMPTS.with_borrow_mut(Attempts::leave);
    outcome
}
