//! Runs up to 64 statements, each as soon as those that it depends on are done.

use super::estimate::CostEstimate;
use super::graph_progress::{GraphProgress, before, members};
use super::pool;
use super::speculation::may_run_ahead;
use super::task_scope::{self, TaskScope};
use super::unwind::abort_on_panic;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, PinnedThread, Sequencer};
use crate::trace::Wait;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long the owner leaves its core idle before the spare thread takes that.
const IDLE: Duration = Duration::from_micros(200);

/// Who runs a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// The thread that finds it ready, since it is too short to hand over.
    Finder,
    /// Any thread.
    Anyone,
    /// The thread that started the construct.
    Owner,
}

/// One statement of a graph.
pub struct Node {
    after: u64,
    runner: Runner,
}

impl Node {
    /// A statement that waits for the earlier ones in `after`.
    pub const fn new(runner: Runner, mut after: &[u32]) -> Self {
        let mut mask = 0;
        while let [first, rest @ ..] = after {
            mask |= 1 << *first;
            after = rest;
        }
        Self { after: mask, runner }
    }
}

/// Runs `body` for each of `nodes`. Text and failures come in the nodes' order.
#[inline(always)]
pub fn graph(
    estimate: &CostEstimate,
    nodes: &[Node],
    body: impl Fn(usize) -> Outcome + Sync,
) -> Outcome {
    let is_small = estimate.nanos(1) < pool::WORTH_WAKING || estimate.width(1) == 1;
    if (is_small && !estimate.is_due()) || !pool::may_spread() || !may_run_ahead() {
        return (0..nodes.len()).try_for_each(body);
    }
    RunningGraph::start(estimate, nodes, &body, is_small)
}

struct RunningGraph<'a> {
    nodes: &'a [Node],
    body: &'a (dyn Fn(usize) -> Outcome + Sync),
    /// The nodes of each [`Runner`].
    finder: u64,
    anyone: u64,
    pinned: u64,
    progress: &'a GraphProgress,
    owner: Thread,
    width: usize,
    /// The helpers that were spawned and have not started. A stale count only costs time, so it is `Relaxed`.
    idle_helpers: AtomicUsize,
    /// The nanoseconds spent in nodes that any thread may run. It is read once all helpers are joined.
    spent: AtomicU64,
    /// It is a `parallel`, whose owner may run a node that comes after a pinned one that is not done.
    is_relaxed: bool,
    sequencer: Sequencer<'a>,
}

impl<'a> RunningGraph<'a> {
    fn start(
        estimate: &CostEstimate,
        nodes: &[Node],
        body: &(dyn Fn(usize) -> Outcome + Sync),
        alone: bool,
    ) -> Outcome {
        let of =
            |runner| (0..nodes.len()).filter(|&i| nodes[i].runner == runner).map(|i| 1 << i).sum();
        let progress = &GraphProgress::default();
        let is_running = &|node: i64| progress.open(1 << node) == 0;
        let mut run = RunningGraph {
            nodes,
            body,
            finder: of(Runner::Finder),
            anyone: of(Runner::Anyone),
            pinned: of(Runner::Owner),
            progress,
            owner: thread::current(),
            width: estimate.width(1),
            idle_helpers: AtomicUsize::new(0),
            spent: AtomicU64::new(0),
            is_relaxed: estimate.is_explicit(),
            sequencer: Sequencer::new(0, &[]),
        };
        if run.is_relaxed && run.pinned != 0 {
            run.sequencer.pinned_thread = Some(PinnedThread { id: run.owner.id(), is_running });
        }
        if alone {
            run.run_as_owner(TaskScope::ALONE)
        } else {
            task_scope::with_task_scope(&run.sequencer, |scope| run.run_as_owner(scope))
        }
        estimate.record(Duration::from_nanos(run.spent.load(Relaxed)), 1);
        run.sequencer.outcome()
    }

    fn ready(&self, among: u64) -> u64 {
        self.progress.ready(among, |node| self.nodes[node].after)
    }

    /// The nodes that the owner leaves to other threads, since they come after a pinned one that has
    /// not run. If the owner hung in such a node, the pinned one could not fail first.
    fn beyond_owner(&self) -> u64 {
        match members(self.progress.open(self.pinned)).next() {
            Some(next) if !self.is_relaxed => self.anyone & !before(next),
            _ => 0,
        }
    }

    fn takeable(&self, is_owner: bool) -> u64 {
        let shared = self.finder | self.anyone;
        self.ready(if is_owner { self.pinned | shared & !self.beyond_owner() } else { shared })
    }

    /// Runs nodes until no pinned one is left. While the owner must stay free for one, the spare
    /// thread uses its core for later nodes.
    fn run_as_owner<'scope>(&'scope self, scope: TaskScope<'_, 'scope>) {
        let mut idle_limit = IDLE;
        loop {
            self.work(scope, true);
            let Some(next) = members(self.progress.open(self.pinned)).next() else { return };
            self.spawn_helpers(scope, self.ready(self.anyone));
            let since = Instant::now();
            let is_needed = || self.progress.open(1 << next) == 0 || self.takeable(true) != 0;
            let is_wasted = || self.ready(self.beyond_owner()) != 0 && since.elapsed() > idle_limit;
            let position = if self.is_relaxed { task_scope::END } else { next as i64 };
            task_scope::help_until(Wait::Threads, &self.sequencer, position, || {
                is_needed() || is_wasted()
            });
            if !is_needed() {
                if task_scope::with_spare(|| self.work(scope, false), || self.run_as_owner(scope)) {
                    return;
                }
                idle_limit *= 2;
            }
        }
    }

    /// Spawns a helper for each of `nodes`, as far as the threads go.
    fn spawn_helpers<'scope>(&'scope self, scope: TaskScope<'_, 'scope>, nodes: u64) {
        for _ in self.idle_helpers.load(Relaxed)..(nodes.count_ones() as usize).min(self.width - 1)
        {
            self.idle_helpers.fetch_add(1, Relaxed);
            scope.spawn(|scope| {
                self.idle_helpers.fetch_sub(1, Relaxed);
                self.work(scope, false);
            });
        }
    }

    fn work<'scope>(&'scope self, scope: TaskScope<'_, 'scope>, is_owner: bool) {
        loop {
            let ready = self.takeable(is_owner);
            let choices = [self.finder, self.pinned, self.anyone].map(|kind| kind & ready);
            // With no helper, an earlier node would wait for the one that is preferred to it.
            let choices = if scope.is_alone() { [ready; 3] } else { choices };
            let Some(node) = choices.into_iter().flat_map(members).next() else { return };
            if !self.progress.take(node) {
                continue;
            }
            if self.nodes[node].runner != Runner::Finder {
                self.spawn_helpers(scope, self.ready(self.anyone));
            }
            self.run(node, is_owner);
            if !is_owner && self.pinned != 0 {
                self.owner.unpark();
            }
        }
    }

    fn run(&self, node: usize, is_owner: bool) {
        let start = (self.nodes[node].runner == Runner::Anyone).then(Instant::now);
        let position = node as i64;
        let mut log = Log::default();
        let body = || abort_on_panic(|| (self.body)(node));
        let outcome = if is_owner && before(node) & !self.progress.done() == 0 {
            // SAFETY: a node is marked as done only once the sequencer has its output, so this one is in turn.
            unsafe { self.sequencer.run_in_turn(body) }
        } else {
            self.sequencer.run(position, false, &mut log, body)
        };
        self.spent.fetch_add(start.map_or(0, |start| start.elapsed().as_nanos() as u64), Relaxed);
        let has_failed = outcome.is_err();
        self.sequencer.finish(position..position + 1, &mut log, outcome);
        if has_failed { self.progress.fail(node) } else { self.progress.finish(node) }
    }
}
