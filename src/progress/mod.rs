//! Shows on a terminal how far a long loop has come.
//!
//! Items are not counted, which would slow the fastest loops. Instead, a few times a second, the
//! next spans are sampled, and each of those carries the number of its item.

mod screen;
mod terminal;

use crate::diagnostics::nodes::{NO_ITEM, NodeInfo, SpanObserver};
use crate::system::sync::lock;
use screen::Screen;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(125);
/// A loop that is over sooner shows nothing.
const SHOW_AFTER: Duration = Duration::from_secs(1);
/// How many spans are sampled in one tick.
const SAMPLES: i64 = 256;
const BAR_WIDTH: usize = 16;
const FREE: u32 = u32::MAX;

static DISPLAY: OnceLock<(Mutex<Screen>, &'static [NodeInfo])> = OnceLock::new();
/// The slots for the loops that are shown: the outermost, and one within it.
static LOOPS: [LoopProgress; 2] = [const { LoopProgress::new() }; 2];
static SAMPLES_LEFT: AtomicI64 = AtomicI64::new(0);

struct LoopProgress {
    node: AtomicU32,
    /// How many loops have used this slot.
    generation: AtomicU64,
    /// The loop's range, which is empty if it is not known, and the highest item that has started.
    start: AtomicI64,
    end: AtomicI64,
    reached: AtomicI64,
}

/// Turns progress bars on, if there is a terminal.
pub(crate) fn start(nodes: &'static [NodeInfo]) {
    let can_draw = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    if can_draw && let Some(terminal) = terminal::find() {
        DISPLAY.get_or_init(|| (Screen::new(terminal).into(), nodes));
    }
}

/// The progress bar of one loop. It holds a slot of [`LOOPS`] until it is dropped.
pub(crate) struct Bar(usize);

/// Makes a bar for the loop `node`, if bars are on and a slot is free.
#[inline(always)]
pub(crate) fn bar(node: u32) -> Option<Bar> {
    DISPLAY.get().and_then(|_| claim(node))
}

#[cold]
fn claim(node: u32) -> Option<Bar> {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| _ = std::thread::Builder::new().spawn(keep_drawing));
    let try_claim = |slot: &LoopProgress| {
        slot.node.load(Relaxed) == FREE
            && slot.node.compare_exchange(FREE, node, Relaxed, Relaxed).is_ok()
    };
    let index = LOOPS.iter().position(try_claim)?;
    let slot = &LOOPS[index];
    slot.generation.store(slot.generation.load(Relaxed) + 1, Relaxed);
    slot.set_range(&(0..0));
    // Sampling starts at once, since an earlier loop may have used up this tick's samples, and the
    // first item may be long.
    if SAMPLES_LEFT.load(Relaxed) <= 0 && index == 0 {
        start_sampling();
    }
    Some(Bar(index))
}

impl Bar {
    /// Says which items the loop has.
    pub fn set_range(&self, range: &Range<i64>) {
        LOOPS[self.0].set_range(range);
    }
}

impl Drop for Bar {
    #[cold]
    fn drop(&mut self) {
        LOOPS[self.0].node.store(FREE, Relaxed);
        DISPLAY.get().filter(|_| self.0 == 0).inspect(|(screen, _)| lock(screen).erase());
    }
}

fn start_sampling() {
    SAMPLES_LEFT.store(SAMPLES, Relaxed);
    SpanObserver::Progress.set_enabled(true);
}

/// Records that `node` has begun for an `item` of the loop around it.
pub(crate) fn sample(node: u32, item: i64) {
    if SAMPLES_LEFT.fetch_sub(1, Relaxed) <= 1 {
        SpanObserver::Progress.set_enabled(false);
    }
    if let Some(within) = DISPLAY.get().and_then(|(_, nodes)| nodes[node as usize].within) {
        reach(within, item);
    }
}

/// Notes that the loop `node` has come to `item`.
pub(crate) fn reach(node: u32, item: i64) {
    if let Some(slot) = LOOPS.iter().find(|slot| slot.node.load(Relaxed) == node) {
        slot.reached.fetch_max(item, Relaxed);
    }
}

fn keep_drawing() {
    let Some((screen, nodes)) = DISPLAY.get() else { return };
    // For each slot: the generation that was last seen, and the time and item at which it was first
    // seen.
    let mut seen = [(0, Instant::now(), NO_ITEM); 2];
    loop {
        start_sampling();
        std::thread::sleep(TICK);
        // The screen is locked before the slots are read, so that no bar appears after its loop has
        // ended.
        let mut screen = lock(screen);
        let mut parts = Vec::new();
        for (slot, (generation, since, first)) in LOOPS.iter().zip(&mut seen) {
            if std::mem::replace(generation, slot.generation.load(Relaxed)) != *generation {
                *since = Instant::now();
                *first = slot.reached.load(Relaxed).max(slot.start.load(Relaxed));
            }
            let node = nodes.get(slot.node.load(Relaxed) as usize);
            parts.extend(
                node.filter(|_| since.elapsed() >= SHOW_AFTER)
                    .map(|node| slot.describe(node.name, since.elapsed(), *first)),
            );
        }
        if parts.is_empty() { screen.erase() } else { screen.draw(&parts.join("  >  ")) }
    }
}

impl LoopProgress {
    const fn new() -> Self {
        let start = AtomicI64::new(0);
        let end = AtomicI64::new(0);
        let reached = AtomicI64::new(NO_ITEM);
        Self { node: AtomicU32::new(FREE), generation: AtomicU64::new(0), start, end, reached }
    }

    fn set_range(&self, range: &Range<i64>) {
        self.start.store(range.start, Relaxed);
        self.end.store(range.end, Relaxed);
        self.reached.store(NO_ITEM, Relaxed);
    }

    /// Formats the bar of a loop that was at item `first` when it was first seen, `elapsed` ago.
    fn describe(&self, title: &str, elapsed: Duration, first: i64) -> String {
        let title: String = title.chars().filter(|letter| !letter.is_control()).take(32).collect();
        let [start, end] = [&self.start, &self.end].map(|end| end.load(Relaxed));
        let reached = self.reached.load(Relaxed).max(start);
        let done = reached.abs_diff(start);
        let elapsed = elapsed.as_secs_f64();
        if reached >= end {
            return format!("{title}  {}  {}", done + 1, clock(elapsed));
        }
        let total = end.abs_diff(start);
        let bar = "#".repeat((done as f64 / total as f64 * BAR_WIDTH as f64) as usize);
        let left = elapsed * end.abs_diff(reached) as f64 / reached.abs_diff(first) as f64;
        let left = if left.is_finite() { format!(", {} left", clock(left)) } else { String::new() };
        format!("{title}  [{bar:-<BAR_WIDTH$}] {}/{total}  {}{left}", done + 1, clock(elapsed))
    }
}

fn clock(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
