//! Which files the running items and statements use, while there is a journal.
//!
//! A use belongs to the item whose output its thread is producing. A thread that a program has started
//! produces none, so its uses belong to every item that is running in its process.

mod calls;
mod children;
pub(crate) mod command;
mod libraries;
pub(crate) mod logs;
mod paths;
mod uses;

pub(crate) use paths::{
    absolute, create_whole, in_journal, is_job_output, is_slurm_output, relative,
};
pub(crate) use uses::{Access, Stamp, Use, Uses, nanoseconds};

use crate::ordered_output::Sink;
use crate::process::parent::{self, Topic};
use crate::system::flag::with_flag;
use crate::system::sync::lock;
use crate::value::Writer;
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::SystemTime;

/// A digest of an item's code and inputs, by which the journal knows it.
pub(crate) type Key = u128;

/// Tells apart the items that are running in this process. It is none on a thread outside them.
type Owner = Option<usize>;

/// The id of the process that watches, or 0. A program's own forks must not take our locks.
static WATCHER: AtomicU32 = AtomicU32::new(0);
static WATCHES: Mutex<Watches> =
    Mutex::new(Watches { begun: 0, running: Vec::new(), outside: Uses::NONE });

thread_local! {
    static IS_PAUSED: Cell<bool> = const { Cell::new(false) };
}

struct Watches {
    begun: u64,
    running: Vec<Watch>,
    /// What has been used while no watch was running.
    outside: Uses,
}

/// One call of [`collect`] that has not returned.
struct Watch {
    number: u64,
    owner: Owner,
    key: Option<Key>,
    uses: Uses,
}

impl Watches {
    /// The watches to which a use by `owner` belongs.
    fn of(&mut self, owner: Owner) -> impl Iterator<Item = &mut Watch> {
        let is_known = owner.is_some() && self.running.iter().any(|watch| watch.owner == owner);
        self.running.iter_mut().filter(move |watch| !is_known || watch.owner == owner)
    }
}

fn current_owner() -> Owner {
    Sink::current().recorded_item()
}

/// Begins to watch all files but the job's own: its executable and output, its `journal` and its `trace`.
pub(crate) fn start(journal: &Path, trace: Option<&Path>) {
    paths::start(journal, trace);
    children::start();
    WATCHER.store(std::process::id(), Relaxed);
}

#[inline]
pub(crate) fn is_watching() -> bool {
    WATCHER.load(Relaxed) != 0
}

/// Calls `run`, whose files are the runtime's own business and no item's.
pub(crate) fn unwatched<T>(run: impl FnOnce() -> T) -> T {
    with_flag(&IS_PAUSED, true, run)
}

/// Calls `run`, and returns the files that it has used. `key` is that of the item which it is part of.
/// Checks that cost a system call are made only if its code `is_global`.
pub(crate) fn collect<T>(key: Option<Key>, is_global: bool, run: impl FnOnce() -> T) -> (T, Uses) {
    if !is_watching() {
        return (run(), Uses::NONE);
    }
    let owner = current_owner();
    let mut watches = lock(&WATCHES);
    watches.begun += 1;
    let number = watches.begun;
    watches.running.push(Watch { number, owner, key, uses: Uses::NONE });
    drop(watches);
    let result = run();
    if is_global {
        libraries::note_loaded();
        children::note_unwrapped();
    }
    children::note_uses(owner);
    let running = &mut lock(&WATCHES).running;
    let own = running.iter().position(|watch| watch.number == number).expect("it was added above");
    (result, running.swap_remove(own).uses)
}

/// The key of the item that this thread works for, if the journal records one.
pub(crate) fn current_key() -> Option<Key> {
    lock(&WATCHES).of(current_owner()).find_map(|watch| watch.key)
}

/// What statements outside items have used since the last call.
pub(crate) fn take_outside() -> Uses {
    children::note_unwrapped();
    children::note_uses(None);
    std::mem::replace(&mut lock(&WATCHES).outside, Uses::NONE)
}

/// Notes that `path` is about to be used.
fn note(path: &Path, access: Access) {
    if !is_watching() || IS_PAUSED.get() || WATCHER.load(Relaxed) != std::process::id() {
        return;
    }
    unwatched(|| {
        let Some((path, access)) = paths::watched(path, access) else { return };
        let before = match access {
            Access::List => Some(Stamp { size: 0, modified: nanoseconds(SystemTime::now()) }),
            _ => match std::fs::metadata(&path) {
                Ok(found) if !found.is_file() => return,
                found => found.ok().as_ref().map(Stamp::from),
            },
        };
        add(current_owner(), path, Use { access, before });
    });
}

/// Adds uses that were seen in another process, on behalf of this thread.
pub(crate) fn adopt(uses: Uses) {
    uses.into_iter().for_each(|(path, used)| add(current_owner(), path, used));
}

fn add(owner: Owner, path: PathBuf, used: Use) {
    if paths::is_own(&path) {
        return;
    }
    // A member may crash at any time, so its rank hears of each use at once.
    if parent::exists() {
        let mut writer = Writer::default();
        writer.put(&Uses::one(path, used));
        return parent::tell(Topic::Files, &writer.bytes);
    }
    let mut watches = lock(&WATCHES);
    if watches.running.is_empty() {
        return watches.outside.add(path, used);
    }
    watches.of(owner).for_each(|watch| watch.uses.add(path.clone(), used));
}
