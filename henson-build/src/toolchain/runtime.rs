//! The runtime's sources, which this crate carries, and their build: once for each MPI.

use super::Toolchain;
use super::tool::{self, Tool};
use crate::cache;
use henson_project::error::{Context, Error, Result};
use serde::{Deserialize, Serialize};
use std::io::{BufRead, BufReader};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

include!(concat!(env!("OUT_DIR"), "/packed.rs"));

/// Changes with anything that this crate carries.
pub const VERSION: &str = DIGEST;

/// Prebuilt objects need not be position-independent, and thread-local variables cost one load.
pub const CODE_MODEL: &str = "-Crelocation-model=static";

/// Unpacks the sources into the cache, if they are not there, and returns their folder.
pub fn unpack(cache: &Path) -> Result<PathBuf> {
    let folder = cache.join("runtime").join(DIGEST);
    let done = folder.join("unpacked");
    if !done.exists() {
        let _lock = cache::lock(&folder)?;
        FILES.iter().try_for_each(|(name, content)| cache::write(&folder.join(name), content))?;
        cache::write(&done, "")?;
    }
    Ok(folder)
}

/// The Rust compiler.
#[derive(Hash)]
pub struct Rustc {
    tool: Tool,
    version: String,
    pub host: String,
    /// Where it runs, so that no project's toolchain file picks another for one of our calls.
    folder: PathBuf,
}

impl Rustc {
    pub fn find(toolchain: &Toolchain) -> Result<Self> {
        let mut rustc = Self {
            tool: rust_tool("rustc")?,
            version: String::new(),
            host: String::new(),
            folder: toolchain.cache.clone(),
        };
        rustc.version = String::from_utf8_lossy(
            &tool::run(rustc.command().arg("-vV"), "cannot run rustc")?.stdout,
        )
        .into();
        rustc.host = rustc
            .version
            .lines()
            .find_map(|line| line.strip_prefix("host: "))
            .unwrap_or_default()
            .into();
        Ok(rustc)
    }

    pub fn command(&self) -> Command {
        let mut command = self.tool.command();
        command.current_dir(&self.folder);
        command
    }
}

pub fn rust_tool(name: &str) -> Result<Tool> {
    Tool::find(name, "rustup").map_err(|_| {
        Error::new(format!("`{name}` is needed, but is not on the path"))
            .help("install Rust, with rustup")
    })
}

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
    /// Builds the runtime with `extra` crates, unless that has been done.
    pub fn build(
        toolchain: &Toolchain,
        rustc: &Rustc,
        mut dependencies: toml::Table,
    ) -> Result<Self> {
        // Cargo knows when a crate at a path has changed, and we do not.
        let nonce = dependencies
            .values()
            .any(|value| value.get("path").is_some())
            .then(std::time::SystemTime::now);
        let features: Vec<_> = toolchain.mpi.iter().map(|_| "mpi").collect();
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

        let target = target_folder(toolchain, rustc);
        let package = toolchain.shared_folder("crates", (&target, &dependencies))?;
        let _lock = cache::lock(&package)?;
        cache::make(&package.join("Cargo.toml"), (), || {
            let head = "[package]\nname = \"workflow-crates\"\nversion = \"0.0.0\"\nedition = \"2021\"\n\n[lib]\npath = \"lib.rs\"\n\n[workspace]\n\n";
            cache::write(&package.join("lib.rs"), "")?;
            fs::copy(toolchain.runtime.join("Cargo.lock"), package.join("Cargo.lock"))
                .cannot("write to", &package)?;
            cache::write(
                &package.join("Cargo.toml"),
                format!(
                    "{head}[profile.release.package.henson]\ncodegen-units = 1\n\n{dependencies}"
                ),
            )
            .map(|()| Vec::new())
        })?;
        let record = package.join("crates.json");
        let crates: Self = cache::remember(&record, nonce, || {
            Ok((
                Self {
                    dependencies: dependencies.clone(),
                    ..cargo(toolchain, rustc, &package, &target)?
                },
                Vec::new(),
            ))
        })?;
        if crates.named.iter().all(|(_, library)| library.exists()) {
            return Ok(crates);
        }
        let _ = fs::remove_file(&record);
        Ok(Self { dependencies, ..cargo(toolchain, rustc, &package, &target)? })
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

/// The bindings are made from the MPI's header, so each MPI has its own.
fn target_folder(toolchain: &Toolchain, rustc: &Rustc) -> PathBuf {
    let key = (&rustc.version, toolchain.mpi.as_ref().map(|mpi| &mpi.identity));
    toolchain.cache.join("target").join(cache::digest(key))
}

/// Cargo, for this toolchain's MPI and code model whatever the environment says.
pub fn cargo_command(toolchain: &Toolchain, rustc: &Rustc, subcommand: &str) -> Result<Command> {
    let mut command = rust_tool("cargo")?.command();
    command.args([
        subcommand,
        "--quiet",
        "--message-format=json-render-diagnostics",
        "--target",
        &rustc.host,
    ]);
    command
        .arg("--target-dir")
        .arg(target_folder(toolchain, rustc))
        .env("CARGO_ENCODED_RUSTFLAGS", CODE_MODEL);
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
    for (name, _) in env::vars_os().filter(|(name, _)| name.to_str().is_some_and(is_ours)) {
        command.env_remove(name);
    }
    if let Some(mpi) = &toolchain.mpi {
        command.env("MPICC", &mpi.c.path);
    }
    Ok(command)
}

fn cargo(toolchain: &Toolchain, rustc: &Rustc, package: &Path, target: &Path) -> Result<Crates> {
    let what = format!(
        "building the runtime{}, once",
        toolchain.mpi.as_ref().map(|mpi| format!(" for {}", mpi.name)).unwrap_or_default()
    );
    toolchain.progress.begin(&what);
    let mut command = cargo_command(toolchain, rustc, "build")?;
    command.current_dir(package).arg("--release");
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
        error.help(
            "MPI's bindings need libclang; on Debian and Ubuntu: sudo apt install libclang-dev",
        )
    } else {
        error
    })
}
