//! Shows how far a long loop has come: as a bar on a terminal, or for a fan as lines in a log.
//!
//! Items are not counted, which would slow the fastest loops. Instead, a few times a second, the
//! next spans are sampled, and each of those carries the number of its item.

mod screen;
mod terminal;

use crate::diagnostics::nodes::{NO_ITEM, NodeInfo, SpanObserver};
use crate::diagnostics::status;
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
/// The time between the lines of a log doubles from the first of these to the second.
const LINE_PERIODS: [Duration; 2] = [Duration::from_secs(10), Duration::from_secs(600)];

/// The terminal, if there is one, and the workflow's nodes.
static DISPLAY: OnceLock<(Option<Mutex<Screen>>, &'static [NodeInfo])> = OnceLock::new();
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

/// Turns the display on.
pub(crate) fn start(nodes: &'static [NodeInfo]) {
    let can_draw = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    let screen = can_draw.then(terminal::find).flatten().map(|found| Screen::new(found).into());
    if screen.is_some() || status::LEVEL.load(Relaxed) <= status::WARNING {
        DISPLAY.get_or_init(|| (screen, nodes));
    }
}

fn screen() -> Option<&'static Mutex<Screen>> {
    DISPLAY.get()?.0.as_ref()
}

/// The progress bar of one loop. It holds a slot of [`LOOPS`] until it is dropped.
pub(crate) struct Bar(usize);

/// Makes a bar for the loop `node`, if it is to be shown and a slot is free.
#[inline(always)]
pub(crate) fn bar(node: u32) -> Option<Bar> {
    let (screen, nodes) = DISPLAY.get()?;
    if screen.is_some() || nodes[node as usize].name.starts_with("fan ") {
        claim(node)
    } else {
        None
    }
}

#[cold]
fn claim(node: u32) -> Option<Bar> {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| _ = std::thread::Builder::new().spawn(keep_showing));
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
    if SAMPLES_LEFT.load(Relaxed) <= 0 && index == 0 && screen().is_some() {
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
        screen().filter(|_| self.0 == 0).inspect(|screen| lock(screen).erase());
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

fn keep_showing() {
    let Some((screen, nodes)) = DISPLAY.get() else { return };
    // For each slot: the generation that was last seen, and the time and item at which it was first
    // seen.
    let mut seen = [(0, Instant::now(), NO_ITEM); 2];
    let mut period = LINE_PERIODS[0];
    let mut next_line = Instant::now() + period;
    loop {
        start_sampling();
        // A log's ticks are rare, since each takes a core from a rank for a moment.
        std::thread::sleep(if screen.is_some() { TICK } else { SHOW_AFTER });
        // The screen is locked before the slots are read, so that no bar appears after its loop has
        // ended.
        let screen = screen.as_ref().map(lock);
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
        match screen {
            Some(mut screen) if parts.is_empty() => screen.erase(),
            Some(mut screen) => screen.draw(&parts.join("  >  ")),
            None if !parts.is_empty() && Instant::now() >= next_line => {
                status::say(format_args!("{}", parts.join("  >  ")));
                period = LINE_PERIODS[1].min(2 * period);
                next_line = Instant::now() + period;
            }
            None => {}
        }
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
        let title: String = title.chars().filter(|letter| !letter.is_control()).collect();
        let shown = if screen().is_some() { 32 } else { title.len() };
        let [start, end] = [&self.start, &self.end].map(|end| end.load(Relaxed));
        let reached = self.reached.load(Relaxed).max(start);
        let done = reached.abs_diff(start);
        let elapsed = elapsed.as_secs_f64();
        if reached >= end {
            return format!("{title:.shown$}  {}  {}", done + 1, clock(elapsed));
        }
        let total = end.abs_diff(start);
        let bar = "#".repeat((done as f64 / total as f64 * BAR_WIDTH as f64) as usize);
        let left = elapsed * end.abs_diff(reached) as f64 / reached.abs_diff(first) as f64;
        let left = if left.is_finite() { format!(", {} left", clock(left)) } else { String::new() };
        format!(
            "{title:.shown$}  [{bar:-<BAR_WIDTH$}] {}/{total}  {}{left}",
            done + 1,
            clock(elapsed)
        )
    }
}

fn clock(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
