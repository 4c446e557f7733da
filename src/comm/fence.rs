//! Keeps the messages of one start of a puppet from the next, on a communicator that all starts use.
//!
//! A new communicator for each start would not do. A blocking copy makes ranks wait that never
//! communicate, and in Open MPI a nonblocking one holds up all others until every rank has joined it.
//!
//! As a start ends, each rank joins a *round*: a nonblocking collective, which tells each rank how
//! many others have sent to it. Once the round is complete, no rank is in that start any more. Each
//! sender then sends its destinations a marker behind its messages, and a note that names it as a
//! source. The destination discards what has come from that source, up to the marker. A rank waits
//! for all this only if it has sent in the last start, or sends or receives in the next.

use super::library::{self, Pending, constant};
use super::poll_with_backoff;
use crate::diagnostics::status;
use mpi::ffi::{self, MPI_Comm};
use mpi::topology::SimpleCommunicator;
use mpi::traits::{AsRaw, Communicator};
use std::collections::VecDeque;
use std::ffi::c_int;
use std::time::{Duration, Instant};

/// No message of a program is expected to equal these random bytes.
static MARKER: [u8; 16] = 0x9c4e_17d2_a86b_43f5_b03a_5ee1_7c92_d648_u128.to_le_bytes();
/// The most rounds that are under way at once, since each slows all of MPI's progress.
const WINDOW: usize = 64;
/// How long a rank with a full window waits, once, to hear whether any other runs the puppet.
const GRACE: Duration = Duration::from_secs(1);
/// After this long, a wait for the other ranks is worth a warning.
const SUSPICIOUS: Duration = Duration::from_secs(60);
/// Every MPI has this many tags.
const TAGS: u64 = 32_768;

/// What a rank contributes to a round for one receiving rank. Each field is 0 or 1, and the round sums them.
#[derive(Clone, Copy, Default)]
#[repr(C)]
struct Contribution {
    /// This rank has sent to the receiving rank.
    senders: u32,
    /// This rank has sent to some rank.
    active_senders: u32,
    /// This rank's program goes on with requests from this start, so no message may be discarded.
    continuing: u32,
    /// This rank will not start the puppet again.
    closing: u32,
}

struct Round {
    request: Pending,
    /// The sum comes first, and then this rank's contribution for each rank.
    contributions: Box<[Contribution]>,
    destinations: Vec<c_int>,
}

/// The messages that a complete round has yet to discard.
struct Drain {
    tag: c_int,
    /// How many sources have yet to reach their marker.
    sources: u32,
    /// The source whose note has come, and whose messages are being discarded.
    source: Option<c_int>,
}

pub(super) struct Fence {
    world: MPI_Comm,
    /// The communicator for rounds and notes. A world of one rank needs neither.
    control: Option<SimpleCommunicator>,
    /// How many starts have ended on this rank.
    ended: u64,
    /// How many rounds this rank has joined.
    joined: u64,
    rounds: VecDeque<Round>,
    drains: VecDeque<Drain>,
    /// Markers and notes that are on their way.
    sends: Vec<Pending>,
    /// The ranks that have been sent to since the last round.
    destinations: Vec<c_int>,
    is_destination: Vec<bool>,
    is_continuing: bool,
    /// The program has used MPI on this rank. Until then this rank joins no rounds.
    is_used: bool,
    /// Some rank is known to have sent, so every rank runs the puppet.
    has_any_sender: bool,
    has_had_grace: bool,
    is_closed: bool,
}

impl Fence {
    /// This is collective over `world`, which must outlive the result.
    pub fn new(world: &SimpleCommunicator) -> Self {
        Self {
            world: world.as_raw(),
            control: (world.size() > 1).then(|| world.duplicate()),
            ended: 0,
            joined: 0,
            rounds: VecDeque::new(),
            drains: VecDeque::new(),
            sends: Vec::new(),
            destinations: Vec::new(),
            is_destination: vec![false; world.size() as usize],
            is_continuing: false,
            is_used: false,
            has_any_sender: false,
            has_had_grace: false,
            is_closed: false,
        }
    }

    /// Notes a message to `rank`, which may be `MPI_PROC_NULL` or invalid.
    #[inline]
    pub fn note_send(&mut self, rank: c_int) {
        if let Some(is_noted @ false) = self.is_destination.get_mut(rank as usize) {
            *is_noted = true;
            self.destinations.push(rank);
        }
    }

    /// Ends a start on this rank, and gives the number of starts that have ended.
    pub fn end_start(&mut self, is_used: bool, is_continuing: bool) -> u64 {
        self.ended += 1;
        self.is_used |= is_used;
        self.is_continuing = is_continuing;
        if self.control.is_none() {
            self.joined = self.ended;
            if !is_continuing && !self.destinations.is_empty() {
                self.take_destinations();
                self.sends.push(send(self.world, 0, 0, &MARKER));
                while !discard_up_to_marker(self.world, 0) {}
            }
        }
        self.advance();
        // A rank that ran on with rounds to join might block in some MPI call, while others wait for those.
        if self.is_used && self.joined < self.ended && (self.has_any_sender || !self.has_had_grace)
        {
            let start = Instant::now();
            self.wait(|fence| {
                fence.joined == fence.ended || !fence.has_any_sender && start.elapsed() > GRACE
            });
            self.has_had_grace |= self.joined < self.ended;
        }
        self.ended
    }

    /// Whether other ranks will wait for this one's markers.
    pub fn owes_markers(&self) -> bool {
        self.rounds.iter().any(|round| !round.destinations.is_empty())
    }

    /// Whether every rank has ended the starts that this one has.
    pub fn have_all_ended(&mut self) -> bool {
        self.advance();
        self.joined == self.ended && self.rounds.is_empty()
    }

    /// Whether no message of an earlier start can reach this rank, and none of this start an earlier one.
    #[inline]
    pub fn is_settled(&self) -> bool {
        self.joined == self.ended && self.rounds.is_empty() && self.drains.is_empty()
    }

    pub fn send_markers(&mut self) {
        self.wait(|fence| !fence.owes_markers());
    }

    pub fn settle(&mut self) {
        self.is_used = true;
        self.wait(|fence| fence.is_settled());
    }

    fn wait(&mut self, is_over: impl Fn(&Self) -> bool) {
        let mut since = Some(Instant::now());
        poll_with_backoff(|| {
            self.advance();
            if since.take_if(|since| since.elapsed() > SUSPICIOUS).is_some() {
                status::warn(format_args!(
                    "a puppet has waited {} s for the other ranks to end its start number {}. One that sends messages must be started equally often on every rank",
                    SUSPICIOUS.as_secs(),
                    self.joined - self.rounds.len().saturating_sub(1) as u64
                ));
            }
            is_over(self).then_some(())
        });
    }

    /// Polled by a rank that will not start the puppet again. It joins the rounds of the starts that
    /// others still make, and returns true once all ranks are closing.
    pub fn poll_close(&mut self) -> bool {
        self.is_continuing = false;
        self.ended = self.joined;
        self.advance();
        if self.control.is_none() {
            return self.sends.is_empty();
        }
        if !self.is_closed && self.rounds.is_empty() {
            self.join_round(true);
            self.ended = self.joined;
        }
        self.is_closed && self.is_settled() && self.sends.is_empty()
    }

    /// Does all that can be done without waiting.
    pub fn advance(&mut self) {
        self.sends.retain_mut(|send| !send.is_done());
        let Some(control) = self.control.as_ref().map(AsRaw::as_raw) else { return };
        while let Some(round) = self.rounds.pop_front_if(|round| round.request.is_done()) {
            self.complete(round, control);
        }
        while self.is_used && self.joined < self.ended && self.rounds.len() < WINDOW {
            self.join_round(false);
        }
        while self.drains.pop_front_if(|drain| drain.advance(self.world, control)).is_some() {}
    }

    fn take_destinations(&mut self) -> Vec<c_int> {
        self.destinations.iter().for_each(|&rank| self.is_destination[rank as usize] = false);
        std::mem::take(&mut self.destinations)
    }

    fn join_round(&mut self, is_closing: bool) {
        let own = Contribution {
            senders: 0,
            active_senders: (!self.destinations.is_empty()).into(),
            continuing: self.is_continuing.into(),
            closing: is_closing.into(),
        };
        let each = self.is_destination.iter().map(|&is| Contribution { senders: is.into(), ..own });
        let mut contributions: Box<[_]> =
            [Contribution::default()].into_iter().chain(each).collect();
        let control = self.control.as_ref().expect("a world with rounds has several ranks");
        let mut request = constant!(RSMPI_REQUEST_NULL);
        let sum = contributions.as_mut_ptr();
        // SAFETY: there is a contribution for each rank after the sum, and the round keeps them until it is complete.
        unsafe {
            ffi::PMPI_Ireduce_scatter_block(
                sum.add(1).cast(),
                sum.cast(),
                (size_of::<Contribution>() / size_of::<u32>()) as c_int,
                ffi::RSMPI_UINT32_T,
                ffi::RSMPI_SUM,
                control.as_raw(),
                &mut request,
            )
        };
        let destinations = self.take_destinations();
        self.rounds.push_back(Round { request: Pending(request), contributions, destinations });
        self.joined += 1;
    }

    fn complete(&mut self, round: Round, control: MPI_Comm) {
        let sum = round.contributions[0];
        let tag = ((self.joined - self.rounds.len() as u64) % TAGS) as c_int;
        self.has_any_sender |= sum.active_senders > 0;
        self.is_closed = sum.closing as usize == self.is_destination.len();
        if sum.continuing > 0 {
            for rank in round.destinations {
                self.note_send(rank);
            }
            return;
        }
        for rank in round.destinations {
            self.sends.extend([send(self.world, rank, 0, &MARKER), send(control, rank, tag, &[])]);
        }
        if sum.senders > 0 {
            self.drains.push_back(Drain { tag, sources: sum.senders, source: None });
        }
    }
}

impl Drain {
    /// Discards the messages that have arrived, and returns whether every source has reached its marker.
    fn advance(&mut self, world: MPI_Comm, control: MPI_Comm) -> bool {
        while self.sources > 0 {
            self.source = self.source.or_else(|| {
                let note = library::probe(control, constant!(RSMPI_ANY_SOURCE), self.tag)?;
                library::take(control, &note);
                Some(note.MPI_SOURCE)
            });
            if self.source.take_if(|source| discard_up_to_marker(world, *source)).is_none() {
                return false;
            }
            self.sources -= 1;
        }
        true
    }
}

/// Discards the messages that have arrived from `source`, and returns whether it has reached a marker.
fn discard_up_to_marker(world: MPI_Comm, source: c_int) -> bool {
    std::iter::from_fn(|| library::probe(world, source, constant!(RSMPI_ANY_TAG)))
        .any(|message| library::take(world, &message) == MARKER)
}

fn send(communicator: MPI_Comm, rank: c_int, tag: c_int, bytes: &'static [u8]) -> Pending {
    let mut request = constant!(RSMPI_REQUEST_NULL);
    let start = bytes.as_ptr().cast();
    let count = bytes.len() as c_int;
    // SAFETY: the bytes are static, so they outlive the send.
    unsafe {
        ffi::PMPI_Isend(start, count, ffi::RSMPI_UINT8_T, rank, tag, communicator, &mut request)
    };
    Pending(request)
}
