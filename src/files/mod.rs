//! Which files the running items and statements use, while there is a journal.
//!
//! A use belongs to the item in whose log its thread is working. A thread that a program has started
//! works in none, so its uses belong to every item that is running in its process.

mod calls;
pub(crate) mod command;
mod libraries;
mod paths;
mod uses;

pub(crate) use libraries::note_libraries;
pub(crate) use paths::{absolute, relative};
pub(crate) use uses::{Access, Stamp, Use, Uses};

use crate::ordered_output::Sink;
use crate::process::parent::{self, Topic};
use crate::system::sync::lock;
use crate::value::Writer;
use std::cell::Cell;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

/// The process that watches, or 0. A program's own forks must not take our locks.
static WATCHER: AtomicU32 = AtomicU32::new(0);
static WATCHES: Mutex<Watches> =
    Mutex::new(Watches { begun: 0, running: Vec::new(), outside: Uses::NONE });

thread_local! {
    static IS_PAUSED: Cell<bool> = const { Cell::new(false) };
}

struct Watches {
    begun: u64,
    running: Vec<Watch>,
    /// What has been used while none was running.
    outside: Uses,
}

struct Watch {
    number: u64,
    item: Option<usize>,
    uses: Uses,
}

/// Begins to watch all but the job's `own` files and folders.
pub(crate) fn start<'a>(own: impl IntoIterator<Item = &'a Path>) {
    paths::start(own);
    WATCHER.store(std::process::id(), Relaxed);
}

#[inline]
pub(crate) fn is_watching() -> bool {
    WATCHER.load(Relaxed) != 0
}

/// Runs the runtime's own work on files.
pub(crate) fn unwatched<T>(run: impl FnOnce() -> T) -> T {
    crate::system::flag::with_flag(&IS_PAUSED, true, run)
}

/// Runs `run`, and gives what it has used.
pub(crate) fn collect<T>(run: impl FnOnce() -> T) -> (T, Uses) {
    let mut watches = lock(&WATCHES);
    watches.begun += 1;
    let number = watches.begun;
    watches.running.push(Watch { number, item: Sink::current().recorded_item(), uses: Uses::NONE });
    drop(watches);
    let result = run();
    let running = &mut lock(&WATCHES).running;
    let own = running.iter().position(|watch| watch.number == number).expect("it was added above");
    (result, running.swap_remove(own).uses)
}

/// What statements outside items have used since the last call.
pub(crate) fn take_outside() -> Uses {
    std::mem::replace(&mut lock(&WATCHES).outside, Uses::NONE)
}

/// Notes that `path` is about to be used.
pub(crate) fn note(path: &Path, access: Access) {
    if is_watching() && !IS_PAUSED.get() && WATCHER.load(Relaxed) == std::process::id() {
        unwatched(|| {
            let Some((path, access)) = paths::watched(path, access) else { return };
            match std::fs::metadata(&path) {
                Ok(found) if !found.is_file() => {}
                found => add(path, Use { access, before: found.ok().as_ref().map(Stamp::from) }),
            }
        });
    }
}

/// Adds uses that were seen in another process, on behalf of this thread.
pub(crate) fn adopt(uses: Uses) {
    uses.into_iter().for_each(|(path, used)| add(path, used));
}

fn add(path: PathBuf, used: Use) {
    if paths::is_own(&path) {
        return;
    } else if parent::exists() {
        let mut writer = Writer::default();
        writer.put(&Uses::one(path, used));
        return parent::tell(Topic::Files, &writer.bytes);
    }
    let item = Sink::current().recorded_item();
    let Watches { running, outside, .. } = &mut *lock(&WATCHES);
    let is_known = item.is_some() && running.iter().any(|watch| watch.item == item);
    for watch in running.iter_mut().filter(|watch| !is_known || watch.item == item) {
        watch.uses.add(path.clone(), used);
    }
    if running.is_empty() {
        outside.add(path, used);
    }
}
