//! A puppet's state, and how the workflow stops and resets it.

mod deadline;
mod executable;
mod inside;
mod switch;

pub(super) use inside::fail_puppet;

use super::arguments::Arguments;
use super::file_streams::FileStreams;
use super::floating::FloatEnvironment;
use super::getopt::GetoptState;
use super::handlers::{self, SignalHandlers};
use super::image::DataImage;
use super::program::Program;
use super::redirect::{Change, Redirect};
use super::resources::ResourceTracker;
use super::threads::PuppetThreads;
use crate::comm::{Instance, MpiUse};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status::TERMINATING;
use crate::ops::start::Start;
use crate::store::Names;
use crate::store::lease::Owner;
use crate::system::stack::GuardedStack;
use corosensei::{Coroutine, Yielder};
use deadline::Deadline;
use std::cell::{Cell, UnsafeCell};
use std::ffi::c_void;
use std::ptr::{self, null_mut};
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, Ordering::Relaxed};
use std::time::Duration;

/// What a puppet runs.
pub enum Body {
    /// A program of the user's.
    Program(&'static Program),
    /// A built-in puppet. It is told whether to stop, and gives its return code, or `None` if it
    /// yields.
    Builtin(fn(bool) -> Outcome<Option<i32>>),
    /// An installed program, which [`Puppet::run_executable`] runs.
    Executable,
}

/// A program that runs as a coroutine.
pub struct Puppet {
    pub(super) owner: Owner,
    pub(super) body: Body,
    pub(super) resources: ResourceTracker,
    pub(super) mpi: Instance,
    pub(super) file_streams: FileStreams,
    pub(super) threads: PuppetThreads,
    pub(super) handlers: OnceLock<&'static SignalHandlers>,
    fresh_starts: AtomicU64,
    /// The size of its stack in bytes, or 0 for the default.
    stack: usize,
    ok_codes: &'static [i32],
    /// Whether it has yielded and not returned since.
    suspended: Cell<bool>,
    /// Whether a switch to it must do more than change stacks.
    needs_full_switch: Cell<bool>,
    /// Whether the workflow has called `stop` on it.
    pub(super) asked_to_stop: Cell<bool>,
    pub(super) in_stop_pass: Cell<bool>,
    /// Whether it has called `henson_stop`.
    polls_for_stop: AtomicBool,
    /// Whether its latest call was a condition, in which case no return code is a failure.
    tested: Cell<bool>,
    status: Cell<i32>,
    /// Whether an ensemble uses it. Each item then resets its static data, even if restarts keep
    /// that.
    is_member: bool,
    pub(super) names: Cell<*mut Names>,
    yielder: Cell<*const Yielder<ResumeCommand, SuspendReason>>,
    coroutine: UnsafeCell<Option<Coroutine<ResumeCommand, SuspendReason, (), GuardedStack>>>,
    process: UnsafeCell<ProcessState>,
}

// SAFETY: the caller of `Puppet::new` guarantees that one thread at a time uses the puppet.
unsafe impl Sync for Puppet {}

/// What a process of its own would hold for the program.
pub(super) struct ProcessState {
    start: Start,
    arguments: Arguments,
    image: Option<DataImage>,
    constructed: bool,
    pub exit_handlers: Vec<(unsafe extern "C" fn(*mut c_void), *mut c_void)>,
    /// Whether its destructors are running. Saved arrays that they free go to `kept_blocks` until
    /// it restarts.
    pub exiting: bool,
    pub kept_blocks: Vec<*mut c_void>,
    /// How many views of the Rust API are open.
    pub views: i32,
    floating: FloatEnvironment,
    exceptions: [usize; 2],
    getopt: GetoptState,
    /// The buffer for the settings that `henson-build/glue/settings.h` swaps.
    settings: Option<Box<[u64; 64]>>,
    deadline: Option<Deadline>,
    pub redirect: Option<Redirect>,
    /// Set if it has exited with frames above this address that its threads may still borrow.
    borrowed_from: Option<usize>,
    failure: Option<Failure>,
    spent: Duration,
}

/// What a puppet is to do when it is resumed.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum ResumeCommand {
    Run,
    /// Handle the signals that have come meanwhile, and go on.
    HandleSignals,
    /// Run the destructors, and never go on.
    End,
}

/// Why a puppet has switched back to the workflow.
#[derive(Clone, Copy)]
pub(super) enum SuspendReason {
    Yielded,
    Returned(i32),
    /// It ended with frames left on its stack.
    Exited(i32),
    /// It is about to change this process state. It gets its own copy, and is resumed at once.
    WillChange(Change),
}

thread_local! {
    static CURRENT: Cell<Option<&'static Puppet>> = const { Cell::new(None) };
}
/// The puppet that runs on the main thread, so that the threads which it starts can find it.
static ON_MAIN_THREAD: AtomicPtr<Puppet> = AtomicPtr::new(null_mut());
/// The names that all but pure puppets share.
pub(crate) static SHARED_NAMES: AtomicPtr<Names> = AtomicPtr::new(null_mut());

/// The shared names. Only the main thread may call this, and only while no puppet runs.
pub(crate) fn shared_names<'a>() -> &'a mut Names {
    // SAFETY: the pointer is set when the job starts and is never freed. The main thread is the
    // only caller, and no puppet uses the names meanwhile.
    unsafe { &mut *SHARED_NAMES.load(Relaxed) }
}

/// Every puppet of the workflow.
pub(crate) static ALL: OnceLock<&[&Puppet]> = OnceLock::new();
/// Whether a step may have changed the floating-point modes, which puppets must not inherit.
static STEPS_SET_FLOATING: AtomicBool = AtomicBool::new(false);

/// From now on, gives every puppet floating-point modes of its own.
pub(crate) fn keep_floating_apart() {
    STEPS_SET_FLOATING.store(true, Relaxed);
    ALL.get().into_iter().copied().flatten().for_each(|puppet| puppet.needs_full_switch.set(true));
}

pub(crate) static TIMED: AtomicBool = AtomicBool::new(false);

impl Puppet {
    /// A puppet that has not run.
    ///
    /// # Safety
    /// One thread at a time uses it: the main one, unless it is pure. While it runs, nothing else
    /// uses the slots that it can reach.
    pub const unsafe fn new(
        name: &'static str,
        body: Body,
        stack: usize,
        ok_codes: &'static [i32],
    ) -> Self {
        Self {
            owner: Owner::new(name),
            body,
            resources: ResourceTracker::new(),
            mpi: Instance::new(),
            file_streams: FileStreams::new(),
            threads: PuppetThreads::new(),
            handlers: OnceLock::new(),
            fresh_starts: AtomicU64::new(0),
            stack,
            ok_codes,
            suspended: Cell::new(false),
            needs_full_switch: Cell::new(true),
            asked_to_stop: Cell::new(false),
            in_stop_pass: Cell::new(false),
            polls_for_stop: AtomicBool::new(false),
            tested: Cell::new(false),
            status: Cell::new(-1),
            is_member: false,
            names: Cell::new(null_mut()),
            yielder: Cell::new(ptr::null()),
            coroutine: UnsafeCell::new(None),
            process: UnsafeCell::new(ProcessState {
                start: Start::new(),
                arguments: Arguments::new(),
                image: None,
                constructed: false,
                exit_handlers: Vec::new(),
                exiting: false,
                kept_blocks: Vec::new(),
                views: 0,
                floating: FloatEnvironment::INITIAL,
                exceptions: [0; 2],
                getopt: GetoptState::INITIAL,
                settings: None,
                deadline: None,
                redirect: None,
                borrowed_from: None,
                failure: None,
                spent: Duration::ZERO,
            }),
        }
    }

    /// Marks this puppet as one that an ensemble uses.
    pub const fn member(mut self) -> Self {
        self.is_member = true;
        self
    }

    /// The puppet whose stack this thread is on.
    #[inline(always)]
    pub(crate) fn current() -> Option<&'static Puppet> {
        CURRENT.get()
    }

    /// The puppet that this thread works for.
    #[inline(always)]
    pub(crate) fn calling() -> Option<&'static Puppet> {
        // SAFETY: the pointer is null or points to a static puppet.
        CURRENT.get().or_else(|| unsafe { ON_MAIN_THREAD.load(Relaxed).as_ref() })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.owner.name
    }

    /// The program's state. The result must not be held across a switch or a call into the program.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub(super) fn process(&self) -> &mut ProcessState {
        // SAFETY: one thread at a time uses the puppet, and no caller holds the reference across a
        // switch or a call into the program.
        unsafe { &mut *self.process.get() }
    }

    pub(super) fn program(&self) -> Option<&'static Program> {
        match self.body {
            Body::Program(program) => Some(program),
            Body::Builtin(_) | Body::Executable => None,
        }
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn attaches_buffer(&self) -> bool {
        self.program().is_some_and(|program| program.mpi.has(MpiUse::BUFFERS))
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn uses_partitions(&self) -> bool {
        self.program().is_some_and(|program| program.mpi.has(MpiUse::PARTITIONS))
    }

    pub(crate) fn wants_mpi_threads(&self) -> bool {
        self.program().is_some_and(|program| program.mpi.has(MpiUse::THREADS))
    }

    /// Prepares the puppet's communicators. Collective over the team, before it first starts the
    /// puppet. `is_only_caller` says that nothing else in the team calls MPI.
    pub(crate) fn prepare_mpi(&self, is_only_caller: bool) {
        if let Some(program) = self.program() {
            self.mpi.prepare(program.mpi, is_only_caller);
        }
    }

    /// Whether it has yielded and not returned since.
    #[inline(always)]
    pub fn is_suspended(&self) -> bool {
        self.suspended.get()
    }

    /// Its latest return code; -1 before the first.
    #[inline(always)]
    pub fn status(&self) -> i32 {
        self.status.get()
    }

    /// The time spent in it, if the job was asked for times.
    pub fn total_time(&self) -> Duration {
        self.process().spent
    }

    /// Adds time that it has spent in another process.
    pub(crate) fn add_time(&self, time: Duration) {
        self.process().spent += time;
    }

    /// Its signal handlers, which are made at the first call.
    pub(super) fn own_handlers(&'static self) -> &'static SignalHandlers {
        handlers::CALLING_HANDLERS.get_or_init(|| || Self::calling()?.handlers.get().copied());
        self.handlers.get_or_init(|| SignalHandlers::new(self.name(), &self.needs_full_switch))
    }

    /// How often its static data has been set to its first values.
    pub(super) fn fresh_starts(&self) -> u64 {
        self.fresh_starts.load(Relaxed)
    }

    /// Resets the calling thread's copy of the program's thread-local data. It is for threads other
    /// than the puppet's own.
    pub(super) fn reset_thread(&self) {
        // SAFETY: the image does not change while the program runs, and the data is this thread's.
        unsafe {
            if let Some((program, image)) = self.program().zip((*self.process.get()).image.as_ref())
            {
                program.reset_thread(image);
            }
        }
    }

    /// Whether the workflow has told it to stop.
    #[inline(always)]
    fn is_told_to_stop(&self) -> bool {
        self.asked_to_stop.get() || self.in_stop_pass.get()
    }

    /// Answers `henson_stop`, and records that this puppet polls it.
    #[inline(always)]
    pub(super) fn poll_stop(&self) -> bool {
        self.polls_for_stop.store(true, Relaxed);
        self.is_told_to_stop() || TERMINATING.load(Relaxed)
    }

    /// Whether its loop ends although it has not returned. SIGTERM reaches the ranks in different
    /// passes, so a puppet that polls `henson_stop` is left to agree on the last pass with its
    /// peers.
    #[inline(always)]
    pub(super) fn is_cut_short(&self) -> bool {
        self.is_told_to_stop() || (TERMINATING.load(Relaxed) && !self.polls_for_stop.load(Relaxed))
    }

    /// Whether it has shown that it can be told to stop, by polling `henson_stop` or by yielding.
    pub(super) fn can_be_stopped(&self) -> bool {
        self.polls_for_stop.load(Relaxed) || self.suspended.get()
    }

    /// Resumes a suspended puppet once to let it stop, and abandons it if it yields again. Returns
    /// true if it was cut short: it has yielded again, or has learned from `henson_stop` that it is
    /// to stop.
    pub(super) fn stop_now(&'static self) -> Outcome<bool> {
        if !self.suspended.get() {
            return Ok(false);
        }
        let has_polled = self.polls_for_stop.swap(false, Relaxed);
        self.in_stop_pass.set(true);
        let outcome = self.continue_with(ResumeCommand::Run);
        let was_cut_off = self.polls_for_stop.fetch_or(has_polled, Relaxed) || self.suspended.get();
        outcome.and_then(|()| self.abandon()).map(|()| was_cut_off)
    }

    /// Ends a suspended puppet at its yield, and runs its destructors.
    pub(super) fn abandon(&'static self) -> Outcome {
        if self.suspended.replace(false) && self.program().is_some() {
            self.continue_with(ResumeCommand::End)
        } else {
            Ok(())
        }
    }

    /// Flushes the files of a puppet that the job's failure leaves unfinished.
    pub(crate) fn flush(&self) {
        if let Some(flush) =
            self.program().and_then(|program| program.flush).filter(|_| self.suspended.get())
        {
            // SAFETY: the program is constructed and suspended at a yield, so it is in no I/O
            // statement.
            unsafe { flush() };
        }
        if self.suspended.get() {
            // SAFETY: the program is suspended at a yield, so it is in no operation on a stream.
            unsafe { self.file_streams.finish(0..0) };
        }
    }

    /// Ends the program, so that its next start is like its first.
    pub(crate) fn renew(&'static self) -> Outcome {
        let outcome = self.shut_down();
        self.asked_to_stop.set(false);
        self.in_stop_pass.set(false);
        self.status.set(-1);
        self.process().floating = FloatEnvironment::INITIAL;
        self.process().redirect = None;
        outcome
    }

    /// Ends the program for good, so that its files are whole.
    pub(crate) fn shut_down(&'static self) -> Outcome {
        self.abandon()?;
        match self.program() {
            Some(program) if self.process().constructed => {
                // The puppet's `stdin` and `inputs` may be gone by now.
                self.process().start.forget_files();
                self.set_up(program)?;
                self.continue_with(ResumeCommand::End)
            }
            _ => Ok(()),
        }
    }
}
