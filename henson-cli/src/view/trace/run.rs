//! A traced run. Times are nanoseconds since its first event.

use henson_core::graph::{Graph, Kind};
use std::collections::BTreeMap;

pub struct TracedRun {
    pub graph: Graph,
    /// The names of the kinds of wait.
    pub waits: Vec<String>,
    pub ranks: BTreeMap<u32, RankInfo>,
    /// The threads, in order of rank and then of thread number.
    pub lanes: Vec<Lane>,
    pub end: u64,
    /// Messages for the user, such as that the run failed or that the trace is cut short.
    pub notices: Vec<String>,
}

#[derive(Default)]
pub struct RankInfo {
    pub group: String,
    pub host: String,
    /// Its row of the cost matrix, if it has one.
    pub machine: String,
    pub has_ended: bool,
}

/// The events of one thread.
pub struct Lane {
    pub rank: u32,
    pub thread: u32,
    /// The events by their starts. Each comes before those that are nested in it.
    pub events: Vec<Event>,
}

/// What an event belongs to: the index of a node of the graph or, after all those, of a kind of
/// wait.
pub type Subject = u32;

pub struct Event {
    pub start: u64,
    pub end: u64,
    pub item: Option<i64>,
    pub subject: Subject,
    pub is_finished: bool,
}

/// An interval in which a thread is in one innermost event, or in none.
#[derive(Clone, Copy)]
pub struct Interval {
    pub start: u64,
    pub end: u64,
    pub subject: Option<Subject>,
}

impl TracedRun {
    /// Moves time zero to the first event. That leaves out the setting up of communicators, which
    /// would be much of a short run.
    pub fn start_at_first_event(&mut self) {
        let starts = self.lanes.iter().filter_map(|lane| Some(lane.events.first()?.start));
        let first = starts.min().unwrap_or(0);
        for event in self.lanes.iter_mut().flat_map(|lane| &mut lane.events) {
            event.start -= first;
            event.end -= first;
        }
        self.end -= first;
    }

    pub fn subjects(&self) -> usize {
        self.graph.nodes.len() + self.waits.len()
    }

    /// The kind of the subject's node, or `None` for a wait.
    pub fn kind(&self, subject: Subject) -> Option<Kind> {
        self.graph.nodes.get(subject as usize).map(|node| node.kind)
    }

    pub fn label(&self, subject: Subject) -> &str {
        let node = self.graph.nodes.get(subject as usize);
        node.map_or_else(
            || &self.waits[subject as usize - self.graph.nodes.len()],
            |node| &node.label,
        )
    }

    /// Whether the thread works in this interval. Outside all events, a main thread is running
    /// statements that are not timed, and a worker is idle.
    pub fn is_work(&self, lane: &Lane, interval: &Interval) -> bool {
        let is_work = |subject| !matches!(self.kind(subject), None | Some(Kind::Collective));
        interval.subject.map_or(lane.thread == 0, is_work)
    }

    pub fn group(&self, lane: &Lane) -> &str {
        self.ranks.get(&lane.rank).map_or("", |rank| &rank.group)
    }
}

impl Lane {
    /// Divides the time from the start of the run to the end of the lane's last event into
    /// intervals.
    pub fn intervals(&self) -> Vec<Interval> {
        let mut all = Vec::new();
        let mut open = Vec::<&Event>::new();
        let mut now = 0;
        let mut reach = |end: u64, within: Option<&Event>| {
            if end > now {
                let start = std::mem::replace(&mut now, end);
                all.push(Interval { start, end, subject: within.map(|event| event.subject) });
            }
        };
        for next in self.events.iter().map(Some).chain([None]) {
            while let Some(ended) =
                open.pop_if(|open| next.is_none_or(|next| open.end <= next.start))
            {
                reach(ended.end, Some(ended));
            }
            if let Some(next) = next {
                reach(next.start, open.last().copied());
            }
            open.extend(next);
        }
        all
    }
}
