//! An executable from start to end: options, groups, the workflow's body, and the exit code.

mod layout;
mod member;
mod options;
mod statements;
pub(crate) mod times;
mod tracing;
pub(crate) mod workflow;

use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status::{self, IDENTITY, Identity, TERMINATING};
use crate::farm::{self, placement};
use crate::host::control;
use crate::process::zygote;
use crate::{comm, exec, fatal, journal, launcher, ops, ordered_output, output, progress, trace};
use options::{Command, Options};
use statements::{end_with, on_large_stack, prepare};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use workflow::{Group, Workflow};

const USAGE_ERROR: u8 = 2;

/// Runs `workflow` as the command line says.
pub fn main(workflow: &'static Workflow) -> ExitCode {
    status::launched();
    #[cfg(feature = "mpi")]
    if workflow.has_children() {
        launcher::nested::identify();
    }
    if workflow.has_children() {
        zygote::start(launcher::socket(), &|forked| member::main(workflow, forked));
    }
    launcher::record();
    let (rank, size) = comm::start(workflow.wants_mpi_threads());
    let code = match choose_action(workflow, rank, size) {
        Ok(Action::Run(options, spans)) => run(workflow, options, spans, (rank, size)),
        Ok(Action::Show(text)) => {
            if rank == 0 {
                ordered_output::write(text.as_bytes());
            }
            0
        }
        Err(message) => {
            if rank == 0 && (size > 1 || launcher::reports_separate_jobs()) {
                eprintln!("{}: error: {message}", workflow.name);
            } else if size == 1 {
                // The launcher ends every process at the first exit, so this one waits for the
                // message.
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            USAGE_ERROR
        }
    };
    fatal::IS_EXITING.store(true, Relaxed);
    output::flush();
    zygote::finish();
    trace::finish();
    comm::finish();
    ExitCode::from(code)
}

/// What the executable does, once its command line has been checked.
enum Action {
    Run(Options, Vec<comm::GroupRanks>),
    Show(String),
}

fn choose_action(workflow: &'static Workflow, rank: usize, size: usize) -> Result<Action, String> {
    if size == 1
        && let Some((launcher, count)) = launcher::started_several()
    {
        let start =
            format!("{launcher} started {count} processes, which would be {count} separate jobs");
        return Err(match comm::LIBRARY {
            Some(name) => format!(
                "{start}: this executable has {}. Start it with that MPI's own mpiexec",
                name()
            ),
            None => {
                format!("{start}: this executable was built without MPI. Start it with no launcher")
            }
        });
    }
    #[cfg(feature = "mpi")]
    if size > 1 && workflow.spreads && !comm::has_threads() {
        return Err(
            "handing out work needs MPI_THREAD_MULTIPLE, which this MPI was built without".into()
        );
    }
    placement::survey(workflow.machines);
    Ok(match options::parse(workflow, lexopt::Parser::from_env())? {
        Command::Help => Action::Show(options::help(workflow)),
        Command::Explain => {
            Action::Show(workflow.schedule.to_owned() + &placement::describe(workflow.costs))
        }
        Command::Run(options) => {
            let spans = layout::assign(workflow.groups, &options.sizes, size, comm::nodes)?;
            placement::check(workflow.costs, &spans)?;
            if let Some(folder) = &options.journal {
                let owner =
                    journal::JournalOwner { name: workflow.name, callables: workflow.callables };
                journal::open(
                    owner,
                    folder,
                    options.resume,
                    group_and_rank(&spans, rank),
                    rank == 0,
                )?;
            }
            if let Some(path) = &options.trace {
                tracing::open(workflow, path, [rank, size], group_and_rank(&spans, rank).0)?;
            }
            Action::Run(options, spans)
        }
    })
}

/// Gives the group of a rank of the job, and its rank within that group. Under `run` the group has
/// no name and the rank is unchanged.
fn group_and_rank(spans: &[comm::GroupRanks], rank: usize) -> (&'static str, usize) {
    comm::GroupRanks::locate(spans, rank).map_or(("", rank), |(group, rank)| (group.name, rank))
}

fn run(
    workflow: &'static Workflow,
    options: Options,
    spans: Vec<comm::GroupRanks>,
    (rank, size): (usize, usize),
) -> u8 {
    let (name, rank_in_group) = group_and_rank(&spans, rank);
    // Under `run`, the ranks after the first only take work.
    let group =
        workflow.groups.iter().find(|group| group.name == name && (!name.is_empty() || rank == 0));
    let worker_ranks = if name.is_empty() && rank == 0 && workflow.spreads { size - 1 } else { 0 };
    IDENTITY.get_or_init(|| Identity {
        workflow: workflow.name,
        file: workflow.file,
        group: name,
        rank: rank_in_group,
    });
    let logs_fully = rank == 0 || options.verbose;
    status::LEVEL.store(
        if logs_fully { options.level } else { options.level.max(status::WARNING) },
        Relaxed,
    );
    output::buffer_by_line();
    if rank == 0 {
        progress::start(workflow.nodes);
    }
    if options.show_sizes && rank == 0 {
        ordered_output::print(format_args!("{}", layout::describe(&spans)));
    }

    if size > 1 {
        launcher::on_hang_up(fatal::end_orphan);
    }
    #[cfg(feature = "mpi")]
    if workflow.puppets.iter().any(|puppet| puppet.uses_partitions()) {
        comm::partitioned::set_up(rank);
    }
    comm::split(spans);
    #[cfg(feature = "mpi")]
    {
        crate::stall::start();
        crate::transfer::start(workflow.channels, name);
    }
    let cores = || std::thread::available_parallelism().map_or(1, usize::from);
    let share = || if workflow.is_parallel { comm::share_of_cores(cores()).max(1) } else { 1 };
    match options.sequential {
        true => exec::pool::configure(1, 0),
        false => {
            let has_calls =
                workflow.tasks.iter().any(|task| matches!(task.kind, farm::TaskKind::Call));
            exec::pool::configure(
                options.threads.unwrap_or_else(share),
                if has_calls { worker_ranks } else { 0 },
            )
        }
    }
    farm::items::NEEDS_SLOW_PATH.store(worker_ranks > 0 || journal::is_open(), Relaxed);
    #[cfg(feature = "mpi")]
    if worker_ranks > 0 {
        farm::remote::open_rank_pool(size, workflow.machines.len(), options.sequential);
    }
    let Options { show_times, every_iteration, verbose, .. } = options;
    prepare(workflow, options);

    if let Some(group) = group.filter(|_| show_times) {
        times::start(group, every_iteration, verbose);
    }
    status::info(format_args!("started, with {} threads", exec::pool::threads()));
    if let Err(failure) = on_large_stack(|| run_rank(workflow, group)) {
        end_with(&failure);
    }
    if let Err(failure) = ops::record::close().and(journal::close()) {
        end_with(&failure);
    }
    #[cfg(feature = "mpi")]
    if workflow.spreads {
        let [[sent, bytes_out], [received, bytes_in]] = comm::packet::traffic();
        status::info(format_args!(
            "for its work it sent {sent} messages with {bytes_out} bytes, and received {received} with {bytes_in}"
        ));
    }
    status::info(format_args!("done"));
    if TERMINATING.load(Relaxed) {
        if rank_in_group == 0 {
            status::say(format_args!("error: stopped early by SIGTERM{}", status::LocationSuffix));
        }
        return status::TERMINATED as u8;
    }
    0
}

fn run_rank(workflow: &Workflow, group: Option<&Group>) -> Outcome {
    match group {
        Some(group) => run_group(workflow, group)?,
        #[cfg(feature = "mpi")]
        None if workflow.spreads => farm::remote::serve(workflow.tasks),
        None => {}
    }
    ops::step::flush();
    if output::flush() { Ok(()) } else { Err(Failure::new("cannot write to standard output")) }
}

#[cfg_attr(not(feature = "mpi"), expect(unused_variables))]
fn run_group(workflow: &Workflow, group: &Group) -> Outcome {
    group.puppets.iter().for_each(|puppet| puppet.prepare_mpi(false));
    (group.body)()?;
    control::stop_all(group.puppets, &[])?;
    group.puppets.iter().try_for_each(|puppet| puppet.shut_down())?;
    times::report();
    #[cfg(feature = "mpi")]
    {
        crate::stall::leave();
        crate::transfer::finish(workflow.channels, group.name);
        crate::stall::finish();
        crate::transfer::stop();
        farm::remote::release_workers();
    }
    Ok(())
}
