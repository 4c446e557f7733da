//! `henson build` and `henson run`.

use crate::console::{print, with_project};
use crate::progress::Spinner;
use clap::Args;
use henson_build::{Built, Error, Linkage, MpiChoice, Options, Project, Result};
use std::ffi::OsString;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

#[derive(Args)]
pub struct BuildArgs {
    /// The workflow, in TOML, HWL or Rust, or a Cargo package with one
    file: PathBuf,
    /// The executable to write [default: ./NAME; for `run`, one in the cache]
    #[arg(short, long, value_name = "OUT")]
    output: Option<PathBuf>,
    #[command(flatten)]
    toolchain: ToolchainArgs,
    /// Fail if the executable cannot be static
    #[arg(long = "static", conflicts_with = "dynamic")]
    is_static: bool,
    /// Link MPI and other libraries dynamically
    #[arg(long)]
    dynamic: bool,
    /// Build for a debugger, without optimisation
    #[arg(long)]
    debug: bool,
    /// Keep the generated crate in this folder
    #[arg(long, value_name = "DIR")]
    emit: Option<PathBuf>,
}

#[derive(Args)]
pub struct ToolchainArgs {
    /// mpich, openmpi, none, or the path of an mpicc [default: the mpicc on the path]
    #[arg(long)]
    pub mpi: Option<MpiChoice>,
    /// The Python for Python puppets [default: the python3 on the path]
    #[arg(long, value_name = "PROGRAM")]
    pub python: Option<PathBuf>,
}

impl BuildArgs {
    pub fn execute(&self) -> ExitCode {
        with_project(&self.file, |_, project| {
            let target =
                self.output.clone().unwrap_or_else(|| Path::new(".").join(&project.plan.name));
            let built = henson_build::build(project, &target, &self.options(), &Spinner::new())?;
            print(&format!("{}\n", summary(&target, &built)))
        })
    }

    fn options(&self) -> Options {
        let linkage = match (self.is_static, self.dynamic) {
            (true, _) => Linkage::Static,
            (_, true) => Linkage::Dynamic,
            _ => Linkage::Best,
        };
        Options {
            mpi: self.toolchain.mpi.clone().unwrap_or_default(),
            python: self.toolchain.python.clone(),
            linkage,
            debug: self.debug,
            emit: self.emit.clone(),
        }
    }
}

#[derive(Args)]
pub struct RunArgs {
    #[command(flatten)]
    build: BuildArgs,
    /// The number of ranks [default: the fewest that the workflow needs]
    #[arg(short = 'n', long, value_parser = clap::value_parser!(u64).range(1..))]
    ranks: Option<u64>,
    /// Arguments for the workflow, such as NAME=VALUE
    #[arg(last = true)]
    arguments: Vec<OsString>,
}

impl RunArgs {
    pub fn execute(&self) -> ExitCode {
        with_project(&self.build.file, |_, project| {
            run(project, &self.build, self.ranks, &self.arguments)
        })
    }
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

/// Builds, and then replaces this process by the job, so that signals and the exit code are the
/// job's own.
fn run(
    project: &Project,
    build: &BuildArgs,
    ranks: Option<u64>,
    arguments: &[OsString],
) -> Result<()> {
    let target: PathBuf = match &build.output {
        Some(output) => Path::new(".").join(output),
        None => henson_build::cached_executable(project, &build.options())?,
    };
    let built = henson_build::build(project, &target, &build.options(), &Spinner::new())?;
    let ranks = ranks.unwrap_or_else(|| project.plan.least_ranks());
    let mut command = match &built.mpi {
        _ if ranks == 1 => std::process::Command::new(&target),
        None => return Err(Error::new(format!("`-n {ranks}` needs MPI, and this build has none"))),
        Some(mpi) => {
            let mut command = std::process::Command::new(&mpi.launcher);
            // These options give Open MPI the behaviour that MPICH has by default: any number of
            // ranks, for any user, and no rank bound to a core.
            if mpi.is_open_mpi {
                command.args(["--oversubscribe", "--bind-to", "none", "--allow-run-as-root"]);
            }
            // By default each rank's OpenMP would take every core, and spin against the other
            // ranks.
            if std::env::var_os("OMP_NUM_THREADS").is_none() {
                let cores = std::thread::available_parallelism().map_or(1, |cores| cores.get());
                command.env("OMP_NUM_THREADS", (cores as u64 / ranks).max(1).to_string());
            }
            command.arg("-n").arg(ranks.to_string()).arg(&target);
            command
        }
    };
    let error = command.args(arguments).exec();
    Err(Error::new(format!("cannot run {}: {error}", command.get_program().display())))
}
