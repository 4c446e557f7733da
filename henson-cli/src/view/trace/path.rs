//! The critical path: the chain of work that the run's length rests on.
//!
//! It is followed back from the last work of all. At a wait it goes over to the thread that was
//! waited for, which is taken to be the one whose work ended last in that wait.

use super::run::{Run, Stretch};
use henson_core::graph::ArcKind;
use std::collections::BTreeSet;

/// The kinds of wait, in the order of the trace's list.
const THREADS: usize = 0;
const SENDER: usize = 2;
const RECEIVER: usize = 3;

/// The stretches of the path in order, each with its lane. `stretches` are those of each lane.
pub fn critical_path(run: &Run, stretches: &[Vec<Stretch>]) -> Vec<(usize, Stretch)> {
    let mut ends = Vec::new();
    for (index, (lane, stretches)) in run.lanes.iter().zip(stretches).enumerate() {
        let work = stretches.iter().filter(|stretch| run.is_work(lane, stretch));
        ends.extend(work.map(|work| (work.end, index)));
    }
    ends.sort();
    let (streams, mut path) = (streams(run), Vec::new());
    let (mut time, mut lane) = ends.last().copied().unwrap_or_default();
    while time > 0 {
        let stretch =
            stretches[lane][stretches[lane].partition_point(|stretch| stretch.end < time)];
        // The path only goes back, so however many lanes there are, it looks at each end about once.
        let release = || {
            let before = ends[..ends.partition_point(|(end, _)| *end <= time)].iter().rev();
            let mut within = before.take_while(|(end, _)| *end > stretch.start);
            within.find(|(_, other)| may_await(run, [lane, *other], &stretch, &streams)).copied()
        };
        let release = (!run.is_work(&run.lanes[lane], &stretch)).then(release).flatten();
        let (start, next) = release.unwrap_or((stretch.start, lane));
        path.extend((start < time).then_some((lane, Stretch { start, end: time, ..stretch })));
        (time, lane) = (start, next);
    }
    path.reverse();
    path
}

/// The groups that send, each with one that it sends to.
fn streams(run: &Run) -> BTreeSet<[&str; 2]> {
    let group = |node| run.graph.nodes[run.graph.around(node).last().unwrap_or(node)].name.as_str();
    let transfers = run.graph.arcs.iter().filter(|arc| arc.kind == ArcKind::Transfer);
    transfers.map(|arc| [arc.from, arc.to].map(group)).collect()
}

/// Whether the first of `lanes` may be waiting for the second in `wait`.
fn may_await(run: &Run, lanes: [usize; 2], wait: &Stretch, streams: &BTreeSet<[&str; 2]>) -> bool {
    let [own, other] = lanes.map(|lane| &run.lanes[lane]);
    let ([ours, theirs], is_main) = ([own, other].map(|lane| run.group(lane)), other.thread == 0);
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
