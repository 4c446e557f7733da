//! Measured costs, as tables that can be put at the end of the workflow's TOML.

use super::run::{Lane, RankInfo, TracedRun};
use henson_core::graph::Kind;
use std::collections::{BTreeMap, BTreeSet};
use toml_edit::{Key, Value};

pub const HEADING: &str = "# Measured costs";

pub fn costs(run: &TracedRun) -> String {
    // For each table, name and machine, the nanoseconds and the number of calls.
    let mut measured = BTreeMap::<_, BTreeMap<String, (f64, u64)>>::new();
    let mut undeclared = BTreeMap::<_, BTreeSet<_>>::new();
    let declared: BTreeSet<_> = run.ranks.values().map(|rank| &*rank.machine).collect();
    for (lane, rank) in run.lanes.iter().filter_map(|lane| Some((lane, run.ranks.get(&lane.rank)?)))
    {
        let (machine, hosts) = machine_of(rank, &declared);
        if let Some(hosts) = hosts {
            undeclared.entry(machine.clone()).or_default().insert(hosts);
        }
        for (id, (nanos, calls)) in
            per_node(run, lane).into_iter().enumerate().filter(|(_, (_, calls))| *calls > 0)
        {
            let node = &run.graph.nodes[id];
            let table = if node.kind == Kind::Step { "steps" } else { "puppets" };
            let sum = measured
                .entry((table, &node.name))
                .or_default()
                .entry(machine.clone())
                .or_default();
            *sum = (sum.0 + nanos, sum.1 + calls);
        }
    }
    let mut text = format!("{HEADING}, in milliseconds.\n");
    for (name, hosts) in undeclared {
        text += &format!("\n[machines.{}]\nhosts = {}\n", Key::new(name), Value::from_iter(hosts));
    }
    for ((table, name), machines) in measured {
        text += &format!("\n[{table}.{}.cost]\n", Key::new(name));
        for (machine, (nanos, calls)) in machines {
            let rounded: f64 = format!("{:.2e}", nanos / calls as f64 / 1e6).parse().unwrap_or(0.0);
            text += &format!("{} = {}\n", Key::new(machine), Value::from(rounded));
        }
    }
    text
}

/// The time and the calls of each step and puppet. All of a `while`'s resumes are one run of a puppet.
fn per_node(run: &TracedRun, lane: &Lane) -> Vec<(f64, u64)> {
    let nodes = &run.graph.nodes;
    let mut sums = vec![(0.0, 0); run.graph.nodes.len()];
    let is_in_while = |id| {
        run.graph.around(id).map(|block| nodes[block].kind).find(|kind| kind.is_loop())
            == Some(Kind::While)
    };
    // The step or puppet whose event is open, with that event's end.
    let mut open = None;
    for event in lane.events.iter().filter(|event| event.is_finished) {
        let id = event.subject as usize;
        let length = (event.end - event.start) as f64;
        match run.kind(event.subject) {
            Some(kind @ (Kind::Step | Kind::Puppet)) => {
                let goes_on = kind == Kind::Puppet
                    && sums[id].1 > 0
                    && event.item > Some(0)
                    && is_in_while(id);
                sums[id] = (sums[id].0 + length, sums[id].1 + u64::from(!goes_on));
                open = Some((id, event.end));
            }
            // A step may wait for a core before it starts, which is not part of its cost.
            None => {
                if let Some((id, end)) = open
                    && event.start < end
                {
                    sums[id].0 -= length;
                }
            }
            _ => {}
        }
    }
    sums
}

/// A rank's machine and, if the workflow declares none for it, a pattern for hosts like its own.
fn machine_of(rank: &RankInfo, declared: &BTreeSet<&str>) -> (String, Option<String>) {
    if !rank.machine.is_empty() {
        return (rank.machine.clone(), None);
    }
    let host = rank.host.split('.').next().unwrap_or_default();
    let stem = host.trim_end_matches(|letter: char| letter.is_ascii_digit());
    let plain = stem.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    let mut name = plain.trim_matches('_').to_owned();
    if !name.starts_with(char::is_alphabetic) || declared.contains(&*name) {
        name.insert_str(0, "host_");
    }
    (name, Some(if stem == host { host.into() } else { format!("{stem}[0-9]*") }))
}
