//! An installed program as one job on several ranks.
//!
//! Its own MPI's launcher starts a placeholder for each rank, as for a member, and each rank starts
//! one process of the program. A program with no MPI runs once, and one with a `launcher` runs
//! through that. Both start on rank 0, while the other ranks sleep.

use super::rank_process::RankProcess;
use crate::comm::collective::broadcast_array;
use crate::comm::library::Handle;
use crate::comm::meeting;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::farm::isolated::multi_rank::{self, Limits};
use crate::host::gpus::Gpus;
use crate::launcher::linkage::{Linkage, Mpi};
use crate::launcher::nested::{self, Launcher};
use crate::launcher::witness;
use crate::ops::command::{self, Exit, Invocation};
use crate::ops::start::Start;
use crate::system::words;
use std::ffi::OsStr;
use std::path::Path;
use std::sync::Once;
use std::time::{Duration, Instant};

/// How long the other processes have to end by themselves, once one has failed.
const PATIENCE: Duration = Duration::from_secs(1);

pub(super) fn run(start: &Start, ok_codes: &[i32], is_trusted: bool) -> Outcome<Exit> {
    if !meeting::is_together() {
        bail!(
            "it is one job of all {} ranks, so no condition around it may depend on `rank`",
            status::size()
        );
    }
    meeting::meet_at(meeting::Place::Executable)?;
    let encoded = start.encoded();
    let first = broadcast_array(&encoded);
    if meeting::all_gather(&(first != encoded)).contains(&true) {
        bail!(
            "it is one job, but its ranks have different values for it; `broadcast` gives all of them rank 0's"
        );
    }
    let cores = meeting::cores_on_host();
    let gpus = Gpus::for_program(start, true)?;
    let invocation = Invocation { cores: &cores, ..Invocation::new(start, &gpus.variables) };
    if !start.launcher.is_empty() {
        return through_launcher(start, invocation, ok_codes, is_trusted);
    }
    let mut linkage = Linkage::default();
    let launcher = meeting::once(&[], || {
        linkage = command::linkage(start)?;
        let ours = if Handle::ARE_INTEGERS { Mpi::Mpich } else { Mpi::OpenMpi };
        let library = linkage.library.as_deref();
        linkage.mpi.map(|mpi| Launcher::of(mpi, library, mpi == ours)).transpose()
    })?;
    let Some(launcher) = launcher else {
        return meeting::once(&[], || {
            warn_of_idle_ranks(start);
            command::executable(start, &invocation, ok_codes)
        });
    };
    let is_trusted = is_trusted || meeting::all_gather(&linkage.has_launcher_library)[0];
    let run = || as_job(start, &invocation, &launcher, ok_codes, is_trusted);
    // Rank 0 looks after the files. The others start once those are in place, or share its failure.
    meeting::agree(match status::rank() {
        0 => command::with_files(start, ok_codes, || meeting::agree(Ok(())).and_then(|()| run())),
        _ => meeting::agree(Ok(())).map(|()| run())?,
    })
}

/// Collective over the team, whose ranks all get the same outcome.
fn as_job(
    start: &Start,
    invocation: &Invocation,
    launcher: &Launcher,
    ok_codes: &[i32],
    is_trusted: bool,
) -> Outcome<Exit> {
    let limit = start.time_limit()?;
    let deadline = limit.map(|limit| Instant::now() + limit);
    let is_late = || deadline.is_some_and(|deadline| deadline <= Instant::now());
    let limits = Limits {
        patience: PATIENCE,
        cancellation: &|| is_late().then(|| format!("it {}", command::late(limit))),
    };
    let exit = status::while_waiting(["for its executable", ""], || {
        multi_rank::run(launcher, limits, &|handoff, rank| {
            RankProcess::start(start, invocation, handoff, rank, ok_codes, is_trusted)
        })
    });
    let cause = exit.cause.unwrap_or_default();
    Ok(Exit { code: exit.code, cause, tail: exit.tail })
}

fn through_launcher(
    start: &Start,
    mut invocation: Invocation,
    ok_codes: &[i32],
    is_trusted: bool,
) -> Outcome<Exit> {
    let hosts = multi_rank::Placement::find(nested::launcher()).hosts;
    if hosts.len() > 1 && start.gpus.is_some() {
        bail!(
            "a `launcher` cannot pass `gpus` on to several hosts; ask the launcher itself for them"
        );
    }
    meeting::once(&[], || {
        let mut launcher = start.launcher_on(&nested::slots(&hosts));
        let name = words::each(&launcher).next().unwrap_or_default();
        if Path::new(name).file_name() == Some(OsStr::new("srun")) {
            let at = name.len() + 1;
            launcher.splice(at..at, nested::srun_placement(&hosts));
            invocation.variables = nested::without_allocation(&invocation.variables, true);
        }
        if !is_trusted {
            // The program may exist only in a container that the launcher enters.
            let has_library = command::linkage(start).is_ok_and(|found| found.has_launcher_library);
            launcher.extend(witness::wrapper(nested::executable(), has_library));
        }
        command::executable(start, &Invocation { launcher, ..invocation }, ok_codes)
    })
}

fn warn_of_idle_ranks(start: &Start) {
    static ONCE: Once = Once::new();
    let name = start.program().display();
    ONCE.call_once(|| {
        status::warn(format_args!(
            "`{name}` is not linked with MPI, so it runs as one process for all {} ranks; a script that uses MPI needs a `launcher`",
            status::size()
        ))
    });
}
