//! What a member's process tells the rank that started it, as notes on its channel.
//!
//! A note is its topic (1 byte), its length (8) and its content. Notes leave at once, so the rank
//! knows where the member was even if that is killed.

use super::socket;
use std::io::Write;
use std::os::fd::{IntoRawFd, RawFd};
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Topic {
    /// What statements and steps print. The rank answers with a byte once it has passed that on.
    Output,
    /// What they print to standard error.
    Error,
    /// The file to which the latest puppet to start writes its standard error.
    ErrorFile,
    /// The attempt of a `retry` or `choice` that is under way.
    Attempt,
    /// Why this process has failed.
    Cause,
    /// It is past its time limit, and is to be killed with all that it has started.
    Expired,
    /// The item's outcome, and all that it has left.
    Report,
    /// Files that it is about to use.
    Files,
}

const TOPICS: [Topic; 8] = [
    Topic::Output,
    Topic::Error,
    Topic::ErrorFile,
    Topic::Attempt,
    Topic::Cause,
    Topic::Expired,
    Topic::Report,
    Topic::Files,
];
/// The bytes of a note's topic and length.
const HEAD: usize = 9;
/// A note of this size leaves in one piece, so those of two threads do not mix.
const WHOLE: usize = 4096;

/// The channel, and the process that may use it: a puppet's own children inherit the descriptor.
static CHANNEL: OnceLock<(RawFd, u32)> = OnceLock::new();

/// Marks this process as a member, whose rank is at the other end of `channel`.
pub(crate) fn connect(channel: UnixStream) {
    CHANNEL.get_or_init(|| (channel.into_raw_fd(), std::process::id()));
}

/// Whether this is a member's own process.
#[inline]
pub(crate) fn exists() -> bool {
    CHANNEL.get().is_some()
}

fn channel() -> Option<RawFd> {
    CHANNEL.get().filter(|own| own.1 == std::process::id()).map(|own| own.0)
}

/// Sends a note, if this is a member's process. It may be called from a signal handler.
pub(crate) fn tell(topic: Topic, content: &[u8]) {
    let Some(channel) = channel() else { return };
    let mut note = [topic as u8; WHOLE];
    note[1..HEAD].copy_from_slice(&(content.len() as u64).to_le_bytes());
    let (first, rest) = content.split_at(content.len().min(WHOLE - HEAD));
    note[HEAD..][..first.len()].copy_from_slice(first);
    let sent = socket::send(channel, &note[..HEAD + first.len()]);
    let _ = sent.and_then(|()| socket::send(channel, rest));
}

/// Sends printed text, and waits until it is ahead of whatever a puppet prints next.
pub(crate) fn tell_text(topic: Topic, text: &[u8]) {
    let Some(channel) = channel() else { return };
    let mut answer = 0_u8;
    for piece in text.chunks(WHOLE - HEAD) {
        tell(topic, piece);
        // SAFETY: `answer` has room for the one byte that is read.
        drop(socket::uninterrupted(|| unsafe { libc::read(channel, (&raw mut answer).cast(), 1) }));
    }
}

/// Sends the start of a message as the cause.
pub(crate) fn tell_cause(cause: std::fmt::Arguments) {
    let mut buffer = [0; WHOLE - HEAD];
    let mut room = &mut buffer[..];
    let _ = room.write_fmt(cause);
    let unused = room.len();
    tell(Topic::Cause, &buffer[..buffer.len() - unused]);
}

/// On the rank: gives each whole note at the start of `unread` to `take`, and removes it.
pub(crate) fn read_notes(unread: &mut Vec<u8>, mut take: impl FnMut(Topic, &[u8])) {
    let mut rest = &unread[..];
    while let Some((&[topic, ref length @ ..], body)) = rest.split_first_chunk::<HEAD>()
        && let Some((content, next)) = body.split_at_checked(u64::from_le_bytes(*length) as usize)
    {
        if let Some(&topic) = TOPICS.get(usize::from(topic)) {
            take(topic, content);
        }
        rest = next;
    }
    unread.drain(..unread.len() - rest.len());
}
