//! Leads an ensemble: gives each item, in order, the first ranks that are free.

use super::balancer::Balancer;
use super::rank_pool::rank_pool;
use super::session::Session;
use super::{OPENING, worker};
use crate::comm::collective::gather;
use crate::comm::link::Link;
use crate::comm::ranks::{Idle, RankSet};
use crate::comm::{self, Backoff};
use crate::diagnostics::failure::Outcome;
use crate::diagnostics::status;
use crate::exec::batch_queue::{BatchQueue, count};
use crate::exec::estimate::CostEstimate;
use crate::farm::member::Widths;
use crate::farm::task_run::TaskRun;
use crate::farm::{Task, placement};
use crate::fatal;
use crate::journal;
use foldhash::HashMap;
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long later items may go on after a failure that will end the job.
const GRACE: Duration = Duration::from_secs(2);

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
            .map(|_| Idle::default())
            .collect();
        for (rank, &machine) in ranks.machines.iter().enumerate() {
            idle[machine].give(rank..rank + 1);
        }
        let balancer = Balancer::new(self.task.cost, idle.iter().map(|idle| idle.count).collect());
        let allowed = balancer.machines().iter().map(|&machine| idle[machine].count).sum();
        let fits = widths.check(range.clone(), allowed, ranks.machines.len());
        // The other ranks wait for an opening even if there is nothing to do.
        let range = if fits.is_ok() { range } else { 0..0 };
        let queue = BatchQueue::new(range, targets, &|_| Ok(()), 1).patient();
        queue.set_guests(allowed);
        let is_final =
            !crate::ordered_output::is_caught() && !journal::is_open() && !status::is_in_item();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let session = Session::new(self, ranks.link).within(&queue);
                let teams = HashMap::default();
                EnsembleLeader { session, queue: &queue, widths, balancer, idle, teams }
                    .run(&ranks, is_final);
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
    idle: Vec<Idle>,
    /// Maps the first rank of each running item to the item, and its ranks on each machine.
    teams: HashMap<usize, (i64, Vec<(usize, RankSet)>)>,
}

impl EnsembleLeader<'_> {
    fn run(mut self, ranks: &EnsembleRanks, is_final: bool) {
        let all = RankSet::of(0..ranks.machines.len());
        self.session.open(&all);
        let mut backoff = Backoff::new();
        let mut since_failure = None;
        loop {
            while self.start_next().is_some() {}
            if self.teams.is_empty() {
                break;
            } else if let Some(reply) = self.session.poll() {
                let (item, shares) =
                    self.teams.remove(&(reply.from.rank as usize)).expect("only a team replies");
                self.session.finish(self.queue, item..item + 1, &reply);
                for (machine, share) in shares {
                    self.balancer.end(machine, share.len() as u64);
                    for run in share.0 {
                        self.idle[machine].give(run);
                    }
                }
                backoff = Backoff::new();
            } else if let Err(failure) = self.queue.standing().outcome
                && is_final
                && !status::TERMINATING.load(Relaxed)
                && since_failure.get_or_insert_with(Backoff::new).length() > GRACE
            {
                fatal::report(&failure);
                fatal::abort(1);
            } else {
                self.session.wait(&backoff);
            }
        }
        self.session.close(all.next_after(0));
    }

    /// Starts the next item, or replays it from the journal. Returns `None` if it has to wait.
    fn start_next(&mut self) -> Option<()> {
        let task_run = self.session.task_run;
        let now = Some(self.queue.standing()).filter(|now| now.is_open)?;
        let item = now.rest.start;
        let width = self.widths.of(now.rest.start) as usize;
        if task_run.is_recorded(item, width) {
            let batch = self.queue.take(1, 1, |_| 1)?;
            self.queue.give_back(batch, Duration::ZERO, || task_run.item(item, width, || Ok(())));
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
        let order = self.session.order(&batch, &team, &self.session.task_run.parts(batch.clone()));
        self.session.hurry(order);
        self.teams.insert(team.iter().next()?, (item, shares));
        Some(())
    }
}
