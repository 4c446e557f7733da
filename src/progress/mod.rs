//! Shows on a terminal how far a long loop has come.
//!
//! Items are not counted, which would slow the fastest loops. A few times a second the meter
//! listens to the next spans, each of which knows its item.

mod screen;
mod terminal;

use crate::diagnostics::nodes::{Listener, NO_ITEM, Traced};
use crate::system::sync::lock;
use screen::Screen;
use std::ops::Range;
use std::sync::atomic::{AtomicI64, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, Once, OnceLock};
use std::time::{Duration, Instant};

const TICK: Duration = Duration::from_millis(125);
/// A loop that is over sooner shows nothing.
const PATIENCE: Duration = Duration::from_secs(1);
/// How many spans are heard in one tick.
const SAMPLES: i64 = 256;
const BAR: usize = 16;
const FREE: u32 = u32::MAX;

static METER: OnceLock<(Mutex<Screen>, &'static [Traced])> = OnceLock::new();
/// The outermost loop, and one within it.
static LOOPS: [Loop; 2] = [const { Loop::new() }; 2];
static SAMPLES_LEFT: AtomicI64 = AtomicI64::new(0);

struct Loop {
    node: AtomicU32,
    /// How many loops have had this place.
    turn: AtomicU64,
    /// Its range, which is empty if that is not known, and the last item that has started.
    start: AtomicI64,
    end: AtomicI64,
    reached: AtomicI64,
}

/// Turns the meter on, if there is a terminal.
pub(crate) fn start(nodes: &'static [Traced]) {
    let can_draw = std::env::var_os("TERM").is_none_or(|name| name != "dumb");
    if can_draw && let Some(terminal) = terminal::find() {
        METER.get_or_init(|| (Screen::new(terminal).into(), nodes));
    }
}

/// Where a loop is shown, until this is dropped.
pub(crate) struct Place(usize);

/// A place for the loop `node`, if the meter is on and has one left.
#[inline(always)]
pub(crate) fn place(node: u32) -> Option<Place> {
    METER.get().and_then(|_| claim(node))
}

#[cold]
fn claim(node: u32) -> Option<Place> {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| _ = std::thread::Builder::new().spawn(keep_drawing));
    let is_ours = |place: &Loop| {
        place.node.load(Relaxed) == FREE
            && place.node.compare_exchange(FREE, node, Relaxed, Relaxed).is_ok()
    };
    let index = LOOPS.iter().position(is_ours)?;
    let place = &LOOPS[index];
    place.turn.store(place.turn.load(Relaxed) + 1, Relaxed);
    place.expect(&(0..0));
    // Its first item may be long, and start just after a burst of others.
    if SAMPLES_LEFT.load(Relaxed) <= 0 && index == 0 {
        listen();
    }
    Some(Place(index))
}

impl Place {
    /// Says which items the loop has.
    pub fn expect(&self, range: &Range<i64>) {
        LOOPS[self.0].expect(range);
    }
}

impl Drop for Place {
    #[cold]
    fn drop(&mut self) {
        LOOPS[self.0].node.store(FREE, Relaxed);
        METER.get().filter(|_| self.0 == 0).inspect(|(screen, _)| lock(screen).erase());
    }
}

fn listen() {
    SAMPLES_LEFT.store(SAMPLES, Relaxed);
    Listener::Meter.listen(true);
}

/// Hears that `node` has begun for an `item` of the loop around it.
pub(crate) fn sample(node: u32, item: i64) {
    if SAMPLES_LEFT.fetch_sub(1, Relaxed) <= 1 {
        Listener::Meter.listen(false);
    }
    if let Some(within) = METER.get().and_then(|(_, nodes)| nodes[node as usize].within) {
        reach(within, item);
    }
}

/// Notes that the loop `node` has come to `item`.
pub(crate) fn reach(node: u32, item: i64) {
    if let Some(place) = LOOPS.iter().find(|place| place.node.load(Relaxed) == node) {
        place.reached.fetch_max(item, Relaxed);
    }
}

fn keep_drawing() {
    let Some((screen, nodes)) = METER.get() else { return };
    // For each place: the turn that was last seen there, since when, and from which item.
    let mut seen = [(0, Instant::now(), NO_ITEM); 2];
    loop {
        listen();
        std::thread::sleep(TICK);
        // Locked first, so that no line appears after its loop has ended.
        let (mut screen, mut parts) = (lock(screen), Vec::new());
        for (place, (turn, since, first)) in LOOPS.iter().zip(&mut seen) {
            if std::mem::replace(turn, place.turn.load(Relaxed)) != *turn {
                (*since, *first) =
                    (Instant::now(), place.reached.load(Relaxed).max(place.start.load(Relaxed)));
            }
            let node = nodes.get(place.node.load(Relaxed) as usize);
            parts.extend(
                node.filter(|_| since.elapsed() >= PATIENCE)
                    .map(|node| place.describe(node.name, since.elapsed(), *first)),
            );
        }
        if parts.is_empty() { screen.erase() } else { screen.draw(&parts.join("  >  ")) }
    }
}

impl Loop {
    const fn new() -> Self {
        let (start, end, reached) = (AtomicI64::new(0), AtomicI64::new(0), AtomicI64::new(NO_ITEM));
        Self { node: AtomicU32::new(FREE), turn: AtomicU64::new(0), start, end, reached }
    }

    fn expect(&self, range: &Range<i64>) {
        self.start.store(range.start, Relaxed);
        self.end.store(range.end, Relaxed);
        self.reached.store(NO_ITEM, Relaxed);
    }

    /// It has been watched for `elapsed`, from the item `first`.
    fn describe(&self, title: &str, elapsed: Duration, first: i64) -> String {
        let title: String = title.chars().filter(|letter| !letter.is_control()).take(32).collect();
        let [start, end] = [&self.start, &self.end].map(|end| end.load(Relaxed));
        let reached = self.reached.load(Relaxed).max(start);
        let (done, elapsed) = (reached.abs_diff(start), elapsed.as_secs_f64());
        if reached >= end {
            return format!("{title}  {}  {}", done + 1, clock(elapsed));
        }
        let total = end.abs_diff(start);
        let bar = "#".repeat((done as f64 / total as f64 * BAR as f64) as usize);
        let left = elapsed * end.abs_diff(reached) as f64 / reached.abs_diff(first) as f64;
        let left = if left.is_finite() { format!(", {} left", clock(left)) } else { String::new() };
        format!("{title}  [{bar:-<BAR$}] {}/{total}  {}{left}", done + 1, clock(elapsed))
    }
}

fn clock(seconds: f64) -> String {
    match seconds.round() as u64 {
        seconds @ ..3600 => format!("{}:{:02}", seconds / 60, seconds % 60),
        seconds => format!("{}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60),
    }
}
