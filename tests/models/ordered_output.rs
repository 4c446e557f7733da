//! Stands in for the runtime's `log`: it checks that no task ends twice, and finds the first failure.

use crate::failure::Outcome;
use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Mutex;

#[derive(Default)]
pub struct Log(());

#[derive(Default)]
pub struct Order<'a> {
    pub keeper: Option<loom::thread::ThreadId>,
    /// loom never switches threads while this is held.
    ended: Mutex<BTreeMap<i64, Outcome>>,
    void: Mutex<Vec<i64>>,
    _targets: PhantomData<&'a ()>,
}

impl Order<'_> {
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

    pub fn void(&self, position: i64) {
        self.void.lock().unwrap().push(position);
    }

    pub fn outcome(&self) -> Outcome {
        let (ended, void) = (self.ended.lock().unwrap(), self.void.lock().unwrap());
        let in_turn = (0..).map_while(|position| Some((position, ended.get(&position)?)));
        in_turn.filter(|(position, _)| !void.contains(position)).try_for_each(|task| task.1.clone())
    }
}
