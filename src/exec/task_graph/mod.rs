//! Runs tasks as soon as those that they follow have ended, while its owner adds more.
//!
//! A thread that ends a task goes on with one that this has made ready, and queues the others. One that
//! ends the oldest task goes on with the next oldest. So the oldest always has a thread, whatever later
//! tasks hang, and text and failures come in the tasks' order.

mod node;
mod owner;
mod running;
mod seats;

use super::task_scope::{self, END};
use crate::diagnostics::failure::Outcome;
use crate::ordered_output::{PinnedThread, Sequencer};
pub(super) use owner::Owner;
use running::{Graph, Oldest};
use seats::Seats;
use std::sync::atomic::{AtomicI64, Ordering::SeqCst};
use std::thread;

/// How a graph is to run.
pub(super) struct Settings<'a> {
    /// The most threads that work on it, the owner included.
    pub threads: usize,
    /// The variables whose reductions it applies.
    pub targets: &'a [usize],
    /// Set if the owner may run tasks that come after a pinned one that has not run. It says
    /// whether the task at a position has started.
    pub relaxed: Option<&'a (dyn Fn(i64) -> bool + Sync)>,
}

/// Lets `add` add tasks, which `run` runs, and waits for them. An error of `add` comes after theirs.
pub(super) fn run<T: Send + Sync, R>(
    settings: Settings,
    run: &(dyn Fn(&T) -> Outcome + Sync),
    add: impl FnOnce(&mut Owner<T>) -> Outcome<R>,
) -> Outcome<R> {
    let oldest = &Oldest(AtomicI64::new(0));
    let ended_before = &|| oldest.0.load(SeqCst);
    let mut graph = Graph {
        run,
        seats: Seats::new(settings.threads),
        oldest,
        last: END.into(),
        owner: thread::current(),
        awaited: END.into(),
        is_over: false.into(),
        sequencer: Sequencer::new(0, settings.targets),
    };
    graph.sequencer.ended_before = Some(ended_before);
    graph.sequencer.pinned_thread =
        settings.relaxed.map(|is_running| PinnedThread { id: graph.owner.id(), is_running });
    // The nodes outlive the helpers, whose queues may still name them.
    let mut nodes = Vec::new();
    let mut added = None;
    task_scope::with_task_scope(&graph.sequencer, |scope| {
        let mut owner = Owner::new(&graph, scope, &mut nodes, settings.relaxed.is_some());
        added = Some(add(&mut owner));
        owner.finish();
    });
    graph.sequencer.catch_up().and(added.expect("the scope runs its owner"))
}
