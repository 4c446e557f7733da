//! Leads a loop whose earlier runs have shown it to be too short for a thread that hands out batches.
//!
//! The loop's own thread gives each rank its whole share at once, and then runs items itself, in order.
//! The first of those ranks is its *partner*. The two have their items in common: the partner runs them
//! in chunks from the end, and each says which chunk it takes next, so neither waits for an answer. If
//! both take the last chunk at the same moment, the partner's result is dropped. A loop with a global
//! effect therefore has no partner.

use super::fan::{BATCH_TIME, FOLD_NANOS};
use super::messages::ReplyHead;
use super::rank_pool::{RankPool, rank_pool};
use super::session::Session;
use crate::comm::link::Link;
use crate::comm::packet::Packet;
use crate::comm::ranks::RankSet;
use crate::comm::{Backoff, poll_with_backoff};
use crate::diagnostics::failure::Outcome;
use crate::exec::batch_queue::count;
use crate::exec::each::{self, deferring};
use crate::exec::estimate::CostEstimate;
use crate::exec::pool;
use crate::exec::unwind::abort_on_panic;
use crate::exec::var::Reduced;
use crate::farm::task_run::TaskRun;
use crate::ordered_output::{Log, Sequencer};
use std::ops::Range;
use std::sync::atomic::{AtomicI64, Ordering::Relaxed};
use std::time::{Duration, Instant};

/// The nanoseconds that it takes to give a rank its share and to take in the results, apart from the
/// time for their bytes.
const HANDOVER: u64 = 4_000;
/// A chunk takes at least so many nanoseconds, which is long compared with its two messages.
const CHUNK_NANOS: u64 = 10_000;
/// A share has at most so many chunks.
const MAX_CHUNKS: u64 = 16;
/// A chunk has so many items for each thread, if there are several, since it ends with the last.
const ITEMS_PER_THREAD: u64 = 4;

/// The nanoseconds that such loops have lately gained over running on this rank alone. They may lose
/// instead, as on a slow network, and then stay here until the loss is small beside their time.
/// It only chooses between ways that give the same result, so it needs no ordering.
static GAIN: AtomicI64 = AtomicI64::new(MAX_GAIN);
/// A loss of up to so much is taken for chance.
const MAX_GAIN: i64 = 5_000_000;
/// Loops stay here for so many times what they have lost.
const PATIENCE: u64 = 32;

/// The ranks for one run of a short loop.
pub(in crate::farm) struct Shares {
    rank_pool: &'static RankPool,
    ranks: RankSet,
}

impl TaskRun<'_> {
    /// Takes as many idle ranks as pay off, if the items in `range` are a short loop.
    pub(in crate::farm) fn shares_for(
        &self,
        estimate: &CostEstimate,
        range: &Range<i64>,
    ) -> Option<Shares> {
        let threads = pool::threads() as u64;
        let nanos = estimate.nanos(count(range)) / threads;
        let is_short = (4 * HANDOVER..BATCH_TIME.as_nanos() as u64).contains(&nanos);
        let is_plain = self.key.is_none() && self.task.cost.is_empty() && self.may_move();
        let rank_pool = rank_pool().filter(|own| is_short && is_plain && !own.is_sequential)?;
        if GAIN.load(Relaxed) < 0 {
            GAIN.fetch_add((nanos / PATIENCE) as i64, Relaxed);
            return None;
        }
        let moving = self.bytes_of(&self.reach(range.clone())) as u64 / 2
            + FOLD_NANOS * count(range) * self.task.folds.len() as u64;
        // With `n` ranks the loop takes an `n`th of its time and `n - 1` hand-overs. The last rank must
        // save twice its own.
        let handover = HANDOVER + self.shared_bytes() as u64 / 2;
        let handovers = nanos.saturating_sub(2 * moving) / (2 * handover);
        let wanted = ((4 * handovers + 1).isqrt() - 1) / 2;
        let ranks = rank_pool.take_any(wanted.min(count(range).div_ceil(threads) - 1) as usize);
        (ranks.len() > 0).then_some(Shares { rank_pool, ranks })
    }

    /// Runs `range` here and on the ranks of `shares`.
    pub(in crate::farm) fn share(
        &self,
        Shares { rank_pool, ranks }: Shares,
        estimate: &CostEstimate,
        range: Range<i64>,
        reduced: &[&dyn Reduced],
    ) -> Outcome {
        let start = Instant::now();
        let (outcome, worked) = deferring(reduced, |targets| {
            let sequencer = &Sequencer::new(range.start, targets);
            let mut leader = ShortLoop::begin(self, sequencer, estimate, range.clone(), &ranks);
            leader.run_own_items();
            leader.end();
            (sequencer.outcome(), leader.worked)
        });
        ranks.iter().for_each(|rank| rank_pool.give_back(rank));
        estimate.record(worked, count(&range));
        let alone = worked.as_nanos() as i64 / pool::threads() as i64;
        let gain = GAIN.load(Relaxed) + alone - start.elapsed().as_nanos() as i64;
        GAIN.store(gain.clamp(-MAX_GAIN, MAX_GAIN), Relaxed);
        outcome
    }
}

struct ShortLoop<'a> {
    session: Session<'a>,
    sequencer: &'a Sequencer<'a>,
    estimate: &'a CostEstimate,
    /// The items that this rank may still take, and how many it takes at once.
    rest: Range<i64>,
    chunk: u64,
    /// The partner's rank and the first item that it has been sent.
    partner: Option<(usize, i64)>,
    /// The ranks whose replies are due, each with the items that it is running.
    running: Vec<(usize, Range<i64>)>,
    /// The total time that all threads have spent on items.
    worked: Duration,
}

impl<'a> ShortLoop<'a> {
    /// Gives each of `ranks` its items.
    fn begin(
        task_run: &'a TaskRun,
        sequencer: &'a Sequencer,
        estimate: &'a CostEstimate,
        range: Range<i64>,
        ranks: &RankSet,
    ) -> Self {
        let shares = ranks.len() as u128 + 1;
        let bound = |share: usize| {
            range.start + (u128::from(count(&range)) * share as u128 / shares) as i64
        };
        let own = count(&(range.start..bound(1)));
        let has_partner = !task_run.task.is_global;
        let chunk = if has_partner { chunk_size(estimate, own) } else { own };
        let mut session = Session::new(task_run, Link::new(0, 0)).within(sequencer);
        session.open(ranks);
        let mut rest = range.start..bound(1);
        let mut partner = None;
        let mut running = Vec::new();
        for (rank, share) in ranks.iter().zip(1..) {
            let mut items = bound(share)..bound(share + 1);
            if has_partner && share == 1 {
                items.start = range.start + chunk as i64;
                session.order_from_end(&items, chunk, rank);
                partner = Some((rank, items.start));
                items.start = last_chunk(&items, chunk).start;
                rest.end = items.start;
                session.expect(&items);
            } else {
                let order = session.order(
                    &items,
                    &RankSet::of(rank..rank + 1),
                    &task_run.parts(items.clone()),
                );
                session.hurry(order);
                session.close([rank].into_iter());
            }
            running.push((rank, items));
        }
        // A large message moves only while this thread calls MPI, and may borrow what items here change.
        while session.is_sending() {
            session.wait(&Backoff::new());
        }
        Self { session, sequencer, estimate, rest, chunk, partner, running, worked: Duration::ZERO }
    }

    /// Runs chunks up to the first that the partner has taken, or the first failure.
    fn run_own_items(&mut self) {
        let task_run = self.session.task_run;
        let threads = pool::threads();
        let mut log = Log::default();
        while !self.rest.is_empty() {
            let end = self.rest.end.min(self.rest.start.saturating_add_unsigned(self.chunk));
            let chunk = std::mem::replace(&mut self.rest.start, end)..end;
            if let Some((rank, _)) = self.partner.filter(|(_, first)| end > *first) {
                self.session.take_back(rank, end);
            }
            let start = Instant::now();
            let items = || {
                each::in_batches(self.estimate, chunk.clone(), &[], |range| task_run.items(range))
            };
            let outcome = self
                .sequencer
                .run(chunk.start, count(&chunk) > 1, &mut log, || abort_on_panic(items));
            self.worked += start.elapsed() * threads as u32;
            if self.sequencer.finish(chunk, &mut log, outcome).is_none() {
                self.partner.inspect(|(rank, _)| self.session.take_back(*rank, i64::MAX));
                return;
            }
            while let Some(reply) = self.session.poll() {
                self.take_reply(&reply);
            }
        }
    }

    /// Waits for the other ranks.
    fn end(&mut self) {
        while !self.running.is_empty() {
            let reply = poll_with_backoff(|| self.session.poll());
            self.take_reply(&reply);
        }
        self.session.close(self.partner.iter().map(|(rank, _)| *rank));
    }

    fn take_reply(&mut self, reply: &Packet) {
        let rank = reply.from.rank as usize;
        let at = self.running.iter().position(|own| own.0 == rank).expect("only a worker replies");
        let (_, items) = self.running.swap_remove(at);
        let head = reply.read(|reader| {
            let head: ReplyHead = reader.take();
            if items.start >= self.rest.start {
                self.session.has_ended(&items);
                let mut log = Log::default();
                let outcome = self
                    .sequencer
                    .run(items.start, false, &mut log, || self.session.accept(reader));
                self.sequencer.finish(items.clone(), &mut log, outcome);
                self.worked += head.spent * head.threads as u32;
            }
            head
        });
        if head.goes_on {
            let next = items.start - self.chunk as i64..items.start;
            if next.start >= self.rest.start {
                self.rest.end = next.start;
                self.session.expect(&next);
            }
            self.running.push((rank, next));
        }
    }
}

/// How many of the `own` items of a share make a chunk.
fn chunk_size(estimate: &CostEstimate, own: u64) -> u64 {
    let threads = pool::threads() as u64;
    let by_time = threads * CHUNK_NANOS.div_ceil(estimate.nanos(1).max(1));
    let by_threads = if threads > 1 { ITEMS_PER_THREAD * threads } else { 1 };
    by_time.max(by_threads).max(own.div_ceil(MAX_CHUNKS)).min(own)
}

/// The last of the chunks into which `items` are cut from their start.
pub(super) fn last_chunk(items: &Range<i64>, chunk: u64) -> Range<i64> {
    items.start.wrapping_add_unsigned((count(items) - 1) / chunk * chunk)..items.end
}
