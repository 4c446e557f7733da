//! Communicators that programs have made and no longer use.
//!
//! MPI gives the context of a freed communicator to the next that is made, which may then get the
//! messages that nobody received on the old one. So a communicator is freed only after several
//! more, when those messages have long arrived and can be discarded.

use super::{attributes, requests};
use crate::comm::library::{self, Handle, constant};
use crate::system::sync::lock;
use mpi::ffi;
use std::collections::VecDeque;
use std::sync::Mutex;

const LENGTH: usize = 16;

static QUEUE: Mutex<VecDeque<Handle>> = Mutex::new(VecDeque::new());

/// Frees `communicator` later. Its program gets no callbacks for that.
pub(crate) fn admit(communicator: Handle) {
    let mut queue = lock(&QUEUE);
    queue.push_back(communicator);
    let oldest = if queue.len() > LENGTH { queue.pop_front() } else { None };
    drop(queue);
    oldest.into_iter().for_each(free);
}

pub(crate) fn holds(communicator: Handle) -> bool {
    lock(&QUEUE).contains(&communicator)
}

pub(super) fn empty() {
    let all = std::mem::take(&mut *lock(&QUEUE));
    all.into_iter().for_each(free);
}

/// Whether freeing `communicator` makes MPI report a message that nobody has received, as MPICH
/// does since it has had MPI 4.1. The context is then not used again.
pub(crate) fn will_be_reported(communicator: Handle) -> bool {
    let probe = || {
        library::probe(communicator.raw(), constant!(RSMPI_ANY_SOURCE), constant!(RSMPI_ANY_TAG))
    };
    library::unwrapped(|| {
        mpi::environment::version() >= (4, 1)
            && mpi::environment::threading_support() != mpi::Threading::Multiple
            && probe().is_some()
    })
}

/// Discards the messages that have arrived, unless a request that is left may still receive them.
pub(crate) fn discard_messages(communicator: Handle) {
    if requests::are_on(communicator) {
        return;
    }
    let (source, tag) = (constant!(RSMPI_ANY_SOURCE), constant!(RSMPI_ANY_TAG));
    // A probe that finds nothing may be what moves the next message in.
    let probe = || library::probe(communicator.raw(), source, tag);
    while let Some(message) = probe().or_else(probe) {
        library::take(communicator.raw(), &message);
    }
}

fn free(communicator: Handle) {
    discard_messages(communicator);
    // SAFETY: its program has given it up. A profiler that saw it made must see it freed, so this is no `PMPI_`.
    attributes::muted(|| unsafe { ffi::MPI_Comm_free(&mut communicator.raw()) });
}
