//! File locks, with which concurrent builds take turns at a folder.

use super::files;
use henson_project::error::{Context, Result};
use std::fs::{File, TryLockError};
use std::os::fd::AsRawFd;
use std::path::Path;

/// A lock on a folder, which is released when this is dropped.
pub struct Lock(pub(super) File);

impl Lock {
    pub(super) fn open(folder: &Path) -> Result<Self> {
        let path = files::folder(folder.into())?.join("lock");
        let mut options = File::options();
        let file = options.read(true).append(true).create(true).open(&path);
        let file = file.cannot("create", &path)?;
        // Compilers inherit the lock, so if this process is killed, the next build waits until they
        // too have stopped writing.
        //
        // SAFETY: `file` owns the descriptor, and `F_SETFD` touches no memory.
        unsafe { libc::fcntl(file.as_raw_fd(), libc::F_SETFD, 0) };
        Ok(Self(file))
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}

/// Waits for sole use of `folder`. The holder must not wait for rayon's jobs if one of them may
/// want the same lock: a thread that waits runs other jobs, and would deadlock.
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
