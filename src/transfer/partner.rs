//! Sends headers to one partner, and keeps the sender from running too far ahead of it.

use super::ring::Ring;
use super::wire::{self, END, HeaderWriter, INLINE_BYTES};
use crate::comm::link::{Link, Pending};
use crate::stall::streams::StreamEnd;
use crate::trace::{self, Wait};
use std::collections::VecDeque;

/// MPI buffers small messages without limit, so a fast sender could fill its receiver's memory. After
/// this many bytes, one header is therefore sent synchronously, and the next such header waits for it.
const FLOW_WINDOW: usize = 1 << 20;
/// What each step counts towards the window on top of its bytes, since MPI keeps a record of it.
const STEP_WEIGHT: usize = FLOW_WINDOW / 128;

pub struct Partner {
    /// Its rank in its group.
    pub rank: usize,
    link: Link,
    /// How many steps it must be able to leave untaken without holding this rank up, if it sends back.
    copies: usize,
    /// The most words in a header that goes through the ring.
    longest: usize,
    /// If there is no ring, MPI carries the headers, with the fields below.
    ring: Option<Ring>,
    header: Vec<u64>,
    /// The bytes that count towards the current window.
    unconfirmed: usize,
    /// The synchronous sends that are not known to have ended, the oldest first.
    confirming: VecDeque<Confirming>,
}

struct Confirming {
    request: Pending,
    step: u64,
    _header: Vec<u64>,
}

impl Partner {
    pub fn new(rank: usize, link: Link, ring: Option<Ring>, copies: usize) -> Self {
        Self {
            rank,
            link,
            copies,
            longest: ring.as_ref().map_or(0, |ring| ring.longest_of(copies)),
            ring,
            header: Vec::new(),
            unconfirmed: 0,
            confirming: VecDeque::new(),
        }
    }

    /// Waits until it has taken the headers up to `step`, as far as those were confirmed.
    pub fn await_step(&mut self, end: &'static StreamEnd, step: u64) {
        if let Some(ring) = self.ring.as_ref().filter(|ring| ring.records_taken() < step) {
            let _wait = trace::wait(Wait::Receiver);
            end.wait(self.link, || (ring.records_taken() < step).then_some(step));
        }
        while let Some(mut send) = self.confirming.pop_front_if(|send| send.step <= step) {
            let _wait = trace::wait(Wait::Receiver);
            end.wait(self.link, || (!send.request.is_done()).then_some(send.step));
        }
    }

    /// Sends a header for `values` values, whose elements take `bytes` bytes in all. `fill` writes the
    /// header, and returns its length in words. [`Self::await_step`] can wait for one that is `confirmed`.
    #[inline]
    pub fn send_header(
        &mut self,
        end: &'static StreamEnd,
        (values, bytes): (usize, usize),
        confirmed: bool,
        fill: impl FnOnce(HeaderWriter) -> usize,
    ) {
        let never_copies = self.copies == 0;
        if let Some(ring) = &mut self.ring {
            let most = (self.longest - wire::words(values, 0)) * 8;
            // Unless all elements fit, only small arrays go in the header.
            let inline = if bytes <= most { bytes } else { INLINE_BYTES };
            let words = wire::words(values, inline);
            if !ring.has_room(words) {
                let _wait = trace::wait(Wait::Receiver);
                end.wait(self.link, || (!ring.has_room(words)).then(|| ring.records_taken() + 1));
            }
            return ring
                .write(words, |room| fill(HeaderWriter::new(room, values, inline, never_copies)));
        }
        self.header.resize(wire::capacity(values), 0);
        let used = fill(HeaderWriter::new(&mut self.header, values, INLINE_BYTES, never_copies));
        if !confirmed {
            self.unconfirmed += STEP_WEIGHT + bytes;
            if self.unconfirmed < FLOW_WINDOW {
                return self.link.send(&self.header[..used]);
            }
            self.unconfirmed = 0;
            self.await_step(end, end.next_step().saturating_sub(self.copies as u64));
        }
        self.send_synchronously(self.header[..used].to_vec(), end.next_step());
    }

    fn send_synchronously(&mut self, header: Vec<u64>, step: u64) {
        // SAFETY: the header is kept, unchanged, until the send has ended.
        let request = unsafe {
            self.link.start_send(header.as_ptr() as usize, size_of_val(&header[..]), true)
        };
        self.confirming.push_back(Confirming { request, step, _header: header });
    }

    /// Ends the stream.
    pub fn close(&mut self) {
        match &self.ring {
            Some(ring) => ring.close(),
            None => self.send_synchronously(vec![END], u64::MAX),
        }
    }

    /// Whether every send has ended.
    pub fn has_ended(&mut self) -> bool {
        while self.confirming.pop_front_if(|send| send.request.is_done()).is_some() {}
        self.confirming.is_empty()
    }
}
