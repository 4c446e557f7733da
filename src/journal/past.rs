//! The records of earlier runs.

use super::content::Content;
use super::file::{self, RecordKind};
use super::folder;
use super::footprint::Footprint;
use crate::diagnostics::status;
use crate::fatal;
use crate::files::{self, Key};
use crate::system::sync::lock;
use crate::value::Reader;
use foldhash::HashMap;
use std::collections::VecDeque;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex};

/// The most files of records that stay open.
const MOST_OPEN: usize = 64;

#[derive(Default)]
pub(super) struct Past {
    /// They are in the order of their runs.
    pub entries: Vec<Entry>,
    /// By each item's key, the index of the entry that counts for it.
    latest: HashMap<Key, usize>,
    /// By the key of an item with files and the number of a run, how that run has reused the item.
    reused: HashMap<(Key, u64), RecordKind>,
}

/// What an earlier run recorded of an item, or of statements.
pub(crate) struct Entry {
    pub(super) key: Key,
    pub(super) kind: RecordKind,
    pub(super) run: u64,
    /// The last run that has made or reused it.
    pub(super) last_run: u64,
    file: Arc<Path>,
    content: Range<u64>,
    /// Whether this run has reused it.
    pub(super) is_reused: AtomicBool,
}

impl Past {
    /// Rank 0 hands out the items that move, so it reads every rank's files. The others in a group read their own.
    pub fn load(folder: &Path, this_run: u64, group: &str, rank: usize) -> io::Result<Self> {
        let paths: Vec<_> = match rank {
            0 => folder::files(folder)?
                .into_iter()
                .filter(|file| file.0 < this_run && file.1 == group)
                .map(|file| (file.0, file.2))
                .collect(),
            _ if group.is_empty() => Vec::new(),
            _ => (1..this_run)
                .map(|run| (run, folder::file_of(folder, run, group, rank)))
                .filter(|file| file.1.exists())
                .collect(),
        };
        let mut past = Self::default();
        for (run, path) in paths {
            let file = Arc::<Path>::from(path);
            let torn = file::scan(File::open(&file)?, |key, kind, content| {
                past.add(Entry {
                    key,
                    kind,
                    run,
                    last_run: run,
                    file: file.clone(),
                    content,
                    is_reused: false.into(),
                });
            })?;
            if torn > 0 {
                let path = file.display();
                status::warn(format_args!(
                    "the last {torn} bytes of `{path}` are no whole record, and are ignored"
                ));
            }
        }
        Ok(past)
    }

    fn add(&mut self, entry: Entry) {
        let next = self.entries.len();
        let known = self.latest.get(&entry.key).map(|&index| &mut self.entries[index]);
        match (entry.kind, known) {
            (RecordKind::Reused | RecordKind::ReusedOnTrust, known) => {
                if let Some(known) = known {
                    known.last_run = entry.run;
                }
                self.reused.insert((entry.key, entry.run), entry.kind);
                return;
            }
            (RecordKind::Statements, _) => {}
            // Another rank of the item may have ended the job after the item's record was written.
            (RecordKind::Fatal, Some(known)) if known.is_finished() && known.run == entry.run => {
                return;
            }
            _ => drop(self.latest.insert(entry.key, next)),
        }
        self.entries.push(entry);
    }

    pub fn find(&self, key: Key) -> Option<&Entry> {
        self.latest.get(&key).map(|&index| &self.entries[index])
    }

    /// The entry that counts for each item, in the order of their records.
    pub fn latest(&self) -> impl Iterator<Item = &Entry> {
        let is_latest =
            |entry: &&Entry| self.find(entry.key).is_some_and(|found| std::ptr::eq(found, *entry));
        self.entries.iter().filter(is_latest)
    }

    /// Whether `run` has made or reused `entry`.
    pub fn is_part_of(&self, entry: &Entry, run: u64) -> bool {
        entry.run == run || (entry.run < run && self.reused.contains_key(&(entry.key, run)))
    }

    /// Whether `run` has reused `entry` though its files were no longer as the item had left them.
    pub fn has_trusted(&self, entry: &Entry, run: u64) -> bool {
        entry.run < run && self.reused.get(&(entry.key, run)) == Some(&RecordKind::ReusedOnTrust)
    }
}

impl Entry {
    /// Whether the item has finished. If not, it has ended its run, and the content says how.
    pub fn is_finished(&self) -> bool {
        self.kind != RecordKind::Fatal
    }

    /// All of its content but the footprint.
    pub fn read(&self) -> Content {
        let content = self.whole();
        let footprint =
            self.kind.has_footprint().then(|| Reader::new(&content, None).take::<u64>());
        content.without_first(footprint.map_or(0, |length| size_of::<u64>() + length as usize))
    }

    pub(super) fn footprint(&self) -> Option<Footprint> {
        let content = self.kind.has_footprint().then(|| self.whole())?;
        Some(Reader::new(&content[size_of::<u64>()..], None).take())
    }

    fn whole(&self) -> Content {
        let content = open(&self.file).and_then(|file| Content::read(&file, self.content.clone()));
        content.unwrap_or_else(|error| self.give_up(error))
    }

    fn give_up(&self, error: io::Error) -> ! {
        fatal::die(format_args!("cannot read the journal `{}`: {error}", self.file.display()))
    }
}

/// The files that were read last stay open, since opening one costs more than reading a record.
fn open(path: &Arc<Path>) -> io::Result<Arc<File>> {
    static OPEN: Mutex<VecDeque<(Arc<Path>, Arc<File>)>> = Mutex::new(VecDeque::new());
    let mut open = lock(&OPEN);
    if let Some((_, file)) = open.iter().find(|(known, _)| Arc::ptr_eq(known, path)) {
        return Ok(file.clone());
    }
    let file = Arc::new(files::unwatched(|| File::open(path))?);
    open.truncate(MOST_OPEN - 1);
    open.push_front((path.clone(), file.clone()));
    Ok(file)
}
