//! Runs a pipe: items pass each stage in order, and the stages overlap. A stage that carries nothing from
//! item to item runs several at once, and they pass it in order too.
//!
//! One mutex guards all the state, and orders each stage's work before the next. The two counters
//! beside it only tell a waiting thread to take the lock and look again, so they are `Relaxed`.

mod depth;
mod frame;
mod next_stage;
mod pipeline;
mod short_stages;
mod verdicts;

use super::graph::Runner;
use super::speculation::may_run_ahead;
use super::sync::thread::{self, Thread};
use super::sync::{AtomicU64, Instant, Mutex, MutexGuard, Ordering::Relaxed, lock};
use super::task_scope::{self, TaskScope};
use super::unwind::abort_on_panic;
use super::{pool, team};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::ordered_output::{Log, PinnedThread, Sequencer};
use crate::trace::Wait;
use frame::{BoxedFrame, Frame, TypedFrame};
use pipeline::Growth;
pub use pipeline::{Pipeline, Stage, Verdict};
use std::collections::VecDeque;

/// Stages shorter than this many nanoseconds are run by whoever finds them ready.
const WORTH_HANDING_OVER: u64 = 1_200;
/// Short stages are timed on the first items, and then on one in each period.
const WARM_UP: u64 = 12;
const SAMPLE_PERIOD: u64 = 127;
/// A stage that has taken this many nanoseconds stays long for many items, since it may be so on only a few.
const VERY_LONG: u64 = 100_000;

/// Runs `body(stage, item, variables)`. Each item in flight has `variables` of its own, which hold so
/// many `bytes`, and which a later item uses again.
pub fn pipe<V: Send>(
    pipeline: &Pipeline,
    variables: impl Fn() -> V + Sync,
    bytes: impl Fn(&V) -> usize + Sync,
    body: impl Fn(usize, i64, &V) -> Outcome<Verdict> + Sync,
) -> Outcome {
    let new_frame = || TypedFrame { variables: variables(), bytes: &bytes, body: &body };
    if may_run_ahead() {
        Pipe::run(pipeline, &|| Box::new(new_frame()))
    } else {
        run_in_order(pipeline.stages.len(), &new_frame())
    }
}

/// Takes each item through all `stages` before the next one starts, as a plain loop would.
fn run_in_order(stages: usize, frame: &dyn Frame) -> Outcome {
    for item in 0.. {
        let mut is_last = false;
        for stage in 0..stages {
            match frame.run(stage, item)? {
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

type NewFrame<'a, 'f> = &'a (dyn Fn() -> BoxedFrame<'f> + Sync);
type StateGuard<'s, 'f> = MutexGuard<'s, PipeState<'f>>;

/// A running pipe, whose frames live for `'f`.
struct Pipe<'a, 'f> {
    pipeline: &'a Pipeline<'a>,
    stages: &'a [Stage],
    new_frame: NewFrame<'a, 'f>,
    sequencer: Sequencer<'a>,
    owner: Thread,
    /// The owner's last stage.
    last_pinned: Option<usize>,
    /// The stages that lag run as soon as they are ready.
    ignores_lag: bool,
    /// The most threads that its stages can keep busy.
    threads: u64,
    /// Counts changes that helpers make, for the owner to wait on.
    changes: AtomicU64,
    /// Changes whenever the threads that spin for a stage should look again.
    spin_signal: PaddedCounter,
    state: &'a Mutex<PipeState<'f>>,
}

/// A counter on a cache line of its own, since threads spin on it.
#[derive(Default)]
#[repr(align(128))]
struct PaddedCounter(AtomicU64);

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Owner,
    Helper,
    /// It uses the owner's core while the owner has to stay free for its own stages.
    Spare,
}

#[derive(Clone, Copy, PartialEq)]
enum Spare {
    Idle,
    Working,
    /// Another construct has it.
    Missing,
}

struct PipeState<'f> {
    stages: Vec<StageState>,
    /// The items in flight, from the oldest.
    items: VecDeque<ItemState<'f>>,
    /// What retired items have left. The last is used first, so only as many are in use as must be.
    unused: Vec<(BoxedFrame<'f>, Log)>,
    /// The items before this one have left the pipe.
    retired: u64,
    /// No item from this one on starts another stage.
    end: u64,
    /// Nor does any after this one, which has failed, unless it is recalled.
    halt: Option<(u64, Failure)>,
    /// The most items in flight, for now.
    depth: u64,
    growth: Growth,
    /// The most bytes that an item has held, and whether any has had all its arrays.
    largest_item: usize,
    is_sized: bool,
    /// The pool's threads that work on it or have been asked to.
    threads: usize,
    /// The helpers that were spawned and have not started, and the threads that spin for a stage.
    idle_helpers: usize,
    spare: Spare,
    is_owner_busy: bool,
}

struct StageState {
    /// The first item that has not passed the stage.
    next: u64,
    /// The first item that has not started it.
    started: u64,
    lag: u64,
    /// How long it has lately taken.
    nanos: u64,
    failed_item: Option<u64>,
}

struct ItemState<'f> {
    /// The thread that runs a stage for the item takes these two.
    frame: Option<BoxedFrame<'f>>,
    log: Log,
    stages_ended: usize,
    /// An earlier item has stopped the controller, so this one skips its remaining stages.
    recalled: bool,
    failure: Option<Failure>,
}

impl StageState {
    /// How many items have started it and not passed it.
    fn taken(&self) -> u64 {
        self.started - self.next
    }

    /// Its time rises at once and falls slowly, since running a long stage in place costs the most.
    fn record(&mut self, spent: u64) {
        let kept = match self.nanos {
            u64::MAX => 2 * pool::WORTH_WAKING,
            // An item that is still running may be a long one.
            before if self.taken() > 1 => before,
            before @ VERY_LONG.. => before - before / 64,
            before @ pool::WORTH_WAKING.. => before - before / 4,
            before => before / 2,
        };
        self.nanos = spent.max(kept);
    }
}

impl<'f> PipeState<'f> {
    fn new(pipeline: &Pipeline) -> Self {
        let stage = |&Stage { lag, .. }| StageState {
            next: 0,
            started: 0,
            lag,
            nanos: u64::MAX,
            failed_item: None,
        };
        Self {
            stages: pipeline.stages.iter().map(stage).collect(),
            items: VecDeque::new(),
            unused: Vec::new(),
            retired: 0,
            end: u64::MAX,
            halt: None,
            depth: pipeline.least_depth,
            growth: pipeline.growth(),
            largest_item: 0,
            is_sized: false,
            threads: 1,
            idle_helpers: 0,
            spare: Spare::Idle,
            is_owner_busy: false,
        }
    }

    fn item(&mut self, item: u64) -> &mut ItemState<'f> {
        &mut self.items[(item - self.retired) as usize]
    }

    /// The first item that may not start a stage.
    fn limit(&self) -> u64 {
        self.halt.as_ref().map_or(self.end, |(failed, _)| self.end.min(failed + 1))
    }

    fn is_running(&self, item: u64) -> bool {
        let own = item.checked_sub(self.retired).and_then(|index| self.items.get(index as usize));
        own.is_some_and(|own| own.frame.is_none())
    }
}

impl<'f> Pipe<'_, 'f> {
    fn run(pipeline: &Pipeline, new_frame: NewFrame<'_, 'f>) -> Outcome {
        let stages = pipeline.stages;
        let state = &Mutex::new(PipeState::new(pipeline));
        let is_running = &|item: i64| lock(state).is_running(item as u64);
        let owner = thread::current();
        let last_pinned = stages.iter().rposition(|stage| stage.runner == Runner::Owner);
        let mut sequencer = Sequencer::new(0, &[]);
        sequencer.pinned_thread = last_pinned.map(|_| PinnedThread { id: owner.id(), is_running });
        let may_spread = pool::may_spread();
        let pipe = Pipe {
            pipeline,
            stages,
            new_frame,
            sequencer,
            owner,
            last_pinned,
            ignores_lag: pipeline.has_lag() && pipeline.may_ignore_lag(),
            threads: if may_spread { pool::width(u64::MAX) as u64 } else { 1 },
            changes: AtomicU64::new(0),
            spin_signal: PaddedCounter::default(),
            state,
        };
        if let Some(depth) = pipeline.depth {
            pipe.set_extra(&mut pipe.state(), depth - pipeline.least_depth);
        }
        if may_spread {
            task_scope::with_task_scope(&pipe.sequencer, |scope| {
                pipe.run_as_owner(scope, false);
                // This thread now waits for the helpers, and may itself become one.
                pipe.state().threads -= 1;
            })
        } else {
            pipe.run_as_owner(TaskScope::ALONE, false)
        }
        let mut state = pipe.state();
        // These are the items that were left out after a failure, and the one that found the end.
        while !state.items.is_empty() {
            pipe.retire(&mut state);
        }
        drop(state);
        pipe.sequencer.outcome().map(|()| pipe.agree_on_depth())
    }

    fn state(&self) -> StateGuard<'_, 'f> {
        lock(self.state)
    }

    /// Returns once the owner has no stage left or, if it `has_lent` its core, once the spare has left.
    fn run_as_owner<'scope>(&'scope self, scope: TaskScope<'_, 'scope>, has_lent: bool) {
        loop {
            let seen = self.changes.load(Relaxed);
            let has_news = || self.changes.load(Relaxed) != seen;
            let (mut state, left_over) = self.work(scope, Role::Owner);
            let Some(last) = self.next_pinned(&state).and(self.last_pinned) else { return };
            if has_lent && state.spare == Spare::Idle {
                return;
            }
            let first_needing_owner = state.stages[last].next as i64;
            if left_over == 0 || state.spare != Spare::Idle {
                drop(state);
                task_scope::help_until(
                    Wait::Threads,
                    &self.sequencer,
                    first_needing_owner + 1,
                    has_news,
                );
                continue;
            }
            state.spare = Spare::Working;
            drop(state);
            let spare = || drop(self.work(scope, Role::Spare));
            if !task_scope::with_spare(spare, || self.run_as_owner(scope, true)) {
                self.state().spare = Spare::Missing;
            }
        }
    }

    /// Runs stages for as long as there is one for this thread. Also gives the items that it leaves ready.
    fn work<'scope>(
        &'scope self,
        scope: TaskScope<'_, 'scope>,
        role: Role,
    ) -> (StateGuard<'scope, 'f>, u64) {
        let mut state = self.state();
        state.idle_helpers -= usize::from(role == Role::Helper);
        let mut may_spin = true;
        loop {
            let choice = self.choose(&state, role, scope.is_alone());
            if let Some(stage) = choice.stage {
                state = self.advance(state, stage, choice.others, scope, role);
                may_spin = true;
                self.tell_owner(role);
            } else if self.new_helpers(&state, choice.others) > 0 && !scope.is_alone() {
                self.recruit(state, choice.others, scope);
                state = self.state();
            } else if may_spin && self.is_worth_spinning(&state, role) {
                (state, may_spin) = self.spin_for_work(state);
            } else {
                self.spin_signal.0.fetch_add(1, Relaxed);
                state.threads -= usize::from(role == Role::Helper);
                if role == Role::Spare {
                    state.spare = Spare::Idle;
                    self.tell_owner(role);
                }
                return (state, choice.others);
            }
        }
    }

    fn tell_owner(&self, role: Role) {
        if role != Role::Owner && self.last_pinned.is_some() {
            self.changes.fetch_add(1, Relaxed);
            self.owner.unpark();
        }
    }

    /// How many more threads would be of use to so many `ready` items.
    fn new_helpers(&self, state: &PipeState, ready: u64) -> usize {
        match (ready as usize).saturating_sub(state.idle_helpers) {
            0 => 0,
            more => more.min(self.width(state).saturating_sub(state.threads)),
        }
    }

    /// Releases the lock, and finds helpers for so many `ready` items.
    fn recruit<'scope>(
        &'scope self,
        mut state: StateGuard,
        ready: u64,
        scope: TaskScope<'_, 'scope>,
    ) {
        let is_awaited = ready > 0 && state.idle_helpers > 0;
        let new_helpers = self.new_helpers(&state, ready);
        state.idle_helpers += new_helpers;
        state.threads += new_helpers;
        drop(state);
        if is_awaited {
            self.spin_signal.0.fetch_add(1, Relaxed);
        }
        (0..new_helpers).for_each(|_| scope.spawn(|scope| drop(self.work(scope, Role::Helper))));
    }

    /// Takes the next item through `stage`, and finds helpers for the `others` that are ready.
    fn advance<'scope>(
        &'scope self,
        mut state: StateGuard<'scope, 'f>,
        stage: usize,
        others: u64,
        scope: TaskScope<'_, 'scope>,
        role: Role,
    ) -> StateGuard<'scope, 'f> {
        let item = state.stages[stage].started;
        if stage == 0 {
            let (frame, log) =
                state.unused.pop().unwrap_or_else(|| ((self.new_frame)(), Log::default()));
            let frame = Some(frame);
            state.items.push_back(ItemState {
                frame,
                log,
                stages_ended: 0,
                recalled: false,
                failure: None,
            });
        }
        if self.leaves_out(&mut state, stage) {
            return state;
        }
        state.stages[stage].started += 1;
        let frame = state.item(item).frame.take().expect("an item is in one stage at a time");
        let is_sampled = item < WARM_UP || item.is_multiple_of(SAMPLE_PERIOD);
        if stage == 0 && !is_sampled && self.is_too_short_to_overlap(&state, role) {
            return self.run_in_place(state, frame);
        }
        let mut log = std::mem::take(&mut state.item(item).log);
        let is_timed = is_sampled || state.stages.iter().any(|own| own.nanos >= pool::WORTH_WAKING);
        let agrees = state.growth == Growth::ByAgreement && self.stages[stage].lag > 0;
        // After a failure this rank may have left out a stage in which the others wait for it.
        let is_exposed = self.stages[stage].lag > 0 && team::has_other_ranks();
        let failure = state.halt.as_ref().filter(|_| is_exposed).map(|halt| halt.1.clone());
        state.is_owner_busy |= role == Role::Owner;
        self.recruit(state, others, scope);

        let start = is_timed.then(Instant::now);
        let mut run = || {
            if agrees {
                self.agree_on_depth();
            }
            let body = || abort_on_panic(|| frame.run(stage, item));
            self.sequencer.run(item as i64, false, &mut log, body)
        };
        let verdict = match &failure {
            Some(failure) => team::unless_left_alone(failure, run),
            None => run(),
        };
        let measures = start.map(|start| (start.elapsed().as_nanos() as u64, frame.bytes()));

        let mut state = self.state();
        state.is_owner_busy &= role != Role::Owner;
        if let Some((spent, bytes)) = measures {
            state.stages[stage].record(spent);
            self.note_size(&mut state, stage, bytes);
        }
        let own = state.item(item);
        (own.frame, own.log) = (Some(frame), log);
        self.pass(&mut state, stage, item, verdict);
        state
    }
}
