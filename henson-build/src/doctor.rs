//! Looks for everything that a build may need.

use crate::cache::Cache;
use crate::compiler::Compiler;
use crate::toolchain::libraries;
use crate::toolchain::mpi::{Mpi, MpiChoice};
use crate::toolchain::python::Python;
use crate::toolchain::rustc::{self, Rustc};
use crate::toolchain::tool::Tool;
use crate::{cache, link};
use henson_project::error::{Error, Result};
use henson_project::sources::{self, Language};
use std::path::{Path, PathBuf};

/// One thing that was looked for.
pub struct Finding {
    /// Such as "Fortran compiler".
    pub subject: &'static str,
    /// What cannot be done without it, or `None` if every workflow needs it.
    pub needed_for: Option<&'static str>,
    /// What was found; or what is wrong, with the command that mends it.
    pub outcome: Result<String>,
}

/// Examines this machine, with the MPI and the Python that a build would choose.
pub fn examine(mpi: &MpiChoice, python: Option<&Path>) -> Vec<Finding> {
    let mut findings = Vec::new();
    let mut note =
        |subject, needed_for, outcome| findings.push(Finding { subject, needed_for, outcome });
    let tool = |name, package| Tool::find(name, package).and_then(version);
    let family = Compiler::chosen();
    let binutils = &family.binutils;
    let cache = Cache::of_user();
    let system = libraries::system_folders(family).unwrap_or_default();
    let archive = |name: &str, package| {
        let found = system.iter().map(|folder| folder.join(name)).find(|file| file.is_file());
        found
            .map(|_| name.to_owned())
            .ok_or_else(|| Error::new(format!("there is no {name}")).help(Tool::advice(package)))
    };

    note(
        "Rust compiler",
        None,
        Rustc::within(&std::env::temp_dir()).map(|rustc| rustc.name().into()),
    );
    note("Cargo", None, rustc::rust_tool("cargo").and_then(version));
    note("C compiler", None, family.find(Language::C).and_then(version));
    note(
        binutils.package,
        None,
        [binutils.objcopy, binutils.ar]
            .into_iter()
            .try_for_each(|name| binutils.find(name).map(drop))
            .and_then(|()| binutils.linker())
            .and_then(version),
    );
    note("static C library", Some("static executables"), archive("libc.a", "libc6-dev"));
    note("C++ compiler", Some("C++"), family.find(Language::Cpp).and_then(version));
    let fortran = family.find(Language::Fortran).and_then(version);
    note(
        "Fortran compiler",
        Some("Fortran"),
        fortran.and_then(|found| {
            archive(&family.fortran_archive(), family.fortran.names[0]).map(|_| found)
        }),
    );
    if let Ok(cache) = &cache {
        note("MPI", Some("several ranks"), describe_mpi(mpi, cache, &system));
    }
    note("libclang", Some("several ranks"), libclang(&system));
    note("pkg-config", Some("static MPI and `pkg_config`"), tool("pkg-config", "pkg-config"));
    note("make", Some("`make` and `cmake`"), tool("make", "make"));
    note("CMake", Some("`cmake`"), tool("cmake", "cmake"));
    let python = Python::find(python);
    let modules = [("NumPy", "numpy", "arrays in Python"), ("mpi4py", "mpi4py", "MPI in Python")];
    let modules = python.iter().flat_map(|python| {
        modules.map(|(subject, name, purpose)| (subject, purpose, module(python, name)))
    });
    let modules: Vec<_> = modules.collect();
    note(
        "Python",
        Some("Python puppets"),
        python.map(|python| format!("{} at {}", python.version, python.tool.path.display())),
    );
    for (subject, purpose, outcome) in modules {
        note(subject, Some(purpose), outcome);
    }
    note("gdb", Some("debugging"), tool("gdb", "gdb"));
    note("cache", None, cache.map(|cache| cache.root.display().to_string()));
    findings
}

fn version(tool: Tool) -> Result<String> {
    Ok(tool.query(["--version"])?.lines().next().unwrap_or_default().into())
}

fn describe_mpi(choice: &MpiChoice, cache: &Cache, system: &[PathBuf]) -> Result<String> {
    let advice = format!("load its module; {}", Tool::advice("mpich libmpich-dev"));
    let mpi = Mpi::find(choice, cache)?
        .ok_or_else(|| Error::new("`mpicc` is not on the path").help(advice))?;
    let linkage = link::why_dynamic(Some(&mpi), [].into_iter(), system);
    let linkage =
        linkage.map_or("static".into(), |why_dynamic| format!("dynamic, because {why_dynamic}"));
    Ok(format!("{} at {}: {linkage}", mpi.name, mpi.c.path.display()))
}

/// Looks for libclang where the generator of MPI's Rust bindings does.
fn libclang(system: &[PathBuf]) -> Result<String> {
    let chosen = ["LIBCLANG_PATH", "LD_LIBRARY_PATH"].into_iter().filter_map(std::env::var_os);
    let folders: Vec<_> =
        chosen.flat_map(|list| std::env::split_paths(&list).collect::<Vec<_>>()).collect();
    let llvm = sources::below("/usr".as_ref(), "lib*/llvm*/lib*");
    let is_it = |file: &PathBuf| {
        let name = file.file_name().unwrap_or_default().to_string_lossy();
        name.starts_with("libclang") && name.contains(".so") && !name.contains("-cpp")
    };
    let mut files = folders
        .into_iter()
        .chain(llvm)
        .chain(system.iter().cloned())
        .flat_map(|folder| cache::listing(&folder));
    let missing = || {
        Error::new("there is no libclang.so")
            .help(format!("set LIBCLANG_PATH; {}", Tool::advice("libclang-dev")))
    };
    files.find(is_it).map(|file| file.display().to_string()).ok_or_else(missing)
}

/// The version of the Python module `name`.
fn module(python: &Python, name: &str) -> Result<String> {
    let program = python.tool.path.display();
    python.tool.query(["-c", &format!("import {name}; print({name}.__version__)")]).map_err(|_| {
        Error::new(format!("{program} cannot import {name}")).help(
            match python.tool.path.starts_with("/usr/bin") {
                true => Tool::advice(&format!("python3-{name}")),
                false => format!("{program} -m pip install {name}"),
            },
        )
    })
}
