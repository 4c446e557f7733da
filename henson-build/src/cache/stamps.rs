//! Tells whether files have changed.

use serde::{Deserialize, Serialize};
use std::cell::RefCell;
use std::collections::HashMap;
use std::ffi::OsString;
use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// Some files as they once were.
#[derive(Default, Serialize, Deserialize)]
pub struct Stamps(Vec<(PathBuf, u64)>);

impl Stamps {
    /// The files as they are. One that `is_in_doubt` counts as changed already.
    pub fn of(
        paths: impl IntoIterator<Item = PathBuf>,
        is_in_doubt: impl Fn(&Path) -> bool,
    ) -> Self {
        let stamp = |path: PathBuf| {
            let stamp = fingerprint(&path);
            let stamp = if is_in_doubt(&path) { !stamp } else { stamp };
            (path, stamp)
        };
        Self(paths.into_iter().map(stamp).collect())
    }

    /// Whether none has changed.
    pub fn hold(&self) -> bool {
        self.0.iter().all(|(path, before)| recent_fingerprint(path) == *before)
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().map(|(path, _)| path)
    }
}

/// What changes when a file does, even to an older one. 0 if it is missing.
pub fn fingerprint(path: &Path) -> u64 {
    let Ok(file) = fs::metadata(path) else { return 0 };
    let times = [file.mtime(), file.mtime_nsec(), file.ctime(), file.ctime_nsec()];
    let words = times.map(i64::cast_unsigned).into_iter().chain([file.len(), file.ino()]);
    xxhash_rust::xxh3::xxh3_64(&words.flat_map(u64::to_le_bytes).collect::<Vec<_>>())
}

/// The same, but that of a system's header may be a second old: every source of a program asks for it.
fn recent_fingerprint(path: &Path) -> u64 {
    thread_local! {
        static KNOWN: RefCell<(Instant, HashMap<OsString, u64>)> = RefCell::new((Instant::now(), HashMap::new()));
    }
    let name = path.as_os_str();
    if !name.as_encoded_bytes().starts_with(b"/usr/")
        || !path.to_string_lossy().contains("/include/")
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
