//! Runs the statements of a block side by side, each after those that it depends on.
//!
//! Work of under a microsecond runs in place. Up to some tens of microseconds it runs in lanes on
//! spinning workers, by a plan, and longer work is a [task graph](task_graph).

mod lanes;
mod node;
mod plan;

use super::each::EVEN_SPLIT_LIMIT;
use super::estimate::CostEstimate;
use super::speculation::may_run_ahead;
use super::task_graph::{self, Settings};
use super::{pool, spin_handoff};
use crate::diagnostics::failure::Outcome;
use node::NodeTimes;
pub use node::{Node, Runner};
use plan::Planner;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Some statements of the workflow, and what is known of them.
pub struct Graph {
    /// Its items are the statements that are worth a thread.
    estimate: CostEstimate,
    nodes: &'static [Node],
    heavy: u64,
    has_pinned: bool,
    times: NodeTimes,
    planner: Mutex<Planner>,
}

impl Graph {
    /// A graph that has not run. It `is_explicit` if it is a `parallel`.
    pub const fn new(is_recursive: bool, is_explicit: bool, nodes: &'static [Node]) -> Self {
        let estimate = CostEstimate::new(is_recursive, true).explicit(is_explicit);
        let (mut heavy, mut has_pinned, mut rest) = (0, false, nodes);
        while let [node, later @ ..] = rest {
            heavy += !matches!(node.runner, Runner::Finder) as u64;
            has_pinned |= matches!(node.runner, Runner::Owner);
            rest = later;
        }
        let planner = Mutex::new(Planner::new());
        Self { estimate, nodes, heavy, has_pinned, times: NodeTimes::new(nodes.len()), planner }
    }

    /// Runs `body` for each of the `count` nodes. Text and failures come in the nodes' order.
    #[inline(always)]
    pub fn run(&self, count: usize, body: impl Fn(usize) -> Outcome + Sync + Copy) -> Outcome {
        let nanos = self.estimate.nanos(self.heavy);
        let is_sampled = self.estimate.is_due();
        if spin_handoff::is_too_short(nanos, is_sampled) || !pool::may_spread() {
            return (0..count).try_for_each(body);
        }
        self.spread(nanos, is_sampled, body)
    }

    /// As [`Self::run`], but not inlined: rustc compiles less code, and each run costs more calls.
    #[inline(never)]
    pub fn run_apart(&self, count: usize, body: &(dyn Fn(usize) -> Outcome + Sync)) -> Outcome {
        self.run(count, body)
    }

    #[inline(never)]
    fn spread(
        &self,
        nanos: u64,
        is_sampled: bool,
        body: impl Fn(usize) -> Outcome + Sync + Copy,
    ) -> Outcome {
        let may_overlap = may_run_ahead();
        if may_overlap
            && !self.has_pinned
            && nanos < EVEN_SPLIT_LIMIT
            && let Some(workers) = spin_handoff::ready_workers(self.heavy, nanos, is_sampled)
            && let Ok(mut planner) = self.planner.try_lock()
            && let Some(plan) = planner.plan(self.nodes, &self.times, workers.count() + 1)
        {
            let outcome = lanes::run(workers, plan, is_sampled.then_some(&self.times), body);
            drop(planner);
            return self.sampled(is_sampled, outcome);
        }
        self.without_lanes(nanos, is_sampled, may_overlap, &body)
    }

    /// It is not generic, so a workflow compiles no more copies of its statements for it.
    #[inline(never)]
    fn without_lanes(
        &self,
        nanos: u64,
        is_sampled: bool,
        may_overlap: bool,
        body: &(dyn Fn(usize) -> Outcome + Sync),
    ) -> Outcome {
        let threads = self.estimate.width(1).min(self.heavy as usize);
        if may_overlap && nanos >= pool::WORTH_WAKING && threads > 1 {
            return self.sampled(true, self.as_tasks(threads, body));
        }
        let mut nodes = 0..self.nodes.len();
        let outcome = match is_sampled {
            true => nodes.try_for_each(|node| self.timed(node, body)),
            false => nodes.try_for_each(body),
        };
        self.sampled(is_sampled, outcome)
    }

    /// Runs a node. A pinned one is not timed, since no other thread could save that time.
    fn timed(&self, node: usize, body: &dyn Fn(usize) -> Outcome) -> Outcome {
        match self.nodes[node].runner {
            Runner::Owner => body(node),
            _ => self.times.measure(node, body),
        }
    }

    #[inline(always)]
    fn sampled(&self, is_sampled: bool, outcome: Outcome) -> Outcome {
        if is_sampled && !self.estimate.is_recursive() {
            self.record_sample();
        }
        outcome
    }

    #[inline(never)]
    fn record_sample(&self) {
        self.estimate.record(self.times.latest_total(), self.heavy);
        if let Ok(mut planner) = self.planner.try_lock() {
            planner.count_sample();
        }
    }

    fn as_tasks(&self, threads: usize, body: &(dyn Fn(usize) -> Outcome + Sync)) -> Outcome {
        let is_relaxed = self.estimate.is_explicit() && self.has_pinned;
        let watched = if is_relaxed { self.nodes } else { &[] };
        let started: Vec<_> = watched.iter().map(|_| AtomicBool::new(false)).collect();
        let is_running = |node: i64| started[node as usize].load(Relaxed);
        let run = |&node: &usize| {
            started.get(node).inspect(|started| started.store(true, Relaxed));
            if self.estimate.is_recursive() { body(node) } else { self.timed(node, body) }
        };
        let relaxed = is_relaxed.then_some(&is_running as _);
        task_graph::run(Settings { threads, targets: &[], relaxed }, &run, |owner| {
            for (position, Node { runner, after }) in self.nodes.iter().enumerate() {
                owner.add(position, *runner == Runner::Owner, after.iter().map(|&at| at.into()));
            }
            Ok(())
        })
    }
}
