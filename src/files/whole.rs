//! Files that others see only once they are whole.

use super::uses::nanoseconds;
use std::fs::{self, File};
use std::io;
use std::os::fd::IntoRawFd;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::SystemTime;

/// A hidden file beside the place that it will take. Dropping it removes it.
pub(crate) struct Unfinished<'a> {
    path: PathBuf,
    place: &'a Path,
    is_finished: bool,
}

impl<'a> Unfinished<'a> {
    /// Makes the file, and any missing folders.
    pub fn create(place: &'a Path) -> io::Result<(Self, File)> {
        fs::create_dir_all(place.parent().unwrap_or(place))?;
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let (process, time) = (std::process::id(), nanoseconds(SystemTime::now()));
        let unique = format!("{process}-{time}-{}", COUNT.fetch_add(1, Relaxed));
        let path = place.with_file_name(format!(".unfinished-{unique}"));
        let file = File::create_new(&path)?;
        Ok((Self { path, place, is_finished: false }, file))
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Puts it in its place, instead of any older file.
    pub fn finish(mut self) -> io::Result<()> {
        fs::rename(&self.path, self.place).map(|()| self.is_finished = true)
    }
}

impl Drop for Unfinished<'_> {
    fn drop(&mut self) {
        if !self.is_finished {
            let _ = fs::remove_file(&self.path);
        }
    }
}

/// Has `write` fill a new file, which other processes see at `path` only once it is whole.
pub(crate) fn create_whole(
    path: &Path,
    write: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let (unfinished, mut file) = Unfinished::create(path)?;
    write(&mut file).and(close(file))?;
    unfinished.finish()
}

/// Closes `file` and reports what dropping it would ignore: NFS may tell of a full disk only now.
pub(crate) fn close(file: File) -> io::Result<()> {
    // SAFETY: the file has given up its descriptor, so that is closed once.
    match unsafe { libc::close(file.into_raw_fd()) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}
