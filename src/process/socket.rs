//! Unix sockets that carry descriptors, and waits on several descriptors.

use std::io::{self, ErrorKind};
use std::os::fd::{AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::time::{Duration, Instant};

const MOST_DESCRIPTORS: usize = 8;

/// The control message that passes descriptors.
#[repr(C)]
struct Rights {
    header: libc::cmsghdr,
    descriptors: [RawFd; MOST_DESCRIPTORS],
}

/// Repeats a system call that a signal interrupts. It may be called from a signal handler.
pub(crate) fn uninterrupted(mut call: impl FnMut() -> isize) -> io::Result<usize> {
    loop {
        match usize::try_from(call()).map_err(|_| io::Error::last_os_error()) {
            Err(error) if error.kind() == ErrorKind::Interrupted => {}
            result => return result,
        }
    }
}

/// Sends all of `bytes`. It may be called from a signal handler, and never raises SIGPIPE.
pub(crate) fn send(socket: RawFd, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        // SAFETY: the pointer and the length are the slice's.
        let sent = uninterrupted(|| unsafe {
            libc::send(socket, bytes.as_ptr().cast(), bytes.len(), libc::MSG_NOSIGNAL)
        })?;
        bytes = &bytes[sent..];
    }
    Ok(())
}

/// Sends as much of `bytes` as the socket takes at once, and says how much that was.
pub(super) fn send_without_waiting(socket: RawFd, bytes: &[u8]) -> usize {
    let flags = libc::MSG_NOSIGNAL | libc::MSG_DONTWAIT;
    // SAFETY: the pointer and the length are the slice's.
    unsafe { libc::send(socket, bytes.as_ptr().cast(), bytes.len(), flags) }.max(0) as usize
}

/// Calls `transfer` with a message of one byte and of room for `count` descriptors.
fn with_message(
    byte: &mut u8,
    rights: &mut Rights,
    count: usize,
    mut transfer: impl FnMut(&mut libc::msghdr) -> isize,
) -> io::Result<usize> {
    let mut part = libc::iovec { iov_base: std::ptr::from_mut(byte).cast(), iov_len: 1 };
    // SAFETY: all zeros is an empty message.
    let mut message: libc::msghdr = unsafe { std::mem::zeroed() };
    message.msg_iov = &mut part;
    message.msg_iovlen = 1;
    if count > 0 {
        message.msg_control = std::ptr::from_mut(rights).cast();
        message.msg_controllen = size_of::<libc::cmsghdr>() + count * size_of::<RawFd>();
    }
    uninterrupted(|| transfer(&mut message))
}

/// Sends one byte with copies of `descriptors`.
pub(crate) fn pass(socket: &impl AsRawFd, mut byte: u8, descriptors: &[RawFd]) -> io::Result<()> {
    let header = libc::cmsghdr {
        cmsg_len: size_of::<libc::cmsghdr>() + size_of_val(descriptors),
        cmsg_level: libc::SOL_SOCKET,
        cmsg_type: libc::SCM_RIGHTS,
    };
    let mut rights = Rights { header, descriptors: [0; MOST_DESCRIPTORS] };
    rights.descriptors[..descriptors.len()].copy_from_slice(descriptors);
    // SAFETY: the message points to memory that outlives the call.
    let send = |message: &mut libc::msghdr| unsafe {
        libc::sendmsg(socket.as_raw_fd(), message, libc::MSG_NOSIGNAL)
    };
    with_message(&mut byte, &mut rights, descriptors.len(), send).map(drop)
}

/// Receives what [`pass`] has sent.
pub(crate) fn take(socket: &impl AsRawFd) -> io::Result<(u8, Vec<OwnedFd>)> {
    let header = libc::cmsghdr { cmsg_len: 0, cmsg_level: 0, cmsg_type: 0 };
    let mut rights = Rights { header, descriptors: [0; MOST_DESCRIPTORS] };
    let mut byte = 0;
    // SAFETY: the message points to memory that outlives the call.
    let receive = |message: &mut libc::msghdr| unsafe {
        libc::recvmsg(socket.as_raw_fd(), message, libc::MSG_CMSG_CLOEXEC)
    };
    if with_message(&mut byte, &mut rights, MOST_DESCRIPTORS, receive)? == 0 {
        return Err(ErrorKind::UnexpectedEof.into());
    }
    let bytes = rights.header.cmsg_len.saturating_sub(size_of::<libc::cmsghdr>());
    let received = &rights.descriptors[..bytes / size_of::<RawFd>()];
    // SAFETY: the kernel has just opened each of them for this process.
    Ok((byte, received.iter().map(|&number| unsafe { OwnedFd::from_raw_fd(number) }).collect()))
}

/// Waits until one of `descriptors` can be read or has ended, and says which. A signal or the
/// `limit` may end the wait before that. A negative descriptor is left out.
pub(crate) fn wait_for(
    descriptors: impl IntoIterator<Item = RawFd>,
    limit: Option<Duration>,
) -> Vec<bool> {
    let entry = |fd| libc::pollfd { fd, events: libc::POLLIN, revents: 0 };
    let mut entries: Vec<_> = descriptors.into_iter().map(entry).collect();
    let limit = limit.map(timespec);
    let limit = limit.as_ref().map_or(std::ptr::null(), std::ptr::from_ref);
    // SAFETY: the pointer and the count are the vector's, and the limit is null or alive.
    unsafe { libc::ppoll(entries.as_mut_ptr(), entries.len() as _, limit, std::ptr::null()) };
    entries.iter().map(|entry| entry.revents != 0).collect()
}

/// As [`wait_for`], with a time by which the wait ends.
pub(crate) fn wait_until(
    descriptors: impl IntoIterator<Item = RawFd>,
    deadline: Option<Instant>,
) -> Vec<bool> {
    wait_for(
        descriptors,
        deadline.map(|deadline| deadline.saturating_duration_since(Instant::now())),
    )
}

pub(crate) fn timespec(time: Duration) -> libc::timespec {
    libc::timespec { tv_sec: time.as_secs() as _, tv_nsec: time.subsec_nanos().into() }
}
