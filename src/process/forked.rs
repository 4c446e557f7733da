//! A child's first steps after the fork.

use super::{Kind, socket};
use crate::system::environment;
use crate::value::Reader;
use std::io::{self, Read};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;

/// What a member has when it starts.
pub(crate) struct Forked {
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
    member: &dyn Fn(Forked),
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
                member(Forked { channel, order, extras: descriptors.collect() })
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
