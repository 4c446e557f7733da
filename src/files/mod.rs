//! Which files the running items and statements use, while there is a journal.

mod calls;
mod children;
pub(crate) mod command;
#[cfg(feature = "python")]
mod lasting;
mod libraries;
pub(crate) mod logs;
mod paths;
mod uses;
mod watches;
mod whole;

#[cfg(feature = "python")]
pub(crate) use lasting::{adopt_lasting, lasting};
pub(crate) use paths::{absolute, in_journal, is_job_output, is_slurm_output, relative};
pub(crate) use uses::{Access, Stamp, Use, Uses, changed, nanoseconds};
pub(crate) use watches::{Key, adopt, current_key, is_watching, unwatched};
pub(crate) use whole::{Unfinished, close, create_whole};

use std::fs::{self, DirEntry};
use std::path::Path;

/// Begins to watch all files but the job's own: its executable and output, its `journal` and its `trace`.
pub(crate) fn start(journal: &Path, trace: Option<&Path>) {
    paths::start(journal, trace);
    children::start();
    watches::start();
}

/// Calls `run`, and returns the files that it has used. `key` is that of the item which it is part of.
/// Checks that cost a system call are made only if its code `is_global`.
pub(crate) fn collect<T>(key: Option<Key>, is_global: bool, run: impl FnOnce() -> T) -> (T, Uses) {
    if !is_watching() {
        return (run(), Uses::NONE);
    }
    watches::watch(key, || {
        let result = run();
        if is_global {
            libraries::note_loaded();
            children::note_unwrapped();
        }
        children::note_uses(watches::current_owner());
        result
    })
}

/// What is in `folder`, or nothing if it cannot be listed. No item is taken to have listed it.
pub(crate) fn entries(folder: &Path) -> impl Iterator<Item = DirEntry> + use<> {
    unwatched(|| fs::read_dir(folder)).into_iter().flatten().flatten()
}

/// What statements outside items have used since the last call.
pub(crate) fn take_outside() -> Uses {
    children::note_unwrapped();
    children::note_uses(None);
    watches::take_outside()
}
