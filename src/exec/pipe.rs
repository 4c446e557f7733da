//! Runs a pipe: items pass each stage in order, and the stages overlap.

use super::graph::Runner;
use super::pool::{self, Crew};
use crate::failure::{Failure, Outcome};
use crate::log::{Log, Sink};
use crate::sync::lock;
use crate::trace::Wait;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::Instant;

/// One stage of a pipe.
pub struct Stage {
    /// Who runs it.
    pub runner: Runner,
    /// The owner runs its stages in the order of item plus lag, which depends on no timing.
    pub lag: u64,
    /// An item starts this stage once the item before has passed that one.
    pub waits_for: usize,
}

/// What a stage says about its item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// On to the next stage.
    Next,
    /// There is no such item: the pipe has ended.
    End,
    /// On to the next stage, and no item follows.
    Last,
    /// It stopped the controller, so the items that ran ahead of it never happened.
    Recall,
}

/// Stages quicker than this many nanoseconds are run by whoever finds them ready.
const WORTH_HANDING_OVER: u64 = 2_000;

/// Runs `body(stage, item, frame)` with at most `frames.len()` items in flight, each in a frame.
pub fn pipe<F: Sync>(
    stages: &[Stage],
    frames: &[F],
    body: impl Fn(usize, i64, &F) -> Outcome<Verdict> + Sync,
) -> Outcome {
    let body = |stage, item: u64| body(stage, item as i64, &frames[item as usize % frames.len()]);
    Pipe::run(stages, frames.len(), &body)
}

type Body<'a> = &'a (dyn Fn(usize, u64) -> Outcome<Verdict> + Sync);

struct Pipe<'a> {
    stages: &'a [Stage],
    body: Body<'a>,
    sink: Sink,
    owner: Thread,
    /// Counts changes that helpers make, for the owner to wait on.
    changes: AtomicU64,
    state: Mutex<State>,
}

struct State {
    stages: Vec<Progress>,
    items: Vec<Item>,
    /// The items before this one have left the pipe.
    retired: u64,
    /// No item from this one on starts another stage.
    end: u64,
    on_the_way: usize,
    outcome: Outcome,
}

#[derive(Clone)]
struct Progress {
    /// The first item that has not passed the stage.
    next: u64,
    busy: bool,
    nanos: u64,
}

#[derive(Default)]
struct Item {
    log: Log,
    recalled: bool,
    failure: Option<Failure>,
}

impl State {
    fn item(&mut self, item: u64) -> &mut Item {
        let depth = self.items.len();
        &mut self.items[item as usize % depth]
    }
}

impl<'a> Pipe<'a> {
    fn run(stages: &'a [Stage], depth: usize, body: Body<'a>) -> Outcome {
        let state = Mutex::new(State {
            stages: vec![Progress { next: 0, busy: false, nanos: u64::MAX }; stages.len()],
            items: (0..depth).map(|_| Item::default()).collect(),
            retired: 0,
            end: u64::MAX,
            on_the_way: 0,
            outcome: Ok(()),
        });
        let (sink, owner, changes) = (Sink::current(), thread::current(), AtomicU64::new(0));
        let pipe = Pipe { stages, body, sink, owner, changes, state };
        if pool::may_spread() {
            pool::with_crew(|crew| pipe.lead(crew))
        } else {
            pipe.lead(Crew::ALONE)
        }
        let state = &mut *lock(&pipe.state);
        // The owner gave up on an item that had failed, with earlier ones still in flight.
        for item in state.retired..state.stages[0].next {
            pipe.retire(state, item);
        }
        state.outcome.clone()
    }

    fn lead<'scope>(&'scope self, crew: Crew<'_, 'scope>) {
        loop {
            let seen = self.changes.load(Relaxed);
            self.work(crew, true);
            if self.next_pinned(&lock(&self.state)).is_none() && self.changes.load(Relaxed) == seen
            {
                return;
            }
            pool::help_until(Wait::Threads, || self.changes.load(Relaxed) != seen);
        }
    }

    /// The owner's next stage, ready or not.
    fn next_pinned(&self, state: &State) -> Option<usize> {
        let due = |&stage: &usize| {
            self.stages[stage].runner == Runner::Owner && state.stages[stage].next < state.end
        };
        let turn = |&stage: &usize| state.stages[stage].next + self.stages[stage].lag;
        (0..self.stages.len()).filter(due).min_by_key(turn)
    }

    #[inline]
    fn is_ready(&self, state: &State, stage: usize) -> bool {
        let Progress { next: item, busy, .. } = state.stages[stage];
        let has_arrived = match stage {
            0 => item < state.retired + state.items.len() as u64,
            _ => item < state.stages[stage - 1].next,
        };
        has_arrived
            && !busy
            && item < state.end
            && state.stages[self.stages[stage].waits_for].next >= item
    }

    /// How many threads are of use, by the longest stage that any may run.
    fn width(&self, state: &State) -> usize {
        let shared = self
            .stages
            .iter()
            .zip(&state.stages)
            .filter(|(stage, _)| stage.runner == Runner::Anyone);
        pool::width(shared.map(|(_, progress)| progress.nanos).max().unwrap_or(0))
    }

    /// The stage to run next, and how many more are worth a helper. Quick stages go first, since
    /// others wait for them; then the owner's; then the latest, which frees a frame.
    fn choose(&self, state: &State, is_owner: bool) -> Option<(usize, usize)> {
        let (mut latest, mut long) = (None, 0);
        for stage in (0..self.stages.len()).filter(|&stage| self.is_ready(state, stage)) {
            match self.stages[stage].runner {
                Runner::Owner => {}
                Runner::Anyone if state.stages[stage].nanos >= WORTH_HANDING_OVER => {
                    (latest, long) = (Some(stage), long + 1);
                }
                _ => return Some((stage, 0)),
            }
        }
        let pinned =
            self.next_pinned(state).filter(|&stage| is_owner && self.is_ready(state, stage));
        pinned.map(|stage| (stage, long)).or_else(|| Some((latest?, long - 1)))
    }

    fn work<'scope>(&'scope self, crew: Crew<'_, 'scope>, is_owner: bool) {
        let mut state = lock(&self.state);
        state.on_the_way -= usize::from(!is_owner);
        while let Some((stage, spare)) = self.choose(&state, is_owner) {
            let Progress { next: item, nanos, .. } = state.stages[stage];
            let Item { recalled, ref failure, .. } = *state.item(item);
            let has_failed = failure.is_some() && !recalled;
            if has_failed && self.stages[stage].runner == Runner::Owner {
                // The other ranks run this stage, so our later collectives would not match theirs.
                state.end = 0;
            } else if recalled || has_failed {
                self.pass(&mut state, stage, item, Ok(Verdict::Next));
            } else {
                state.stages[stage].busy = true;
                let mut log = std::mem::take(&mut state.item(item).log);
                let recruits = match spare.saturating_sub(state.on_the_way) {
                    0 => 0,
                    more => more.min((self.width(&state) - 1).saturating_sub(state.on_the_way)),
                };
                state.on_the_way += recruits;
                drop(state);
                (0..recruits).for_each(|_| crew.recruit(|crew| self.work(crew, false)));

                let start = (nanos >= WORTH_HANDING_OVER || item % 61 == 0).then(Instant::now);
                let verdict = log.capture(|| (self.body)(stage, item));
                let spent = start.map(|start| start.elapsed().as_nanos() as u64);

                state = lock(&self.state);
                if let Some(spent) = spent {
                    let before = if item == 0 { WORTH_HANDING_OVER * 8 } else { nanos };
                    state.stages[stage].nanos = spent.max(before - before / 4);
                }
                state.item(item).log = log;
                self.pass(&mut state, stage, item, verdict);
            }
            if !is_owner {
                self.changes.fetch_add(1, Relaxed);
                self.owner.unpark();
            }
        }
    }

    fn pass(&self, state: &mut State, stage: usize, item: u64, verdict: Outcome<Verdict>) {
        state.stages[stage].busy = false;
        match verdict {
            Ok(Verdict::Next) => {}
            Ok(Verdict::End) => return state.end = state.end.min(item),
            Ok(Verdict::Last) => state.end = state.end.min(item + 1),
            Ok(Verdict::Recall) => {
                (item + 1..state.stages[0].next).for_each(|later| state.item(later).recalled = true)
            }
            Err(failure) => {
                state.item(item).failure = Some(failure);
                // Stages that use MPI must go on in their order until this item's turn has come.
                if self.next_pinned(state).is_none() {
                    state.end = state.end.min(item + 1);
                }
            }
        }
        state.stages[stage].next += 1;
        if stage + 1 == self.stages.len() {
            self.retire(state, item);
        }
    }

    fn retire(&self, state: &mut State, item: u64) {
        let is_wanted = state.outcome.is_ok();
        let left = state.item(item);
        let (failure, recalled) = (left.failure.take(), std::mem::take(&mut left.recalled));
        if is_wanted && !recalled {
            state.outcome = self.sink.commit(&mut left.log, &[]).and(failure.map_or(Ok(()), Err));
        } else {
            left.log = Log::default();
        }
        if state.outcome.is_err() {
            state.end = 0;
        }
        state.retired = item + 1;
    }
}
