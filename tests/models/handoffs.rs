//! The mailbox of a spinning worker, and the progress of a graph.

use crate::exec::graph_progress::{GraphProgress, members};
use crate::exec::mailbox::{Answer, Mailbox};
use crate::{Watched, model};
use loom::sync::Arc;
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

#[test]
fn each_node_runs_once_after_its_predecessors_unless_an_earlier_one_fails() {
    const AFTER: [u64; 4] = [0, 0, 0b011, 0b001];
    for failing in [None, Some(1)] {
        model(3, move || {
            let shared = Arc::new((GraphProgress::default(), <[Watched; 4]>::default()));
            let work = move |(progress, runs): &(GraphProgress, [Watched; 4])| {
                while let Some(node) = members(progress.ready(0b1111, |node| AFTER[node])).next() {
                    if progress.take(node) {
                        assert!(members(AFTER[node]).all(|earlier| runs[earlier].get() == 1));
                        runs[node].add(1);
                        if failing == Some(node) {
                            progress.fail(node)
                        } else {
                            progress.finish(node)
                        }
                    }
                }
            };
            let theirs = shared.clone();
            let helper = thread::spawn(move || work(&theirs));
            work(&shared);
            helper.join().unwrap();
            let runs = shared.1.each_ref().map(Watched::get);
            assert!(
                if failing.is_none() {
                    runs == [1; 4]
                } else {
                    runs[..3] == [1, 1, 0] && runs[3] <= 1
                },
                "{runs:?}"
            );
        });
    }
}
