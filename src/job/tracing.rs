//! Opens the trace on every rank, or on none.

use super::workflow::Workflow;
use crate::comm;
use crate::farm::placement;
use crate::trace::{self, TraceFile};
use std::io;
use std::path::Path;

/// Opens the trace for this `rank`, which is in `group`. Collective over the job.
pub(super) fn open(
    workflow: &Workflow,
    path: &Path,
    [rank, size]: [usize; 2],
    group: &str,
) -> Result<(), String> {
    let machine = workflow.machines.get(placement::here()).map_or("", |machine| machine.name);
    agree_on_success(if rank == 0 { trace::create(path, size, workflow.graph) } else { Ok(()) })
        .and_then(|()| {
            agree_on_success(TraceFile::open(path, size > 1 || workflow.has_ensembles()))
        })
        .and_then(|file| {
            trace::start(
                file,
                workflow.nodes,
                [rank, size],
                [group, &crate::system::host::name(), machine],
            )
        })
        .map_err(|cause| format!("cannot write the trace {}: {cause}", path.display()))
}

/// Returns `result` if every rank has succeeded, and otherwise an error. Collective over the job.
fn agree_on_success<T>(result: io::Result<T>) -> io::Result<T> {
    let failed = comm::gather_from_job(result.is_err().into()).into_iter().position(|has| has != 0);
    let theirs = |rank| {
        io::Error::other(format!("rank {rank} cannot open it; all ranks need to share its folder"))
    };
    result.and_then(|value| failed.map_or(Ok(value), |rank| Err(theirs(rank))))
}
