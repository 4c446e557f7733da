//! Decides whether the files of a finished item still let it be reused.

use super::file::{Key, Kind};
use super::footprint::{Footprint, Mark, nanoseconds};
use super::history::{History, Story};
use super::past::{Entry, Past};
use super::tally::Tally;
use crate::diagnostics::status;
use crate::files::{self, Access, Stamp};
use crate::ops::start::keep_log;
use crate::system::sync::lock;
use foldhash::{HashMap, HashSet};
use std::path::PathBuf;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, OnceLock};

const UNKNOWN: u8 = 0;
const INTACT: u8 = 1;
const STALE: u8 = 2;
/// It may be reused if the items that have read its files are too.
const TRUSTED: u8 = 3;

pub(super) struct Review {
    pub past: &'static Past,
    pub tally: Tally,
    history: OnceLock<History<'static>>,
    /// Items that must be reused too, each since a file that it has read is no longer as it was then.
    owed: Mutex<HashMap<Key, (&'static Entry, PathBuf)>>,
    /// The fans whose shared logs have been seen to.
    prepared: Mutex<HashSet<Key>>,
}

/// The items that a reuse counts on.
type Debts = Vec<(&'static Entry, PathBuf)>;

impl Review {
    pub fn new(past: &'static Past) -> Self {
        let (tally, history, owed, prepared) = Default::default();
        Self { past, tally, history, owed, prepared }
    }

    fn history(&self) -> &History<'static> {
        self.history.get_or_init(|| History::of(self.past))
    }

    /// The answer holds until the item is reused, whatever other items do meanwhile.
    pub fn allows(&self, entry: &'static Entry) -> bool {
        if entry.verdict.load(Relaxed) == UNKNOWN
            && let Some(footprint) = entry.footprint()
        {
            let verdict = self.examine(entry, &footprint);
            let found = verdict
                .as_ref()
                .map_or(STALE, |debts| if debts.is_empty() { INTACT } else { TRUSTED });
            entry.verdict.store(found, Relaxed);
            match verdict {
                Ok(debts) => {
                    lock(&self.owed).extend(debts.into_iter().map(|debt| (debt.0.key, debt)));
                    let logs = footprint.files.iter().filter(|mark| mark.access == Access::Log);
                    logs.for_each(|mark| self.keep_log_of(entry, mark));
                }
                Err(reason) => self.tally.refuse(reason),
            }
        }
        entry.verdict.load(Relaxed) != STALE
    }

    /// Gives the kind of record that says so.
    pub fn note_reuse(&self, entry: &Entry) -> Kind {
        entry.is_reused.store(true, Relaxed);
        self.tally.reuse();
        if entry.verdict.swap(UNKNOWN, Relaxed) == TRUSTED {
            Kind::ReusedOnTrust
        } else {
            Kind::Reused
        }
    }

    fn examine(&self, entry: &'static Entry, footprint: &Footprint) -> Result<Debts, String> {
        let mut debts = Debts::new();
        for mark in &footprint.files {
            let now = Stamp::of(&files::absolute(&mark.path));
            let story = || self.history().0.get(&mark.path);
            let holds = mark.is_same(now)
                || match mark.access {
                    Access::Nearby => now.is_some(),
                    Access::Append | Access::Log => mark.is_start_of(now),
                    Access::Update => {
                        story().is_some_and(|story| story.is_shared_in(footprint.fan))
                            && mark.is_start_of(now)
                    }
                    Access::Read | Access::Replace => false,
                };
            if holds {
                continue;
            }
            let readers = story().and_then(|story| self.excuse(entry, footprint, mark, story, now));
            let readers = readers.ok_or_else(|| {
                let what = match (mark.stamp, now) {
                    (_, None) => "is gone",
                    (None, _) => "has appeared",
                    _ => "has changed",
                };
                format!("`{}` {what}", mark.path.display())
            })?;
            debts.extend(readers.into_iter().map(|reader| (reader, mark.path.clone())));
        }
        Ok(debts)
    }

    /// If later work in a run of this item has left the file as it is `now`: the items that have
    /// read it meanwhile, and so cannot run again unless this one does.
    fn excuse(
        &self,
        entry: &Entry,
        footprint: &Footprint,
        mark: &Mark,
        story: &Story<'static>,
        now: Option<Stamp>,
    ) -> Option<Vec<&'static Entry>> {
        let (time, changer, left) = story.last.as_ref()?;
        let is_of_this_run = now.is_some_and(|now| now.modified >= nanoseconds(status::launched()));
        let is_later = *time > footprint.time && self.past.is_part_of(entry, changer.run);
        // That work may have started from what an earlier run of it had left.
        let is_doubtful = mark.access != Access::Read && self.past.has_trusted(entry, changer.run);
        if is_of_this_run || is_doubtful || !is_later || !left.is_same(now) {
            return None;
        }
        let others = story.readers.iter().filter(|(fan, _)| **fan != footprint.fan);
        let between = others.flat_map(|(_, readers)| readers).filter(|(read, reader)| {
            // A reader that is older than this record has been reused after it.
            let is_between = (footprint.time..=*time).contains(read) || reader.run < entry.run;
            mark.access != Access::Read && is_between && self.past.is_part_of(reader, changer.run)
        });
        // Statements always run again. So may an item that the last run did not reuse.
        let is_settled = |reader: &&Entry| {
            reader.kind != Kind::Statements && self.past.is_part_of(reader, entry.last_run)
        };
        between.map(|(_, reader)| Some(*reader).filter(is_settled)).collect()
    }

    /// A file that some items have now found other than a whole run would have left it for them.
    pub fn broken_promise(&self) -> Option<PathBuf> {
        let owed = lock(&self.owed);
        let unpaid = owed.values().filter(|(reader, _)| !reader.is_reused.load(Relaxed));
        unpaid.map(|(_, path)| path.clone()).min()
    }

    /// Keeps what finished work has written to a log, and drops what an unfinished item has added.
    fn keep_log_of(&self, entry: &Entry, mark: &Mark) {
        let (path, Some(own)) = (files::absolute(&mark.path), mark.stamp) else { return };
        keep_log(&path, |size| {
            let story = (size != own.size).then(|| self.history().0.get(&mark.path)).flatten();
            let last = story.and_then(|story| story.last.as_ref());
            let last = last.filter(|last| self.past.is_part_of(entry, last.1.run));
            last.and_then(|last| last.2.stamp).map_or(own.size, |last| last.size.max(own.size))
        });
    }

    /// Before an item of `fan` runs: it must not clear a log that has the lines of later, finished items.
    pub fn prepare(&self, fan: Key) {
        let mut prepared = lock(&self.prepared);
        if self.past.entries.is_empty() || !prepared.insert(fan) {
            return;
        }
        for story in self.history().0.values().filter(|story| story.is_shared_in(fan)) {
            let Some((_, _, last @ Mark { access: Access::Log, stamp: Some(stamp), .. })) =
                &story.last
            else {
                continue;
            };
            let is_intact = |entry: &&'static Entry| {
                entry.footprint().is_some_and(|footprint| self.examine(entry, &footprint).is_ok())
            };
            if story.writers[&fan].iter().any(is_intact) {
                keep_log(&files::absolute(&last.path), |_| stamp.size);
            }
        }
    }
}
