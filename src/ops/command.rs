//! Runs an outside program as a step.

use super::start::Start;
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::diagnostics::status;
use crate::params::duration;
use crate::process::{Child, Setup};
use crate::{files, launcher, ordered_output, output};
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::path::{self, Path};
use std::process::ExitStatus;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Runs the program of `start`, with no shell, and fails unless it exits with 0.
pub fn command(start: &Start) -> Outcome {
    let end = start.words.iter().position(|&byte| byte == 0).unwrap_or_default();
    let (program, arguments) = start.words.split_at(end);
    let program = Path::new(OsStr::from_bytes(program));
    let cannot = |error| Failure::new(format_args!("cannot run `{}`: {error}", program.display()));

    // A path is relative to where the job started, whatever `workdir` says.
    let is_path = program.as_os_str().as_bytes().contains(&b'/');
    let found = if is_path { path::absolute(program).map_err(cannot)? } else { program.into() };
    let limit = start.timeout.as_deref().map(duration::parse).transpose().map_err(Failure::new)?;
    let surroundings = start.open()?;
    let folder = surroundings.folder.as_deref().unwrap_or(Path::new("."));
    let words = [found.as_os_str().as_bytes(), arguments].concat();
    let deadline = limit.map(|limit| Instant::now() + limit);
    let run = || run(&words, folder, surroundings.streams, deadline);
    let status =
        files::command::watching(&words, surroundings.folder.as_deref(), run).map_err(cannot)?;
    match (status, program.display()) {
        // A program may answer SIGTERM by exiting with 0 and half a result.
        _ if status::TERMINATING.load(Relaxed) => bail!("stopped early by SIGTERM"),
        (None, name) => bail!("`{name}` passed its `timeout` of {:?}", limit.unwrap_or_default()),
        (Some(status), name) if !status.success() => bail!("`{name}` failed with {status}"),
        _ => Ok(()),
    }
}

/// Returns none if the program was killed at its `deadline`.
fn run(
    words: &[u8],
    folder: &Path,
    [input, output, error]: [Option<File>; 3],
    deadline: Option<Instant>,
) -> io::Result<Option<ExitStatus>> {
    // This gives the end that we read, if the text must wait for its turn, and the end that the program writes.
    let ends = |file: Option<File>| -> io::Result<[Option<OwnedFd>; 2]> {
        match file {
            None if ordered_output::is_capturing() => {
                io::pipe().map(|(own, far)| [Some(own.into()), Some(far.into())])
            }
            file => Ok([None, file.map(Into::into)]),
        }
    };
    let [own_output, output] = ends(output)?;
    let [own_error, error] = ends(error)?;
    let or = |end: &Option<OwnedFd>, job| end.as_ref().map_or(job, AsRawFd::as_raw_fd);
    let outputs = [or(&output, libc::STDOUT_FILENO), or(&error, status::STDERR.load(Relaxed))];
    let variables = &launcher::environment(|_| true);
    let input = input.as_ref().map(File::as_raw_fd);
    output::flush();
    let mut child =
        Child::command(&Setup { folder, variables, input, outputs, extras: &[] }, words)?;
    drop((output, error));

    let is_in_time = ordered_output::relay([own_output, own_error], child.ending(), deadline)?;
    if !is_in_time {
        child.kill();
    }
    let status = child.wait()?;
    if !status.success() {
        child.confirm_start()?;
    }
    Ok(is_in_time.then_some(status))
}
