//! The page that replays a run.

use super::run::{Lane, Run, Subject};
use super::summary::{Summary, Total};
use crate::view::graph::svg::{self, Purpose};
use crate::view::page::{self, Files, files};
use henson_core::graph::{Kind, Node};
use serde::Serialize;

const PAGE: Files = files![
    "replay/page.html",
    "replay/style.css",
    "replay/run.js",
    "replay/table.js",
    "replay/timeline.js",
    "replay/unfold.js",
    "replay/main.js"
];

#[derive(Serialize)]
struct Data<'a> {
    name: &'a str,
    headline: String,
    notices: &'a [String],
    end: u64,
    svg: Option<String>,
    subjects: Vec<About<'a>>,
    lanes: Vec<Columns>,
    /// The critical path, as the lane, the subject and the length of each stretch.
    path: [Vec<u64>; 3],
}

#[derive(Serialize)]
struct About<'a> {
    #[serde(flatten)]
    total: &'a Total,
    name: &'a str,
    kind: String,
    /// The innermost loop around it.
    within: Option<usize>,
}

/// A lane's events, in columns of small numbers: each start is counted from the one before.
#[derive(Serialize)]
struct Columns {
    rank: u32,
    thread: u32,
    /// Its group, or else its host if that is not the first rank's.
    place: String,
    busy: u64,
    starts: Vec<u64>,
    lengths: Vec<u64>,
    subjects: Vec<Subject>,
    items: Vec<Option<i64>>,
    unfinished: Vec<usize>,
}

pub fn page(run: &Run, summary: &Summary) -> String {
    let nodes = &run.graph.nodes;
    let about = |(id, total)| {
        let (node, total): (Option<&Node>, &Total) = (nodes.get(id), total);
        let other = if id < run.subjects() { "wait" } else { "other" };
        About {
            total,
            name: node.filter(|node| node.is_timed()).map_or(&total.label, |node| &node.name),
            kind: node.map_or(other.into(), |node| node.kind.name()),
            within: node
                .and_then(|_| run.graph.around(id).find(|&block| nodes[block].kind.is_loop())),
        }
    };
    let subjects: Vec<_> = summary.totals.iter().enumerate().map(about).collect();
    let has_gauge = |(about, kind): (&About, Kind)| {
        about.total.count > 0
            && (!kind.is_block() || about.within.is_some_and(|block| nodes[block].kind.has_items()))
    };
    let gauged: Vec<_> =
        subjects.iter().zip(nodes.iter().map(|node| node.kind)).map(has_gauge).collect();
    let path = || summary.path.iter();
    let data = Data {
        name: &run.graph.name,
        headline: Summary::headline(run),
        notices: &run.notices,
        end: run.end,
        svg: svg::draw(&run.graph, Purpose::Replay(&gauged)).ok(),
        subjects,
        lanes: run
            .lanes
            .iter()
            .zip(&summary.busy)
            .map(|(lane, busy)| columns(run, lane, *busy))
            .collect(),
        path: [
            path().map(|(lane, _)| *lane as u64).collect(),
            path()
                .map(|(_, stretch)| stretch.subject.map_or(run.subjects() as u64, u64::from))
                .collect(),
            path().map(|(_, stretch)| stretch.end - stretch.start).collect(),
        ],
    };
    page::assemble(&format!("{} – Henson trace", run.graph.name), PAGE, &data)
}

fn columns(run: &Run, lane: &Lane, busy: u64) -> Columns {
    let (events, host) =
        (|| lane.events.iter(), |rank| run.ranks.get(&rank).map_or("", |rank| &rank.host));
    let host = Some(host(lane.rank)).filter(|own| *own != host(0)).unwrap_or_default();
    Columns {
        rank: lane.rank,
        thread: lane.thread,
        place: if run.group(lane).is_empty() { host } else { run.group(lane) }.into(),
        busy,
        starts: events()
            .scan(0, |last, event| Some(event.start - std::mem::replace(last, event.start)))
            .collect(),
        lengths: events().map(|event| event.end - event.start).collect(),
        subjects: events().map(|event| event.subject).collect(),
        items: events().map(|event| event.item).collect(),
        unfinished: events()
            .enumerate()
            .filter(|(_, event)| !event.is_finished)
            .map(|(index, _)| index)
            .collect(),
    }
}
