//! The user's cache, and the rule by which a file in it is made again.

use henson_project::error::{Context, Error, Result};
use henson_project::sources;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{self, Path, PathBuf};
use std::time::{Duration, SystemTime, UNIX_EPOCH};

/// `$HENSON_CACHE`, or `henson` in the user's cache folder.
pub fn root() -> Result<PathBuf> {
    let variable =
        |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let shared =
        || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let root = variable("HENSON_CACHE").or_else(|| Some(shared()?.join("henson")));
    let root = root.ok_or_else(|| {
        Error::new("there is no home folder to keep builds in")
            .help("set HENSON_CACHE to a folder of your own")
    })?;
    fs::DirBuilder::new()
        .recursive(true)
        .mode(0o700)
        .create(&root)
        .cannot("create", &root)
        .map_err(|error| error.help("set HENSON_CACHE to a folder of your own"))?;
    path::absolute(&root).cannot("find", &root)
}

pub fn digest(key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

pub fn folder(path: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&path).cannot("create", &path).map(|()| path)
}

/// Waits for sole use of `folder`, which lasts until the result is dropped.
pub fn lock(folder: &Path) -> Result<File> {
    let path = self::folder(folder.into())?.join("lock");
    let file = File::create(&path).cannot("create", &path)?;
    // Some cluster file systems have no locks, and builds there must still work.
    let _ = file.lock();
    Ok(file)
}

/// What changes when a file does. Empty if it is missing.
pub fn fingerprint(path: &Path) -> String {
    let describe = |file: fs::Metadata| {
        format!(
            "{}.{}:{}.{}:{}",
            file.mtime(),
            file.mtime_nsec(),
            file.ctime(),
            file.ctime_nsec(),
            file.len()
        )
    };
    fs::metadata(path).map(describe).unwrap_or_default()
}

/// Calls `build`, unless `output` was made with this `key` and no file that it read has changed.
/// `build` returns those files. A build that is interrupted leaves no record, so is never trusted.
pub fn make(
    output: &Path,
    key: impl Hash,
    build: impl FnOnce() -> Result<Vec<PathBuf>>,
) -> Result<()> {
    let (record, key) = (output.with_added_extension("made"), digest(key));
    let known: Option<(String, Vec<(PathBuf, String)>)> =
        fs::read(&record).ok().and_then(|bytes| serde_json::from_slice(&bytes).ok());
    if known.is_some_and(|(made_with, files)| {
        made_with == key && files.iter().all(|(path, before)| fingerprint(path) == *before)
    }) {
        return Ok(());
    }
    let _ = fs::remove_file(&record);
    let start = SystemTime::now();
    let inputs = build()?;
    let changed_meanwhile = |path: &PathBuf| {
        let changed = |file: fs::Metadata| {
            UNIX_EPOCH + Duration::new(file.ctime() as u64, file.ctime_nsec() as u32)
        };
        fs::metadata(path).is_ok_and(|file| (start..SystemTime::now()).contains(&changed(file)))
    };
    if inputs.iter().any(changed_meanwhile) {
        return Ok(());
    }
    let files: Vec<_> = inputs
        .into_iter()
        .chain([output.into()])
        .map(|path| (path.clone(), fingerprint(&path)))
        .collect();
    serde_json::to_vec(&(key, files))
        .map_or(Ok(()), |bytes| fs::write(&record, bytes).cannot("write", &record))
}

/// As [`make`], for a value that is kept as JSON.
pub fn remember<T>(
    output: &Path,
    key: impl Hash,
    build: impl FnOnce() -> Result<(T, Vec<PathBuf>)>,
) -> Result<T>
where
    T: serde::Serialize + serde::de::DeserializeOwned,
{
    let unreadable = |error| Error::new(format!("cannot keep {}: {error}", output.display()));
    make(output, key, || {
        let (value, inputs) = build()?;
        write(output, serde_json::to_vec(&value).map_err(unreadable)?).map(|()| inputs)
    })?;
    serde_json::from_slice(&fs::read(output).cannot("read", output)?).map_err(unreadable)
}

/// Writes a file, unless it already holds `content`: what was made from it then stays valid.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    folder(path.parent().unwrap_or(path).into())?;
    fs::write(path, content).cannot("write", path)
}

/// The prerequisites in a file of make rules.
pub fn prerequisites(rules: &Path, base: &Path) -> Vec<PathBuf> {
    let text = fs::read_to_string(rules)
        .unwrap_or_default()
        .replace("\\\n", " ")
        .replace("\\ ", "\0")
        .replace("\\#", "#")
        .replace("$$", "$");
    let lists = text
        .lines()
        .filter(|line| !line.starts_with('#'))
        .filter_map(|line| Some(line.split_once(": ")?.1));
    lists.flat_map(str::split_whitespace).map(|name| base.join(name.replace('\0', " "))).collect()
}

/// The same for all such files in `folder`.
pub fn all_prerequisites(folder: &Path, base: &Path) -> std::collections::BTreeSet<PathBuf> {
    sources::below(folder, "**/*.d").flat_map(|rules| prerequisites(&rules, base)).collect()
}

/// The one subfolder of `parent` for `key`. Those for other keys are removed.
pub fn current(parent: &Path, key: impl Hash) -> Result<PathBuf> {
    let own = parent.join(digest(key));
    for other in parent
        .read_dir()
        .cannot("read", parent)?
        .flatten()
        .map(|entry| entry.path())
        .filter(|path| *path != own && path.is_dir())
    {
        fs::remove_dir_all(&other).cannot("remove", &other)?;
    }
    folder(own)
}

/// A digest of what `files` hold, which is the same on any machine.
pub fn contents<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<u64> {
    let mut digest = xxhash_rust::xxh3::Xxh3::new();
    for file in files {
        digest.update(&fs::read(file).cannot("read", file)?);
    }
    Ok(digest.digest())
}
