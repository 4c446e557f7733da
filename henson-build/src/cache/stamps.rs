//! Tells whether files have changed.

use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The fingerprints that some files had at one time.
#[derive(Default, Serialize, Deserialize)]
pub struct Stamps {
    files: Vec<(PathBuf, u64)>,
    /// The names of the files that did not exist, by folder, each followed by a `/`.
    absent: BTreeMap<PathBuf, String>,
}

impl Stamps {
    /// Takes the fingerprints now. A file that `may_have_changed` while it was read gets a wrong
    /// one, so that it counts as changed.
    pub fn of(
        paths: impl IntoIterator<Item = PathBuf>,
        may_have_changed: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut stamps = Self::default();
        let mut seen = HashSet::new();
        for path in paths.into_iter().filter(|path| seen.insert(path.as_os_str().to_owned())) {
            match (fingerprint(&path), path.parent().zip(path.file_name())) {
                (0, Some((folder, name))) => {
                    let names = stamps.absent.entry(folder.into()).or_default();
                    names.extend([&*name.to_string_lossy(), "/"]);
                }
                (stamp, _) if may_have_changed(&path) => stamps.files.push((path, !stamp)),
                (stamp, _) => stamps.files.push((path, stamp)),
            }
        }
        stamps
    }

    /// Whether no file has changed, gone or appeared.
    pub fn are_unchanged(&self) -> bool {
        self.files.iter().all(|(path, before)| recent_fingerprint(path) == *before)
            && self.absent.iter().all(|(folder, names)| lacks(folder, names))
    }

    /// The files that existed.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|(path, _)| path)
    }

    /// All the files, whether they existed or not.
    pub fn all_paths(&self) -> impl Iterator<Item = PathBuf> {
        let absent = self
            .absent
            .iter()
            .flat_map(|(folder, names)| names.split_terminator('/').map(|name| folder.join(name)));
        self.paths().cloned().chain(absent)
    }
}

/// Whether `folder` has none of `names`. All sources of a program ask for much the same ones, so an
/// answer is kept for as long as the folder is unchanged.
fn lacks(folder: &Path, names: &str) -> bool {
    thread_local!(static MISSING: RefCell<HashSet<u64>> = RefCell::default());
    let stamp = recent_fingerprint(folder);
    let is_missing = |name: &str| {
        let key = xxh3_64_with_seed(name.as_bytes(), stamp);
        MISSING.with_borrow_mut(|missing| {
            missing.contains(&key) || (!folder.join(name).exists() && missing.insert(key))
        })
    };
    stamp == 0 || names.split_terminator('/').all(is_missing)
}

/// A hash of the file's metadata, which changes even when an older file takes its place. It is 0
/// for a missing file.
pub fn fingerprint(path: &Path) -> u64 {
    let Ok(file) = fs::metadata(path) else { return 0 };
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    let words = times.map(i64::cast_unsigned).into_iter().chain([file.len(), file.ino()]);
    xxh3_64(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

/// As [`fingerprint`], but the answer for a system header may be a second old, since every source
/// of a program asks for it.
fn recent_fingerprint(path: &Path) -> u64 {
    thread_local! {
        static KNOWN: RefCell<(Instant, HashMap<OsString, u64>)> = RefCell::new((Instant::now(), HashMap::new()));
    }
    let name = path.as_os_str();
    if !name.as_encoded_bytes().starts_with(b"/usr/")
        || !path.to_string_lossy().contains("/include")
    {
        return fingerprint(path);
    }
    KNOWN.with_borrow_mut(|(since, known)| {
        if since.elapsed() > Duration::from_secs(1) {
            (*since, *known) = (Instant::now(), HashMap::new());
        }
        known
            .get(name)
            .copied()
            .unwrap_or_else(|| *known.entry(name.into()).or_insert(fingerprint(path)))
    })
}

/// The fingerprint of the running executable. It is in the keys of records whose format may change
/// with Henson.
pub fn henson_fingerprint() -> u64 {
    std::env::current_exe().map_or(0, |path| fingerprint(&path))
}
