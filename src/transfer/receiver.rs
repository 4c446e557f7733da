//! One rank's receiving end of a channel.

use super::chunk_ring::{ChunkRing, Shared};
use super::ring::Ring;
use super::route;
use super::wire::{self, Content, END, Entry, Tags};
use crate::comm::link::Link;
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status;
use crate::stall::streams::StreamEnd;
use crate::store::{Array, Layout, Slot, Value};
use crate::trace::{self, Wait};
use crate::value::Kind;
use std::cell::RefCell;
use std::ops::Range;

pub struct Receiver {
    tags: Tags,
    end: &'static StreamEnd,
    names: &'static [&'static str],
    /// The senders that have not ended, in rank order.
    partners: Vec<Partner>,
    /// For each name, what has arrived of this step.
    arrivals: Vec<Arrival>,
    /// On rank 0 of a channel that may drop steps.
    requests: Option<Link>,
    has_received: bool,
    /// Steps that came after this group had ended, counted by the headers of one sender.
    unread: u64,
    first_sender: i32,
}

struct Partner {
    link: Link,
    /// If it is on this node; if not, its latest header.
    ring: Option<Ring>,
    header: Vec<u64>,
    flume: RefCell<Option<ChunkRing>>,
}

impl Partner {
    /// Waits for the next header. False if the stream has ended.
    #[inline]
    fn wait(&mut self, end: &'static StreamEnd) -> bool {
        let (_wait, step) = (trace::wait(Wait::Sender), end.next_step());
        if let Some(ring) = &mut self.ring {
            end.wait(self.link, || (!ring.is_ready()).then_some(step));
            return ring.record().is_some();
        }
        // SAFETY: the header's own room, waited for at once.
        let mut pending = unsafe {
            self.link
                .start_receive(self.header.as_mut_ptr() as usize, size_of_val(&self.header[..]))
        };
        end.wait(self.link, || (!pending.is_done()).then_some(step));
        self.header[0] != END
    }

    /// Receives the elements that follow a header, in messages of `piece` of them if MPI carries them.
    ///
    /// # Safety
    /// `room` is for just those elements.
    unsafe fn fetch(&self, room: Layout, piece: usize, tag: i32, end: &'static StreamEnd) {
        let (link, step) = (self.link.with_tag(tag), end.next_step() - 1);
        // SAFETY: the caller's promise.
        unsafe {
            match self.flume.borrow_mut().as_mut().filter(|flume| flume.carries(&room)) {
                Some(flume) => {
                    flume.receive(room, &|is_over| end.wait(link, || (!is_over()).then_some(step)))
                }
                None => {
                    wire::pieces(room, piece).for_each(|to| link.receive_at(to.address, to.bytes()))
                }
            }
        }
    }

    #[inline]
    fn entries(&self) -> impl Iterator<Item = Entry> {
        wire::entries(self.ring.as_ref().and_then(Ring::record).unwrap_or(&self.header))
    }
}

#[derive(Default)]
struct Arrival {
    present: bool,
    /// All senders' elements together, and how many of them are in.
    total: Option<Layout>,
    filled: usize,
    array: Option<Array>,
}

impl Receiver {
    pub fn new(
        tags: Tags,
        end: &'static StreamEnd,
        senders: Range<usize>,
        names: &'static [&'static str],
        may_drop: bool,
        shared: impl Fn(usize) -> Shared,
    ) -> Self {
        let ranks =
            route::partners(status::rank() as usize, status::size() as usize, senders.len());
        let partner = |rank| {
            let (Shared { ring, flume }, link) =
                (shared(senders.start + rank), Link::new(senders.start + rank, tags.header));
            Partner {
                link,
                ring,
                header: vec![0; wire::capacity(names.len())],
                flume: flume.into(),
            }
        };
        Self {
            tags,
            end,
            names,
            first_sender: (senders.start + ranks.start) as i32,
            partners: ranks.map(partner).collect(),
            arrivals: names.iter().map(|_| Arrival::default()).collect(),
            requests: (may_drop && status::rank() == 0)
                .then(|| Link::new(senders.start, tags.request)),
            has_received: false,
            unread: 0,
        }
    }

    pub fn receive(&mut self, slots: &[Option<&Slot>], all: bool) -> Outcome<bool> {
        if let Some(requests) = self.requests.filter(|_| self.has_received && !self.has_ended()) {
            requests.send(&[0]);
        }
        self.has_received = true;
        self.partners.retain_mut(|partner| partner.wait(self.end));
        self.end.advance();
        if self.has_ended() {
            slots.iter().flatten().for_each(|slot| slot.mark_stale());
            return Ok(false);
        }

        let outcome = self.measure().and_then(|()| self.deliver(slots, all));
        self.partners.iter_mut().flat_map(|partner| &mut partner.ring).for_each(Ring::release);
        outcome.map(|()| true)
    }

    fn deliver(&mut self, slots: &[Option<&Slot>], all: bool) -> Outcome {
        for partner in &self.partners {
            for entry in partner.entries() {
                let (arrival, slot) = (&mut self.arrivals[entry.name], slots[entry.name]);
                // SAFETY: the room is for this entry's elements.
                arrival.take(&entry, slot, |room| unsafe {
                    partner.fetch(room, entry.piece, self.tags.body, self.end)
                });
            }
        }
        // Scalars come from the last sender, and a queue gets them once.
        for entry in self.partners.last().into_iter().flat_map(Partner::entries) {
            if let (Content::Scalar(kind, word), Some(slot)) = (entry.content, slots[entry.name]) {
                slot.save_scalar(kind, word);
            }
        }
        let mut missing = None;
        for ((arrival, slot), name) in self.arrivals.iter_mut().zip(slots).zip(self.names) {
            if !std::mem::take(&mut arrival.present) && slot.is_some() {
                missing = Some(name);
            }
            if let (Some(_), Some(slot)) = (arrival.total.take(), slot) {
                slot.save(arrival.value());
            }
        }
        match missing {
            Some(name) if all => bail!("the step that arrived holds no `{name}`"),
            _ => Ok(()),
        }
    }

    /// Adds up the senders' arrays.
    fn measure(&mut self) -> Outcome {
        for entry in self.partners.iter().flat_map(Partner::entries) {
            let arrival = &mut self.arrivals[entry.name];
            (arrival.present, arrival.filled) = (true, 0);
            match (entry.content, &mut arrival.total) {
                (Content::Scalar(..), _) => {}
                (Content::Array(part), Some(total)) if total.count > 0 => {
                    if part.count > 0 && part.size != total.size {
                        let (name, a, b) = (self.names[entry.name], total.size, part.size);
                        bail!(
                            "the senders of `{name}` disagree: its elements have {a} and {b} bytes"
                        );
                    }
                    if part.count > 0 && total.kind == Kind::Unknown {
                        total.kind = part.kind;
                    } else if part.count > 0 && !part.kind.may_be(total.kind) {
                        let (name, a, b) = (self.names[entry.name], total.kind, part.kind);
                        bail!("the senders of `{name}` disagree: its elements are {a} and {b}");
                    }
                    total.count += part.count;
                }
                (Content::Array(part), total) => *total = Some(part),
                (Content::Text(text), total) => *total = Some(Layout { kind: Kind::Str, ..text }),
            }
        }
        Ok(())
    }

    pub fn has_ended(&self) -> bool {
        self.partners.is_empty()
    }

    /// Tells the sender that no more requests will come.
    pub fn sign_off(&mut self) {
        if let Some(requests) = self.requests.take() {
            requests.send(&[END]);
        }
    }

    /// Notes a header that came after this group had ended.
    pub fn discard(&mut self, from: Link, header: &[u64]) {
        let index = self.partners.iter().position(|partner| partner.link.rank == from.rank);
        match index {
            Some(index) if header[0] == END => drop(self.partners.remove(index)),
            _ => self.unread += u64::from(from.rank == self.first_sender),
        }
    }

    /// As [`Receiver::discard`], for all that is in the rings. False if that is nothing.
    pub fn discard_shared(&mut self) -> bool {
        let mut has_any = false;
        self.partners.retain_mut(|Partner { link, ring, flume, .. }| {
            has_any |= flume.get_mut().as_mut().is_some_and(ChunkRing::discard);
            while let Some(ring) = ring.as_mut().and_then(|ring| ring.is_ready().then_some(ring)) {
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

    /// The steps that were never received.
    pub fn finish(&self) -> u64 {
        self.unread
    }
}

impl Arrival {
    /// Takes one sender's elements: an array's after those before, a string's in their place.
    fn take(&mut self, entry: &Entry, slot: Option<&Slot>, fetch: impl FnOnce(Layout)) {
        let (part, total) = match (entry.content, &self.total) {
            (Content::Array(part), Some(total)) => (part, *total),
            (Content::Text(text), Some(total)) => {
                self.filled = 0;
                (text, Layout { count: text.count, ..*total })
            }
            _ => return,
        };
        if self.filled == 0 {
            let spare = self.array.take().or_else(|| slot?.take_spare());
            self.array = Some(Array::buffered(&total, spare));
        }
        let Some(array) = &self.array else { return };
        let target = array.layout.part(self.filled..self.filled + part.count);
        self.filled += part.count;
        match entry.piece {
            // SAFETY: the buffer has room for all the parts, and an inline part lies in its header.
            0 => unsafe { part.copy_to(&target) },
            _ => fetch(target),
        }
    }

    fn value(&mut self) -> Value {
        match self.array.take() {
            Some(text) if text.layout.kind == Kind::Str => {
                let (start, length) = (text.layout.address as *const u8, text.layout.count);
                // SAFETY: the buffer's own bytes.
                Value::Text(unsafe { std::slice::from_raw_parts(start, length) }.to_vec())
            }
            array => array.map_or(Value::Missing, Value::Array),
        }
    }
}
