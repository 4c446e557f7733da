//! `--journal` and `--resume`. Each rank records an item as it finishes it, in a file of its own.
//!
//! An item is known by a digest of its code and inputs, so it is found again on any number of
//! ranks, and is not found once either has changed. Its record names the files that it has used.

mod file;
mod folder;
mod footprint;
mod history;
mod lease;
mod past;
mod review;
mod tally;

use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::files::{self, Uses};
use crate::system::sync::lock;
use crate::value::{Reader, Writer};
use crate::{comm, fatal};
use file::Kind;
use foldhash::HashMap;
use footprint::Footprint;
use lease::Lease;
use past::Past;
use review::Review;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

pub(crate) use {file::Key, folder::Owner, past::Entry};

/// A record is safe from `kill -9` once it is written. This bounds what a host that fails can lose.
const SYNC_PERIOD: Duration = Duration::from_secs(1);

struct Journal {
    path: PathBuf,
    /// Made when this rank starts its first item.
    file: OnceLock<File>,
    /// Held while appending.
    synced: Mutex<Instant>,
    review: Review,
    runs: Mutex<HashMap<Key, u64>>,
    /// This rank is to say what it has reused.
    owes_summary: AtomicBool,
    /// What keeps a second job out, on the job's first rank.
    hold: Option<(Lease, File)>,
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
    let (mut news, mut hold) = (Writer::default(), None);
    if is_first {
        let opened = folder::open(workflow, folder, may_resume);
        news.put(&opened.as_ref().err().cloned());
        opened.iter().for_each(|opened| news.put(&(opened.lease.run..opened.began)));
        hold = opened.ok().map(|opened| (opened.lease, opened.lock));
    }
    let news = comm::broadcast_to_job(news.bytes);
    let mut news = Reader::new(&news, None);
    news.take::<Option<String>>().map_or(Ok(()), Err)?;
    let (run, began): (u64, u64) = (news.take(), news.take());
    // All ranks must agree on which logs are this run's.
    status::resume_from(SystemTime::UNIX_EPOCH + Duration::from_nanos(began));

    let past = Past::load(&absolute, run, group, rank)
        .unwrap_or_else(|error| give_up("read", folder, error));
    let owes_summary = (rank == 0 && !past.entries.is_empty()).into();
    // What this run writes must have a later date than its start.
    crate::ops::start::await_tick();
    let (path, review) =
        (folder::file_of(&absolute, run, group, rank), Review::new(Box::leak(past.into())));
    let (file, synced, runs) = (OnceLock::new(), Instant::now().into(), Mutex::default());
    JOURNAL.get_or_init(|| Journal { path, file, synced, review, runs, owes_summary, hold });
    fatal::RECORD_CAUSE.get_or_init(|| mark_running);
    // SAFETY: no precondition. A file that may not grow is then an error that can be named.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    Ok(())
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

pub(crate) fn has_entries() -> bool {
    JOURNAL.get().is_some_and(|journal| !journal.review.past.entries.is_empty())
}

/// Before a fan of so many `items` that the journal records.
pub(crate) fn begin_fan(items: u64) {
    record_statements();
    JOURNAL.get().inspect(|journal| journal.review.tally.expect(items));
}

/// The record of an item of `fan`, unless its files have changed since. `former` gives its key in format 1.
pub(crate) fn recall(
    fan: Key,
    key: Key,
    former: impl FnOnce() -> Option<Key>,
) -> Option<&'static Entry> {
    let review = &JOURNAL.get()?.review;
    let entry = review.past.find(key).or_else(|| review.past.find(former()?));
    let entry = entry.filter(|entry| review.allows(entry));
    if entry.is_none_or(|entry| !entry.is_finished()) {
        review.prepare(fan);
    }
    entry
}

pub(crate) fn note_reuse(entry: &Entry) {
    let kind = JOURNAL.get().map(|journal| journal.review.note_reuse(entry));
    if let Some(kind) = kind.filter(|_| entry.kind.has_footprint()) {
        write(entry.key, kind, |_| {});
    }
}

/// How often this process has asked about `key` before.
pub(crate) fn count_run(key: Key) -> u128 {
    let count = |journal: &Journal| {
        *lock(&journal.runs).entry(key).and_modify(|count| *count += 1).or_default()
    };
    JOURNAL.get().map_or(0, count).into()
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

/// Records a finished item of `fan`.
pub(crate) fn append(fan: Option<Key>, key: Key, uses: Uses, report: impl FnOnce(&mut Writer)) {
    let footprint = Footprint::of(fan, uses);
    if footprint.files.is_empty() {
        return write(key, Kind::Finished, report);
    }
    write(key, Kind::FinishedWithFiles, |writer| {
        put_footprint(&footprint, writer);
        report(writer);
    });
}

/// Records the files of the statements since the last fan, since their changes undo no item.
fn record_statements() {
    let footprint = Footprint::of(None, files::take_outside());
    if !footprint.files.is_empty() {
        write(0, Kind::Statements, |writer| put_footprint(&footprint, writer));
    }
}

fn put_footprint(footprint: &Footprint, writer: &mut Writer) {
    let mut part = Writer::default();
    part.put(footprint);
    writer.put_bytes(&part.bytes);
}

fn write(key: Key, kind: Kind, content: impl FnOnce(&mut Writer)) {
    let Some(journal) = JOURNAL.get() else { return };
    let mut record = Writer { bytes: vec![0; file::HEAD], bulk: None };
    content(&mut record);
    record.bytes.extend([0; file::TAIL]);
    file::seal(&mut record.bytes, key, kind);

    let (mut file, mut synced) = (journal.file(), lock(&journal.synced));
    file.write_all(&record.bytes).unwrap_or_else(|error| give_up("write", &journal.path, error));
    if synced.elapsed() > SYNC_PERIOD {
        *synced = Instant::now();
        drop(synced);
        sync();
    }
}

/// Says once how many items this run has reused, and why not the others.
pub(crate) fn summarize() {
    let Some(journal) = JOURNAL.get().filter(|journal| !journal.review.tally.is_empty()) else {
        return;
    };
    if journal.owes_summary.swap(false, Relaxed) && status::LEVEL.load(Relaxed) <= status::WARNING {
        status::say(format_args!("{}{}", journal.review.tally, status::LocationSuffix));
    }
}

/// After this rank's last statement.
pub(crate) fn close() -> Outcome {
    let Some(journal) = JOURNAL.get() else { return Ok(()) };
    record_statements();
    sync();
    summarize();
    journal.hold.iter().for_each(|(lease, _)| lease.release());
    match journal.review.broken_promise().filter(|_| !status::TERMINATING.load(Relaxed)) {
        Some(path) => bail!(
            "this result may be wrong: items that read `{}` could not be reused, and later work had changed it in an earlier run. Run with `--resume` once more, which makes it again",
            path.display()
        ),
        None => Ok(()),
    }
}

/// Some file systems tell only here that they are full.
fn sync() {
    if let Some((journal, file)) =
        JOURNAL.get().and_then(|journal| Some((journal, journal.file.get()?)))
    {
        file.sync_data().unwrap_or_else(|error| give_up("write", &journal.path, error));
    }
}

/// Records that this thread's item is ending the job. It may be called from a signal handler.
pub(crate) fn mark_running(cause: std::fmt::Arguments) {
    // A time limit is no fault of the items that it finds running.
    if status::TERMINATING.load(Relaxed) {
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
    file::seal(&mut record[..length], key, Kind::Fatal);
    let _ = file.write_all(&record[..length]);
}
