//! The user's cache: where it is, who may use it when, and when a file in it is made again.

mod files;
mod lock;
mod record;
mod stamps;
mod sweep;

pub use files::*;
pub use lock::*;
pub use record::*;
pub use stamps::*;

use henson_project::error::{Context, Error, Result};
use std::fs::{self, File};
use std::hash::Hash;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// An open cache. No other build sweeps it until this is dropped.
pub struct Cache {
    pub root: PathBuf,
    _in_use: Lock,
}

impl Cache {
    /// `$HENSON_CACHE`, or `henson` in the user's cache folder.
    pub fn of_user() -> Result<Self> {
        let variable =
            |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
        let shared =
            || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let root = variable("HENSON_CACHE").or_else(|| Some(shared()?.join("henson")));
        root.ok_or_else(|| Error::new("there is no home folder to keep builds in"))
            .and_then(|root| private_folder(&root))
            .and_then(Self::at)
            .map_err(|error| error.help("set HENSON_CACHE to a folder of your own"))
    }

    pub fn at(root: PathBuf) -> Result<Self> {
        let lock = Lock::open(&root)?;
        sweep::if_due(&root, &lock.0);
        let _ = lock.0.lock_shared();
        Ok(Self { root, _in_use: lock })
    }

    /// The folder for `key` among the entries of one `kind`. The sweep counts it as used now.
    pub fn entry(&self, kind: &str, key: impl Hash) -> Result<PathBuf> {
        debug_assert!(sweep::KINDS.contains(&kind));
        let path = folder(self.root.join(kind).join(digest(key)))?;
        let _ = File::open(&path).and_then(|folder| folder.set_modified(SystemTime::now()));
        Ok(path)
    }
}

/// Creates the folder, and checks that only this user can write to it. Whoever can write in the
/// cache decides what the next executable does.
fn private_folder(path: &Path) -> Result<PathBuf> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).cannot("create", path)?;
    let path = path.canonicalize().cannot("find", path)?;
    let found = fs::metadata(&path).cannot("read", &path)?;
    // SAFETY: `geteuid` takes no arguments, and cannot fail.
    let fault = if found.uid() != unsafe { libc::geteuid() } {
        "belongs to another user"
    } else if found.mode() & 0o002 != 0 {
        "can be written by every user"
    } else if path.to_str().is_none_or(|text| text.contains([':', '\n'])) {
        "has a path that is not UTF-8, or holds a colon or a line break"
    } else {
        return Ok(path);
    };
    Err(Error::new(format!("the cache {} {fault}", path.display())))
}
