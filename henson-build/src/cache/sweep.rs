//! Keeps the cache from growing without bound.

use super::files::listing;
use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::Duration;

/// The folders of entries. Nothing else in the cache's folder is ever removed.
pub const KINDS: [&str; 11] = [
    "alone", "builds", "crates", "fortran", "glue", "mpi", "own", "run", "runtime", "target",
    "wrappers",
];

const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const LIFETIME: Duration = DAY.saturating_mul(30);
/// The size in bytes beyond which entries are removed, unless they were used within a day.
const CAPACITY: u64 = 4 << 30;

/// Sweeps once a day, if no other build holds the cache's `lock`.
pub fn if_due(root: &Path, lock: &File) {
    let stamp = root.join("swept");
    let is_due = age(&stamp).is_none_or(|age| age > DAY);
    if is_due && !matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        sweep(root, CAPACITY);
        let _ = fs::write(stamp, "\n");
    }
}

fn sweep(root: &Path, capacity: u64) {
    let mut entries: Vec<_> = KINDS.iter().flat_map(|kind| entries(root, kind)).collect();
    entries.sort_by_cached_key(|entry| age(entry));
    let mut total = 0;
    for entry in entries {
        total += size(&entry);
        if age(&entry).is_some_and(|age| age > LIFETIME || (age > DAY && total > capacity)) {
            remove(&entry);
            // Cargo keeps what it built from every runtime, and gives no way to remove a part.
            if entry.starts_with(root.join("runtime")) {
                for target in self::entries(root, "target") {
                    remove(&target);
                }
            }
        }
    }
}

fn entries(root: &Path, kind: &str) -> impl Iterator<Item = PathBuf> + use<> {
    listing(&root.join(kind)).filter(|path| {
        let name = path.file_stem().unwrap_or_default().as_encoded_bytes();
        name.len() == 16 && name.iter().all(u8::is_ascii_hexdigit)
    })
}

/// Renames the entry before it deletes it, so that an interruption leaves no partial entry.
fn remove(entry: &Path) {
    let aside = entry.with_extension("old");
    let _ = fs::rename(entry, &aside);
    let _ = fs::remove_dir_all(aside);
}

fn age(path: &Path) -> Option<Duration> {
    Some(path.metadata().ok()?.modified().ok()?.elapsed().unwrap_or_default())
}

fn size(path: &Path) -> u64 {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => listing(path).map(|path| size(&path)).sum(),
        found => found.map_or(0, |file| file.blocks() * 512),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn old_entries_go_then_the_least_used_and_nothing_that_is_not_ours() {
        let root = tempfile::tempdir().unwrap();
        let folders = [
            ("builds/000000000000000a", 0),
            ("builds/000000000000000b", 2),
            ("own/000000000000000c", 3),
            ("run/000000000000000d", 31),
            ("builds/thesis", 900),
        ]
        .map(|(name, days)| {
            let folder = root.path().join(name);
            crate::cache::write(&folder.join("file"), vec![1; 1 << 20]).unwrap();
            let used = std::time::SystemTime::now() - DAY * days;
            File::open(&folder).unwrap().set_modified(used).unwrap();
            folder
        });
        let after = |capacity| {
            sweep(root.path(), capacity);
            folders.each_ref().map(|folder| folder.exists())
        };
        assert_eq!(after(CAPACITY), [true, true, true, false, true]);
        assert_eq!(after(5 << 19), [true, true, false, false, true]);
        assert_eq!(after(0), [true, false, false, false, true]);
    }
}
