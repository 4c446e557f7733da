//! Sends the bodies of a step, to all their receivers at once.
//!
//! On one node a piece is packed straight into a ring. Else it is a message, which is sent from where
//! it lies if it is dense, and from a buffer if not.
//!
//! Groups that send to each other may all be sending, and none receiving. So if a receiver has not
//! come to this step, and a step is waiting for this rank too, the sender packs all that is left into
//! buffers, starts those messages and goes on. Unlike a ring, they move on during any call of MPI.

use super::pieces::{Carriage, NextPiece, PACKED_PIECE, Pieces};
use super::ring::Ring;
use crate::comm::link::{Link, Pending};
use crate::stall::streams::StreamEnd;
use crate::store::Buffer;
use crate::trace::{self, Wait};
use crate::value::Descriptor;
use std::collections::{BTreeMap, VecDeque};

/// How many messages to one receiver are under way, so that one is packed while another is sent.
const UNDER_WAY: usize = 2;

pub struct Outlets {
    /// The link to the first receiver.
    first: Link,
    /// By the ranks of the receivers. Those on other nodes have none until they get a body.
    outlets: BTreeMap<usize, Outlet>,
    /// The receivers that have yet to get their bodies of this step.
    active: Vec<usize>,
    spare: Vec<Buffer>,
    /// How many steps may be left in buffers. It is 0 unless steps can come back to this group.
    copies: usize,
}

/// The way to one receiver.
struct Outlet {
    link: Link,
    ring: Option<Ring>,
    pieces: Pieces,
    is_active: bool,
    /// The step of each record that the receiver may not have released, and how many came before those.
    records: VecDeque<u64>,
    released: u64,
    messages: VecDeque<Message>,
    has_sent_messages: bool,
    /// The earlier steps that still have messages.
    copied_steps: VecDeque<u64>,
    /// The latest step that the receiver is known to have come to.
    reached: u64,
}

struct Message {
    request: Pending,
    step: u64,
    is_synchronous: bool,
    /// It has none if it is sent from where its elements lie.
    buffer: Option<Buffer>,
}

impl Outlets {
    /// `rings` are those that this rank shares with receivers, by their ranks.
    pub fn new(first: Link, rings: impl Iterator<Item = (usize, Ring)>, copies: usize) -> Self {
        let outlets = rings.map(|(rank, ring)| (rank, Outlet::new(first, rank, Some(ring))));
        Self { first, outlets: outlets.collect(), active: Vec::new(), spare: Vec::new(), copies }
    }

    #[inline]
    pub fn is_idle(&self) -> bool {
        self.active.is_empty()
    }

    /// Adds a body for the receiver with this `rank`.
    pub fn push(
        &mut self,
        rank: usize,
        parts: impl IntoIterator<Item = Descriptor>,
        how: Carriage,
    ) {
        let outlet =
            self.outlets.entry(rank).or_insert_with(|| Outlet::new(self.first, rank, None));
        outlet.pieces.push(parts, how);
        if !std::mem::replace(&mut outlet.is_active, true) {
            self.active.push(rank);
        }
    }

    /// Sends all bodies, and returns once their memory may change. `has_incoming` says whether a step
    /// of another group is waiting for this rank.
    ///
    /// # Safety
    /// The elements of the bodies are alive.
    pub unsafe fn send(&mut self, end: &'static StreamEnd, step: u64, has_incoming: fn() -> bool) {
        let _wait = trace::wait(Wait::Receiver);
        let Self { outlets, active, spare, copies, .. } = self;
        let mut turn = Turn { step, copies: *copies, is_needed: false, spare };
        while let Some(&first) = active.first() {
            end.wait(outlets[&first].link, || {
                let mut has_moved = false;
                active.retain(|rank| {
                    let outlet = outlets.get_mut(rank).expect("`push` has made it");
                    // SAFETY: the caller guarantees that the elements are alive, and this function
                    // returns only once no outlet is active.
                    has_moved |= unsafe { outlet.poll(&mut turn) };
                    outlet.is_active
                });
                turn.is_needed = turn.is_needed || !has_moved && turn.copies > 0 && has_incoming();
                (!has_moved).then(|| outlets[&first].awaited_step(step))
            });
        }
    }

    /// Sends an empty message after all others. It is synchronous, so once [`Self::have_ended`] holds,
    /// every receiver has taken or discarded all that was sent to it.
    pub fn end(&mut self) {
        for outlet in self.outlets.values_mut().filter(|outlet| outlet.has_sent_messages) {
            // SAFETY: the message has no bytes.
            let request = unsafe { outlet.link.start_send(0, 0, true) };
            outlet.messages.push_back(Message {
                request,
                step: 0,
                is_synchronous: true,
                buffer: None,
            });
        }
    }

    pub fn have_ended(&mut self) -> bool {
        self.outlets.values_mut().all(|outlet| {
            outlet.collect(&mut self.spare);
            outlet.messages.is_empty()
        })
    }
}

/// What all outlets share while a step is sent.
struct Turn<'a> {
    step: u64,
    copies: usize,
    /// Whether a step is waiting for this rank, whose sender may thus be waiting too.
    is_needed: bool,
    spare: &'a mut Vec<Buffer>,
}

impl Outlet {
    fn new(first: Link, rank: usize, ring: Option<Ring>) -> Self {
        Self {
            link: first.to(first.rank as usize + rank),
            pieces: Pieces::new(ring.as_ref().map_or(0, |ring| 8 * ring.longest())),
            ring,
            is_active: false,
            records: VecDeque::new(),
            released: 0,
            messages: VecDeque::new(),
            has_sent_messages: false,
            copied_steps: VecDeque::new(),
            reached: 0,
        }
    }

    /// The step that the receiver must come to before anything moves.
    fn awaited_step(&self, step: u64) -> u64 {
        let is_ring_next = self.pieces.peek().is_some_and(|next| next.uses_ring);
        let record = self.records.front().copied().filter(|_| is_ring_next);
        self.messages.front().map(|message| message.step).or(record).unwrap_or(step)
    }

    /// Forgets what the receiver has taken. Returns whether a message has ended.
    fn collect(&mut self, spare: &mut Vec<Buffer>) -> bool {
        let taken = self.ring.as_ref().map_or(0, Ring::records_taken);
        let steps = self.records.drain(..(taken - self.released) as usize);
        self.reached = steps.fold(self.reached, u64::max);
        self.released = taken;

        let before = self.messages.len();
        while let Some(message) = self.messages.pop_front_if(|message| message.request.is_done()) {
            if message.is_synchronous {
                self.reached = self.reached.max(message.step);
            }
            spare.extend(message.buffer);
        }
        let oldest = self.messages.front().map_or(u64::MAX, |message| message.step);
        while self.copied_steps.pop_front_if(|step| *step < oldest).is_some() {}
        self.messages.len() < before
    }

    /// Sends a piece if it can, or ends the step if none is left. Returns whether anything has moved.
    ///
    /// # Safety
    /// The elements of the bodies stay alive and unchanged while it is active.
    unsafe fn poll(&mut self, turn: &mut Turn) -> bool {
        let has_moved = self.collect(turn.spare);
        // A receiver that has come to this step takes all of it, whatever other ranks do.
        let can_wait = turn.copies == 0 || self.reached == turn.step;
        let must_copy = !can_wait && turn.is_needed && self.copied_steps.len() < turn.copies;
        let Some(NextPiece { bytes, uses_ring }) = self.pieces.peek() else {
            // It waits for buffers too, since some networks move nothing while this rank is outside MPI.
            self.is_active = !self.messages.is_empty() && !must_copy;
            if !self.is_active && !self.messages.is_empty() {
                self.copied_steps.push_back(turn.step);
            }
            return has_moved || !self.is_active;
        };

        // The receiver looks in the ring first, so no record may follow a message that it has not taken.
        let words = bytes.div_ceil(8);
        if let Some(ring) = self.ring.as_mut().filter(|_| uses_ring && self.messages.is_empty())
            && ring.has_room(words)
        {
            self.pieces.advance();
            ring.write(words, |room| {
                // SAFETY: the caller guarantees that the elements are alive, and the record has room for them.
                unsafe { self.pieces.pack_into(room.as_mut_ptr() as usize) };
                words
            });
            self.records.push_back(turn.step);
            return true;
        }
        if !must_copy && (uses_ring || self.messages.len() >= UNDER_WAY) {
            return has_moved;
        }

        self.pieces.advance();
        let mut buffer = None;
        let address = self.pieces.dense_at().filter(|_| can_wait).unwrap_or_else(|| {
            let address = buffer.insert(turn.spare.pop().unwrap_or_default()).reserve(bytes);
            // SAFETY: the caller guarantees that the elements are alive, and the buffer has room for them.
            unsafe { self.pieces.pack_into(address) };
            address
        });
        // A small message would be slower as a synchronous one, and no MPI buffers a large one anyway.
        let is_synchronous = uses_ring || !can_wait && 2 * bytes > PACKED_PIECE;
        // SAFETY: the message keeps its buffer until it has ended. One that has none is sent only if
        // `can_wait` holds, and the outlet then stays active until it has ended.
        let request = unsafe { self.link.start_send(address, bytes, is_synchronous) };
        self.messages.push_back(Message { request, step: turn.step, is_synchronous, buffer });
        self.has_sent_messages = true;
        true
    }
}
