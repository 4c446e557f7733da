//! A puppet: started, resumed and ended by the workflow.

mod deadline;
mod inside;
mod switch;

pub(super) use inside::fail_puppet;

use super::arguments::Arguments;
use super::file_streams::FileStreams;
use super::floating::Environment;
use super::handlers::{self, Handlers};
use super::image::Image;
use super::leftovers::Leftovers;
use super::options::Options;
use super::program::Program;
use super::redirect::{Change, Redirect};
use super::threads::Threads;
use crate::comm::{Instance, MpiUse};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status::TERMINATING;
use crate::ops::words::Start;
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
    /// A built-in one. It is told whether to stop, and gives its return code, or none if it yields.
    Builtin(fn(bool) -> Outcome<Option<i32>>),
}

/// A program that runs as a coroutine.
pub struct Puppet {
    pub(super) owner: Owner,
    pub(super) body: Body,
    pub(super) leftovers: Leftovers,
    pub(super) mpi: Instance,
    pub(super) file_streams: FileStreams,
    pub(super) threads: Threads,
    pub(super) handlers: OnceLock<&'static Handlers>,
    fresh_starts: AtomicU64,
    /// In bytes; 0 for the default.
    stack: usize,
    ok_codes: &'static [i32],
    /// It has yielded, and not returned since.
    suspended: Cell<bool>,
    /// A switch to it must do more than change stacks.
    careful: Cell<bool>,
    /// `stop` has named it.
    pub(super) asked_to_stop: Cell<bool>,
    pub(super) in_stop_pass: Cell<bool>,
    /// It has called `henson_stop`.
    listens: AtomicBool,
    /// Its latest call was a condition, so any return code is an answer.
    tested: Cell<bool>,
    status: Cell<i32>,
    /// An ensemble uses it, so its static data is reset even if restarts keep that.
    is_member: bool,
    pub(super) names: Cell<*mut Names>,
    yielder: Cell<*const Yielder<Order, Event>>,
    coroutine: UnsafeCell<Option<Coroutine<Order, Event, (), GuardedStack>>>,
    process: UnsafeCell<Process>,
}

// SAFETY: the contract of `Puppet::new`.
unsafe impl Sync for Puppet {}

/// What a process of its own would hold for the program.
pub(super) struct Process {
    start: Start,
    arguments: Arguments,
    image: Option<Image>,
    constructed: bool,
    pub exit_handlers: Vec<(unsafe extern "C" fn(*mut c_void), *mut c_void)>,
    /// Its destructors are running. What they free of saved arrays is kept until it restarts.
    pub exiting: bool,
    pub kept_blocks: Vec<*mut c_void>,
    /// Open views of the Rust API.
    pub views: i32,
    floating: Environment,
    exceptions: [usize; 2],
    options: Options,
    /// Room for `henson-build/glue/settings.h`.
    settings: Option<Box<[u64; 64]>>,
    deadline: Option<Deadline>,
    pub redirect: Option<Redirect>,
    /// It has left frames above this address that its threads may still borrow.
    borrowed_from: Option<usize>,
    failure: Option<Failure>,
    spent: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Run,
    /// Handle the signals that have come meanwhile, and go on.
    HandleSignals,
    /// Run the destructors, and never go on.
    End,
}

#[derive(Clone, Copy)]
pub(super) enum Event {
    Yielded,
    Returned(i32),
    /// It ended with frames left on its stack.
    Exited(i32),
    /// It is to go on at once, but with this kept apart.
    WillChange(Change),
}

thread_local! {
    static CURRENT: Cell<Option<&'static Puppet>> = const { Cell::new(None) };
}
/// The puppet on the main thread, for the threads that it starts.
static ON_MAIN_THREAD: AtomicPtr<Puppet> = AtomicPtr::new(null_mut());
/// The names that all but pure puppets share.
pub(crate) static SHARED_NAMES: AtomicPtr<Names> = AtomicPtr::new(null_mut());

/// The shared names, for the main thread while no puppet runs.
pub(crate) fn shared_names<'a>() -> &'a mut Names {
    // SAFETY: set when the job starts, and the rule above.
    unsafe { &mut *SHARED_NAMES.load(Relaxed) }
}

/// Every puppet of the workflow.
pub(crate) static ALL: OnceLock<&[&Puppet]> = OnceLock::new();
/// A step may have changed the floating-point modes, which no puppet is to find.
static STEPS_SET_FLOATING: AtomicBool = AtomicBool::new(false);

/// From now on, gives every puppet floating-point modes of its own.
pub(crate) fn keep_floating_apart() {
    STEPS_SET_FLOATING.store(true, Relaxed);
    ALL.get().into_iter().copied().flatten().for_each(|puppet| puppet.careful.set(true));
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
            leftovers: Leftovers::new(),
            mpi: Instance::new(),
            file_streams: FileStreams::new(),
            threads: Threads::new(),
            handlers: OnceLock::new(),
            fresh_starts: AtomicU64::new(0),
            stack,
            ok_codes,
            suspended: Cell::new(false),
            careful: Cell::new(true),
            asked_to_stop: Cell::new(false),
            in_stop_pass: Cell::new(false),
            listens: AtomicBool::new(false),
            tested: Cell::new(false),
            status: Cell::new(-1),
            is_member: false,
            names: Cell::new(null_mut()),
            yielder: Cell::new(ptr::null()),
            coroutine: UnsafeCell::new(None),
            process: UnsafeCell::new(Process {
                start: Start::new(),
                arguments: Arguments::new(),
                image: None,
                constructed: false,
                exit_handlers: Vec::new(),
                exiting: false,
                kept_blocks: Vec::new(),
                views: 0,
                floating: Environment::INITIAL,
                exceptions: [0; 2],
                options: Options::INITIAL,
                settings: None,
                deadline: None,
                redirect: None,
                borrowed_from: None,
                failure: None,
                spent: Duration::ZERO,
            }),
        }
    }

    /// This puppet, for an ensemble to use.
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
        // SAFETY: null, or a static puppet.
        CURRENT.get().or_else(|| unsafe { ON_MAIN_THREAD.load(Relaxed).as_ref() })
    }

    pub(crate) fn name(&self) -> &'static str {
        self.owner.name
    }

    /// Nobody holds the result across a switch or a call into the program.
    #[inline(always)]
    #[expect(clippy::mut_from_ref)]
    pub(super) fn process(&self) -> &mut Process {
        // SAFETY: the contract of `new`, and the rule above.
        unsafe { &mut *self.process.get() }
    }

    pub(super) fn program(&self) -> Option<&'static Program> {
        match self.body {
            Body::Program(program) => Some(program),
            Body::Builtin(_) => None,
        }
    }

    #[cfg(feature = "mpi")]
    pub(crate) fn attaches_buffer(&self) -> bool {
        self.program().is_some_and(|program| program.mpi.has(MpiUse::BUFFERS))
    }

    pub(crate) fn wants_mpi_threads(&self) -> bool {
        self.program().is_some_and(|program| program.mpi.has(MpiUse::THREADS))
    }

    /// Collective over the team, before it first starts the puppet. If it `is_only_caller`, nothing else there calls MPI.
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
    pub(super) fn own_handlers(&'static self) -> &'static Handlers {
        handlers::CALLING.get_or_init(|| || Self::calling()?.handlers.get().copied());
        self.handlers.get_or_init(|| Handlers::new(self.name(), &self.careful))
    }

    /// How often its static data has been set to its first values.
    pub(super) fn fresh_starts(&self) -> u64 {
        self.fresh_starts.load(Relaxed)
    }

    /// On another thread that works for it: gives that thread's data its first values again.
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

    /// Answers `henson_stop`, and notes that this puppet is one that asks.
    #[inline(always)]
    pub(super) fn listen_for_stop(&self) -> bool {
        self.listens.store(true, Relaxed);
        self.is_told_to_stop() || TERMINATING.load(Relaxed)
    }

    /// Whether its loop ends though it has not returned. SIGTERM reaches the ranks in different passes,
    /// so a puppet that listens is left to agree with its peers on the last one.
    #[inline(always)]
    pub(super) fn is_cut_short(&self) -> bool {
        self.is_told_to_stop() || (TERMINATING.load(Relaxed) && !self.listens.load(Relaxed))
    }

    /// Whether it has shown that it can be told to stop, by asking or by yielding.
    pub(super) fn can_be_stopped(&self) -> bool {
        self.listens.load(Relaxed) || self.suspended.get()
    }

    /// Resumes a suspended puppet once to let it stop, and abandons it if it yields again.
    /// True if it would have gone on: it has yielded again, or has heard that it is to stop.
    pub(super) fn stop_now(&'static self) -> Outcome<bool> {
        if !self.suspended.get() {
            return Ok(false);
        }
        let has_listened = self.listens.swap(false, Relaxed);
        self.in_stop_pass.set(true);
        let outcome = self.proceed(Order::Run);
        let was_cut_off = self.listens.fetch_or(has_listened, Relaxed) || self.suspended.get();
        outcome.and_then(|()| self.abandon()).map(|()| was_cut_off)
    }

    pub(super) fn abandon(&'static self) -> Outcome {
        if self.suspended.replace(false) && self.program().is_some() {
            self.proceed(Order::End)
        } else {
            Ok(())
        }
    }

    /// Flushes the files of a puppet that the job's failure leaves unfinished.
    pub(crate) fn flush(&self) {
        if let Some(flush) =
            self.program().and_then(|program| program.flush).filter(|_| self.suspended.get())
        {
            // SAFETY: the program is constructed, and is in no statement but its yield.
            unsafe { flush() };
        }
        if self.suspended.get() {
            // SAFETY: as above.
            unsafe { self.file_streams.finish(0..0) };
        }
    }

    /// Ends the program, so that its next start is like its first.
    pub(crate) fn renew(&'static self) -> Outcome {
        let outcome = self.shut_down();
        self.asked_to_stop.set(false);
        self.in_stop_pass.set(false);
        self.status.set(-1);
        (self.process().floating, self.process().redirect) = (Environment::INITIAL, None);
        outcome
    }

    /// Ends the program for good, so that its files are whole.
    pub(crate) fn shut_down(&'static self) -> Outcome {
        self.abandon()?;
        match self.program() {
            Some(program) if self.process().constructed => {
                // Its destructors have no input, which may be gone by now.
                (self.process().start.stdin, self.process().start.is_constant) = (None, false);
                self.set_up(program)?;
                self.proceed(Order::End)
            }
            _ => Ok(()),
        }
    }
}
