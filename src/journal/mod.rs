//! `--journal` and `--resume`. Each rank records an item as it finishes it, in a file of its own.
//!
//! An item is known by a digest of its code and inputs, so it is found again on any number of
//! ranks, and is not found once either has changed.

mod file;
mod folder;

use crate::bytes::{Reader, Writer};
use crate::fatal;
use crate::sync::lock;
use crate::{comm, status};
use foldhash::HashMap;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

pub(crate) use {file::Key, folder::Owner};

/// A record is safe from `kill -9` once it is written. This bounds what a host that fails can lose.
const SYNC_PERIOD: Duration = Duration::from_secs(1);

struct Journal {
    path: PathBuf,
    /// Made when this rank starts its first item.
    file: OnceLock<File>,
    /// Held while appending.
    synced: Mutex<Instant>,
    entries: HashMap<Key, Entry>,
    runs: Mutex<HashMap<Key, u64>>,
    _lock: Option<File>,
}

/// What an earlier run recorded of an item.
pub(crate) struct Entry {
    /// If not, the item ended that run, and the record says how.
    pub is_finished: bool,
    file: Arc<Path>,
    content: Range<u64>,
}

static JOURNAL: OnceLock<Journal> = OnceLock::new();

thread_local! {
    static RUNNING: Cell<Option<Key>> = const { Cell::new(None) };
}
/// The item of an ensemble, to which every thread of this rank belongs.
static MEMBER: Mutex<Option<Key>> = Mutex::new(None);

/// Collective over the job. `rank` is this one's in `group`, or in the job under `run`.
pub(crate) fn open(
    workflow: Owner,
    folder: &Path,
    may_resume: bool,
    (group, rank): (&str, usize),
    is_first: bool,
) -> Result<(), String> {
    // Puppets change the working directory.
    let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    let (mut news, mut lock) = (Writer::default(), None);
    if is_first {
        let opened = folder::open(workflow, folder, may_resume);
        news.put(&opened.as_ref().err().cloned());
        opened.iter().for_each(|opened| news.put(&(opened.run..opened.began)));
        lock = opened.ok().map(|opened| opened.lock);
    }
    let news = comm::broadcast_to_job(news.bytes);
    let mut news = Reader::new(&news, None);
    news.take::<Option<String>>().map_or(Ok(()), Err)?;
    let (run, began): (u64, u64) = (news.take(), news.take());
    // What finished items have printed to files is not to be cleared.
    status::resume_from(SystemTime::UNIX_EPOCH + Duration::from_nanos(began));

    let entries =
        load(&absolute, run, group, rank).unwrap_or_else(|error| give_up("read", folder, error));
    let path = folder::file_of(&absolute, run, group, rank);
    let (file, synced, runs) = (OnceLock::new(), Instant::now().into(), Mutex::default());
    JOURNAL.get_or_init(|| Journal { path, file, synced, entries, runs, _lock: lock });
    fatal::RECORD.get_or_init(|| mark_running);
    // SAFETY: no precondition. A file that may not grow is then an error that can be named.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    Ok(())
}

/// Rank 0 hands out the items that move, so it reads every rank's files. The others in a group read their own.
fn load(folder: &Path, run: u64, group: &str, rank: usize) -> io::Result<HashMap<Key, Entry>> {
    let paths: Vec<_> = match rank {
        0 => folder::files(folder)?
            .into_iter()
            .filter(|file| file.0 < run && file.1 == group)
            .map(|file| file.2)
            .collect(),
        _ if group.is_empty() => Vec::new(),
        _ => (1..run)
            .map(|run| folder::file_of(folder, run, group, rank))
            .filter(|path| path.exists())
            .collect(),
    };
    let mut entries = HashMap::<Key, Entry>::default();
    for path in paths.into_iter().map(Arc::<Path>::from) {
        let torn = file::scan(File::open(&path)?, |key, is_finished, content| {
            if entries.get(&key).is_none_or(|known| !known.is_finished) {
                entries.insert(key, Entry { is_finished, file: path.clone(), content });
            }
        })?;
        if torn > 0 {
            let path = path.display();
            status::warn(format_args!(
                "the last {torn} bytes of `{path}` are no whole record, and are ignored"
            ));
        }
    }
    Ok(entries)
}

/// Going on would spend the allocation on work that a later run could not find.
fn give_up(verb: &str, path: &Path, error: io::Error) -> ! {
    RUNNING.set(None);
    *lock(&MEMBER) = None;
    fatal::die(format_args!("cannot {verb} the journal `{}`: {error}", path.display()))
}

pub(crate) fn is_open() -> bool {
    JOURNAL.get().is_some()
}

#[cfg(feature = "mpi")]
pub(crate) fn has_entries() -> bool {
    JOURNAL.get().is_some_and(|journal| !journal.entries.is_empty())
}

pub(crate) fn find(key: Key) -> Option<&'static Entry> {
    JOURNAL.get()?.entries.get(&key)
}

/// How often this process has asked about `key` before.
pub(crate) fn count_run(key: Key) -> u128 {
    let count = |journal: &Journal| {
        *lock(&journal.runs).entry(key).and_modify(|count| *count += 1).or_default()
    };
    JOURNAL.get().map_or(0, count).into()
}

impl Entry {
    pub fn read(&self) -> Vec<u8> {
        let mut bytes = vec![0; (self.content.end - self.content.start) as usize];
        let read = File::open(&self.file)
            .and_then(|file| file.read_exact_at(&mut bytes, self.content.start));
        read.map_or_else(|error| give_up("read", &self.file, error), |()| bytes)
    }
}

impl Journal {
    fn file(&self) -> &File {
        self.file.get_or_init(|| {
            // A rank that does not share rank 0's file system has no folder yet.
            let made = self.path.parent().map_or(Ok(()), std::fs::create_dir_all);
            let file =
                made.and_then(|()| File::options().append(true).create_new(true).open(&self.path));
            file.unwrap_or_else(|error| give_up("write", &self.path, error))
        })
    }
}

/// Runs an item, which is marked if it ends the job.
pub(crate) fn while_running<T>(key: Key, run: impl FnOnce() -> T) -> T {
    JOURNAL.get().map(Journal::file);
    let outer = RUNNING.replace(Some(key));
    let result = run();
    RUNNING.set(outer);
    result
}

/// Lets every thread count as part of the item that this one runs, or of none.
pub(crate) fn cover_threads(covers: bool) {
    *lock(&MEMBER) = RUNNING.get().filter(|_| covers);
}

/// Records a finished item.
pub(crate) fn append(key: Key, content: impl FnOnce(&mut Writer)) {
    let Some(journal) = JOURNAL.get() else { return };
    let mut record = Writer { bytes: vec![0; file::HEAD], bulk: None };
    content(&mut record);
    record.bytes.extend([0; file::TAIL]);
    file::seal(&mut record.bytes, key, true);

    let (mut file, mut synced) = (journal.file(), lock(&journal.synced));
    file.write_all(&record.bytes).unwrap_or_else(|error| give_up("write", &journal.path, error));
    if synced.elapsed() > SYNC_PERIOD {
        *synced = Instant::now();
        drop(synced);
        sync();
    }
}

/// Some file systems tell only here that they are full.
pub(crate) fn sync() {
    if let Some((journal, file)) =
        JOURNAL.get().and_then(|journal| Some((journal, journal.file.get()?)))
    {
        file.sync_data().unwrap_or_else(|error| give_up("write", &journal.path, error));
    }
}

/// Records that this thread's item is ending the job. It may be called from a signal handler.
pub(crate) fn mark_running(cause: std::fmt::Arguments) {
    // A time limit is no fault of the items that it finds running.
    if status::TERMINATING.load(std::sync::atomic::Ordering::Relaxed) {
        return;
    }
    let key = RUNNING.take().or_else(|| *MEMBER.try_lock().ok()?);
    let Some((key, mut file)) = key.zip(JOURNAL.get().and_then(|journal| journal.file.get()))
    else {
        return;
    };
    let mut record = [0; 512];
    let mut room = &mut record[file::HEAD..512 - file::TAIL];
    let _ = room.write_fmt(cause);
    let length = 512 - room.len();
    file::seal(&mut record[..length], key, false);
    let _ = file.write_all(&record[..length]);
}
