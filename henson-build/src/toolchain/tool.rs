//! Finds and runs outside programs. No shell is involved.

use crate::cache;
use crate::compiler::{Binutils, FAMILIES};
use henson_project::error::{Error, Result};
use serde_json::Value;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A program. Its hash changes when it is replaced.
#[derive(Clone, Hash)]
pub struct Tool {
    pub path: PathBuf,
    fingerprint: u64,
}

impl Tool {
    /// Finds the program `name` on the path. If it is missing, the error names Debian's `package`.
    pub fn find(name: &str, package: &str) -> Result<Self> {
        let missing = |_| {
            Error::new(format!("`{name}` is needed, but is not on the path"))
                .help(Self::advice(package))
        };
        which::which(name).map(Self::at).map_err(missing)
    }

    /// How to install Debian's `packages`.
    pub fn advice(packages: &str) -> String {
        format!("on Debian and Ubuntu: sudo apt install {packages}")
    }

    pub fn at(path: PathBuf) -> Self {
        Self {
            fingerprint: cache::fingerprint(&path),
            path: std::path::absolute(&path).unwrap_or(path),
        }
    }

    /// Makes this wrapper's hash change when the `inner` tool that it calls does.
    pub fn wrapping(self, inner: &Tool) -> Self {
        Self { fingerprint: self.fingerprint.rotate_left(1) ^ inner.fingerprint, ..self }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.stdin(Stdio::null());
        command
    }

    /// Runs it with `arguments`, and returns its standard output.
    pub fn query<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Result<String> {
        let output =
            run(self.command().args(arguments), &format!("{} failed", self.path.display()))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
    }
}

/// Runs `command`. If it fails, the error holds its standard error and the message `failure`.
pub fn run(command: &mut Command, failure: &str) -> Result<Output> {
    let output = command.output().map_err(|error| {
        Error::new(format!("{failure}: cannot run {}: {error}", command.get_program().display()))
    })?;
    if output.status.success() {
        return Ok(output);
    }
    Err(Error::Other {
        output: String::from_utf8_lossy(&output.stderr).into(),
        message: failure.into(),
    })
}

/// The words of a command line that a tool has printed.
pub fn words(line: &str) -> Vec<String> {
    shlex::split(line).unwrap_or_default()
}

/// `text` as one word of a shell.
pub fn quoted(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into()
}

/// The names of the environment variables that change what a compiler or a linker makes.
pub fn compiler_variables() -> impl Iterator<Item = &'static str> {
    let common = ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"];
    common.into_iter().chain(FAMILIES.iter().flat_map(|family| family.variables).copied())
}

/// A cache key for `command`: its text, and the variables that a compiler reads.
pub fn identity(command: &Command) -> String {
    format!("{command:?} {:?}", Vec::from_iter(compiler_variables().map(env::var_os)))
}

/// The environment's variables whose name `matters`, in order.
pub fn variables(matters: impl Fn(&str) -> bool) -> Vec<(OsString, OsString)> {
    let mut found: Vec<_> =
        env::vars_os().filter(|(name, _)| name.to_str().is_some_and(&matters)).collect();
    found.sort();
    found
}

/// The folders `first`, then those of the variable `name`.
pub fn search_path(first: impl IntoIterator<Item = PathBuf>, name: &str) -> OsString {
    let inherited = env::var_os(name).filter(|list| !list.is_empty());
    env::join_paths(first.into_iter().chain(inherited.iter().flat_map(env::split_paths)))
        .unwrap_or_default()
}

/// Replaces the archive `path` with one that holds `objects`.
pub fn archive<'a>(
    binutils: &Binutils,
    path: &Path,
    objects: impl IntoIterator<Item = &'a PathBuf>,
) -> Result<()> {
    let _ = std::fs::remove_file(path);
    run(
        binutils.find(binutils.ar)?.command().arg("qcsD").arg(path).args(objects),
        "cannot make an archive",
    )
    .map(drop)
}

/// The items of a list in a tool's JSON.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
