//! Divides a graph's statements among *lanes*, one for each thread, by their measured times.
//!
//! A lane runs its statements in the workflow's order. So lanes cannot wait for each other in a circle,
//! and the oldest statement always has a thread.

use super::node::{Node, NodeTimes};
use crate::exec::spin_handoff::handoff_nanos;

/// The search for a better plan looks at no more nodes than this, which takes about 100 µs.
const SEARCH_LIMIT: usize = 20_000;
/// A plan is made again after so many timed runs at most.
const MAX_PLAN_AGE: u32 = 1024;

/// One statement in a lane.
pub struct Step {
    pub node: u32,
    /// The lanes that must first have passed a node, each with that node.
    pub waits: Vec<(usize, u32)>,
    /// The node of the lane's next step, or else the number of nodes.
    pub next: u32,
}

pub struct Plan {
    /// Lane 0 is the owner's.
    pub lanes: Vec<Vec<Step>>,
}

/// Keeps a graph's plans, and makes them again as their times get old.
pub struct Planner {
    /// By the number of threads, a plan or that none pays.
    plans: Vec<Option<Option<Plan>>>,
    samples: u32,
}

impl Planner {
    pub const fn new() -> Self {
        Self { plans: Vec::new(), samples: 0 }
    }

    pub fn count_sample(&mut self) {
        self.samples = self.samples.wrapping_add(1);
        if self.samples.is_power_of_two() || self.samples.is_multiple_of(MAX_PLAN_AGE) {
            self.plans.clear();
        }
    }

    /// The plan for so many `threads`, if one is faster than running in place.
    #[inline(never)]
    pub fn plan(&mut self, nodes: &[Node], times: &NodeTimes, threads: usize) -> Option<&Plan> {
        if self.plans.len() <= threads {
            self.plans.resize_with(threads + 1, || None);
        }
        let make =
            || Search { nodes, times: times.means(), threads, latency: handoff_nanos() / 2 }.plan();
        self.plans[threads].get_or_insert_with(make).as_ref()
    }
}

struct Search<'a> {
    nodes: &'a [Node],
    times: Vec<u64>,
    threads: usize,
    /// The nanoseconds until one lane sees what another has done.
    latency: u64,
}

impl Search<'_> {
    /// Simulates a run. `choose` gets a node and when each lane would end it, and picks its lane.
    /// Returns the lanes, and when the owner would know that all have ended.
    fn simulate(
        &self,
        choose: impl Fn(usize, &dyn Fn(usize) -> u64) -> usize,
    ) -> (u64, Vec<usize>) {
        let mut free = vec![self.latency; self.threads];
        free[0] = 0;
        let (mut ends, mut lanes) = (Vec::<u64>::new(), Vec::new());
        let mut last = 0;
        for (index, node) in self.nodes.iter().enumerate() {
            let end_in = |lane: usize| {
                let (mut start, mut fetch) = (free[lane], 0);
                for earlier in node.after.iter().map(|&earlier| earlier as usize) {
                    start = start.max(ends[earlier]);
                    fetch = fetch.max(if lanes[earlier] == lane { 0 } else { self.latency });
                }
                start + fetch + self.times[index]
            };
            let lane = choose(index, &end_in);
            free[lane] = end_in(lane);
            last = last.max(free[lane] + if lane == 0 { 0 } else { self.latency });
            ends.push(free[lane]);
            lanes.push(lane);
        }
        (last, lanes)
    }

    /// Starts from the better of two simple plans, and moves single nodes while that helps.
    fn best_lanes(&self) -> (u64, Vec<usize>) {
        let total: u64 = self.times.iter().sum();
        let middles = self.times.iter().scan(0, |sum, time| {
            *sum += time;
            Some(*sum - time.div_ceil(2))
        });
        let in_blocks: Vec<_> = middles.map(|at| at * self.threads as u64 / (total + 1)).collect();
        let mut best =
            self.simulate(|node, _| in_blocks[node] as usize).min(self.simulate(|_, end_in| {
                (0..self.threads).min_by_key(|&lane| end_in(lane)).unwrap_or_default()
            }));
        let moves =
            (0..self.nodes.len()).flat_map(|node| (0..self.threads).map(move |to| (node, to)));
        let mut in_vain = 0;
        for (moved, to) in moves.cycle().take(SEARCH_LIMIT / self.nodes.len()) {
            let tried = self.simulate(|node, _| if node == moved { to } else { best.1[node] });
            in_vain += 1;
            if tried.0 < best.0 {
                (best, in_vain) = (tried, 0);
            } else if in_vain == self.nodes.len() * self.threads {
                break;
            }
        }
        best
    }

    #[cold]
    fn plan(&self) -> Option<Plan> {
        let (time, lane_of) = self.best_lanes();
        let total: u64 = self.times.iter().sum();
        if time + time / 16 >= total {
            return None;
        }
        let is_used = |lane: &usize| *lane == 0 || lane_of.contains(lane);
        let used: Vec<_> = (0..self.threads).filter(is_used).collect();
        let lane = |node: u32| used.partition_point(|&lane| lane < lane_of[node as usize]);
        let mut lanes: Vec<Vec<Step>> = used.iter().map(|_| Vec::new()).collect();
        for (node, Node { after, .. }) in (0..).zip(self.nodes) {
            let waits = after.iter().map(|&earlier| (lane(earlier), earlier));
            let waits = waits.filter(|wait| wait.0 != lane(node)).collect();
            let steps = &mut lanes[lane(node)];
            steps.last_mut().into_iter().for_each(|last| last.next = node);
            steps.push(Step { node, waits, next: self.nodes.len() as u32 });
        }
        Some(Plan { lanes })
    }
}
