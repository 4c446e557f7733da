//! Decides whether the files of a finished item still let it be reused.
//!
//! They do if each is as the item left it, or as later work of the same run left it. In the second case,
//! the items that read the file in between cannot run again by themselves, so they must be reused too.

use super::file::RecordKind;
use super::footprint::{FileState, Footprint, SAVED_LINES};
use super::history::{FileChange, FileHistory, History};
use super::listing;
use super::past::{Entry, Past};
use super::tally::Tally;
use crate::diagnostics::status;
use crate::files::logs::{self, SharedLog};
use crate::files::{self, Access, Key, Stamp, nanoseconds};
use crate::system::sync::lock;
use foldhash::{HashMap, HashSet};
use std::fs::DirEntry;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};

pub(super) struct Review {
    pub past: &'static Past,
    pub tally: Tally,
    /// No run clears a log, so none is put together again. That holds for a journal of format 1.
    keeps_logs: bool,
    /// Whether any earlier item has saved lines. Most journals have none, and then no item need look.
    has_saved_lines: AtomicBool,
    history: OnceLock<History<'static>>,
    /// By key, for each item with files that has been examined and not yet reused.
    verdicts: Mutex<HashMap<Key, ReuseVerdict>>,
    /// The items that must be reused too, by their keys.
    dependents: Mutex<HashMap<Key, Dependent>>,
}

enum ReuseVerdict {
    Stale,
    Reusable {
        /// Whether other items must be reused too.
        has_dependents: bool,
        /// Each log that is put together again, with the file that has the item's lines.
        saved_logs: Vec<(PathBuf, PathBuf)>,
    },
}

/// An item that has read the file at `path`, which later work has changed since.
struct Dependent {
    reader: &'static Entry,
    path: PathBuf,
}

impl Review {
    pub fn new(past: &'static Past, keeps_logs: bool) -> Self {
        let (tally, has_saved_lines, history, verdicts, dependents) = Default::default();
        Self { past, tally, keeps_logs, has_saved_lines, history, verdicts, dependents }
    }

    fn history(&self) -> &History<'static> {
        self.history.get_or_init(|| History::of(self.past))
    }

    fn saved_lines(&self, log: &FileState) -> Option<PathBuf> {
        self.has_saved_lines.load(Relaxed).then(|| log.saved_lines())?
    }

    /// Before this run clears any log: saves each finished item's lines, unless they are all of their log.
    pub fn save_shared_logs(&self) -> io::Result<()> {
        self.has_saved_lines.store(files::in_journal(SAVED_LINES).exists(), Relaxed);
        if self.keeps_logs {
            return Ok(());
        }
        let states = self.past.latest().filter_map(Entry::footprint).flat_map(|found| found.files);
        let logs: Vec<_> = states.filter(|state| state.access == Access::Log).collect();
        let mut shared = HashSet::default();
        let mut unsaved = Vec::new();
        for log in &logs {
            let now = Stamp::of(&files::absolute(&log.path));
            if self.saved_lines(log).is_some() {
                shared.insert(&log.path);
            } else if log.is_from_start() && log.is_same(now) {
                unsaved.push(log);
            } else if log.is_start_of(now) {
                shared.insert(&log.path);
                unsaved.push(log);
            }
        }
        for log in unsaved.into_iter().filter(|log| shared.contains(&log.path)) {
            log.save_lines(&files::absolute(&log.path))?;
            self.has_saved_lines.store(true, Relaxed);
        }
        Ok(())
    }

    /// The answer holds until the item is reused, whatever other items do meanwhile.
    pub fn allows(&self, entry: &'static Entry) -> bool {
        if !entry.kind.has_footprint() {
            return true;
        }
        let is_reusable = |verdict: &ReuseVerdict| !matches!(verdict, ReuseVerdict::Stale);
        if let Some(verdict) = lock(&self.verdicts).get(&entry.key) {
            return is_reusable(verdict);
        }
        let verdict = self.judge(entry).unwrap_or_else(|reason| {
            self.tally.refuse(reason);
            ReuseVerdict::Stale
        });
        is_reusable(lock(&self.verdicts).entry(entry.key).or_insert(verdict))
    }

    /// Puts the item's lines back into its logs. Returns the kind of record to write, if it needs one.
    pub fn reuse(&self, entry: &Entry) -> Result<Option<RecordKind>, (PathBuf, io::Error)> {
        entry.is_reused.store(true, Relaxed);
        self.tally.reuse();
        let verdict = entry.kind.has_footprint().then(|| lock(&self.verdicts).remove(&entry.key));
        let Some(ReuseVerdict::Reusable { has_dependents, saved_logs }) = verdict.flatten() else {
            return Ok(None);
        };
        for (log, saved) in saved_logs {
            let restored = files::unwatched(|| SharedLog::restore(&log, entry.key, &saved));
            restored.map_err(|error| (log, error))?;
        }
        Ok(Some(if has_dependents { RecordKind::ReusedOnTrust } else { RecordKind::Reused }))
    }

    /// Fails with the reason why the item must run again.
    fn judge(&self, entry: &'static Entry) -> Result<ReuseVerdict, String> {
        let footprint = entry.footprint().expect("only items with files are judged");
        let mut dependents = Vec::new();
        for state in &footprint.files {
            let readers = self.examine(entry, &footprint, state)?.into_iter();
            dependents.extend(readers.map(|reader| Dependent { reader, path: state.path.clone() }));
        }
        let has_dependents = !dependents.is_empty();
        lock(&self.dependents).extend(dependents.into_iter().map(|one| (one.reader.key, one)));

        let mut saved_logs = Vec::new();
        for log in footprint.files.iter().filter(|state| state.access == Access::Log) {
            let path = files::absolute(&log.path);
            match self.saved_lines(log).filter(|_| !self.keeps_logs) {
                Some(saved) => saved_logs.push((path, saved)),
                None => logs::keep(&path),
            }
        }
        Ok(ReuseVerdict::Reusable { has_dependents, saved_logs })
    }

    /// Checks one file of an item. Returns the items that must be reused with it, or else the reason why it must run again.
    fn examine(
        &self,
        entry: &Entry,
        footprint: &Footprint,
        state: &FileState,
    ) -> Result<Vec<&'static Entry>, String> {
        let shown =
            if state.path == Path::new("") { Path::new(".") } else { &state.path }.display();
        let now = Stamp::of(&files::absolute(&state.path));
        let history = || self.history().get(&state.path);
        let holds = match state.access {
            Access::Unseen => return Err(format!("the files of {shown} cannot be seen")),
            Access::List if self.has_same_names(entry, footprint, state) => true,
            Access::List => return Err(format!("the names in `{shown}` have changed")),
            Access::Log if self.saved_lines(state).is_some() => true,
            Access::Log if !self.keeps_logs => state.is_from_start() && state.is_same(now),
            _ if state.is_same(now) => true,
            Access::Nearby => now.is_some(),
            Access::Append | Access::Log => state.is_start_of(now),
            Access::Update => {
                history().is_some_and(|file| file.is_shared_in(footprint.fan))
                    && state.is_start_of(now)
            }
            Access::Read | Access::Replace => false,
        };
        if holds {
            return Ok(Vec::new());
        }
        let readers = history()
            .and_then(|file| self.readers_before_later_change(entry, footprint, state, file, now));
        readers.ok_or_else(|| match (state.stamp, now) {
            (_, None) => format!("`{shown}` is gone"),
            (None, _) => format!("`{shown}` has appeared"),
            _ => format!("`{shown}` has changed"),
        })
    }

    /// Whether `change` was made after `time`, by a run that has made or reused `entry`.
    fn is_later(&self, change: &FileChange, entry: &Entry, time: i64) -> bool {
        change.time > time && self.past.is_part_of(entry, change.entry.run)
    }

    /// Whether a listed folder has the names that the item saw, but for those that later work has added or removed.
    fn has_same_names(&self, entry: &Entry, footprint: &Footprint, folder: &FileState) -> bool {
        let entries = listing::entries(&files::absolute(&folder.path));
        if folder.has_names(entries.iter().map(DirEntry::file_name)) {
            return true;
        }
        let listed = folder.stamp.map_or(0, |stamp| stamp.modified);
        // Whether later work has made `found`, if files are dated by a clock that is `lag` behind.
        let is_added = |found: &DirEntry, lag: i64| {
            let path = folder.path.join(found.file_name());
            let is_made_by = |change: &FileChange| {
                // The record has judged the item's own files by their dates, with no lag.
                let lag = if change.entry.key == entry.key { 0 } else { lag };
                change.left.stamp.is_some()
                    && self.is_later(change, entry, listed)
                    && listing::may_be_newer(found, listed - lag)
            };
            self.history().changes_under(&path).any(is_made_by)
                || (files::is_job_output(&found.path()) && listing::may_be_newer(found, listed))
        };
        let removed = || {
            let removals = self.history().changes_under(&folder.path).filter(|change| {
                change.left.path.parent() == Some(&folder.path)
                    && change.left.stamp.is_none()
                    && self.is_later(change, entry, footprint.time)
            });
            removals.filter_map(|change| Some(change.left.path.file_name()?.into()))
        };
        // Each attempt undoes only the run's own work, so any match shows that nothing else has changed.
        [0, logs::TICK.as_nanos() as i64].into_iter().any(|lag| {
            let kept = entries.iter().filter(|found| !is_added(found, lag));
            let names: Vec<_> = kept.map(DirEntry::file_name).collect();
            folder.has_names(names.iter().cloned())
                || folder.has_names(names.into_iter().chain(removed()))
        })
    }

    /// If later work in a run of this item has left the file as it is `now`, this returns the items that
    /// have read it in between. Those cannot run again unless this one does.
    fn readers_before_later_change(
        &self,
        entry: &Entry,
        footprint: &Footprint,
        state: &FileState,
        file: &FileHistory<'static>,
        now: Option<Stamp>,
    ) -> Option<Vec<&'static Entry>> {
        let change = &file.last;
        let is_written = state.access != Access::Read;
        let is_of_this_run = now.is_some_and(|now| now.modified >= nanoseconds(status::launched()));
        // If the item was only reused, the later work may have started from its own earlier result.
        let is_doubtful = is_written && self.past.has_trusted(entry, change.entry.run);
        if is_of_this_run
            || is_doubtful
            || !self.is_later(change, entry, footprint.time)
            || !change.left.is_same(now)
        {
            return None;
        }
        let others = file.readers.iter().filter(|(fan, _)| **fan != footprint.fan);
        let between = others.flat_map(|(_, readers)| readers).filter(|(read, reader)| {
            // A reader that is older than this record has been reused after it.
            let is_between =
                (footprint.time..=change.time).contains(read) || reader.run < entry.run;
            is_written && is_between && self.past.is_part_of(reader, change.entry.run)
        });
        // Statements always run again. So may an item that the last run did not reuse.
        let is_settled = |reader: &&Entry| {
            reader.kind != RecordKind::Statements && self.past.is_part_of(reader, entry.last_run)
        };
        between.map(|(_, reader)| Some(*reader).filter(is_settled)).collect()
    }

    /// A file that some items have run on, though it was not as a whole run would have left it for them.
    pub fn misread_file(&self) -> Option<PathBuf> {
        let dependents = lock(&self.dependents);
        let rerun = dependents.values().filter(|one| !one.reader.is_reused.load(Relaxed));
        rerun.map(|one| one.path.clone()).min()
    }
}
