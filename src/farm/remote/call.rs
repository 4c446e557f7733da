//! Places one call of a step: here, or on the rank where it will finish first.

use super::handover;
use super::rank_pool::{RankPool, State, board};
use super::session::Session;
use crate::comm::Backoff;
use crate::comm::link::Link;
use crate::comm::ranks::RankSet;
use crate::diagnostics::failure::Outcome;
use crate::exec::estimate::CostEstimate;
use crate::farm::capture::{Capture, CaptureMode};
use crate::farm::work::Work;
use crate::farm::{Task, TaskOp, placement};
use crate::ops::command::command;
use crate::ops::step::Depth;
use crate::ops::words::Start;
use crate::trace::{self, Wait};
use crate::value::{Reader, Writer};
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Calls a step with `here`, or has another rank run `task` and reads its results with `take`.
/// One that has no `cost` moves only if no core is free.
///
/// # Safety
/// `cargo` is what `task` was generated for, and outlives the call.
#[inline(always)]
pub unsafe fn placed<T>(
    site: &CostEstimate,
    task: &'static Task,
    cargo: &[Capture],
    take: impl FnOnce(&mut Reader) -> T,
    here: impl FnOnce() -> Outcome<T>,
) -> Outcome<T> {
    let is_small = || site.latest().is_some_and(|nanos| nanos < super::HANDOVER) && !site.is_due();
    let Some(board) = board().filter(|_| !task.cost.is_empty() || !is_small()) else {
        return here();
    };
    let seat = Seat::find(board, site, task, cargo);
    let (outcome, spent) = match seat.rank {
        Some(rank) => {
            let (mut take, mut results) = (Some(take), None);
            let (outcome, spent) = call(task, cargo, rank, &mut |reader| {
                results = take.take().map(|take| take(reader))
            });
            (outcome.map(|()| results.expect("a call that succeeds has results")), spent)
        }
        None => {
            let start = Instant::now();
            (here(), start.elapsed())
        }
    };
    site.record(spent, 1);
    outcome
}

fn call(
    task: &'static Task,
    cargo: &[Capture],
    rank: usize,
    results: &mut dyn FnMut(&mut Reader),
) -> (Outcome, Duration) {
    let mut spent = Duration::ZERO;
    let outcome = Work::with(task, Depth::TOP, cargo, 1, |work| {
        let (mut session, roll, lull) =
            (Session::new(work, Link::new(0, 0)), RankSet::of(rank..rank + 1), Backoff::new());
        session.open(&roll);
        session.hurry(session.order(&(0..1), &roll, &[]));
        session.close(roll.iter());
        let reply = loop {
            match session.poll() {
                Some(reply) => break reply,
                None => session.wait(&lull),
            }
        };
        reply.read(|reader| {
            (spent, _) = (Duration::from_nanos(reader.take()), reader.take::<usize>());
            session.accept(reader).map(|()| results(reader))
        })
    });
    (outcome, spent)
}

/// What one call holds while it runs: another rank, a core of this one, or nothing.
struct Seat {
    board: &'static RankPool,
    rank: Option<usize>,
    has_core: bool,
    /// The machine and the milliseconds that it has added to a backlog.
    booked: (usize, f64),
}

impl Seat {
    fn find(board: &'static RankPool, site: &CostEstimate, task: &Task, cargo: &[Capture]) -> Self {
        let arrays = cargo.iter().filter(|value| value.mode != CaptureMode::Value);
        let overhead =
            handover(arrays.map(|array| array.bytes() * (1 + usize::from(array.is_written))).sum());
        let mut seat = Self { board, rank: None, has_core: false, booked: (0, 0.0) };
        match site.latest() {
            _ if !task.cost.is_empty() => seat.by_cost(task.cost, overhead as f64 / 1e6),
            Some(nanos) if nanos < 2 * overhead => {}
            // Of a step that has never run nothing is known, so it waits as long as moving it would take.
            known => seat.any(Duration::from_nanos(if known.is_some() { 0 } else { overhead })),
        }
        seat
    }

    fn wait<'a>(&self, state: MutexGuard<'a, State>, longest: Duration) -> MutexGuard<'a, State> {
        let _wait = trace::wait(Wait::Ranks);
        self.board.changed.wait_timeout(state, longest).unwrap_or_else(PoisonError::into_inner).0
    }

    /// Takes a core if `here`, or else a rank of one of `machines`, if there is one.
    fn try_take(
        &mut self,
        state: &mut State,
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

    fn any(&mut self, patience: Duration) {
        let (start, mut state) = (Instant::now(), self.board.state());
        loop {
            let left = patience.checked_sub(start.elapsed());
            let machines = if left.is_some() { 0 } else { state.idle.len() };
            if self.try_take(&mut state, true, 0..machines) {
                return;
            }
            state = self.wait(state, left.unwrap_or(Duration::from_secs(1)));
        }
    }

    fn by_cost(&mut self, cost: &[f64], overhead: f64) {
        let (here, board) = (placement::here(), self.board);
        let mut state = board.state();
        let finish = |machine: usize| {
            let cores = if machine == here { state.cores } else { 0 };
            let is_free = state.idle[machine].count + cores > state.waiting[machine];
            let wait = if is_free {
                0.0
            } else {
                state.backlog[machine].max(0.0) / board.ranks[machine] as f64
            };
            wait + cost[machine] + if cores > 0 { 0.0 } else { overhead }
        };
        let present = (0..cost.len()).filter(|&machine| board.ranks[machine] > 0);
        let machine = present.min_by(|&a, &b| finish(a).total_cmp(&finish(b))).unwrap_or(here);
        if cost[here] < overhead || board.is_sequential && cost[here].is_finite() {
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

impl Drop for Seat {
    fn drop(&mut self) {
        let mut state = self.board.state();
        state.cores += usize::from(self.has_core);
        state.backlog[self.booked.0] -= self.booked.1;
        drop(state);
        self.rank.into_iter().for_each(|rank| self.board.give_back(rank));
        self.board.changed.notify_all();
    }
}

/// The function of every command's task.
pub const COMMAND: unsafe fn(&[Capture], Depth, TaskOp) -> Outcome = |cargo, _, _| {
    // SAFETY: `placed_command` made it of bytes.
    let bytes = unsafe { cargo[0].get_array::<u8>() };
    let (mut reader, mut start) = (Reader::new(bytes.items(), None), Start::new());
    start.words = reader.take();
    [start.workdir, start.stdout, start.stderr, start.stdin, start.timeout] =
        std::array::from_fn(|_| reader.take());
    command(&start)
};

/// As [`placed`], for a command whose task runs [`COMMAND`]. `check` says whether it may run here.
pub fn placed_command(
    site: &CostEstimate,
    task: &'static Task,
    start: &Start,
    check: impl FnOnce() -> Outcome,
) -> Outcome {
    let mut writer = Writer::default();
    writer.put(&start.words);
    start.settings().into_iter().for_each(|setting| writer.put(setting));
    let cargo = [Capture::items(&writer.bytes, CaptureMode::Whole)];
    // SAFETY: the cargo that `COMMAND` reads.
    unsafe { placed(site, task, &cargo, |_| (), || check().and_then(|()| command(start))) }
}
