//! A puppet: started, resumed and ended by the workflow.

use super::arguments::Arguments;
use super::floating::Environment;
use super::image::Image;
use super::leftovers::Leftovers;
use super::options::Options;
use super::program::{self, Program};
use super::redirect::{Change, Redirect};
use crate::failure::{Failure, Outcome};
use crate::ops::words::Start;
use crate::stack::{self, GuardedStack};
use crate::status::TERMINATING;
use crate::store::Names;
use crate::store::lease::Owner;
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::cell::{Cell, UnsafeCell};
use std::ffi::{c_char, c_void};
use std::ptr::{self, null_mut};
use std::sync::atomic::{AtomicBool, AtomicPtr, Ordering::Relaxed};
use std::time::{Duration, Instant};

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
    pub redirect: Option<Redirect>,
    failure: Option<Failure>,
    spent: Duration,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Order {
    Run,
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

pub(crate) static TIMED: AtomicBool = AtomicBool::new(false);

unsafe extern "C" {
    static mut environ: *mut *mut c_char;
}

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
            stack,
            ok_codes,
            suspended: Cell::new(false),
            careful: Cell::new(true),
            asked_to_stop: Cell::new(false),
            in_stop_pass: Cell::new(false),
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
                redirect: None,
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

    pub(crate) fn wants_mpi_threads(&self) -> bool {
        self.program().is_some_and(|program| program.has(program::MPI_THREADS))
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

    #[inline(always)]
    pub(super) fn must_stop(&self) -> bool {
        self.asked_to_stop.get() || self.in_stop_pass.get() || TERMINATING.load(Relaxed)
    }

    /// Runs it until it yields or returns. If it must start first, `start` says how.
    #[inline(always)]
    pub fn resume(
        &'static self,
        tested: bool,
        start: impl FnOnce(&mut Start) -> Outcome,
    ) -> Outcome {
        self.tested.set(tested);
        if !self.suspended.get() {
            self.prepare(start)?;
        }
        self.proceed(Order::Run)
    }

    #[inline(always)]
    fn prepare(&'static self, start: impl FnOnce(&mut Start) -> Outcome) -> Outcome {
        let Some(program) = self.program() else { return Ok(()) };
        let process = self.process();
        if !process.start.is_constant {
            process.start.words.clear();
            start(&mut process.start).map_err(|failure| self.blame(failure))?;
            process.arguments.set(&process.start.words);
        }
        self.set_up(program).map_err(|failure| self.blame(failure))
    }

    fn set_up(&'static self, program: &'static Program) -> Outcome {
        // SAFETY: the puppet is not running.
        let coroutine = unsafe { &mut *self.coroutine.get() };
        if coroutine.as_ref().is_none_or(Coroutine::done) {
            let stack = match coroutine.take() {
                Some(ended) => ended.into_stack(),
                None => GuardedStack::new(if self.stack == 0 {
                    stack::default_size()
                } else {
                    self.stack
                })?,
            };
            self.owner.set_stack(stack.usable());
            *coroutine = Some(Coroutine::with_stack(stack, |yielder, order| {
                self.live(program, yielder, order)
            }));
            if self.names.get().is_null() {
                self.names.set(SHARED_NAMES.load(Relaxed));
            }
        }
        let process = self.process();
        if self.careful.get() {
            let may_chdir = program.has(program::CHDIR);
            let is_redirected = may_chdir || process.start.has_surroundings();
            process.redirect = is_redirected.then(|| Redirect::new(&process.start)).transpose()?;
            process
                .redirect
                .iter_mut()
                .filter(|_| may_chdir)
                .for_each(|redirect| redirect.follow(Change::Folder));
            (process.exceptions, process.options) = ([0; 2], Options::INITIAL);
            if program.has(program::FRESH) {
                process.floating = Environment::INITIAL;
            }
            let has_state =
                program.has(program::FLOATING | program::GETOPT) || program.exceptions.is_some();
            self.careful.set(has_state || process.redirect.is_some() || TIMED.load(Relaxed));
        }
        self.owner.set_live_from(0);
        Ok(())
    }

    #[inline(always)]
    fn proceed(&'static self, order: Order) -> Outcome {
        match if self.careful.get() { self.switch_carefully(order) } else { self.switch(order) } {
            Event::Yielded => self.suspended.set(true),
            Event::Returned(0) => {
                self.suspended.set(false);
                self.status.set(0);
                self.owner.returned();
            }
            event => return self.ended(event),
        }
        Ok(())
    }

    #[inline(always)]
    fn switch(&'static self, order: Order) -> Event {
        let is_on_main = ptr::eq(self.names.get(), SHARED_NAMES.load(Relaxed));
        CURRENT.set(Some(self));
        if is_on_main {
            ON_MAIN_THREAD.store(ptr::from_ref(self).cast_mut(), Relaxed);
        }
        // SAFETY: the puppet is not running, and while it does, nothing touches its coroutine.
        let result =
            unsafe { &mut *self.coroutine.get() }.as_mut().map(|coroutine| coroutine.resume(order));
        CURRENT.set(None);
        if is_on_main {
            ON_MAIN_THREAD.store(null_mut(), Relaxed);
        }
        match result {
            Some(CoroutineResult::Yield(event)) => event,
            _ => unreachable!("a puppet's coroutine is made before it runs, and never returns"),
        }
    }

    #[inline(always)]
    fn switch_carefully(&'static self, order: Order) -> Event {
        let start = TIMED.load(Relaxed).then(Instant::now);
        let event = match self.body {
            Body::Program(program) => {
                self.exchange(program, Redirect::enter);
                let event = self.switch(order);
                self.exchange(program, Redirect::leave);
                event
            }
            Body::Builtin(step) => {
                match step(self.asked_to_stop.get() || self.in_stop_pass.get()) {
                    Ok(code) => code.map_or(Event::Yielded, Event::Returned),
                    Err(failure) => {
                        self.process().failure = Some(failure);
                        Event::Exited(1)
                    }
                }
            }
        };
        if let Some(start) = start {
            self.process().spent += start.elapsed();
        }
        event
    }

    /// Swaps what the thread holds for what the puppet holds; a second call swaps back.
    #[inline(always)]
    fn exchange(&self, program: &Program, redirect: fn(&mut Redirect)) {
        let process = self.process();
        if let Some(surroundings) = &mut process.redirect {
            redirect(surroundings);
        }
        if let Some(exceptions) = program.exceptions {
            // SAFETY: the C++ ABI's two words for this thread: caught and uncaught exceptions.
            unsafe { ptr::swap(exceptions().cast(), &mut process.exceptions) };
        }
        if program.has(program::FLOATING) {
            process.floating = process.floating.install();
        }
        if program.has(program::GETOPT) {
            process.options = process.options.install();
        }
    }

    #[cold]
    fn go_on_with(&'static self, change: Change) -> Outcome {
        let redirect = &mut self.process().redirect;
        let own = redirect.take().map_or_else(|| Redirect::new(&Start::new()), Ok);
        redirect.insert(own.map_err(|failure| self.blame(failure))?).follow(change);
        self.careful.set(true);
        self.proceed(Order::Run)
    }

    #[cold]
    fn ended(&'static self, event: Event) -> Outcome {
        let code = match event {
            Event::Returned(code) | Event::Exited(code) => code,
            Event::WillChange(change) => return self.go_on_with(change),
            Event::Yielded => return Ok(()),
        };
        // A program that gives up may have left MPI with receives into its memory.
        if code != 0
            && !self.tested.get()
            && !self.ok_codes.contains(&code)
            && crate::status::size() > 1
        {
            self.leftovers.entangle();
        }
        self.suspended.set(false);
        self.status.set(code);
        self.owner.returned();
        // SAFETY: the puppet is not running. Its frames are C's, or ours with nothing to drop.
        if let (Event::Exited(_), Some(coroutine)) = (event, unsafe { &mut *self.coroutine.get() })
        {
            // SAFETY: as above.
            unsafe { coroutine.force_reset() };
        }
        match self.process().failure.take() {
            Some(failure) => Err(self.blame(failure)),
            None if code == 0 || self.tested.get() || self.ok_codes.contains(&code) => Ok(()),
            None => Err(Failure::new(format_args!("puppet `{}` returned {code}", self.name()))),
        }
    }

    #[cold]
    pub(super) fn blame(&self, failure: Failure) -> Failure {
        failure.within(format_args!("puppet `{}`", self.name()))
    }

    /// Resumes a suspended puppet once to let it stop, and abandons it if it yields again.
    pub(super) fn stop_now(&'static self) -> Outcome {
        if self.suspended.get() {
            self.in_stop_pass.set(true);
            self.proceed(Order::Run)?;
        }
        self.abandon()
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
                self.set_up(program)?;
                self.proceed(Order::End)
            }
            _ => Ok(()),
        }
    }
}

/// What runs on the puppet's own stack.
impl Puppet {
    fn live(&self, program: &Program, yielder: &Yielder<Order, Event>, mut order: Order) {
        self.yielder.set(yielder);
        while order == Order::Run {
            // SAFETY: the program is not running, and gets the arguments that `main` expects.
            let code = unsafe {
                let process = self.process();
                let (count, argv) = process.arguments.restored(&process.start.words);
                if !process.constructed {
                    process.constructed = true;
                    process
                        .kept_blocks
                        .drain(..)
                        .for_each(|block| super::hooks::henson_free(block));
                    if program.has(program::FRESH) || self.is_member {
                        if !program.has(program::SHARED) {
                            self.leftovers.reclaim();
                        }
                        program.reset(&mut self.process().image);
                    }
                    (program.construct)(count, argv, environ);
                }
                (program.main)(count, argv, environ)
            };
            self.wind_up(program, program.has(program::FRESH), true);
            order = yielder.suspend(Event::Returned(code));
        }
        self.leave(0, true);
    }

    #[inline(always)]
    fn wind_up(&self, program: &Program, destruct: bool, may_flush: bool) {
        // SAFETY: the program's own handlers, each run once, as `exit` would.
        unsafe {
            if destruct && std::mem::take(&mut self.process().constructed) {
                self.process().exiting = true;
                while let Some((handler, argument)) = self.process().exit_handlers.pop() {
                    handler(argument);
                }
                (program.destruct)();
                self.process().exiting = false;
            }
            if let Some(flush) = program.flush.filter(|_| may_flush) {
                flush();
            }
        }
    }

    #[inline(always)]
    pub(super) fn suspend(&self, event: Event) -> Order {
        // SAFETY: only called on this puppet's stack, where its yielder lives.
        unsafe { &*self.yielder.get() }.suspend(event)
    }

    /// Ends the program as `exit` does. It is destructed if it restarts fresh, or `for_good`.
    pub(super) fn leave(&self, code: i32, for_good: bool) -> ! {
        if let Some(program) = self.program() {
            // Fortran's run-time errors exit with 1 or 2, holding the lock that a flush would wait for.
            self.wind_up(program, for_good || program.has(program::FRESH), !matches!(code, 1 | 2));
            (self.process().exiting, self.process().views) = (false, 0);
        }
        self.suspend(Event::Exited(code));
        unreachable!("a puppet that has exited is not resumed")
    }

    /// Ends the program, and fails the statement that resumed it.
    pub(super) fn fail(&self, failure: Failure) -> ! {
        self.process().failure.get_or_insert(failure);
        self.leave(1, false)
    }
}
