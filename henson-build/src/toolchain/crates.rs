//! Builds the runtime and a workflow's own crates with Cargo: once for each MPI.

use super::Toolchain;
use super::rustc::{CODE_MODEL, Rustc, rust_tool};
use super::tool::{self, Tool};
use crate::cache;
use henson_project::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

/// With these, PyO3 builds for Python's stable interface and links nothing, so one build serves every Python.
pub const ANY_PYTHON: [(&str, &str); 2] =
    [("PYO3_NO_PYTHON", "1"), ("PYO3_BUILD_EXTENSION_MODULE", "1")];

/// Nothing turns on `all`. It makes Cargo fetch what any later build may need.
const MANIFEST: &str = r#"[package]
name = "workflow-crates"
version = "0.0.0"
edition = "2021"

[lib]
path = "lib.rs"

[features]
all = ["henson/mpi", "henson/python"]

[workspace]

[profile.release.package.henson]
codegen-units = 1
"#;

/// The runtime and a workflow's own crates, compiled.
#[derive(Default, Hash, Serialize, Deserialize)]
pub struct Crates {
    /// Each crate that a source may name, with its library.
    pub named: Vec<(String, PathBuf)>,
    /// The values of rustc's `-L`.
    folders: Vec<String>,
    /// The `[dependencies]` that they were built from.
    pub dependencies: String,
}

impl Crates {
    /// Builds the runtime with more `dependencies`, unless that has been done.
    pub fn build(
        toolchain: &Toolchain,
        rustc: &Rustc,
        mut dependencies: toml::Table,
        has_python: bool,
    ) -> Result<Self> {
        // Cargo knows when a crate at a path has changed, and we do not.
        let nonce = dependencies
            .values()
            .any(|value| value.get("path").is_some())
            .then(std::time::SystemTime::now);
        let features: Vec<_> =
            toolchain.mpi.iter().map(|_| "mpi").chain(has_python.then_some("python")).collect();
        let bundled = bundled_crates().filter(|_| dependencies.is_empty());
        let runtime = [
            ("path", toolchain.runtime.to_string_lossy().as_ref().into()),
            ("features", features.into()),
        ];
        dependencies.insert(
            "henson".into(),
            runtime
                .into_iter()
                .map(|(key, value)| (key.to_owned(), value))
                .collect::<toml::Table>()
                .into(),
        );
        let dependencies =
            toml::Table::from_iter([("dependencies".into(), dependencies.into())]).to_string();

        let target = target_folder(toolchain, rustc, bundled.as_deref())?;
        let package = toolchain.shared_folder("crates", (&target, &dependencies))?;
        let _lock = cache::lock(&package)?;
        cache::make(&package.join("Cargo.toml"), (), || {
            cache::write(&package.join("lib.rs"), "")?;
            fs::copy(toolchain.runtime.join("Cargo.lock"), package.join("Cargo.lock"))
                .cannot("write to", &package)?;
            cache::write(&package.join("Cargo.toml"), format!("{MANIFEST}\n{dependencies}"))
                .map(|()| Vec::new())
        })?;
        let record = package.join("crates.json");
        let build = || {
            let mut command = cargo_command(toolchain, rustc, "build", &target)?;
            command
                .current_dir(&package)
                .arg("--release")
                .envs(ANY_PYTHON.into_iter().filter(|_| has_python));
            command.args(match &bundled {
                Some(folder) => from_folder(folder),
                None => fetch(&package, rustc)?,
            });
            let crates = cargo(command, toolchain, rustc, &package, &target)?;
            Ok((Self { dependencies: dependencies.clone(), ..crates }, Vec::new()))
        };
        let crates: Self = cache::remember(&record, nonce, build)?;
        if crates.named.iter().all(|(_, library)| library.exists()) {
            return Ok(crates);
        }
        let _ = fs::remove_file(&record);
        cache::remember(&record, nonce, build)
    }

    /// The arguments with which rustc finds them.
    pub fn arguments(&self) -> impl Iterator<Item = String> {
        let named = self
            .named
            .iter()
            .map(|(name, library)| format!("--extern={name}={}", library.display()));
        named.chain(self.folders.iter().map(|folder| format!("-L{folder}")))
    }
}

/// The runtime's crates, in a release archive.
fn bundled_crates() -> Option<PathBuf> {
    let folder = env::current_exe().ok()?.parent()?.parent()?.join("share/henson/crates");
    folder.is_dir().then_some(folder)
}

/// The arguments with which Cargo takes all crates from `folder`.
fn from_folder(folder: &Path) -> Vec<String> {
    let folder = toml::Value::from(&*folder.to_string_lossy());
    vec![
        "--offline".into(),
        "--config=source.crates-io.replace-with='henson'".into(),
        format!("--config=source.henson.directory={folder}"),
    ]
}

/// Fetches the crates unless they are here. Returns the arguments for a build that then stays off the network.
fn fetch(package: &Path, rustc: &Rustc) -> Result<Vec<String>> {
    let cargo = rust_tool("cargo")?;
    let succeeds = |option: &str| {
        let mut command = cargo.command();
        command.current_dir(package).args(["fetch", option, "--target", &rustc.host]);
        tool::run(&mut command, "cannot fetch the crates of the runtime and the workflow")
    };
    succeeds("--offline").or_else(|_| succeeds("--quiet")).map(|_| vec!["--offline".into()]).map_err(|error| {
        error.help("a first build needs the network; for a machine that has none, see the manual's page docs/installing.md")
    })
}

/// Cargo's folder. The bindings are made from the MPI's header, so each MPI has its own.
pub fn target_folder(
    toolchain: &Toolchain,
    rustc: &Rustc,
    source: Option<&Path>,
) -> Result<PathBuf> {
    let mpi = toolchain.mpi.as_ref().map(|mpi| &mpi.identity);
    toolchain.cache.entry("target", (rustc.name(), &rustc.host, mpi, source))
}

/// Cargo, for this toolchain's MPI and code model whatever the environment says.
pub fn cargo_command(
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
    let is_ours = |name: &str| {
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
    for (name, _) in tool::variables(is_ours) {
        command.env_remove(name);
    }
    if let Some(mpi) = &toolchain.mpi {
        command.env("MPICC", &mpi.c.path);
    }
    Ok(command)
}

fn cargo(
    mut command: Command,
    toolchain: &Toolchain,
    rustc: &Rustc,
    package: &Path,
    target: &Path,
) -> Result<Crates> {
    let what = format!(
        "building the runtime{}, once",
        toolchain.mpi.as_ref().map(|mpi| format!(" for {}", mpi.name)).unwrap_or_default()
    );
    toolchain.progress.begin(&what);
    let log = package.join("cargo.log");
    let mut child = command
        .stdout(Stdio::piped())
        .stderr(fs::File::create(&log).cannot("write", &log)?)
        .spawn()
        .cannot("run", Path::new("cargo"))?;

    let manifest: toml::Table = fs::read_to_string(package.join("Cargo.toml"))
        .ok()
        .and_then(|text| text.parse().ok())
        .unwrap_or_default();
    let wanted: Vec<_> = manifest["dependencies"].as_table().into_iter().flatten().collect();
    let own = target.join(&rustc.host);
    let mut crates = Crates {
        folders: [&own, target]
            .map(|base| format!("dependency={}", base.join("release/deps").display()))
            .into(),
        ..Crates::default()
    };
    for line in child
        .stdout
        .take()
        .map(BufReader::new)
        .into_iter()
        .flat_map(BufRead::lines)
        .map_while(Result::ok)
    {
        let message: serde_json::Value = serde_json::from_str(&line).unwrap_or_default();
        let texts = |key: &str| {
            message[key].as_array().into_iter().flatten().filter_map(|text| text.as_str())
        };
        if message["out_dir"].as_str().is_some_and(|folder| Path::new(folder).starts_with(&own)) {
            crates.folders.extend(texts("linked_paths").map(String::from));
        }
        let Some(name) =
            message["target"]["name"].as_str().filter(|name| !name.starts_with("build-script"))
        else {
            continue;
        };
        if message["fresh"] == false {
            toolchain.progress.tick(&format!("{what}: {name}"));
        }
        let library = texts("filenames").map(PathBuf::from).find(|file| {
            file.extension()
                .is_some_and(|form| form == "so" || form == "rlib" && file.starts_with(&own))
        });
        let is_it = |(key, value): &&(&String, &toml::Value)| {
            value.get("package").and_then(toml::Value::as_str).unwrap_or(key).replace('-', "_")
                == name
        };
        crates
            .named
            .extend(wanted.iter().find(is_it).map(|(key, _)| key.replace('-', "_")).zip(library));
    }
    if child.wait().cannot("run", Path::new("cargo"))?.success() {
        return Ok(crates);
    }
    let output = fs::read_to_string(&log).unwrap_or_default();
    let lacks_clang = output.contains("libclang");
    let error = Error::Other {
        output,
        message: "cannot build the runtime and the workflow's crates".into(),
    };
    Err(if lacks_clang {
        error.help(format!("MPI's bindings need libclang; {}", Tool::advice("libclang-dev")))
    } else {
        error
    })
}
