//! The rule by which a file is made again: a record beside it names all that it was made from.

use super::files::{digest, write};
use super::stamps::Stamps;
use henson_project::error::{Context, Error, Result};
use henson_project::sources;
use serde::Serialize;
use serde::de::DeserializeOwned;
use std::collections::BTreeSet;
use std::fs;
use std::hash::Hash;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// Whether `path` may have changed since `start`.
pub fn changed_since(path: &Path, start: SystemTime) -> bool {
    let Ok(file) = fs::metadata(path) else { return false };
    let changed = UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32);
    // Lustre keeps whole seconds, so allow one more. A file that has a record was made by Henson,
    // and needs no such margin since nobody edits it.
    let is_coarse = file.ctime_nsec() == 0 && !record_of(path).exists();
    changed + Duration::from_secs(is_coarse.into()) >= start && changed < SystemTime::now()
}

fn record_of(output: &Path) -> PathBuf {
    output.with_added_extension("made")
}

/// Calls `build`, unless `output` was made with this `key` and no file that it read has changed.
/// `build` returns those files, and any that it would have read if they existed.
/// A build that is interrupted leaves no record, so is never trusted.
pub fn make(
    output: &Path,
    key: impl Hash,
    build: impl FnOnce() -> Result<Vec<PathBuf>>,
) -> Result<()> {
    make_with_record(output, &record_of(output), key, build)
}

/// As [`make`], for an `output` that is not in the cache.
pub fn make_with_record(
    output: &Path,
    record: &Path,
    key: impl Hash,
    build: impl FnOnce() -> Result<Vec<PathBuf>>,
) -> Result<()> {
    let key = digest(key);
    if load::<(String, Stamps)>(record)
        .is_some_and(|known| known.0 == key && known.1.are_unchanged())
    {
        return Ok(());
    }
    let _ = fs::remove_file(record);
    let start = SystemTime::now();
    let files = build()?.into_iter().chain([output.into()]);
    store(record, &(key, Stamps::of(files, |path| path != output && changed_since(path, start))))
}

/// As [`make`], for a value that is kept as JSON.
pub fn remember<T: Serialize + DeserializeOwned>(
    output: &Path,
    key: impl Hash,
    build: impl FnOnce() -> Result<(T, Vec<PathBuf>)>,
) -> Result<T> {
    make(output, key, || {
        let (value, inputs) = build()?;
        store(output, &value).map(|()| inputs)
    })?;
    load(output).ok_or_else(|| {
        let _ = fs::remove_file(output);
        Error::new(format!("{} is damaged", output.display())).help("build again")
    })
}

pub fn load<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

pub fn store(path: &Path, value: &impl Serialize) -> Result<()> {
    write(path, serde_json::to_vec(value).map_err(Into::into).cannot("write", path)?)
}

/// Every file that `output` was made from, or would have been if it existed.
pub fn inputs_of(output: &Path) -> BTreeSet<PathBuf> {
    let record = load::<(String, Stamps)>(&record_of(output));
    record.iter().flat_map(|(_, stamps)| stamps.all_paths()).collect()
}

/// Every file that something below `folder` was made from, or would have been if it existed.
pub fn all_inputs(folder: &Path) -> BTreeSet<PathBuf> {
    let records = sources::below(folder, "**/*.made");
    let stamps = records.filter_map(|record| load::<(String, Stamps)>(&record));
    stamps.flat_map(|(_, stamps)| stamps.all_paths().collect::<Vec<_>>()).collect()
}

/// The prerequisites in a file of make rules, whose paths start at `base`.
pub fn prerequisites(rules: &Path, base: &Path) -> Vec<PathBuf> {
    let text = String::from_utf8_lossy(&fs::read(rules).unwrap_or_default())
        .replace("\\\n", " ")
        .replace("\\ ", "\0")
        .replace("\\#", "#")
        .replace("$$", "$");
    let lists = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| Some(line.split_once(": ")?.1));
    let names = lists.flat_map(|list| list.split(' ')).filter(|name| !name.is_empty());
    // Make's syntax cannot hold every file name. A garbled name is replaced by the rules file,
    // which has just changed, so the output is made again next time.
    let found = |path: PathBuf| if path.exists() { path } else { rules.into() };
    names.map(|name| found(base.join(name.replace('\0', " ")))).collect()
}
