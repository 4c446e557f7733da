//! Assigns each use of a file to the items that are running.
//!
//! A use belongs to the item whose output its thread is producing. A thread that a program has started
//! produces none, so its uses belong to every item that is running in its process.

use super::paths;
use super::uses::{Access, Stamp, Use, Uses, nanoseconds};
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
pub(super) type Owner = Option<usize>;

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

/// One call of [`watch`] that has not returned.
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

pub(super) fn current_owner() -> Owner {
    Sink::current().recorded_item()
}

#[inline]
pub(crate) fn is_watching() -> bool {
    WATCHER.load(Relaxed) != 0
}

/// Makes this process the one that watches.
pub(super) fn start() {
    WATCHER.store(std::process::id(), Relaxed);
}

/// Whether this thread's files are watched now.
pub(super) fn is_thread_watched() -> bool {
    is_watching() && !IS_PAUSED.get()
}

/// Calls `run`, and returns the uses that belong to it.
pub(super) fn watch<T>(key: Option<Key>, run: impl FnOnce() -> T) -> (T, Uses) {
    let mut watches = lock(&WATCHES);
    watches.begun += 1;
    let number = watches.begun;
    watches.running.push(Watch { number, owner: current_owner(), key, uses: Uses::NONE });
    drop(watches);
    let result = run();
    let running = &mut lock(&WATCHES).running;
    let own = running.iter().position(|watch| watch.number == number).expect("it was added above");
    (result, running.swap_remove(own).uses)
}

/// Returns the uses that have belonged to no watch, and forgets them.
pub(super) fn take_outside() -> Uses {
    std::mem::replace(&mut lock(&WATCHES).outside, Uses::NONE)
}

/// Calls `run`, whose files are the runtime's own business and no item's.
pub(crate) fn unwatched<T>(run: impl FnOnce() -> T) -> T {
    with_flag(&IS_PAUSED, true, run)
}

/// The key of the item that this thread works for, if the journal records one.
pub(crate) fn current_key() -> Option<Key> {
    lock(&WATCHES).of(current_owner()).find_map(|watch| watch.key)
}

/// Notes that `path` is about to be used.
pub(super) fn note(path: &Path, access: Access) {
    if !is_thread_watched() || WATCHER.load(Relaxed) != std::process::id() {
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

pub(super) fn add(owner: Owner, path: PathBuf, used: Use) {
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
