//! Runs a pipe: items pass each stage in order, and the stages overlap.
//!
//! One mutex guards all the state, and orders each stage's work before the next. The two counters
//! beside it only tell a waiting thread to take the lock and look again, so they are `Relaxed`.

mod next_stage;
mod short_stages;

use super::graph::Runner;
use super::pool;
use super::speculation::may_run_ahead;
use super::sync::thread::{self, Thread};
use super::sync::{AtomicU64, Instant, Mutex, MutexGuard, Ordering::Relaxed, lock};
use super::task_scope::{self, TaskScope};
use super::unwind::abort_on_panic;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, PinnedThread, Sequencer};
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
    /// The item goes on to the next stage.
    Next,
    /// There is no such item: the pipe has ended.
    End,
    /// The item goes on to the next stage, and no item follows it.
    Last,
    /// It stopped the controller, so the later items that have started are dropped.
    Recall,
}

/// Stages shorter than this many nanoseconds are run by whoever finds them ready.
const WORTH_HANDING_OVER: u64 = 1_200;
/// Short stages are timed on the first items, and then on one in each period.
const WARM_UP: u64 = 12;
const SAMPLE_PERIOD: u64 = 127;

/// Runs `body(stage, item, frame)` with at most `frames.len()` items in flight, each in a frame.
pub fn pipe<F: Sync>(
    stages: &[Stage],
    frames: &[F],
    body: impl Fn(usize, i64, &F) -> Outcome<Verdict> + Sync,
) -> Outcome {
    let body = |stage, item: u64, frame: usize| body(stage, item as i64, &frames[frame]);
    if may_run_ahead() {
        Pipe::run(stages, frames.len(), &body)
    } else {
        run_in_order(stages.len(), &body)
    }
}

/// Takes each item through all `stages` before the next one starts, as a plain loop would.
fn run_in_order(stages: usize, body: StageBody) -> Outcome {
    for item in 0.. {
        let mut is_last = false;
        for stage in 0..stages {
            match body(stage, item, 0)? {
                Verdict::Next | Verdict::Recall => {}
                Verdict::End => return Ok(()),
                Verdict::Last => is_last = true,
            }
        }
        if is_last {
            break;
        }
    }
    Ok(())
}

/// Runs a stage, for an item, in a frame.
type StageBody<'a> = &'a (dyn Fn(usize, u64, usize) -> Outcome<Verdict> + Sync);

type StateGuard<'a> = MutexGuard<'a, PipeState>;

struct Pipe<'a> {
    stages: &'a [Stage],
    body: StageBody<'a>,
    sequencer: Sequencer<'a>,
    owner: Thread,
    /// Counts changes that helpers make, for the owner to wait on.
    changes: AtomicU64,
    /// Changes whenever the threads that spin for a stage should look again.
    spin_signal: PaddedCounter,
    /// The owner runs its stages item by item, as a plain loop would.
    has_no_lag: bool,
    state: &'a Mutex<PipeState>,
}

/// A counter on a cache line of its own, since threads spin on it.
#[derive(Default)]
#[repr(align(128))]
struct PaddedCounter(AtomicU64);

struct PipeState {
    stages: Vec<StageState>,
    items: Vec<ItemState>,
    /// The items before this one have left the pipe.
    retired: u64,
    /// No item from this one on starts another stage.
    end: u64,
    /// The helpers that were spawned and have not started, and the threads that spin for a stage.
    idle_helpers: usize,
}

#[derive(Clone)]
struct StageState {
    /// The first item that has not passed the stage.
    next: u64,
    /// Whether a thread is running it for that item.
    busy: bool,
    /// How long it has lately taken.
    nanos: u64,
}

#[derive(Default)]
struct ItemState {
    log: Log,
    /// An earlier item has stopped the controller, so this one skips its remaining stages.
    recalled: bool,
    has_failed: bool,
}

impl PipeState {
    fn frame(&self, item: u64) -> usize {
        item as usize % self.items.len()
    }

    fn item(&mut self, item: u64) -> &mut ItemState {
        let frame = self.frame(item);
        &mut self.items[frame]
    }
}

impl<'a> Pipe<'a> {
    fn run(stages: &[Stage], depth: usize, body: StageBody) -> Outcome {
        let state = &Mutex::new(PipeState {
            stages: vec![StageState { next: 0, busy: false, nanos: u64::MAX }; stages.len()],
            items: (0..depth).map(|_| ItemState::default()).collect(),
            retired: 0,
            end: u64::MAX,
            idle_helpers: 0,
        });
        let is_running = &|item: i64| {
            lock(state).stages.iter().any(|stage| stage.busy && stage.next == item as u64)
        };
        let owner = thread::current();
        let mut sequencer = Sequencer::new(0, &[]);
        if stages.iter().any(|stage| stage.runner == Runner::Owner) {
            sequencer.pinned_thread = Some(PinnedThread { id: owner.id(), is_running });
        }
        let has_no_lag = stages.iter().all(|stage| stage.lag == 0);
        let pipe = Pipe {
            stages,
            body,
            sequencer,
            owner,
            changes: AtomicU64::new(0),
            spin_signal: PaddedCounter::default(),
            has_no_lag,
            state,
        };
        if pool::may_spread() {
            task_scope::with_task_scope(&pipe.sequencer, |scope| pipe.run_as_owner(scope))
        } else {
            pipe.run_as_owner(TaskScope::ALONE)
        }
        let state = &mut *lock(state);
        // These are the items in flight when the owner gave up on one, and the one that found the end.
        for item in state.retired..=state.stages[0].next {
            pipe.retire(state, item);
        }
        pipe.sequencer.outcome()
    }

    fn run_as_owner<'scope>(&'scope self, scope: TaskScope<'_, 'scope>) {
        loop {
            let seen = self.changes.load(Relaxed);
            self.work(scope, true);
            if self.next_pinned(&lock(self.state)).is_none() && self.changes.load(Relaxed) == seen {
                return;
            }
            let has_news = || self.changes.load(Relaxed) != seen;
            task_scope::help_until(Wait::Threads, &self.sequencer, task_scope::END, has_news);
        }
    }

    fn work<'scope>(&'scope self, scope: TaskScope<'_, 'scope>, is_owner: bool) {
        let mut state = lock(self.state);
        state.idle_helpers -= usize::from(!is_owner);
        let mut may_spin = true;
        loop {
            if let Some((stage, others_ready)) = self.choose(&state, is_owner, scope.is_alone()) {
                state = self.advance(state, stage, others_ready, scope, is_owner);
                may_spin = true;
                if !is_owner && self.stages.iter().any(|stage| stage.runner == Runner::Owner) {
                    self.changes.fetch_add(1, Relaxed);
                    self.owner.unpark();
                }
            } else if may_spin && self.is_worth_spinning(&state) {
                (state, may_spin) = self.spin_for_work(state);
            } else {
                self.spin_signal.0.fetch_add(1, Relaxed);
                return;
            }
        }
    }

    /// Takes the next item through `stage`, and finds helpers for the `others_ready` stages.
    fn advance<'scope>(
        &'scope self,
        mut state: StateGuard<'scope>,
        stage: usize,
        others_ready: usize,
        scope: TaskScope<'_, 'scope>,
        is_owner: bool,
    ) -> StateGuard<'scope> {
        let StageState { next: item, nanos, .. } = state.stages[stage];
        let frame = state.frame(item);
        let ItemState { recalled, has_failed, .. } = state.items[frame];
        let has_failed = has_failed && !recalled;
        if has_failed && self.stages[stage].runner == Runner::Owner {
            // The other ranks run this stage, so this rank's later collectives would not match theirs.
            state.end = 0;
            return state;
        } else if recalled || has_failed {
            self.pass(&mut state, stage, item, Ok(Verdict::Next));
            return state;
        }
        state.stages[stage].busy = true;
        let is_sampled = item < WARM_UP || item % SAMPLE_PERIOD == 0;
        if stage == 0 && !is_sampled && self.is_too_short_to_overlap(&state, is_owner) {
            return self.run_in_place(state);
        }
        let mut log = std::mem::take(&mut state.items[frame].log);
        let is_awaited = others_ready > 0 && state.idle_helpers > 0;
        let new_helpers = match others_ready.saturating_sub(state.idle_helpers) {
            0 => 0,
            more => more.min((self.width(&state) - 1).saturating_sub(state.idle_helpers)),
        };
        state.idle_helpers += new_helpers;
        drop(state);
        if is_awaited {
            self.spin_signal.0.fetch_add(1, Relaxed);
        }
        (0..new_helpers).for_each(|_| scope.spawn(|scope| self.work(scope, false)));

        let start = (nanos >= pool::WORTH_WAKING || is_sampled).then(Instant::now);
        let body = || abort_on_panic(|| (self.body)(stage, item, frame));
        let verdict = self.sequencer.run(item as i64, false, &mut log, body);
        let spent = start.map(|start| start.elapsed().as_nanos() as u64);

        let mut state = lock(self.state);
        if let Some(spent) = spent {
            let before = if item == 0 { 2 * pool::WORTH_WAKING } else { nanos };
            let kept = if before < pool::WORTH_WAKING { before / 2 } else { before - before / 4 };
            state.stages[stage].nanos = spent.max(kept);
        }
        state.items[frame].log = log;
        self.pass(&mut state, stage, item, verdict);
        state
    }

    /// Records that `item` has passed `stage` with `verdict`.
    fn pass(&self, state: &mut PipeState, stage: usize, item: u64, verdict: Outcome<Verdict>) {
        state.stages[stage].busy = false;
        match verdict {
            Ok(Verdict::Next) => {}
            Ok(Verdict::End) => return state.end = state.end.min(item),
            Ok(Verdict::Last) => state.end = state.end.min(item + 1),
            Ok(Verdict::Recall) => {
                for later in item + 1..state.stages[0].next {
                    state.item(later).recalled = true;
                    self.sequencer.discard(later as i64);
                }
            }
            Err(failure) => {
                state.item(item).has_failed = true;
                let positions = item as i64..item as i64 + 1;
                self.sequencer.finish(positions, &mut state.item(item).log, Err(failure));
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

    /// Hands the output of `item` to the sequencer, and frees its frame.
    fn retire(&self, state: &mut PipeState, item: u64) {
        let retired = state.item(item);
        retired.recalled = false;
        let goes_on = match std::mem::take(&mut retired.has_failed) {
            true => self.sequencer.outcome().is_ok(),
            false => self
                .sequencer
                .finish(item as i64..item as i64 + 1, &mut retired.log, Ok(()))
                .is_some(),
        };
        if !goes_on {
            state.end = 0;
        }
        state.retired = item + 1;
    }
}
