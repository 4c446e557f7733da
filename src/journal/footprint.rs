//! What a record says of files: how each was used, and how it was left.

use super::listing;
use crate::files::logs::{Lines, SharedLog};
use crate::files::{self, Access, Key, Stamp, Use, Uses, nanoseconds};
use crate::system::sync::lock;
use crate::value::{Encode, Reader, Writer};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, SystemTime};

/// The stamp of a file whose content is no longer known. No file has this size, so none matches it.
const UNKNOWN: Stamp = Stamp { size: u64::MAX, modified: 0 };

/// The folder in the journal with the lines of finished items that share a log.
pub(super) const SAVED_LINES: &str = "logs";

/// The files of one item, or of the statements between two fans.
pub(crate) struct Footprint {
    /// The key of an item's fan, or 0 for statements.
    pub(super) fan: Key,
    /// When the work ended, in nanoseconds since 1970.
    pub(super) time: i64,
    pub(super) files: Vec<FileState>,
}

#[derive(Clone)]
pub(super) struct FileState {
    /// It is relative if the file is in the job's folder.
    pub path: PathBuf,
    pub access: Access,
    /// It is none if there was no such file.
    pub stamp: Option<Stamp>,
    /// Where the digest begins. It leaves out what others have written to a file that grows.
    from: u64,
    /// That of the file's content, or of a listed folder's names.
    digest: Option<u128>,
}

impl Footprint {
    fn new(fan: Key, files: Vec<FileState>) -> Self {
        Self { fan, time: nanoseconds(SystemTime::now()), files }
    }

    /// Looks at the files of the item with `key` now, as it ends. It must still hold its logs.
    pub(super) fn of_item(fan: Key, key: Key, uses: Uses) -> io::Result<Self> {
        let state = |(path, used): (PathBuf, Use)| match used.access {
            Access::Log => FileState::of_log(&path, used, key).transpose(),
            _ => FileState::of(&path, used).map(|state| Ok(state.with_digest(&path))),
        };
        Ok(Self::new(fan, uses.into_iter().filter_map(state).collect::<io::Result<_>>()?))
    }

    /// Statements are never reused, so their files need no digests.
    pub(super) fn of_statements(uses: Uses) -> Self {
        let files = uses
            .into_iter()
            .filter(|(_, used)| !matches!(used.access, Access::List | Access::Unseen));
        Self::new(0, files.filter_map(|(path, used)| FileState::of(&path, used)).collect())
    }
}

impl FileState {
    /// Returns none for the work's own scratch file, which was not there before and is gone again.
    fn of(path: &Path, Use { mut access, before }: Use) -> Option<Self> {
        let mut stamp = Stamp::of(path);
        let [old, new] = [before, stamp].map(|stamp| stamp.map_or(0, |stamp| stamp.size));
        let mut from = 0;
        match access {
            Access::List | Access::Unseen => stamp = before,
            Access::Replace | Access::Append | Access::Nearby if before.or(stamp).is_none() => {
                return None;
            }
            Access::Read if before != stamp => stamp = Some(UNKNOWN),
            Access::Update if before == stamp => access = Access::Read,
            // Hashing all of a file each time that it grows would take quadratic time.
            Access::Update if new > old => {
                from = new.saturating_sub((8 * (new - old)).max(1 << 16))
            }
            Access::Append | Access::Log if new >= old => from = old,
            _ => {}
        }
        Some(Self { path: files::relative(path).into(), access, stamp, from, digest: None })
    }

    /// `source` has the content.
    fn with_digest(self, source: &Path) -> Self {
        let digest = self.stamp.and_then(|stamp| match self.access {
            Access::List => Some(listing::digest_as_of(source, stamp.modified)),
            _ if self.access == Access::Nearby || stamp == UNKNOWN => None,
            _ => digest_of(source, stamp, self.from, stamp.size),
        });
        Self { digest, ..self }
    }

    /// Describes the lines that the item with `key` has written to a log. If other items are writing to
    /// that too, the lines are saved now; else the next run saves them if it must.
    fn of_log(path: &Path, used: Use, key: Key) -> io::Result<Option<Self>> {
        let lines = files::unwatched(|| SharedLog::new(path).lines_of(key))?;
        let (source, before, is_contended) = match &lines {
            Lines::InLog { is_contended } => (path, used.before, *is_contended),
            Lines::Spooled(spool) => (&**spool, None, true),
            Lines::Mixed => {
                return Ok(Self::of(path, used).map(|state| Self { stamp: Some(UNKNOWN), ..state }));
            }
        };
        let Some(state) = Self::of(source, Use { before, ..used }) else { return Ok(None) };
        let state = Self { path: files::relative(path).into(), ..state.with_digest(source) };
        if is_contended {
            state.save_lines(source)?;
        }
        Ok(Some(state))
    }

    /// The journal keeps an item's lines of a shared log under their digest.
    fn place_of_lines(&self) -> Option<PathBuf> {
        self.digest.map(|digest| files::in_journal(format!("{SAVED_LINES}/{digest:032x}")))
    }

    /// The file with the item's lines of this log, if they have been saved.
    pub fn saved_lines(&self) -> Option<PathBuf> {
        self.place_of_lines().filter(|path| path.exists())
    }

    /// Copies the item's lines of this log from `source` into the journal.
    pub fn save_lines(&self, source: &Path) -> io::Result<()> {
        let Some((place, stamp)) = self.place_of_lines().zip(self.stamp) else { return Ok(()) };
        files::unwatched(|| {
            let mut source = File::open(source)?;
            source.seek(SeekFrom::Start(self.from))?;
            let mut lines = source.take(stamp.size - self.from);
            files::create_whole(&place, |file| io::copy(&mut lines, file).map(drop))
        })
    }

    /// Whether nothing came before what the work has written.
    pub fn is_from_start(&self) -> bool {
        self.from == 0
    }

    pub fn is_change(&self) -> bool {
        matches!(self.access, Access::Update | Access::Replace | Access::Append | Access::Log)
    }

    /// Whether these are the names that the item saw in this folder.
    pub fn has_names(&self, names: impl Iterator<Item = OsString>) -> bool {
        self.digest == Some(listing::digest(names))
    }

    /// Whether the file is as the work left it. `now` is its present stamp.
    pub fn is_same(&self, now: Option<Stamp>) -> bool {
        let size = |stamp: Option<Stamp>| stamp.map(|stamp| stamp.size);
        now == self.stamp || (size(now) == size(self.stamp) && self.is_start_of(now))
    }

    /// Whether the file still begins with what the work left.
    pub fn is_start_of(&self, now: Option<Stamp>) -> bool {
        let Some((then, now)) = self.stamp.zip(now) else { return false };
        then.size <= now.size
            && self.digest.is_some()
            && self.digest == digest_of(&files::absolute(&self.path), now, self.from, then.size)
    }
}

/// The digest of the bytes `from..to` of the file at `path`, which has this `stamp`.
fn digest_of(path: &Path, stamp: Stamp, from: u64, to: u64) -> Option<u128> {
    /// Some file systems keep whole seconds, so a newer file may change again under the same date.
    const SETTLED: Duration = Duration::from_secs(2);
    static KNOWN: Mutex<BTreeMap<PathBuf, (Stamp, u128)>> = Mutex::new(BTreeMap::new());

    let is_cached =
        (from, to) == (0, stamp.size) && stamp.modified < nanoseconds(SystemTime::now() - SETTLED);
    // Each item may reach one large input through a link of its own.
    let real = (is_cached && to > 1 << 16).then(|| path.canonicalize().ok()).flatten();
    let path = real.as_deref().unwrap_or(path);
    if let Some(known) = lock(&KNOWN).get(path).filter(|known| is_cached && known.0 == stamp) {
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
    if is_cached {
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

impl Encode for FileState {
    fn put(&self, writer: &mut Writer) {
        writer.put(&self.path);
        writer.put(&self.access);
        writer.put(&self.stamp);
        writer.put(&self.from);
        writer.put(&self.digest);
    }

    fn take(reader: &mut Reader) -> Self {
        Self {
            path: reader.take(),
            access: reader.take(),
            stamp: reader.take(),
            from: reader.take(),
            digest: reader.take(),
        }
    }
}
