//! The user's cache: where it is, who may use it when, and when a file in it is made again.

mod record;
mod sweep;

pub use record::*;

use henson_project::error::{Context, Error, Result};
use std::fs::{self, File, TryLockError};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// The cache, in use. Nothing is swept from it until this is dropped.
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
            .and_then(|root| own_folder(&root))
            .and_then(Self::at)
            .map_err(|error| error.help("set HENSON_CACHE to a folder of your own"))
    }

    pub fn at(root: PathBuf) -> Result<Self> {
        let lock = Lock::open(&root)?;
        sweep::if_due(&root, &lock.0);
        let _ = lock.0.lock_shared();
        Ok(Self { root, _in_use: lock })
    }

    /// The folder for `key`, which counts as used now.
    pub fn entry(&self, kind: &str, key: impl Hash) -> Result<PathBuf> {
        debug_assert!(sweep::KINDS.contains(&kind));
        let path = folder(self.root.join(kind).join(digest(key)))?;
        let _ = File::open(&path).and_then(|folder| folder.set_modified(SystemTime::now()));
        Ok(path)
    }
}

/// Whoever can write in the cache decides what the user's next executable does.
fn own_folder(path: &Path) -> Result<PathBuf> {
    fs::DirBuilder::new().recursive(true).mode(0o700).create(path).cannot("create", path)?;
    let path = path.canonicalize().cannot("find", path)?;
    let found = fs::metadata(&path).cannot("read", &path)?;
    // SAFETY: no precondition.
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

/// The use of a folder, until this is dropped.
pub struct Lock(File);

impl Lock {
    fn open(folder: &Path) -> Result<Self> {
        let path = self::folder(folder.into())?.join("lock");
        let mut options = File::options();
        let file = options.read(true).append(true).create(true).open(&path);
        let file = file.cannot("create", &path)?;
        // SAFETY: our own descriptor. Compilers inherit it, so if we are killed, the next build
        // waits until they too have stopped writing.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Waits for sole use of `folder`. Its holder must not wait for rayon's jobs, unless none of those
/// can want it: a thread that waits takes on other jobs.
pub fn lock(folder: &Path) -> Result<Lock> {
    lock_or_say(folder, || {})
}

/// As [`lock`], and calls `say` if it has to wait.
pub fn lock_or_say(folder: &Path, say: impl FnOnce()) -> Result<Lock> {
    let lock = Lock::open(folder)?;
    // Some cluster file systems have no locks, and builds there must still work.
    if let Err(TryLockError::WouldBlock) = lock.0.try_lock() {
        say();
        let _ = lock.0.lock();
    }
    Ok(lock)
}

/// Changes with the build of Henson itself, and so with the form of what it keeps.
pub fn this_program() -> u64 {
    std::env::current_exe().map_or(0, |path| fingerprint(&path))
}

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

/// What is in `folder`; nothing, if it cannot be read.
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
    let own = parent.join(digest(key));
    prune(parent, |path| path == own);
    folder(own)
}
