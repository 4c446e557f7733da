//! Leads a `for` or a plain fan over the ranks that are free.

use super::balancer::Balancer;
use super::rank_pool::{RankPool, rank_pool};
use super::session::Session;
use super::{HANDOVER, handover};
use crate::comm::Backoff;
use crate::comm::link::Link;
use crate::comm::packet::{Packet, SentPacket};
use crate::comm::ranks::RankSet;
use crate::diagnostics::failure::Outcome;
use crate::exec::batch_queue::{BatchQueue, count, next_size};
use crate::exec::estimate::CostEstimate;
use crate::exec::{pool, task_scope};
use crate::farm::capture::{CaptureMode, Part};
use crate::farm::task_run::TaskRun;
use crate::farm::{TaskKind, placement};
use crate::journal;
use crate::trace::{self, Wait};
use foldhash::HashMap;
use std::collections::VecDeque;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

/// The least time that a rank's batch should take, which is long compared with a hand-over.
pub(super) const BATCH_TIME: Duration = Duration::from_millis(10);
/// A batch should also take this long for each worker, so that the leader keeps up with any number.
const TIME_PER_RANK: Duration = Duration::from_micros(50);
/// Bounds the operands that one reply may bring.
const MAX_FOLDING_BATCH: u64 = 1 << 16;
/// What it costs the leader to take in one item's reduction, in nanoseconds.
pub(super) const FOLD_NANOS: u64 = 30;
/// An order with more bytes than this is not sent ahead.
const MAX_AHEAD: usize = 1 << 20;

/// The pool of ranks, if it is worth giving other ranks some of these `count` items.
pub(in crate::farm) fn rank_pool_for(
    task_run: &TaskRun,
    estimate: &CostEstimate,
    count: u64,
) -> Option<&'static RankPool> {
    let rank_pool = rank_pool()?;
    let task = task_run.task;
    let declared = task.cost.get(placement::here()).map(|time| (time * 1e6 * count as f64) as u64);
    let nanos = declared.unwrap_or(estimate.nanos(count));
    let is_worth_it = || {
        // A thread for the leader is wasted on a short loop while every rank is taken.
        let may_last = !estimate.is_recursive() && nanos > 200 * HANDOVER;
        let has_idle = || rank_pool.state().idle.iter().any(|idle| idle.count > 0);
        count > u64::from(declared.is_none()) && nanos > 4 * HANDOVER && (may_last || has_idle())
    };
    let is_needed = declared == Some(u64::MAX);
    (task_run.may_move() && (is_needed || !rank_pool.is_sequential && is_worth_it()))
        .then_some(rank_pool)
}

impl TaskRun<'_> {
    /// Whether its items may run on other ranks.
    pub(super) fn may_move(&self) -> bool {
        match self.task.kind {
            // Only this rank knows what the journal has of an inner fan.
            TaskKind::For { holds_fan } => {
                !(holds_fan && journal::is_open() && !self.depth.is_in_item)
            }
            TaskKind::Fan { moves } => moves,
            _ => false,
        }
    }

    /// The bytes of the arrays that each rank gets whole.
    pub(super) fn shared_bytes(&self) -> usize {
        let shared = self.captures.iter().filter(|value| value.mode == CaptureMode::Whole);
        shared.map(|value| value.bytes()).sum()
    }

    pub(super) fn bytes_of(&self, parts: &[Part]) -> usize {
        parts
            .iter()
            .map(|(number, range)| range.len() * self.captures[*number].element_size())
            .sum()
    }

    pub(in crate::farm) fn spread_over(
        &self,
        rank_pool: &RankPool,
        estimate: &CostEstimate,
        range: Range<i64>,
        targets: &[usize],
    ) -> Outcome<Range<i64>> {
        let here = placement::here();
        let threads = pool::threads();
        let balancer = Balancer::new(
            self.task.cost,
            rank_pool.ranks.iter().map(|ranks| ranks * threads).collect(),
        );
        let items = |range: Range<i64>| {
            balancer.start(here, count(&range));
            let outcome = self.items(range.clone());
            balancer.end(here, count(&range));
            outcome
        };
        let is_wanted = |left| balancer.admits(here, left, 1);
        let mut queue = BatchQueue::new(range, targets, &items, threads);
        queue.is_wanted = &is_wanted;
        queue.may_give_up = self.key.is_none() && balancer.cost(here).is_finite();
        let wait = thread::scope(|scope| {
            let leader = scope.spawn(|| FanLeader::new(self, rank_pool, &queue, &balancer).run());
            let may_take = || {
                let now = queue.status();
                now.is_open && is_wanted(count(&now.rest))
            };
            while !queue.status().rest.is_empty() {
                queue.run_locally();
                let is_over = || queue.status().rest.is_empty() || may_take();
                task_scope::help_until(Wait::Ranks, queue.sequencer(), task_scope::END, is_over);
            }
            leader.thread().unpark();
            trace::wait(Wait::Ranks)
        });
        drop(wait);
        queue.end(estimate)
    }
}

struct FanLeader<'a> {
    session: Session<'a>,
    rank_pool: &'a RankPool,
    queue: &'a BatchQueue<'a>,
    balancer: &'a Balancer,
    workers: HashMap<usize, WorkerState>,
    /// The number of threads of all workers.
    threads: usize,
    start: Instant,
    /// The total time that the workers' threads have worked.
    worked: Duration,
    /// The number of items that are done, and the time since that last changed.
    done: (u64, Backoff),
}

/// What the leader knows of one rank that works for it.
struct WorkerState {
    /// The batches that it has been given. Each has its pending order if that was sent ahead.
    batches: VecDeque<(Range<i64>, Option<SentPacket>)>,
    size: u64,
    threads: usize,
    /// How many elements of each array it has been sent.
    sent: Vec<usize>,
}

impl<'a> FanLeader<'a> {
    fn new(
        task_run: &'a TaskRun,
        rank_pool: &'a RankPool,
        queue: &'a BatchQueue,
        balancer: &'a Balancer,
    ) -> Self {
        let session = Session::new(task_run, Link::new(0, 0)).within(queue.sequencer());
        let workers = HashMap::default();
        let start = Instant::now();
        let worked = Duration::ZERO;
        let done = (0, Backoff::new());
        Self { session, rank_pool, queue, balancer, workers, threads: 0, start, worked, done }
    }

    fn run(mut self) {
        let mut backoff = Backoff::new();
        loop {
            while let Some(reply) = self.session.poll() {
                self.take_reply(&reply);
                backoff = Backoff::new();
            }
            if self.recruit() {
                backoff = Backoff::new();
            } else if self.workers.is_empty() && self.queue.status().rest.is_empty() {
                return;
            }
            self.session.wait(&backoff);
        }
    }

    /// Estimates the nanoseconds of one item from the time so far, including that of unfinished
    /// items.
    fn item_time(&mut self, done: u64) -> u64 {
        if done != self.done.0 {
            self.done = (done, Backoff::new());
        }
        let spent = self.start.elapsed() * pool::threads() as u32 + self.worked;
        let quiet = Some(self.done.1.length()).filter(|quiet| *quiet > 4 * BATCH_TIME);
        (spent.as_nanos() as u64 / (done + 1)).max(quiet.unwrap_or_default().as_nanos() as u64)
    }

    /// How many more ranks would pay for their hand-over, if each item that is `left` takes
    /// `nanos`.
    fn affordable(&self, left: &Range<i64>, nanos: u64) -> u64 {
        let task_run = self.session.task_run;
        let shared = task_run.shared_bytes();
        let each = task_run.bytes_of(&task_run.reach(left.clone())) as u64 / count(left)
            + FOLD_NANOS * task_run.task.folds.len() as u64;
        let gain = nanos.max(1).saturating_sub(2 * each).saturating_mul(count(left));
        (gain / (2 * handover(shared))).saturating_sub(self.workers.len() as u64)
    }

    /// Takes as many idle ranks as pay off. Returns false if it has taken none.
    fn recruit(&mut self) -> bool {
        let mut has_grown = false;
        let is_costed = !self.session.task_run.task.cost.is_empty();
        for machine in self.balancer.machines() {
            let now = self.queue.status();
            let has_idle = self.rank_pool.state().idle[machine].count > 0;
            if !has_idle || !now.is_open || !self.balancer.admits(machine, count(&now.rest), 1) {
                continue;
            }
            let nanos = if is_costed {
                (self.balancer.cost(machine) * 1e6) as u64
            } else {
                self.item_time(now.done)
            };
            let wanted = if is_costed { u64::MAX } else { self.affordable(&now.rest, nanos) };
            let ranks = self.rank_pool.take(machine, wanted.min(count(&now.rest)) as usize);
            if ranks.len() > 0 {
                self.session.open(&ranks);
                has_grown = true;
            }
            let threads = pool::threads();
            let size = (BATCH_TIME.as_nanos() as u64 / 16 / nanos.max(1))
                .clamp(1, MAX_FOLDING_BATCH)
                * threads as u64;
            self.change_threads(0, ranks.len() * threads);
            for rank in ranks.iter() {
                let sent = vec![0; self.session.task_run.captures.len()];
                let mut worker = WorkerState { batches: VecDeque::new(), size, threads, sent };
                // Every rank gets an order, even an empty one, since its reply shows that the
                // opening has arrived.
                let batch = self.next_batch(machine, &worker).unwrap_or(0..0);
                self.send_batch(rank, &mut worker, batch);
                self.workers.insert(rank, worker);
            }
        }
        has_grown
    }

    fn change_threads(&mut self, before: usize, after: usize) {
        self.threads = self.threads + after - before;
        self.queue.set_remote_threads(self.threads);
    }

    /// Takes the next batch for `worker`. Items that the journal has are replayed here instead.
    fn next_batch(&self, machine: usize, worker: &WorkerState) -> Option<Range<i64>> {
        let task_run = self.session.task_run;
        while self.balancer.admits(machine, count(&self.queue.status().rest), 1) {
            let mut is_recorded = false;
            let batch = self.queue.take(worker.size, worker.threads, |batch| {
                if task_run.key.is_none() || !journal::has_entries() {
                    return count(&batch) as usize;
                }
                is_recorded = task_run.is_recorded(batch.start, 1);
                batch.take_while(|&item| task_run.is_recorded(item, 1) == is_recorded).count()
            })?;
            if !is_recorded {
                return Some(batch);
            }
            self.queue.finish_remote(batch.clone(), Duration::ZERO, || task_run.items(batch));
        }
        None
    }

    /// Sends `batch`, and says how many bytes went with it.
    fn send_batch(&mut self, rank: usize, worker: &mut WorkerState, batch: Range<i64>) -> usize {
        let captures = self.session.task_run.captures;
        let mut parts = self.session.task_run.parts(batch.clone());
        // Once the parts sent to a rank add up to more than the array, it gets the whole array once
        // and no further parts.
        parts.retain_mut(|(number, range)| {
            let array = &captures[*number];
            let sent = &mut worker.sent[*number];
            let has_all = *sent > array.length();
            *sent += range.len();
            if *sent > array.length() && array.is_written && array.holds_strings() {
                *sent = 0;
            } else if *sent > array.length() {
                *range = 0..array.length();
            }
            !has_all
        });
        self.balancer.start(placement::machine_of(rank), count(&batch));
        let mut order = Some(self.session.order(&batch, &RankSet::of(rank..rank + 1), &parts));
        if let Some(order) = order.take_if(|_| worker.batches.is_empty()) {
            self.session.hurry(order);
        }
        worker.batches.push_back((batch, order));
        self.session.task_run.bytes_of(&parts)
    }

    fn take_reply(&mut self, reply: &Packet) {
        let rank = reply.from.rank as usize;
        let machine = placement::machine_of(rank);
        let mut worker = self.workers.remove(&rank).expect("only a worker replies");
        let (batch, _order) = worker.batches.pop_front().expect("a reply has its order");
        let items = count(&batch);
        let (spent, threads) = self.session.finish(self.queue, batch, reply);
        self.balancer.end(machine, items);
        self.worked += spent * threads as u32;
        self.change_threads(std::mem::replace(&mut worker.threads, threads), threads);

        let wanted = BATCH_TIME.max(TIME_PER_RANK * self.workers.len() as u32);
        let most =
            if self.session.task_run.task.folds.is_empty() { u64::MAX } else { MAX_FOLDING_BATCH };
        worker.size = next_size(items, spent, wanted).min(most).max(threads as u64);
        // A second batch, sent ahead, hides the hand-over. It is not sent behind a long batch,
        // since another rank may be free sooner.
        let mut may_go_ahead = spent < 2 * wanted;
        while worker.batches.len() < 1 + usize::from(may_go_ahead) {
            let is_near_end =
                count(&self.queue.status().rest) < 2 * (self.threads + pool::threads()) as u64;
            let batch = (worker.batches.is_empty() || !is_near_end)
                .then(|| self.next_batch(machine, &worker));
            let Some(batch) = batch.flatten() else { break };
            may_go_ahead &= self.send_batch(rank, &mut worker, batch) <= MAX_AHEAD;
        }
        if worker.batches.is_empty() {
            self.session.close([rank].into_iter());
            self.change_threads(threads, 0);
            self.rank_pool.give_back(rank);
        } else {
            self.workers.insert(rank, worker);
        }
    }
}
