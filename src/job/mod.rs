//! An executable from start to end: options, groups, the workflow's body, and the exit code.

mod layout;
mod options;
pub(crate) mod params;
pub(crate) mod times;
pub(crate) mod workflow;

use crate::failure::{Failure, Outcome};
use crate::host::puppet::{SHARED_NAMES, TIMED};
use crate::host::{control, fatal};
use crate::stack::{self, GuardedStack};
use crate::status::{self, PLACE, Place, TERMINATING};
use crate::store::Names;
use crate::{comm, exec, launcher, log, ops};
use options::{Options, Request};
use std::process::ExitCode;
use std::sync::atomic::Ordering::Relaxed;
use workflow::{Group, Workflow};

const USAGE: u8 = 2;

/// Runs `workflow` as the command line says.
pub fn main(workflow: &'static Workflow) -> ExitCode {
    status::started();
    let every_thread_calls = workflow.puppets.iter().any(|puppet| puppet.wants_mpi_threads());
    let (rank, size) = comm::start(every_thread_calls);
    let code = match plan(workflow, size) {
        Ok(Plan::Run(options, spans)) => run(workflow, options, spans, rank),
        Ok(Plan::Show(text)) => {
            if rank == 0 {
                log::write(text.as_bytes());
            }
            0
        }
        Err(message) => {
            if rank == 0 && (size > 1 || launcher::is_first()) {
                eprintln!("{}: error: {message}", workflow.name);
            } else if size == 1 {
                // The launcher ends all at the first exit, and the first must have spoken by then.
                std::thread::sleep(std::time::Duration::from_millis(500));
            }
            USAGE
        }
    };
    fatal::LEAVING.store(true, Relaxed);
    log::flush();
    comm::finish();
    ExitCode::from(code)
}

enum Plan {
    Run(Options, Vec<comm::Span>),
    Show(String),
}

fn plan(workflow: &'static Workflow, size: usize) -> Result<Plan, String> {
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
    Ok(match options::parse(workflow, lexopt::Parser::from_env())? {
        Request::Help => Plan::Show(options::help(workflow)),
        Request::Explain => Plan::Show(workflow.schedule.into()),
        Request::Run(options) => {
            let spans = layout::assign(workflow.groups, &options.sizes, size)?;
            Plan::Run(options, spans)
        }
    })
}

fn run(workflow: &'static Workflow, options: Options, spans: Vec<comm::Span>, rank: usize) -> u8 {
    let own = spans.iter().find(|span| span.ranks.contains(&rank));
    let group = own.and_then(|span| workflow.groups.iter().find(|group| group.name == span.name));
    let ranks = own.map_or(rank..rank + 1, |span| span.ranks.clone());
    PLACE.get_or_init(|| Place {
        workflow: workflow.name,
        file: workflow.file,
        group: group.map_or("", |group| group.name),
        rank: rank - ranks.start,
        size: ranks.len(),
    });
    let is_heard = rank == 0 || options.verbose;
    status::LEVEL
        .store(if is_heard { options.level } else { options.level.max(status::WARNING) }, Relaxed);
    log::buffer_by_line();
    if options.show_sizes && rank == 0 {
        log::print(format_args!("{}", layout::describe(&spans)));
    }

    comm::split(spans);
    exec::pool::configure(options.threads.unwrap_or_else(|| {
        let cores = || std::thread::available_parallelism().map_or(1, usize::from);
        if workflow.is_parallel { comm::share_of_cores(cores()).max(1) } else { 1 }
    }));
    params::install(options.params);
    SHARED_NAMES.store(Box::leak(Box::new(Names::new(workflow.slots))), Relaxed);
    TIMED.store(options.show_times || workflow.times_puppets, Relaxed);
    ops::step::keep_panics_quiet();
    fatal::install_handlers(!workflow.puppets.is_empty());

    let Some(group) = group else { return 0 };
    if options.show_times {
        times::start(group, options.every_iteration, options.verbose);
    }
    status::info(format_args!("started, with {} threads", exec::pool::threads()));
    // Steps get as much stack here as on a worker, so where they run makes no difference.
    let outcome = GuardedStack::new(stack::default_size())
        .and_then(|stack| corosensei::on_stack(stack, || run_group(workflow, group)));
    if let Err(failure) = outcome {
        fatal::report(&failure);
        // Suspended puppets are left as they are: their destructors might wait for other ranks.
        group.puppets.iter().for_each(|puppet| puppet.flush());
        (workflow.flush_steps)();
        fatal::abort(1);
    }
    status::info(format_args!("done"));
    if TERMINATING.load(Relaxed) {
        if status::rank() == 0 {
            status::say(format_args!("error: stopped early by SIGTERM{}", status::Whereabouts));
        }
        return 128 + libc::SIGTERM as u8;
    }
    0
}

fn run_group(workflow: &Workflow, group: &Group) -> Outcome {
    (group.body)()?;
    control::stop_all(group.puppets)?;
    group.puppets.iter().try_for_each(|puppet| puppet.shut_down())?;
    times::report();
    #[cfg(feature = "mpi")]
    crate::transfer::finish(workflow.channels, group.name);
    (workflow.flush_steps)();
    if log::flush() { Ok(()) } else { Err(Failure::new("cannot write to standard output")) }
}
