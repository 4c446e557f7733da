//! Sets Cargo up: its folder, its environment, and where it finds crates.

use super::Toolchain;
use super::rustc::{CODE_MODEL, Rustc, rust_tool};
use super::tool;
use henson_project::error::Result;
use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

/// With these, PyO3 builds for Python's stable interface and links nothing, so one build serves every Python.
pub const ANY_PYTHON: [(&str, &str); 2] =
    [("PYO3_NO_PYTHON", "1"), ("PYO3_BUILD_EXTENSION_MODULE", "1")];

/// The features of the runtime that a workflow needs.
pub fn features(toolchain: &Toolchain, has_python: bool) -> Vec<&'static str> {
    toolchain.mpi.iter().map(|_| "mpi").chain(has_python.then_some("python")).collect()
}

/// The folder of vendored crates, if this command comes from a release archive.
pub fn bundled_crates() -> Option<PathBuf> {
    let folder = env::current_exe().ok()?.parent()?.parent()?.join("share/henson/crates");
    folder.is_dir().then_some(folder)
}

/// The arguments with which Cargo takes all crates from `folder`.
pub fn from_folder(folder: &Path) -> Vec<String> {
    let folder = toml::Value::from(&*folder.to_string_lossy());
    vec![
        "--offline".into(),
        "--config=source.crates-io.replace-with='henson'".into(),
        format!("--config=source.henson.directory={folder}"),
    ]
}

/// Fetches the crates unless they are here. Returns the arguments for a build that then stays off the network.
pub fn fetch(package: &Path, rustc: &Rustc) -> Result<Vec<String>> {
    let cargo = rust_tool("cargo")?;
    let fetch_with = |option: &str| {
        let mut command = cargo.command();
        command.current_dir(package).args(["fetch", option, "--target", &rustc.host]);
        tool::run(&mut command, "cannot fetch the crates of the runtime and the workflow")
    };
    fetch_with("--offline").or_else(|_| fetch_with("--quiet")).map(|_| vec!["--offline".into()]).map_err(|error| {
        error.help("a first build needs the network; for a machine that has none, see the manual's page docs/installing.md")
    })
}

/// Cargo's target folder. MPI's bindings are generated from its header, so each MPI has a folder of
/// its own.
pub fn target_folder(
    toolchain: &Toolchain,
    rustc: &Rustc,
    source: Option<&Path>,
) -> Result<PathBuf> {
    let mpi = toolchain.mpi.as_ref().map(|mpi| &mpi.identity);
    toolchain.cache.entry("target", (rustc.name(), &rustc.host, mpi, source))
}

/// A Cargo command that uses this toolchain's MPI and code model, whatever the environment says.
pub fn command(
    toolchain: &Toolchain,
    rustc: &Rustc,
    subcommand: &str,
    target: &Path,
) -> Result<Command> {
    let mut command = rust_tool("cargo")?.command();
    command.args([
        subcommand,
        "--quiet",
        "--message-format=json-render-diagnostics",
        "--target",
        &rustc.host,
    ]);
    command.arg("--target-dir").arg(target).env("CARGO_ENCODED_RUSTFLAGS", CODE_MODEL);
    let would_override = |name: &str| {
        name.starts_with("CARGO_PROFILE_")
            || [
                "MPI_PKG_CONFIG",
                "CRAY_MPICH_DIR",
                "RUSTC",
                "RUSTC_WORKSPACE_WRAPPER",
                "CARGO_BUILD_BUILD_DIR",
            ]
            .contains(&name)
    };
    for (name, _) in tool::variables(would_override) {
        command.env_remove(name);
    }
    if let Some(mpi) = &toolchain.mpi {
        command.env("MPICC", &mpi.c.path);
    }
    Ok(command)
}
