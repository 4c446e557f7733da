//! Runs an outside program as a step.

use super::words::Start;
use crate::failure::{Failure, Outcome, bail};
use crate::{log, output};
use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};
use std::process::{Command, Stdio};

/// Runs the program of `start`, with no shell, and fails unless it exits with 0.
pub fn command(start: &Start) -> Outcome {
    let words = start.words.strip_suffix(&[0]).unwrap_or_default();
    let mut words = words.split(|&byte| byte == 0).map(OsStr::from_bytes);
    let program = Path::new(words.next().unwrap_or_default());
    let cannot = |error| Failure::new(format_args!("cannot run `{}`: {error}", program.display()));

    // A path is relative to where the job started, whatever `workdir` says.
    let is_path = program.as_os_str().as_bytes().contains(&b'/');
    let found = if is_path { path::absolute(program).map_err(cannot)? } else { program.into() };
    let mut command = Command::new(found);
    command.args(words).stdin(Stdio::null());
    for variable in crate::launcher::variables() {
        command.env_remove(variable);
    }
    let surroundings = start.open()?;
    let [stdout, stderr] = surroundings.streams;
    if let Some(folder) = surroundings.folder {
        command.current_dir(folder);
    }
    match stdout {
        Some(file) => command.stdout(file),
        None if log::is_capturing() => command.stdout(Stdio::piped()),
        None => &mut command,
    };
    match stderr {
        Some(file) => command.stderr(file),
        None if log::is_capturing() => command.stderr(Stdio::piped()),
        None => &mut command,
    };

    output::flush();
    let status = run(&mut command).map_err(cannot)?;
    if !status.success() {
        bail!("`{}` failed with {status}", program.display());
    }
    Ok(())
}

fn run(command: &mut Command) -> io::Result<std::process::ExitStatus> {
    let mut child = command.spawn()?;
    log::relay([child.stdout.take().map(Into::into), child.stderr.take().map(Into::into)])?;
    child.wait()
}
