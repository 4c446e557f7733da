//! Runs up to 64 statements, each as soon as those that it depends on are done.

use super::estimate::CostEstimate;
use super::pool;
use super::progress::{Progress, before, members};
use super::task_scope::{self, TaskScope};
use super::unwind::ending_the_job;
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{Log, Order};
use crate::trace::Wait;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

/// How long the owner leaves its core idle before the spare thread takes that.
const IDLE: Duration = Duration::from_micros(200);

/// Who runs a statement.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Runner {
    /// Whoever makes it ready: it is too light to hand over.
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
    if (is_small && !estimate.is_due()) || !pool::may_spread() || !estimate.may_run_ahead() {
        return (0..nodes.len()).try_for_each(body);
    }
    Run::start(estimate, nodes, &body, is_small)
}

struct Run<'a> {
    nodes: &'a [Node],
    body: &'a (dyn Fn(usize) -> Outcome + Sync),
    /// The nodes of each [`Runner`].
    finder: u64,
    anyone: u64,
    pinned: u64,
    progress: Progress,
    owner: Thread,
    width: usize,
    /// Helpers that were recruited and have not started.
    on_the_way: AtomicUsize,
    /// Nanoseconds in nodes that any thread may run.
    spent: AtomicU64,
    /// The owner may run a node that comes after one of its own.
    is_relaxed: bool,
    order: Order<'static>,
}

impl<'a> Run<'a> {
    fn start(
        estimate: &CostEstimate,
        nodes: &'a [Node],
        body: &'a (dyn Fn(usize) -> Outcome + Sync),
        alone: bool,
    ) -> Outcome {
        let of =
            |runner| (0..nodes.len()).filter(|&i| nodes[i].runner == runner).map(|i| 1 << i).sum();
        let mut run = Run {
            nodes,
            body,
            finder: of(Runner::Finder),
            anyone: of(Runner::Anyone),
            pinned: of(Runner::Owner),
            progress: Progress::default(),
            owner: thread::current(),
            width: estimate.width(1),
            on_the_way: AtomicUsize::new(0),
            spent: AtomicU64::new(0),
            is_relaxed: estimate.is_explicit(),
            order: Order::new(0, &[]),
        };
        run.order.keeper = (run.is_relaxed && run.pinned != 0).then(|| run.owner.id());
        if alone {
            run.lead(TaskScope::ALONE)
        } else {
            task_scope::with_task_scope(&run.order, |crew| run.lead(crew))
        }
        estimate.record(Duration::from_nanos(run.spent.load(Relaxed)), 1);
        run.order.outcome()
    }

    fn ready(&self, among: u64) -> u64 {
        self.progress.ready(among, |node| self.nodes[node].after)
    }

    /// The nodes that are left to other threads, since they come after one that needs the owner.
    /// If such a node never ended, the owner's could not fail first.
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

    fn lead<'scope>(&'scope self, crew: TaskScope<'_, 'scope>) {
        let mut patience = IDLE;
        loop {
            self.work(crew, true);
            let Some(next) = members(self.progress.open(self.pinned)).next() else { return };
            self.recruit(crew, self.ready(self.anyone));
            let since = Instant::now();
            let is_needed = || self.progress.open(1 << next) == 0 || self.takeable(true) != 0;
            let is_wasted = || self.ready(self.beyond_owner()) != 0 && since.elapsed() > patience;
            let position = if self.is_relaxed { task_scope::END } else { next as i64 };
            task_scope::help_until(Wait::Threads, &self.order, position, || {
                is_needed() || is_wasted()
            });
            if !is_needed() {
                if task_scope::with_spare(|| self.work(crew, false), || self.lead(crew)) {
                    return;
                }
                patience *= 2;
            }
        }
    }

    /// Calls a helper for each of `nodes`, as far as the threads go.
    fn recruit<'scope>(&'scope self, crew: TaskScope<'_, 'scope>, nodes: u64) {
        for _ in self.on_the_way.load(Relaxed)..(nodes.count_ones() as usize).min(self.width - 1) {
            self.on_the_way.fetch_add(1, Relaxed);
            crew.recruit(|crew| {
                self.on_the_way.fetch_sub(1, Relaxed);
                self.work(crew, false);
            });
        }
    }

    fn work<'scope>(&'scope self, crew: TaskScope<'_, 'scope>, is_owner: bool) {
        loop {
            let ready = self.takeable(is_owner);
            let choices = [self.finder, self.pinned, self.anyone].map(|kind| kind & ready);
            let Some(node) = choices.into_iter().flat_map(members).next() else { return };
            if !self.progress.take(node) {
                continue;
            }
            if self.nodes[node].runner != Runner::Finder {
                self.recruit(crew, self.ready(self.anyone));
            }
            self.run(node, is_owner);
            if !is_owner && self.pinned != 0 {
                self.owner.unpark();
            }
        }
    }

    fn run(&self, node: usize, is_owner: bool) {
        let start = (self.nodes[node].runner == Runner::Anyone).then(Instant::now);
        let (position, mut log) = (node as i64, Log::default());
        let body = || ending_the_job(|| (self.body)(node));
        let outcome = if is_owner && before(node) & !self.progress.done() == 0 {
            // SAFETY: a node is marked as done only once the order has it, so this one is in turn.
            unsafe { self.order.run_in_turn(body) }
        } else {
            self.order.run(position, false, &mut log, body)
        };
        self.spent.fetch_add(start.map_or(0, |start| start.elapsed().as_nanos() as u64), Relaxed);
        let has_failed = outcome.is_err();
        self.order.finish(position..position + 1, &mut log, outcome);
        if has_failed { self.progress.fail(node) } else { self.progress.finish(node) }
    }
}
