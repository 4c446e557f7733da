//! Runs up to 64 statements, each as soon as those that it depends on are done.

use super::estimate::Site;
use super::pool::{self, Crew};
use super::progress::{Progress, before, members};
use crate::failure::Outcome;
use crate::log::{Log, Sink};
use crate::sync::lock;
use crate::trace::Wait;
use std::sync::Mutex;
use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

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
pub fn graph(site: &Site, nodes: &[Node], body: impl Fn(usize) -> Outcome + Sync) -> Outcome {
    let is_small = site.nanos(1) < pool::WORTH_WAKING || site.width(1) == 1;
    if (is_small && !site.is_due()) || !pool::may_spread() {
        return (0..nodes.len()).try_for_each(body);
    }
    Run::start(site, nodes, &body, is_small)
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
    /// The output of the nodes that printed, reduced or failed.
    reports: Mutex<Vec<(usize, Log, Outcome)>>,
}

impl<'a> Run<'a> {
    fn start(
        site: &Site,
        nodes: &'a [Node],
        body: &'a (dyn Fn(usize) -> Outcome + Sync),
        alone: bool,
    ) -> Outcome {
        let of =
            |runner| (0..nodes.len()).filter(|&i| nodes[i].runner == runner).map(|i| 1 << i).sum();
        let run = Run {
            nodes,
            body,
            finder: of(Runner::Finder),
            anyone: of(Runner::Anyone),
            pinned: of(Runner::Owner),
            progress: Progress::default(),
            owner: thread::current(),
            width: site.width(1),
            on_the_way: AtomicUsize::new(0),
            spent: AtomicU64::new(0),
            reports: Mutex::default(),
        };
        if alone {
            run.lead(Crew::ALONE)
        } else {
            pool::with_crew(|crew| run.lead(crew))
        }
        site.record(Duration::from_nanos(run.spent.load(Relaxed)), 1);
        run.commit(nodes.len())
    }

    fn ready(&self, among: u64) -> u64 {
        self.progress.ready(among, |node| self.nodes[node].after)
    }

    fn lead<'scope>(&'scope self, crew: Crew<'_, 'scope>) {
        loop {
            self.work(crew, true);
            if self.progress.open(self.pinned) == 0 {
                return;
            }
            pool::help_until(Wait::Threads, || {
                self.progress.open(self.pinned) == 0
                    || self.ready(u64::MAX >> (64 - self.nodes.len())) != 0
            });
        }
    }

    fn work<'scope>(&'scope self, crew: Crew<'_, 'scope>, is_owner: bool) {
        let mine = self.finder | self.anyone | if is_owner { self.pinned } else { 0 };
        loop {
            let ready = self.ready(mine);
            let choices = [self.finder, self.pinned, self.anyone].map(|kind| kind & ready);
            let Some(node) = choices.into_iter().flat_map(members).next() else { return };
            if !self.progress.take(node) {
                continue;
            }
            if self.nodes[node].runner != Runner::Finder {
                let spare = (ready & self.anyone & !(1 << node)).count_ones() as usize;
                for _ in self.on_the_way.load(Relaxed)..spare.min(self.width - 1) {
                    self.on_the_way.fetch_add(1, Relaxed);
                    crew.recruit(|crew| {
                        self.on_the_way.fetch_sub(1, Relaxed);
                        self.work(crew, false);
                    });
                }
            }
            self.run(node, is_owner);
            if !is_owner && self.pinned != 0 {
                self.owner.unpark();
            }
        }
    }

    fn run(&self, node: usize, is_owner: bool) {
        let start = (self.nodes[node].runner == Runner::Anyone).then(Instant::now);
        let mut log = Log::default();
        // With everything before it done, a node of the owner's prints as it goes.
        let outcome = if is_owner && before(node) & !self.progress.done() == 0 {
            self.commit(node).and_then(|()| (self.body)(node))
        } else {
            log.capture(|| (self.body)(node))
        };
        self.spent.fetch_add(start.map_or(0, |start| start.elapsed().as_nanos() as u64), Relaxed);
        let failed = outcome.is_err();
        if failed || !log.is_empty() {
            lock(&self.reports).push((node, log, outcome));
        }
        if failed { self.progress.fail(node) } else { self.progress.finish(node) }
    }

    /// Passes on the reports of the nodes before `end`, up to the first failure.
    fn commit(&self, end: usize) -> Outcome {
        let mut reports = lock(&self.reports);
        reports.sort_unstable_by_key(|report| report.0);
        let count = reports.partition_point(|report| report.0 < end);
        let mut due = reports.drain(..count);
        due.try_for_each(|(_, mut log, outcome)| Sink::current().commit(&mut log, &[]).and(outcome))
    }
}
