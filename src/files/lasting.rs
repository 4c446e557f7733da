//! Files that are read once in a process and that later work depends on, as a Python module is.

use super::uses::{Access, Use};
use super::watches;
use crate::system::sync::lock;
use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;

static READ: Mutex<BTreeMap<PathBuf, Use>> = Mutex::new(BTreeMap::new());

/// Calls `load`, and remembers the files that it reads.
pub(crate) fn lasting<T>(load: impl FnOnce() -> T) -> T {
    if !watches::is_watching() {
        return load();
    }
    let (result, uses) = watches::watch(None, load);
    lock(&READ).extend(uses.into_iter().filter(|(_, used)| used.access == Access::Read));
    result
}

/// Counts all those files as read by the work that this thread is doing.
pub(crate) fn adopt_lasting() {
    for (path, used) in lock(&READ).iter() {
        watches::add(watches::current_owner(), path.clone(), *used);
    }
}
