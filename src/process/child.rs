//! A rank's handle to one of its children.

use super::{Kind, socket, zygote};
use crate::value::Writer;
use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

/// A longer order is not copied into one message with the environment.
const SHORT_ORDER: usize = 16 << 10;

/// What a child starts with.
pub(crate) struct Setup<'a> {
    pub folder: &'a Path,
    /// Each `NAME=VALUE`, followed by a NUL.
    pub variables: &'a [u8],
    /// Its standard input, which by default is empty.
    pub input: Option<RawFd>,
    /// Its standard output and error.
    pub outputs: [RawFd; 2],
    /// At most two more descriptors for a member, or a program's PMI socket.
    pub extras: &'a [RawFd],
    /// A program's affinity mask, or nothing for the rank's.
    pub cores: &'a [u8],
}

impl<'a> Setup<'a> {
    /// For a child in the current folder.
    pub fn new(variables: &'a [u8], outputs: [RawFd; 2]) -> Self {
        Self { folder: Path::new("."), variables, input: None, outputs, extras: &[], cores: &[] }
    }
}

/// A running child. Dropping it kills the child and all that it has started.
pub(crate) struct Child {
    control: UnixStream,
    /// A socket to the child. It closes when the child runs another program.
    pub channel: UnixStream,
}

impl Child {
    /// Starts a member, which gets `order`.
    pub fn member(setup: &Setup, order: &[u8]) -> io::Result<Self> {
        Self::start(Kind::Member, setup, order)
    }

    /// Starts a program, and waits until it runs. Each of its `words` is followed by a NUL.
    #[cfg(feature = "mpi")]
    pub fn program(kind: Kind, setup: &Setup, words: &[u8]) -> io::Result<Self> {
        let mut child = Self::start(kind, setup, words)?;
        child.confirm_start().map(|()| child)
    }

    /// Starts a command without waiting for it, which saves two context switches. If it fails,
    /// [`Self::confirm_start`] says whether it has run at all.
    pub fn command(setup: &Setup, words: &[u8]) -> io::Result<Self> {
        Self::start(Kind::Command, setup, words)
    }

    /// Waits until the child runs its program, and fails if it cannot.
    pub fn confirm_start(&mut self) -> io::Result<()> {
        let mut error = [0; 4];
        match self.channel.read_exact(&mut error) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_le_bytes(error))),
            Err(_) => Ok(()),
        }
    }

    fn start(kind: Kind, setup: &Setup, order: &[u8]) -> io::Result<Self> {
        let (control, far_control) = UnixStream::pair()?;
        let (channel, far_channel) = UnixStream::pair()?;
        let folder = open_folder(setup.folder)?;
        let nothing = setup.input.is_none().then(|| File::open("/dev/null")).transpose()?;
        let input = setup.input.or(nothing.as_ref().map(File::as_raw_fd));
        let own = [far_control.as_raw_fd(), far_channel.as_raw_fd(), folder.as_raw_fd()];
        let streams = input.into_iter().chain(setup.outputs).chain(setup.extras.iter().copied());
        let mut message = Writer::default();
        [setup.cores, setup.variables, order].iter().for_each(|part| message.put(&part.len()));
        message.bytes.extend_from_slice(setup.cores);
        message.bytes.extend_from_slice(setup.variables);
        // What fits into the socket goes ahead of the request, so that its reader need not wait for it.
        let (early, late) =
            order.split_at(if order.len() <= SHORT_ORDER { order.len() } else { 0 });
        message.bytes.extend_from_slice(early);
        let sent = socket::send_without_waiting(channel.as_raw_fd(), &message.bytes);
        zygote::request(kind, &own.into_iter().chain(streams).collect::<Vec<_>>())?;
        drop((far_control, far_channel));
        // If the child has already ended, its wait status says why.
        let send = |bytes| socket::send(channel.as_raw_fd(), bytes);
        let _ = send(&message.bytes[sent..]).and_then(|()| send(late));
        Ok(Self { control, channel })
    }

    /// A descriptor that becomes readable when the child has ended.
    pub fn ending(&self) -> RawFd {
        self.control.as_raw_fd()
    }

    /// Kills the child and all that it has started.
    pub fn kill(&self) {
        let _ = self.control.shutdown(Shutdown::Write);
    }

    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        let mut status = [0; 4];
        self.control.read_exact(&mut status).map_err(|_| {
            io::Error::other("the process that starts this rank's children has ended")
        })?;
        match i32::from_le_bytes(status) {
            error @ ..0 => Err(io::Error::from_raw_os_error(-error)),
            status => Ok(ExitStatus::from_raw(status)),
        }
    }
}

/// How a process has ended, as the rest of a sentence about it.
pub(crate) fn describe(status: ExitStatus) -> String {
    match status.signal() {
        Some(libc::SIGKILL) => format!("ended with {status}, as it would if memory ran out"),
        _ => format!("ended with {status}"),
    }
}

pub(crate) fn open_folder(path: &Path) -> io::Result<OwnedFd> {
    Ok(File::options().read(true).custom_flags(libc::O_PATH | libc::O_DIRECTORY).open(path)?.into())
}
