//! Runs a short graph by its plan, with one hand-off to each spinning worker.
//!
//! A lane publishes the node that it is at with `Release`, and a lane that waits reads that with
//! `Acquire`. One thread at a time owns the workers, so these words are statics. They carry the number of
//! their run and need no reset, which would cost each worker a cache miss.

use super::node::NodeTimes;
use super::plan::Plan;
use crate::diagnostics::failure::Outcome;
use crate::exec::spin_handoff::{self, MAX_WORKERS, ReadyWorkers};
use crate::exec::unwind::abort_on_panic;
use crate::ordered_output::{Log, Sequencer};
use std::sync::atomic::{AtomicU64, Ordering::*};
use std::time::Duration;

/// The bits of a word that hold a node. The number of the run is above them.
const NODE_BITS: u32 = 16;

#[repr(align(128))]
struct Word(AtomicU64);

/// The first node that each lane has not run.
static AT: [Word; MAX_WORKERS + 1] = [const { Word(AtomicU64::new(0)) }; _];
/// A node that will not end in its lane. Later nodes give up waiting.
static STUCK: Word = Word(AtomicU64::new(0));
/// The first word of the latest run. Only the owner of the workers uses it.
static RUN: Word = Word(AtomicU64::new(0));

/// One run. It is small, since it is copied into each worker's message.
#[derive(Clone, Copy)]
struct Run<'a> {
    plan: &'a Plan,
    /// The word for node 0. It is odd if the nodes are timed.
    first: u64,
    rarely_used: &'a (Sequencer<'a>, Option<&'a NodeTimes>),
}

/// Runs `body` for each node of `plan`, and measures them if there are `times`.
#[inline(always)]
pub fn run(
    mut workers: ReadyWorkers,
    plan: &Plan,
    times: Option<&NodeTimes>,
    body: impl Fn(usize) -> Outcome + Sync + Copy,
) -> Outcome {
    let first = ((RUN.0.load(Relaxed) >> NODE_BITS) + 1) << NODE_BITS | u64::from(times.is_some());
    RUN.0.store(first, Relaxed);
    let ended_before = || i64::from(oldest(plan, first));
    let mut shared = (Sequencer::new(0, &[]), times);
    shared.0.ended_before = Some(&ended_before);
    let run = Run { plan, first, rarely_used: &shared };
    workers.keep(plan.lanes.len() - 1);
    let lanes = move |lanes: std::ops::Range<i64>| {
        run.lane(lanes.start as usize, &body);
        Ok(())
    };
    workers.split(0..plan.lanes.len() as i64, &[], &lanes, times.is_some())?;
    if shared.0.has_received() || STUCK.0.load(Relaxed) >= first {
        return run.rest(&body);
    }
    Ok(())
}

/// The first node that `lane` has not run.
#[inline(always)]
fn at(plan: &Plan, first: u64, lane: usize) -> u32 {
    match AT[lane].0.load(Acquire).checked_sub(first) {
        Some(node) => node as u32,
        None => plan.lanes[lane].first().map_or(u32::MAX, |step| step.node),
    }
}

fn oldest(plan: &Plan, first: u64) -> u32 {
    (0..plan.lanes.len()).map(|lane| at(plan, first, lane)).min().unwrap_or_default()
}

impl Run<'_> {
    #[inline(always)]
    fn lane(self, lane: usize, body: &impl Fn(usize) -> Outcome) {
        for step in &self.plan.lanes[lane] {
            let is_ready = |&(other, node): &(usize, u32)| {
                at(self.plan, self.first, other) > node || self.wait(other, node)
            };
            if !step.waits.iter().all(is_ready) || !self.node(step.node, body) {
                return self.give_up(step.node);
            }
            AT[lane].0.store(self.first + u64::from(step.next), Release);
        }
    }

    /// Runs a node, and returns whether it has succeeded.
    #[inline(always)]
    fn node(self, node: u32, body: &impl Fn(usize) -> Outcome) -> bool {
        let (sequencer, times) = self.rarely_used;
        let mut log = Log::default();
        let outcome = sequencer.run(node.into(), false, &mut log, || {
            abort_on_panic(|| {
                // Only a timed run reads `times`, which is in another thread's cache.
                match if self.first & 1 == 1 { *times } else { None } {
                    Some(times) => times.measure(node as usize, body),
                    None => body(node as usize),
                }
            })
        });
        sequencer.finish_if_needed(node.into(), &mut log, outcome)
    }

    /// Waits until `lane` has run `node`, and returns false if it never will.
    fn wait(self, lane: usize, node: u32) -> bool {
        let has_run = || at(self.plan, self.first, lane) > node;
        for spins in 1_u32.. {
            if has_run() {
                break;
            } else if !spins.is_multiple_of(256) {
                continue;
            }
            // A worker may have left just as it was asked.
            if self.is_stuck_before(node + 1) || lane > 0 && spin_handoff::has_left(lane - 1) {
                return has_run();
            }
            if spins > 1 << 14 {
                std::thread::sleep(Duration::from_micros(20));
            }
        }
        true
    }

    fn is_stuck_before(self, node: u32) -> bool {
        let stuck = STUCK.0.load(Acquire).checked_sub(self.first);
        stuck.is_some_and(|stuck| stuck < node.into())
    }

    /// Leaves a lane at `node`. If that has failed, the failure must get its turn even if a later
    /// node hangs, so this waits for the earlier ones.
    #[cold]
    fn give_up(self, node: u32) {
        let word = self.first + u64::from(node);
        let lower = |stuck| (stuck < self.first || word < stuck).then_some(word);
        let _ = STUCK.0.fetch_update(AcqRel, Acquire, lower);
        let lanes = self.plan.lanes.iter().enumerate();
        let mut last_before = lanes.filter_map(|(lane, steps)| {
            Some((lane, steps.iter().rfind(|step| step.node < node)?.node))
        });
        if last_before.all(|(lane, earlier)| self.wait(lane, earlier)) {
            let _ = self.rarely_used.0.catch_up();
        }
    }

    /// Passes on the output, and runs in order the nodes that their lanes have left.
    #[cold]
    fn rest(self, body: &dyn Fn(usize) -> Outcome) -> Outcome {
        loop {
            self.rarely_used.0.catch_up()?;
            let node = oldest(self.plan, self.first);
            let mut lanes = self.plan.lanes.iter().enumerate();
            let Some((lane, step)) = lanes
                .find_map(|(lane, steps)| Some((lane, steps.iter().find(|it| it.node == node)?)))
            else {
                return Ok(());
            };
            self.node(node, &body);
            AT[lane].0.store(self.first + u64::from(step.next), Release);
        }
    }
}
