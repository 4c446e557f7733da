//! The files to which programs write their standard output and error.
//!
//! A run clears a log when it first opens it, and then appends. With a journal, each item's lines must
//! also be one stretch of the log, so that a resumed run can keep exactly those of finished items:
//!
//! 1. An item *claims* a log as it opens it, and writes straight to it until the item ends.
//! 2. An item that finds the log claimed by another writes to a *spool* file instead.
//! 3. When that item ends, its spool joins the log's queue. So do the saved lines of a reused item.
//! 4. Whoever adds to the queue or gives up the claim appends the queue, if it can claim the log.
//!
//! Ranks on several hosts take part, and locks may not reach that far. So a claim is a symbolic link
//! in the journal's folder, whose target is the item's key.

use super::uses::{Access, changed, nanoseconds};
use super::watches;
use super::{Key, entries, paths, unwatched};
use crate::diagnostics::status;
use crate::system::sync::lock;
use std::collections::BTreeSet;
use std::ffi::CString;
use std::fs::{self, File, Metadata};
use std::io::{self, ErrorKind};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, SystemTime};

/// The folder in the journal with this run's claims and queues.
const OPEN_LOGS: &str = "open-logs";
/// In a queue's folder: a link to the log, and the extensions of spools and of queued files.
const LINK: &str = "log";
const SPOOL: &str = "spool";
const QUEUED: &str = "queued";
/// The target of a claim that no item holds.
const NO_ITEM: &str = "none";

static HAS_SPOOLED: AtomicBool = AtomicBool::new(false);

/// Opens the file to which a program appends what is meant for the log at `path`.
pub(crate) fn open(path: &Path) -> io::Result<File> {
    let file = unwatched(|| open_cleared(path))?;
    let mut spool = None;
    if let Some(key) = watches::current_key()
        && let Some((path, _)) = paths::watched(path, Access::Log)
        && !paths::is_own(&path)
        && file.metadata()?.is_file()
    {
        spool = unwatched(|| SharedLog::new(&path).claim_or_spool(key))?;
    }
    watches::note(path, Access::Log);
    Ok(spool.unwrap_or(file))
}

/// Opens a log to append to, so that restarts and ranks lose nothing of each other's. What an earlier
/// run has left in it goes first, unless [`keep`] has kept that.
fn open_cleared(path: &Path) -> io::Result<File> {
    static OPENED: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());
    fs::create_dir_all(path.parent().unwrap_or(path))?;
    await_tick();
    let file = File::options().create(true).append(true).open(path)?;
    let mut opened = lock(&OPENED);
    if opened.insert(fs::canonicalize(path)?) {
        // Not every file system has locks; there, ranks that share a file may race.
        let is_locked = file.lock().is_ok();
        if is_old(&file.metadata()?) {
            file.set_len(0)?;
        }
        if is_locked {
            file.unlock()?;
        }
    }
    Ok(file)
}

/// Makes an earlier run's log part of this run, so that no rank clears it.
pub(crate) fn keep(path: &Path) {
    // This sets the time of its last change but not its date, so it need not be hashed again.
    let times =
        [libc::UTIME_NOW, libc::UTIME_OMIT].map(|tv_nsec| libc::timespec { tv_sec: 0, tv_nsec });
    if let Ok(path) = CString::new(path.as_os_str().as_bytes()) {
        // SAFETY: the path is a C string, and there are two times.
        unsafe { libc::utimensat(libc::AT_FDCWD, path.as_ptr(), times.as_ptr(), 0) };
    }
}

/// Whether this is an ordinary file that nothing has touched in this run.
fn is_old(file: &Metadata) -> bool {
    file.is_file() && changed(file) < nanoseconds(status::started())
}

/// How far the clock that dates files may lag behind.
pub(crate) const TICK: Duration = Duration::from_millis(11);

/// Waits until files get a later date than this run's start.
pub(crate) fn await_tick() {
    std::thread::sleep(TICK.saturating_sub(status::started().elapsed().unwrap_or(TICK)));
}

/// Removes the claims and spools that an earlier run has left in `journal`.
pub(crate) fn forget_claims(journal: &Path) {
    let _ = fs::remove_dir_all(journal.join(OPEN_LOGS));
}

/// As a failure ends the job: appends all lines that are still waiting, since they may say why.
pub(crate) fn flush_queues() {
    unwatched(|| {
        for queue in entries(&paths::in_journal(OPEN_LOGS)) {
            let Ok(path) = fs::read_link(queue.path().join(LINK)) else { continue };
            let log = SharedLog::new(&path);
            // The item that holds the claim must not take these lines for its own.
            let _ = fs::remove_file(&log.claim);
            let _ = log.try_claim(NO_ITEM);
            let _ = log.append_all(QUEUED).and_then(|()| log.append_all(SPOOL));
        }
    });
}

/// Whether this process has given a program a spool.
pub(crate) fn has_spooled() -> bool {
    HAS_SPOOLED.load(Relaxed)
}

/// Ignores a missing file. An item may have no spool, and [`flush_queues`] may take any file away.
fn if_present(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(()) } else { Err(error) })
}

/// Where an item's lines are when it has ended.
pub(crate) enum Lines {
    /// At the log's end. Other items are waiting to add theirs if it `is_contended`.
    InLog {
        is_contended: bool,
    },
    Spooled(PathBuf),
    /// In the log, mixed with another item's.
    Mixed,
}

/// A log with its claim and its queue. Its methods must be called unwatched.
pub(crate) struct SharedLog<'a> {
    path: &'a Path,
    claim: PathBuf,
    queue: PathBuf,
}

impl<'a> SharedLog<'a> {
    /// `path` is absolute.
    pub fn new(path: &'a Path) -> Self {
        // Two items may reach one log from their own folders, as `../log`.
        let real = fs::canonicalize(path).unwrap_or_else(|_| path.into());
        let name = xxhash_rust::xxh3::xxh3_128(real.as_os_str().as_bytes());
        let queue = paths::in_journal(OPEN_LOGS).join(format!("{name:x}"));
        Self { path, claim: queue.with_extension("claim"), queue }
    }

    fn spool(&self, key: Key) -> PathBuf {
        self.queue.join(format!("{key:x}.{SPOOL}"))
    }

    /// Whether the item with `key` holds the claim, if any does.
    fn is_claimed_by(&self, key: Key) -> Option<bool> {
        fs::read_link(&self.claim).ok().map(|holder| holder == Path::new(&format!("{key:x}")))
    }

    /// Returns false if the log is claimed already.
    fn try_claim(&self, holder: &str) -> io::Result<bool> {
        let made = symlink(holder, &self.claim).or_else(|error| match error.kind() {
            ErrorKind::NotFound => fs::create_dir_all(paths::in_journal(OPEN_LOGS))
                .and_then(|()| symlink(holder, &self.claim)),
            _ => Err(error),
        });
        match made {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
            made => made.map(|()| true),
        }
    }

    /// Returns the item's spool, unless it may write to the log. All ranks of an item call this.
    fn claim_or_spool(&self, key: Key) -> io::Result<Option<File>> {
        let spool = self.spool(key);
        if !spool.exists()
            && (self.try_claim(&format!("{key:x}"))? || self.is_claimed_by(key) == Some(true))
        {
            return Ok(None);
        }
        HAS_SPOOLED.store(true, Relaxed);
        self.create_queue()?;
        File::options().create(true).append(true).open(spool).map(Some)
    }

    fn create_queue(&self) -> io::Result<()> {
        fs::create_dir_all(&self.queue)?;
        // It is there already for all but the first.
        let _ = symlink(self.path, self.queue.join(LINK));
        Ok(())
    }

    /// Finds the lines of the item with `key`, which has ended.
    pub fn lines_of(&self, key: Key) -> io::Result<Lines> {
        let spool = self.spool(key);
        let is_contended = self.queue.exists();
        Ok(match (self.is_claimed_by(key), is_contended && spool.exists()) {
            // The claim became free between the moments at which two of its ranks opened the log.
            (Some(true), true) => {
                self.append(&spool)?;
                Lines::InLog { is_contended }
            }
            (_, true) => Lines::Spooled(spool),
            (Some(false), false) => Lines::Mixed,
            (_, false) => Lines::InLog { is_contended },
        })
    }

    /// Gives up the claim or queues the spool of the item with `key`, which has ended.
    pub fn release(&self, key: Key) -> io::Result<()> {
        if self.is_claimed_by(key) == Some(true) {
            if_present(fs::remove_file(&self.claim))?;
        }
        if_present(fs::rename(self.spool(key), self.place_in_queue(key)))?;
        self.drain()
    }

    /// Adds the `saved` lines of the reused item with `key`.
    pub fn restore(path: &Path, key: Key, saved: &Path) -> io::Result<()> {
        // A log has its real path only once it exists.
        open_cleared(path)?;
        let log = SharedLog::new(path);
        log.create_queue()?;
        symlink(saved, log.place_in_queue(key))?;
        log.drain()
    }

    fn place_in_queue(&self, key: Key) -> PathBuf {
        self.queue.join(format!("{}-{key:x}.{QUEUED}", nanoseconds(SystemTime::now())))
    }

    /// The files of the queue with this `extension`, the oldest first.
    fn waiting(&self, extension: &str) -> BTreeSet<PathBuf> {
        entries(&self.queue)
            .map(|entry| entry.path())
            .filter(|path| path.extension() == Some(extension.as_ref()))
            .collect()
    }

    /// Another process may fail to claim the log meanwhile, so this looks again after each release.
    fn drain(&self) -> io::Result<()> {
        while !self.waiting(QUEUED).is_empty() && self.try_claim(NO_ITEM)? {
            let appended = self.append_all(QUEUED);
            if_present(fs::remove_file(&self.claim)).and(appended)?;
        }
        Ok(())
    }

    fn append_all(&self, extension: &str) -> io::Result<()> {
        self.waiting(extension).iter().try_for_each(|lines| if_present(self.append(lines)))
    }

    /// Moves the content of `lines` to the log's end.
    fn append(&self, lines: &Path) -> io::Result<()> {
        io::copy(&mut File::open(lines)?, &mut open_cleared(self.path)?)?;
        fs::remove_file(lines)
    }
}
