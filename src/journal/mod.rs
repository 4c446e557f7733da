//! `--journal` and `--resume`. Each rank records an item as it finishes it, in a file of its own.
//!
//! An item is known by a digest of its code and inputs, so it is found again on any number of
//! ranks, and is not found once either has changed. Its record names the files that it has used.

mod content;
mod events;
mod file;
mod folder;
mod footprint;
mod history;
mod lease;
mod listing;
mod past;
mod review;
mod tally;

use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::files;
use crate::files::logs::{self, SharedLog};
use crate::ordered_output::Log;
use crate::system::sync::lock;
use crate::value::{Reader, Writer};
use crate::{comm, fatal};
use events::Events;
use file::{RecordKind, RecordWriter};
use foldhash::HashMap;
use lease::FolderLease;
use past::Past;
use review::Review;
use std::cell::Cell;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, OnceLock};
use std::time::{Duration, Instant, SystemTime};

pub(crate) use {
    events::Event, files::Key, folder::JournalOwner, footprint::Footprint, past::Entry,
};

/// A record is safe from `kill -9` once it is written. This bounds what a host that fails can lose.
const SYNC_PERIOD: Duration = Duration::from_secs(1);

struct Journal {
    path: PathBuf,
    /// It is made when this rank starts its first item.
    file: OnceLock<File>,
    /// When the file was last synced. Its lock is held while a record is appended.
    synced: Mutex<Instant>,
    events: Events,
    review: Review,
    /// By the key of a fan, how often this process has run it.
    runs: Mutex<HashMap<Key, u64>>,
    /// This rank is to say what it has reused.
    owes_summary: AtomicBool,
    /// What keeps a second job out, on the job's first rank.
    hold: Option<(FolderLease, File)>,
}

static JOURNAL: OnceLock<Journal> = OnceLock::new();

thread_local! {
    /// The item that this thread is running.
    static RUNNING: Cell<Option<Key>> = const { Cell::new(None) };
}
/// The item of an ensemble, to which every thread of this rank belongs.
static MEMBER: Mutex<Option<Key>> = Mutex::new(None);

/// Opens the journal on all ranks of the job together. `rank` counts within `group`, or within the job under `run`.
pub(crate) fn open(
    workflow: JournalOwner,
    folder: &Path,
    may_resume: bool,
    (group, rank): (&str, usize),
    is_first: bool,
) -> Result<(), String> {
    // Puppets change the working directory.
    let absolute = std::path::absolute(folder).unwrap_or_else(|_| folder.into());
    let mut news = Writer::default();
    let mut hold = None;
    if is_first {
        let opened = folder::open(workflow, folder, may_resume);
        news.put(&opened.as_ref().err().cloned());
        if let Ok(opened) = opened {
            news.put(&opened.lease.run);
            news.put(&opened.logs_kept_since);
            news.put(&(files::nanoseconds(status::launched()) as u64));
            hold = Some((opened.lease, opened.lock));
        }
    }
    let news = comm::broadcast_to_job(news.bytes);
    let mut news = Reader::new(&news, None);
    news.take::<Option<String>>().map_or(Ok(()), Err)?;
    let run: u64 = news.take();
    let logs_kept_since: Option<u64> = news.take();
    // All ranks must agree on which logs are this run's.
    let began = Duration::from_nanos(logs_kept_since.unwrap_or(news.take()));
    status::resume_from(SystemTime::UNIX_EPOCH + began);

    let past = Past::load(&absolute, run, group, rank)
        .unwrap_or_else(|error| give_up("read", folder, error));
    let owes_summary = (rank == 0 && !past.entries.is_empty()).into();
    logs::await_tick();
    JOURNAL.get_or_init(|| Journal {
        path: folder::file_of(&absolute, run, group, rank),
        events: Events::new(folder::file_of(&absolute, run, group, rank).with_extension("events")),
        file: OnceLock::new(),
        synced: Instant::now().into(),
        review: Review::new(Box::leak(past.into()), logs_kept_since.is_some()),
        runs: Mutex::default(),
        owes_summary,
        hold,
    });
    fatal::RECORD_CAUSE.get_or_init(|| mark_running);
    // A file that may not grow is then an error that can be named.
    // SAFETY: ignoring a signal installs no handler.
    unsafe { libc::signal(libc::SIGXFSZ, libc::SIG_IGN) };
    Ok(())
}

/// Begins to watch files. On a rank, this follows [`open`] and comes before any statement.
pub(crate) fn start_watching(folder: &Path, trace: Option<&Path>) {
    files::start(folder, trace);
    if let Some(Err(error)) = JOURNAL.get().map(|journal| journal.review.save_shared_logs()) {
        give_up("write", folder, error);
    }
}

/// Ends the job, since going on would spend the allocation on work that a later run could not find.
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

/// Announces a fan of so many `items` that the journal records.
pub(crate) fn begin_fan(items: u64) {
    record_statements();
    if let Some(journal) = JOURNAL.get() {
        journal.review.tally.expect(items);
    }
}

/// Tells `henson status` of an `event` in `fan`. `number` is the item's, or the count of all.
pub(crate) fn note(event: Event, fan: Key, number: i64) {
    if let Some(journal) = JOURNAL.get() {
        journal.events.add(event, fan, number);
    }
}

/// The record of an item, unless its files have changed since. `former` gives its key in format 1.
pub(crate) fn recall(key: Key, former: impl FnOnce() -> Option<Key>) -> Option<&'static Entry> {
    let review = &JOURNAL.get()?.review;
    let entry = review.past.find(key).or_else(|| review.past.find(former()?));
    entry.filter(|entry| review.allows(entry))
}

/// Counts a finished item as reused, and puts its lines back into the logs that it shares.
pub(crate) fn reuse(entry: &Entry) {
    match JOURNAL.get().map(|journal| journal.review.reuse(entry)) {
        Some(Ok(Some(kind))) => write(entry.key, kind, 0, |_| {}),
        Some(Err((log, error))) => lose_log(&log, error),
        _ => {}
    }
}

fn lose_log(log: &Path, error: io::Error) -> ! {
    fatal::die(format_args!("cannot write `{}`: {error}", log.display()))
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

/// Runs this rank's part of an item. If that ends the job, the item gets a record that says so.
pub(crate) fn while_running<T>(key: Key, run: impl FnOnce() -> T) -> T {
    JOURNAL.get().map(Journal::file);
    let outer = RUNNING.replace(Some(key));
    let result = run();
    RUNNING.set(outer);
    result
}

/// The item that this thread is running.
pub(crate) fn running() -> Option<Key> {
    RUNNING.get()
}

/// Lets all threads count as part of the item that this one runs, or ends that.
pub(crate) fn cover_threads(covers: bool) {
    *lock(&MEMBER) = RUNNING.get().filter(|_| covers);
}

/// Runs the item with `key` of `fan`, and returns its files if it succeeds.
pub(crate) fn watch(
    fan: Key,
    key: Key,
    is_global: bool,
    run: impl FnOnce() -> Outcome,
) -> Outcome<Footprint> {
    let (outcome, uses) = files::collect(Some(key), is_global, || while_running(key, run));
    let logs: Vec<_> = uses.logs().cloned().collect();
    let footprint = outcome.map(|()| {
        Footprint::of_item(fan, key, uses)
            .unwrap_or_else(|error| give_up("write", &files::in_journal(""), error))
    });
    for log in logs {
        files::unwatched(|| SharedLog::new(&log).release(key))
            .unwrap_or_else(|error| lose_log(&log, error));
    }
    footprint
}

/// Records a finished item. Its report is `before`, the text of `log`, and `after`.
pub(crate) fn append(key: Key, footprint: &Footprint, before: &[u8], log: &Log, after: &[u8]) {
    let text = &log.text;
    let (kind, files) = match footprint.files.is_empty() {
        true => (RecordKind::Finished, Vec::new()),
        false => (RecordKind::FinishedWithFiles, with_length(footprint)),
    };
    write(key, kind, files.len() + before.len() + text.len() + after.len(), |record| {
        record.add(&files);
        record.add(before);
        text.read(0..text.len(), |_, piece| record.add(piece));
        record.add(after);
    });
}

/// Records the files of the statements since the last fan, since their changes undo no item.
fn record_statements() {
    let footprint = Footprint::of_statements(files::take_outside());
    if !footprint.files.is_empty() {
        let content = with_length(&footprint);
        write(0, RecordKind::Statements, content.len(), |record| record.add(&content));
    }
}

fn with_length(footprint: &Footprint) -> Vec<u8> {
    let mut part = Writer::default();
    part.put(footprint);
    let mut whole = Writer::default();
    whole.put_bytes(&part.bytes);
    whole.bytes
}

/// Appends a record, to which `content` adds `length` bytes.
fn write(key: Key, kind: RecordKind, length: usize, content: impl FnOnce(&mut RecordWriter)) {
    let Some(journal) = JOURNAL.get() else { return };
    let mut record = RecordWriter::new(journal.file(), key, kind, length);
    let mut synced = lock(&journal.synced);
    content(&mut record);
    record.finish().unwrap_or_else(|error| give_up("write", &journal.path, error));
    if synced.elapsed() > SYNC_PERIOD {
        *synced = Instant::now();
        drop(synced);
        sync();
    }
}

/// Does what is still to be done when a failure ends the job.
pub(crate) fn close_after_failure() {
    if is_open() && files::is_watching() {
        logs::flush_queues();
    }
    JOURNAL.get().inspect(|journal| journal.events.flush());
    summarize();
}

/// Says once how many items this run has reused, and why not the others.
fn summarize() {
    let Some(journal) = JOURNAL.get().filter(|journal| !journal.review.tally.is_empty()) else {
        return;
    };
    if journal.owes_summary.swap(false, Relaxed) && status::LEVEL.load(Relaxed) <= status::WARNING {
        status::say(format_args!("{}{}", journal.review.tally, status::LocationSuffix));
    }
}

/// Closes the journal after this rank's last statement. It fails if the run's result is in doubt.
pub(crate) fn close() -> Outcome {
    let Some(journal) = JOURNAL.get() else { return Ok(()) };
    record_statements();
    sync();
    journal.events.flush();
    summarize();
    if let Some((lease, _)) = &journal.hold {
        lease.release();
    }
    match journal.review.misread_file().filter(|_| !status::TERMINATING.load(Relaxed)) {
        Some(path) => bail!(
            "this result may be wrong: items that read `{}` could not be reused, and later work had changed it in an earlier run. Run with `--resume` once more, which makes it again",
            path.display()
        ),
        None => Ok(()),
    }
}

/// Writes the records to the disk. Some file systems tell only here that they are full.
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
    file::seal(&mut record[..length], key, RecordKind::Fatal);
    let _ = file.write_all(&record[..length]);
    // This takes memory, which after a crash may fail. So it comes last, and only if there is a need.
    if logs::has_spooled() {
        logs::flush_queues();
    }
}
