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

/// Some files as they once were.
#[derive(Default, Serialize, Deserialize)]
pub struct Stamps {
    files: Vec<(PathBuf, u64)>,
    /// By folder, the names of those that were not there, with `/` between them.
    absent: BTreeMap<PathBuf, String>,
}

impl Stamps {
    /// The files as they are. One that `is_in_doubt` counts as changed already.
    pub fn of(
        paths: impl IntoIterator<Item = PathBuf>,
        is_in_doubt: impl Fn(&Path) -> bool,
    ) -> Self {
        let mut stamps = Self::default();
        let mut seen = HashSet::new();
        for path in paths.into_iter().filter(|path| seen.insert(path.as_os_str().to_owned())) {
            match (fingerprint(&path), path.parent().zip(path.file_name())) {
                (0, Some((folder, name))) => {
                    let names = stamps.absent.entry(folder.into()).or_default();
                    names.extend([&*name.to_string_lossy(), "/"]);
                }
                (stamp, _) if is_in_doubt(&path) => stamps.files.push((path, !stamp)),
                (stamp, _) => stamps.files.push((path, stamp)),
            }
        }
        stamps
    }

    /// Whether none has changed, gone or appeared.
    pub fn hold(&self) -> bool {
        self.files.iter().all(|(path, before)| recent_fingerprint(path) == *before)
            && self.absent.iter().all(|(folder, names)| lacks(folder, names))
    }

    /// Those that were there.
    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.files.iter().map(|(path, _)| path)
    }

    /// Those too that were not.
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

/// What changes when a file does, even to an older one. 0 if it is missing.
pub fn fingerprint(path: &Path) -> u64 {
    let Ok(file) = fs::metadata(path) else { return 0 };
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    let words = times.map(i64::cast_unsigned).into_iter().chain([file.len(), file.ino()]);
    xxh3_64(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

/// The same, but that of a system's header may be a second old: every source of a program asks for it.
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

/// Changes with the build of Henson itself, and so with the form of what it keeps.
pub fn this_program() -> u64 {
    std::env::current_exe().map_or(0, |path| fingerprint(&path))
}
