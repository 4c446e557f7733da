//! For each file, the records that have changed or used it. It is made only once a file differs.

use super::file::Key;
use super::footprint::Mark;
use super::past::{Entry, Past};
use crate::files::Access;
use foldhash::HashMap;
use std::path::PathBuf;

pub(super) struct History<'a>(pub HashMap<PathBuf, Story<'a>>);

#[derive(Default)]
pub(super) struct Story<'a> {
    /// The last change, with its time.
    pub last: Option<(i64, &'a Entry, Mark)>,
    /// By fan: what may have depended on its content, with the time.
    pub readers: HashMap<Key, Vec<(i64, &'a Entry)>>,
    /// By fan: what has changed it.
    pub writers: HashMap<Key, Vec<&'a Entry>>,
}

impl<'a> History<'a> {
    pub fn of(past: &'a Past) -> Self {
        let mut stories = HashMap::<PathBuf, Story>::default();
        for entry in &past.entries {
            let Some(footprint) = entry.footprint() else { continue };
            let (fan, time) = (footprint.fan, footprint.time);
            for mark in footprint.files {
                let story = stories.entry(mark.path.clone()).or_default();
                if matches!(mark.access, Access::Read | Access::Update) {
                    story.readers.entry(fan).or_default().push((time, entry));
                }
                if mark.is_change() {
                    story.writers.entry(fan).or_default().push(entry);
                    if story
                        .last
                        .as_ref()
                        .is_none_or(|last| (last.1.run, last.0) <= (entry.run, time))
                    {
                        story.last = Some((time, entry, mark));
                    }
                }
            }
        }
        stories.retain(|_, story| story.last.is_some());
        Self(stories)
    }
}

impl Story<'_> {
    /// Whether several items of `fan` have written to it.
    pub fn is_shared_in(&self, fan: Key) -> bool {
        self.writers.get(&fan).is_some_and(|all| all.iter().any(|one| one.key != all[0].key))
    }
}
