//! Small helpers for the files and folders in the cache.

use henson_project::error::{Context, Result};
use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

/// A hash of `key` for naming files in the cache. It may differ between builds of Henson.
pub fn digest(key: impl Hash) -> String {
    let mut hasher = DefaultHasher::new();
    key.hash(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// A digest of what `files` hold, which is the same on any machine.
pub fn contents<'a>(files: impl IntoIterator<Item = &'a PathBuf>) -> Result<u64> {
    let mut digest = xxhash_rust::xxh3::Xxh3::new();
    for file in files {
        digest.update(&fs::read(file).cannot("read", file)?);
    }
    Ok(digest.digest())
}

/// Creates the folder `path` if it is missing, and returns it.
pub fn folder(path: PathBuf) -> Result<PathBuf> {
    fs::create_dir_all(&path).cannot("create", &path).map(|()| path)
}

/// Writes a file, unless it already holds `content`: what was made from it then stays valid.
pub fn write(path: &Path, content: impl AsRef<[u8]>) -> Result<()> {
    if fs::read(path).is_ok_and(|old| old == content.as_ref()) {
        return Ok(());
    }
    folder(path.parent().unwrap_or(path).into())?;
    fs::write(path, content).cannot("write", path)
}

/// As [`write()`], for a file that can be run.
pub fn write_script(path: &Path, text: impl AsRef<[u8]>) -> Result<()> {
    write(path, text)?;
    fs::set_permissions(path, fs::Permissions::from_mode(0o700)).cannot("write", path)
}

/// The entries of `folder`, or none if it cannot be read.
pub fn listing(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Removes the subfolders of `parent` that are not to be `kept`.
pub fn prune(parent: &Path, kept: impl Fn(&Path) -> bool) {
    for other in listing(parent).filter(|path| !kept(path) && path.is_dir()) {
        let _ = fs::remove_dir_all(other);
    }
}

/// The one subfolder of `parent` for `key`. Those for other keys are removed.
pub fn current(parent: &Path, key: impl Hash) -> Result<PathBuf> {
    let wanted = parent.join(digest(key));
    prune(parent, |path| path == wanted);
    folder(wanted)
}
