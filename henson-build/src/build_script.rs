//! The entry point for the `build.rs` of a Cargo package that has a workflow.

use crate::cache::{self, Cache};
use crate::link;
use crate::native::Build;
use crate::native_code::NativeCode;
use crate::toolchain::crates::Crates;
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::rustc::Rustc;
use crate::toolchain::{Progress, Toolchain, tool};
use henson_core::generate::native_variable;
use henson_project::error::{Context, Error, Result};
use henson_project::{Prebuilt, Project, Script};
use std::path::{Path, PathBuf};
use std::time::UNIX_EPOCH;
use std::{env, fs};

/// Compiles the C, C++, Fortran and Python of the workflow in `file`, for its macro to link.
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
    if let Err(error) = script.check().and_then(|project| build_native_code(&project)) {
        fail(error, Some(&script));
    }
}

fn fail(error: Error, script: Option<&Script>) -> ! {
    eprintln!("{}", error.render(script.map(|script| &script.source), false));
    std::process::exit(1)
}

/// Shows what the compilers write as Cargo's warnings.
struct Warnings;

impl Progress for Warnings {
    fn begin(&self, _: &str) {}
    fn tick(&self, _: &str) {}
    fn show(&self, output: &str) {
        for line in output.lines() {
            println!("cargo::warning={line}");
        }
    }
}

fn build_native_code(project: &Project) -> Result<()> {
    let variable = native_variable(&project.plan.name);
    println!("cargo::rerun-if-env-changed={variable}");
    // `henson build` sets this variable when it has compiled the native code itself.
    if env::var_os(&variable).is_some() || project.plan.first_native(&project.workflow).is_none() {
        return Ok(());
    }
    let out = env::var_os("OUT_DIR")
        .ok_or_else(|| Error::new("`henson_build::compile` belongs in build.rs"))?;
    let mpi = env::var_os("DEP_HENSON_MPICC")
        .map_or(MpiChoice::None, |path| MpiChoice::Wrapper(path.into()));
    let cache = Cache::at(PathBuf::from(out).join("henson"))?;
    let toolchain = Toolchain::find(cache, &mpi, &Warnings)?;
    let name = variable.to_lowercase();
    // Puppets must run in the Python that the runtime's PyO3 was built for.
    let python = env::var_os("PYO3_PYTHON").map(PathBuf::from);
    let code = NativeCode::new(project, &toolchain, python.as_deref(), false)?;
    let folder = cache::folder(toolchain.cache.root.join(&name))?;
    let build = Build::new(&toolchain, project.folder(), folder, false, false);
    let rustc =
        code.has_rust_programs().then(|| Rustc::within(&toolchain.cache.root)).transpose()?;
    let crates = rustc
        .as_ref()
        .map(|rustc| Crates::build(&toolchain, rustc, code.crates()?, false))
        .transpose()?;
    let (units, facts) = code.units(&build, rustc.as_ref().zip(crates.as_ref()))?;
    let line = link::line(&toolchain, &units, code.settings(), false, true)?;

    // Link arguments reach every target of the package, so the objects go in an archive that only
    // this workflow names.
    let objects: Vec<_> =
        line.inputs.iter().filter(|input| input.starts_with(&toolchain.cache.root)).collect();
    let archive = build.folder.join(format!("lib{name}.a"));
    tool::archive(&toolchain.family.binutils, &archive, objects.iter().copied())?;
    println!("cargo::rustc-link-search=native={}", build.folder.display());
    // Sealed code is not position-independent.
    for word in line.words.iter().map(String::as_str).chain(["-no-pie"]) {
        if objects.iter().all(|object| object.as_os_str() != word) {
            println!("cargo::rustc-link-arg={word}");
        }
    }
    let root = &toolchain.cache.root;
    let compilers = toolchain.family.installed().into_iter().map(|tool| tool.path);
    let inputs = cache::all_inputs(root).into_iter().chain(compilers);
    let (present, absent): (Vec<_>, Vec<_>) =
        inputs.filter(|path| !path.starts_with(root)).partition(|path| path.exists());
    for path in present.iter().chain([&links_to(&absent, &build.folder)?]) {
        println!("cargo::rerun-if-changed={}", path.display());
    }
    for name in tool::compiler_variables().chain(["PATH", "PKG_CONFIG_PATH", "PYO3_PYTHON"]) {
        println!("cargo::rerun-if-env-changed={name}");
    }
    let prebuilt = Prebuilt { archive: Some(name), facts, stamp: line.stamp() };
    println!("cargo::rustc-env={variable}={prebuilt}");
    Ok(())
}

/// Makes a folder of dangling links below `parent`, which Cargo sees change once any of the
/// `absent` files appears. Given a missing file itself, Cargo would run the build script every
/// time.
fn links_to(absent: &[PathBuf], parent: &Path) -> Result<PathBuf> {
    let _ = fs::remove_dir_all(parent.join("absent"));
    let folder = cache::folder(parent.join("absent"))?;
    for (index, path) in absent.iter().enumerate() {
        std::os::unix::fs::symlink(path, folder.join(index.to_string()))
            .cannot("write", &folder)?;
    }
    let dated = fs::File::open(&folder).and_then(|folder| folder.set_modified(UNIX_EPOCH));
    dated.cannot("write", &folder).map(|()| folder)
}
