//! The process that a launcher starts in the place of a member, or of an installed program's process.
//!
//! The placeholder hands its PMI socket and its rank's variables to a rank of the job on its host,
//! and then waits. That rank forks the member. The member therefore has the rank's cores and
//! streams, and the rank sees its exit status.

use super::witness;
use crate::process::socket;
use std::ffi::{CStr, OsStr, c_char, c_int};
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

/// A placeholder's first argument. The second is the name of the launch.
pub(super) const OPTION: &CStr = c"--placeholder-for-member";

/// This constructor runs before those of the executable's libraries, and before a user's `main`.
#[used]
#[unsafe(link_section = ".init_array.00100")]
pub(super) static AT_START: extern "C" fn(c_int, *const *const c_char) = at_start;

extern "C" fn at_start(count: c_int, words: *const *const c_char) {
    // SAFETY: the C library passes `main`'s arguments, and only indices below `count` are read.
    let word = |index| unsafe { CStr::from_ptr(*words.add(index)) };
    if count == 3 && word(1) == OPTION {
        let outcome = hand_over(&word(2).to_string_lossy());
        let _ = outcome.as_ref().inspect_err(|error| {
            eprintln!("rank {} of the item was started on the wrong host: {error}", super::rank())
        });
        // SAFETY: `_exit` has no precondition, and the process has nothing to flush.
        unsafe { libc::_exit(outcome.is_err().into()) }
    } else if count > 3 && word(1) == witness::OPTION {
        let rest = (2..count as usize).map(|index| OsStr::from_bytes(word(index).to_bytes()));
        let code = witness::run(&rest.collect::<Vec<_>>())
            .inspect_err(|error| eprintln!("`{}`: {error}", word(3).to_string_lossy()));
        // MPICH's launcher ends the other copies only if one dies of a signal.
        // SAFETY: neither call has a precondition, and the process has nothing to flush.
        unsafe { libc::_exit(code.unwrap_or_else(|_| libc::raise(libc::SIGKILL))) }
    }
}

fn address(launch: &str, rank: usize) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("henson-{launch}-{rank}"))
}

fn hand_over(launch: &str) -> io::Result<()> {
    for signal in [libc::SIGTERM, libc::SIGUSR1] {
        // SAFETY: ignoring a signal installs no handler. The signals are ignored because the
        // launcher would end the item if the placeholder ended before its member.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let mut rank = UnixStream::connect_addr(&address(launch, super::rank())?)?;
    socket::pass(&rank, 0, super::socket().as_slice())?;
    let mut variables = Vec::new();
    crate::system::environment::visit(|variable| {
        // The socket gets another number in the process that takes it over.
        let text = variable.to_bytes();
        if super::is_rank_variable(text) && !text.starts_with(b"PMI_FD=") {
            variables.extend_from_slice(variable.to_bytes_with_nul());
        }
    });
    socket::send(rank.as_raw_fd(), &variables)?;
    rank.shutdown(Shutdown::Write)?;
    rank.read_to_end(&mut variables).map(drop)
}

/// The socket on which a rank waits for its placeholder.
pub(crate) struct Listener(UnixListener);

/// What a placeholder has handed over. Dropping this ends the placeholder.
pub(crate) struct Handoff {
    /// Each `NAME=VALUE`, followed by a NUL.
    pub variables: Vec<u8>,
    /// The PMI socket to the launcher.
    pub socket: Option<OwnedFd>,
    _placeholder: UnixStream,
}

impl Listener {
    /// Listens for the placeholder to which the launcher will give this `rank`.
    pub fn new(launch: &str, rank: usize) -> io::Result<Self> {
        UnixListener::bind_addr(&address(launch, rank)?).map(Self)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Accepts the next connection. Gives `None` if it is from another user, since an abstract
    /// socket has no permissions to keep those out.
    pub fn accept(&self) -> io::Result<Option<Handoff>> {
        let (mut stream, _) = self.0.accept()?;
        let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: 0 };
        let mut size = size_of_val(&peer) as libc::socklen_t;
        // SAFETY: `peer` has `size` bytes. If the call fails, `peer.uid` keeps a value that no user
        // has.
        let is_ours = unsafe {
            let level = libc::SOL_SOCKET;
            let name = libc::SO_PEERCRED;
            libc::getsockopt(stream.as_raw_fd(), level, name, (&raw mut peer).cast(), &mut size);
            peer.uid == libc::geteuid()
        };
        if !is_ours {
            return Ok(None);
        }
        let socket = socket::take(&stream)?.1.pop();
        let mut variables = Vec::new();
        stream.read_to_end(&mut variables)?;
        Ok(Some(Handoff { variables, socket, _placeholder: stream }))
    }
}
