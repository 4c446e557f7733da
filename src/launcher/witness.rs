//! Shows that the processes of an installed program have been one MPI job.
//!
//! A serial program, or one whose MPI does not know its launcher, runs as separate copies that all
//! exit with 0. But a launcher closes its PMI socket when a process has finalised through it, and
//! Open MPI can be asked to have the first rank of each of its worlds write a record.

use crate::process::socket;
use crate::system::words;
use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsRawFd, FromRawFd, RawFd};
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::Duration;

/// The first argument with which this executable runs a program and watches it. The second is
/// [`TRUSTED`] or not, and the program's command line follows.
pub(super) const OPTION: &CStr = c"--witness-for-executable";
const TRUSTED: &str = "trusted";

/// How long a launcher may take to close the socket of a process that has finalised.
const CLOSING: Duration = Duration::from_secs(2);

pub(crate) const SEPARATE_COPIES: &str = "its processes have run as separate copies, and not as one \
    MPI job: it has not started and finalised MPI, or its MPI is not its launcher's. Give a serial \
    program one rank, and any other the `launcher` of its own MPI; `trust = true` skips this check";

/// The witness of one process.
pub(crate) struct Witness {
    /// The file in memory that Open MPI's rank 0 writes.
    record: File,
    /// Whether a process counts as joined if nothing can show either.
    is_trusted: bool,
}

impl Witness {
    pub fn new(is_trusted: bool) -> io::Result<Self> {
        // SAFETY: the name is a C string, and nothing else owns the new descriptor.
        let record =
            match unsafe { libc::memfd_create(c"henson-world".as_ptr(), libc::MFD_CLOEXEC) } {
                ..0 => return Err(io::Error::last_os_error()),
                // SAFETY: the descriptor is open, and nothing else owns it.
                descriptor => unsafe { File::from_raw_fd(descriptor) },
            };
        Ok(Self { record, is_trusted })
    }

    /// What the process needs in its environment.
    pub fn variables(&self) -> [(&'static str, String); 2] {
        let path = format!("/proc/{}/fd/{}", std::process::id(), self.record.as_raw_fd());
        [
            ("OMPI_MCA_mpi_show_mca_params", "api".into()),
            ("OMPI_MCA_mpi_show_mca_params_file", path),
        ]
    }

    /// Whether the process, which has exited with 0, was the launcher's `rank` in a job of several.
    /// `launcher` is a copy of its PMI socket.
    pub fn has_joined(&self, rank: usize, launcher: Option<RawFd>) -> bool {
        let has_record = self.record.metadata().is_ok_and(|file| file.len() > 0);
        match launcher {
            _ if has_record => rank == 0,
            Some(socket) => self.is_trusted || is_closed(socket),
            // Only Open MPI's first rank writes a record, so the others cannot tell.
            None => self.is_trusted || rank > 0,
        }
    }
}

fn is_closed(launcher: RawFd) -> bool {
    let deadline = std::time::Instant::now() + CLOSING;
    while std::time::Instant::now() < deadline {
        if socket::wait_until([launcher], Some(deadline)) == [true] {
            return true;
        }
    }
    false
}

/// What goes between a user's `launcher` and the program, so that each process has a witness.
pub(crate) fn wrapper(executable: &Path, is_trusted: bool) -> Vec<u8> {
    let option = OPTION.to_str().unwrap_or_default();
    let trust = if is_trusted { TRUSTED } else { "doubted" };
    words::join([executable, option.as_ref(), trust.as_ref()])
}

/// Runs the program in the `arguments` that follow [`OPTION`], and returns the code to exit with.
pub(super) fn run(arguments: &[&OsStr]) -> io::Result<i32> {
    let [trust, program, arguments @ ..] = arguments else {
        return Err(io::ErrorKind::InvalidInput.into());
    };
    let witness = Witness::new(*trust == TRUSTED)?;
    let mut command = Command::new(program);
    command.args(arguments).envs(witness.variables());
    // MPICH's launcher never ends the input of the others, so a separate copy would wait on it for ever.
    if super::rank() > 0 {
        command.stdin(Stdio::null());
    }
    // SAFETY: `prctl` is safe to call between `fork` and `exec`.
    unsafe { command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL))) };
    let mut child = command.spawn()?;
    // SAFETY: ignoring a signal installs no handler. The program gets SIGTERM too, and may take its time.
    unsafe { libc::signal(libc::SIGTERM, libc::SIG_IGN) };
    let status = child.wait()?;
    let is_one_of_several = super::started_several().is_some();
    if status.success() && is_one_of_several && !witness.has_joined(super::rank(), super::socket())
    {
        return Err(io::Error::other(SEPARATE_COPIES));
    }
    Ok(status.code().unwrap_or_else(|| 128 + status.signal().unwrap_or_default()))
}
