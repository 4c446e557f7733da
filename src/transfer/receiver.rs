//! One rank's receiving end of a channel.

use super::chunk_ring::{ChunkRing, Rings};
use super::ring::Ring;
use super::route;
use super::wire::{self, END, HeaderEntry, Tags};
use crate::comm::link::Link;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::stall::streams::StreamEnd;
use crate::store::{Array, Slot, Value};
use crate::trace::{self, Wait};
use crate::value::{Flat, ValueRef};
use std::cell::RefCell;
use std::ops::Range;

pub struct Receiver {
    tags: Tags,
    end: &'static StreamEnd,
    names: &'static [&'static str],
    /// The senders that have not ended, in rank order.
    sources: Vec<Source>,
    /// For each name, what has arrived of the current step.
    arrivals: Vec<Arrival>,
    /// Where rank 0 asks for steps, if the channel may drop them.
    requests: Option<Link>,
    has_received: bool,
    /// How many steps came after this group had ended. Only the first sender's headers are counted.
    unread: u64,
    first_sender: i32,
}

/// One of this rank's senders.
struct Source {
    link: Link,
    /// The ring that brings its headers, if it is on this node.
    ring: Option<Ring>,
    /// Its latest header, if MPI brings those.
    header: Vec<u64>,
    chunks: RefCell<Option<ChunkRing>>,
}

impl Source {
    /// Waits for the next header. Returns false if the stream has ended.
    #[inline]
    fn wait(&mut self, end: &'static StreamEnd) -> bool {
        let _wait = trace::wait(Wait::Sender);
        let step = end.next_step();
        if let Some(ring) = &mut self.ring {
            end.wait(self.link, || (!ring.is_ready()).then_some(step));
            return ring.record().is_some();
        }
        // SAFETY: the buffer is `header`, which nothing uses until the receive has completed below.
        let mut pending = unsafe {
            self.link
                .start_receive(self.header.as_mut_ptr() as usize, size_of_val(&self.header[..]))
        };
        end.wait(self.link, || (!pending.is_done()).then_some(step));
        self.header[0] != END
    }

    /// Receives the elements that follow a header. If MPI carries them, each message has `piece` of them.
    ///
    /// # Safety
    /// `target` is dense and writable, and has the size and count of those elements.
    unsafe fn fetch(&self, target: Flat, piece: usize, tag: i32, end: &'static StreamEnd) {
        let link = self.link.with_tag(tag);
        let step = end.next_step() - 1;
        // SAFETY: the caller guarantees that `target` has room for just what was sent.
        unsafe {
            match self.chunks.borrow_mut().as_mut().filter(|chunks| chunks.carries(&target)) {
                Some(chunks) => chunks
                    .receive(target, &|is_ready| end.wait(link, || (!is_ready()).then_some(step))),
                None => wire::pieces(target, piece)
                    .for_each(|part| link.receive_at(part.address, part.bytes())),
            }
        }
    }

    /// The values of its latest header.
    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = HeaderEntry> {
        wire::entries(self.ring.as_ref().and_then(Ring::record).unwrap_or(&self.header))
    }
}

/// What has arrived for one name.
#[derive(Default)]
struct Arrival {
    is_present: bool,
    /// The type and the number of its elements, which for an array are all senders' together.
    total: Option<Flat>,
    /// How many of those have been received.
    filled: usize,
    /// The string or the array that is being received.
    value: Value,
}

impl Receiver {
    /// `rings` gives the rings that this rank shares with a sender.
    pub fn new(
        tags: Tags,
        end: &'static StreamEnd,
        senders: Range<usize>,
        names: &'static [&'static str],
        may_drop: bool,
        rings: impl Fn(usize) -> Rings,
    ) -> Self {
        let ranks =
            route::partners(status::rank() as usize, status::size() as usize, senders.len());
        let source = |rank| {
            let Rings { headers, chunks } = rings(senders.start + rank);
            Source {
                link: Link::new(senders.start + rank, tags.header),
                ring: headers,
                header: vec![0; wire::capacity(names.len())],
                chunks: chunks.into(),
            }
        };
        Self {
            tags,
            end,
            names,
            first_sender: (senders.start + ranks.start) as i32,
            sources: ranks.map(source).collect(),
            arrivals: names.iter().map(|_| Arrival::default()).collect(),
            requests: (may_drop && status::rank() == 0)
                .then(|| Link::new(senders.start, tags.request)),
            has_received: false,
            unread: 0,
        }
    }

    /// Does the work of [`super::Channel::receive`].
    pub fn receive(&mut self, slots: &[Option<&Slot>], needs_all: bool) -> Outcome<bool> {
        if let Some(requests) = self.requests.filter(|_| self.has_received && !self.has_ended()) {
            requests.send(&[0]);
        }
        self.has_received = true;
        self.sources.retain_mut(|source| source.wait(self.end));
        self.end.advance();
        if self.has_ended() {
            slots.iter().flatten().for_each(|slot| slot.mark_stale());
            return Ok(false);
        }

        let outcome = self.measure().and_then(|()| self.deliver(slots, needs_all));
        self.sources.iter_mut().flat_map(|source| &mut source.ring).for_each(Ring::release);
        outcome.map(|()| true)
    }

    /// Notes which names the step holds, and adds up the senders' parts of each array.
    fn measure(&mut self) -> Outcome {
        for source in &self.sources {
            for entry in source.entries() {
                let arrival = &mut self.arrivals[entry.name];
                arrival.is_present = true;
                arrival.filled = 0;
                arrival.total = match (entry.value, arrival.total) {
                    (ValueRef::Array(part), Some(total)) => {
                        Some(joined(self.names[entry.name], total, part)?)
                    }
                    (value, _) => value.elements(),
                };
            }
        }
        Ok(())
    }

    /// Receives all elements, and saves each value in its slot. An array is the senders' parts in rank
    /// order, and a scalar or a string is the last sender's.
    fn deliver(&mut self, slots: &[Option<&Slot>], needs_all: bool) -> Outcome {
        for (index, source) in self.sources.iter().enumerate() {
            for HeaderEntry { name, value, piece } in source.entries() {
                let arrival = &mut self.arrivals[name];
                let (part, target) = match (value, slots[name]) {
                    // Saving each sender's scalar would push several onto a queue.
                    (ValueRef::Scalar(element_type, word), Some(slot))
                        if index + 1 == self.sources.len() =>
                    {
                        slot.save_scalar(element_type, word);
                        continue;
                    }
                    (ValueRef::Scalar(..), _) => continue,
                    (ValueRef::Text(text), _) => (text, arrival.room_for_text(text.count())),
                    (ValueRef::Array(part), slot) => {
                        (part, arrival.room_for_part(part.count(), slot))
                    }
                };
                // SAFETY: `target` is the arrival's own dense memory, sized for this part. A part that
                // does not follow the header lies in it, and the header is released only later.
                unsafe {
                    match piece {
                        0 => target.unpack_from(part.address),
                        _ => source.fetch(target, piece, self.tags.body, self.end),
                    }
                }
            }
        }
        let mut missing = None;
        for ((arrival, slot), name) in self.arrivals.iter_mut().zip(slots).zip(self.names) {
            let is_present = std::mem::take(&mut arrival.is_present);
            let has_elements = arrival.total.take().is_some();
            match slot {
                Some(_) if !is_present => missing = Some(name),
                Some(slot) if has_elements => slot.save(std::mem::take(&mut arrival.value)),
                _ => {}
            }
        }
        match missing {
            Some(name) if needs_all => bail!("the step that arrived holds no `{name}`"),
            _ => Ok(()),
        }
    }

    pub fn has_ended(&self) -> bool {
        self.sources.is_empty()
    }

    /// Tells the sender that no more requests will come.
    pub fn end_requests(&mut self) {
        if let Some(requests) = self.requests.take() {
            requests.send(&[END]);
        }
    }

    /// Counts a header that MPI has brought after this group had ended.
    pub fn discard(&mut self, from: Link, header: &[u64]) {
        let index = self.sources.iter().position(|source| source.link.rank == from.rank);
        match index {
            Some(index) if header[0] == END => drop(self.sources.remove(index)),
            _ => self.unread += u64::from(from.rank == self.first_sender),
        }
    }

    /// Counts and drops all that is in the rings after this group has ended. Returns whether there was anything.
    pub fn discard_from_rings(&mut self) -> bool {
        let mut has_any = false;
        self.sources.retain_mut(|Source { link, ring, chunks, .. }| {
            has_any |= chunks.get_mut().as_mut().is_some_and(ChunkRing::discard);
            let Some(ring) = ring else { return true };
            while ring.is_ready() {
                has_any = true;
                if ring.record().is_none() {
                    return false;
                }
                self.unread += u64::from(link.rank == self.first_sender);
                ring.release();
            }
            true
        });
        has_any
    }

    /// The number of steps that were never received.
    pub fn unread(&self) -> u64 {
        self.unread
    }
}

/// Describes the array `name` after another sender's `part` is added to the `total` so far. An empty
/// part may have any type.
fn joined(name: &str, total: Flat, part: Flat) -> Outcome<Flat> {
    match (total.count(), part.count()) {
        (0, _) => return Ok(part),
        (_, 0) => return Ok(total),
        _ => {}
    }
    let size = total.element_size;
    if part.element_size != size {
        let other = part.element_size;
        bail!("the senders of `{name}` disagree: its elements have {size} and {other} bytes");
    }
    if let (Some(first), Some(other)) = (total.element_type(), part.element_type())
        && !other.can_be_read_as(first)
    {
        bail!("the senders of `{name}` disagree: its elements are {first} and {other}");
    }
    let element_type = total.element_type().or(part.element_type());
    Ok(Flat::dense(0, element_type, size, total.count() + part.count()))
}

impl Arrival {
    /// Returns room for a string, which replaces that of an earlier sender.
    fn room_for_text(&mut self, length: usize) -> Flat {
        let mut text = vec![0; length];
        let room = Flat::of(std::ptr::from_mut::<[u8]>(&mut text));
        self.value = Value::Text(text);
        room
    }

    /// Returns room for the next `count` elements of the array. Its memory is that of the previous step,
    /// which is in `slot`, or still here if there is no slot.
    #[inline(always)]
    fn room_for_part(&mut self, count: usize, slot: Option<&Slot>) -> Flat {
        let held = match std::mem::take(&mut self.value) {
            Value::Array(array) => Some(array),
            _ => None,
        };
        let array = match held {
            Some(array) if self.filled > 0 => array,
            spare => {
                let total = self.total.as_ref().expect("`measure` has seen this part");
                Array::buffered(total, spare.or_else(|| slot?.take_spare()))
            }
        };
        let room = array.descriptor().flattened().part(self.filled..self.filled + count);
        self.filled += count;
        self.value = Value::Array(array);
        room
    }
}
