//! What a package's `build.rs` calls.

use crate::job::Job;
use crate::native::Build;
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::runtime::{Crates, Rustc};
use crate::toolchain::tool::{self, Tool};
use crate::toolchain::{Progress, Toolchain, libraries};
use crate::{cache, link};
use henson_core::generate::native_variable;
use henson_project::error::{Error, Result};
use henson_project::{Prebuilt, Project, Script};
use std::env;
use std::path::{Path, PathBuf};

/// Compiles the C, C++ and Fortran of the workflow in `file`, for its macro to link.
///
/// `file` is a Rust file with `#[henson::workflow]`, or the TOML or HWL file of an
/// `include_workflow!`, from the package's folder. On an error it says why, and ends the build.
///
/// ```no_run
/// henson_build::compile("src/main.rs");
/// ```
pub fn compile(file: impl AsRef<Path>) {
    println!("cargo::rerun-if-changed={}", file.as_ref().display());
    let script = Script::read(file.as_ref()).unwrap_or_else(|error| fail(error, None));
    if let Err(error) = script.check().and_then(|project| native_code(&project)) {
        fail(error, Some(&script));
    }
}

fn fail(error: Error, script: Option<&Script>) -> ! {
    eprintln!("{}", error.render(script, false));
    std::process::exit(1)
}

struct Warnings;

impl Progress for Warnings {
    fn begin(&self, _: &str) {}
    fn tick(&self, _: &str) {}
    fn show(&self, output: &str) {
        output.lines().for_each(|line| println!("cargo::warning={line}"));
    }
}

fn native_code(project: &Project) -> Result<()> {
    let variable = native_variable(&project.plan.name);
    println!("cargo::rerun-if-env-changed={variable}");
    // `henson build` sets it, and links the code itself.
    if env::var_os(&variable).is_some() || project.plan.first_native(&project.workflow).is_none() {
        return Ok(());
    }
    let out = env::var_os("OUT_DIR")
        .ok_or_else(|| Error::new("`henson_build::compile` belongs in build.rs"))?;
    let mpi = env::var_os("DEP_HENSON_MPICC")
        .map_or(MpiChoice::None, |path| MpiChoice::Wrapper(path.into()));
    let toolchain = Toolchain::within(PathBuf::from(out).join("henson"), &mpi, &Warnings)?;
    let (system, name) = (libraries::system_folders()?, variable.to_lowercase());
    let job = Job::new(project, &toolchain, &system)?;
    let build = Build {
        toolchain: &toolchain,
        base: project.folder(),
        folder: cache::folder(toolchain.cache.join(&name))?,
        is_static: false,
        is_debug: false,
    };
    let rustc = job.has_rust_programs().then(|| Rustc::find(&toolchain)).transpose()?;
    let crates =
        rustc.as_ref().map(|rustc| Crates::build(&toolchain, rustc, job.crates()?)).transpose()?;
    let (units, facts) = job.units(&build, rustc.as_ref().zip(crates.as_ref()))?;
    let line = link::line(&toolchain, &units, job.settings(), &system, false)?;

    // Link arguments go to every target of the package, so the objects go in an archive that only this workflow names.
    let objects: Vec<_> =
        line.inputs.iter().filter(|input| input.starts_with(&toolchain.cache)).collect();
    let archive = build.folder.join(format!("lib{name}.a"));
    let _ = std::fs::remove_file(&archive);
    tool::run(
        Tool::binutil("ar")?.command().arg("qcsD").arg(&archive).args(&objects),
        "cannot make an archive",
    )?;
    println!("cargo::rustc-link-search=native={}", build.folder.display());
    // Sealed code is not position-independent.
    for word in line.words.iter().map(String::as_str).chain(["-no-pie"]) {
        if objects.iter().all(|object| object.as_os_str() != word) {
            println!("cargo::rustc-link-arg={word}");
        }
    }
    let sources = project.puppet_sources.iter().chain(&project.step_sources).flatten();
    for path in sources
        .map(|file| file.path.clone())
        .chain(cache::all_prerequisites(&build.folder, build.base))
    {
        if path.exists() && !path.starts_with(&toolchain.cache) {
            println!("cargo::rerun-if-changed={}", path.display());
        }
    }
    let prebuilt = Prebuilt { archive: Some(name), facts, stamp: line.stamp() };
    println!("cargo::rustc-env={variable}={prebuilt}");
    Ok(())
}
