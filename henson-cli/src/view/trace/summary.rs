//! Sums up where the time of a run went.

use super::path::critical_path;
use super::run::{Interval, Subject, TracedRun};
use crate::view::text::{printable, wrap};
use henson_core::diagnostic::counted;
use serde::Serialize;
use std::cmp::Reverse;

/// The text names at most this many subjects, and this many threads.
const MAX_LINES: usize = 24;

pub struct Summary {
    /// The totals of each subject, followed by those of the time outside all events.
    pub totals: Vec<Total>,
    /// For each lane, its time at work.
    pub busy: Vec<u64>,
    pub path: Vec<(usize, Interval)>,
}

#[derive(Clone, Default, Serialize)]
pub struct Total {
    pub label: String,
    pub count: u64,
    /// Its time over all threads, without the events that are nested in it.
    pub own: u64,
    /// The mean length of one event, with the events that are nested in it.
    pub mean: u64,
    pub longest: u64,
    pub critical: u64,
}

impl Summary {
    pub fn of(run: &TracedRun) -> Self {
        let labels = (0..run.subjects())
            .map(|subject| run.label(subject as Subject))
            .chain(["(outside all events)"]);
        let mut totals: Vec<_> =
            labels.map(|label| Total { label: label.into(), ..Total::default() }).collect();
        let index = |interval: &Interval| {
            interval.subject.map_or(run.subjects(), |subject| subject as usize)
        };
        let (intervals, mut busy): (Vec<_>, Vec<_>) =
            run.lanes.iter().map(|lane| (lane.intervals(), 0)).unzip();
        for ((lane, intervals), busy) in run.lanes.iter().zip(&intervals).zip(&mut busy) {
            for event in &lane.events {
                let total = &mut totals[event.subject as usize];
                let length = event.end - event.start;
                total.count += 1;
                total.mean = total.mean.saturating_add(length);
                total.longest = total.longest.max(length);
            }
            for interval in
                intervals.iter().filter(|interval| interval.subject.is_some() || lane.thread == 0)
            {
                let total = &mut totals[index(interval)];
                let length = interval.end - interval.start;
                total.own = total.own.saturating_add(length);
                *busy += if run.is_work(lane, interval) { length } else { 0 };
            }
        }
        totals.iter_mut().for_each(|total| total.mean /= total.count.max(1));
        let path = critical_path(run, &intervals);
        path.iter().for_each(|(_, interval)| {
            totals[index(interval)].critical += interval.end - interval.start
        });
        Self { totals, busy, path }
    }

    pub fn headline(run: &TracedRun) -> String {
        let events = run.lanes.iter().map(|lane| lane.events.len()).sum();
        let [ranks, threads, events] =
            [(run.ranks.len(), "rank"), (run.lanes.len(), "thread"), (events, "event")]
                .map(|(count, noun)| counted(count, noun));
        format!("{} on {ranks} with {threads}, {events}", duration(run.end))
    }

    pub fn text(&self, run: &TracedRun) -> String {
        let share = |part: u64| format!("{:.1}%", 100.0 * part as f64 / run.end.max(1) as f64);
        let mut lines = vec![format!("{}: {}", run.graph.name, Self::headline(run))];
        lines.extend(run.notices.iter().flat_map(|notice| notice.lines()).map(String::from));

        let mut totals: Vec<_> = self.totals.iter().filter(|total| total.own > 0).collect();
        totals.sort_by_key(|total| Reverse(total.own));
        let row = |[own, path, count, mean, longest, label]: [&str; 6]| {
            format!("{own:>9} {path:>8} {count:>9} {mean:>9} {longest:>9}  {label}")
        };
        lines
            .extend([String::new(), row(["own time", "critical", "count", "mean", "longest", ""])]);
        lines.extend(listed(totals.into_iter().map(|total| {
            let each = [total.count.to_string(), duration(total.mean), duration(total.longest)];
            let [count, mean, longest] =
                each.map(|text| if total.count > 0 { text } else { String::new() });
            row([
                &duration(total.own),
                &share(total.critical),
                &count,
                &mean,
                &longest,
                &wrap(&total.label, 50, 1).concat(),
            ])
        })));

        let mut on_path = vec![0; run.lanes.len()];
        self.path
            .iter()
            .for_each(|(lane, interval)| on_path[*lane] += interval.end - interval.start);
        lines.extend([String::new(), format!("{:>9} {:>8}", "busy", "critical")]);
        lines.extend(listed(run.lanes.iter().enumerate().map(|(index, lane)| {
            let busy = share(self.busy[index]);
            let path = share(on_path[index]);
            let group = run.group(lane);
            format!("{busy:>9} {path:>8}  rank {} thread {}  {group}", lane.rank, lane.thread)
        })));
        lines.iter().flat_map(|line| printable(line.trim_end()).chain(['\n'])).collect()
    }
}

fn listed(lines: impl ExactSizeIterator<Item = String>) -> impl Iterator<Item = String> {
    let rest = lines.len().saturating_sub(MAX_LINES);
    lines
        .take(MAX_LINES)
        .chain((rest > 0).then(|| format!("  and {rest} more, which the page shows")))
}

fn duration(nanos: u64) -> String {
    let units = [(1e9, "s"), (1e6, "ms"), (1e3, "µs")];
    let Some((unit, name)) = units.into_iter().find(|(unit, _)| nanos as f64 >= *unit) else {
        return format!("{nanos} ns");
    };
    let value = nanos as f64 / unit;
    format!("{value:.*} {name}", usize::from(value < 100.0) + usize::from(value < 10.0))
}
