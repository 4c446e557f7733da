//! The critical path: the chain of work that the run's length rests on.
//!
//! It is followed back from the last work of all. At a wait it goes over to the thread that was
//! waited for, which is taken to be the one whose work ended last in that wait.

use super::run::{Lane, Run, Stretch};
use henson_core::graph::{ArcKind, Kind};
use std::collections::BTreeSet;

/// The kinds of wait, in the order of the trace's list.
const THREADS: usize = 0;
const SENDER: usize = 2;
const RECEIVER: usize = 3;

/// The stretches of the path in order, each with its lane. `stretches` are those of each lane.
pub fn critical_path(run: &Run, stretches: &[Vec<Stretch>]) -> Vec<(usize, Stretch)> {
    let ends = |(lane, stretches): (&Lane, &Vec<Stretch>)| {
        stretches.iter().filter(|stretch| run.is_work(lane, stretch)).map(|work| work.end).collect()
    };
    let ends: Vec<Vec<u64>> = run.lanes.iter().zip(stretches).map(ends).collect();
    let last_work = |lane: usize, time: u64| {
        Some((*ends[lane][..ends[lane].partition_point(|&end| end <= time)].last()?, lane))
    };
    let (streams, mut path) = (streams(run), Vec::new());
    let (mut time, mut lane) =
        (0..ends.len()).filter_map(|lane| last_work(lane, u64::MAX)).max().unwrap_or_default();
    while time > 0 {
        let stretch =
            stretches[lane][stretches[lane].partition_point(|stretch| stretch.end < time)];
        let others = (!run.is_work(&run.lanes[lane], &stretch))
            .then(|| awaited(run, lane, &stretch, &streams));
        let release = others.into_iter().flatten().filter_map(|other| last_work(other, time)).max();
        let (start, next) =
            release.filter(|(end, _)| *end > stretch.start).unwrap_or((stretch.start, lane));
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

/// The lanes that `lane` may be waiting for in `wait`.
fn awaited<'a>(
    run: &'a Run,
    lane: usize,
    wait: &Stretch,
    streams: &'a BTreeSet<[&str; 2]>,
) -> impl Iterator<Item = usize> + use<'a> {
    let (own, is_collective) = (
        &run.lanes[lane],
        wait.subject.is_some_and(|subject| run.kind(subject) == Some(Kind::Collective)),
    );
    let kind = wait
        .subject
        .map_or(Some(THREADS), |subject| (subject as usize).checked_sub(run.graph.nodes.len()));
    let lanes = match kind {
        Some(THREADS) => {
            run.lanes.partition_point(|lane| lane.rank < own.rank)
                ..run.lanes.partition_point(|lane| lane.rank <= own.rank)
        }
        _ => 0..run.lanes.len(),
    };
    lanes.filter(move |&other| {
        let (theirs, groups) =
            (&run.lanes[other], || [&run.lanes[other], own].map(|lane| run.group(lane)));
        match kind {
            _ if other == lane => false,
            _ if is_collective => theirs.thread == 0 && groups()[0] == groups()[1],
            Some(SENDER) => theirs.thread == 0 && streams.contains(&groups()),
            Some(RECEIVER) => theirs.thread == 0 && streams.contains(&[groups()[1], groups()[0]]),
            _ => true,
        }
    })
}
