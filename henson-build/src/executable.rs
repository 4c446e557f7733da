//! Builds a checked workflow into one executable.

use crate::job::Job;
use crate::native::{self, Build};
use crate::package::{self, Package};
use crate::program::Program;
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::runtime::{CODE_MODEL, Crates, Rustc};
use crate::toolchain::{Progress, Toolchain, libraries, tool};
use crate::{cache, link, output};
use henson_core::diagnostic::Diagnostic;
use henson_core::generate::native_variable;
use henson_project::error::{Error, Result};
use henson_project::{Prebuilt, Project};
use std::path::{Path, PathBuf};
use std::process::Command;

#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Linkage {
    /// Static wherever the libraries allow.
    #[default]
    Best,
    Static,
    Dynamic,
}

#[derive(Default)]
pub struct Options {
    pub mpi: MpiChoice,
    pub linkage: Linkage,
    pub debug: bool,
    /// Where to keep the generated crate.
    pub emit: Option<PathBuf>,
}

pub struct Built {
    /// Why it is not static, if it is not.
    pub dynamic_because: Option<String>,
    pub mpi: Option<BuiltWith>,
}

pub struct BuiltWith {
    pub name: String,
    pub is_open_mpi: bool,
    pub launcher: PathBuf,
}

/// Builds the executable `target`. If that fails, what was there stays as it was.
pub fn build(
    project: &Project,
    target: &Path,
    options: &Options,
    progress: &dyn Progress,
) -> Result<Built> {
    output::expect_replaceable(target)?;
    if project.module.is_some() && options.emit.is_some() {
        return Err(Error::new("`--emit` is for TOML and HWL; this workflow is Rust already"));
    }
    let package =
        project.module.as_ref().map(|_| Package::of(&project.path)).transpose()?.flatten();
    let choice =
        package.as_ref().map_or(Ok(options.mpi.clone()), |package| package.mpi(&options.mpi))?;
    let toolchain = Toolchain::find(&choice, progress)?;
    let mpi = toolchain.mpi.as_ref();
    if let Some(group) =
        project.workflow.groups.last().filter(|_| mpi.is_none() && project.plan.needs_mpi())
    {
        let error = Diagnostic::new(
            group.name.span,
            "this workflow needs several ranks, but the build has no MPI",
        );
        return Err(error
            .help(match package {
                Some(_) => "in Cargo.toml, give `henson` the key `features = [\"mpi\"]`",
                None => "on Debian and Ubuntu: sudo apt install mpich libmpich-dev",
            })
            .into());
    }
    let system = libraries::system_folders()?;
    let job = Job::new(project, &toolchain, &system)?;
    let dynamic_because = match (options.linkage, link::obstacle(mpi, job.settings(), &system)) {
        (Linkage::Dynamic, _) => Some("`--dynamic` asked for that".into()),
        (Linkage::Static, Some(obstacle)) => {
            return Err(Error::new(format!("the executable cannot be static: {obstacle}"))
                .help("leave out `--static`"));
        }
        (_, obstacle) => obstacle,
    };
    let is_static = dynamic_because.is_none();
    let this_build =
        std::env::current_exe().map(|path| cache::fingerprint(&path)).unwrap_or_default();
    let key = (&project.path, mpi.map(|mpi| &mpi.identity), is_static, options.debug);
    let folder = toolchain.cache.join("builds").join(cache::digest(key));
    let _lock = cache::lock(&folder)?;
    let build = Build {
        toolchain: &toolchain,
        base: project.folder(),
        folder: cache::current(&folder, this_build)?,
        is_static,
        is_debug: options.debug,
    };

    let rustc = Rustc::find(&toolchain)?;
    let crates = || Crates::build(&toolchain, &rustc, job.crates()?);
    // The runtime takes a while the first time, so the user's own errors come before it where they can.
    let early = job.has_rust_programs().then(crates).transpose()?;
    let (units, facts) = job.units(&build, early.as_ref().map(|crates| (&rustc, crates)))?;
    let plan = project.plan_with(&facts)?;

    let line = link::line(&toolchain, &units, job.settings(), &system, is_static)?;
    let mut flags = vec![CODE_MODEL.to_owned()];
    flags.extend(is_static.then(|| "-Ctarget-feature=+crt-static".into()));
    flags.extend(line.archives.iter().map(|folder| format!("-Lnative={}", folder.display())));
    let with_link_line = |mut command: Command| {
        command.args(&flags).args(line.words.iter().map(|word| format!("-Clink-arg={word}")));
        command
    };
    let run = |command: &mut Command| {
        let output = toolchain.compile(command, &format!("the workflow {}", project.plan.name));
        output.map_err(|error| link::explain(error, &units, mpi.is_some()))
    };

    let executable = if let Some(package) = package {
        let mut command = with_link_line(package.command(&build, &rustc)?);
        let prebuilt = Prebuilt { archive: None, facts, stamp: line.stamp() };
        command.env(native_variable(&project.plan.name), prebuilt.to_string());
        let executable = package::executable(&run(&mut command)?)?;
        expect_linkage(&executable, is_static)?;
        executable
    } else {
        let crates = early.map_or_else(crates, Ok)?;
        let program = Program::write(project, &plan, &build)?;
        let (executable, rules) = (build.folder.join("workflow"), build.folder.join("workflow.d"));
        let mut command = with_link_line(rustc.command());
        command.args(["--crate-name=workflow", "--emit=link,dep-info"]);
        command.arg(if project.module.is_some() { "--edition=2024" } else { "--edition=2021" });
        command.args(if options.debug {
            &["-g"][..]
        } else {
            &["-Copt-level=3", "-Cstrip=debuginfo"]
        });
        command.args(crates.arguments()).args(&program.renames);
        command.arg("--out-dir").arg(&build.folder).arg(&program.main);
        cache::make(&executable, (&rustc, tool::identity(&command)), || {
            run(&mut command)?;
            expect_linkage(&executable, is_static)?;
            let libraries = crates.named.iter().map(|(_, library)| library.clone());
            let sources = cache::prerequisites(&rules, &build.folder);
            Ok(sources.into_iter().chain(libraries).chain(line.inputs.clone()).collect())
        })?;
        if let Some(folder) = &options.emit {
            let (mpicc, host) = (mpi.map(|mpi| mpi.c.path.as_path()), (&*rustc.host, &*flags));
            output::emit_crate(
                folder,
                &program.main,
                &crates.dependencies,
                host,
                &line.words,
                mpicc,
            )?;
        }
        executable
    };
    output::install(&executable, target, &build.folder)?;
    let mpi = mpi.map(|mpi| BuiltWith {
        name: mpi.name.clone(),
        is_open_mpi: mpi.is_open_mpi,
        launcher: mpi.launcher(),
    });
    Ok(Built { dynamic_because, mpi })
}

fn expect_linkage(executable: &Path, is_static: bool) -> Result<()> {
    if is_static && !native::is_static(executable)? {
        let error =
            Error::new("the linker made a dynamic executable where a static one was asked for");
        return Err(error.help("build with `--dynamic`"));
    }
    Ok(())
}
