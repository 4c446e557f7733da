//! One rank's receiving end of a channel.

use super::arrival::Arrival;
use super::inlets::Inlets;
use super::pieces::Carriage;
use super::ring::Ring;
use super::stream::{Rings, Stream};
use super::wire::{self, END, Form, HeaderEntry};
use crate::comm::link::Link;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::stall::streams::StreamEnd;
use crate::store::Slot;
use crate::trace::{self, Wait};
use crate::value::ValueRef;

pub struct Receiver {
    end: &'static StreamEnd,
    names: &'static [&'static str],
    /// The partners that have not ended, in rank order.
    sources: Vec<Source>,
    inlets: Inlets,
    /// For each name, what has arrived of the current step.
    arrivals: Vec<Arrival>,
    /// Where rank 0 asks for steps, if the channel may drop them.
    requests: Option<Link>,
    has_received: bool,
    /// How many steps came after this group had ended. Only the first sender's headers are counted.
    unread: u64,
    first_sender: i32,
}

/// One of this rank's partners.
struct Source {
    /// Its rank in its group.
    rank: usize,
    link: Link,
    /// The ring that brings its headers, if it is on this node.
    ring: Option<Ring>,
    /// Its latest header, if MPI brings those.
    header: Vec<u64>,
    /// Whether this rank is its only partner.
    has_one_receiver: bool,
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

    /// The values of its latest header.
    #[inline(always)]
    fn entries(&self) -> impl Iterator<Item = HeaderEntry<'_>> {
        wire::entries(self.ring.as_ref().and_then(Ring::record).unwrap_or(&self.header))
    }
}

impl Receiver {
    pub fn new(stream: &Stream, end: &'static StreamEnd, mut rings: Rings) -> Self {
        let Stream { tags, names, route, .. } = stream;
        let first = Link::new(route.senders.start, tags.header);
        let source = |rank| Source {
            rank,
            link: first.to(route.senders.start + rank),
            ring: rings.headers.remove(&rank),
            header: vec![0; wire::capacity(names.len())],
            has_one_receiver: route.receivers_of(rank).len() == 1,
        };
        let sources: Vec<_> = route.senders_of(status::rank() as usize).map(source).collect();
        Self {
            end,
            names,
            first_sender: sources[0].link.rank,
            sources,
            inlets: Inlets::new(
                first.with_tag(tags.body),
                rings.pieces.into_iter(),
                stream.copies > 0,
            ),
            arrivals: names.iter().map(|_| Arrival::default()).collect(),
            requests: (stream.may_drop && status::rank() == 0)
                .then(|| first.with_tag(tags.request)),
            has_received: false,
            unread: 0,
        }
    }

    /// Whether a partner has sent a step that has not been received, or has ended.
    pub fn has_step_waiting(&mut self) -> bool {
        self.sources.iter_mut().any(|source| match &mut source.ring {
            Some(ring) => ring.is_ready(),
            None => source.link.probe().is_some(),
        })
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
                let name = self.names[entry.name];
                if let Err(failure) = self.arrivals[entry.name].measure(name, source.rank, &entry) {
                    self.arrivals.iter_mut().for_each(Arrival::clear);
                    return Err(failure);
                }
            }
        }
        Ok(())
    }

    /// Receives all elements, and saves each value in its slot. An array is the senders' parts in rank
    /// order, and a scalar or a string is the last sender's.
    fn deliver(&mut self, slots: &[Option<&Slot>], needs_all: bool) -> Outcome {
        let mut has_fields = false;
        for (index, source) in self.sources.iter().enumerate() {
            for HeaderEntry { name, form, value, message } in source.entries() {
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
                    (ValueRef::Text(text), _) => {
                        has_fields |= matches!(form, Form::Field);
                        (text, arrival.room_for_text(text.count()))
                    }
                    (ValueRef::Array(part), slot) => {
                        (part, arrival.room_for_part(part.count(), slot))
                    }
                };
                if message == 0 {
                    // SAFETY: `target` is the arrival's own dense memory, sized for this part. That lies in
                    // the header, which is released only later.
                    unsafe { target.unpack_from(part.address) };
                } else {
                    let carriage = Carriage { message, may_use_ring: source.has_one_receiver };
                    self.inlets.push(source.rank, [target.resized()], carriage);
                }
            }
        }
        self.fetch();
        // A field's cells come last, since its slab may be described in a body.
        if has_fields {
            for (arrival, slot) in self.arrivals.iter_mut().zip(slots) {
                arrival.expect_cells(*slot, &mut self.inlets);
            }
            self.fetch();
        }
        let mut missing = None;
        for ((arrival, slot), name) in self.arrivals.iter_mut().zip(slots).zip(self.names) {
            if !arrival.finish(*slot) && slot.is_some() {
                missing = Some(name);
            }
        }
        match missing {
            Some(name) if needs_all => bail!("the step that arrived holds no `{name}`"),
            _ => Ok(()),
        }
    }

    #[inline(always)]
    fn fetch(&mut self) {
        if !self.inlets.is_idle() {
            // SAFETY: each body lies in an arrival's own memory, which was sized as its sender has said.
            unsafe { self.inlets.receive(self.end) };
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
        let mut has_any = self.inlets.discard();
        self.sources.retain_mut(|Source { link, ring, .. }| {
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
