//! One rank's sending end of a channel.

use super::field_plans::{FieldPlans, Fields};
use super::outlets::Outlets;
use super::parcel::{Content, Parcel};
use super::partner::Partner;
use super::pieces::Carriage;
use super::route;
use super::stream::{Rings, Stream};
use super::wire::END;
use crate::comm::collective::broadcast;
use crate::comm::link::Link;
use crate::diagnostics::failure::Outcome;
use crate::diagnostics::status;
use crate::stall::streams::StreamEnd;
use crate::value::{Descriptor, Flat, Region, ValueRef};

/// The most steps with fields that a sender runs ahead of its partners. Cells also go to other
/// receivers, as messages that MPI would buffer without limit if they are small.
const FIELDS_AHEAD: u64 = 16;

pub struct Sender {
    end: &'static StreamEnd,
    partners: Vec<Partner>,
    outlets: Outlets,
    plans: FieldPlans,
    /// The most steps that may have been sent and not received, if the receiving group limits that.
    ahead: Option<u64>,
    /// The same for steps with fields, which always have a limit.
    fields_ahead: u64,
    /// Whether a step of another group is waiting for this rank.
    has_incoming: fn() -> bool,
    is_closed: bool,
    may_drop: bool,
    /// Where rank 0 gets requests if the channel may drop steps, until the receiver has ended them.
    requests: Option<Link>,
    /// The steps that have been asked for and not yet sent. The first needs no request.
    credit: i64,
    offered: u64,
    dropped: u64,
}

impl Sender {
    /// `senders` is a link in a communicator of this group that only this stream uses, unless the
    /// group has one rank.
    pub fn new(
        stream: &Stream,
        end: &'static StreamEnd,
        mut rings: Rings,
        senders: Option<Link>,
        has_incoming: fn() -> bool,
    ) -> Self {
        let Stream { tags, names, route, .. } = stream;
        let first = Link::new(route.receivers.start, tags.header);
        let partner = |rank| {
            Partner::new(
                rank,
                first.to(route.receivers.start + rank),
                rings.headers.remove(&rank),
                stream.copies,
            )
        };
        Self {
            end,
            partners: route.receivers_of(status::rank() as usize).map(partner).collect(),
            outlets: Outlets::new(
                first.with_tag(tags.body),
                rings.pieces.into_iter(),
                stream.copies,
            ),
            plans: FieldPlans::new(route.clone(), names, senders),
            ahead: stream.ahead,
            fields_ahead: FIELDS_AHEAD
                .max(stream.copies as u64)
                .min(stream.ahead.unwrap_or(u64::MAX)),
            has_incoming,
            is_closed: false,
            may_drop: stream.may_drop,
            requests: (stream.may_drop && status::rank() == 0)
                .then(|| first.with_tag(tags.request)),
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

    /// Sends one step. Each array is split among the partners, and all get each scalar and string.
    #[inline]
    pub fn send(&mut self, parcels: &[Parcel]) -> Outcome {
        if parcels.iter().any(|parcel| matches!(parcel.content, Content::Field(_))) {
            return self.send_with_fields(parcels);
        }
        self.await_turn(self.ahead);
        self.send_headers(parcels, self.ahead.is_some());
        self.send_bodies();
        Ok(())
    }

    fn send_with_fields(&mut self, parcels: &[Parcel]) -> Outcome {
        let fields = parcels.iter().filter_map(|parcel| match &parcel.content {
            Content::Field(field) => Some((parcel.name as usize, &**field)),
            _ => None,
        });
        let fields: Fields = fields.collect();
        self.await_turn(Some(self.fields_ahead));
        self.plans.update(&fields, self.end)?;
        self.send_headers(parcels, true);
        self.plans.push(&fields, &mut self.outlets);
        self.send_bodies();
        self.plans.forget_news(&fields);
        Ok(())
    }

    /// Waits until every partner has fewer than `ahead` steps left to receive.
    #[inline(always)]
    fn await_turn(&mut self, ahead: Option<u64>) {
        if let Some(step) = ahead.and_then(|ahead| self.end.next_step().checked_sub(ahead)) {
            self.partners.iter_mut().for_each(|partner| partner.await_step(self.end, step));
        }
    }

    /// If they are `confirmed`, a later step can wait for the partners to take them.
    #[inline(always)]
    fn send_headers(&mut self, parcels: &[Parcel], confirmed: bool) {
        let Self { partners, outlets, plans, .. } = self;
        let count = partners.len();
        for (index, partner) in partners.iter_mut().enumerate() {
            let rank = partner.rank;
            let elements = |all: &Flat| match count {
                1 => *all,
                _ => all.part(route::share(all.count(), index, count)),
            };
            let bytes = parcels.iter().map(|parcel| match &parcel.content {
                Content::Plain(ValueRef::Scalar(..)) => 0,
                Content::Plain(ValueRef::Text(text)) => text.bytes(),
                Content::Plain(ValueRef::Array(all)) => elements(all).bytes(),
                Content::Shaped(all) => rows(all, index, count).bytes(),
                Content::Field(_) => plans.news(parcel.name as usize, rank).len(),
            });
            let size = (parcels.len(), bytes.sum());
            partner.send_header(self.end, size, confirmed, |mut header| {
                // Through rings a sender copies for each partner in turn. Through MPI they all copy at once.
                let mut follow = |part, message| {
                    outlets.push(rank, [part], Carriage { message, may_use_ring: count == 1 });
                };
                for &Parcel { name, ref content } in parcels {
                    match content {
                        Content::Plain(value) => {
                            let own = match value {
                                ValueRef::Array(all) => ValueRef::Array(elements(all)),
                                other => *other,
                            };
                            // SAFETY: a parcel borrows its elements, so they are alive.
                            if let Some(message) = unsafe { header.add(name, &own) } {
                                follow(
                                    own.elements().expect("a scalar is in the header").resized(),
                                    message,
                                );
                            }
                        }
                        Content::Shaped(all) => {
                            let own = rows(all, index, count);
                            // SAFETY: a parcel borrows its elements, so they are alive.
                            if let Some(message) = unsafe { header.add_shaped(name, &own) } {
                                follow(own, message);
                            }
                        }
                        Content::Field(_) => {
                            let news = plans.news(name as usize, rank);
                            if let Some(message) = header.add_field(name, news) {
                                follow(Flat::of(news).resized(), message);
                            }
                        }
                    }
                }
                header.words_used()
            });
        }
    }

    /// Counts the step, and sends the elements that are not in its headers.
    #[inline(always)]
    fn send_bodies(&mut self) {
        let step = self.end.next_step();
        self.end.advance();
        if !self.outlets.is_idle() {
            // SAFETY: the step's parcels still borrow their elements, and the plans still hold their news.
            unsafe { self.outlets.send(self.end, step, self.has_incoming) };
        }
    }

    pub fn close(&mut self) {
        if !std::mem::replace(&mut self.is_closed, true) {
            self.partners.iter_mut().for_each(Partner::close);
            self.outlets.end();
            self.end.advance();
        }
    }

    /// For a closed stream: whether every send has ended, and no more requests will come.
    pub fn has_ended(&mut self) -> bool {
        self.requests.is_none()
            && self.partners.iter_mut().all(Partner::has_ended)
            && self.outlets.have_ended()
    }

    /// How many steps were dropped, and how many were offered.
    pub fn dropped(&self) -> (u64, u64) {
        (self.dropped, self.offered)
    }
}

/// The rows of `all` that go to the partner with this `index`.
fn rows(all: &Descriptor, index: usize, partners: usize) -> Descriptor {
    let mut region = Region::of(all.extents());
    let rows = route::share(region.extents[0] as usize, index, partners);
    (region.start[0], region.extents[0]) = (rows.start as i64, rows.len() as i64);
    all.section(&region)
}
