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
use std::ffi::c_int;
use std::sync::Mutex;

const LENGTH: usize = 16;

static QUEUE: Mutex<VecDeque<Handle>> = Mutex::new(VecDeque::new());

/// Frees `communicator` later. Its program gets no callbacks for that.
pub(crate) fn enqueue(communicator: Handle) {
    let mut queue = lock(&QUEUE);
    queue.push_back(communicator);
    let oldest = if queue.len() > LENGTH { queue.pop_front() } else { None };
    drop(queue);
    if let Some(oldest) = oldest {
        free(oldest);
    }
}

pub(crate) fn holds(communicator: Handle) -> bool {
    lock(&QUEUE).contains(&communicator)
}

pub(super) fn free_all() {
    let all = std::mem::take(&mut *lock(&QUEUE));
    all.into_iter().for_each(free);
}

/// Whether a program with the thread level `level` would, alone, get an error for freeing
/// `communicator`. From MPI 4.1 on, MPICH reports a message that nobody has received there, but not
/// under `MPI_THREAD_MULTIPLE`.
pub(crate) fn is_error_to_free(communicator: Handle, level: c_int) -> bool {
    mpi::environment::version() >= (4, 1)
        && level != constant!(RSMPI_THREAD_MULTIPLE)
        && probe_any(communicator).is_some()
}

/// Discards the messages that have arrived, unless a request that is left may still receive them.
pub(crate) fn discard_messages(communicator: Handle) {
    if requests::are_on(communicator) {
        return;
    }
    // A probe that finds nothing may be what moves the next message in.
    let probe = || probe_any(communicator);
    while let Some(message) = probe().or_else(probe) {
        library::take(communicator.raw(), &message);
    }
}

fn probe_any(communicator: Handle) -> Option<ffi::MPI_Status> {
    library::probe(communicator.raw(), constant!(RSMPI_ANY_SOURCE), constant!(RSMPI_ANY_TAG))
}

fn free(communicator: Handle) {
    discard_messages(communicator);
    // A profiler that saw the communicator made must see it freed, so this is not the `PMPI_` call.
    // SAFETY: the communicator is live, and its program uses it no more.
    attributes::without_callbacks(|| unsafe { ffi::MPI_Comm_free(&mut communicator.raw()) });
}
