//! For each file, the records that have changed or used it. This index is made only once a file differs.

use super::footprint::FileState;
use super::past::{Entry, Past};
use crate::files::{Access, Key};
use foldhash::HashMap;
use std::collections::BTreeMap;
use std::ops::Bound;
use std::path::{Path, PathBuf};

/// It has only the files that some recorded work has changed.
pub(super) struct History<'a>(BTreeMap<PathBuf, FileHistory<'a>>);

pub(super) struct FileHistory<'a> {
    pub last: FileChange<'a>,
    /// By the key of their fan: the records that may depend on its content, each with its time.
    pub readers: HashMap<Key, Vec<(i64, &'a Entry)>>,
    /// By the key of their fan: the keys of the items that have changed it.
    writers: HashMap<Key, Vec<Key>>,
}

pub(super) struct FileChange<'a> {
    /// When the work that made it ended.
    pub time: i64,
    pub entry: &'a Entry,
    /// How that work left the file.
    pub left: FileState,
}

impl<'a> History<'a> {
    pub fn of(past: &'a Past) -> Self {
        let mut files = BTreeMap::<PathBuf, FileHistory>::new();
        let mut readers = HashMap::<PathBuf, HashMap<Key, Vec<_>>>::default();
        for entry in &past.entries {
            let Some(footprint) = entry.footprint() else { continue };
            let time = footprint.time;
            for state in footprint.files {
                if matches!(state.access, Access::Read | Access::Update) {
                    let by_fan = readers.entry(state.path.clone()).or_default();
                    by_fan.entry(footprint.fan).or_default().push((time, entry));
                }
                if state.is_change() {
                    let change = || FileChange { time, entry, left: state.clone() };
                    let file = files.entry(state.path.clone()).or_insert_with(|| FileHistory {
                        last: change(),
                        readers: HashMap::default(),
                        writers: HashMap::default(),
                    });
                    file.writers.entry(footprint.fan).or_default().push(entry.key);
                    if (file.last.entry.run, file.last.time) <= (entry.run, time) {
                        file.last = change();
                    }
                }
            }
        }
        for (path, file) in &mut files {
            file.readers = readers.remove(path).unwrap_or_default();
        }
        Self(files)
    }

    pub fn get(&self, path: &Path) -> Option<&FileHistory<'a>> {
        self.0.get(path)
    }

    /// The last change to the file at `path`, or to each file under that folder.
    pub fn changes_under(&self, path: &Path) -> impl Iterator<Item = &FileChange<'a>> {
        let rest = self.0.range::<Path, _>((Bound::Included(path), Bound::Unbounded));
        rest.take_while(move |(file, _)| file.starts_with(path)).map(|(_, file)| &file.last)
    }
}

impl FileHistory<'_> {
    /// Whether several items of `fan` have written to it.
    pub fn is_shared_in(&self, fan: Key) -> bool {
        self.writers.get(&fan).is_some_and(|keys| keys.iter().any(|key| *key != keys[0]))
    }
}
