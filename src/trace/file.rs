//! The trace file, to which all ranks append. Each rank takes a lock and writes over the closing
//! brackets, so the file is complete JSON whenever the job ends.
//!
//! The lock is a folder beside the file, since the system's own locks may hold only within a host.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

/// A lock that is held for this long belongs to a process that was killed.
const ABANDONED: Duration = Duration::from_secs(10);

const HEAD: &str = "{\"traceEvents\":[\n";
const TAIL: &str = "\n]}\n";

pub(crate) struct TraceFile {
    file: File,
    pub(super) path: PathBuf,
    /// The lock's folder, or `None` if only this process writes.
    lock: Option<PathBuf>,
}

fn lock_of(path: &Path) -> PathBuf {
    path.with_added_extension("lock")
}

/// Creates a trace with one event. It replaces an existing file only if that is a trace too.
pub(super) fn create(path: &Path, event: &str) -> io::Result<()> {
    if let Ok(old) = fs::metadata(path) {
        if !old.is_file() {
            return Err(io::Error::other("it is no ordinary file"));
        }
        let mut start = Vec::new();
        File::open(path)?.take(HEAD.len() as u64).read_to_end(&mut start)?;
        if !HEAD.as_bytes().starts_with(&start) {
            return Err(io::Error::other("it exists, and is no trace"));
        }
    }
    let _ = fs::remove_dir(lock_of(path));
    fs::write(path, [HEAD, event, TAIL].concat())
}

impl TraceFile {
    pub fn open(path: &Path, is_shared: bool) -> io::Result<Self> {
        let file = File::options().write(true).open(path)?;
        let path = std::path::absolute(path)?;
        Ok(Self { file, lock: is_shared.then(|| lock_of(&path)), path })
    }

    /// Adds events that each start with a comma, and empties `text`.
    pub fn append(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        text.extend(TAIL.as_bytes());
        self.lock.iter().try_for_each(|lock| acquire(lock))?;
        self.refresh(libc::F_WRLCK);
        let end = self.file.seek(SeekFrom::End(-(TAIL.len() as i64)));
        let written = end.and_then(|_| self.file.write_all(text));
        text.clear();
        self.refresh(libc::F_UNLCK);
        self.lock.iter().try_for_each(fs::remove_dir).and(written)
    }

    /// NFS brings a host's view of a file up to date when it is locked or unlocked.
    fn refresh(&self, kind: libc::c_int) {
        let all = libc::flock { l_type: kind as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
        if self.lock.is_some() {
            // SAFETY: the file is open, and `F_SETLKW` takes a pointer to a `flock`.
            unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_SETLKW, &all) };
        }
    }
}

fn acquire(lock: &Path) -> io::Result<()> {
    let mut holder = None;
    let mut since = Instant::now();
    let mut delay = Duration::from_micros(100);
    loop {
        match fs::create_dir(lock) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            made => return made,
        }
        let made = fs::metadata(lock).and_then(|lock| lock.modified()).ok();
        if std::mem::replace(&mut holder, made) != made {
            since = Instant::now();
        } else if since.elapsed() > ABANDONED {
            fs::remove_dir(lock).or_else(|error| match error.kind() {
                io::ErrorKind::NotFound => Ok(()),
                _ => Err(error),
            })?;
        }
        std::thread::sleep(delay);
        delay = (2 * delay).min(Duration::from_millis(20));
    }
}
