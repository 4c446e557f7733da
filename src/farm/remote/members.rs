//! Leads an ensemble: gives each item, in order, the first ranks that are free.

use super::balancer::Balancer;
use super::rank_pool::rank_pool;
use super::session::Session;
use super::{OPENING, worker};
use crate::comm::collective::gather;
use crate::comm::link::Link;
use crate::comm::ranks::{IdleRanks, RankSet};
use crate::comm::{self, Backoff};
use crate::diagnostics::failure::Outcome;
use crate::diagnostics::status;
use crate::exec::batch_queue::{BatchQueue, count};
use crate::exec::estimate::CostEstimate;
use crate::exec::speculation::may_overlap_fan_items;
use crate::farm::member::Widths;
use crate::farm::task_run::TaskRun;
use crate::farm::{Task, placement};
use crate::journal;
use foldhash::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// How long later items may go on after a failure.
const GRACE: Duration = Duration::from_secs(1);
/// The least that they get if the journal will keep their results.
const GRACE_WITH_JOURNAL: Duration = Duration::from_secs(10);

/// The ranks that an ensemble is collective over.
pub(in crate::farm) struct EnsembleRanks {
    link: Link,
    /// The machine of each rank.
    machines: Vec<usize>,
}

fn team_machines(task: &Task) -> Vec<usize> {
    match task.cost {
        [] => vec![0; status::size() as usize],
        _ => gather(&[placement::here()]),
    }
}

fn team_link() -> Link {
    Link::within(&comm::team().private, 0, OPENING)
}

/// Gives rank 0 the ranks for an ensemble, or `None` if there are no others.
pub(in crate::farm) fn ranks_for_ensemble(task: &Task) -> Option<EnsembleRanks> {
    match rank_pool() {
        Some(rank_pool) => Some(EnsembleRanks {
            link: Link::new(0, OPENING),
            machines: (0..rank_pool.size).map(placement::machine_of).collect(),
        }),
        None => (status::size() > 1)
            .then(|| EnsembleRanks { link: team_link(), machines: team_machines(task) }),
    }
}

/// Serves an ensemble on the ranks of a group or an item other than rank 0.
pub(in crate::farm) fn follow_ensemble(task: &'static Task) {
    if !task.cost.is_empty() {
        team_machines(task);
    }
    worker::serve_next_session(team_link(), |_| task);
}

impl TaskRun<'_> {
    pub(in crate::farm) fn lead_ensemble(
        &self,
        ranks: EnsembleRanks,
        range: Range<i64>,
        widths: Widths,
        targets: &[usize],
    ) -> Outcome {
        let mut idle: Vec<_> = (0..=ranks.machines.iter().copied().max().unwrap_or(0))
            .map(|_| IdleRanks::default())
            .collect();
        for (rank, &machine) in ranks.machines.iter().enumerate() {
            idle[machine].give(rank..rank + 1);
        }
        let balancer = Balancer::new(self.task.cost, idle.iter().map(|idle| idle.count).collect());
        let allowed = balancer.machines().iter().map(|&machine| idle[machine].count).sum();
        let fits = widths.check(range.clone(), allowed, ranks.machines.len());
        // The other ranks wait for an opening even if there is nothing to do.
        let range = if fits.is_ok() { range } else { 0..0 };
        let queue = BatchQueue::new(range, targets, &|_| Ok(()), 1).handling_failure();
        queue.set_remote_threads(allowed);
        let is_caught = crate::ordered_output::is_caught();
        // An item that runs ahead in processes of its own can be killed.
        let may_overlap = self.is_isolated() || may_overlap_fan_items();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let session = Session::new(self, ranks.link).within(queue.sequencer());
                let teams = HashMap::default();
                EnsembleLeader {
                    session,
                    queue: &queue,
                    widths,
                    balancer,
                    idle,
                    teams,
                    may_overlap,
                }
                .run(&ranks, is_caught);
            });
            worker::serve_next_session(ranks.link, |_| self.task);
        });
        fits.and(queue.end(&CostEstimate::new(true, false)).map(drop))
    }
}

struct EnsembleLeader<'a> {
    session: Session<'a>,
    queue: &'a BatchQueue<'a>,
    widths: Widths<'a>,
    balancer: Balancer,
    idle: Vec<IdleRanks>,
    /// The running items, by their first ranks.
    teams: HashMap<usize, RunningItem>,
    /// Whether an item may start before the earlier ones have succeeded.
    may_overlap: bool,
}

struct RunningItem {
    item: i64,
    /// Its ranks on each machine.
    shares: Vec<(usize, RankSet)>,
    started: Instant,
}

impl EnsembleLeader<'_> {
    fn run(mut self, ranks: &EnsembleRanks, is_caught: bool) {
        let all = RankSet::of(0..ranks.machines.len());
        self.session.open(&all);
        let mut backoff = Backoff::new();
        let mut since_failure = None;
        let mut has_given_up = false;
        let mut unanswered_kills = 0;
        let mut longest_item = Duration::ZERO;
        loop {
            while self.start_next().is_some() {}
            if self.teams.is_empty() && unanswered_kills == 0 {
                break;
            } else if let Some(reply) = self.session.poll() {
                let Some(RunningItem { item, shares, started }) =
                    self.teams.remove(&(reply.from.rank as usize))
                else {
                    self.session.finish(self.queue, 0..0, &reply);
                    unanswered_kills -= 1;
                    continue;
                };
                self.session.finish(self.queue, item..item + 1, &reply);
                longest_item = longest_item.max(started.elapsed());
                for (machine, share) in shares {
                    self.balancer.end(machine, share.len() as u64);
                    for run in share.0 {
                        self.idle[machine].give(run);
                    }
                }
                backoff = Backoff::new();
            } else if let Err(failure) = self.queue.status().outcome
                && !has_given_up
                && !status::TERMINATING.load(Relaxed)
                && since_failure.get_or_insert_with(Backoff::new).length()
                    > self.grace(is_caught, longest_item)
            {
                has_given_up = true;
                if is_caught {
                    unanswered_kills = self.kill_running();
                } else {
                    self.queue.sequencer().report_early(&failure);
                }
            } else {
                self.session.wait(&backoff);
            }
        }
        self.session.close(all.next_after(0));
    }

    /// How long running items may go on after a failure. A job that is about to end gives them time to
    /// finish if the journal will keep them, but not for ever, since one may hang.
    fn grace(&self, is_caught: bool, longest_item: Duration) -> Duration {
        if is_caught || !journal::is_open() || self.session.has_crash() {
            GRACE
        } else {
            GRACE_WITH_JOURNAL.max(2 * longest_item)
        }
    }

    /// Tells the first rank of each running item to kill it, and returns how many ranks that is.
    /// Each answers after its item's reply.
    fn kill_running(&mut self) -> usize {
        for (&rank, &RunningItem { item, .. }) in &self.teams {
            let order = self.session.order(&(item..item), &RankSet::of(rank..rank + 1), &[]);
            self.session.hurry(order);
        }
        self.teams.len()
    }

    /// Starts the next item, or replays it from the journal. Returns `None` if it has to wait.
    fn start_next(&mut self) -> Option<()> {
        let task_run = self.session.task_run;
        let now = Some(self.queue.status())
            .filter(|now| now.is_open && (self.may_overlap || self.teams.is_empty()))?;
        let item = now.rest.start;
        let width = self.widths.of(now.rest.start) as usize;
        if task_run.is_recorded(item, width) {
            let batch = self.queue.take(1, 1, |_| 1)?;
            self.queue
                .finish_remote(batch, Duration::ZERO, || task_run.item(item, width, || Ok(())));
            return Some(());
        }
        let mut machines = self.balancer.machines();
        machines.retain(|&machine| self.balancer.admits(machine, count(&now.rest), width));
        if machines.iter().map(|&machine| self.idle[machine].count).sum::<usize>() < width {
            return None;
        }
        let batch = self.queue.take(1, 1, |_| 1)?;
        let mut team = RankSet::default();
        let mut shares = Vec::new();
        for machine in machines {
            let share = self.idle[machine].take(width - team.len());
            self.balancer.start(machine, share.len() as u64);
            team.0.extend_from_slice(&share.0);
            shares.push((machine, share));
        }
        let order = self.session.order(&batch, &team, &task_run.parts(batch.clone()));
        self.session.hurry(order);
        self.teams
            .insert(team.iter().next()?, RunningItem { item, shares, started: Instant::now() });
        Some(())
    }
}
