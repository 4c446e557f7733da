//! Keeps a second job out of a journal, even where locks hold only within a host.
//!
//! A run claims its number by creating the file `RUN.run`, with its host's name and a count that
//! rises while it lives. A job on another host watches that count, and so compares no clocks.

use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

/// How often a run raises its count.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// A run that is silent for this long has ended.
const SILENCE: Duration = Duration::from_secs(7);
const EXTENSION: &str = "run";

pub(super) struct FolderLease {
    pub run: u64,
    path: PathBuf,
}

impl FolderLease {
    /// Claims a number after `last_run`, unless another job is at work. This also locks `header`.
    pub fn take(
        folder: &Path,
        header: &File,
        last_run: impl Fn() -> io::Result<u64>,
    ) -> io::Result<Option<Self>> {
        let is_locked = match lock(header) {
            Err(TryLockError::WouldBlock) => return Ok(None),
            taken => taken.is_ok(),
        };
        let number = |entry: fs::DirEntry| {
            entry.file_name().to_str()?.strip_suffix(EXTENSION)?.strip_suffix('.')?.parse().ok()
        };
        let last_run =
            fs::read_dir(folder)?.flatten().filter_map(number).fold(last_run()?, u64::max);
        let path_of = |run| folder.join(format!("{run}.{EXTENSION}"));
        let host = fs::read_to_string("/proc/sys/kernel/hostname").unwrap_or_default();
        if is_alive(&path_of(last_run), |claim| {
            is_locked && claim.lines().next() == host.lines().next()
        }) {
            return Ok(None);
        }
        let lease = Self { run: last_run + 1, path: std::path::absolute(path_of(last_run + 1))? };
        match File::create_new(&lease.path) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return Ok(None),
            made => made?.write_all(host.as_bytes())?,
        }
        let path = lease.path.clone();
        std::thread::Builder::new().spawn(move || {
            for count in 0_u64.. {
                sleep(HEARTBEAT);
                // Closing the file is what shows it to other hosts on NFS.
                let file = File::options().write(true).open(&path);
                let _ =
                    file.and_then(|mut file| file.write_all(format!("{host}{count}\n").as_bytes()));
            }
        })?;
        Ok(Some(lease))
    }

    /// Lets the next job start at once.
    pub fn release(&self) {
        let _ = fs::remove_file(&self.path);
    }
}

/// Locks `file`. It tries for a while, since the ranks of a job that was just killed may still hold it.
fn lock(file: &File) -> Result<(), TryLockError> {
    let start = Instant::now();
    loop {
        match file.try_lock() {
            Err(TryLockError::WouldBlock) if start.elapsed() < Duration::from_secs(3) => {
                sleep(Duration::from_millis(20));
            }
            taken => return taken,
        }
    }
}

/// Whether the run whose claim is at `path` still raises its count. `has_ended` may know without waiting.
fn is_alive(path: &Path, has_ended: impl Fn(&str) -> bool) -> bool {
    let Some(first) = fs::read_to_string(path).ok().filter(|claim| !has_ended(claim)) else {
        return false;
    };
    let start = Instant::now();
    while start.elapsed() < SILENCE {
        sleep(HEARTBEAT / 10);
        match fs::read_to_string(path) {
            Ok(claim) if claim == first => {}
            changed => return changed.is_ok(),
        }
    }
    false
}
