//! Splits a few microseconds of work among workers that stand by.
//!
//! rayon's queues and wake-ups cost more than such work. So the main thread keeps workers in a
//! rayon job that spins on a mailbox, and that returns to the pool once the work stops coming.

use super::mailbox::{Answer, Mailbox, Message};
use super::pool::{self, lock};
use crate::failure::Outcome;
use crate::log::{Log, Sink};
use std::cell::Cell;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};

/// Runs some items in order, up to the first that fails.
pub(super) type Items<'a> = &'a (dyn Fn(Range<i64>) -> Outcome + Sync);

/// The least share, in nanoseconds, that pays for its hand-off.
pub(super) const WORTH_SHARING: u64 = 350;
const MAX_LANES: usize = 15;
const PATIENCE: Duration = Duration::from_micros(40);

#[derive(Default)]
struct Lane {
    mailbox: Mailbox,
    /// Set when the worker leaves something in `report`, which is rare.
    has_report: AtomicBool,
    report: Mutex<Option<(Log, Outcome)>>,
    /// Workers in a row that came and found nothing to do.
    vain_calls: AtomicU32,
}

static LANES: LazyLock<[Lane; MAX_LANES]> = LazyLock::new(Default::default);

thread_local! {
    /// The last request of each lane, kept here so that posting never waits for a cache line.
    static NUMBERS: [Cell<u64>; MAX_LANES] = const { [const { Cell::new(0) }; MAX_LANES] };
    static CALLS_TO_SKIP: Cell<u32> = const { Cell::new(0) };
}

/// How many workers, of at most `wanted`, stand by. Calls more for next time.
#[inline]
pub(super) fn standing_by(wanted: usize) -> usize {
    let lanes = &LANES[..wanted.min(pool::threads() - 1).min(MAX_LANES)];
    let ready = lanes.iter().take_while(|lane| lane.mailbox.is_attended()).count();
    if let Some(missing) = lanes.get(ready) {
        missing.call();
    }
    ready
}

/// Runs `range` in equal shares: the first through `own`, the others on `helpers` lanes.
pub(super) fn split(
    range: Range<i64>,
    helpers: usize,
    targets: &[usize],
    items: Items,
    own: impl FnOnce(Range<i64>) -> Outcome,
) -> Outcome {
    // Work that comes here is short, so its count is small.
    let (count, shares) = ((range.end - range.start) as u32, helpers as u32 + 1);
    let edge = |share: usize| range.start + i64::from((share as u32 * count).div_ceil(shares));
    let lanes = &LANES[..helpers];
    // SAFETY: a reference to a closure is two words, which `serve` puts together again.
    let [closure, table]: [usize; 2] = unsafe { std::mem::transmute(items) };
    NUMBERS.with(|numbers| {
        for (index, lane) in lanes.iter().enumerate() {
            let (start, end) = (edge(index + 1) as usize, edge(index + 2) as usize);
            numbers[index]
                .set(lane.mailbox.post(numbers[index].get(), [closure, table, start, end, 0]));
        }
        let sink = Sink::current();
        let in_turn = |task: &mut dyn FnMut() -> Outcome| {
            let mut log = Log::default();
            let outcome = log.capture(task);
            sink.commit(&mut log, targets).and(outcome)
        };
        let mut own = Some(own);
        let mut own = || own.take().map_or(Ok(()), |own| own(range.start..edge(1)));
        let mut outcome =
            pool::nested(1, || if targets.is_empty() { own() } else { in_turn(&mut own) });
        // Every lane is waited for, even after a failure: it borrows `items`.
        for (index, lane) in lanes.iter().enumerate() {
            if lane.wait(numbers[index].get()) == Answer::Refused {
                let mut share = || items(edge(index + 1)..edge(index + 2));
                outcome = outcome.and_then(|()| pool::nested(1, || in_turn(&mut share)));
            } else if let Some((mut log, theirs)) = lane.take_report() {
                outcome = outcome.and_then(|()| sink.commit(&mut log, targets)).and(theirs);
            }
        }
        outcome
    })
}

impl Lane {
    #[cold]
    fn call(&'static self) {
        // Waking a worker costs microseconds, so do it ever less often while it comes too late.
        if CALLS_TO_SKIP.replace(CALLS_TO_SKIP.get().saturating_sub(1)) == 0
            && let Some(pool) = pool::pool()
            && let Some(served) = self.mailbox.call()
        {
            CALLS_TO_SKIP.set((1 << self.vain_calls.load(Relaxed).min(12)) - 1);
            pool.spawn(move || self.attend(served));
        }
    }

    fn attend(&self, served: u64) {
        let (mut spins, mut idle_since, mut was_used) = (0_u32, None, false);
        let stay = |just_served| {
            if just_served {
                (spins, idle_since, was_used) = (0, None, true);
            }
            spins += 1;
            // The main thread may take this job while it waits, and must not serve itself.
            spins % 4096 != 0
                || rayon_core::current_thread_index() != Some(0)
                    && idle_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE
        };
        pool::nested(1, || self.mailbox.attend(served, |message| self.serve(message), stay));
        let vain = if was_used { 0 } else { self.vain_calls.load(Relaxed).saturating_add(1) };
        self.vain_calls.store(vain, Relaxed);
    }

    #[inline(always)]
    fn serve(&self, [closure, table, start, end, _]: Message) {
        // SAFETY: the two words that `split` posted; it waits for our reply.
        let items: Items = unsafe { std::mem::transmute([closure, table]) };
        let mut log = Log::default();
        let outcome = log.capture(|| items(start as i64..end as i64));
        if outcome.is_err() || !log.is_empty() {
            *lock(&self.report) = Some((log, outcome));
            self.has_report.store(true, Relaxed);
        }
    }

    #[inline(always)]
    fn wait(&self, number: u64) -> Answer {
        let mut spins = 0_u32;
        loop {
            match self.mailbox.answer(number) {
                Answer::Pending if spins < 1 << 16 => spins += 1,
                // The share is longer than estimated, or the worker has lost its core.
                Answer::Pending => std::thread::sleep(Duration::from_micros(20)),
                answer => return answer,
            }
        }
    }

    #[inline(always)]
    fn take_report(&self) -> Option<(Log, Outcome)> {
        self.has_report.load(Relaxed).then(|| {
            self.has_report.store(false, Relaxed);
            lock(&self.report).take()
        })?
    }
}
