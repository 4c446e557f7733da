//! Leads a `for` or a plain fan over the ranks that are free.

use super::pace::Pace;
use super::rank_pool::{RankPool, board};
use super::session::Session;
use super::{HANDOVER, handover};
use crate::comm::Backoff;
use crate::comm::link::Link;
use crate::comm::packet::{Packet, Posted};
use crate::comm::ranks::RankSet;
use crate::diagnostics::failure::Outcome;
use crate::exec::batch_queue::{BatchQueue, count, next_size};
use crate::exec::estimate::CostEstimate;
use crate::exec::{pool, task_scope};
use crate::farm::capture::{CaptureMode, Part};
use crate::farm::work::Work;
use crate::farm::{Role, placement};
use crate::journal;
use crate::trace::{self, Wait};
use foldhash::HashMap;
use std::collections::VecDeque;
use std::ops::Range;
use std::thread;
use std::time::{Duration, Instant};

/// What a rank's batch should take at least: long beside a hand-over.
const BATCH_TIME: Duration = Duration::from_millis(10);
/// And this for each rank, so that the leader keeps up with any number of them.
const TIME_PER_RANK: Duration = Duration::from_micros(50);
/// Bounds the operands that one reply may bring.
const MAX_FOLDING_BATCH: u64 = 1 << 16;
/// What it costs the leader to take in one item's reduction, in nanoseconds.
const FOLDING: u64 = 30;
/// An order with more bytes than this is not sent ahead.
const MAX_AHEAD: usize = 1 << 20;

/// The board, if other ranks may be of use to `count` items of `work`.
pub(in crate::farm) fn board_for(
    work: &Work,
    site: &CostEstimate,
    count: u64,
) -> Option<&'static RankPool> {
    let (board, task) = (board()?, work.task);
    let moves = match task.role {
        // Only this rank knows what the journal has of an inner fan.
        Role::For { holds_fan } => !(holds_fan && journal::is_open() && !work.depth.is_in_item),
        Role::Fan { moves } => moves,
        _ => false,
    };
    let declared = task.cost.get(placement::here()).map(|time| (time * 1e6 * count as f64) as u64);
    let nanos = declared.unwrap_or(site.nanos(count));
    let is_worth_it = || {
        // A thread for the leader is wasted on a short loop while every rank is taken.
        let may_last = !site.is_recursive() && nanos > 200 * HANDOVER;
        let has_idle = || board.state().idle.iter().any(|idle| idle.count > 0);
        count > u64::from(declared.is_none()) && nanos > 4 * HANDOVER && (may_last || has_idle())
    };
    let is_needed = declared == Some(u64::MAX);
    (moves && (is_needed || !board.is_sequential && is_worth_it())).then_some(board)
}

impl Work<'_> {
    pub(in crate::farm) fn spread_over(
        &self,
        board: &RankPool,
        site: &CostEstimate,
        range: Range<i64>,
        targets: &[usize],
    ) -> Outcome<Range<i64>> {
        let (here, threads) = (placement::here(), pool::threads());
        let pace =
            Pace::new(self.task.cost, board.ranks.iter().map(|ranks| ranks * threads).collect());
        let items = |range: Range<i64>| {
            pace.start(here, count(&range));
            let outcome = self.items(range.clone());
            pace.end(here, count(&range));
            outcome
        };
        let is_wanted = |left| pace.admits(here, left, 1);
        let mut spread = BatchQueue::new(range, targets, &items, threads);
        spread.is_wanted = &is_wanted;
        spread.may_give_up = self.key.is_none() && pace.cost(here).is_finite();
        let wait = thread::scope(|scope| {
            let leader = scope.spawn(|| Leader::new(self, board, &spread, &pace).run());
            let may_take = || {
                let now = spread.standing();
                now.is_open && is_wanted(count(&now.rest))
            };
            while !spread.standing().rest.is_empty() {
                spread.take_part();
                let is_over = || spread.standing().rest.is_empty() || may_take();
                task_scope::help_until(Wait::Ranks, spread.order(), task_scope::END, is_over);
            }
            leader.thread().unpark();
            trace::wait(Wait::Ranks)
        });
        drop(wait);
        spread.end(site)
    }
}

struct Leader<'a> {
    session: Session<'a>,
    board: &'a RankPool,
    spread: &'a BatchQueue<'a>,
    pace: &'a Pace,
    crew: HashMap<usize, WorkerState>,
    /// The threads of the crew.
    threads: usize,
    start: Instant,
    /// The time that the crew has worked, and the items done when anything last was.
    worked: Duration,
    done: (u64, Backoff),
}

/// One rank of the crew.
struct WorkerState {
    /// What it has been given, each with its order if that went ahead.
    batches: VecDeque<(Range<i64>, Option<Posted>)>,
    size: u64,
    threads: usize,
    /// How many elements of each array it has been sent.
    sent: Vec<usize>,
}

impl<'a> Leader<'a> {
    fn new(work: &'a Work, board: &'a RankPool, spread: &'a BatchQueue, pace: &'a Pace) -> Self {
        let (session, crew) =
            (Session::new(work, Link::new(0, 0)).within(spread), HashMap::default());
        let (start, worked, done) = (Instant::now(), Duration::ZERO, (0, Backoff::new()));
        Self { session, board, spread, pace, crew, threads: 0, start, worked, done }
    }

    fn run(mut self) {
        let mut lull = Backoff::new();
        loop {
            while let Some(reply) = self.session.poll() {
                self.take_reply(&reply);
                lull = Backoff::new();
            }
            if self.recruit() {
                lull = Backoff::new();
            } else if self.crew.is_empty() && self.spread.standing().rest.is_empty() {
                return;
            }
            self.session.wait(&lull);
        }
    }

    /// The nanoseconds of an item, as far as they are known yet. An item that is still running counts.
    fn item_time(&mut self, done: u64) -> u64 {
        if done != self.done.0 {
            self.done = (done, Backoff::new());
        }
        let spent = self.start.elapsed() * pool::threads() as u32 + self.worked;
        let quiet = Some(self.done.1.length()).filter(|quiet| *quiet > 4 * BATCH_TIME);
        (spent.as_nanos() as u64 / (done + 1)).max(quiet.unwrap_or_default().as_nanos() as u64)
    }

    /// How many ranks the items that are `left` would pay for, if each takes `nanos`.
    fn affordable(&self, left: &Range<i64>, nanos: u64) -> u64 {
        let work = self.session.work;
        let shared = work.cargo.iter().filter(|value| value.mode == CaptureMode::Whole);
        let shared = shared.map(|value| value.bytes()).sum();
        let each = self.bytes(&work.reach(left.clone())) as u64 / count(left)
            + FOLDING * work.task.folds.len() as u64;
        let gain = nanos.max(1).saturating_sub(2 * each).saturating_mul(count(left));
        (gain / (2 * handover(shared))).saturating_sub(self.crew.len() as u64)
    }

    fn bytes(&self, parts: &[Part]) -> usize {
        parts
            .iter()
            .map(|(number, range)| range.len() * self.session.work.cargo[*number].element_size())
            .sum()
    }

    /// Takes as many free ranks as pay. False if that is none.
    fn recruit(&mut self) -> bool {
        let (mut has_grown, is_costed) = (false, !self.session.work.task.cost.is_empty());
        for machine in self.pace.machines() {
            let now = self.spread.standing();
            let has_idle = self.board.state().idle[machine].count > 0;
            if !has_idle || !now.is_open || !self.pace.admits(machine, count(&now.rest), 1) {
                continue;
            }
            let nanos = if is_costed {
                (self.pace.cost(machine) * 1e6) as u64
            } else {
                self.item_time(now.done)
            };
            let wanted = if is_costed { u64::MAX } else { self.affordable(&now.rest, nanos) };
            let roll = self.board.take(machine, wanted.min(count(&now.rest)) as usize);
            if roll.len() > 0 {
                self.session.open(&roll);
                has_grown = true;
            }
            let threads = pool::threads();
            let size = (BATCH_TIME.as_nanos() as u64 / 16 / nanos.max(1))
                .clamp(1, MAX_FOLDING_BATCH)
                * threads as u64;
            self.change_threads(0, roll.len() * threads);
            for rank in roll.iter() {
                let sent = vec![0; self.session.work.cargo.len()];
                let mut hand = WorkerState { batches: VecDeque::new(), size, threads, sent };
                // Its reply shows that the opening has arrived, so it gets an order even if that is empty.
                let batch = self.next_batch(machine, &hand).unwrap_or(0..0);
                self.give(rank, &mut hand, batch);
                self.crew.insert(rank, hand);
            }
        }
        has_grown
    }

    fn change_threads(&mut self, before: usize, after: usize) {
        self.threads = self.threads + after - before;
        self.spread.set_guests(self.threads);
    }

    /// The next items for `hand`. Those that the journal has are repeated here.
    fn next_batch(&self, machine: usize, hand: &WorkerState) -> Option<Range<i64>> {
        let work = self.session.work;
        while self.pace.admits(machine, count(&self.spread.standing().rest), 1) {
            let mut is_recorded = false;
            let batch = self.spread.take(hand.size, hand.threads, |batch| {
                if work.key.is_none() || !journal::has_entries() {
                    return count(&batch) as usize;
                }
                is_recorded = work.is_recorded(batch.start, 1);
                batch.take_while(|&item| work.is_recorded(item, 1) == is_recorded).count()
            })?;
            if !is_recorded {
                return Some(batch);
            }
            self.spread.give_back(batch.clone(), Duration::ZERO, || work.items(batch));
        }
        None
    }

    /// Sends `batch`, and says how many bytes went with it.
    fn give(&mut self, rank: usize, hand: &mut WorkerState, batch: Range<i64>) -> usize {
        let (cargo, mut parts) = (self.session.work.cargo, self.session.work.parts(batch.clone()));
        // Where batches reach much of the same, the whole array once costs less than its parts.
        parts.retain_mut(|(number, range)| {
            let (array, sent) = (&cargo[*number], &mut hand.sent[*number]);
            let has_all = *sent > array.length();
            *sent += range.len();
            if *sent > array.length() && array.is_written && array.holds_strings() {
                *sent = 0;
            } else if *sent > array.length() {
                *range = 0..array.length();
            }
            !has_all
        });
        self.pace.start(placement::machine_of(rank), count(&batch));
        let mut order = Some(self.session.order(&batch, &RankSet::of(rank..rank + 1), &parts));
        order
            .take_if(|_| hand.batches.is_empty())
            .into_iter()
            .for_each(|order| self.session.hurry(order));
        hand.batches.push_back((batch, order));
        self.bytes(&parts)
    }

    fn take_reply(&mut self, reply: &Packet) {
        let rank = reply.from.rank as usize;
        let (machine, mut hand) =
            (placement::machine_of(rank), self.crew.remove(&rank).expect("only the crew replies"));
        let (batch, _order) = hand.batches.pop_front().expect("a reply has its order");
        let items = count(&batch);
        let (spent, threads) = self.session.finish(self.spread, batch, reply);
        self.pace.end(machine, items);
        self.worked += spent * threads as u32;
        self.change_threads(std::mem::replace(&mut hand.threads, threads), threads);

        let wanted = BATCH_TIME.max(TIME_PER_RANK * self.crew.len() as u32);
        let most =
            if self.session.work.task.folds.is_empty() { u64::MAX } else { MAX_FOLDING_BATCH };
        hand.size = next_size(items, spent, wanted).min(most).max(threads as u64);
        // A second batch hides the hand-over. Behind a long one it would be lost to a rank that is free sooner.
        let mut may_go_ahead = spent < 2 * wanted;
        while hand.batches.len() < 1 + usize::from(may_go_ahead) {
            let is_near_end =
                count(&self.spread.standing().rest) < 2 * (self.threads + pool::threads()) as u64;
            let batch =
                (hand.batches.is_empty() || !is_near_end).then(|| self.next_batch(machine, &hand));
            let Some(batch) = batch.flatten() else { break };
            may_go_ahead &= self.give(rank, &mut hand, batch) <= MAX_AHEAD;
        }
        if hand.batches.is_empty() {
            self.session.close([rank].into_iter());
            self.change_threads(threads, 0);
            self.board.give_back(rank);
        } else {
            self.crew.insert(rank, hand);
        }
    }
}
