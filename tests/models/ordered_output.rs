//! Stands in for the runtime's `ordered_output`: it checks that no task ends twice, and finds the first failure.

use crate::failure::Outcome;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

#[derive(Default)]
pub struct Log(());

#[expect(dead_code, reason = "no task of a model crashes")]
pub struct PinnedThread<'a> {
    pub id: loom::thread::ThreadId,
    pub is_running: &'a (dyn Fn(i64) -> bool + Sync),
}

#[derive(Default)]
pub struct Sequencer<'a> {
    pub pinned_thread: Option<PinnedThread<'a>>,
    /// loom never switches threads while this is held.
    ended: Mutex<BTreeMap<i64, Outcome>>,
    discarded: Mutex<Vec<i64>>,
}

impl Sequencer<'_> {
    pub fn new(_head: i64, _targets: &[usize]) -> Self {
        Self::default()
    }

    pub fn run<T>(&self, _: i64, _: bool, _: &mut Log, body: impl FnOnce() -> T) -> T {
        body()
    }

    pub unsafe fn run_in_turn<T>(&self, body: impl FnOnce() -> T) -> T {
        body()
    }

    pub fn finish(&self, positions: Range<i64>, _: &mut Log, outcome: Outcome) -> Option<usize> {
        for position in positions {
            assert!(self.ended.lock().unwrap().insert(position, outcome.clone()).is_none());
        }
        self.outcome().ok().map(|()| 0)
    }

    pub fn discard(&self, position: i64) {
        self.discarded.lock().unwrap().push(position);
    }

    pub fn outcome(&self) -> Outcome {
        let ended = self.ended.lock().unwrap();
        let discarded = self.discarded.lock().unwrap();
        let in_turn = (0..).map_while(|position| Some((position, ended.get(&position)?)));
        in_turn
            .filter(|(position, _)| !discarded.contains(position))
            .try_for_each(|task| task.1.clone())
    }
}
