//! Builds the runtime and a workflow's own crates with Cargo: once for each MPI.

use super::Toolchain;
use super::cargo::{self, ANY_PYTHON};
use super::rustc::Rustc;
use super::tool::{Tool, items};
use crate::cache;
use henson_project::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::fs;
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

/// The manifest of the package whose dependencies are built. The feature `all` is never enabled: it
/// only makes Cargo fetch what any later build may need.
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
        // Only Cargo knows whether a crate at a path has changed, so it runs every time for those.
        let nonce = dependencies
            .values()
            .any(|value| value.get("path").is_some())
            .then(std::time::SystemTime::now);
        let features = cargo::features(toolchain, has_python);
        let bundled = cargo::bundled_crates().filter(|_| dependencies.is_empty());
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

        let target = cargo::target_folder(toolchain, rustc, bundled.as_deref())?;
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
            let mut command = cargo::command(toolchain, rustc, "build", &target)?;
            command
                .current_dir(&package)
                .arg("--release")
                .envs(ANY_PYTHON.into_iter().filter(|_| has_python));
            command.args(match &bundled {
                Some(folder) => cargo::from_folder(folder),
                None => cargo::fetch(&package, rustc)?,
            });
            let crates = compile(command, toolchain, rustc, &package, &target)?;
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

/// Runs Cargo's `command`, and finds the libraries in what it says.
fn compile(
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
    let host_folder = target.join(&rustc.host);
    let mut crates = Crates {
        folders: [&host_folder, target]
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
        let texts = |key: &str| items(&message[key]).filter_map(|text| text.as_str());
        if message["out_dir"]
            .as_str()
            .is_some_and(|folder| Path::new(folder).starts_with(&host_folder))
        {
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
            file.extension().is_some_and(|extension| {
                extension == "so" || extension == "rlib" && file.starts_with(&host_folder)
            })
        });
        let is_this_crate = |(key, value): &&(&String, &toml::Value)| {
            value.get("package").and_then(toml::Value::as_str).unwrap_or(key).replace('-', "_")
                == name
        };
        crates.named.extend(
            wanted.iter().find(is_this_crate).map(|(key, _)| key.replace('-', "_")).zip(library),
        );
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
