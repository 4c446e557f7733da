//! One child: what its rank asks for and holds, and its first steps after the fork.

use super::{Kind, socket, zygote};
use crate::bytes::{Reader, Writer};
use crate::environment;
use std::fs::File;
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;

/// What a child starts with.
pub(crate) struct Setup<'a> {
    pub folder: &'a Path,
    /// Each `NAME=VALUE`, followed by a NUL.
    pub variables: &'a [u8],
    /// Its standard input, which by default is empty.
    pub input: Option<RawFd>,
    /// Its standard output and error.
    pub outputs: [RawFd; 2],
    /// At most two more descriptors, for a member.
    pub extras: &'a [RawFd],
}

/// A running child. Dropping it kills the child and all that it has started.
pub(crate) struct Child {
    control: UnixStream,
    /// To the child, until that runs another program.
    pub channel: UnixStream,
}

impl Child {
    /// Starts a member, which gets `order`.
    pub fn member(setup: &Setup, order: &[u8]) -> io::Result<Self> {
        Self::start(Kind::Member, setup, order)
    }

    /// Starts a program. Each of its `words` is followed by a NUL.
    pub fn program(kind: Kind, setup: &Setup, words: &[u8]) -> io::Result<Self> {
        let (mut child, mut error) = (Self::start(kind, setup, words)?, [0; 4]);
        match child.channel.read_exact(&mut error) {
            Ok(()) => Err(io::Error::from_raw_os_error(i32::from_le_bytes(error))),
            Err(_) => Ok(child),
        }
    }

    fn start(kind: Kind, setup: &Setup, order: &[u8]) -> io::Result<Self> {
        let ((control, far_control), (channel, far_channel)) =
            (UnixStream::pair()?, UnixStream::pair()?);
        let folder = open_folder(setup.folder)?;
        let nothing = setup.input.is_none().then(|| File::open("/dev/null")).transpose()?;
        let input = setup.input.or(nothing.as_ref().map(File::as_raw_fd));
        let own = [far_control.as_raw_fd(), far_channel.as_raw_fd(), folder.as_raw_fd()];
        let streams = input.into_iter().chain(setup.outputs).chain(setup.extras.iter().copied());
        zygote::request(kind, &own.into_iter().chain(streams).collect::<Vec<_>>())?;
        drop((far_control, far_channel));

        let mut head = Writer::default();
        head.put(&(setup.variables.len()..order.len()));
        head.bytes.extend_from_slice(setup.variables);
        // If the child has already ended, its wait status says why.
        let send = |bytes| socket::send(channel.as_raw_fd(), bytes);
        let _ = send(&head.bytes).and_then(|()| send(order));
        Ok(Self { control, channel })
    }

    /// Becomes readable when the child has ended.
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

/// What a member has when it starts.
pub(crate) struct Born {
    pub channel: UnixStream,
    pub order: Vec<u8>,
    pub extras: Vec<OwnedFd>,
}

/// In a new child: becomes what was asked for, in the process `group` and with the signal `mask`.
pub(super) fn begin(
    kind: Kind,
    descriptors: Vec<OwnedFd>,
    group: libc::pid_t,
    mask: &libc::sigset_t,
    member: &dyn Fn(Born),
) -> ! {
    let mut descriptors = descriptors.into_iter();
    if let Some(mut channel) = descriptors.next().map(UnixStream::from) {
        // SAFETY: this process has one thread, and the descriptors are open. Rust's runtime ignores
        // SIGPIPE, which programs do not expect. SIGUSR1 must not end a member that cannot answer yet.
        unsafe {
            libc::prctl(libc::PR_SET_PDEATHSIG, libc::SIGKILL);
            libc::setpgid(0, group);
            descriptors.next().inspect(|folder| _ = libc::fchdir(folder.as_raw_fd()));
            for (number, stream) in (0..3).zip(&mut descriptors) {
                libc::dup2(stream.as_raw_fd(), number);
            }
            libc::signal(libc::SIGPIPE, libc::SIG_DFL);
            if kind == Kind::Member {
                libc::signal(libc::SIGUSR1, libc::SIG_IGN);
            }
            libc::sigprocmask(libc::SIG_SETMASK, mask, std::ptr::null_mut());
        }
        match read_order(&mut channel) {
            Ok(order) if kind == Kind::Member => {
                member(Born { channel, order, extras: descriptors.collect() })
            }
            Ok(words) => {
                let words = environment::pointers(&words);
                // SAFETY: a list of C strings that ends with null.
                unsafe { libc::execvp(words[0], words.as_ptr()) };
                let error = io::Error::last_os_error().raw_os_error().unwrap_or_default();
                let _ = socket::send(channel.as_raw_fd(), &error.to_le_bytes());
            }
            Err(_) => {}
        }
    }
    // SAFETY: ends a process that has nothing to flush.
    unsafe { libc::_exit(127) }
}

/// Installs the environment that the rank has sent, and returns what follows it.
fn read_order(channel: &mut UnixStream) -> io::Result<Vec<u8>> {
    let mut read = |length| {
        let mut bytes = vec![0; length];
        channel.read_exact(&mut bytes).map(|()| bytes)
    };
    let lengths: std::ops::Range<usize> = Reader::new(&read(2 * size_of::<usize>())?, None).take();
    environment::replace(read(lengths.start)?.leak());
    read(lengths.end)
}
