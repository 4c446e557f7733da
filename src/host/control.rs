//! Loops that a puppet controls, and their stop pass.

use super::puppet::{Puppet, shared_names};
use crate::comm::Combine;
use crate::comm::collective::allreduce;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::store::Slot;
use crate::system::sync::lock;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Mutex;

/// Hashes of the names of the arrays whose memory is gone on some rank of the group.
static LOST: Mutex<Vec<u64>> = Mutex::new(Vec::new());

impl Puppet {
    /// `stop(puppet)`.
    pub fn signal_stop(&self) {
        self.asked_to_stop.set(true);
    }

    /// If the loop is `stopping`, lets the puppet see that until the loop has ended.
    #[inline(always)]
    pub fn join_stop_pass(&self, stopping: bool) {
        if stopping {
            self.in_stop_pass.set(true);
        }
    }

    /// Whether the resume that has just happened ends the loop that this puppet controls.
    #[inline(always)]
    pub fn ends_loop(&self) -> bool {
        !self.is_suspended() || self.is_cut_short()
    }

    /// Before a loop that this puppet controls, ends any run of it that an earlier loop has
    /// stopped.
    pub fn begin_loop(&'static self) -> Outcome {
        if self.is_suspended() && self.asked_to_stop.get() {
            self.stop_now()?;
            end_loop(self, &[]);
        }
        Ok(())
    }

    /// Ends a loop that this puppet controls, after a `break`. Its puppets stay suspended, and go on
    /// when they are next resumed. If the ranks `must_agree`, others may be waiting in their stop pass.
    pub fn leave_loop(&self, must_agree: bool) -> Outcome {
        if must_agree {
            agree_on_lost_arrays()?;
        }
        lock(&LOST).clear();
        Ok(())
    }
}

/// Clears the stop flags after a loop, so that its puppets may be used again.
pub fn end_loop(controller: &Puppet, others: &[&Puppet]) {
    controller.asked_to_stop.set(controller.is_suspended());
    others.iter().chain([&controller]).for_each(|puppet| puppet.in_stop_pass.set(false));
    lock(&LOST).clear();
}

/// Makes an array whose memory is gone on one rank count as gone on all, so that a puppet which
/// loads it ends on all of them. Collective over the group, at the start of a stop pass.
pub fn agree_on_lost_arrays() -> Outcome {
    if status::size() == 1 {
        return Ok(());
    }
    #[cfg(feature = "mpi")]
    crate::stall::meet();
    let is_lost = |slot: &&Slot| slot.value().is_lost();
    let ours: Vec<_> =
        shared_names().iter().filter(is_lost).map(|slot| hash(slot.name())).collect();
    let mut lost = lock(&LOST);
    loop {
        let next = ours.iter().copied().filter(|hash| Some(hash) > lost.last()).min();
        match allreduce(Combine::Min, next.unwrap_or(u64::MAX))? {
            u64::MAX => return Ok(()),
            hash => lost.push(hash),
        }
    }
}

pub(super) fn is_lost_elsewhere(name: &str) -> bool {
    lock(&LOST).contains(&hash(name))
}

fn hash(name: &str) -> u64 {
    let mut hasher = DefaultHasher::new();
    name.hash(&mut hasher);
    hasher.finish()
}

/// Stops the puppets at the end of a group or an item. Each suspended puppet is resumed once, in
/// reverse alphabetical order. One that was `called_once` must then end by itself, unless the
/// workflow has stopped it.
pub(crate) fn stop_all(puppets: &[&'static Puppet], called_once: &[&Puppet]) -> Outcome {
    let mut puppets = puppets.to_vec();
    puppets.sort_by_key(|puppet| std::cmp::Reverse(puppet.name()));
    for puppet in puppets {
        let must_finish = called_once.iter().any(|once| std::ptr::eq(*once, puppet));
        if puppet.stop_now()? && must_finish && !puppet.asked_to_stop.get() {
            let name = puppet.name();
            bail!(
                "puppet `{name}` is called once and has only yielded, so it is cut off at its first step. \
                 To run it to its end, call it under `while {name}:`; to end it there, add `stop({name})`"
            );
        }
    }
    Ok(())
}
