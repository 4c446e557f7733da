//! Each puppet's own MPI: what MPI would hold for a process of its own, from `MPI_Init` to `MPI_Finalize`.
//!
//! The wrappers call most of these methods, so MPI calls in those go straight to the library.

pub(crate) mod attributes;
pub(crate) mod buffer;
pub(crate) mod deferred_free;
mod finalise;
pub(crate) mod handlers;
pub(crate) mod requests;

use super::MpiUse;
use super::activity::{self, Dependency};
use super::library::{Handle, constant, unwrapped};
use super::stand_in::{self, StandIn};
use super::team::team;
use crate::diagnostics::status;
use crate::system::sync::lock;
use attributes::{Attribute, Holder};
use handlers::ErrorHandlers;
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

// The bits of `Instance::state`.
/// The puppet has started, and its MPI state has not been cleared since.
const IS_LIVE: u32 = 1;
/// A start has begun, and has not reached its fence.
const IS_IN_START: u32 = 1 << 1;
const IS_INITIALISED: u32 = 1 << 2;
const HAS_FINALISED: u32 = 1 << 3;
const HAS_HANDLERS: u32 = 1 << 4;
const HAS_REQUESTS: u32 = 1 << 5;
/// The program has set an attribute on a communicator or has used sessions, so it could observe a
/// deferred `MPI_Comm_free`.
const FREES_AT_ONCE: u32 = 1 << 6;
const HAS_SESSIONS: u32 = 1 << 7;
/// The program has given a stand-in an attribute, a name or hints, or has attached a buffer.
const HAS_SETTINGS: u32 = 1 << 8;
/// Sends were incomplete at the end, so MPI may still read the program's memory.
const HAS_LEFT_SENDS: u32 = 1 << 9;
/// All ranks are known to run this start to its end, so they can wait for each other there.
const HAS_SYNCHRONISED: u32 = 1 << 10;

/// How many live instances have shared libraries.
static LIBRARY_USERS: AtomicUsize = AtomicUsize::new(0);

/// The instance for steps and statements, whose MPI is the job's and never ends.
pub(crate) static STEPS: Instance = Instance::new();

pub(crate) struct Instance {
    usage: AtomicU32,
    state: AtomicU32,
    /// The thread level that the program has asked for.
    level: AtomicI32,
    /// The stand-in for `MPI_COMM_WORLD`, or null until that is needed. The team owns it, and the
    /// instance is cleared before the team ends.
    world: AtomicPtr<StandIn>,
    /// The number of that world in its team.
    number: AtomicUsize,
    /// The stand-in for `MPI_COMM_SELF`.
    own: OnceLock<StandIn>,
    handlers: Mutex<ErrorHandlers>,
    /// The stand-ins whose hints the program has changed, each with the hints from before.
    hints: Mutex<Vec<(Handle, Handle)>>,
}

impl Instance {
    pub const fn new() -> Self {
        Self {
            usage: AtomicU32::new(0),
            state: AtomicU32::new(0),
            level: AtomicI32::new(0),
            world: AtomicPtr::new(std::ptr::null_mut()),
            number: AtomicUsize::new(0),
            own: OnceLock::new(),
            handlers: Mutex::new(ErrorHandlers::NONE),
            hints: Mutex::new(Vec::new()),
        }
    }

    pub fn id(&self) -> usize {
        std::ptr::from_ref(self) as usize
    }

    #[inline(always)]
    fn is(&self, bits: u32) -> bool {
        self.state.load(Relaxed) & bits != 0
    }

    #[inline(always)]
    fn set(&self, bits: u32) {
        if self.state.load(Relaxed) & bits != bits {
            self.state.fetch_or(bits, Relaxed);
        }
    }

    #[inline(always)]
    pub fn is_live(&self) -> bool {
        self.is(IS_LIVE)
    }

    fn may(&self, bit: u32) -> bool {
        MpiUse(self.usage.load(Relaxed)).has(bit)
    }

    /// Makes the puppet's world ahead, so that no start has to wait for it. This is collective over
    /// the team. If nothing else in the team calls MPI, the puppet may use the steps' world.
    pub fn prepare(&self, usage: MpiUse, is_only_caller: bool) {
        if usage.has(MpiUse::CALLS) && status::size() > 1 {
            self.usage.store(usage.0, Relaxed);
            self.find_world(is_only_caller && !usage.has(MpiUse::SENDS));
            // When threads copy communicators at once, Open MPI serves the oldest parent first. As
            // it is alone, `MPI_COMM_SELF` must be older than the program's own, or they deadlock.
            if usage.has(MpiUse::THREADS) {
                self.own();
            }
        }
    }

    fn find_world(&self, takes_steps_world: bool) -> (usize, Arc<StandIn>) {
        team().world_of(self.id(), || {
            if takes_steps_world {
                return team().steps_world().clone();
            }
            let world = StandIn::new(&team().private, stand_in::WORLD, self.may(MpiUse::SENDS));
            if status::size() > 1 {
                unwrapped(|| activity::note_made(world.handle()));
            }
            Arc::new(world)
        })
    }

    #[inline]
    fn world_if_any(&self) -> Option<&StandIn> {
        // SAFETY: the pointer is null, or its target is owned by a team that has not ended.
        unsafe { self.world.load(Relaxed).as_ref() }
    }

    fn bind_world(&self) -> &StandIn {
        let (number, world) = self.find_world(false);
        self.number.store(number, Relaxed);
        self.world.store(Arc::as_ptr(&world).cast_mut(), Relaxed);
        self.world_if_any().expect("it has just been stored")
    }

    /// What the program gets for `MPI_COMM_WORLD`. A program that uses it takes MPI to be initialised.
    #[inline]
    pub fn world(&self) -> &StandIn {
        if !self.is_live() {
            return team().steps_world();
        }
        self.assume_initialised();
        self.world_if_any().unwrap_or_else(|| self.bind_world())
    }

    /// What the program gets for `MPI_COMM_SELF`.
    fn own(&self) -> &StandIn {
        self.own
            .get_or_init(|| StandIn::new(&SimpleCommunicator::self_comm(), stand_in::SELF, true))
    }

    /// The communicator that MPI is to get where the program passes `communicator`.
    #[inline]
    pub fn translate(&self, communicator: Handle) -> Handle {
        if communicator == Handle::of(constant!(RSMPI_COMM_WORLD)) {
            self.world().handle()
        } else if communicator == Handle::of(constant!(RSMPI_COMM_SELF)) && self.is_live() {
            self.own().handle()
        } else if self.is(HAS_HANDLERS) && deferred_free::holds(communicator) {
            // A program that handles errors learns that it has freed this one.
            Handle::of(constant!(RSMPI_COMM_NULL))
        } else {
            communicator
        }
    }

    /// The reverse of [`Self::translate`], for callbacks.
    pub fn translate_back(&self, communicator: Handle) -> Handle {
        let world = if self.is_live() { self.world_if_any() } else { Some(self.world()) };
        if world.is_some_and(|world| world.handle() == communicator) {
            Handle::of(constant!(RSMPI_COMM_WORLD))
        } else if self.own.get().is_some_and(|own| own.handle() == communicator) {
            Handle::of(constant!(RSMPI_COMM_SELF))
        } else {
            communicator
        }
    }

    #[inline]
    fn stand_ins(&self) -> impl Iterator<Item = &StandIn> {
        self.world_if_any().into_iter().chain(self.own.get())
    }

    #[inline]
    fn stand_in(&self, communicator: Handle) -> Option<&StandIn> {
        self.stand_ins().find(|stand_in| stand_in.handle() == communicator)
    }

    /// Begins a start of the program, on its stack.
    pub fn start(&self, usage: MpiUse) {
        if !self.is_live() {
            self.usage.store(usage.0, Relaxed);
            self.state.store(IS_LIVE, Relaxed);
            self.level.store(c_int::MAX, Relaxed);
            LIBRARY_USERS.fetch_add(usage.has(MpiUse::LIBRARIES).into(), Relaxed);
        }
        self.set(IS_IN_START);
        if usage.has(MpiUse::SENDS) && status::size() > 1 {
            let world = self.world_if_any().unwrap_or_else(|| self.bind_world());
            world.with_fence(|fence| {
                if fence.owes_markers() {
                    activity::waiting(c"MPI_Init", self.need_of_fence(), || fence.send_markers());
                }
            });
        }
    }

    fn need_of_fence(&self) -> Dependency {
        activity::need_of_fence(self.number.load(Relaxed))
    }

    /// Marks MPI as initialised, since programs for the original Henson never call `MPI_Init` in a workflow.
    #[inline]
    pub fn assume_initialised(&self) {
        self.set(IS_INITIALISED);
    }

    /// Does the work of `MPI_Init_thread`, and returns the level that is provided.
    pub fn initialise(&self, required: c_int) -> c_int {
        if self.is_live() {
            self.set(IS_INITIALISED);
            self.level.store(required.max(constant!(RSMPI_THREAD_SINGLE)), Relaxed);
        }
        if required > constant!(RSMPI_THREAD_FUNNELED) {
            activity::note_threads();
        }
        self.thread_level()
    }

    pub fn thread_level(&self) -> c_int {
        let mut level = 0;
        // SAFETY: the answer has a valid place.
        unsafe { ffi::PMPI_Query_thread(&mut level) };
        if self.is_live() { level.min(self.level.load(Relaxed)) } else { level }
    }

    pub fn is_initialised(&self) -> bool {
        self.is(IS_INITIALISED) || !self.may(MpiUse::INITIALISES)
    }

    pub fn is_finalised(&self) -> bool {
        self.is(HAS_FINALISED)
    }

    /// Precedes a point-to-point call. Waits until no message of an earlier start is left, and notes
    /// the destination of a send.
    #[inline]
    pub fn before_message(&self, name: &'static CStr, on: Handle, destination: Option<c_int>) {
        let Some(stand_in) = self.stand_in(on) else { return };
        stand_in.with_fence(|fence| {
            if !fence.is_settled() {
                activity::waiting(name, self.need_of_fence(), || fence.settle());
            }
            if let Some(rank) = destination {
                fence.note_send(rank);
            }
        });
    }

    /// Notes that the program makes a collective call that no rank of `communicator` leaves before all have come.
    #[inline]
    pub fn note_synchronising(&self, communicator: Handle) {
        let is_world = self.world_if_any().is_some_and(|world| world.handle() == communicator);
        if is_world
            && self.may(MpiUse::RUNS_TO_END)
            && self.may(MpiUse::INITIALISES)
            && status::size() > 1
        {
            self.set(HAS_SYNCHRONISED);
        }
    }

    pub fn note_request(&self) {
        self.set(HAS_REQUESTS);
    }

    /// Notes that the program has named a communicator or attached a buffer.
    pub fn note_setting(&self) {
        self.set(HAS_SETTINGS);
    }

    pub fn note_session(&self) {
        self.set(HAS_SESSIONS | FREES_AT_ONCE);
    }

    /// Whether the handles that the program makes now can be freed after it has ended.
    pub fn owns_handles(&self) -> bool {
        !self.is(HAS_SESSIONS) && !self.may(MpiUse::LIBRARIES)
    }

    /// None if the program sends no messages. Otherwise a communicator that it frees may still hold
    /// some, and the value says whether the free may be deferred.
    pub fn may_leave_messages(&self) -> Option<bool> {
        self.may(MpiUse::SENDS).then(|| !self.is(FREES_AT_ONCE))
    }

    /// Notes a new attribute. `is_shared` says that the attribute's delete callback is in a shared library.
    pub fn note_attribute(&self, holder: Holder, key: c_int, is_shared: bool) {
        let outlives_start = match holder {
            Holder::Communicator(communicator) => {
                self.set(FREES_AT_ONCE);
                self.stand_in(communicator).is_some()
            }
            Holder::Datatype(datatype) => {
                self.is_live() && !is_shared && attributes::is_predefined(datatype)
            }
        };
        if outlives_start {
            self.set(HAS_SETTINGS);
            attributes::note_set(Attribute { owner: self.id(), holder, key, is_shared });
        }
    }

    /// Saves the hints of `communicator`, which the program is about to change.
    pub fn save_hints(&self, communicator: Handle) {
        let mut hints = lock(&self.hints);
        if self.stand_in(communicator).is_some() && hints.iter().all(|had| had.0 != communicator) {
            let mut info = constant!(RSMPI_INFO_NULL);
            // SAFETY: the communicator is live, and the answer has a valid place.
            unsafe { ffi::PMPI_Comm_get_info(communicator.raw(), &mut info) };
            hints.push((communicator, Handle::of(info)));
            self.set(HAS_SETTINGS);
        }
    }

    /// Notes that the program has set the error handler of `communicator`, or of `MPI_FILE_NULL` if that is none.
    pub fn note_handler(&self, communicator: Option<Handle>) {
        let mut handlers = lock(&self.handlers);
        match communicator.map(|communicator| self.stand_in(communicator)) {
            _ if !self.is_live() => return,
            Some(None) => return,
            Some(Some(own)) if self.own.get().is_some_and(|it| std::ptr::eq(it, own)) => {
                handlers.copy_self(own.raw())
            }
            Some(Some(world)) => handlers.copy_world(world.raw()),
            None => handlers.copy_files(),
        }
        self.set(HAS_HANDLERS);
        handlers.install();
    }

    /// Installs the puppet's error handlers, before a switch to it.
    #[inline(always)]
    pub fn enter(&self) {
        if self.is(HAS_HANDLERS) {
            self.with_handlers(ErrorHandlers::install);
        }
    }

    /// Puts the default error handlers back, after a switch from the puppet.
    #[inline(always)]
    pub fn leave(&self) {
        if self.is(HAS_HANDLERS) {
            self.with_handlers(ErrorHandlers::uninstall);
        }
    }

    #[cold]
    fn with_handlers(&self, act: fn(&ErrorHandlers)) {
        act(&lock(&self.handlers));
    }
}

/// Whether `communicator` is what steps have for their world.
pub(crate) fn is_steps_world(communicator: Handle) -> bool {
    team().steps_world().handle() == communicator
}

/// Whether another rank may still be receiving from this one, though its programs have ended.
pub(crate) fn may_be_sending() -> bool {
    buffer::is_attached() || unwrapped(requests::are_sending)
}

/// Does what has been put off until the job ends.
pub(super) fn finish() {
    unwrapped(|| {
        attributes::delete(|_| true);
        deferred_free::free_all();
    });
}
