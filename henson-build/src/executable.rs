//! Builds a checked workflow into one executable.

use crate::final_link::FinalLink;
use crate::generated::GeneratedProgram;
use crate::native::Build;
use crate::native_code::NativeCode;
use crate::package::Package;
use crate::toolchain::crates::Crates;
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::rustc::Rustc;
use crate::toolchain::{Progress, Toolchain};
use crate::{cache, link, output};
use henson_core::diagnostic::Diagnostic;
use henson_project::error::{Error, Result};
use henson_project::{Project, need_of_mpi};
use std::path::{Path, PathBuf};

/// How the executable is linked with MPI and other libraries. Puppets and steps are always linked in.
#[derive(Clone, Copy, Default, PartialEq, Hash)]
pub enum Linkage {
    /// Static wherever the libraries allow.
    #[default]
    Best,
    /// Static, or the build fails.
    Static,
    /// With the shared form of each library that has one.
    Dynamic,
}

/// The choices of `henson build`.
#[derive(Default, Hash)]
pub struct Options {
    /// The MPI to build with.
    pub mpi: MpiChoice,
    /// The Python for Python puppets, if not the `python3` on the path.
    pub python: Option<PathBuf>,
    /// Static or dynamic.
    pub linkage: Linkage,
    /// No optimisation, and debugging data.
    pub debug: bool,
    /// Where to keep the generated crate.
    pub emit: Option<PathBuf>,
}

/// What [`build`] has made.
pub struct Built {
    /// Why it is not static, if it is not.
    pub dynamic_because: Option<String>,
    /// Its MPI, if it has one.
    pub mpi: Option<BuiltWith>,
}

/// The MPI of an executable.
pub struct BuiltWith {
    /// Such as "MPICH 4.0.2".
    pub name: String,
    /// Open MPI's launcher takes other options than the rest.
    pub is_open_mpi: bool,
    /// Its own `mpiexec`.
    pub launcher: PathBuf,
}

/// A place in the cache for the executable of `project`, when the user has named none.
pub fn cached_executable(project: &Project, options: &Options) -> Result<PathBuf> {
    // Two jobs that start at once with different toolchains must not run each other's.
    let key = (&project.path, options, std::env::var_os("PATH"));
    Ok(cache::Cache::of_user()?.entry("run", key)?.join(&project.plan.name))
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
    let cache = cache::Cache::of_user()?;
    // Asking rustc for its version takes half the time of a build in which nothing has changed, so
    // it runs beside the rest.
    let root = cache.root.clone();
    let rustc = std::thread::spawn(move || Rustc::within(&root));
    let toolchain = Toolchain::find(cache, &choice, progress)?;
    let mpi = toolchain.mpi.as_ref();
    if let Some(span) = need_of_mpi(&project.workflow, &project.plan).filter(|_| mpi.is_none()) {
        let error =
            Diagnostic::new(span, "this workflow needs several ranks, but the build has no MPI");
        return Err(error
            .help(match package {
                Some(_) => "in Cargo.toml, give `henson` the key `features = [\"mpi\"]`",
                None => "on Debian and Ubuntu: sudo apt install mpich libmpich-dev",
            })
            .into());
    }
    let code = NativeCode::new(project, &toolchain, options.python.as_deref(), options.debug)?;
    let has_python = code.python.is_some();
    let dynamic_because =
        match (options.linkage, link::why_dynamic(mpi, code.settings(), &toolchain.system)) {
            (Linkage::Dynamic, _) => Some("`--dynamic` asked for that".into()),
            (Linkage::Static, Some(why_dynamic)) => {
                return Err(Error::new(format!("the executable cannot be static: {why_dynamic}"))
                    .help("leave out `--static`"));
            }
            (_, why_dynamic) => why_dynamic,
        };
    let is_static = dynamic_because.is_none();
    let key = (&project.path, mpi.map(|mpi| &mpi.identity), is_static, options.debug);
    let folder = toolchain.cache.entry("builds", key)?;
    let _lock = cache::lock_or_say(&folder, || {
        progress.begin("waiting for another build of this workflow")
    })?;
    let folder = cache::current(&folder, cache::henson_fingerprint())?;
    let build = Build::new(&toolchain, project.folder(), folder, is_static, options.debug);

    let rustc = rustc.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?;
    let crates = || Crates::build(&toolchain, &rustc, code.crates()?, has_python);
    // The runtime is slow to build the first time, so it comes after the user's own code and its
    // errors, unless a Rust puppet needs it.
    let built_crates = code.has_rust_programs().then(crates).transpose()?;
    let (units, facts) =
        code.units(&build, built_crates.as_ref().map(|crates| (&rustc, crates)))?;
    let compiled = project.plan_with(&facts)?;

    let has_rust_steps = !project.modules.is_empty() || project.module.is_some();
    let line = link::line(&toolchain, &units, code.settings(), is_static, has_rust_steps)?;
    let final_link =
        FinalLink { project, build: &build, rustc: &rustc, units: &units, line, has_python };
    if let Some(package) = package {
        final_link.with_cargo(&package, facts, target)?;
    } else {
        let crates = built_crates.map_or_else(crates, Ok)?;
        let program = GeneratedProgram::write(project, &compiled, &build)?;
        final_link.with_rustc(&program, &crates, target)?;
        if let Some(folder) = &options.emit {
            final_link.emit(&program, &crates, folder)?;
        }
    }
    let mpi = mpi.map(|mpi| BuiltWith {
        name: mpi.name.clone(),
        is_open_mpi: mpi.is_open_mpi,
        launcher: mpi.launcher(),
    });
    Ok(Built { dynamic_because, mpi })
}
