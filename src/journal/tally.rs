//! How many items a resumed run has reused, and why the others have run again.

use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::fmt::{self, Display};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The most reasons that are named.
const LISTED: usize = 5;

#[derive(Default)]
pub(super) struct Tally {
    items: AtomicU64,
    reused: AtomicU64,
    reasons: Mutex<BTreeMap<String, u64>>,
}

impl Tally {
    pub fn expect(&self, count: u64) {
        self.items.fetch_add(count, Relaxed);
    }

    pub fn reuse(&self) {
        self.reused.fetch_add(1, Relaxed);
    }

    pub fn refuse(&self, reason: String) {
        *lock(&self.reasons).entry(reason).or_default() += 1;
    }

    pub fn is_empty(&self) -> bool {
        self.items.load(Relaxed) == 0
    }
}

impl Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let items = self.items.load(Relaxed);
        let reused = self.reused.load(Relaxed);
        write!(f, "reused {reused} of {items} items")?;
        let reasons = lock(&self.reasons);
        let mut counted: Vec<_> =
            reasons.iter().map(|(reason, &count)| (count, &**reason)).collect();
        counted.sort_by_key(|&(count, _)| std::cmp::Reverse(count));
        let unknown = items.saturating_sub(reused + reasons.values().sum::<u64>());
        let more = counted.drain(LISTED.min(counted.len())..).map(|(count, _)| count).sum();
        counted.push((more, "other files differ"));
        counted.push((unknown, "none has finished with this code and these values"));
        counted.retain(|(count, _)| *count > 0);
        counted.iter().try_for_each(|(count, reason)| write!(f, "\n  not {count}, since {reason}"))
    }
}
