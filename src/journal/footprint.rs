//! What a record says of files: how each was used, and how it was left.

use super::file::Key;
use crate::files::{self, Access, Stamp, Use, Uses};
use crate::system::sync::lock;
use crate::value::{Encode, Reader, Writer};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

pub(super) struct Footprint {
    /// The key of an item's fan, or 0 for statements outside fans.
    pub fan: Key,
    /// When the work ended, in nanoseconds since 1970.
    pub time: i64,
    pub files: Vec<Mark>,
}

#[derive(Clone)]
pub(super) struct Mark {
    pub path: PathBuf,
    pub access: Access,
    /// None if there was no such file.
    pub stamp: Option<Stamp>,
    /// Where the digest begins. It leaves out what others have written to a file that grows.
    from: u64,
    digest: Option<u128>,
}

pub(super) fn nanoseconds(time: SystemTime) -> i64 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos() as i64
}

impl Footprint {
    /// Looks at the files now. Only items are reused, so only theirs are read.
    pub fn of(fan: Option<Key>, uses: Uses) -> Self {
        let mark = |(path, used): (PathBuf, Use)| Mark::of(&path, used, fan.is_some());
        let files = uses.into_iter().filter_map(mark).collect();
        Self { fan: fan.unwrap_or(0), time: nanoseconds(SystemTime::now()), files }
    }
}

impl Mark {
    fn of(path: &Path, Use { mut access, before }: Use, is_read: bool) -> Option<Self> {
        let mut stamp = Stamp::of(path);
        let [old, new] = [before, stamp].map(|stamp| stamp.map_or(0, |stamp| stamp.size));
        let mut from = 0;
        match access {
            // It was the work's own scratch file.
            Access::Replace | Access::Append | Access::Nearby if before.or(stamp).is_none() => {
                return None;
            }
            Access::Update if before == stamp => access = Access::Read,
            // Hashing all of a file each time that it grows would take quadratic time.
            Access::Update if new > old => {
                from = new.saturating_sub((8 * (new - old)).max(1 << 16))
            }
            Access::Append | Access::Log if new >= old => from = old,
            _ => {}
        }
        let mut digest = None;
        if access == Access::Read && before != stamp {
            // What was read is no longer known, and no file has this size.
            stamp = Some(Stamp { size: u64::MAX, modified: 0 });
        } else if is_read && access != Access::Nearby {
            digest = stamp.and_then(|stamp| digest_of(path, stamp, from, stamp.size));
        }
        Some(Self { path: files::relative(path).into(), access, stamp, from, digest })
    }

    pub fn is_change(&self) -> bool {
        !matches!(self.access, Access::Read | Access::Nearby)
    }

    /// Whether the file, which is `now` so, is as it was left.
    pub fn is_same(&self, now: Option<Stamp>) -> bool {
        let size = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.size);
        now == self.stamp || (size(now) == size(self.stamp) && self.is_start_of(now))
    }

    /// Whether it begins with what was left.
    pub fn is_start_of(&self, now: Option<Stamp>) -> bool {
        let Some((then, now)) = self.stamp.zip(now) else { return false };
        then.size <= now.size
            && self.digest.is_some()
            && self.digest == digest_of(&files::absolute(&self.path), now, self.from, then.size)
    }
}

/// The digest of a part of the file with this `stamp`.
fn digest_of(path: &Path, stamp: Stamp, from: u64, to: u64) -> Option<u128> {
    /// Some file systems keep whole seconds, so a newer file may change again under the same date.
    const SETTLED: Duration = Duration::from_secs(2);
    static KNOWN: Mutex<BTreeMap<PathBuf, (Stamp, u128)>> = Mutex::new(BTreeMap::new());

    let is_kept =
        (from, to) == (0, stamp.size) && stamp.modified < nanoseconds(SystemTime::now() - SETTLED);
    if let Some(known) = lock(&KNOWN).get(path).filter(|known| is_kept && known.0 == stamp) {
        return Some(known.1);
    }
    let mut file = files::unwatched(|| File::open(path)).ok()?;
    file.seek(SeekFrom::Start(from)).ok()?;
    let mut block = vec![0; (to - from).clamp(1, 1 << 20) as usize];
    let mut hasher = xxhash_rust::xxh3::Xxh3Default::new();
    for done in (from..to).step_by(block.len()) {
        let count = block.len().min((to - done) as usize);
        file.read_exact(&mut block[..count]).ok()?;
        hasher.update(&block[..count]);
    }
    if is_kept {
        lock(&KNOWN).insert(path.into(), (stamp, hasher.digest128()));
    }
    Some(hasher.digest128())
}

impl Encode for Footprint {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.fan);
        writer.put(&self.time);
        writer.put(&self.files);
    }

    fn take(reader: &mut Reader) -> Self {
        Self { fan: reader.take(), time: reader.take(), files: reader.take() }
    }
}

impl Encode for Mark {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.path);
        writer.put(&self.access);
        writer.put(&self.stamp);
        writer.put(&self.from);
        writer.put(&self.digest);
    }

    fn take(reader: &mut Reader) -> Self {
        let (path, access, stamp) = (reader.take(), reader.take(), reader.take());
        Self { path, access, stamp, from: reader.take(), digest: reader.take() }
    }
}
