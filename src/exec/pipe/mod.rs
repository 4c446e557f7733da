//! Runs a pipe: items pass each stage in order, and the stages overlap.

mod choice;
mod quick;

use super::graph::Runner;
use super::pool;
use super::sync::thread::{self, Thread};
use super::sync::{AtomicU64, Instant, Mutex, MutexGuard, Ordering::Relaxed, lock};
use super::task_scope::{self, TaskScope};
use super::unwind::ending_the_job;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, Order};
use crate::trace::Wait;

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
const WORTH_HANDING_OVER: u64 = 1_200;
/// Quick stages are timed on the first items, and then on one in each period.
const WARM_UP: u64 = 12;
const SAMPLE_PERIOD: u64 = 127;

/// Runs `body(stage, item, frame)` with at most `frames.len()` items in flight, each in a frame.
pub fn pipe<F: Sync>(
    stages: &[Stage],
    frames: &[F],
    body: impl Fn(usize, i64, &F) -> Outcome<Verdict> + Sync,
) -> Outcome {
    let body = |stage, item: u64, frame: usize| body(stage, item as i64, &frames[frame]);
    Pipe::run(stages, frames.len(), &body)
}

type Body<'a> = &'a (dyn Fn(usize, u64, usize) -> Outcome<Verdict> + Sync);

type Held<'a> = MutexGuard<'a, State>;

struct Pipe<'a> {
    stages: &'a [Stage],
    body: Body<'a>,
    order: Order<'static>,
    owner: Thread,
    /// Counts changes that helpers make, for the owner to wait on.
    changes: AtomicU64,
    /// Counts the times that there was news for threads that stand by.
    offers: Apart,
    /// The owner runs its stages item by item, as a plain loop would.
    is_in_step: bool,
    state: Mutex<State>,
}

/// On a cache line of its own, since others spin on it.
#[derive(Default)]
#[repr(align(128))]
struct Apart(AtomicU64);

struct State {
    stages: Vec<Progress>,
    items: Vec<Item>,
    /// The items before this one have left the pipe.
    retired: u64,
    /// No item from this one on starts another stage.
    end: u64,
    /// Helpers that were recruited and have not started, and threads that stand by.
    on_the_way: usize,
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
    has_failed: bool,
}

impl State {
    fn frame(&self, item: u64) -> usize {
        item as usize % self.items.len()
    }

    fn item(&mut self, item: u64) -> &mut Item {
        let frame = self.frame(item);
        &mut self.items[frame]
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
        });
        let (mut order, owner, changes) =
            (Order::new(0, &[]), thread::current(), AtomicU64::new(0));
        order.keeper = stages.iter().any(|stage| stage.runner == Runner::Owner).then(|| owner.id());
        let is_in_step = stages.iter().all(|stage| stage.lag == 0);
        let pipe = Pipe {
            stages,
            body,
            order,
            owner,
            changes,
            offers: Apart::default(),
            is_in_step,
            state,
        };
        if pool::may_spread() {
            task_scope::with_task_scope(&pipe.order, |crew| pipe.lead(crew))
        } else {
            pipe.lead(TaskScope::ALONE)
        }
        let state = &mut *lock(&pipe.state);
        // These are the items in flight when the owner gave up on one, and the one that found the end.
        for item in state.retired..=state.stages[0].next {
            pipe.retire(state, item);
        }
        pipe.order.outcome()
    }

    fn lead<'scope>(&'scope self, crew: TaskScope<'_, 'scope>) {
        loop {
            let seen = self.changes.load(Relaxed);
            self.work(crew, true);
            if self.next_pinned(&lock(&self.state)).is_none() && self.changes.load(Relaxed) == seen
            {
                return;
            }
            let has_news = || self.changes.load(Relaxed) != seen;
            task_scope::help_until(Wait::Threads, &self.order, task_scope::END, has_news);
        }
    }

    fn work<'scope>(&'scope self, crew: TaskScope<'_, 'scope>, is_owner: bool) {
        let mut state = lock(&self.state);
        state.on_the_way -= usize::from(!is_owner);
        let mut is_patient = true;
        loop {
            if let Some((stage, spare)) = self.choose(&state, is_owner) {
                (state, is_patient) = (self.advance(state, stage, spare, crew, is_owner), true);
                if !is_owner && self.stages.iter().any(|stage| stage.runner == Runner::Owner) {
                    self.changes.fetch_add(1, Relaxed);
                    self.owner.unpark();
                }
            } else if is_patient && self.is_worth_standing_by(&state) {
                (state, is_patient) = self.stand_by(state);
            } else {
                self.offers.0.fetch_add(1, Relaxed);
                return;
            }
        }
    }

    /// Takes the next item through `stage`, and finds helpers for `spare` others.
    fn advance<'scope>(
        &'scope self,
        mut state: Held<'scope>,
        stage: usize,
        spare: usize,
        crew: TaskScope<'_, 'scope>,
        is_owner: bool,
    ) -> Held<'scope> {
        let Progress { next: item, nanos, .. } = state.stages[stage];
        let frame = state.frame(item);
        let Item { recalled, has_failed, .. } = state.items[frame];
        let has_failed = has_failed && !recalled;
        if has_failed && self.stages[stage].runner == Runner::Owner {
            // The other ranks run this stage, so our later collectives would not match theirs.
            state.end = 0;
            return state;
        } else if recalled || has_failed {
            self.pass(&mut state, stage, item, Ok(Verdict::Next));
            return state;
        }
        state.stages[stage].busy = true;
        let is_sampled = item < WARM_UP || item % SAMPLE_PERIOD == 0;
        if stage == 0 && !is_sampled && self.is_too_quick_to_overlap(&state, is_owner) {
            return self.run_in_place(state);
        }
        let mut log = std::mem::take(&mut state.items[frame].log);
        let is_awaited = spare > 0 && state.on_the_way > 0;
        let recruits = match spare.saturating_sub(state.on_the_way) {
            0 => 0,
            more => more.min((self.width(&state) - 1).saturating_sub(state.on_the_way)),
        };
        state.on_the_way += recruits;
        drop(state);
        if is_awaited {
            self.offers.0.fetch_add(1, Relaxed);
        }
        (0..recruits).for_each(|_| crew.recruit(|crew| self.work(crew, false)));

        let start = (nanos >= pool::WORTH_WAKING || is_sampled).then(Instant::now);
        let body = || ending_the_job(|| (self.body)(stage, item, frame));
        let verdict = self.order.run(item as i64, false, &mut log, body);
        let spent = start.map(|start| start.elapsed().as_nanos() as u64);

        let mut state = lock(&self.state);
        if let Some(spent) = spent {
            let before = if item == 0 { 2 * pool::WORTH_WAKING } else { nanos };
            let kept = if before < pool::WORTH_WAKING { before / 2 } else { before - before / 4 };
            state.stages[stage].nanos = spent.max(kept);
        }
        state.items[frame].log = log;
        self.pass(&mut state, stage, item, verdict);
        state
    }

    fn pass(&self, state: &mut State, stage: usize, item: u64, verdict: Outcome<Verdict>) {
        state.stages[stage].busy = false;
        match verdict {
            Ok(Verdict::Next) => {}
            Ok(Verdict::End) => return state.end = state.end.min(item),
            Ok(Verdict::Last) => state.end = state.end.min(item + 1),
            Ok(Verdict::Recall) => {
                for later in item + 1..state.stages[0].next {
                    state.item(later).recalled = true;
                    self.order.void(later as i64);
                }
            }
            Err(failure) => {
                state.item(item).has_failed = true;
                let positions = item as i64..item as i64 + 1;
                self.order.finish(positions, &mut state.item(item).log, Err(failure));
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
        let left = state.item(item);
        left.recalled = false;
        let goes_on = match std::mem::take(&mut left.has_failed) {
            true => self.order.outcome().is_ok(),
            false => {
                self.order.finish(item as i64..item as i64 + 1, &mut left.log, Ok(())).is_some()
            }
        };
        if !goes_on {
            state.end = 0;
        }
        state.retired = item + 1;
    }
}
