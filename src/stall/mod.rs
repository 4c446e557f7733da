//! Detects deadlocks, and ends the job with a message that names them. A wait that is only long is
//! left alone.
//!
//! - A rank that waits to send or receive a step of a stream can still call MPI. Such ranks pass a
//!   probe along, and one that gets its own probe back has found a cycle: see [`streams`].
//! - A rank that is blocked in a puppet's MPI call cannot. But MPI still fills the receives that
//!   the rank has posted in advance. Other ranks send a *notice* there when they end or wait long
//!   at a *meeting*, which is a barrier of the whole group. A thread that never calls MPI reads
//!   those notices, and decides whether the call can still return: see [`watcher`].

mod inbox;
mod probe;
pub(crate) mod streams;
mod watcher;

use crate::comm::activity::{self, FENCES, PRIVATE, WORLD};
use crate::comm::link::{Link, Pending};
use crate::comm::{self, Backoff, GroupRanks};
use crate::diagnostics::status;
use inbox::{Inbox, Outbox};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long a rank waits before it sends a notice or a probe.
const NOTIFY_AFTER: Duration = Duration::from_secs(1);
/// The tags of notices and probes are the highest that every MPI supports.
const NOTICE_TAG: i32 = 32_767;
const PROBE_TAG: i32 = 32_766;
const AGREEMENT_TAG: i32 = 32_765;

/// What a rank tells the next rank of its group, or what a group tells another group.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
struct Notice {
    /// The number of the meeting at which the sender waits, or [`ENDED`].
    meeting: u64,
    /// Whether that meeting is in `MPI_Finalize`.
    is_finalising: u64,
    pass: u64,
    /// How many collectives the sender has entered with the receiver: in puppets, and in
    /// statements.
    collectives: [u64; 2],
    /// How many messages the sender has sent to the receiver. A group gives 0 if all its sends are
    /// complete.
    sent: u64,
    /// How many starts of each puppet have ended.
    starts: [u64; FENCES],
    /// Whether any rank of the sender's group has asked for the communicator with the receiver's.
    has_asked: u64,
}

const ENDED: u64 = u64::MAX;

/// The collective by which a group finds that all its ranks have ended.
struct GroupEnd {
    request: Pending,
    /// The buffer of the reduction. Its first half says, for each other group, whether this rank
    /// has asked for the communicator with it, and then whether this rank may still be sending. Its
    /// second half receives the logical OR of those over the group.
    flags: Box<[u8]>,
}

/// This rank's state for detecting deadlocks. It exists only in a job with groups and several
/// ranks.
struct Detector {
    group_span: &'static GroupRanks,
    rank: usize,
    /// Receives notices from the previous rank of this group.
    ring: Option<Inbox<Notice>>,
    /// Receives notices from each other group.
    groups: Vec<(&'static GroupRanks, Inbox<Notice>)>,
    probes: Inbox<probe::Probe>,
    /// Receives probes from the previous rank of this group, when that waits in an agreement.
    agreements: Inbox<probe::Probe>,
}

static DETECTOR: OnceLock<Detector> = OnceLock::new();

thread_local! {
    static OUTBOX: RefCell<Outbox> = RefCell::default();
    /// A duplicate of the group's communicator, so that a meeting matches no other collective. It
    /// is never dropped implicitly, since that would free it inside `exit`.
    static GROUP: RefCell<Option<ManuallyDrop<SimpleCommunicator>>> = const { RefCell::new(None) };
    static GROUP_END: RefCell<Option<GroupEnd>> = const { RefCell::new(None) };
}

/// The rank of the job, within the group `from`, that sends notices to rank `rank` of the group
/// `to`.
fn notifying_rank(from: &GroupRanks, to: &GroupRanks, rank: usize) -> usize {
    from.ranks.start + rank * from.ranks.len() / to.ranks.len()
}

/// Posts the receives and starts the watcher. Collective over the job, after it is split into
/// groups.
pub(crate) fn start() {
    let groups = comm::split_groups();
    let rank = status::rank() as usize;
    activity::start(groups);
    let group_span =
        groups.spans.iter().find(|span| span.ranks.contains(&(groups.job.rank() as usize)));
    let Some(group_span) =
        group_span.filter(|group_span| !group_span.name.is_empty() && groups.job.size() > 1)
    else {
        return;
    };
    let size = group_span.ranks.len();
    let before = Link::new(group_span.ranks.start + (rank + size - 1) % size, NOTICE_TAG);
    let others = groups.spans.iter().filter(|other| other.name != group_span.name);
    let detector = DETECTOR.get_or_init(|| Detector {
        group_span,
        rank,
        ring: (size > 1).then(|| Inbox::new(before)),
        groups: others
            .map(|other| {
                (other, Inbox::new(Link::new(notifying_rank(other, group_span, rank), NOTICE_TAG)))
            })
            .collect(),
        probes: Inbox::new(Link::new(0, PROBE_TAG).anyone()),
        agreements: Inbox::new(before.with_tag(AGREEMENT_TAG)),
    });
    GROUP.set(Some(ManuallyDrop::new(comm::team().private.duplicate())));
    // If no thread can be started, the job still runs, and only a deadlock goes unreported.
    let _ = std::thread::Builder::new().spawn(|| detector.run_watcher());
}

impl Detector {
    fn next_rank(&self, tag: i32) -> Link {
        let ranks = &self.group_span.ranks;
        Link::new(ranks.start + (self.rank + 1) % ranks.len(), tag)
    }

    fn notify_next_rank(&self, meeting: u64, is_finalising: bool) {
        let domains = activity::domains();
        let size = self.group_span.ranks.len();
        let mut notice = Notice {
            meeting,
            is_finalising: is_finalising.into(),
            pass: status::pass(),
            collectives: [WORLD, PRIVATE]
                .map(|domain| activity::collectives_at_most(&domains[domain])),
            sent: activity::sent_at_most(),
            starts: activity::ended_starts(),
            has_asked: 0,
        };
        if meeting != ENDED && activity::may_have_threads() {
            // The threads of a suspended puppet may still communicate, so the counts are not final.
            notice.collectives[WORLD] = u64::MAX;
            notice.sent = u64::MAX;
        }
        if size > 1 {
            OUTBOX.with_borrow_mut(|outbox| outbox.send(self.next_rank(NOTICE_TAG), notice));
        }
    }

    fn notify_groups(&self, flags: &[u8]) {
        let is_sending = flags[self.groups.len()] != 0;
        let pairs = self.groups.iter().zip(activity::pair_domains()).zip(flags);
        for (((other, _), domain), &has_asked) in pairs {
            let notice = Notice {
                meeting: ENDED,
                collectives: [activity::collectives_at_most(domain), 0],
                sent: if is_sending && has_asked != 0 { u64::MAX } else { 0 },
                has_asked: has_asked.into(),
                ..Notice::default()
            };
            for rank in (0..other.ranks.len()).filter(|&rank| {
                notifying_rank(self.group_span, other, rank)
                    == self.group_span.ranks.start + self.rank
            }) {
                OUTBOX.with_borrow_mut(|outbox| {
                    outbox.send(Link::new(other.ranks.start + rank, NOTICE_TAG), notice)
                });
            }
        }
    }
}

fn group() -> Link {
    GROUP.with_borrow(|group| Link::within(group.as_ref().expect("`start` has made it"), 0, 0))
}

/// Holds a meeting: a barrier of the group, in which a rank that can never arrive reports why.
pub(crate) fn meet() {
    if DETECTOR.get().is_some() && !status::is_in_item() {
        activity::note_meeting();
        let mut barrier = group().start_barrier();
        await_meeting(Meeting::Statement, || barrier.is_done());
    }
}

/// A point at which all ranks of a group wait for each other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Meeting {
    Statement,
    Finalize,
}

/// Polls `is_over` until this rank's latest meeting has ended. If that takes long, it sends the
/// next rank a notice.
pub(crate) fn await_meeting(kind: Meeting, mut is_over: impl FnMut() -> bool) {
    let detector = DETECTOR.get().filter(|_| !status::is_in_item());
    let meeting = activity::meetings();
    let backoff = Backoff::new();
    let mut to_notify = detector;
    comm::poll_with_backoff(|| {
        if let Some(detector) = to_notify.take_if(|_| backoff.length() > NOTIFY_AFTER) {
            detector.notify_next_rank(meeting, kind == Meeting::Finalize);
        }
        comm::team().advance_fences();
        is_over().then_some(())
    });
    let Some(ring) = detector.and_then(|detector| detector.ring.as_ref()) else { return };
    while ring.peek().is_some_and(|notice| notice.meeting <= meeting) && ring.take().is_some() {}
}

/// Tells the group that this rank's statements and puppets have ended.
pub(crate) fn leave() {
    if let Some(detector) = DETECTOR.get() {
        detector.notify_next_rank(ENDED, false);
        let asked = activity::pair_domains().iter().map(|domain| domain.is_asked_for.load(Relaxed));
        let group_span: Vec<_> =
            asked.chain([comm::instance::may_be_sending()]).map(u8::from).collect();
        let mut flags = group_span.repeat(2).into_boxed_slice();
        // SAFETY: `GROUP_END` keeps the box until the request is complete.
        let request = unsafe { group().start_any(&mut flags) };
        GROUP_END.set(Some(GroupEnd { request, flags }));
    }
}

/// Makes progress after [`leave`], and notifies the other groups once every rank of this one has
/// ended. Returns true when nothing is left to send.
pub(crate) fn advance_leaving() -> bool {
    let Some(detector) = DETECTOR.get() else { return true };
    let is_closed = comm::team().poll_close();
    if let Some(ending) = GROUP_END.with_borrow_mut(|slot| slot.take_if(|it| it.request.is_done()))
    {
        detector.notify_groups(&ending.flags[ending.flags.len() / 2..]);
    }
    detector.probes.take();
    // The watcher reports an agreement that this rank has missed, so its probe stays.
    if detector.agreements.has_message() && detector.missed_agreement().is_none() {
        detector.agreements.take();
    }
    detector.ring.iter().filter(|ring| ring.peek().is_some()).for_each(|ring| _ = ring.take());
    is_closed && GROUP_END.with_borrow(Option::is_none) && OUTBOX.with_borrow_mut(Outbox::is_empty)
}

/// Completes or cancels every pending message, as MPI requires before it ends. Collective over the
/// job.
pub(crate) fn finish() {
    let Some(detector) = DETECTOR.get() else { return };
    comm::poll_with_backoff(|| advance_leaving().then_some(()));
    let mut barrier = Link::new(0, 0).start_barrier();
    comm::poll_with_backoff(|| (advance_leaving() && barrier.is_done()).then_some(()));
    detector
        .ring
        .iter()
        .chain(detector.groups.iter().map(|(_, inbox)| inbox))
        .for_each(Inbox::close);
    detector.probes.close();
    detector.agreements.close();
    drop(GROUP.take().map(ManuallyDrop::into_inner));
}
