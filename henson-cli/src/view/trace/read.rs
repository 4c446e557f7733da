//! Reads a trace. It has one event on each line, so a truncated trace is still readable up to the
//! cut.

use super::run::{Event, Lane, RankInfo, Subject, TracedRun};
use henson_build::{Context, Error, Result};
use henson_core::diagnostic::counted;
use henson_core::graph::Graph;
use serde::Deserialize;
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::path::Path;

const HEAD: &[u8] = b"{\"traceEvents\":[";
const TAIL: &[u8] = b"]}";

#[derive(Deserialize)]
struct RawEvent<'a, EventArgs> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    ph: char,
    pid: u32,
    tid: u32,
    #[serde(default)]
    ts: f64,
    #[serde(default)]
    dur: f64,
    args: EventArgs,
}

/// The `args` of the first event.
#[derive(Deserialize)]
struct WorkflowArgs {
    ranks: usize,
    waits: Vec<String>,
    graph: Graph,
}

/// The `args` of any other event.
#[derive(Default, Deserialize)]
#[serde(default)]
struct EventArgs {
    node: Option<Subject>,
    wait: Option<Subject>,
    item: Option<i64>,
    group: String,
    host: String,
    machine: String,
    message: String,
}

#[derive(Default)]
struct ThreadEvents {
    events: Vec<Event>,
    /// The events that have begun and not ended: the item of each, by its start and subject.
    begun: BTreeMap<(u64, Subject), Option<i64>>,
}

pub fn read(path: &Path, max_bytes: u64) -> Result<TracedRun> {
    let shown = path.display();
    let file = File::open(path).cannot("read", path)?;
    if file.metadata().cannot("read", path)?.len() > max_bytes {
        let error = Error::new(format!(
            "{shown} is larger than the {} MiB that this can take",
            max_bytes >> 20
        ));
        return Err(error.help("trace a shorter run, or open this one in Perfetto"));
    }
    let mut reader = BufReader::with_capacity(1 << 20, file).take(HEAD.len() as u64 + 2);
    let mut line = Vec::new();
    next_line(&mut reader, &mut line).cannot("read", path)?;
    if !HEAD.starts_with(&line) {
        return Err(Error::new(format!("{shown} is no trace"))
            .help("an executable writes one with `--trace FILE`"));
    }
    reader.set_limit(max_bytes);
    next_line(&mut reader, &mut line).cannot("read", path)?;
    let WorkflowArgs { ranks, waits, graph } =
        match serde_json::from_slice::<RawEvent<WorkflowArgs>>(&line) {
            Ok(first) if first.args.graph.is_sound() => first.args,
            Err(error) if error.is_eof() => {
                return Err(Error::new(format!("{shown} is cut short before its first event")));
            }
            _ => {
                return Err(Error::new(format!(
                    "{shown} does not start with a workflow's graph, as Henson's traces do"
                )));
            }
        };
    let mut run = TracedRun {
        graph,
        waits,
        ranks: BTreeMap::new(),
        lanes: Vec::new(),
        end: 0,
        notices: Vec::new(),
    };
    let mut threads = BTreeMap::new();
    let mut is_whole = false;
    let mut damaged = 0;
    while next_line(&mut reader, &mut line).cannot("read", path)? {
        is_whole = line == TAIL;
        damaged += usize::from(!is_whole && add(&mut run, &mut threads, &line).is_none());
    }
    run.lanes = threads.into_iter().map(|(place, thread)| thread.finish(place, run.end)).collect();

    run.start_at_first_event();

    let silent = ranks.saturating_sub(run.ranks.values().filter(|rank| rank.has_ended).count());
    if !is_whole {
        run.notices.push("the trace is cut short; this is what it holds".into());
    } else if silent > 0 && run.notices.is_empty() {
        let ranks = counted(silent, "rank");
        run.notices.push(format!("the trace is cut short: {ranks} had not finished, so the job was killed or is still running"));
    }
    if damaged > usize::from(!is_whole) {
        run.notices.push(format!("{} of the trace could not be read", counted(damaged, "line")));
    }
    Ok(run)
}

/// Reads a line, without its comma. Returns false at the end of the file.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = reader.read_until(b'\n', line)?;
    while line.pop_if(|last| b",\r\n".contains(last)).is_some() {}
    Ok(length > 0)
}

fn add(
    run: &mut TracedRun,
    threads: &mut BTreeMap<(u32, u32), ThreadEvents>,
    line: &[u8],
) -> Option<()> {
    let RawEvent { name, ph, pid, tid, ts, dur, args } =
        serde_json::from_str::<RawEvent<EventArgs>>(str::from_utf8(line).ok()?).ok()?;
    // No run lasts ten years, and sums of such times still fit.
    let nanos = |microseconds: f64| {
        (0.0..3e14).contains(&microseconds).then(|| (microseconds * 1e3).round() as u64)
    };
    let start = nanos(ts)?;
    let end = nanos(ts)? + nanos(dur)?;
    match (ph, &*name) {
        ('X' | 'B', _) | ('M', "began") => {
            let nodes = run.graph.nodes.len() as Subject;
            let subject = args.node.or(args.wait.and_then(|wait| wait.checked_add(nodes)));
            let subject = subject.filter(|&subject| (subject as usize) < run.subjects())?;
            let thread = threads.entry((pid, tid)).or_default();
            if ph == 'X' {
                if thread.begun.remove(&(start, subject)).is_none() && subject >= nodes {
                    // A step that has gone to another rank ends as a wait.
                    let step = thread.begun.range((start, 0)..(start, nodes)).next_back();
                    if let Some((&key, _)) = step {
                        thread.begun.remove(&key);
                    }
                }
                thread.events.push(Event {
                    start,
                    end,
                    item: args.item,
                    subject,
                    is_finished: true,
                });
            } else {
                thread.begun.insert((start, subject), args.item);
            }
        }
        ('M', "process_name") => {
            let EventArgs { group, host, machine, .. } = args;
            run.ranks.insert(pid, RankInfo { group, host, machine, has_ended: false });
        }
        ('M', "ended") => run.ranks.entry(pid).or_default().has_ended = true,
        ('i', "error") if run.notices.is_empty() => {
            run.notices.push(format!("the run failed on rank {pid}: {}", args.message));
        }
        _ => return Some(()),
    }
    run.end = run.end.max(end);
    Some(())
}

impl ThreadEvents {
    /// Sorts the events into a lane. One that never ended lasts to the `end` of the trace.
    fn finish(self, (rank, thread): (u32, u32), end: u64) -> Lane {
        let unfinished =
            |((start, subject), item)| Event { start, end, item, subject, is_finished: false };
        let mut events = self.events;
        events.extend(self.begun.into_iter().map(unfinished));
        events.sort_by_key(|event| (event.start, Reverse(event.end), event.subject));
        Lane { rank, thread, events }
    }
}
