//! Which MPI call the main thread is in, and how many it has made. The wrappers around MPI report here.
//!
//! The stall watcher compares this rank's counts with another's. So that it never ends a correct
//! job, a count of what this rank needs may be too low, and one of what it has done may be too high.

use super::groups::Groups;
use super::library::{Handle, constant};
use super::team::team;
use crate::diagnostics::status;
use mpi::ffi;
use mpi::traits::{AsRaw, Communicator};
use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

/// The indices of the domains.
pub(crate) const WORLD: usize = 0;
pub(crate) const PRIVATE: usize = 1;
/// The domain with the first other group.
pub(crate) const PAIRS: usize = 2;
/// Starts are counted for this many of a group's puppets.
pub(crate) const FENCES: usize = 16;

/// The counts for one *domain*, a set of communicators that are counted together: the group's for
/// programs, the runtime's own for statements, or those with one other group. A domain's *peers* are
/// the rank before this one, or that other group.
#[derive(Default)]
pub(crate) struct DomainCounts {
    pub collectives: AtomicU64,
    /// Complete receives from the peers.
    pub received: AtomicU64,
    /// Sends to the next rank.
    pub sent: AtomicU64,
    pub is_asked_for: AtomicBool,
}

/// What other ranks must do before the current call can return.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Dependency {
    Unknown,
    /// Every rank's part in a collective on this domain.
    Collective(usize),
    /// This many more messages from the peers of a domain. If `is_all`, it waits for nothing else.
    Messages {
        domain: usize,
        count: u32,
        is_all: bool,
    },
    /// A receive by a peer of this domain.
    Receiver(usize),
    /// Every rank's end of the last start of the puppet with this number.
    Fence(usize),
}

impl Dependency {
    /// Packs this into one word, which another thread can read atomically.
    #[inline(always)]
    fn encode(self) -> u64 {
        let (kind, index, count) = match self {
            Self::Unknown => (0, 0, 0),
            Self::Collective(domain) => (1, domain, 0),
            Self::Messages { domain, count, is_all } => (2 + u64::from(is_all), domain, count),
            Self::Receiver(domain) => (4, domain, 0),
            Self::Fence(number) => (5, number, 0),
        };
        kind | u64::from(index as u32) << 3 | u64::from(count) << 32
    }

    fn decode(word: u64) -> Self {
        let index = (word as u32 >> 3) as usize;
        match word & 7 {
            1 => Self::Collective(index),
            kind @ (2 | 3) => {
                Self::Messages { domain: index, count: (word >> 32) as u32, is_all: kind == 3 }
            }
            4 => Self::Receiver(index),
            5 => Self::Fence(index),
            _ => Self::Unknown,
        }
    }
}

/// A communicator whose calls are counted.
#[derive(Clone)]
struct Tracked {
    communicator: Handle,
    domain: usize,
    peers: Range<c_int>,
    /// This process's rank, if it and the peers are all who can send here.
    only_other: Option<c_int>,
    next: c_int,
}

static DOMAINS: OnceLock<Vec<DomainCounts>> = OnceLock::new();
/// How many meetings of its whole group this rank has come to.
static MEETINGS: AtomicU64 = AtomicU64::new(0);
static ENDED_STARTS: [AtomicU64; FENCES] = [const { AtomicU64::new(0) }; FENCES];
/// No count can be trusted: another thread has communicated or changed a communicator, or a collective has failed.
static IS_MISCOUNTED: AtomicBool = AtomicBool::new(false);
/// A program has asked to call MPI from other threads, which may go on while it is suspended.
static MAY_HAVE_THREADS: AtomicBool = AtomicBool::new(false);
/// A call has sent in a way that is not counted.
static HAS_UNCOUNTED_SENDS: AtomicBool = AtomicBool::new(false);
/// A message from any source may be this rank's own.
static HAS_SENT_TO_ITSELF: AtomicBool = AtomicBool::new(false);

/// The name, the serial number and the need of the current call.
static NAME: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());
static SERIAL: AtomicUsize = AtomicUsize::new(0);
static NEED: AtomicU64 = AtomicU64::new(0);

thread_local! {
    /// The tracked communicators. The pointer is null on all threads but the main one.
    static TRACKED: Cell<*mut UnsafeCell<Vec<Tracked>>> = const { Cell::new(std::ptr::null_mut()) };
}

#[inline(always)]
fn tracked<'a>() -> Option<&'a mut Vec<Tracked>> {
    // SAFETY: the list is this thread's own, and nobody holds the result across a call that uses it.
    unsafe { TRACKED.get().as_ref().map(|tracked| &mut *tracked.get()) }
}

/// As [`tracked`], for a call that changes the counts or the communicators.
#[inline(always)]
fn tracked_for_change<'a>() -> Option<&'a mut Vec<Tracked>> {
    tracked().or_else(|| {
        IS_MISCOUNTED.store(true, Relaxed);
        None
    })
}

pub(crate) fn start(groups: &Groups) {
    let rank = status::rank() as c_int;
    let size = status::size() as c_int;
    let before = (rank + size - 1) % size;
    let own = |communicator, domain| Tracked {
        communicator,
        domain,
        peers: before..before + 1,
        only_other: (size == 2).then_some(rank),
        next: (rank + 1) % size,
    };
    let mut tracked = vec![
        own(team().steps_world().handle(), WORLD),
        own(Handle::of(team().private.as_raw()), PRIVATE),
    ];
    for ((_, between, merged), domain) in groups.pairs.iter().zip(PAIRS..) {
        let count = merged.size() - size;
        let first = if merged.rank() == rank { size } else { 0 };
        tracked.push(Tracked {
            communicator: Handle::of(between.as_raw()),
            domain,
            peers: 0..count,
            only_other: Some(c_int::MAX),
            next: c_int::MAX,
        });
        tracked.push(Tracked {
            communicator: Handle::of(merged.as_raw()),
            domain,
            peers: first..first + count,
            only_other: (size == 1).then(|| merged.rank()),
            next: c_int::MAX,
        });
    }
    DOMAINS
        .get_or_init(|| (0..PAIRS + groups.pairs.len()).map(|_| DomainCounts::default()).collect());
    IS_MISCOUNTED.store(false, Relaxed);
    TRACKED.set(Box::leak(Box::new(tracked.into())));
}

pub(crate) fn domains() -> &'static [DomainCounts] {
    DOMAINS.get().map_or(&[], Vec::as_slice)
}

/// The domains of the other groups, in their order.
pub(crate) fn pair_domains() -> &'static [DomainCounts] {
    &domains()[PAIRS..]
}

pub(crate) fn note_asked_for(pair: usize) {
    pair_domains()[pair].is_asked_for.store(true, Relaxed);
}

pub(crate) fn note_threads() {
    MAY_HAVE_THREADS.store(true, Relaxed);
}

pub(crate) fn note_uncounted_send() {
    HAS_UNCOUNTED_SENDS.store(true, Relaxed);
    HAS_SENT_TO_ITSELF.store(true, Relaxed);
}

pub(crate) fn is_miscounted() -> bool {
    IS_MISCOUNTED.load(Relaxed)
}

pub(crate) fn may_have_threads() -> bool {
    MAY_HAVE_THREADS.load(Relaxed)
}

/// An upper bound on the collectives that this rank has made on `domain`.
pub(crate) fn collectives_at_most(domain: &DomainCounts) -> u64 {
    if is_miscounted() { u64::MAX } else { domain.collectives.load(Relaxed) }
}

/// An upper bound on the messages that this rank has sent to the next rank.
pub(crate) fn sent_at_most() -> u64 {
    let is_unknown = is_miscounted() || HAS_UNCOUNTED_SENDS.load(Relaxed);
    if is_unknown { u64::MAX } else { domains()[WORLD].sent.load(Relaxed) }
}

/// Whether statements run for the group, and not for an item of an ensemble.
fn is_in_group(tracked: &[Tracked]) -> bool {
    tracked[PRIVATE].communicator == Handle::of(team().private.as_raw())
}

pub(crate) fn note_meeting() {
    MEETINGS.fetch_add((!status::is_in_item()).into(), Relaxed);
}

pub(crate) fn meetings() -> u64 {
    MEETINGS.load(Relaxed)
}

/// Whether starts are counted for the puppet with this number in its team.
fn is_fence_counted(number: usize) -> bool {
    number < FENCES && tracked().is_some_and(|tracked| is_in_group(tracked))
}

pub(super) fn note_ended_starts(number: usize, count: u64) {
    if is_fence_counted(number) {
        ENDED_STARTS[number].store(count, Relaxed);
    }
}

pub(crate) fn ended_starts() -> [u64; FENCES] {
    ENDED_STARTS.each_ref().map(|count| count.load(Relaxed))
}

/// What a wait for the fence of the puppet with this number in its team needs.
pub(super) fn need_of_fence(number: usize) -> Dependency {
    if is_fence_counted(number) { Dependency::Fence(number) } else { Dependency::Unknown }
}

/// Tracks a new communicator if it has the ranks of the group in their order, as a copy of the world has.
pub(crate) fn note_made(communicator: Handle) {
    let Some(tracked) = tracked_for_change().filter(|tracked| is_in_group(tracked)) else { return };
    let mut relation = 0;
    let world = tracked[WORLD].communicator.raw();
    // SAFETY: both communicators are live, and the answer has a valid place.
    unsafe { ffi::PMPI_Comm_compare(communicator.raw(), world, &mut relation) };
    if relation == constant!(RSMPI_CONGRUENT) {
        tracked.push(Tracked { communicator, ..tracked[WORLD].clone() });
    }
}

/// Forgets a communicator that a program has made, and that is about to be freed.
pub(crate) fn note_freeing(communicator: Handle) {
    if let Some(tracked) = tracked_for_change() {
        tracked.retain(|tracked| tracked.communicator != communicator);
    }
}

#[inline(always)]
fn add(count: &AtomicU64, more: i64) {
    count.store(count.load(Relaxed).wrapping_add_signed(more), Relaxed);
}

#[inline(always)]
fn find(tracked: &[Tracked], communicator: Handle) -> Option<&Tracked> {
    tracked.iter().find(|tracked| tracked.communicator == communicator)
}

/// Counts a send. Gives its domain if it goes to a peer.
#[inline]
pub(crate) fn note_send(communicator: Handle, destination: c_int) -> Option<usize> {
    let tracked = find(tracked_for_change()?, communicator)?;
    add(&domains()[tracked.domain].sent, (destination == tracked.next).into());
    if tracked.only_other == Some(destination) {
        HAS_SENT_TO_ITSELF.store(true, Relaxed);
    }
    tracked.peers.contains(&destination).then_some(tracked.domain)
}

/// The domain of a receive that only a peer can match.
#[inline]
pub(crate) fn domain_of_receive(communicator: Handle, source: c_int) -> Option<usize> {
    let tracked = find(tracked()?, communicator)?;
    let is_any_peer = source == constant!(RSMPI_ANY_SOURCE)
        && tracked.only_other.is_some()
        && !HAS_SENT_TO_ITSELF.load(Relaxed);
    (is_any_peer || tracked.peers.contains(&source)).then_some(tracked.domain)
}

/// Counts a complete receive that [`domain_of_receive`] has placed on `domain`.
#[inline]
pub(crate) fn note_received(domain: usize) {
    if tracked().is_some() && !HAS_SENT_TO_ITSELF.load(Relaxed) {
        add(&domains()[domain].received, 1);
    }
}

#[inline(always)]
fn set_call(name: *mut c_char, need: u64) {
    SERIAL.store(SERIAL.load(Relaxed).wrapping_add(1), Relaxed);
    NEED.store(need, Relaxed);
    NAME.store(name, Relaxed);
}

#[inline(always)]
fn as_call<T>(name: *mut c_char, need: Dependency, run: impl FnOnce() -> T) -> T {
    if tracked().is_none() {
        return run();
    }
    let outer = (NAME.load(Relaxed), NEED.load(Relaxed));
    set_call(name, need.encode());
    let result = run();
    set_call(outer.0, outer.1);
    result
}

/// Runs a call that may wait.
#[inline(always)]
pub(crate) fn waiting<T>(name: &'static CStr, need: Dependency, run: impl FnOnce() -> T) -> T {
    as_call(name.as_ptr().cast_mut(), need, run)
}

/// Runs a program's callback, during which the current call waits for no rank.
pub(crate) fn in_callback<T>(run: impl FnOnce() -> T) -> T {
    as_call(std::ptr::null_mut(), Dependency::Unknown, run)
}

/// Forgets the current call, since a program may end inside one.
pub(super) fn abandon_call() {
    if tracked().is_some() {
        set_call(std::ptr::null_mut(), 0);
    }
}

/// Runs a program's collective call, which gives MPI's error code.
#[inline]
pub(crate) fn collective_on(
    name: &'static CStr,
    communicator: Handle,
    run: impl FnOnce() -> c_int,
) -> c_int {
    let domain = tracked_for_change().and_then(|tracked| Some(find(tracked, communicator)?.domain));
    let Some(domain) = domain else { return waiting(name, Dependency::Unknown, run) };
    add(&domains()[domain].collectives, 1);
    let error = waiting(name, Dependency::Collective(domain), run);
    if error != 0 {
        // It is not known whether the other ranks have counted a call that failed here.
        IS_MISCOUNTED.store(true, Relaxed);
    }
    error
}

/// Runs a statement that is collective over the team.
pub(crate) fn collective<T>(name: &'static CStr, run: impl FnOnce() -> T) -> T {
    let need = match tracked() {
        Some(tracked) if is_in_group(tracked) => {
            add(&domains()[PRIVATE].collectives, 1);
            Dependency::Collective(PRIVATE)
        }
        _ => Dependency::Unknown,
    };
    waiting(name, need, || super::library::unwrapped(run))
}

/// The name of the current call.
pub(crate) fn call() -> Option<&'static str> {
    let name = NAME.load(Relaxed);
    // SAFETY: `set_call` stores only null or a static C string.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default())
}

/// A number that changes with each call, and what the current call needs.
pub(crate) fn need() -> (usize, Dependency) {
    (SERIAL.load(Relaxed), Dependency::decode(NEED.load(Relaxed)))
}
