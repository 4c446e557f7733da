//! The `main` of a member: the process that runs one rank of an ensemble's isolated item.

use super::options::{self, Command};
use super::statements::{on_large_stack, prepare};
use super::workflow::Workflow;
use crate::diagnostics::status::{self, IDENTITY, Identity};
use crate::farm::isolated::{RankContext, run_assignment};
use crate::farm::placement;
use crate::process::{Forked, parent};
use crate::value::Reader;
use crate::{comm, exec, fatal, output, trace};
use std::os::fd::IntoRawFd;
use std::sync::atomic::Ordering::Relaxed;

pub(super) fn main(workflow: &'static Workflow, forked: Forked) -> ! {
    parent::connect(forked.channel);
    fatal::RECORD_CAUSE.get_or_init(|| parent::tell_cause);
    let assignment = &mut Reader::new(&forked.order, None);
    let RankContext { task, width, has_arrays, group, rank, level, threads, started, trace } =
        RankContext::take(assignment);
    let Ok(Command::Run(options)) = options::parse(workflow, lexopt::Parser::from_env()) else {
        unreachable!("the rank has run with the same command line")
    };
    let task = workflow.tasks[task];
    let group = group.leak();
    IDENTITY.get_or_init(|| Identity { workflow: workflow.name, file: workflow.file, group, rank });
    status::LEVEL.store(level, Relaxed);
    status::resume_from(started);

    let mut extras = forked.extras.into_iter();
    let arrays = has_arrays.then(|| extras.next()).flatten();
    if let Some(socket) = extras.next() {
        // SAFETY: the process was just forked and has one thread, so nothing reads the environment.
        unsafe { std::env::set_var("PMI_FD", socket.into_raw_fd().to_string()) };
    }
    if width > 1 || task.members().uses_mpi {
        start_mpi(workflow, width);
    }
    placement::locate(workflow.machines, |here| vec![here]);
    if let Some(Err(error)) = trace.map(|part| trace::join(part, workflow.nodes)) {
        status::warn(format_args!("this item is not in the trace: {error}"));
    }
    output::buffer_by_line();
    exec::pool::configure(threads, 0);
    prepare(workflow, options);

    let has_succeeded = on_large_stack(|| Ok(run_assignment(task, assignment, arrays)))
        .unwrap_or_else(|failure| fatal::die(format_args!("{failure}")));
    if !output::flush() {
        fatal::die(format_args!("cannot write to standard output"));
    }
    fatal::IS_EXITING.store(true, Relaxed);
    trace::finish();
    // A program that has failed may have left operations pending, on which `MPI_Finalize` would
    // hang.
    if has_succeeded {
        comm::finish();
    }
    // SAFETY: the item has ended, so no puppet is member. `exit` runs the handlers in which
    // libraries and Python close their files.
    unsafe { libc::exit(0) }
}

fn start_mpi(workflow: &Workflow, width: usize) {
    if comm::has_started() {
        fatal::die(format_args!(
            "MPI was started before the workflow, so a new process cannot start it; leave that to the workflow, or set `isolate = false` on the fan"
        ));
    }
    let (_, size) = comm::start(workflow.wants_mpi_threads());
    if size != width {
        fatal::die(format_args!("its launcher has made a job of {size} ranks, and not of {width}"));
    }
    comm::split(vec![comm::GroupRanks::new("", 0..size)]);
}
