//! Finds and runs outside programs. No shell is involved.

use crate::cache;
use henson_project::error::{Error, Result};
use henson_project::sources::Language;
use serde_json::Value;
use std::env;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

/// A program. Its hash changes when it is replaced.
#[derive(Clone, Hash)]
pub struct Tool {
    pub path: PathBuf,
    version: u64,
}

impl Tool {
    /// The program `name` on the path. Debian has it in `package`.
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

    pub fn binutil(name: &str) -> Result<Self> {
        Self::find(name, "binutils")
    }

    pub fn at(path: PathBuf) -> Self {
        Self {
            version: cache::fingerprint(&path),
            path: std::path::absolute(&path).unwrap_or(path),
        }
    }

    /// This wrapper, which changes when the tool that it calls does.
    pub fn with(self, inner: &Tool) -> Self {
        Self { version: self.version.rotate_left(1) ^ inner.version, ..self }
    }

    pub fn command(&self) -> Command {
        let mut command = Command::new(&self.path);
        command.stdin(Stdio::null());
        command
    }

    /// What it prints when given `arguments`.
    pub fn ask<S: AsRef<OsStr>>(&self, arguments: impl IntoIterator<Item = S>) -> Result<String> {
        let output =
            run(self.command().args(arguments), &format!("{} failed", self.path.display()))?;
        Ok(String::from_utf8_lossy(&output.stdout).trim_end().into())
    }
}

/// Runs `command`. If it fails, the error is `failure`, after what it wrote.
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

/// The variables that change what any compiler or linker does.
pub const VARIABLES: [&str; 6] = [
    "CPATH",
    "C_INCLUDE_PATH",
    "CPLUS_INCLUDE_PATH",
    "LIBRARY_PATH",
    "COMPILER_PATH",
    "GCC_EXEC_PREFIX",
];

/// All that tells one run of a command from another.
pub fn identity(command: &Command) -> String {
    format!("{command:?} {:?}", VARIABLES.map(env::var_os))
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

/// Makes the archive `path` anew.
pub fn archive<'a>(path: &Path, objects: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
    let _ = std::fs::remove_file(path);
    run(
        Tool::binutil("ar")?.command().arg("qcsD").arg(path).args(objects),
        "cannot make an archive",
    )
    .map(drop)
}

/// By GCC's own name first: a module for a newer GCC brings no `cc`.
pub fn plain_compiler(language: Language) -> Result<Tool> {
    let (name, other) = match language {
        Language::Cpp => ("g++", "c++"),
        Language::Fortran => ("gfortran", "gfortran"),
        _ => ("gcc", "cc"),
    };
    Tool::find(name, name).or_else(|error| Tool::find(other, name).or(Err(error)))
}

/// Those of the plain compilers that are installed.
pub fn plain_compilers() -> Vec<Tool> {
    [Language::C, Language::Cpp, Language::Fortran].into_iter().flat_map(plain_compiler).collect()
}

/// The items of a list in a tool's JSON.
pub fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}
