//! Outside programs on the ranks of a group or an item: commands, and puppets that are an `executable`.

#[cfg(feature = "mpi")]
mod job;
#[cfg(feature = "mpi")]
mod rank_process;

use crate::comm::meeting;
use crate::diagnostics::failure::Outcome;
use crate::diagnostics::status;
use crate::host::gpus::Gpus;
use crate::launcher::{self, linkage::Mpi};
use crate::ops::command::{self, Exit, Invocation};
use crate::ops::start::Start;
use std::sync::Once;

/// Runs a command, and returns what it has printed if the step `returns` that. The ranks of an item
/// that come to it with the same command line run it once, on the cores of all.
pub fn command(start: &Start) -> Outcome<String> {
    let run = |cores: &[u8]| {
        let gpus = Gpus::for_program(start, false)?;
        command::step(start, &Invocation { cores, ..Invocation::new(start, &gpus.variables) })
    };
    if !status::is_in_item() || !meeting::is_together() {
        return run(&[]);
    }
    meeting::meet_at(meeting::Place::Command)?;
    let cores = meeting::cores_on_host();
    meeting::once(&start.encoded(), || {
        warn_of_lone_rank(start);
        run(&cores)
    })
}

/// Warns, once, if a command is an MPI program that an item of several ranks starts by itself.
fn warn_of_lone_rank(start: &Start) {
    static ONCE: Once = Once::new();
    if status::size() > 1
        && start.launcher.is_empty()
        && command::linkage(start).is_ok_and(|linkage| linkage.library.is_some())
    {
        ONCE.call_once(|| {
            status::warn(format_args!(
                "`{}` is linked with MPI, but a command runs as one process; to run it on all {} ranks, make it a puppet with `executable`",
                start.program().display(),
                status::size()
            ))
        });
    }
}

/// Runs an installed program as one job. Collective over the team.
/// `is_trusted` skips the check that its processes have joined.
#[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
pub fn executable(start: &Start, ok_codes: &[i32], is_trusted: bool) -> Outcome<Exit> {
    #[cfg(feature = "mpi")]
    if status::size() > 1 {
        return job::run(start, ok_codes, is_trusted);
    }
    let gpus = Gpus::for_program(start, false)?;
    let is_open_mpi =
        start.launcher.is_empty() && command::linkage(start)?.mpi == Some(Mpi::OpenMpi);
    let alone = if is_open_mpi { launcher::OPEN_MPI_ALONE } else { &[] };
    command::executable(
        start,
        &Invocation::new(start, &[alone, &gpus.variables].concat()),
        ok_codes,
    )
}
