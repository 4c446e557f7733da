//! The process that a launcher starts in a member's place.
//!
//! It hands what the launcher has given it to a rank on its host, and waits. That rank forks the
//! member, which so has the rank's cores and streams, and whose exact end the rank sees.

use crate::process::socket;
use std::ffi::{CStr, c_char, c_int};
use std::io::{self, Read};
use std::net::Shutdown;
use std::os::fd::{AsRawFd, OwnedFd, RawFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};

/// Its first argument. The second names the launch.
pub(super) const OPTION: &CStr = c"--placeholder-for-member";

/// It runs before the constructors of the executable's libraries, and before a `main` of the user's.
#[used]
#[unsafe(link_section = ".init_array.00100")]
pub(super) static AT_START: extern "C" fn(c_int, *const *const c_char) = at_start;

extern "C" fn at_start(count: c_int, words: *const *const c_char) {
    // SAFETY: the C library passes the arguments of `main`.
    let word = |index| unsafe { CStr::from_ptr(*words.add(index)) };
    if count == 3 && word(1) == OPTION {
        let outcome = hand_over(&word(2).to_string_lossy());
        let _ = outcome.as_ref().inspect_err(|error| {
            eprintln!("rank {} of the item was started on the wrong host: {error}", super::rank())
        });
        // SAFETY: ends a process that has nothing to flush.
        unsafe { libc::_exit(outcome.is_err().into()) }
    }
}

fn address(launch: &str, rank: usize) -> io::Result<SocketAddr> {
    SocketAddr::from_abstract_name(format!("henson-{launch}-{rank}"))
}

fn hand_over(launch: &str) -> io::Result<()> {
    for signal in [libc::SIGTERM, libc::SIGUSR1] {
        // SAFETY: no precondition. A launcher would end the item if this process ended first.
        unsafe { libc::signal(signal, libc::SIG_IGN) };
    }
    let mut rank = UnixStream::connect_addr(&address(launch, super::rank())?)?;
    socket::pass(&rank, 0, super::socket().as_slice())?;
    let mut place = Vec::new();
    crate::system::environment::visit(|variable| {
        if super::gives_place(variable.to_bytes()) {
            place.extend_from_slice(variable.to_bytes_with_nul());
        }
    });
    socket::send(rank.as_raw_fd(), &place)?;
    rank.shutdown(Shutdown::Write)?;
    rank.read_to_end(&mut place).map(drop)
}

/// Where a rank waits for its placeholder.
pub(crate) struct Listener(UnixListener);

/// What a placeholder has handed over. Dropping this ends it.
pub(crate) struct Place {
    /// Each `NAME=VALUE`, followed by a NUL.
    pub variables: Vec<u8>,
    /// To the launcher.
    pub socket: Option<OwnedFd>,
    _placeholder: UnixStream,
}

impl Listener {
    /// For the process that the launcher will call `rank`.
    pub fn new(launch: &str, rank: usize) -> io::Result<Self> {
        UnixListener::bind_addr(&address(launch, rank)?).map(Self)
    }

    pub fn descriptor(&self) -> RawFd {
        self.0.as_raw_fd()
    }

    /// Takes the next connection. None if it is another user's, which such an address cannot keep out.
    pub fn accept(&self) -> io::Result<Option<Place>> {
        let (mut stream, _) = self.0.accept()?;
        let mut peer = libc::ucred { pid: 0, uid: libc::uid_t::MAX, gid: 0 };
        let mut size = size_of_val(&peer) as libc::socklen_t;
        // SAFETY: room of the size given. If the call fails, the user stays one that nobody is.
        let is_ours = unsafe {
            let (level, name) = (libc::SOL_SOCKET, libc::SO_PEERCRED);
            libc::getsockopt(stream.as_raw_fd(), level, name, (&raw mut peer).cast(), &mut size);
            peer.uid == libc::geteuid()
        };
        if !is_ours {
            return Ok(None);
        }
        let (socket, mut variables) = (socket::take(&stream)?.1.pop(), Vec::new());
        stream.read_to_end(&mut variables)?;
        Ok(Some(Place { variables, socket, _placeholder: stream }))
    }
}
