//! One rank's sending end of a channel.

use super::chunk_ring::Shared;
use super::parcel::Parcel;
use super::route;
use super::wire::{self, Content, END, INLINE_BYTES, Tags, Writer};
use crate::comm;
use crate::comm::collective::broadcast;
use crate::comm::link::{Link, Pending};
use crate::diagnostics::status;
use crate::stall::{self, streams::StreamEnd};
use crate::store::{Buffer, Layout};
use crate::trace::{self, Wait};
use std::ops::Range;

/// MPI buffers small messages without limit. So one header in this many bytes is confirmed, and a
/// sender that is two such windows ahead waits. A step counts for more than its bytes.
const WINDOW: usize = 1 << 20;
const STEP_WEIGHT: usize = WINDOW / 128;

pub struct Sender {
    tags: Tags,
    end: &'static StreamEnd,
    partners: Vec<Partner>,
    bodies: Vec<(Link, Layout, usize)>,
    pending: Vec<Sending>,
    packing: [(Buffer, Option<Sending>); 2],
    closed: bool,
    may_drop: bool,
    /// On rank 0 of a channel that may drop steps, until the receiver has signed off.
    requests: Option<Link>,
    /// Steps asked for and not yet sent. The first needs no asking.
    credit: i64,
    offered: u64,
    dropped: u64,
}

/// A message that has left once its receiver has come to a step.
struct Sending(Pending, Link, u64);

impl Sending {
    #[inline]
    fn wait(mut self, end: &'static StreamEnd) {
        let _wait = trace::wait(Wait::Receiver);
        end.wait(self.1, || (!self.0.is_done()).then_some(self.2));
    }
}

struct Partner {
    link: Link,
    /// If that has no ring, the rest is for headers that MPI carries.
    shared: Shared,
    header: Vec<u64>,
    unconfirmed: usize,
    confirming: Option<Sending>,
    confirming_header: Vec<u64>,
}

impl Sender {
    pub fn new(
        tags: Tags,
        end: &'static StreamEnd,
        receivers: Range<usize>,
        may_drop: bool,
        shared: impl Fn(usize) -> Shared,
    ) -> Self {
        let ranks =
            route::partners(status::rank() as usize, status::size() as usize, receivers.len());
        let partner = |rank| Partner {
            link: Link::new(receivers.start + rank, tags.header),
            shared: shared(receivers.start + rank),
            header: Vec::new(),
            unconfirmed: 0,
            confirming: None,
            confirming_header: Vec::new(),
        };
        Self {
            tags,
            end,
            partners: ranks.map(partner).collect(),
            bodies: Vec::new(),
            pending: Vec::new(),
            packing: Default::default(),
            closed: false,
            may_drop,
            requests: (may_drop && status::rank() == 0)
                .then(|| Link::new(receivers.start, tags.request)),
            credit: 1,
            offered: 0,
            dropped: 0,
        }
    }

    #[inline]
    pub fn wants(&mut self, optional: bool) -> bool {
        !self.closed && (!self.may_drop || self.is_asked_for(optional))
    }

    fn is_asked_for(&mut self, optional: bool) -> bool {
        // The first probe may only make progress, and miss a request that has long been there.
        while let Some(link) =
            self.requests.filter(|link| link.probe().or_else(|| link.probe()).is_some())
        {
            let mut request = [0];
            link.receive(&mut request);
            self.note_request(request[0]);
        }
        let wanted = !optional || broadcast(self.credit > 0);
        self.credit -= i64::from(wanted);
        self.offered += 1;
        self.dropped += u64::from(!wanted);
        wanted
    }

    pub fn note_request(&mut self, request: u64) {
        if request == END { self.requests = None } else { self.credit += 1 }
    }

    #[inline]
    pub fn send(&mut self, parcels: &[Parcel]) {
        let partners = self.partners.len();
        for (index, partner) in self.partners.iter_mut().enumerate() {
            let share = |parcel: &Parcel| match parcel.content {
                Content::Array(all) if partners > 1 => {
                    Content::Array(all.part(route::share(all.count, index, partners)))
                }
                content => content,
            };
            let body = partner.link.with_tag(self.tags.body);
            let bytes = parcels.iter().map(|parcel| share(parcel).bytes()).sum();
            partner.send_header(self.end, parcels.len(), bytes, |mut writer| {
                for parcel in parcels {
                    // SAFETY: a parcel borrows its memory.
                    let follows = unsafe { writer.add(parcel.name, share(parcel)) };
                    self.bodies.extend(follows.map(|(layout, piece)| (body, layout, piece)));
                }
                writer.used
            });
        }
        let step = self.end.next_step();
        self.end.advance();
        if !self.bodies.is_empty() {
            self.send_bodies(step);
        }
    }

    fn send_bodies(&mut self, step: u64) {
        let end = self.end;
        for (link, layout, piece) in self.bodies.drain(..) {
            // A sender with a flume has one partner.
            if let Some(flume) =
                self.partners[0].shared.flume.as_mut().filter(|flume| flume.carries(&layout))
            {
                let _wait = trace::wait(Wait::Receiver);
                // SAFETY: a parcel's memory.
                unsafe {
                    flume.send(layout, &|is_over| end.wait(link, || (!is_over()).then_some(step)))
                };
                continue;
            }
            for part in wire::pieces(layout, piece) {
                if layout.is_contiguous() {
                    // SAFETY: a parcel's memory, waited for below.
                    self.pending.push(Sending(
                        unsafe { link.start_send(part.address, part.bytes(), false) },
                        link,
                        step,
                    ));
                    continue;
                }
                self.packing.swap(0, 1);
                let (buffer, pending) = &mut self.packing[0];
                pending.take().into_iter().for_each(|sending| sending.wait(end));
                let packed = part.packed_at(buffer.reserve(part.bytes()));
                // SAFETY: a parcel's memory, into a buffer that is left alone until it is waited for.
                *pending = Some(unsafe {
                    part.copy_to(&packed);
                    Sending(link.start_send(packed.address, packed.bytes(), false), link, step)
                });
            }
        }
        // The packed pieces too: some networks move nothing while this rank is outside MPI.
        let packed = self.packing.iter_mut().filter_map(|(_, pending)| pending.take());
        self.pending.drain(..).chain(packed).for_each(|sending| sending.wait(end));
    }

    pub fn close(&mut self) {
        if !std::mem::replace(&mut self.closed, true) {
            for Partner { link, shared, .. } in &self.partners {
                match &shared.ring {
                    Some(ring) => ring.close(),
                    // SAFETY: a constant.
                    None => self.pending.push(Sending(
                        unsafe { link.start_send(&raw const ENDED as usize, 8, false) },
                        *link,
                        0,
                    )),
                }
            }
            self.end.advance();
        }
    }

    /// Whether no more requests will come.
    pub fn is_released(&self) -> bool {
        self.requests.is_none()
    }

    /// Completes every send. Returns the steps dropped and offered.
    pub fn finish(&mut self) -> (u64, u64) {
        let confirming = self.partners.iter_mut().filter_map(|partner| partner.confirming.take());
        for Sending(mut pending, ..) in self.pending.drain(..).chain(confirming) {
            comm::wait_gently(|| {
                stall::advance_leaving();
                pending.is_done().then_some(())
            });
        }
        (self.dropped, self.offered)
    }
}

static ENDED: u64 = END;

impl Partner {
    /// Sends what `fill` writes for `count` values, whose elements have `bytes` bytes.
    #[inline]
    fn send_header(
        &mut self,
        end: &'static StreamEnd,
        count: usize,
        bytes: usize,
        fill: impl FnOnce(Writer) -> usize,
    ) {
        if let Some(ring) = &mut self.shared.ring {
            let most = (ring.longest() - wire::words(count, 0)) * 8;
            // What does not all fit goes from where it is.
            let inline = if bytes <= most { bytes } else { INLINE_BYTES };
            let words = wire::words(count, inline);
            if !ring.has_room(words) {
                let _wait = trace::wait(Wait::Receiver);
                end.wait(self.link, || (!ring.has_room(words)).then(|| ring.records_taken() + 1));
            }
            return ring.write(words, |words| fill(Writer::new(words, count, inline)));
        }
        self.header.resize(wire::capacity(count), 0);
        let used = fill(Writer::new(&mut self.header, count, INLINE_BYTES));
        self.unconfirmed += STEP_WEIGHT + bytes;
        if self.unconfirmed < WINDOW {
            return self.link.send(&self.header[..used]);
        }
        self.unconfirmed = 0;
        self.confirming.take().into_iter().for_each(|sending| sending.wait(end));
        std::mem::swap(&mut self.header, &mut self.confirming_header);
        // SAFETY: this header is left alone until the wait above.
        let pending = unsafe {
            self.link.start_send(self.confirming_header.as_ptr() as usize, used * 8, true)
        };
        self.confirming = Some(Sending(pending, self.link, end.next_step()));
    }
}
