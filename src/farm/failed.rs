//! `--keep-going`: the items of a fan that failed, while the others go on.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status::{IDENTITY, TERMINATING};
use crate::exec::speculation::KEEP_GOING;
use crate::ordered_output;
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::Mutex;
use std::sync::atomic::Ordering::Relaxed;

/// The most failures of one fan that are listed.
const LISTED: usize = 100;

/// The failures of one run of a fan.
#[derive(Default)]
pub struct FailedItems(Mutex<FailureList>);

#[derive(Default)]
struct FailureList {
    first: BTreeMap<i64, Failure>,
    count: u64,
}

impl FailedItems {
    /// Runs `item`. With `--keep-going`, a failure is kept for the summary and `Ok` is returned.
    #[inline(always)]
    pub fn run(&self, item: i64, body: impl FnOnce() -> Outcome) -> Outcome {
        self.note(item, ordered_output::catching_if(KEEP_GOING.load(Relaxed), body))
    }

    /// With `--keep-going`, keeps a failure of `item` for the summary and returns `Ok`.
    #[inline(always)]
    pub fn note(&self, item: i64, outcome: Outcome) -> Outcome {
        outcome.or_else(|failure| self.keep(item, failure))
    }

    #[cold]
    fn keep(&self, item: i64, failure: Failure) -> Outcome {
        if !KEEP_GOING.load(Relaxed) || TERMINATING.load(Relaxed) {
            return Err(failure);
        }
        let list = &mut *lock(&self.0);
        list.count += 1;
        list.first.insert(item, failure);
        if list.first.len() > LISTED {
            list.first.pop_last();
        }
        Ok(())
    }

    /// The outcome of the whole fan.
    #[inline]
    pub fn outcome(&mut self) -> Outcome {
        match self.0.get_mut() {
            Ok(list) if list.count > 0 => Err(list.summary()),
            _ => Ok(()),
        }
    }
}

#[cfg(feature = "mpi")]
impl FailedItems {
    /// Writes the failures so far, and forgets them.
    pub(super) fn hand_over(&self, writer: &mut crate::value::Writer) {
        let FailureList { first, count } = std::mem::take(&mut *lock(&self.0));
        writer.put(&(count - first.len() as u64));
        writer.put(&first.len());
        for (item, failure) in &first {
            writer.put(item);
            writer.put(failure);
        }
    }

    /// Adds the failures that another rank has written with [`Self::hand_over`].
    pub(super) fn take_over(&self, reader: &mut crate::value::Reader) -> Outcome {
        lock(&self.0).count += reader.take::<u64>();
        let failures = (0..reader.take::<usize>()).map(|_| self.keep(reader.take(), reader.take()));
        failures.collect::<Vec<_>>().into_iter().collect()
    }
}

impl FailureList {
    #[cold]
    fn summary(&self) -> Failure {
        let count = self.count;
        let file = IDENTITY.get().map_or("", |identity| identity.file);
        let mut text = format!("{count} of the fan's items failed, and the others have finished:");
        for (item, failure) in &self.first {
            let line = failure.line().map(|line| format!(" ({file}:{line})")).unwrap_or_default();
            let failure = failure.to_string().replace('\n', "\n  ");
            let _ = write!(text, "\n  item {item}{line}: {failure}");
        }
        if count > LISTED as u64 {
            let _ = write!(text, "\n  and {} more", count - LISTED as u64);
        }
        Failure::new(text)
    }
}
