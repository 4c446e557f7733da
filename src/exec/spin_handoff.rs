//! Splits a few microseconds of work among workers that stand by.
//!
//! rayon's queues and wake-ups cost more than such work. So idle workers are kept in a rayon job
//! that spins on a mailbox, and that returns to the pool once the work stops coming. One thread
//! at a time holds the lanes.

use super::mailbox::{Answer, Mailbox};
use super::unwind::ending_the_job;
use super::{pool, task_scope};
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, Order};
use crate::system::sync::lock;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Runs some items in order, up to the first that fails. Its closure is `Copy`.
pub(crate) type Items<'a> = &'a (dyn Fn(Range<i64>) -> Outcome + Sync);

/// A share of some items. A small closure travels in the message, with the scalars that it has
/// captured: fetching it from its owner's stack, and then them, would take as long again twice.
#[repr(C)]
struct Message {
    /// The closure's address and its table of methods.
    items: [usize; 2],
    share: Range<i64>,
    /// The address of the split's [`Order`].
    order: usize,
    closure: [MaybeUninit<usize>; WORDS],
}

const WORDS: usize = 10;

impl Default for Message {
    fn default() -> Self {
        Self { items: [0; 2], share: 0..0, order: 0, closure: [MaybeUninit::uninit(); _] }
    }
}

impl Message {
    #[inline(always)]
    fn write(&mut self, items: Items, share: Range<i64>, order: &Order) {
        // SAFETY: a reference to a closure is two words, which `run` puts together again.
        let [mut address, table]: [usize; 2] = unsafe { std::mem::transmute(items) };
        if size_of_val(items) <= size_of_val(&self.closure)
            && align_of_val(items) <= align_of::<usize>()
        {
            let copy = self.closure.as_mut_ptr().cast::<u8>();
            // SAFETY: there is room, and the closure is `Copy`.
            unsafe { copy.copy_from_nonoverlapping(address as *const u8, size_of_val(items)) };
            address = copy as usize;
        }
        (self.items, self.share) = ([address, table], share);
        self.order = std::ptr::from_ref(order) as usize;
    }

    #[inline(always)]
    fn run(&self, log: &mut Log) -> Outcome {
        // SAFETY: what `write` took apart. Its owner waits for our reply, and never unwinds meanwhile.
        let (items, order) = unsafe {
            (std::mem::transmute::<[usize; 2], Items>(self.items), &*(self.order as *const Order))
        };
        run_share(items, self.share.clone(), order, log)
    }
}

#[inline(always)]
fn run_share(items: Items, share: Range<i64>, order: &Order, log: &mut Log) -> Outcome {
    order.run(share.start, share.end - share.start > 1, log, || ending_the_job(|| items(share)))
}

/// No hand-off takes fewer nanoseconds than this.
pub(super) const LEAST_HANDOFF: u64 = 150;
const MAX_LANES: usize = 15;
const PATIENCE: Duration = Duration::from_micros(40);

#[derive(Default)]
struct SpinWorker {
    mailbox: Mailbox<Message>,
    /// Set when the worker leaves something in `report`, which is rare.
    has_report: AtomicBool,
    report: Mutex<Option<(Log, Outcome)>>,
    /// Workers in a row that came and found nothing to do.
    vain_calls: AtomicU32,
}

/// What only the holder of the lanes touches, so that posting never waits for a cache line.
#[repr(align(128))]
struct Ledger {
    /// The last request of each lane.
    numbers: [u64; MAX_LANES],
    calls_to_skip: u32,
}

static LANES: LazyLock<[SpinWorker; MAX_LANES]> = LazyLock::new(Default::default);
static LEDGER: Mutex<Ledger> = Mutex::new(Ledger { numbers: [0; _], calls_to_skip: 0 });
/// What a split has lately cost beyond its shares, in nanoseconds. It depends on how far apart the cores are.
static HANDOFF: AtomicU64 = AtomicU64::new(LEAST_HANDOFF);

/// Workers that stand by for this thread.
pub(super) struct Helpers {
    ledger: MutexGuard<'static, Ledger>,
    lanes: &'static [SpinWorker],
}

/// Helpers for `count` items that take `nanos` together, if that pays and any stand by. Calls more for next time.
#[inline]
pub(super) fn helpers(count: u64, nanos: u64, is_sampled: bool) -> Option<Helpers> {
    let handoff = HANDOFF.load(Relaxed);
    let shares =
        (nanos / (handoff + handoff / 8)).min(count).min(pool::threads().min(MAX_LANES + 1) as u64);
    if shares < 2 {
        // Threads move, so a hand-off that did not pay is tried again in time.
        if is_sampled {
            HANDOFF.store(LEAST_HANDOFF.max(handoff - 1), Relaxed);
        }
        return None;
    }
    let lanes = &LANES[..shares as usize - 1];
    let mut ledger = (!lanes[0].mailbox.is_called()).then(|| LEDGER.try_lock().ok())??;
    let ready = lanes.iter().take_while(|lane| lane.mailbox.is_attended()).count();
    if let Some(missing) = lanes.get(ready) {
        missing.call(&mut ledger);
    }
    (ready > 0).then(|| Helpers { ledger, lanes: &lanes[..ready] })
}

impl Helpers {
    /// Runs `range` in equal shares, the first on this thread. If `is_sampled`, returns the time and the count of that share.
    #[inline]
    pub fn split(
        mut self,
        range: Range<i64>,
        targets: &[usize],
        items: Items,
        is_sampled: bool,
    ) -> Outcome<Option<(Duration, u64)>> {
        let start = is_sampled.then(Instant::now);
        // Work that comes here is short, so its count is small.
        let (count, shares) = ((range.end - range.start) as u32, self.lanes.len() as u32 + 1);
        let edge = |share: usize| range.start + i64::from((share as u32 * count).div_ceil(shares));
        let share = |number: usize| edge(number)..edge(number + 1);
        let order = Order::new(range.start, targets);
        for (index, (lane, number)) in self.lanes.iter().zip(&mut self.ledger.numbers).enumerate() {
            // SAFETY: we hold the ledger, and every split waits for its answers.
            *number = unsafe {
                lane.mailbox.post(*number, |message| message.write(items, share(index + 1), &order))
            };
        }
        // Most shares leave nothing, so the order learns of those only once it needs to.
        let told = Cell::new(range.start);
        let finish = |positions: Range<i64>, mut log: Log, outcome| {
            told.set(positions.end);
            order.finish(positions, &mut log, outcome);
        };
        let catch_up = |position: i64| {
            if told.get() < position {
                finish(told.get()..position, Log::default(), Ok(()));
            }
        };
        let here = |share: Range<i64>| {
            let mut log = Log::default();
            let outcome = run_share(items, share.clone(), &order, &mut log);
            finish(share, log, outcome);
        };
        // SAFETY: the first share is in turn, and it reduces into nothing.
        let first = || unsafe { order.run_in_turn(|| ending_the_job(|| items(share(0)))) };
        if !targets.is_empty() {
            here(share(0));
        } else if let Err(failure) = first() {
            finish(share(0), Log::default(), Err(failure));
        }
        let own = start.map(|start| start.elapsed());
        // Every lane is waited for, even after a failure: it borrows `items` and `order`.
        for (index, (lane, &number)) in self.lanes.iter().zip(&self.ledger.numbers).enumerate() {
            let answer = lane.wait(number, items, || catch_up(edge(index + 1)));
            let report = lane.take_report();
            if answer == Answer::Refused || report.is_some() || order.has_received() {
                catch_up(edge(index + 1));
                if answer == Answer::Served {
                    let (log, outcome) = report.unwrap_or((Log::default(), Ok(())));
                    finish(share(index + 1), log, outcome);
                } else if order.outcome().is_ok() {
                    here(share(index + 1));
                }
            }
        }
        let outcome = if told.get() == range.start { Ok(()) } else { order.outcome() };
        if let Some((start, own)) = start.zip(own) {
            let (before, now) =
                (HANDOFF.load(Relaxed), (start.elapsed() - own).as_nanos() as u64 + LEAST_HANDOFF);
            // Uneven shares and interrupts look like slow hand-offs, so one sample counts for little.
            HANDOFF.store((7 * before + now.min(2 * before).min(2000)) / 8, Relaxed);
        }
        outcome.map(|()| own.map(|own| (own, edge(1).abs_diff(range.start))))
    }
}

/// Fetches whatever the words of a closure point to, which includes the variables that its results go
/// to. Asked for while we wait, those lines arrive together with the reply, and not after it.
#[inline(always)]
fn prefetch_captures(items: Items) {
    let words = std::ptr::from_ref(items).cast::<MaybeUninit<usize>>();
    #[cfg(target_arch = "x86_64")]
    for index in 0..WORDS.min(size_of_val(items) / size_of::<usize>()) {
        // SAFETY: the word is within the closure, and a prefetch faults at no address.
        unsafe {
            std::arch::asm!("prefetcht0 [{}]", in(reg) words.add(index).read_unaligned(), options(nostack, readonly, preserves_flags))
        };
    }
}

impl SpinWorker {
    #[cold]
    fn call(&'static self, ledger: &mut Ledger) {
        // Waking a worker costs microseconds, so do it ever less often while it comes too late.
        if ledger.calls_to_skip > 0 {
            ledger.calls_to_skip -= 1;
        } else if let Some((pool, served)) =
            pool::pool().and_then(|pool| Some((pool, self.mailbox.call()?)))
        {
            ledger.calls_to_skip = (1 << self.vain_calls.load(Relaxed).min(12)) - 1;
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
            spins % 1024 != 0 || idle_since.get_or_insert_with(Instant::now).elapsed() < PATIENCE
        };
        if task_scope::may_help_anyone() {
            self.mailbox.attend(served, |message| self.serve(message), stay);
        } else {
            self.mailbox.decline(served);
        }
        let vain = if was_used { 0 } else { self.vain_calls.load(Relaxed).saturating_add(1) };
        self.vain_calls.store(vain, Relaxed);
    }

    #[inline(always)]
    fn serve(&self, message: &Message) {
        let mut log = Log::default();
        let outcome = message.run(&mut log);
        if outcome.is_err() || !log.is_empty() {
            *lock(&self.report) = Some((log, outcome));
            self.has_report.store(true, Relaxed);
        }
    }

    #[inline(always)]
    fn wait(&self, number: u64, items: Items, is_slow: impl Fn()) -> Answer {
        let mut spins = 0_u32;
        loop {
            prefetch_captures(items);
            match self.mailbox.answer(number) {
                Answer::Pending if spins < 1 << 14 => spins += 1,
                // The share is longer than estimated, or the worker has lost its core.
                Answer::Pending => {
                    is_slow();
                    std::thread::sleep(Duration::from_micros(20));
                }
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
