//! Splits a few microseconds of work among spinning workers.
//!
//! rayon's queues and wake-ups cost more than such work. So idle workers are kept in a rayon job
//! that spins on a mailbox, and that returns to the pool once the work stops coming. One thread
//! at a time owns the workers.
//!
//! The mailbox orders a worker's `has_report` and `report` before the owner's reads of them. The other
//! atomics are statistics. So all accesses here are `Relaxed`.

use super::mailbox::{Answer, Mailbox};
use super::unwind::abort_on_panic;
use super::{pool, task_scope};
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, Sequencer};
use crate::system::sync::lock;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{LazyLock, Mutex, MutexGuard};
use std::time::{Duration, Instant};

/// Runs some items in order, up to the first that fails. Its closure is `Copy`.
pub(crate) type Items<'a> = &'a (dyn Fn(Range<i64>) -> Outcome + Sync);

/// A share of some items. A small closure is copied into the message with the scalars that it has
/// captured, which saves the worker two cache misses: one for the closure, and one for the scalars.
#[repr(C)]
struct ShareRequest {
    /// The closure's address and its table of methods.
    items: [usize; 2],
    share: Range<i64>,
    /// The address of the split's [`Sequencer`].
    sequencer: usize,
    closure: [MaybeUninit<usize>; CLOSURE_WORDS],
}

const CLOSURE_WORDS: usize = 26;

impl Default for ShareRequest {
    fn default() -> Self {
        Self { items: [0; 2], share: 0..0, sequencer: 0, closure: [MaybeUninit::uninit(); _] }
    }
}

impl ShareRequest {
    #[inline(always)]
    fn write(&mut self, items: Items, share: Range<i64>, sequencer: &Sequencer) {
        // SAFETY: a reference to a closure is two words, which `run` puts together again.
        let [mut address, table]: [usize; 2] = unsafe { std::mem::transmute(items) };
        if size_of_val(items) <= size_of_val(&self.closure)
            && align_of_val(items) <= align_of::<usize>()
        {
            let copy = self.closure.as_mut_ptr().cast::<u8>();
            // SAFETY: the copy has the size and the alignment for the closure, which is `Copy`.
            unsafe { copy.copy_from_nonoverlapping(address as *const u8, size_of_val(items)) };
            address = copy as usize;
        }
        self.items = [address, table];
        self.share = share;
        self.sequencer = std::ptr::from_ref(sequencer) as usize;
    }

    #[inline(always)]
    fn run(&self, log: &mut Log) -> Outcome {
        // SAFETY: `write` stored these references. Their owner waits for this worker's reply, and
        // never unwinds meanwhile.
        let (items, sequencer) = unsafe {
            (
                std::mem::transmute::<[usize; 2], Items>(self.items),
                &*(self.sequencer as *const Sequencer),
            )
        };
        run_share(items, self.share.clone(), sequencer, log)
    }
}

#[inline(always)]
fn run_share(items: Items, share: Range<i64>, sequencer: &Sequencer, log: &mut Log) -> Outcome {
    sequencer.run(share.start, share.end - share.start > 1, log, || abort_on_panic(|| items(share)))
}

/// No hand-off takes fewer nanoseconds than this.
const LEAST_HANDOFF: u64 = 150;
pub(super) const MAX_WORKERS: usize = 15;
/// A worker that gets no request for so long returns to the pool.
const IDLE_LIMIT: Duration = Duration::from_micros(40);

#[derive(Default)]
struct SpinWorker {
    mailbox: Mailbox<ShareRequest>,
    /// Set when a share has output or has failed, which is rare. The owner then locks `report`.
    has_report: AtomicBool,
    report: Mutex<Option<(Log, Outcome)>>,
    /// How many workers in a row were woken and got no request.
    unused_wakeups: AtomicU32,
}

/// What only the owner of the workers touches. It is kept apart, so that posting causes no cache miss.
#[repr(align(128))]
struct OwnerState {
    /// The last request of each worker.
    numbers: [u64; MAX_WORKERS],
    wakeups_to_skip: u32,
}

static WORKERS: LazyLock<[SpinWorker; MAX_WORKERS]> = LazyLock::new(Default::default);
static OWNER: Mutex<OwnerState> = Mutex::new(OwnerState { numbers: [0; _], wakeups_to_skip: 0 });
/// What a split has lately cost beyond its shares, in nanoseconds. It depends on how far apart the cores are.
static HANDOFF_NANOS: AtomicU64 = AtomicU64::new(LEAST_HANDOFF);

/// Whether work that takes `nanos` simply runs in place.
#[inline(always)]
pub(super) fn is_too_short(nanos: u64, is_sampled: bool) -> bool {
    nanos < 2 * LEAST_HANDOFF && !is_sampled
}

pub(super) fn handoff_nanos() -> u64 {
    HANDOFF_NANOS.load(Relaxed)
}

/// Whether this worker of a running split has returned to the pool. If it has served its share, the
/// caller then sees all that it wrote.
pub(super) fn has_left(worker: usize) -> bool {
    let has_left = !WORKERS[worker].mailbox.has_worker();
    std::sync::atomic::fence(std::sync::atomic::Ordering::Acquire);
    has_left
}

/// Workers that are spinning, and that this thread owns.
pub(super) struct ReadyWorkers {
    owner: MutexGuard<'static, OwnerState>,
    workers: &'static [SpinWorker],
}

/// Workers for `count` items that take `nanos` together, if a split pays and any are spinning. If
/// too few are, it wakes one more for the next time.
#[inline]
pub(super) fn ready_workers(count: u64, nanos: u64, is_sampled: bool) -> Option<ReadyWorkers> {
    let handoff = HANDOFF_NANOS.load(Relaxed);
    let shares = (nanos / (handoff + handoff / 8))
        .min(count)
        .min(pool::threads().min(MAX_WORKERS + 1) as u64);
    if shares < 2 {
        // Threads move, so a hand-off that did not pay is tried again in time.
        if is_sampled {
            HANDOFF_NANOS.store(LEAST_HANDOFF.max(handoff - 1), Relaxed);
        }
        return None;
    }
    let workers = &WORKERS[..shares as usize - 1];
    let mut owner = (!workers[0].mailbox.is_reserved()).then(|| OWNER.try_lock().ok())??;
    let ready = workers.iter().take_while(|worker| worker.mailbox.has_worker()).count();
    if let Some(missing) = workers.get(ready) {
        missing.wake(&mut owner);
    }
    (ready > 0).then(|| ReadyWorkers { owner, workers: &workers[..ready] })
}

impl ReadyWorkers {
    pub fn count(&self) -> usize {
        self.workers.len()
    }

    /// Leaves out all but the first `count`.
    pub fn keep(&mut self, count: usize) {
        self.workers = &self.workers[..count];
    }

    /// Runs `range` in equal shares, the first on this thread. If `is_sampled`, returns the time and the count of that share.
    #[inline]
    pub fn split(
        &mut self,
        range: Range<i64>,
        targets: &[usize],
        items: Items,
        is_sampled: bool,
    ) -> Outcome<Option<(Duration, u64)>> {
        let start = is_sampled.then(Instant::now);
        // Work that comes here is short, so its count is small.
        let count = (range.end - range.start) as u32;
        let shares = self.workers.len() as u32 + 1;
        let edge = |share: usize| range.start + i64::from((share as u32 * count).div_ceil(shares));
        let share = |number: usize| edge(number)..edge(number + 1);
        let sequencer = Sequencer::new(range.start, targets);
        for (index, (worker, number)) in
            self.workers.iter().zip(&mut self.owner.numbers).enumerate()
        {
            // SAFETY: the lock of `OWNER` makes this thread the one owner, and every split waits for its answers.
            *number = unsafe {
                worker
                    .mailbox
                    .post(*number, |message| message.write(items, share(index + 1), &sequencer))
            };
        }
        // Most shares have no output, so the sequencer is told of their end only once a later share needs that.
        let finished_to = Cell::new(range.start);
        let finish = |positions: Range<i64>, mut log: Log, outcome| {
            finished_to.set(positions.end);
            sequencer.finish(positions, &mut log, outcome);
        };
        let catch_up = |position: i64| {
            if finished_to.get() < position {
                finish(finished_to.get()..position, Log::default(), Ok(()));
            }
        };
        let run_here = |share: Range<i64>| {
            let mut log = Log::default();
            let outcome = run_share(items, share.clone(), &sequencer, &mut log);
            finish(share, log, outcome);
        };
        // SAFETY: the first share is in turn, and this runs only if no reduction is deferred.
        let first = || unsafe { sequencer.run_in_turn(|| abort_on_panic(|| items(share(0)))) };
        if !targets.is_empty() {
            run_here(share(0));
        } else if let Err(failure) = first() {
            finish(share(0), Log::default(), Err(failure));
        }
        let own = start.map(|start| start.elapsed());
        // Every worker is waited for, even after a failure: it borrows `items` and `sequencer`.
        for (index, (worker, &number)) in self.workers.iter().zip(&self.owner.numbers).enumerate() {
            let answer = worker.wait(number, items, || catch_up(edge(index + 1)));
            let report = worker.take_report();
            if answer == Answer::Refused || report.is_some() || sequencer.has_received() {
                catch_up(edge(index + 1));
                if answer == Answer::Served {
                    let (log, outcome) = report.unwrap_or((Log::default(), Ok(())));
                    finish(share(index + 1), log, outcome);
                } else if sequencer.outcome().is_ok() {
                    run_here(share(index + 1));
                }
            }
        }
        let outcome = if finished_to.get() == range.start { Ok(()) } else { sequencer.outcome() };
        if let Some((start, own)) = start.zip(own) {
            let before = HANDOFF_NANOS.load(Relaxed);
            let now = (start.elapsed() - own).as_nanos() as u64 + LEAST_HANDOFF;
            // Uneven shares and interrupts look like slow hand-offs, so one sample counts for little.
            HANDOFF_NANOS.store((7 * before + now.min(2 * before).min(2000)) / 8, Relaxed);
        }
        outcome.map(|()| own.map(|own| (own, edge(1).abs_diff(range.start))))
    }
}

/// Prefetches whatever the words of a closure point to, which includes the variables for its results.
/// Their cache lines then arrive together with the worker's reply, and not after it.
#[inline(always)]
fn prefetch_captures(items: Items) {
    let words = std::ptr::from_ref(items).cast::<MaybeUninit<usize>>();
    #[cfg(target_arch = "x86_64")]
    for index in 0..CLOSURE_WORDS.min(size_of_val(items) / size_of::<usize>()) {
        // SAFETY: the word is within the closure, and a prefetch faults at no address.
        unsafe {
            std::arch::asm!("prefetcht0 [{}]", in(reg) words.add(index).read_unaligned(), options(nostack, readonly, preserves_flags))
        };
    }
}

impl SpinWorker {
    #[cold]
    fn wake(&'static self, owner: &mut OwnerState) {
        // Waking a worker costs microseconds, so it is done ever less often while workers come too late.
        if owner.wakeups_to_skip > 0 {
            owner.wakeups_to_skip -= 1;
        } else if let Some((pool, served)) =
            pool::pool().and_then(|pool| Some((pool, self.mailbox.reserve()?)))
        {
            owner.wakeups_to_skip = (1 << self.unused_wakeups.load(Relaxed).min(12)) - 1;
            pool.spawn(move || self.spin(served));
        }
    }

    fn spin(&self, served: u64) {
        let mut spins = 0_u32;
        let mut idle_since = None;
        let mut was_used = false;
        let stay = |just_served| {
            if just_served {
                spins = 0;
                idle_since = None;
                was_used = true;
            }
            spins += 1;
            !spins.is_multiple_of(1024)
                || idle_since.get_or_insert_with(Instant::now).elapsed() < IDLE_LIMIT
        };
        if task_scope::may_help_anyone() {
            self.mailbox.serve_while(served, |message| self.serve(message), stay);
        } else {
            self.mailbox.leave(served);
        }
        let unused = if was_used { 0 } else { self.unused_wakeups.load(Relaxed).saturating_add(1) };
        self.unused_wakeups.store(unused, Relaxed);
    }

    #[inline(always)]
    fn serve(&self, message: &ShareRequest) {
        let mut log = Log::default();
        let outcome = message.run(&mut log);
        if outcome.is_err() || !log.is_empty() {
            *lock(&self.report) = Some((log, outcome));
            self.has_report.store(true, Relaxed);
        }
    }

    #[inline(always)]
    fn wait(&self, number: u64, items: Items, on_delay: impl Fn()) -> Answer {
        let mut spins = 0_u32;
        loop {
            prefetch_captures(items);
            match self.mailbox.answer(number) {
                Answer::Pending if spins < 1 << 14 => spins += 1,
                // The share is longer than estimated, or the worker has lost its core.
                Answer::Pending => {
                    on_delay();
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
