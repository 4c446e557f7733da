//! Names the waits that can never end. A wait that is only long is left alone.
//!
//! - A rank that waits for a step, or for one to be taken, can still talk. Such ranks pass a
//!   probe along, and one that gets its own back has found a circle: see [`streams`].
//! - A rank inside a puppet's MPI call cannot. But MPI then fills the receives that the rank has
//!   posted ahead, and a thread that never calls MPI reads there who has ended: see [`watcher`].

mod inbox;
mod probe;
pub(crate) mod streams;
mod watcher;

use crate::comm::activity::{self, FENCES, PRIVATE, WORLD};
use crate::comm::link::{Link, Pending};
use crate::comm::{self, Backoff, Span};
use crate::diagnostics::status;
use inbox::{Inbox, Outbox};
use mpi::topology::SimpleCommunicator;
use mpi::traits::Communicator;
use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

/// How long a rank waits before it tells another.
const QUIET: Duration = Duration::from_secs(1);
/// The last tags that every MPI has.
const NOTICE: i32 = 32_767;
const PROBE: i32 = 32_766;

/// What a rank tells the next of its group, or a group tells another.
#[derive(Clone, Copy, Default, PartialEq)]
#[repr(C)]
struct Notice {
    /// The number of the meeting at which it waits, or [`ENDED`].
    meeting: u64,
    /// Whether that meeting is in `MPI_Finalize`.
    is_finalising: u64,
    pass: u64,
    /// The collectives that it has made with the receiver: as puppets, and as statements.
    collectives: [u64; 2],
    /// The messages that it has sent to the receiver. A group says 0 if all its messages have left.
    sent: u64,
    /// How many starts of each puppet have ended.
    starts: [u64; FENCES],
    /// Whether any rank of its group has asked for the communicator with the receiver's.
    has_asked: u64,
}

const ENDED: u64 = u64::MAX;

/// The collective by which a group finds that all its ranks have ended.
struct Ending {
    request: Pending,
    /// For each other group, whether this rank has asked for the communicator with it, and then
    /// whether it may still be sending. After those comes the same for any rank of the group.
    flags: Box<[u8]>,
}

/// This rank's part, in a job with groups and several ranks.
struct Watch {
    own: &'static Span,
    rank: usize,
    /// From the rank before this one in its group.
    ring: Option<Inbox<Notice>>,
    /// From each other group.
    groups: Vec<(&'static Span, Inbox<Notice>)>,
    probes: Inbox<probe::Probe>,
}

static WATCH: OnceLock<Watch> = OnceLock::new();

thread_local! {
    static OUTBOX: RefCell<Outbox> = RefCell::default();
    /// This group, for meetings, which then match no other collective. `exit` must not free it.
    static GROUP: RefCell<Option<ManuallyDrop<SimpleCommunicator>>> = const { RefCell::new(None) };
    static ENDING: RefCell<Option<Ending>> = const { RefCell::new(None) };
}

/// The rank of `from` that speaks to rank `rank` of `to`.
fn speaker(from: &Span, to: &Span, rank: usize) -> usize {
    from.ranks.start + rank * from.ranks.len() / to.ranks.len()
}

/// Collective over the job, once it is split.
pub(crate) fn start() {
    let (groups, rank) = (comm::split_groups(), status::rank() as usize);
    activity::start(groups);
    let own = groups.spans.iter().find(|span| span.ranks.contains(&(groups.job.rank() as usize)));
    let Some(own) = own.filter(|own| !own.name.is_empty() && groups.job.size() > 1) else { return };
    let size = own.ranks.len();
    let before = Link::new(own.ranks.start + (rank + size - 1) % size, NOTICE);
    let others = groups.spans.iter().filter(|other| other.name != own.name);
    let watch = WATCH.get_or_init(|| Watch {
        own,
        rank,
        ring: (size > 1).then(|| Inbox::new(before)),
        groups: others
            .map(|other| (other, Inbox::new(Link::new(speaker(other, own, rank), NOTICE))))
            .collect(),
        probes: Inbox::new(Link::new(0, PROBE).anyone()),
    });
    GROUP.set(Some(ManuallyDrop::new(comm::team().private.duplicate())));
    // Without it the job runs as well, and only a wait that never ends goes unnamed.
    let _ = std::thread::Builder::new().spawn(|| watch.watch());
}

impl Watch {
    fn tell_next(&self, meeting: u64, is_finalising: bool) {
        let (lines, size) = (activity::lines(), self.own.ranks.len());
        let mut notice = Notice {
            meeting,
            is_finalising: is_finalising.into(),
            pass: status::pass(),
            collectives: [WORLD, PRIVATE].map(|line| activity::collectives_at_most(&lines[line])),
            sent: activity::sent_at_most(),
            starts: activity::ended_starts(),
            has_asked: 0,
        };
        if meeting != ENDED && activity::may_have_threads() {
            // The threads of a suspended puppet may still do their part.
            (notice.collectives[WORLD], notice.sent) = (u64::MAX, u64::MAX);
        }
        if size > 1 {
            OUTBOX.with_borrow_mut(|outbox| {
                outbox
                    .send(Link::new(self.own.ranks.start + (self.rank + 1) % size, NOTICE), notice)
            });
        }
    }

    fn tell_groups(&self, flags: &[u8]) {
        let is_sending = flags[self.groups.len()] != 0;
        let pairs = self.groups.iter().zip(activity::pair_lines()).zip(flags);
        for (((other, _), line), &has_asked) in pairs {
            let notice = Notice {
                meeting: ENDED,
                collectives: [activity::collectives_at_most(line), 0],
                sent: if is_sending && has_asked != 0 { u64::MAX } else { 0 },
                has_asked: has_asked.into(),
                ..Notice::default()
            };
            for rank in (0..other.ranks.len())
                .filter(|&rank| speaker(self.own, other, rank) == self.own.ranks.start + self.rank)
            {
                OUTBOX.with_borrow_mut(|outbox| {
                    outbox.send(Link::new(other.ranks.start + rank, NOTICE), notice)
                });
            }
        }
    }
}

fn group() -> Link {
    GROUP.with_borrow(|group| Link::within(group.as_ref().expect("a watch has it"), 0, 0))
}

/// Waits for every rank of the group, so that one which can never come says why.
pub(crate) fn meet() {
    if WATCH.get().is_some() && !status::is_in_item() {
        activity::note_meeting();
        let mut barrier = group().start_barrier();
        await_meeting(Meeting::Statement, || barrier.is_done());
    }
}

/// Where all ranks of a group wait for each other.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Meeting {
    Statement,
    Finalize,
}

/// Waits for the meeting that this rank has last come to. If that takes long, it tells the next rank.
pub(crate) fn await_meeting(kind: Meeting, mut is_over: impl FnMut() -> bool) {
    let watch = WATCH.get().filter(|_| !status::is_in_item());
    let meeting = activity::meetings();
    let lull = Backoff::new();
    let mut untold = watch;
    comm::wait_gently(|| {
        if let Some(watch) = untold.take_if(|_| lull.length() > QUIET) {
            watch.tell_next(meeting, kind == Meeting::Finalize);
        }
        comm::team().advance_fences();
        is_over().then_some(())
    });
    let Some(ring) = watch.and_then(|watch| watch.ring.as_ref()) else { return };
    while ring.peek().is_some_and(|notice| notice.meeting <= meeting) && ring.take().is_some() {}
}

/// Says that this rank's statements and puppets have ended.
pub(crate) fn leave() {
    if let Some(watch) = WATCH.get() {
        watch.tell_next(ENDED, false);
        let asked = activity::pair_lines().iter().map(|line| line.is_asked_for.load(Relaxed));
        let own: Vec<_> = asked.chain([comm::instance::may_be_sending()]).map(u8::from).collect();
        let mut flags = own.repeat(2).into_boxed_slice();
        // SAFETY: the box is kept until the call has ended.
        let request = unsafe { group().start_any(&mut flags) };
        ENDING.set(Some(Ending { request, flags }));
    }
}

/// After [`leave`]: tells the other groups once all of this one has ended. True if nothing is left to say.
pub(crate) fn keep_leaving() -> bool {
    let Some(watch) = WATCH.get() else { return true };
    let is_closed = comm::team().keep_closing();
    if let Some(ending) = ENDING.with_borrow_mut(|slot| slot.take_if(|it| it.request.is_done())) {
        watch.tell_groups(&ending.flags[ending.flags.len() / 2..]);
    }
    watch.probes.take();
    watch.ring.iter().filter(|ring| ring.peek().is_some()).for_each(|ring| _ = ring.take());
    is_closed && ENDING.with_borrow(Option::is_none) && OUTBOX.with_borrow_mut(Outbox::is_empty)
}

/// Collective over the job. Afterwards no notice is on its way, as MPI demands before it ends.
pub(crate) fn finish() {
    let Some(watch) = WATCH.get() else { return };
    comm::wait_gently(|| keep_leaving().then_some(()));
    let mut barrier = Link::new(0, 0).start_barrier();
    comm::wait_gently(|| (keep_leaving() && barrier.is_done()).then_some(()));
    watch.ring.iter().chain(watch.groups.iter().map(|(_, inbox)| inbox)).for_each(Inbox::close);
    watch.probes.close();
    drop(GROUP.take().map(ManuallyDrop::into_inner));
}
