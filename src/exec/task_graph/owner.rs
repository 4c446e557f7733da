//! The thread that adds a graph's tasks, and runs those that are pinned to it.

use super::node::{Node, Task};
use super::running::{Graph, Taken, Work, take};
use crate::exec::task_scope::{self, END, TaskScope};
use crate::trace::Wait;
use std::collections::VecDeque;
use std::sync::atomic::Ordering::*;
use std::time::{Duration, Instant};

/// How long the owner leaves its core idle before the spare thread takes that.
const IDLE: Duration = Duration::from_micros(200);

pub(in crate::exec) struct Owner<'a, 'scope, T> {
    graph: &'scope Graph<'scope, T>,
    scope: TaskScope<'a, 'scope>,
    is_relaxed: bool,
    nodes: &'a mut Vec<Box<Node<Work<T>>>>,
    /// The tasks that may not have ended, and last the one that is to be added next.
    window: VecDeque<Task<Work<T>>>,
    /// Tasks whose nodes can be used again.
    passed: Vec<Task<Work<T>>>,
    pinned: VecDeque<Task<Work<T>>>,
}

impl<'a, 'scope, T: Send + Sync> Owner<'a, 'scope, T> {
    pub(super) fn new(
        graph: &'scope Graph<'scope, T>,
        scope: TaskScope<'a, 'scope>,
        nodes: &'a mut Vec<Box<Node<Work<T>>>>,
        is_relaxed: bool,
    ) -> Self {
        let (window, pinned, passed) = Default::default();
        let mut owner = Self { graph, scope, is_relaxed, nodes, window, passed, pinned };
        owner.prepare(0);
        owner
    }

    fn prepare(&mut self, position: i64) -> Task<Work<T>> {
        let node = self.passed.pop().map_or_else(
            || {
                self.nodes.push(Box::default());
                &*self.nodes[self.nodes.len() - 1]
            },
            Task::node,
        );
        // SAFETY: `nodes` outlives the graph's threads, and the oldest has passed those in `passed`.
        let task = unsafe { Task::new(position, node) };
        self.window.push_back(task);
        task
    }

    /// The position of the next task.
    pub fn position(&self) -> i64 {
        self.window[self.window.len() - 1].position
    }

    /// A position before which all tasks have ended.
    pub fn ended_before(&self) -> i64 {
        self.window[0].position
    }

    pub fn has_failed(&self) -> bool {
        self.graph.last.load(Relaxed) != END
    }

    /// Adds a task that follows those at the positions `after`. If it `is_pinned`, this thread runs it,
    /// after the pinned ones before it.
    pub fn add(&mut self, work: T, is_pinned: bool, after: impl IntoIterator<Item = i64>) {
        let task = self.window[self.window.len() - 1];
        let first = self.ended_before();
        for earlier in after.into_iter().filter(|&earlier| earlier >= first) {
            task.follow(self.window[(earlier - first) as usize]);
        }
        let next = self.prepare(task.position + 1);
        // SAFETY: the last task of the window is the only one that is not published.
        let is_ready = unsafe { task.publish((task.position, work), is_pinned, next) };
        if is_pinned {
            self.pinned.push_back(task);
        } else if is_ready {
            self.graph.seats.push(task.position as usize % self.graph.seats.count(), task);
            self.graph.recruit(self.scope);
        }
    }

    /// No other thread is bound to take a task that was the oldest when it was added, or that this
    /// thread has left. So this comes before any other task.
    fn take_oldest(&self) -> Option<Taken<'scope, T>> {
        take(self.window[(self.graph.oldest() - self.ended_before()) as usize], false)
    }

    /// Works until all tasks before `position` have ended. None of those may be pinned.
    pub fn work_until(&mut self, position: i64) {
        let graph = self.graph;
        let is_reached = || graph.oldest() >= position;
        let mut next = if is_reached() { None } else { self.take_oldest() };
        while next.is_some() || !is_reached() {
            next = next.or_else(|| graph.pop(0, END));
            if next.is_none() {
                self.wait(position, END, || is_reached() || graph.seats.queued() > 0);
            }
            // Near the end it takes no successor, whose chain could keep it from adding tasks.
            let limit = if graph.oldest() + 1 < position { END } else { position };
            next = next.and_then(|task| graph.perform(self.scope, 0, task, limit, false));
        }
        let count = (graph.oldest() - self.ended_before()) as usize;
        self.passed.extend(self.window.drain(..count));
    }

    /// Waits for the oldest to reach `awaited` or for a task, and helps those before `limit` meanwhile.
    fn wait(&self, awaited: i64, limit: i64, condition: impl FnMut() -> bool) {
        self.graph.awaited.store(awaited, SeqCst);
        task_scope::help_until(Wait::Threads, &self.graph.sequencer, limit, condition);
        self.graph.awaited.store(END, SeqCst);
        // While it waited, this thread may have got a job that was meant for a helper.
        (1..self.graph.seats.queued()).for_each(|_| self.graph.recruit(self.scope));
    }

    /// Runs the pinned tasks, and waits for all others.
    pub(super) fn finish(&mut self) {
        while let Some(task) = self.pinned.pop_front() {
            self.run_pinned(task);
        }
        self.work_until(self.position());
        self.graph.is_over.store(true, Relaxed);
    }

    /// Works until the `pinned` task may run, and runs it. Unless the graph is relaxed, this thread takes no later
    /// task meanwhile, since that might hang. The spare thread then uses its core for those.
    fn run_pinned(&mut self, pinned: Task<Work<T>>) {
        let (graph, scope) = (self.graph, self.scope);
        let limit = if self.is_relaxed { END } else { pinned.position };
        let is_oldest = || graph.oldest() >= pinned.position;
        let is_relaxed = self.is_relaxed;
        let may_run = || if is_relaxed { pinned.is_open() } else { is_oldest() };
        let mut next = if may_run() { None } else { self.take_oldest() };
        let mut idle_limit = IDLE;
        while next.is_some() || !may_run() {
            next = next.or_else(|| graph.pop(0, limit));
            if next.is_none() {
                let since = Instant::now();
                let is_wasted = || graph.seats.queued() > 0 && since.elapsed() > idle_limit;
                self.wait(pinned.position, limit, || {
                    may_run() || is_wasted() || {
                        next = graph.pop(0, limit);
                        next.is_some()
                    }
                });
                if next.is_none() && !may_run() {
                    let help = || _ = graph.work(scope, 0);
                    let rest = || {
                        self.run_pinned(pinned);
                        self.finish();
                    };
                    if task_scope::with_spare(help, rest) {
                        return;
                    }
                    idle_limit *= 2;
                }
            }
            next = next.and_then(|task| graph.perform(scope, 0, task, pinned.position, false));
        }
        (0..graph.seats.queued()).for_each(|_| graph.recruit(scope));
        let is_in_turn = is_oldest();
        if is_in_turn && graph.sequencer.catch_up().is_err() {
            graph.last.fetch_min(pinned.position - 1, Relaxed);
        }
        if let Some(task) = take(pinned, true) {
            graph.perform(scope, 0, task, 0, is_in_turn);
        }
    }
}
