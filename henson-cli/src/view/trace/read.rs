//! Reads a trace. It has one event to a line, so what comes before a cut is whole.

use super::run::{Event, Lane, Rank, Run, Subject};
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
struct Line<'a, Keys> {
    #[serde(borrow)]
    name: Cow<'a, str>,
    ph: char,
    pid: u32,
    tid: u32,
    #[serde(default)]
    ts: f64,
    #[serde(default)]
    dur: f64,
    args: Keys,
}

/// The keys of the first event.
#[derive(Deserialize)]
struct Workflow {
    ranks: usize,
    waits: Vec<String>,
    graph: Graph,
}

/// The keys of any other.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Keys {
    node: Option<Subject>,
    wait: Option<Subject>,
    item: Option<i64>,
    group: String,
    host: String,
    machine: String,
    message: String,
}

#[derive(Default)]
struct Thread {
    events: Vec<Event>,
    /// By their starts and subjects, the items of the events that have only begun.
    begun: BTreeMap<(u64, Subject), Option<i64>>,
}

pub fn read(path: &Path, most_bytes: u64) -> Result<Run> {
    let shown = path.display();
    let file = File::open(path).cannot("read", path)?;
    if file.metadata().cannot("read", path)?.len() > most_bytes {
        let error = Error::new(format!(
            "{shown} is larger than the {} MiB that this can take",
            most_bytes >> 20
        ));
        return Err(error.help("trace a shorter run, or open this one in Perfetto"));
    }
    let (mut reader, mut line) =
        (BufReader::with_capacity(1 << 20, file).take(HEAD.len() as u64 + 2), Vec::new());
    next_line(&mut reader, &mut line).cannot("read", path)?;
    if !HEAD.starts_with(&line) {
        return Err(Error::new(format!("{shown} is no trace"))
            .help("an executable writes one with `--trace FILE`"));
    }
    reader.set_limit(most_bytes);
    next_line(&mut reader, &mut line).cannot("read", path)?;
    let Workflow { ranks, waits, graph } = match serde_json::from_slice::<Line<Workflow>>(&line) {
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
    let mut run = Run {
        graph,
        waits,
        ranks: BTreeMap::new(),
        lanes: Vec::new(),
        end: 0,
        notices: Vec::new(),
    };
    let (mut threads, mut is_whole, mut damaged) = (BTreeMap::new(), false, 0);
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

/// Reads a line without its comma. False at the end.
fn next_line(reader: &mut impl BufRead, line: &mut Vec<u8>) -> io::Result<bool> {
    line.clear();
    let length = reader.read_until(b'\n', line)?;
    while line.pop_if(|last| b",\r\n".contains(last)).is_some() {}
    Ok(length > 0)
}

fn add(run: &mut Run, threads: &mut BTreeMap<(u32, u32), Thread>, line: &[u8]) -> Option<()> {
    let Line { name, ph, pid, tid, ts, dur, args } =
        serde_json::from_str::<Line<Keys>>(str::from_utf8(line).ok()?).ok()?;
    // No run lasts ten years, and sums of such times still fit.
    let nanos = |microseconds: f64| {
        (0.0..3e14).contains(&microseconds).then(|| (microseconds * 1e3).round() as u64)
    };
    let (start, end) = (nanos(ts)?, nanos(ts)? + nanos(dur)?);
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
                    step.map(|(key, _)| *key).iter().for_each(|key| _ = thread.begun.remove(key));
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
            let Keys { group, host, machine, .. } = args;
            run.ranks.insert(pid, Rank { group, host, machine, has_ended: false });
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

impl Thread {
    /// What never ended lasts to the `end` of the trace.
    fn finish(self, (rank, thread): (u32, u32), end: u64) -> Lane {
        let unfinished =
            |((start, subject), item)| Event { start, end, item, subject, is_finished: false };
        let mut events = self.events;
        events.extend(self.begun.into_iter().map(unfinished));
        events.sort_by_key(|event| (event.start, Reverse(event.end), event.subject));
        Lane { rank, thread, events }
    }
}
