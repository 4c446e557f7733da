//! The one file that all ranks add to. Each writes over its closing brackets, under a lock, so it
//! is whole JSON at whatever time the job ends.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

const HEAD: &str = "{\"traceEvents\":[\n";
const TAIL: &str = "\n]}\n";

pub(crate) struct TraceFile {
    file: File,
    pub(super) path: PathBuf,
    is_shared: bool,
}

/// Starts a trace with one event. It replaces only another trace.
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
    fs::write(path, [HEAD, event, TAIL].concat())
}

impl TraceFile {
    pub fn open(path: &Path, is_shared: bool) -> io::Result<Self> {
        let opened = Self {
            file: File::options().write(true).open(path)?,
            path: std::path::absolute(path)?,
            is_shared,
        };
        opened.lock(libc::F_UNLCK).map(|()| opened)
    }

    /// Adds events that each start with a comma, and empties `text`.
    pub fn append(&mut self, text: &mut Vec<u8>) -> io::Result<()> {
        text.extend(TAIL.as_bytes());
        self.lock(libc::F_WRLCK)?;
        let end = self.file.seek(SeekFrom::End(-(TAIL.len() as i64)));
        let written = end.and_then(|_| self.file.write_all(text));
        text.clear();
        self.lock(libc::F_UNLCK).and(written)
    }

    /// Unlike `flock`, this lock holds across hosts on NFS, Lustre and GPFS alike.
    fn lock(&self, kind: libc::c_int) -> io::Result<()> {
        let all = libc::flock { l_type: kind as _, l_whence: 0, l_start: 0, l_len: 0, l_pid: 0 };
        // SAFETY: an open file, and the argument that this command takes.
        let set = || unsafe { libc::fcntl(self.file.as_raw_fd(), libc::F_SETLKW, &all) };
        while self.is_shared && set() != 0 {
            let error = io::Error::last_os_error();
            if error.kind() != io::ErrorKind::Interrupted {
                return Err(io::Error::other(format!("its file system gives no lock: {error}")));
            }
        }
        Ok(())
    }
}
