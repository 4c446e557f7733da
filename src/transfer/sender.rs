//! One rank's sending end of a channel.

use super::chunk_ring::Rings;
use super::parcel::Parcel;
use super::route;
use super::wire::{self, END, HeaderWriter, INLINE_BYTES, Tags};
use crate::comm;
use crate::comm::collective::broadcast;
use crate::comm::link::{Link, Pending};
use crate::diagnostics::status;
use crate::stall::{self, streams::StreamEnd};
use crate::store::Buffer;
use crate::trace::{self, Wait};
use crate::value::{Flat, ValueRef};
use std::ops::Range;

/// MPI buffers small messages without limit, so a fast sender could fill its receiver's memory. After
/// this many bytes, one header is therefore sent synchronously, and the next such header waits for it.
const FLOW_WINDOW: usize = 1 << 20;
/// What each step counts towards the window on top of its bytes, since MPI keeps a record of it.
const STEP_WEIGHT: usize = FLOW_WINDOW / 128;

/// The header that ends a stream.
static END_HEADER: u64 = END;

pub struct Sender {
    tags: Tags,
    end: &'static StreamEnd,
    destinations: Vec<ReceiverRank>,
    /// The arrays that follow this step's headers, each with the number of its elements in a message.
    bodies: Vec<(Link, Flat, usize)>,
    pending: Vec<PendingSend>,
    /// Strided arrays are packed into these two buffers in turn. Each has its send, if that is unfinished.
    packing: [(Buffer, Option<PendingSend>); 2],
    is_closed: bool,
    may_drop: bool,
    /// Where rank 0 gets requests if the channel may drop steps, until the receiver has ended them.
    requests: Option<Link>,
    /// The steps that have been asked for and not yet sent. The first needs no request.
    credit: i64,
    offered: u64,
    dropped: u64,
}

/// A send that completes once its receiver has come to `step`.
struct PendingSend {
    request: Pending,
    link: Link,
    step: u64,
}

impl PendingSend {
    /// # Safety
    /// `array` is dense, and stays alive and unchanged until the send has completed.
    unsafe fn start(link: Link, array: Flat, step: u64, is_synchronous: bool) -> Self {
        // SAFETY: the caller keeps the memory as it is until the send has completed.
        let request = unsafe { link.start_send(array.address, array.bytes(), is_synchronous) };
        Self { request, link, step }
    }

    #[inline]
    fn wait(mut self, end: &'static StreamEnd) {
        let _wait = trace::wait(Wait::Receiver);
        end.wait(self.link, || (!self.request.is_done()).then_some(self.step));
    }
}

/// One of this rank's receivers.
struct ReceiverRank {
    link: Link,
    /// If there is no ring for headers, MPI carries them, with the fields below.
    rings: Rings,
    header: Vec<u64>,
    /// The bytes that count towards the current window.
    unconfirmed: usize,
    /// The latest synchronous send, and the header that it is sending.
    confirming: Option<PendingSend>,
    confirming_header: Vec<u64>,
}

impl Sender {
    /// `rings` gives the rings that this rank shares with a receiver.
    pub fn new(
        tags: Tags,
        end: &'static StreamEnd,
        receivers: Range<usize>,
        may_drop: bool,
        rings: impl Fn(usize) -> Rings,
    ) -> Self {
        let ranks =
            route::partners(status::rank() as usize, status::size() as usize, receivers.len());
        let destination = |rank| ReceiverRank {
            link: Link::new(receivers.start + rank, tags.header),
            rings: rings(receivers.start + rank),
            header: Vec::new(),
            unconfirmed: 0,
            confirming: None,
            confirming_header: Vec::new(),
        };
        Self {
            tags,
            end,
            destinations: ranks.map(destination).collect(),
            bodies: Vec::new(),
            pending: Vec::new(),
            packing: Default::default(),
            is_closed: false,
            may_drop,
            requests: (may_drop && status::rank() == 0)
                .then(|| Link::new(receivers.start, tags.request)),
            credit: 1,
            offered: 0,
            dropped: 0,
        }
    }

    /// Does the work of [`super::Channel::wants`].
    #[inline]
    pub fn wants(&mut self, optional: bool) -> bool {
        !self.is_closed && (!self.may_drop || self.is_asked_for(optional))
    }

    fn is_asked_for(&mut self, optional: bool) -> bool {
        // A first probe may only drive MPI's progress, and miss a request that has long been there.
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

    /// Sends one step. Each array is split among the receivers, and all get each scalar and string.
    #[inline]
    pub fn send(&mut self, parcels: &[Parcel]) {
        let receivers = self.destinations.len();
        for (index, destination) in self.destinations.iter_mut().enumerate() {
            let share = |parcel: &Parcel| match parcel.value {
                ValueRef::Array(all) if receivers > 1 => {
                    ValueRef::Array(all.part(route::share(all.count(), index, receivers)))
                }
                value => value,
            };
            let body = destination.link.with_tag(self.tags.body);
            let elements = parcels.iter().filter_map(|parcel| share(parcel).elements());
            let bytes = elements.map(|elements| elements.bytes()).sum();
            destination.send_header(self.end, parcels.len(), bytes, |mut header| {
                for parcel in parcels {
                    // SAFETY: a parcel borrows its elements, so they are alive.
                    if let Some((array, piece)) = unsafe { header.add(parcel.name, &share(parcel)) }
                    {
                        self.bodies.push((body, array, piece));
                    }
                }
                header.words_used()
            });
        }
        let step = self.end.next_step();
        self.end.advance();
        if !self.bodies.is_empty() {
            self.send_bodies(step);
        }
    }

    /// Sends the arrays that did not fit in the headers, and waits until their memory may change.
    fn send_bodies(&mut self, step: u64) {
        let end = self.end;
        for (link, array, piece) in self.bodies.drain(..) {
            // Only a sender with a single receiver has a ring of chunks.
            let chunks = self.destinations[0].rings.chunks.as_mut();
            if let Some(chunks) = chunks.filter(|chunks| chunks.carries(&array)) {
                let _wait = trace::wait(Wait::Receiver);
                // SAFETY: the step's parcels still borrow the array.
                unsafe {
                    chunks.send(array, &|has_room| end.wait(link, || (!has_room()).then_some(step)))
                };
                continue;
            }
            for part in wire::pieces(array, piece) {
                if array.is_dense() {
                    // SAFETY: the step's parcels borrow the array until this function has waited for the send.
                    self.pending.push(unsafe { PendingSend::start(link, part, step, false) });
                    continue;
                }
                self.packing.swap(0, 1);
                let (buffer, pending) = &mut self.packing[0];
                if let Some(previous) = pending.take() {
                    previous.wait(end);
                }
                let packed: Flat = part.packed_at(buffer.reserve(part.bytes()));
                // SAFETY: the step's parcels borrow the array, and the buffer is not used again until
                // this send has been waited for.
                *pending = Some(unsafe {
                    part.pack_into(packed.address);
                    PendingSend::start(link, packed, step, false)
                });
            }
        }
        // The packed pieces are waited for too, since some networks move nothing while this rank is outside MPI.
        let packed = self.packing.iter_mut().filter_map(|(_, pending)| pending.take());
        self.pending.drain(..).chain(packed).for_each(|send| send.wait(end));
    }

    pub fn close(&mut self) {
        if std::mem::replace(&mut self.is_closed, true) {
            return;
        }
        let header = Flat::of(std::slice::from_ref(&END_HEADER));
        for ReceiverRank { link, rings, .. } in &self.destinations {
            match &rings.headers {
                Some(ring) => ring.close(),
                // SAFETY: the header is a static that never changes.
                None => self.pending.push(unsafe { PendingSend::start(*link, header, 0, false) }),
            }
        }
        self.end.advance();
    }

    /// Whether no more requests will come.
    pub fn have_requests_ended(&self) -> bool {
        self.requests.is_none()
    }

    /// Completes every send. Returns how many steps were dropped, and how many were offered.
    pub fn finish(&mut self) -> (u64, u64) {
        let confirming = self.destinations.iter_mut().filter_map(|each| each.confirming.take());
        for mut send in self.pending.drain(..).chain(confirming) {
            comm::poll_with_backoff(|| {
                stall::advance_leaving();
                send.request.is_done().then_some(())
            });
        }
        (self.dropped, self.offered)
    }
}

impl ReceiverRank {
    /// Sends a header for `values` values, whose elements take `bytes` bytes in all. `fill` writes the
    /// header, and returns its length in words.
    #[inline]
    fn send_header(
        &mut self,
        end: &'static StreamEnd,
        values: usize,
        bytes: usize,
        fill: impl FnOnce(HeaderWriter) -> usize,
    ) {
        if let Some(ring) = &mut self.rings.headers {
            let most = (ring.longest() - wire::words(values, 0)) * 8;
            // Unless all elements fit, only small arrays go in the header.
            let inline = if bytes <= most { bytes } else { INLINE_BYTES };
            let words = wire::words(values, inline);
            if !ring.has_room(words) {
                let _wait = trace::wait(Wait::Receiver);
                end.wait(self.link, || (!ring.has_room(words)).then(|| ring.records_taken() + 1));
            }
            return ring.write(words, |room| fill(HeaderWriter::new(room, values, inline)));
        }
        self.header.resize(wire::capacity(values), 0);
        let used = fill(HeaderWriter::new(&mut self.header, values, INLINE_BYTES));
        self.unconfirmed += STEP_WEIGHT + bytes;
        if self.unconfirmed < FLOW_WINDOW {
            return self.link.send(&self.header[..used]);
        }
        self.unconfirmed = 0;
        if let Some(previous) = self.confirming.take() {
            previous.wait(end);
        }
        std::mem::swap(&mut self.header, &mut self.confirming_header);
        let header = Flat::of(&self.confirming_header[..used]);
        // SAFETY: `confirming_header` is not touched again until this send has been waited for.
        self.confirming =
            Some(unsafe { PendingSend::start(self.link, header, end.next_step(), true) });
    }
}
