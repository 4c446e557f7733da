//! Sends what a [`Writer`] holds as messages: first its own bytes, then each large array from its own memory.

use super::link::{Link, MAX_MESSAGE, Pending};
use crate::value::{Reader, Writer};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

/// The counts of messages and of bytes, first for sends and then for receives.
static TRAFFIC: [[AtomicU64; 2]; 2] = [const { [const { AtomicU64::new(0) }; 2] }; 2];

fn tally(direction: usize, bytes: usize) {
    TRAFFIC[direction][0].fetch_add(1, Relaxed);
    TRAFFIC[direction][1].fetch_add(bytes as u64, Relaxed);
}

/// The messages and bytes that this rank has sent, and those that it has received.
pub fn traffic() -> [[u64; 2]; 2] {
    TRAFFIC.each_ref().map(|counts| counts.each_ref().map(|count| count.load(Relaxed)))
}

/// Messages on their way. Dropping this waits until they have left.
pub struct SentPacket {
    pending: Vec<Pending>,
    _bytes: Vec<u8>,
}

impl SentPacket {
    /// Sends what `writer` has to each of `links`.
    ///
    /// # Safety
    /// The arrays that `writer` has borrowed stay alive and unchanged until the result is dropped.
    pub unsafe fn new(writer: Writer, links: impl IntoIterator<Item = Link>) -> Self {
        let mut pending = Vec::new();
        for link in links {
            // A short message ends the first part, whose length the receiver does not know.
            let end = writer.bytes.len().is_multiple_of(MAX_MESSAGE).then_some(&writer.bytes[..0]);
            // SAFETY: the caller keeps the borrowed arrays alive until the result is dropped.
            let bulk = writer.bulk.iter().flatten().map(|&part| unsafe { &*part });
            let first = writer.bytes.chunks(MAX_MESSAGE).chain(end);
            for part in first.chain(bulk.flat_map(|part| part.chunks(MAX_MESSAGE))) {
                tally(0, part.len());
                // SAFETY: `part` is in such an array or in the bytes that the result owns, and
                // dropping the result waits for the send.
                pending.push(unsafe { link.start_send(part.as_ptr() as usize, part.len(), false) });
            }
        }
        Self { pending, _bytes: writer.bytes }
    }

    pub fn has_left(&mut self) -> bool {
        self.pending.retain_mut(|send| !send.is_done());
        self.pending.is_empty()
    }
}

impl Drop for SentPacket {
    fn drop(&mut self) {
        self.pending.drain(..).for_each(Pending::wait);
    }
}

/// What has arrived of a writer's bytes. It must be read to its end.
pub struct Packet {
    pub from: Link,
    bytes: Vec<u8>,
}

impl Packet {
    /// The next packet on `link`, if it has begun to arrive. No other thread may receive with its tag.
    pub fn poll(link: Link) -> Option<Self> {
        // The first probe may only make progress.
        let (from, mut length) = link.probe().or_else(|| link.probe())?;
        let mut bytes = Vec::new();
        loop {
            let start = bytes.len();
            bytes.resize(start + length, 0);
            receive(from, &mut bytes[start..]);
            if length < MAX_MESSAGE {
                return Some(Self { from, bytes });
            }
            length = std::iter::repeat_with(|| from.probe()).flatten().next()?.1;
        }
    }

    /// Waits for the next packet on `link`.
    pub fn wait(link: Link) -> Self {
        super::poll_with_backoff(|| Self::poll(link))
    }

    pub fn read<T>(&self, read: impl FnOnce(&mut Reader) -> T) -> T {
        let fetch = |bytes: &mut [u8]| {
            bytes.chunks_mut(MAX_MESSAGE).for_each(|part| receive(self.from, part))
        };
        read(&mut Reader::new(&self.bytes, Some(&fetch)))
    }
}

fn receive(from: Link, bytes: &mut [u8]) {
    tally(1, bytes.len());
    // SAFETY: the address and the length are those of `bytes`.
    unsafe { from.receive_at(bytes.as_mut_ptr() as usize, bytes.len()) };
}
