//! The Cargo package that a workflow in Rust belongs to.

use crate::cache::{self, Lock};
use crate::native::Build;
use crate::toolchain::cargo::{self, ANY_PYTHON};
use crate::toolchain::mpi::MpiChoice;
use crate::toolchain::rustc::{self, Rustc};
use crate::toolchain::tool::{self, items};
use henson_project::error::{Error, Result};
use serde_json::Value;
use std::path::{Path, PathBuf};
use std::process::Command;

/// One program of a package.
pub struct Package {
    manifest: PathBuf,
    /// The argument that selects it, such as `--bin=name`.
    target: String,
    /// The prefix with which `--features` names a feature of the runtime.
    feature_prefix: &'static str,
    has_mpi: bool,
}

impl Package {
    /// The program that `file` is a part of, or `None` if the file stands alone.
    pub fn of(file: &Path) -> Result<Option<Self>> {
        let Some(manifest) =
            file.ancestors().map(|folder| folder.join("Cargo.toml")).find(|path| path.is_file())
        else {
            return Ok(None);
        };
        let mut command = rustc::rust_tool("cargo")?.command();
        command
            .args(["metadata", "--no-deps", "--format-version=1", "--manifest-path"])
            .arg(&manifest);
        let output = tool::run(&mut command, &format!("cannot read {}", manifest.display()))?;
        let metadata: Value = serde_json::from_slice(&output.stdout).unwrap_or_default();
        let is_at = |path: &Value, wanted: &Path| {
            path.as_str().is_some_and(|path| Path::new(path) == wanted)
        };
        let Some(package) = items(&metadata["packages"])
            .find(|package| is_at(&package["manifest_path"], &manifest))
        else {
            return Ok(None);
        };
        let programs = || {
            items(&package["targets"])
                .filter(|target| target["kind"][0] == "bin" || target["kind"][0] == "example")
        };
        let rooted_at_file = programs().find(|target| is_at(&target["src_path"], file));
        let binaries: Vec<_> = programs().filter(|target| target["kind"][0] == "bin").collect();
        let target = match (rooted_at_file, &binaries[..]) {
            (Some(target), _) => target,
            _ if !file.starts_with(manifest.with_file_name("src")) => return Ok(None),
            (_, [target]) => target,
            _ => {
                let message = format!(
                    "{} is in a package with {} programs, so it is not clear which to build",
                    file.display(),
                    binaries.len()
                );
                return Err(Error::new(message).help("put the workflow in the program's own file"));
            }
        };
        let runtime =
            items(&package["dependencies"]).filter(|dependency| dependency["name"] == "henson");
        Ok(Some(Self {
            manifest,
            target: format!(
                "--{}={}",
                target["kind"][0].as_str().unwrap_or_default(),
                target["name"].as_str().unwrap_or_default()
            ),
            feature_prefix: if package["name"] == "henson" { "" } else { "henson/" },
            has_mpi: runtime
                .flat_map(|dependency| items(&dependency["features"]))
                .any(|feature| feature == "mpi"),
        }))
    }

    /// The MPI for a user's `choice`. Unless they name one, the package says whether there is any.
    pub fn mpi(&self, choice: &MpiChoice) -> Result<MpiChoice> {
        match (choice, self.has_mpi) {
            (MpiChoice::OnPath, false) => Ok(MpiChoice::None),
            (MpiChoice::OnPath, true) => Ok(MpiChoice::Wrapper("mpicc".into())),
            (MpiChoice::None, true) => Err(Error::new(format!(
                "`--mpi none`: {} asks for henson's `mpi` feature",
                self.manifest.display()
            ))),
            _ => Ok(choice.clone()),
        }
    }

    /// The Cargo command that builds the program, ready for rustc's arguments. Packages share a
    /// target folder, so the lock keeps another program of the same name from replacing this one.
    pub fn command(
        &self,
        build: &Build,
        rustc: &Rustc,
        has_python: bool,
    ) -> Result<(Command, Lock)> {
        let target = cargo::target_folder(build.toolchain, rustc, None)?;
        let mut command = cargo::command(build.toolchain, rustc, "rustc", &target)?;
        command.current_dir(self.manifest.with_file_name("")).arg(&self.target);
        command.args((!build.is_debug).then_some("--release"));
        let features = cargo::features(build.toolchain, has_python).into_iter();
        command.args(features.map(|name| format!("--features={}{name}", self.feature_prefix)));
        command.envs(ANY_PYTHON.into_iter().filter(|_| has_python)).arg("--");
        Ok((command, cache::lock(&target)?))
    }
}

/// The program that Cargo's `messages` say that it has made.
pub fn executable(messages: &str) -> Result<PathBuf> {
    let path =
        |line: &str| Some(serde_json::from_str::<Value>(line).ok()?["executable"].as_str()?.into());
    messages.lines().rev().find_map(path).ok_or_else(|| Error::new("Cargo has made no program"))
}
