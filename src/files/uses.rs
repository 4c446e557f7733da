//! How some code has used files, and how it found them.

use crate::value::{Encode, Reader, Writer};
use std::collections::{BTreeMap, btree_map};
use std::ffi::OsStr;
use std::fs::{self, Metadata};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

/// Journals hold these numbers.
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
    /// It has changed beside a command, perhaps through something else.
    Nearby = 5,
}

impl Encode for Access {
    fn put(&self, writer: &mut Writer) {
        writer.put(&(*self as u8));
    }

    fn take(reader: &mut Reader) -> Self {
        use Access::*;
        [Read, Update, Replace, Append, Log, Nearby][usize::from(reader.take::<u8>())]
    }
}

/// A file's size, and its date in nanoseconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Stamp {
    pub size: u64,
    pub modified: i64,
}

impl Stamp {
    /// None unless `path` is an ordinary file.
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

/// By absolute paths.
pub(crate) struct Uses(BTreeMap<PathBuf, Use>);

impl Uses {
    pub const NONE: Self = Self(BTreeMap::new());

    pub(super) fn one(path: PathBuf, used: Use) -> Self {
        Self([(path, used)].into())
    }

    pub(super) fn add(&mut self, path: PathBuf, later: Use) {
        use Access::*;
        let known = self.0.entry(path).or_insert(later);
        known.access = match (known.access, later.access) {
            (Nearby, Read) | (Read, Update | Replace | Append | Log) => Update,
            (Nearby, access) | (Append, access @ Replace) => access,
            (access, _) => access,
        };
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
