//! How some code has used files, and how it found them.

use crate::value::{Encode, Reader, Writer};
use std::collections::{BTreeMap, btree_map};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

/// How a file is used. Stored journals hold these numbers, so they must not change.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Access {
    Read = 0,
    /// It may be read and written. Fortran opens every file so, unless it is told otherwise.
    Update = 1,
    /// It is written afresh, or removed.
    Replace = 2,
    Append = 3,
    /// It is a program's `stdout` or `stderr`.
    Log = 4,
    /// It has changed in the job's folder while a command ran, though perhaps not through that command.
    Nearby = 5,
    /// It is a folder whose names are read. Its stamp holds only the time of that.
    List = 6,
    /// The path is no file's: it names a program whose files cannot be seen.
    Unseen = 7,
}

impl Access {
    /// That of a call to `open` with these `flags`, unless it only gets hold of a folder or a path.
    pub(super) fn of_open(flags: i32) -> Option<Self> {
        Some(match flags {
            _ if flags & (libc::O_DIRECTORY | libc::O_PATH) != 0 => return None,
            _ if flags & libc::O_ACCMODE == libc::O_RDONLY => Self::Read,
            _ if flags & (libc::O_TRUNC | libc::O_EXCL) != 0 => Self::Replace,
            _ if flags & (libc::O_APPEND | libc::O_RDWR) == libc::O_APPEND => Self::Append,
            _ => Self::Update,
        })
    }
}

impl Encode for Access {
    fn put(&self, writer: &mut Writer) {
        writer.put(&(*self as u8));
    }

    fn take(reader: &mut Reader) -> Self {
        use Access::*;
        [Read, Update, Replace, Append, Log, Nearby, List, Unseen][usize::from(reader.take::<u8>())]
    }
}

/// The nanoseconds from 1970 to `time`.
pub(crate) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

/// When a file's content or status last changed, in nanoseconds since 1970.
pub(crate) fn changed(file: &Metadata) -> i64 {
    file.ctime().wrapping_mul(1_000_000_000).wrapping_add(file.ctime_nsec())
}

/// A file's size, and its date in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub size: u64,
    pub modified: i64,
}

impl Stamp {
    /// Returns none unless `path` is an ordinary file.
    pub fn of(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().filter(Metadata::is_file).as_ref().map(Self::from)
    }
}

impl From<&Metadata> for Stamp {
    fn from(file: &Metadata) -> Self {
        let modified = file.mtime().wrapping_mul(1_000_000_000).wrapping_add(file.mtime_nsec());
        Self { size: file.len(), modified }
    }
}

impl Encode for Stamp {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.size);
        writer.put(&self.modified);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { size: reader.take(), modified: reader.take() }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Use {
    pub access: Access,
    /// The file just before its first use.
    pub before: Option<Stamp>,
}

/// The use of each file, by its absolute path.
pub(crate) struct Uses(BTreeMap<PathBuf, Use>);

impl Uses {
    pub const NONE: Self = Self(BTreeMap::new());

    pub(super) fn one(path: PathBuf, used: Use) -> Self {
        Self([(path, used)].into())
    }

    /// Adds a use, or merges it with an earlier one of the same file.
    pub(super) fn add(&mut self, path: PathBuf, later: Use) {
        use Access::*;
        let known = self.0.entry(path).or_insert(later);
        let size = |used: &Use| used.before.map(|stamp| stamp.size);
        match (known.access, later.access) {
            // An item's lines begin where the first of its ranks has found the log's end.
            (Log, Log) if size(known) <= size(&later) => {}
            (_, Log) | (Read, List) => *known = later,
            (Nearby, Read) | (Read, Update | Replace | Append) => known.access = Update,
            (Nearby, access) | (Append, access @ Replace) => known.access = access,
            _ => {}
        }
    }

    /// The files that were programs' standard output or error.
    pub fn logs(&self) -> impl Iterator<Item = &PathBuf> {
        self.0.iter().filter(|(_, used)| used.access == Access::Log).map(|(path, _)| path)
    }
}

impl IntoIterator for Uses {
    type Item = (PathBuf, Use);
    type IntoIter = btree_map::IntoIter<PathBuf, Use>;

    fn into_iter(self) -> Self::IntoIter {
        self.0.into_iter()
    }
}

impl Encode for PathBuf {
    fn put(&self, writer: &mut Writer) {
        writer.put_bytes(self.as_os_str().as_bytes());
    }

    fn take(reader: &mut Reader) -> Self {
        OsStr::from_bytes(reader.take_bytes()).into()
    }
}

impl Encode for Uses {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.0.len());
        for (path, Use { access, before }) in &self.0 {
            writer.put(path);
            writer.put(access);
            writer.put(before);
        }
    }

    fn take(reader: &mut Reader) -> Self {
        let count: usize = reader.take();
        let one = |_| (reader.take(), Use { access: reader.take(), before: reader.take() });
        Self((0..count).map(one).collect())
    }
}
