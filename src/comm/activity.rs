//! Which MPI call the main thread is in, and how many it has made. The wrappers around MPI report here.

use super::groups::Groups;
use super::team::team;
use crate::status;
use mpi::ffi::{self, MPI_Comm};
use mpi::traits::{AsRaw, Communicator};
use std::cell::{Cell, UnsafeCell};
use std::ffi::{CStr, c_char, c_int};
use std::ops::Range;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize, Ordering::Relaxed};

// What a call does. `henson-build/src/toolchain/wrappers.rs` has the same numbers.
pub(crate) const COLLECTIVE: u64 = 1;
pub(crate) const RECEIVES: u64 = 2;
pub(crate) const SENDS: u64 = 4;
pub(crate) const PROBES: u64 = 8;
/// It sends or unsends in ways that are not counted.
const UNCOUNTED: u64 = 16;
// What is found out about it.
pub(crate) const WAITS: u64 = 32;
/// Its source, or its destination, is a rank that the notice on its line speaks for.
pub(crate) const FROM_THEM: u64 = 64;
pub(crate) const TO_THEM: u64 = 128;

pub(crate) const WORLD: usize = 0;
pub(crate) const PRIVATE: usize = 1;
const NO_LINE: usize = usize::MAX;

/// The communicators with one set of ranks: the group's for puppets, its own for statements, and
/// those with each other group. "They" are the rank before this one, or that other group.
#[derive(Default)]
pub(crate) struct Line {
    pub collectives: AtomicU64,
    /// Receives from them, and sends to the next rank.
    pub received: AtomicU64,
    pub sent: AtomicU64,
    /// The last request that needs them.
    pub request: AtomicU64,
    pub is_asked_for: AtomicBool,
}

#[derive(Clone)]
struct Known {
    communicator: MPI_Comm,
    line: usize,
    them: Range<c_int>,
    /// Nobody else can send here.
    is_only_them: bool,
    next: c_int,
}

static LINES: OnceLock<Vec<Line>> = OnceLock::new();
/// Another thread has sent, or a call did in ways that are not counted.
static IS_MISCOUNTED: AtomicBool = AtomicBool::new(false);

/// The call at hand.
pub(crate) static NAME: AtomicPtr<c_char> = AtomicPtr::new(std::ptr::null_mut());
pub(crate) static SERIAL: AtomicU64 = AtomicU64::new(0);
pub(crate) static KIND: AtomicU64 = AtomicU64::new(0);
pub(crate) static LINE: AtomicUsize = AtomicUsize::new(NO_LINE);
/// If it waits: the address of its requests, their count and the bytes of each.
static REQUESTS: [AtomicUsize; 3] = [const { AtomicUsize::new(0) }; 3];

thread_local! {
    /// Null on all but the main thread.
    static KNOWN: Cell<*mut UnsafeCell<Vec<Known>>> = const { Cell::new(std::ptr::null_mut()) };
}

fn known<'a>() -> Option<&'a mut Vec<Known>> {
    // SAFETY: this thread's own, and nobody holds the result across a call that uses it.
    unsafe { KNOWN.get().as_ref().map(|known| &mut *known.get()) }
}

pub(crate) fn start(groups: &Groups) {
    let (rank, size, team) = (status::rank() as c_int, status::size() as c_int, team());
    let (before, next) = ((rank + size - 1) % size, (rank + 1) % size);
    let own = |communicator, line| Known {
        communicator,
        line,
        them: before..before + 1,
        is_only_them: size == 2,
        next,
    };
    let mut known = vec![own(team.world.as_raw(), WORLD), own(team.private.as_raw(), PRIVATE)];
    for ((_, between, merged), line) in groups.pairs.iter().zip(2..) {
        let count = merged.size() - size;
        let first = if merged.rank() == rank { size } else { 0 };
        known.push(Known {
            communicator: between.as_raw(),
            line,
            them: 0..count,
            is_only_them: true,
            next: c_int::MAX,
        });
        known.push(Known {
            communicator: merged.as_raw(),
            line,
            them: first..first + count,
            is_only_them: size == 1,
            next: c_int::MAX,
        });
    }
    LINES.get_or_init(|| (0..2 + groups.pairs.len()).map(|_| Line::default()).collect());
    IS_MISCOUNTED.store(false, Relaxed);
    KNOWN.set(Box::leak(Box::new(known.into())));
}

pub(crate) fn lines() -> &'static [Line] {
    LINES.get().map_or(&[], Vec::as_slice)
}

/// The lines of the other groups, in their order.
pub(crate) fn pair_lines() -> &'static [Line] {
    &lines()[2..]
}

pub(crate) fn note_asked_for(pair: usize) {
    pair_lines()[pair].is_asked_for.store(true, Relaxed);
}

/// A count for another rank to compare with its own. One that may be too low is past all.
pub(crate) fn counted(count: &AtomicU64) -> u64 {
    if IS_MISCOUNTED.load(Relaxed) { u64::MAX } else { count.load(Relaxed) }
}

/// Follows a new communicator that has the ranks of the group in their order, as a copy of the world has.
pub(crate) fn note_made(communicator: MPI_Comm) {
    let Some(known) = known() else { return };
    let mut relation = 0;
    // SAFETY: valid handles and place.
    unsafe { ffi::PMPI_Comm_compare(communicator, known[WORLD].communicator, &mut relation) };
    // SAFETY: a constant of the library.
    if relation == unsafe { ffi::RSMPI_CONGRUENT } {
        known.push(Known { communicator, ..known[WORLD].clone() });
    }
}

/// Forgets a communicator that is about to be freed. True if it is the runtime's, and must not be.
pub(crate) fn note_freeing(communicator: MPI_Comm) -> bool {
    let Some(known) = known() else { return false };
    let at = known.iter().position(|known| known.communicator == communicator);
    let ours = 2 * lines().len() - 2;
    at.filter(|&at| at >= ours).map(|at| known.remove(at));
    at.is_some_and(|at| at < ours) || communicator == team().world.as_raw()
}

#[inline(always)]
fn add(count: &AtomicU64, condition: bool) {
    count.store(count.load(Relaxed) + u64::from(condition), Relaxed);
}

/// Starts a call. False if it is not followed: it is inside another, or on another thread.
#[unsafe(no_mangle)]
extern "C" fn henson_mpi_enter(
    name: *const c_char,
    mut kind: u64,
    communicator: MPI_Comm,
    source: c_int,
    destination: c_int,
) -> bool {
    let Some(known) = known() else {
        IS_MISCOUNTED.fetch_or(kind & (COLLECTIVE | SENDS | UNCOUNTED) != 0, Relaxed);
        return false;
    };
    if !NAME.load(Relaxed).is_null() {
        return false;
    } else if kind & UNCOUNTED != 0 {
        IS_MISCOUNTED.store(true, Relaxed);
    }
    let known = known.iter().find(|known| known.communicator == communicator);
    if let Some((known, line)) = known.and_then(|known| Some((known, lines().get(known.line)?))) {
        // SAFETY: a constant of the library.
        let is_from_them = known.them.contains(&source)
            || known.is_only_them && source == unsafe { ffi::RSMPI_ANY_SOURCE };
        kind |= if kind & (RECEIVES | PROBES) != 0 && is_from_them { FROM_THEM } else { 0 };
        kind |= if kind & SENDS != 0 && known.them.contains(&destination) { TO_THEM } else { 0 };
        add(&line.collectives, kind & COLLECTIVE != 0);
        add(&line.received, kind & RECEIVES != 0 && is_from_them);
        add(&line.sent, kind & SENDS != 0 && destination == known.next);
    }
    add(&SERIAL, true);
    KIND.store(kind, Relaxed);
    LINE.store(known.map_or(NO_LINE, |known| known.line), Relaxed);
    NAME.store(name.cast_mut(), Relaxed);
    true
}

#[unsafe(no_mangle)]
extern "C" fn henson_mpi_enter_fortran(
    name: *const c_char,
    kind: u64,
    communicator: c_int,
    source: c_int,
    destination: c_int,
) -> bool {
    // SAFETY: the program's handle, which its call would convert too.
    henson_mpi_enter(name, kind, unsafe { ffi::RSMPI_Comm_f2c(communicator) }, source, destination)
}

/// Starts a call that has no communicator, and waits for `count` requests of `size` bytes.
#[unsafe(no_mangle)]
extern "C" fn henson_mpi_enter_wait(
    name: *const c_char,
    kind: u64,
    requests: usize,
    count: c_int,
    size: usize,
) -> bool {
    // SAFETY: a constant of the library.
    let is_followed = henson_mpi_enter(name, kind | WAITS, unsafe { ffi::RSMPI_COMM_NULL }, 0, 0);
    if is_followed {
        REQUESTS
            .iter()
            .zip([requests, count.max(0) as usize, size])
            .for_each(|(word, value)| word.store(value, Relaxed));
    }
    is_followed
}

/// Ends a call that is followed. `request` is null, or one of `size` bytes that it has started.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_mpi_leave(request: usize, size: usize) {
    NAME.store(std::ptr::null_mut(), Relaxed);
    let (kind, line) = (KIND.load(Relaxed), LINE.load(Relaxed));
    if request != 0 && (kind & FROM_THEM != 0 || kind & TO_THEM != 0 && line != WORLD) {
        // SAFETY: the caller's request.
        lines()[line].request.store(unsafe { handle_at(request, size) }, Relaxed);
    }
}

unsafe fn handle_at(address: usize, size: usize) -> u64 {
    // SAFETY: the caller's handle.
    unsafe {
        if size == 4 {
            (address as *const u32).read_volatile().into()
        } else {
            (address as *const u64).read_volatile()
        }
    }
}

/// Whether the wait at hand is for `request`. Only for a call that has long stood still.
pub(crate) fn awaits(request: u64) -> bool {
    let [first, count, size] = REQUESTS.each_ref().map(|word| word.load(Relaxed));
    // SAFETY: the call's own array, which is there while it lasts.
    request != 0
        && (0..count).any(|index| unsafe { handle_at(first + index * size, size) } == request)
}

/// The name of the call at hand.
pub(crate) fn call() -> Option<&'static str> {
    let name = NAME.load(Relaxed);
    // SAFETY: null, or a literal.
    (!name.is_null()).then(|| unsafe { CStr::from_ptr(name) }.to_str().unwrap_or_default())
}

/// Runs a statement that is collective over the team.
pub(crate) fn collective<T>(name: &'static CStr, run: impl FnOnce() -> T) -> T {
    let is_followed = henson_mpi_enter(name.as_ptr(), COLLECTIVE, team().private.as_raw(), 0, 0);
    let result = run();
    if is_followed {
        NAME.store(std::ptr::null_mut(), Relaxed);
    }
    result
}
