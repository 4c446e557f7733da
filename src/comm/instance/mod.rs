//! Each puppet's own MPI: what MPI would hold for a process of its own, from `MPI_Init` to `MPI_Finalize`.
//!
//! The wrappers call most of these methods, so MPI calls in those go straight to the library.

pub(crate) mod attributes;
pub(crate) mod buffer;
pub(crate) mod handlers;
pub(crate) mod quarantine;
pub(crate) mod requests;

use super::activity::{self, Need};
use super::fence::Fence;
use super::library::{self, Handle, constant, unwrapped};
use super::stand_in::{self, StandIn};
use super::team::team;
use super::{Exit, MpiUse, wait_gently};
use crate::diagnostics::status;
use crate::system::sync::lock;
use attributes::{Attribute, Holder};
use handlers::Handlers;
use mpi::ffi;
use mpi::topology::SimpleCommunicator;
use requests::Unfinished;
use std::ffi::{CStr, c_int};
use std::sync::atomic::{AtomicI32, AtomicPtr, AtomicU32, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, OnceLock};

// The bits of `Instance::state`.
/// Its MPI has begun, and has not been cleared away.
const IS_LIVE: u32 = 1;
/// A start has begun, and has not reached its fence.
const IS_IN_START: u32 = 1 << 1;
const IS_INITIALISED: u32 = 1 << 2;
const HAS_FINALISED: u32 = 1 << 3;
const HAS_HANDLERS: u32 = 1 << 4;
const HAS_REQUESTS: u32 = 1 << 5;
/// It has set an attribute on some communicator, or has used sessions. Either needs frees to be done at once.
const FREES_AT_ONCE: u32 = 1 << 6;
const HAS_SESSIONS: u32 = 1 << 7;
/// It has given a stand-in an attribute, a name or hints, or has attached a buffer.
const HAS_SETTINGS: u32 = 1 << 8;
/// MPI may still read its memory.
const HAS_LEFT_SENDS: u32 = 1 << 9;
/// All ranks are known to run this start to its end, so they can wait for each other there.
const HAS_MET: u32 = 1 << 10;

/// How many live instances have shared libraries.
static LIBRARY_USERS: AtomicUsize = AtomicUsize::new(0);

/// Stands for steps and statements, whose MPI is the job's and never ends.
pub(crate) static STEPS: Instance = Instance::new();

pub(crate) struct Instance {
    usage: AtomicU32,
    state: AtomicU32,
    /// The thread level that it was given.
    level: AtomicI32,
    /// Null until it is needed. The team owns it, and the instance is cleared away before the team ends.
    world: AtomicPtr<StandIn>,
    /// The number of that world in its team.
    number: AtomicUsize,
    own: OnceLock<StandIn>,
    handlers: Mutex<Handlers>,
    /// The stand-ins whose hints it has changed, each with the hints from before.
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
            handlers: Mutex::new(Handlers::NONE),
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

    /// Collective over the team: makes the world ahead, so that no start has to wait for it.
    /// If nothing else in the team calls MPI, the steps' world may do.
    pub fn prepare(&self, usage: MpiUse, is_only_caller: bool) {
        if usage.has(MpiUse::CALLS) && status::size() > 1 {
            self.usage.store(usage.0, Relaxed);
            self.find_world(is_only_caller && !usage.has(MpiUse::SENDS));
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
        // SAFETY: it is null, or is owned by a team that has not ended.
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

    /// The communicator that MPI is to get where the program passes `communicator`.
    #[inline]
    pub fn translate(&self, communicator: Handle) -> Handle {
        if communicator == Handle::of(constant!(RSMPI_COMM_WORLD)) {
            self.world().handle()
        } else if communicator == Handle::of(constant!(RSMPI_COMM_SELF)) && self.is_live() {
            let make = || StandIn::new(&SimpleCommunicator::self_comm(), stand_in::SELF, true);
            self.own.get_or_init(make).handle()
        } else if self.is(HAS_HANDLERS) && quarantine::holds(communicator) {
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

    fn need_of_fence(&self) -> Need {
        activity::need_of_fence(self.number.load(Relaxed))
    }

    /// For a program in the style of the original Henson, which never calls `MPI_Init` in a workflow.
    #[inline]
    pub fn assume_initialised(&self) {
        self.set(IS_INITIALISED);
    }

    /// `MPI_Init_thread`. Gives the level that is provided.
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

    /// Before a point-to-point call: waits until earlier starts are out of the way, and notes a send.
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

    /// The program makes a collective call that no rank of `communicator` leaves before all have come.
    #[inline]
    pub fn note_synchronising(&self, communicator: Handle) {
        let is_world = self.world_if_any().is_some_and(|world| world.handle() == communicator);
        if is_world
            && self.may(MpiUse::RUNS_TO_END)
            && self.may(MpiUse::INITIALISES)
            && status::size() > 1
        {
            self.set(HAS_MET);
        }
    }

    pub fn note_request(&self) {
        self.set(HAS_REQUESTS);
    }

    /// The program has named a communicator, or has attached a buffer.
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

    /// Whether a communicator that it frees may hold messages, and whether the free may then be put off.
    pub fn may_leave_messages(&self) -> Option<bool> {
        self.may(MpiUse::SENDS).then(|| !self.is(FREES_AT_ONCE))
    }

    /// `is_shared` says that the attribute's delete callback is in a shared library.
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

    /// Before the program changes the hints of `communicator`.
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

    /// After the program has set the error handler of `communicator`, or of `MPI_FILE_NULL` if that is none.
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

    /// Before a switch to the puppet.
    #[inline(always)]
    pub fn enter(&self) {
        if self.is(HAS_HANDLERS) {
            self.with_handlers(Handlers::install);
        }
    }

    /// After a switch from the puppet.
    #[inline(always)]
    pub fn leave(&self) {
        if self.is(HAS_HANDLERS) {
            self.with_handlers(Handlers::uninstall);
        }
    }

    #[cold]
    fn with_handlers(&self, act: fn(&Handlers)) {
        act(&lock(&self.handlers));
    }

    /// `MPI_Finalize`, which gives an error code.
    pub fn finalise(&self) -> c_int {
        if !self.is_live() || self.is_finalised() {
            return 0;
        }
        // A library's callback ends that library, which another puppet may be in the middle of using.
        let is_last_user = LIBRARY_USERS.load(Relaxed) <= self.may(MpiUse::LIBRARIES).into();
        let error = self.delete_attributes(is_last_user);
        self.end_messages(true);
        self.set(IS_INITIALISED | HAS_FINALISED);
        error
    }

    /// Joins the barrier that ends `MPI_Finalize`, if this start has one. A rank that ends without
    /// that call joins too, and does not wait.
    pub fn join_last_barrier(&self) -> Option<&StandIn> {
        let world = self.world_if_any().filter(|_| self.is(HAS_MET))?;
        activity::note_meeting();
        self.state.fetch_and(!HAS_MET, Relaxed);
        world.join_barrier();
        Some(world)
    }

    /// Those of shared libraries on `MPI_COMM_SELF` stay until later, unless it `ends_libraries`.
    fn delete_attributes(&self, ends_libraries: bool) -> c_int {
        let delete = |stand_in: Option<&StandIn>, includes_shared: bool| {
            let Some(stand_in) = stand_in.filter(|_| self.is(HAS_SETTINGS)) else { return 0 };
            attributes::delete(|attribute| {
                attribute.holder == Holder::Communicator(stand_in.handle())
                    && (includes_shared || !attribute.is_shared)
            })
        };
        let errors = [delete(self.own.get(), ends_libraries), delete(self.world_if_any(), true)];
        errors.into_iter().find(|&error| error != 0).unwrap_or(0)
    }

    /// Cancels the program's receives, and lets its sends leave its memory if it `may_wait`.
    fn end_messages(&self, may_wait: bool) {
        let unfinished = (self.is(HAS_REQUESTS))
            .then(|| Unfinished::collect(self.id(), self.may(MpiUse::LIBRARIES)));
        self.reach_fences(false);
        if let Some(mut unfinished) = unfinished {
            // What is left when all ranks have ended will never be received by the program.
            let have_all_ended = || {
                let world = self.world_if_any();
                world.and_then(|world| world.with_fence(Fence::have_all_ended)).unwrap_or(true)
            };
            if may_wait && !unfinished.is_empty() {
                activity::waiting(c"MPI_Finalize", Need::Unknown, || {
                    wait_gently(|| (unfinished.is_empty() || have_all_ended()).then_some(()))
                });
            }
            if !unfinished.is_empty() {
                self.set(HAS_LEFT_SENDS);
                unfinished.abandon();
            }
        }
        if self.is(HAS_SETTINGS) {
            activity::waiting(c"MPI_Finalize", Need::Unknown, || {
                buffer::detach(self.id(), may_wait)
            });
        }
    }

    /// Ends the start for the fences. If the program `goes_on`, its requests keep their messages.
    fn reach_fences(&self, goes_on: bool) {
        if !self.is(IS_IN_START) {
            return;
        }
        self.state.fetch_and(!IS_IN_START, Relaxed);
        let end = |stand_in: &StandIn| {
            let has_requests = self.is(HAS_REQUESTS) && requests::are_on(stand_in.handle());
            stand_in.with_fence(|fence| {
                fence.end_start(self.is(IS_INITIALISED), goes_on && has_requests)
            })
        };
        self.own.get().map(end);
        if let Some(count) = self.world_if_any().and_then(end) {
            activity::note_ended_starts(self.number.load(Relaxed), count);
        }
    }

    /// Ends a start of the program, on its stack. True if MPI may still read the program's memory.
    pub fn end(&self, exit: Exit) -> bool {
        library::abandon_call();
        activity::abandon_call();
        unwrapped(|| {
            self.join_last_barrier();
            if exit.keeps_globals && !exit.has_failed && !self.is_finalised() {
                self.reach_fences(true);
                return false;
            }
            if self.is(HAS_SETTINGS) {
                attributes::muted(|| {
                    self.delete_attributes(false);
                    attributes::delete(|left| left.owner == self.id() && !left.is_shared)
                });
            }
            self.end_messages(!exit.has_failed);
            self.restore_stand_ins();
            self.world.store(std::ptr::null_mut(), Relaxed);
            LIBRARY_USERS.fetch_sub(self.may(MpiUse::LIBRARIES).into(), Relaxed);
            self.state.swap(0, Relaxed) & HAS_LEFT_SENDS != 0
        })
    }

    fn restore_stand_ins(&self) {
        if self.is(HAS_HANDLERS) {
            lock(&self.handlers).clear();
            self.stand_ins().for_each(|stand_in| handlers::reset(stand_in.raw()));
        }
        if self.is(HAS_SETTINGS) {
            self.stand_ins().for_each(StandIn::restore_name);
            for (communicator, info) in lock(&self.hints).drain(..) {
                // SAFETY: the communicator is live, and the hints are this instance's own copy.
                unsafe {
                    ffi::PMPI_Comm_set_info(communicator.raw(), info.raw());
                    ffi::PMPI_Info_free(&mut info.raw());
                }
            }
        }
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
        quarantine::empty();
    });
}
