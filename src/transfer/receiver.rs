//! One rank's receiving end of a channel.

use super::route;
use super::wire::{self, Content, END, Entry, Tags};
use crate::abi::Kind;
use crate::comm::link::Link;
use crate::failure::{Outcome, bail};
use crate::stall::streams::End;
use crate::status;
use crate::store::{Array, Layout, Slot, Value};
use crate::trace::{self, Wait};
use std::ops::Range;

pub struct Receiver {
    tags: Tags,
    end: &'static End,
    names: &'static [&'static str],
    /// The senders that have not ended, in rank order, each with its latest header.
    partners: Vec<(Link, Vec<u64>)>,
    /// For each name, what has arrived of this step.
    arrivals: Vec<Arrival>,
    /// On rank 0 of a channel that may drop steps.
    requests: Option<Link>,
    has_received: bool,
    /// Steps that came after this group had ended, counted by the headers of one sender.
    unread: u64,
    first_sender: i32,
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
        end: &'static End,
        senders: Range<usize>,
        names: &'static [&'static str],
        may_drop: bool,
    ) -> Self {
        let ranks =
            route::partners(status::rank() as usize, status::size() as usize, senders.len());
        let partner = |rank| {
            (Link::new(senders.start + rank, tags.header), vec![0; wire::capacity(names.len())])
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
        self.partners.retain_mut(|(link, header)| {
            // SAFETY: the header's own room, waited for at once.
            let pending = unsafe {
                link.start_receive(header.as_mut_ptr() as usize, size_of_val(&header[..]))
            };
            let _wait = trace::wait(Wait::Sender);
            self.end.wait(pending, *link, self.end.next_step());
            header[0] != END
        });
        self.end.advance();
        if self.has_ended() {
            slots.iter().flatten().for_each(|slot| slot.mark_stale());
            return Ok(false);
        }

        self.measure()?;
        for (link, header) in &self.partners {
            for entry in wire::entries(header) {
                let (arrival, slot) = (&mut self.arrivals[entry.name], slots[entry.name]);
                arrival.take(link.with_tag(self.tags.body), &entry, slot);
            }
        }
        // Scalars come from the last sender, and a queue gets them once.
        for entry in self.partners.last().into_iter().flat_map(|(_, header)| wire::entries(header))
        {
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
            _ => Ok(true),
        }
    }

    /// Adds up the senders' arrays.
    fn measure(&mut self) -> Outcome {
        for entry in self.partners.iter().flat_map(|(_, header)| wire::entries(header)) {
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
        let index = self.partners.iter().position(|(link, _)| link.rank == from.rank);
        match index {
            Some(index) if header[0] == END => drop(self.partners.remove(index)),
            _ => self.unread += u64::from(from.rank == self.first_sender),
        }
    }

    /// The steps that were never received.
    pub fn finish(&self) -> u64 {
        self.unread
    }
}

impl Arrival {
    /// Takes one sender's elements: an array's after those before, a string's in their place.
    fn take(&mut self, link: Link, entry: &Entry, slot: Option<&Slot>) {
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
        // SAFETY: the buffer has room for all the parts, and an inline part lies in its header.
        unsafe {
            match entry.piece {
                0 => part.copy_to(&target),
                piece => wire::pieces(target, piece)
                    .for_each(|to| link.receive_at(to.address, to.bytes())),
            }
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
