//! One item of an ensemble: how many ranks it has, and each rank's part in it.

use super::task_run::{TaskRun, fail_if_terminating};
use super::{Isolation, Members, Task, TaskKind, TaskOp};
use crate::comm::collective::gather;
use crate::comm::meeting;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::exec::speculation::KEEP_GOING;
use crate::files::{self, Uses};
use crate::host::puppet::shared_names;
use crate::host::{control, redirect};
use crate::ops::table::RowId;
use crate::ordered_output::{self, Log};
use crate::process::parent;
use crate::value::{Reader, Writer};
use crate::{fatal, journal};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// The number of ranks of each item, from the item `first` on. The last number holds for all later
/// items.
#[derive(Clone, Copy)]
pub(super) struct Widths<'a> {
    pub first: i64,
    pub widths: &'a [i64],
    /// For messages. It is empty unless the items are a table's rows.
    pub row_ids: &'a [u64],
}

impl Widths<'_> {
    pub fn of(&self, item: i64) -> i64 {
        self.widths[(item.abs_diff(self.first) as usize).min(self.widths.len() - 1)]
    }

    /// Checks, before any item starts, that each fits in the `allowed` of `all` ranks.
    pub fn check(&self, range: Range<i64>, allowed: usize, all: usize) -> Outcome {
        for item in range.take(self.widths.len()) {
            let width = self.of(item);
            let whole = status::enclosing_ranks();
            let name = || RowId::name_of(item, self.row_ids, "ensemble");
            if width < 1 {
                bail!("{} has `ranks` {width}, which must be at least 1", name());
            } else if width as usize > all {
                bail!("{} needs {width} ranks, but {whole} has only {all}", name());
            } else if width as usize > allowed {
                bail!(
                    "{} needs {width} ranks, but the costs in it allow only {allowed} of the {all} that {whole} has",
                    name()
                );
            }
        }
        Ok(())
    }
}

impl Task {
    pub(crate) fn members(&self) -> &Members {
        let TaskKind::Ensemble(members) = &self.kind else {
            unreachable!("only an ensemble has members")
        };
        members
    }
}

/// Runs an ensemble's `items` on this rank, with the job's shared names and standard input hidden
/// from them.
pub(super) fn with_job_hidden<T>(items: impl FnOnce() -> T) -> T {
    meeting::outside_branches(|| redirect::without_input(|| shared_names().set_aside(items)))
}

impl TaskRun<'_> {
    /// Whether its items run in processes of their own.
    pub(super) fn is_isolated(&self) -> bool {
        match &self.task.kind {
            TaskKind::Ensemble(Members { isolation: Isolation::Always, .. }) => true,
            TaskKind::Ensemble(Members { isolation: Isolation::IfCaught, .. }) => {
                self.depth.is_caught
            }
            _ => false,
        }
    }

    /// Runs this rank's part of an item. Collective over the item's ranks, of which rank 0 gets the
    /// text of all, and the first failure.
    pub(super) fn member(&self, item: i64, is_cancelled: &dyn Fn() -> bool) -> Outcome {
        let outcome = gathering_file_uses(|| match self.is_isolated() {
            true => status::in_item(item, || self.isolated(item, is_cancelled)),
            false => self.in_this_process(item),
        });
        let outcome = match self.row_ids().get(item as usize) {
            Some(&id) => self.naming_case(item, RowId(id).naming(outcome)),
            None => outcome,
        };
        match outcome {
            Err(failure) if !KEEP_GOING.load(Relaxed) => {
                Err(failure.within(format_args!("item {item} of the ensemble")))
            }
            outcome => outcome,
        }
    }

    pub(super) fn in_this_process(&self, item: i64) -> Outcome {
        let Members { puppets, called_once, names, communicates, .. } = self.task.members();
        let saved_names = self.captures.last().expect("an ensemble carries its names");
        // SAFETY: `ensemble` has made the last capture from bytes that outlive the run.
        let saved_names = unsafe { saved_names.get_array::<u8>() };
        shared_names().take_values(names, &mut Reader::new(saved_names.items(), None));
        puppets.iter().for_each(|puppet| puppet.prepare_mpi(!communicates));
        let run = || {
            self.call(TaskOp::Items(item..item + 1))?;
            control::stop_all(puppets, called_once)?;
            puppets.iter().try_for_each(|puppet| puppet.renew())
        };
        let outcome = status::in_item(item, || {
            journal::cover_threads(true);
            let mut log = Log::default();
            let outcome = if status::rank() == 0 { run() } else { log.capture(run) };
            let outcome = fail_if_terminating().and(outcome);
            let _ = outcome
                .as_ref()
                .inspect_err(|failure| parent::tell_cause(format_args!("{failure}")));
            gather_outcomes(outcome, &log)
        });
        if outcome.is_err() {
            puppets.iter().for_each(|puppet| drop(puppet.renew()));
        }
        journal::cover_threads(false);
        crate::ops::step::flush();
        outcome
    }
}

/// Calls `run`, and tells the item's rank 0 which files the other ranks have used in it. Collective
/// over the item's ranks.
fn gathering_file_uses(run: impl FnOnce() -> Outcome) -> Outcome {
    if !files::is_watching() || status::size() == 1 {
        return run();
    }
    let (outcome, uses) = if status::rank() == 0 {
        (run(), Uses::NONE)
    } else {
        files::collect(journal::running(), true, run)
    };
    let mut writer = Writer::default();
    writer.put(&uses);
    let all = gather(&writer.bytes);
    if status::rank() == 0 {
        let mut reader = Reader::new(&all, None);
        (0..status::size()).for_each(|_| files::adopt(reader.take()));
    }
    outcome
}

/// Gathers the text and the outcome of each rank, and returns the first failure. Collective over an
/// item's ranks, as each ends the item.
fn gather_outcomes(outcome: Outcome, log: &Log) -> Outcome {
    if status::size() == 1 {
        return outcome;
    }
    // The failure to report is that of the rank which has caused this one.
    let outcome = if meeting::follows_failure() { Ok(()) } else { outcome };
    let has_report = outcome.is_err() || !log.text.is_empty();
    let give_up = |failure: &Failure| {
        let failure = failure.clone().noting("the item's other ranks are waiting for this one");
        fatal::await_turn();
        journal::mark_running(format_args!("{failure}"));
        fatal::report(&failure);
        fatal::abort(1)
    };
    // After SIGTERM the others may be writing their checkpoints.
    let failure = outcome.as_ref().err().filter(|_| !status::TERMINATING.load(Relaxed));
    let give_up = failure.map(|failure| move || give_up(failure));
    if !meeting::end_item(has_report, outcome.is_err(), give_up) {
        return Ok(());
    }
    let mut writer = Writer::default();
    log.text.put(&mut writer);
    writer.put(&outcome);
    let bytes = gather(&writer.bytes);
    let mut reader = Reader::new(&bytes, None);
    let mut outcomes = Vec::<Outcome>::new();
    for _ in 0..status::size() {
        let text = ordered_output::Printed::take(&mut reader);
        text.read(text.all(), ordered_output::write_to);
        outcomes.push(reader.take());
    }
    // A failure that all ranks have, as that of an outside program, belongs to none of them.
    let is_shared = outcomes.iter().all(|theirs| *theirs == outcome);
    outcomes.into_iter().enumerate().try_for_each(|(rank, theirs)| match theirs {
        Err(failure) if !is_shared => Err(failure.within(format_args!("on its rank {rank}"))),
        theirs => theirs,
    })
}
