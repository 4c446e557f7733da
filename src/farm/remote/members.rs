//! Leads an ensemble: gives each item, in order, the first ranks that are free.

use super::pace::Pace;
use super::rank_pool::board;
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
use crate::farm::work::Work;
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
pub(in crate::farm) struct Ranks {
    link: Link,
    /// The machine of each.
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

/// On rank 0: the ranks for an ensemble, unless it is alone.
pub(in crate::farm) fn ranks_for_ensemble(task: &Task) -> Option<Ranks> {
    match board() {
        Some(board) => Some(Ranks {
            link: Link::new(0, OPENING),
            machines: (0..board.size).map(placement::machine_of).collect(),
        }),
        None => {
            (status::size() > 1).then(|| Ranks { link: team_link(), machines: team_machines(task) })
        }
    }
}

/// On the other ranks of a group or an item.
pub(in crate::farm) fn follow_ensemble(task: &'static Task) {
    if !task.cost.is_empty() {
        team_machines(task);
    }
    worker::attend(team_link(), |_| task);
}

impl Work<'_> {
    pub(in crate::farm) fn lead_ensemble(
        &self,
        ranks: Ranks,
        range: Range<i64>,
        widths: Widths,
        targets: &[usize],
    ) -> Outcome {
        let mut idle: Vec<_> = (0..=ranks.machines.iter().copied().max().unwrap_or(0))
            .map(|_| Idle::default())
            .collect();
        ranks
            .machines
            .iter()
            .zip(0..)
            .for_each(|(&machine, rank)| idle[machine].give(rank..rank + 1));
        let pace = Pace::new(self.task.cost, idle.iter().map(|idle| idle.count).collect());
        let allowed = pace.machines().iter().map(|&machine| idle[machine].count).sum();
        let fits = widths.check(range.clone(), allowed, ranks.machines.len());
        // The other ranks wait for an opening even if there is nothing to do.
        let range = if fits.is_ok() { range } else { 0..0 };
        let spread = BatchQueue::new(range, targets, &|_| Ok(()), 1).patient();
        spread.set_guests(allowed);
        let is_final =
            !crate::ordered_output::is_caught() && !journal::is_open() && !status::is_in_item();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                let (session, teams) =
                    (Session::new(self, ranks.link).within(&spread), HashMap::default());
                Leader { session, spread: &spread, widths, pace, idle, teams }
                    .run(&ranks, is_final);
            });
            worker::attend(ranks.link, |_| self.task);
        });
        fits.and(spread.end(&CostEstimate::new(true, false)).map(drop))
    }
}

struct Leader<'a> {
    session: Session<'a>,
    spread: &'a BatchQueue<'a>,
    widths: Widths<'a>,
    pace: Pace,
    idle: Vec<Idle>,
    /// By their first ranks: the running items, each with its ranks on each machine.
    teams: HashMap<usize, (i64, Vec<(usize, RankSet)>)>,
}

impl Leader<'_> {
    fn run(mut self, ranks: &Ranks, is_final: bool) {
        let all = RankSet::of(0..ranks.machines.len());
        self.session.open(&all);
        let (mut lull, mut doomed) = (Backoff::new(), None);
        loop {
            while self.start_next().is_some() {}
            if self.teams.is_empty() {
                break;
            } else if let Some(reply) = self.session.poll() {
                let (item, shares) =
                    self.teams.remove(&(reply.from.rank as usize)).expect("only a team replies");
                self.session.finish(self.spread, item..item + 1, &reply);
                for (machine, roll) in shares {
                    self.pace.end(machine, roll.len() as u64);
                    roll.0.into_iter().for_each(|run| self.idle[machine].give(run));
                }
                lull = Backoff::new();
            } else if let Err(failure) = self.spread.standing().outcome
                && is_final
                && !status::TERMINATING.load(Relaxed)
                && doomed.get_or_insert_with(Backoff::new).length() > GRACE
            {
                fatal::report(&failure);
                fatal::abort(1);
            } else {
                self.session.wait(&lull);
            }
        }
        self.session.close(all.next_after(0));
    }

    /// Starts the next item, or repeats it from the journal, if that can be done now.
    fn start_next(&mut self) -> Option<()> {
        let (work, now) =
            (self.session.work, Some(self.spread.standing()).filter(|now| now.is_open)?);
        let (item, width) = (now.rest.start, self.widths.of(now.rest.start) as usize);
        if work.is_recorded(item, width) {
            let batch = self.spread.take(1, 1, |_| 1)?;
            self.spread.give_back(batch, Duration::ZERO, || work.item(item, width, || Ok(())));
            return Some(());
        }
        let mut machines = self.pace.machines();
        machines.retain(|&machine| self.pace.admits(machine, count(&now.rest), width));
        if machines.iter().map(|&machine| self.idle[machine].count).sum::<usize>() < width {
            return None;
        }
        let batch = self.spread.take(1, 1, |_| 1)?;
        let (mut team, mut shares) = (RankSet::default(), Vec::new());
        for machine in machines {
            let roll = self.idle[machine].take(width - team.len());
            self.pace.start(machine, roll.len() as u64);
            team.0.extend_from_slice(&roll.0);
            shares.push((machine, roll));
        }
        let order = self.session.order(&batch, &team, &self.session.work.parts(batch.clone()));
        self.session.hurry(order);
        self.teams.insert(team.iter().next()?, (item, shares));
        Some(())
    }
}
