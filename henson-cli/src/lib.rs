//! The `henson` command.

mod arguments;
mod progress;

use arguments::{Arguments, Build, Command};
use clap::Parser;
use henson_build::{Built, Error, Project, Result, Script};
use henson_core::graph::{Notation, graph};
use progress::Spinner;
use std::ffi::OsString;
use std::io::{IsTerminal, Write};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Room for the deepest workflow that the language's limits allow.
const STACK: usize = 256 << 20;

pub fn main() -> ExitCode {
    let command = Arguments::parse().command;
    let work = std::thread::Builder::new().stack_size(STACK).spawn(|| dispatch(command));
    work.ok().and_then(|work| work.join().ok()).unwrap_or(ExitCode::FAILURE)
}

fn dispatch(command: Command) -> ExitCode {
    match command {
        Command::Build(build) => with_project(&build.file, |_, project| {
            let target =
                build.output.clone().unwrap_or_else(|| Path::new(".").join(&project.plan.name));
            let built = henson_build::build(project, &target, &build.options(), &Spinner::new())?;
            print(&format!("{}\n", summary(&target, &built)))
        }),
        Command::Run { build, ranks, arguments } => with_project(&build.file, |script, project| {
            run(script, project, &build, ranks, &arguments)
        }),
        Command::Check { file } => {
            with_project(&file, |_, _| print(&format!("{}: no errors\n", file.display())))
        }
        Command::Explain { file } => {
            with_project(&file, |_, project| print(&henson_core::explain(&project.plan)))
        }
        Command::Graph { file, output } => {
            with_project(&file, |_, project| draw(project, output.as_deref()))
        }
        Command::Flags { cflags, libs } => {
            let flags = henson_build::standalone_flags(&Spinner::new());
            let chosen = |[compile, link]: [Vec<String>; 2]| {
                [(cflags || !libs).then_some(compile), (libs || !cflags).then_some(link)]
            };
            report(
                flags.and_then(|flags| {
                    print(
                        &(chosen(flags)
                            .into_iter()
                            .flatten()
                            .flatten()
                            .collect::<Vec<_>>()
                            .join(" ")
                            + "\n"),
                    )
                }),
                None,
            )
        }
    }
}

fn with_project(file: &Path, work: impl FnOnce(&Script, &Project) -> Result<()>) -> ExitCode {
    match Script::read(file) {
        Ok(script) => {
            report(script.check().and_then(|project| work(&script, &project)), Some(&script))
        }
        Err(error) => report(Err(error), None),
    }
}

fn report(outcome: Result<()>, script: Option<&Script>) -> ExitCode {
    let has_color = std::io::stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
    let Err(error) = outcome else { return ExitCode::SUCCESS };
    eprintln!("{}", error.render(script, has_color));
    ExitCode::FAILURE
}

fn print(text: &str) -> Result<()> {
    match std::io::stdout().write_all(text.as_bytes()) {
        Err(error) if error.kind() != std::io::ErrorKind::BrokenPipe => {
            Err(Error::new(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

fn draw(project: &Project, output: Option<&Path>) -> Result<()> {
    let Some(path) = output else { return print(&graph(&project.plan, Notation::Dot)) };
    let notation = match path.extension().and_then(|extension| extension.to_str()) {
        Some("dot") => Notation::Dot,
        Some("mmd") => Notation::Mermaid,
        _ => {
            let error = Error::new(format!("the name {} must end in .dot or .mmd", path.display()));
            return Err(error.help("Graphviz makes a picture of it: henson graph FILE | dot -Tsvg"));
        }
    };
    std::fs::write(path, graph(&project.plan, notation))
        .map_err(|error| Error::new(format!("cannot write {}: {error}", path.display())))
}

fn summary(target: &Path, built: &Built) -> String {
    let megabytes = target.metadata().map_or(0, |file| file.len()) as f64 / 1e6;
    let mpi = built.mpi.as_ref().map_or("no MPI", |mpi| &mpi.name);
    let start = format!("built {} ({megabytes:.1} MB)", target.display());
    match &built.dynamic_because {
        None => format!("{start}: static, with {mpi}"),
        Some(reason) => format!(
            "{start}: dynamic, with {mpi}, because {reason}; its puppets and steps are linked in"
        ),
    }
}

/// Becomes the job, so that its signals and exit code are the job's own.
fn run(
    script: &Script,
    project: &Project,
    build: &Build,
    ranks: Option<u64>,
    arguments: &[OsString],
) -> Result<()> {
    let target: PathBuf = match &build.output {
        Some(output) => Path::new(".").join(output),
        None => henson_build::cached_executable(script, &project.plan.name)?,
    };
    let built = henson_build::build(project, &target, &build.options(), &Spinner::new())?;
    let ranks = ranks
        .unwrap_or_else(|| project.plan.groups.iter().map(|group| group.ranks.unwrap_or(1)).sum());
    let mut command = match &built.mpi {
        _ if ranks == 1 => std::process::Command::new(&target),
        None => return Err(Error::new(format!("`-n {ranks}` needs MPI, and this build has none"))),
        Some(mpi) => {
            let mut command = std::process::Command::new(&mpi.launcher);
            // As MPICH does by itself: any number of ranks, for any user, each free to use its share of the cores.
            if mpi.is_open_mpi {
                command.args(["--oversubscribe", "--bind-to", "none", "--allow-run-as-root"]);
            }
            command.arg("-n").arg(ranks.to_string()).arg(&target);
            command
        }
    };
    let error = command.args(arguments).exec();
    Err(Error::new(format!("cannot run {}: {error}", command.get_program().display())))
}
