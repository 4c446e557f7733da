//! The page that replays a run.

use super::run::{Lane, Subject, TracedRun};
use super::summary::{Summary, Total};
use crate::view::graph::svg::{self, Purpose};
use crate::view::page::{self, Files, files};
use henson_core::graph::Kind;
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
struct PageData<'a> {
    name: &'a str,
    headline: String,
    notices: &'a [String],
    end: u64,
    svg: Option<String>,
    subjects: Vec<SubjectSummary<'a>>,
    lanes: Vec<LaneColumns>,
    /// The critical path, as the lane, the subject and the length of each interval.
    path: [Vec<u64>; 3],
}

#[derive(Serialize)]
struct SubjectSummary<'a> {
    #[serde(flatten)]
    total: &'a Total,
    name: &'a str,
    kind: String,
    /// The innermost loop around it.
    within: Option<usize>,
}

/// A lane's events, in columns of small numbers: each start is counted from the one before.
#[derive(Serialize)]
struct LaneColumns {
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

pub fn page(run: &TracedRun, summary: &Summary) -> String {
    let nodes = &run.graph.nodes;
    let about = |(id, total): (usize, _)| {
        let node = nodes.get(id);
        let total: &Total = total;
        let other = if id < run.subjects() { "wait" } else { "other" };
        SubjectSummary {
            total,
            name: node.filter(|node| node.is_timed()).map_or(&total.label, |node| &node.name),
            kind: node.map_or(other.into(), |node| node.kind.name()),
            within: node
                .and_then(|_| run.graph.around(id).find(|&block| nodes[block].kind.is_loop())),
        }
    };
    let subjects: Vec<_> = summary.totals.iter().enumerate().map(about).collect();
    let has_gauge = |(about, kind): (&SubjectSummary, Kind)| {
        about.total.count > 0
            && (!kind.is_block() || about.within.is_some_and(|block| nodes[block].kind.has_items()))
    };
    let gauged: Vec<_> =
        subjects.iter().zip(nodes.iter().map(|node| node.kind)).map(has_gauge).collect();
    let path = || summary.path.iter();
    let data = PageData {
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
                .map(|(_, interval)| interval.subject.map_or(run.subjects() as u64, u64::from))
                .collect(),
            path().map(|(_, interval)| interval.end - interval.start).collect(),
        ],
    };
    page::assemble(&format!("{} – Henson trace", run.graph.name), PAGE, &data)
}

fn columns(run: &TracedRun, lane: &Lane, busy: u64) -> LaneColumns {
    let events = || lane.events.iter();
    let host = |rank| run.ranks.get(&rank).map_or("", |rank| &rank.host);
    let host = Some(host(lane.rank)).filter(|own| *own != host(0)).unwrap_or_default();
    LaneColumns {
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
