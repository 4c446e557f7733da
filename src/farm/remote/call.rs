//! Places one call of a step: here, or on the rank where it will finish first.

use super::handover;
use super::messages::ReplyHead;
use super::rank_pool::{Availability, RankPool, rank_pool};
use super::session::Session;
use crate::comm::Backoff;
use crate::comm::link::Link;
use crate::comm::ranks::RankSet;
use crate::diagnostics::failure::Outcome;
use crate::exec::estimate::CostEstimate;
use crate::farm::capture::{Capture, CaptureMode};
use crate::farm::outside::command;
use crate::farm::task_run::TaskRun;
use crate::farm::{Task, TaskOp, placement};
use crate::ops::start::Start;
use crate::ops::step::Depth;
use crate::trace::{self, Wait};
use crate::value::Reader;
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Either calls a step with `here`, or has another rank run `task` and reads its results with
/// `take`. A step that has no `cost` moves only if no core of this rank is free.
///
/// # Safety
/// `captures` are those that `task` was generated for, and outlive the call.
#[inline(always)]
pub unsafe fn placed<T>(
    estimate: &CostEstimate,
    task: &'static Task,
    captures: &[Capture],
    take: impl FnOnce(&mut Reader) -> T,
    here: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let is_small =
        || estimate.latest().is_some_and(|nanos| nanos < super::HANDOVER) && !estimate.is_due();
    let Some(rank_pool) = rank_pool().filter(|_| !task.cost.is_empty() || !is_small()) else {
        return here();
    };
    let reservation = Reservation::find(rank_pool, estimate, task, captures);
    let (outcome, spent) = match reservation.rank {
        Some(rank) => {
            let mut take = Some(take);
            let mut results = None;
            let (outcome, spent) = call(task, captures, rank, &mut |reader| {
                results = take.take().map(|take| take(reader))
            });
            (outcome.map(|()| results.expect("a call that succeeds has results")), spent)
        }
        None => {
            let start = Instant::now();
            (here(), start.elapsed())
        }
    };
    estimate.record(spent, 1);
    outcome
}

fn call(
    task: &'static Task,
    captures: &[Capture],
    rank: usize,
    results: &mut dyn FnMut(&mut Reader),
) -> (Outcome, Duration) {
    let mut spent = Duration::ZERO;
    let outcome = TaskRun::with(task, Depth::TOP, captures, 1, |task_run| {
        let mut session = Session::new(task_run, Link::new(0, 0));
        let ranks = RankSet::of(rank..rank + 1);
        let backoff = Backoff::new();
        session.open(&ranks);
        let order = session.order(&(0..1), &ranks, &[]);
        session.hurry(order);
        session.close(ranks.iter());
        let reply = loop {
            match session.poll() {
                Some(reply) => break reply,
                None => session.wait(&backoff),
            }
        };
        reply.read(|reader| {
            spent = reader.take::<ReplyHead>().spent;
            session.accept(reader).map(|()| results(reader))
        })
    });
    (outcome, spent)
}

/// What one call holds while it runs: another rank, a core of this one, or nothing.
struct Reservation {
    rank_pool: &'static RankPool,
    rank: Option<usize>,
    has_core: bool,
    /// The machine and the milliseconds that it has added to a backlog.
    booked: (usize, f64),
}

impl Reservation {
    fn find(
        rank_pool: &'static RankPool,
        estimate: &CostEstimate,
        task: &Task,
        captures: &[Capture],
    ) -> Self {
        let arrays = captures.iter().filter(|value| value.mode != CaptureMode::Value);
        let overhead =
            handover(arrays.map(|array| array.bytes() * (1 + usize::from(array.is_written))).sum());
        let mut reservation = Self { rank_pool, rank: None, has_core: false, booked: (0, 0.0) };
        match estimate.latest() {
            _ if !task.cost.is_empty() => reservation.by_cost(task.cost, overhead as f64 / 1e6),
            Some(nanos) if nanos < 2 * overhead => {}
            // The time of a step that has never run is unknown, so it first waits for a core for as
            // long as moving it would take.
            known => reservation.take_any(Duration::from_nanos(if known.is_some() {
                0
            } else {
                overhead
            })),
        }
        reservation
    }

    fn wait<'a>(
        &self,
        state: MutexGuard<'a, Availability>,
        longest: Duration,
    ) -> MutexGuard<'a, Availability> {
        let _wait = trace::wait(Wait::Ranks);
        self.rank_pool
            .changed
            .wait_timeout(state, longest)
            .unwrap_or_else(PoisonError::into_inner)
            .0
    }

    /// Takes a free core of this rank if `here` allows, or else an idle rank of one of `machines`.
    /// Returns false if there is neither.
    fn try_take(
        &mut self,
        state: &mut Availability,
        here: bool,
        machines: std::ops::Range<usize>,
    ) -> bool {
        self.has_core = here && state.cores > 0;
        state.cores -= usize::from(self.has_core);
        if !self.has_core {
            self.rank = state.idle[machines].iter_mut().find_map(|idle| idle.take(1).iter().next());
        }
        self.has_core || self.rank.is_some()
    }

    /// Waits for a free core, or for any idle rank once `move_after` has passed.
    fn take_any(&mut self, move_after: Duration) {
        let start = Instant::now();
        let mut state = self.rank_pool.state();
        loop {
            let left = move_after.checked_sub(start.elapsed());
            let machines = if left.is_some() { 0 } else { state.idle.len() };
            if self.try_take(&mut state, true, 0..machines) {
                return;
            }
            state = self.wait(state, left.unwrap_or(Duration::from_secs(1)));
        }
    }

    /// Waits for a core or a rank of the machine on which the call would finish first.
    fn by_cost(&mut self, cost: &[f64], overhead: f64) {
        let here = placement::here();
        let rank_pool = self.rank_pool;
        let mut state = rank_pool.state();
        let finish = |machine: usize| {
            let cores = if machine == here { state.cores } else { 0 };
            let is_free = state.idle[machine].count + cores > state.waiting[machine];
            let wait = if is_free {
                0.0
            } else {
                state.backlog[machine].max(0.0) / rank_pool.ranks[machine] as f64
            };
            wait + cost[machine] + if cores > 0 { 0.0 } else { overhead }
        };
        let present = (0..cost.len()).filter(|&machine| rank_pool.ranks[machine] > 0);
        let machine = present.min_by(|&a, &b| finish(a).total_cmp(&finish(b))).unwrap_or(here);
        if cost[here] < overhead || rank_pool.is_sequential && cost[here].is_finite() {
            return;
        }
        self.booked = (machine, cost[machine]);
        state.backlog[machine] += cost[machine];
        state.waiting[machine] += 1;
        while !self.try_take(&mut state, machine == here, machine..machine + 1) {
            state = self.wait(state, Duration::from_secs(1));
        }
        state.waiting[machine] -= 1;
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let mut state = self.rank_pool.state();
        state.cores += usize::from(self.has_core);
        state.backlog[self.booked.0] -= self.booked.1;
        drop(state);
        if let Some(rank) = self.rank {
            self.rank_pool.give_back(rank);
        }
        self.rank_pool.changed.notify_all();
    }
}

/// The function of every command's task.
pub const COMMAND: unsafe fn(&[Capture], Depth, TaskOp) -> Outcome = |captures, _, op| {
    // SAFETY: `placed_command` has made the one capture from bytes that outlive the call.
    let bytes = unsafe { captures[0].get_array::<u8>() };
    let printed = command(&Reader::new(bytes.items(), None).take())?;
    if let TaskOp::Call(results) = op {
        results.put(&printed);
    }
    Ok(())
};

/// As [`placed`], for a command whose task runs [`COMMAND`]. `check` says whether it may run here.
pub fn placed_command(
    estimate: &CostEstimate,
    task: &'static Task,
    start: &Start,
    check: impl FnOnce() -> Outcome,
) -> Outcome<String> {
    let encoded = start.encoded();
    let captures = [Capture::items(&encoded, CaptureMode::Whole)];
    let here = || check().and_then(|()| command(start));
    // SAFETY: this is the capture that `COMMAND` reads, and `encoded` outlives the call.
    unsafe { placed(estimate, task, &captures, |reader| reader.take(), here) }
}
