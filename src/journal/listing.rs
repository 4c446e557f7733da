//! The names in a folder that an item has listed. A record holds only a digest of them.

use crate::files::{self, changed, nanoseconds};
use std::ffi::OsStr;
use std::fs::{self, DirEntry};
use std::path::Path;

/// What is in `folder`, but for what Python and Slurm put there by themselves.
pub(super) fn entries(folder: &Path) -> Vec<DirEntry> {
    let counts = |entry: &DirEntry| {
        let name = entry.file_name();
        name != "__pycache__" && !files::is_slurm_output(&name)
    };
    files::entries(folder).filter(counts).collect()
}

/// A digest that does not depend on the order of `names`.
pub(super) fn digest(names: impl Iterator<Item = impl AsRef<OsStr>>) -> u128 {
    let digests = names.map(|name| xxhash_rust::xxh3::xxh3_128(name.as_ref().as_encoded_bytes()));
    digests.fold(0, u128::wrapping_add)
}

/// The digest of the names that `folder` has had since `time`.
pub(super) fn digest_as_of(folder: &Path, time: i64) -> u128 {
    let has_changed = fs::metadata(folder).is_ok_and(|folder| changed(&folder) > time);
    let entries = entries(folder);
    let old = entries.iter().filter(|entry| !has_changed || !may_be_newer(entry, time));
    digest(old.map(DirEntry::file_name))
}

/// Whether `entry` may have been created or moved into its folder after `time`.
pub(super) fn may_be_newer(entry: &DirEntry, time: i64) -> bool {
    let Ok(file) = entry.metadata() else { return true };
    // A write sets both the date and the time of change, and a move sets only the second.
    let was_written = files::Stamp::from(&file).modified == changed(&file);
    let is_old = file.created().is_ok_and(|created| nanoseconds(created) <= time);
    changed(&file) > time && !(is_old && was_written)
}
