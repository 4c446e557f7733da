//! The critical path: the chain of work that determines the run's length.
//!
//! It is followed backwards from the work that ends last. At a wait it switches to the thread that
//! was waited for, which is taken to be the one whose work ended last during that wait.

use super::run::{Interval, TracedRun};
use henson_core::graph::ArcKind;
use std::collections::BTreeSet;

/// The kinds of wait, in the order of the trace's list.
const THREADS: usize = 0;
const SENDER: usize = 2;
const RECEIVER: usize = 3;

/// The intervals of the path in order, each with its lane. `intervals` are those of each lane.
pub fn critical_path(run: &TracedRun, intervals: &[Vec<Interval>]) -> Vec<(usize, Interval)> {
    let mut ends = Vec::new();
    for (index, (lane, intervals)) in run.lanes.iter().zip(intervals).enumerate() {
        let work = intervals.iter().filter(|interval| run.is_work(lane, interval));
        ends.extend(work.map(|work| (work.end, index)));
    }
    ends.sort();
    let streams = streams(run);
    let mut path = Vec::new();
    let (mut time, mut lane) = ends.last().copied().unwrap_or_default();
    while time > 0 {
        let interval =
            intervals[lane][intervals[lane].partition_point(|interval| interval.end < time)];
        // The path only goes backwards, so each end is examined about once, however many lanes
        // there are.
        let release = || {
            let before = ends[..ends.partition_point(|(end, _)| *end <= time)].iter().rev();
            let mut within = before.take_while(|(end, _)| *end > interval.start);
            within.find(|(_, other)| may_await(run, [lane, *other], &interval, &streams)).copied()
        };
        let release = (!run.is_work(&run.lanes[lane], &interval)).then(release).flatten();
        let (start, next) = release.unwrap_or((interval.start, lane));
        path.extend((start < time).then_some((lane, Interval { start, end: time, ..interval })));
        time = start;
        lane = next;
    }
    path.reverse();
    path
}

/// The pairs of a sending and a receiving group.
fn streams(run: &TracedRun) -> BTreeSet<[&str; 2]> {
    let group = |node| run.graph.nodes[run.graph.around(node).last().unwrap_or(node)].name.as_str();
    let transfers = run.graph.arcs.iter().filter(|arc| arc.kind == ArcKind::Transfer);
    transfers.map(|arc| [arc.from, arc.to].map(group)).collect()
}

/// Whether the first of `lanes` may be waiting for the second in `wait`.
fn may_await(
    run: &TracedRun,
    lanes: [usize; 2],
    wait: &Interval,
    streams: &BTreeSet<[&str; 2]>,
) -> bool {
    let [own, other] = lanes.map(|lane| &run.lanes[lane]);
    let [ours, theirs] = [own, other].map(|lane| run.group(lane));
    let is_main = other.thread == 0;
    let Some(subject) = wait.subject else { return lanes[0] != lanes[1] && own.rank == other.rank };
    match (subject as usize).checked_sub(run.graph.nodes.len()) {
        _ if lanes[0] == lanes[1] => false,
        // Of the graph's nodes, only a collective waits.
        None => is_main && ours == theirs,
        Some(THREADS) => own.rank == other.rank,
        Some(SENDER) => is_main && streams.contains(&[theirs, ours]),
        Some(RECEIVER) => is_main && streams.contains(&[ours, theirs]),
        Some(_) => true,
    }
}
