//! A fan whose items each have ranks of their own, and fresh puppets.

use super::capture::{Capture, CaptureMode};
use super::member::{Widths, with_job_hidden};
use super::task_run::TaskRun;
use super::{Isolation, Members, Task};
use crate::comm;
use crate::comm::collective::{broadcast_array, gather};
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::exec::batch_queue::{BatchQueue, count};
use crate::exec::each::deferring;
use crate::exec::elements::Elements;
use crate::exec::estimate::CostEstimate;
use crate::exec::var::{Reduced, Var};
use crate::host::puppet::shared_names;
use crate::ops::step::Depth;
use crate::value::{Encode, Reader, Writer};
use std::ops::Range;

/// Runs an ensemble. `widths` has each item's number of ranks, or one number for all. Every rank of
/// the group or item calls this, and only rank 0's arguments count.
///
/// # Safety
/// `captures` are those that `task` was generated for, and outlive the call. Nothing else runs on
/// this rank.
pub unsafe fn ensemble(
    task: &'static Task,
    depth: Depth,
    range: Range<i64>,
    widths: &[i64],
    reduced: &[&dyn Reduced],
    captures: &[Capture],
) -> Outcome {
    let Members { puppets, names, isolation, .. } = task.members();
    let stays = matches!(isolation, Isolation::Stays);
    if stays && status::rank() == 0 && crate::journal::is_open() && !depth.is_in_item {
        static ONCE: std::sync::Once = std::sync::Once::new();
        ONCE.call_once(|| {
            status::warn(format_args!(
                "the journal does not record an ensemble that shares state with a step outside it"
            ))
        });
    }
    // The journal does not record such an ensemble, since it cannot tell whether that state has
    // changed.
    let depth = Depth { is_in_item: depth.is_in_item || stays, ..depth };
    for puppet in *puppets {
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
        crate::comm::activity::collective(c"an ensemble", || ranks.barrier());
    }
    let mut saved_names = Writer::default();
    shared_names().put_values(names, &mut saved_names);
    let captures = [captures, &[Capture::items(&saved_names.bytes, CaptureMode::Whole)]].concat();
    let items = count(&range);
    let lead = |task_run: &TaskRun| {
        let widths = Widths { first: range.start, widths, row_ids: task_run.row_ids() };
        deferring(reduced, |targets| {
            #[cfg(feature = "mpi")]
            if !stays && let Some(ranks) = super::remote::ranks_for_ensemble(task) {
                return task_run.lead_ensemble(ranks, range, widths, targets);
            }
            let is_allowed =
                task.cost.get(super::placement::here()).is_none_or(|time| time.is_finite());
            widths.check(range.clone(), is_allowed.into(), 1)?;
            let member = |item| comm::with_self_as_world(|| task_run.member(item, &|| false));
            let items = |mut range: Range<i64>| {
                range.try_for_each(|item| task_run.item(item, 1, || member(item)))
            };
            with_job_hidden(|| {
                BatchQueue::new(range, targets, &items, 1).run(&CostEstimate::new(true, false))
            })
        })
    };
    #[cfg(feature = "mpi")]
    if status::rank() > 0 {
        if !stays {
            super::remote::follow_ensemble(task);
        }
        return broadcast_value(&Ok(()));
    }
    let outcome = TaskRun::with(task, depth, &captures, items, lead);
    if status::size() == 1 { outcome } else { broadcast_value(&outcome) }
}

/// Broadcasts rank 0's value to every rank.
fn broadcast_value<T: Encode>(value: &T) -> T {
    let mut writer = Writer::default();
    writer.put(value);
    Reader::new(&broadcast_array(&writer.bytes), None).take()
}

/// Has rank 0 `read` an ensemble's items, of which the other ranks need none. All of them get its failure.
pub fn on_first_rank<T: Default>(read: impl FnOnce() -> Outcome<T>) -> Outcome<T> {
    let outcome = if status::rank() == 0 { read() } else { Ok(T::default()) };
    if status::size() > 1 {
        broadcast_value(&outcome.as_ref().map(drop).map_err(Clone::clone))?;
    }
    outcome
}

/// Gives every rank the value that rank 0 has reduced, after an ensemble.
pub fn share_value<T: Encode>(variable: &Var<T>) {
    if status::size() > 1 {
        variable.set(broadcast_value(variable.get()));
    }
}

/// Gives every rank the elements that rank 0 has, after an ensemble.
pub fn share_items<A>(name: &str, array: &Var<A>) -> Outcome
where
    A: Elements<Item: Encode>,
{
    if status::size() == 1 {
        return Ok(());
    }
    let lengths = gather(&[array.length()]);
    if let Some(other) = lengths.iter().position(|length| *length != lengths[0]) {
        let ours = lengths[0];
        let theirs = lengths[other];
        bail!(
            "the ensemble writes `{name}`, which has {ours} elements on rank 0 but {theirs} on rank {other}"
        );
    }
    let mut writer = Writer::default();
    if status::rank() == 0 {
        Encode::put_all(array.items(), &mut writer);
    }
    let bytes = broadcast_array(&writer.bytes);
    let items = <A::Item as Encode>::take_all(lengths[0] as usize, &mut Reader::new(&bytes, None));
    array.items_mut().iter_mut().zip(items).for_each(|(own, item)| *own = item);
    Ok(())
}
