//! A fan whose items each have ranks of their own, and fresh puppets.

use super::cargo::{Cargo, Form};
use super::failed::KEEP_GOING;
use super::items::Work;
use super::{Ask, Role, Task};
use crate::bytes::{Reader, Writer};
use crate::comm::collective::{broadcast_array, gather};
use crate::exec::each::deferring;
use crate::exec::estimate::Site;
use crate::exec::spread::Spread;
use crate::exec::var::{Elements, Reduced, Var};
use crate::failure::{Failure, Outcome, bail};
use crate::host::puppet::{Puppet, shared_names};
use crate::host::{control, fatal};
use crate::log::{self, Log};
use crate::ops::step::Depth;
use crate::status::{self, TERMINATING};
use crate::{comm, journal};
use std::ops::Range;
use std::sync::atomic::Ordering::Relaxed;

/// Runs an ensemble. `widths` has each item's ranks, or one number for all. Every rank of the
/// group or item calls this, and only rank 0's arguments count.
///
/// # Safety
/// `cargo` is what `task` was generated for, and outlives the call. Nothing else runs on this rank.
pub unsafe fn ensemble(
    task: &'static Task,
    depth: Depth,
    range: Range<i64>,
    widths: &[i64],
    reduced: &[&dyn Reduced],
    cargo: &[Cargo],
) -> Outcome {
    let (puppets, names) = task.members();
    for puppet in puppets {
        if puppet.is_suspended() {
            bail!(
                "puppet `{}` is still running, so an ensemble cannot start it afresh",
                puppet.name()
            );
        }
        puppet.renew()?;
    }
    #[cfg(feature = "mpi")]
    if status::size() > 1 {
        let ranks = comm::link::Link::within(&comm::team().private, 0, 0);
        crate::stall::activity::collective(c"an ensemble", || ranks.barrier());
    }
    let mut carried = Writer::default();
    shared_names().put_values(names, &mut carried);
    let cargo = [cargo, &[Cargo::items(&carried.bytes, Form::Whole)]].concat();
    let widths = Widths { first: range.start, widths };
    let lead = |work: &Work| {
        deferring(reduced, |targets| {
            #[cfg(feature = "mpi")]
            if let Some(ranks) = super::remote::ranks_for_ensemble(task) {
                return work.lead_ensemble(ranks, range, widths, targets);
            }
            let is_allowed =
                task.cost.get(super::placement::here()).is_none_or(|time| time.is_finite());
            widths.check(range.clone(), is_allowed.into(), 1)?;
            let member = |item| comm::alone(|| work.member(item));
            let items = |mut range: Range<i64>| {
                range.try_for_each(|item| work.item(item, 1, || member(item)))
            };
            shared_names()
                .set_aside(|| Spread::new(range, targets, &items, 1).run(&Site::new(true, false)))
        })
    };
    #[cfg(feature = "mpi")]
    if status::rank() > 0 {
        super::remote::follow_ensemble(task);
        return shared_outcome(Ok(()));
    }
    shared_outcome(Work::with(task, depth, &cargo, lead))
}

/// Rank 0's outcome, on every rank.
fn shared_outcome(outcome: Outcome) -> Outcome {
    if status::size() == 1 {
        return outcome;
    }
    let mut writer = Writer::default();
    writer.put(&outcome);
    Reader::new(&broadcast_array(&writer.bytes), None).take()
}

/// After an ensemble: gives every rank the value that its rank 0 has reduced.
pub fn share_value<T: crate::bytes::Travels>(variable: &Var<T>) {
    if status::size() > 1 {
        let mut writer = Writer::default();
        writer.put(variable.get());
        variable.set(Reader::new(&broadcast_array(&writer.bytes), None).take());
    }
}

/// After an ensemble: gives every rank the elements that its rank 0 has.
pub fn share_items<A>(name: &str, array: &Var<A>) -> Outcome
where
    A: Elements<Item: crate::bytes::Travels>,
{
    if status::size() == 1 {
        return Ok(());
    }
    let lengths = gather(&[array.length()]);
    if let Some(other) = lengths.iter().position(|length| *length != lengths[0]) {
        let (ours, theirs) = (lengths[0], lengths[other]);
        bail!(
            "the ensemble writes `{name}`, which has {ours} elements on rank 0 but {theirs} on rank {other}"
        );
    }
    let mut writer = Writer::default();
    if status::rank() == 0 {
        crate::bytes::Travels::put_all(array.items(), &mut writer);
    }
    let bytes = broadcast_array(&writer.bytes);
    let items = <A::Item as crate::bytes::Travels>::take_all(
        lengths[0] as usize,
        &mut Reader::new(&bytes, None),
    );
    array.items_mut().iter_mut().zip(items).for_each(|(own, item)| *own = item);
    Ok(())
}

/// The ranks of each item.
#[derive(Clone, Copy)]
pub(super) struct Widths<'a> {
    first: i64,
    widths: &'a [i64],
}

impl Widths<'_> {
    pub fn of(&self, item: i64) -> i64 {
        self.widths[(item.abs_diff(self.first) as usize).min(self.widths.len() - 1)]
    }

    /// Checks, before any item starts, that each fits in the `allowed` of `all` ranks.
    pub fn check(&self, range: Range<i64>, allowed: usize, all: usize) -> Outcome {
        for item in range.take(self.widths.len()) {
            let (width, whole) = (self.of(item), status::whole());
            if width < 1 {
                bail!("item {item} of the ensemble has `ranks` {width}, which must be at least 1");
            } else if width as usize > all {
                bail!(
                    "item {item} of the ensemble needs {width} ranks, but {whole} has only {all}"
                );
            } else if width as usize > allowed {
                bail!(
                    "item {item} of the ensemble needs {width} ranks, but the costs in it allow only {allowed} of the {all} that {whole} has"
                );
            }
        }
        Ok(())
    }
}

impl Task {
    pub(crate) fn members(&self) -> (&'static [&'static Puppet], &'static [&'static str]) {
        match self.role {
            Role::Ensemble { puppets, names, .. } => (puppets, names),
            _ => (&[], &[]),
        }
    }
}

impl Work<'_> {
    /// This rank's part in an item, among the item's ranks. Its rank 0 gets the text of all,
    /// and all get the first failure.
    pub(super) fn member(&self, item: i64) -> Outcome {
        let (puppets, names) = self.task.members();
        let carried = self.cargo.last().expect("an ensemble carries its names");
        // SAFETY: `ensemble` made it of bytes.
        let carried = unsafe { carried.get_array::<u8>() };
        shared_names().take_values(names, &mut Reader::new(carried.items(), None));
        let run = || {
            self.ask(Ask::Items(item..item + 1))?;
            control::stop_all(puppets)?;
            puppets.iter().try_for_each(|puppet| puppet.renew())?;
            if TERMINATING.load(Relaxed) {
                Err(Failure::new("stopped early by SIGTERM"))
            } else {
                Ok(())
            }
        };
        let outcome = status::in_item(item, || {
            journal::cover_threads(true);
            comm::IS_FINALISED.store(false, Relaxed);
            let mut log = Log::default();
            let outcome = if status::rank() == 0 { run() } else { log.capture(run) };
            // Peers that can need nothing more of this rank are only slow.
            let is_over = puppets.is_empty() || comm::IS_FINALISED.load(Relaxed);
            let is_patient = is_over
                && matches!(self.task.role, Role::Ensemble { talks: false, .. })
                && KEEP_GOING.load(Relaxed);
            agree(outcome, &log, is_patient)
        });
        if outcome.is_err() {
            puppets.iter().for_each(|puppet| drop(puppet.renew()));
        }
        journal::cover_threads(false);
        crate::job::flush_steps();
        match outcome {
            Err(failure) if !KEEP_GOING.load(Relaxed) => {
                Err(failure.within(format_args!("item {item} of the ensemble")))
            }
            outcome => outcome,
        }
    }
}

/// Collective over an item's ranks, when each has ended it.
fn agree(outcome: Outcome, log: &Log, is_patient: bool) -> Outcome {
    if status::size() == 1 {
        return outcome;
    }
    let has_news = outcome.is_err() || !log.text.is_empty();
    let give_up = |failure: &Failure| {
        let failure = failure.clone().noting("the item's other ranks are waiting for this one");
        journal::mark_running(format_args!("{failure}"));
        fatal::report(&failure);
        fatal::abort(1)
    };
    if !comm::meet(
        has_news,
        outcome.as_ref().err().filter(|_| !is_patient).map(|failure| move || give_up(failure)),
    ) {
        return Ok(());
    }
    let mut writer = Writer::default();
    writer.put_bytes(&log.text);
    writer.put(&outcome);
    let bytes = gather(&writer.bytes);
    let (mut reader, mut first) = (Reader::new(&bytes, None), Ok(()));
    for rank in 0..status::size() {
        log::write(reader.take_bytes());
        let theirs: Outcome = reader.take();
        first =
            first.and(theirs.map_err(|failure| failure.within(format_args!("on its rank {rank}"))));
    }
    first
}
