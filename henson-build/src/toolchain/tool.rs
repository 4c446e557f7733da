//! Finds and runs outside programs. No shell is involved.

use crate::cache;
use henson_project::error::{Error, Result};
use std::ffi::OsStr;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

/// A program. Its hash changes when it is replaced.
#[derive(Clone, Hash)]
pub struct Tool {
    pub path: PathBuf,
    version: String,
}

impl Tool {
    /// The program `name` on the path. Debian has it in `package`.
    pub fn find(name: &str, package: &str) -> Result<Self> {
        let missing = |_| {
            Error::new(format!("`{name}` is needed, but is not on the path"))
                .help(format!("on Debian and Ubuntu: sudo apt install {package}"))
        };
        which::which(name).map(Self::at).map_err(missing)
    }

    pub fn binutil(name: &str) -> Result<Self> {
        Self::find(name, "binutils")
    }

    pub fn at(path: PathBuf) -> Self {
        Self { version: cache::fingerprint(&path), path }
    }

    /// This wrapper, which changes when the tool that it calls does.
    pub fn with(self, inner: &Tool) -> Self {
        Self { version: format!("{} {}", self.version, inner.version), ..self }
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

/// All that tells one run of a command from another.
pub fn identity(command: &Command) -> String {
    let paths =
        ["CPATH", "C_INCLUDE_PATH", "CPLUS_INCLUDE_PATH", "LIBRARY_PATH"].map(std::env::var_os);
    format!("{command:?} {paths:?}")
}
