//! The mailbox of a spinning worker, and the nodes of a task graph.

use crate::exec::mailbox::{Answer, Mailbox};
use crate::exec::task_node::{Node, Task};
use crate::{Watched, model};
use loom::sync::Arc;
use loom::sync::atomic::{AtomicI64, Ordering::Relaxed};
use loom::thread;

#[test]
fn a_request_is_run_once_whenever_the_worker_leaves() {
    for look_limit in 1..=3 {
        model(3, move || {
            let shared = Arc::new((Mailbox::<usize>::default(), Watched::default()));
            let mut workers = Vec::new();
            let mut number = 0;
            let (mailbox, total) = &*shared;
            for task in [1, 10] {
                if let Some(served) = mailbox.reserve() {
                    let shared = shared.clone();
                    let mut looks = 0;
                    let stay = move |_| {
                        looks += 1;
                        looks < look_limit
                    };
                    workers.push(thread::spawn(move || {
                        shared.0.serve_while(served, |message| shared.1.add(*message), stay)
                    }));
                }
                assert!(!(mailbox.has_worker() && mailbox.is_reserved()));
                let mut answer = Answer::Refused;
                if mailbox.has_worker() {
                    // SAFETY: this thread is the owner, and has waited for every answer.
                    number = unsafe { mailbox.post(number, |message| *message = task) };
                    while mailbox.answer(number) == Answer::Pending {
                        thread::yield_now();
                    }
                    answer = mailbox.answer(number);
                }
                total.add(if answer == Answer::Refused { task } else { 0 });
            }
            for worker in workers {
                worker.join().unwrap();
            }
            assert_eq!(total.get(), 11);
        });
    }
}

/// What the threads of the model below share.
#[derive(Default)]
struct Graph {
    nodes: [Node<usize>; 4],
    runs: [Watched; 3],
    oldest: AtomicI64,
}

// SAFETY: loom panics before any access that races.
unsafe impl Send for Graph {}
// SAFETY: the same holds here.
unsafe impl Sync for Graph {}

impl Graph {
    /// Runs `task` if no other thread has taken it, and then all that its end leads to.
    fn run(&self, task: Task<usize>) {
        let Some(&node) = task.take(false) else { return };
        assert!(node < 2 || self.runs[0].get() + self.runs[1].get() == 2);
        assert!(!task.is_pinned());
        task.prefetch_successors();
        self.runs[node].add(1);
        let mut next = Vec::new();
        if let Some(oldest) = task.end(|ready| next.push(ready)) {
            assert!(self.runs[..oldest.position as usize].iter().all(|runs| runs.get() == 1));
            self.oldest.fetch_max(oldest.position, Relaxed);
            next.push(oldest);
        }
        next.into_iter().for_each(|task| self.run(task));
    }
}

#[test]
fn each_task_runs_once_after_its_predecessors_while_more_are_added() {
    model(3, || {
        let graph = Arc::new(Graph::default());
        // SAFETY: the nodes are new, and the helper is joined while they are alive.
        let tasks = [0, 1, 2, 3].map(|at| unsafe { Task::new(at as i64, &graph.nodes[at]) });
        // SAFETY: each is published once.
        let publish = |at: usize| unsafe { tasks[at].publish(at, false, tasks[at + 1]) };
        assert!(publish(0));
        let theirs = graph.clone();
        let helper = thread::spawn(move || theirs.run(tasks[0]));
        assert!(publish(1) && tasks[3].take(false).is_none() && !tasks[2].is_open());
        tasks[2].follow(tasks[0]);
        tasks[2].follow(tasks[1]);
        let is_ready = publish(2);
        graph.run(tasks[1]);
        if is_ready {
            graph.run(tasks[2]);
        }
        helper.join().unwrap();
        assert_eq!(graph.runs.each_ref().map(Watched::get), [1; 3]);
        assert_eq!(graph.oldest.load(Relaxed), 3);
    });
}
