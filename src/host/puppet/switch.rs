//! The switch to a puppet and back, with the state that goes with it.

use super::deadline::Deadline;
use super::{
    Body, CURRENT, Event, ON_MAIN_THREAD, Order, Puppet, SHARED_NAMES, STEPS_SET_FLOATING, TIMED,
};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::host::floating::Environment;
use crate::host::libraries;
use crate::host::options::Options;
use crate::host::program::{self, Program};
use crate::host::redirect::{Change, Redirect};
use crate::ops::words::Start;
use crate::system::stack::{self, GuardedStack};
use corosensei::{Coroutine, CoroutineResult};
use std::ptr::{self, null_mut};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

impl Puppet {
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

    /// As [`Self::resume`], which takes rustc long to compile in place.
    #[inline(never)]
    pub fn resume_apart(
        &'static self,
        tested: bool,
        start: &dyn Fn(&mut Start) -> Outcome,
    ) -> Outcome {
        self.resume(tested, start)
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
        if !process.constructed && !program.has(program::TRUSTED) {
            self.expect_fresh_start(program)?;
        }
        self.set_up(program).map_err(|failure| self.blame(failure))
    }

    /// Fails if it would find something of an earlier run that cannot be reset.
    #[inline(always)]
    fn expect_fresh_start(&self, program: &Program) -> Outcome {
        let libraries = program.stateful_libraries();
        if libraries.is_none() && !self.leftovers.is_entangled() {
            return Ok(());
        }
        let checked = libraries.map_or(Ok(()), |names| libraries::claim(names, self.name()));
        checked.and_then(|()| self.threads.expect_ended()).map_err(|failure| {
            self.blame(failure.noting(
                "so it cannot start afresh in this process. An ensemble gives each run a new one, and \
                 `trust = true` says that this does no harm",
            ))
        })
    }

    pub(super) fn set_up(&'static self, program: &'static Program) -> Outcome {
        // SAFETY: the puppet is not running.
        let coroutine = unsafe { &mut *self.coroutine.get() };
        if coroutine.as_ref().is_none_or(Coroutine::done) {
            let size = || if self.stack == 0 { stack::default_size() } else { self.stack };
            let mut used = coroutine.take().map(Coroutine::into_stack);
            // A scoped thread outlives a puppet that did not unwind, so those frames stay for good.
            if let Some(address) = self.process().borrowed_from.take() {
                used = used.and_then(|stack| stack.below(address, size() - size() / 16));
            }
            let stack = used.map_or_else(|| GuardedStack::new(size()), Ok)?;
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
            let (start, unseen) = (&process.start, program.unseen_changes());
            let is_redirected = unseen.clone().next().is_some() || start.has_surroundings();
            process.redirect = is_redirected.then(|| Redirect::new(start)).transpose()?;
            if let Some(redirect) = &mut process.redirect {
                unseen.for_each(|change| redirect.follow(change));
            }
            let deadline = start.timeout.as_ref().map(|limit| Deadline::start(self.name(), limit));
            process.deadline = deadline.transpose()?;
            if program.exchange_settings.is_some() && !process.constructed {
                process.settings = Some(Box::new([0; _]));
            }
            (process.exceptions, process.options) = ([0; 2], Options::INITIAL);
            if program.has(program::FRESH) {
                process.floating = Environment::INITIAL;
            }
            let has_state = program.has(program::FLOATING | program::GETOPT)
                || program.exceptions.is_some()
                || process.settings.is_some()
                || STEPS_SET_FLOATING.load(Relaxed);
            self.careful.set(has_state || process.redirect.is_some() || TIMED.load(Relaxed));
        }
        self.owner.resumed();
        crate::store::mirror::write_back(&self.owner)
    }

    #[inline(always)]
    pub(super) fn proceed(&'static self, order: Order) -> Outcome {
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
        self.mpi.enter();
        // SAFETY: the puppet is not running, and while it does, nothing touches its coroutine.
        let result =
            unsafe { &mut *self.coroutine.get() }.as_mut().map(|coroutine| coroutine.resume(order));
        self.mpi.leave();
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
                let has_signals = self.handlers.get().is_some_and(|own| own.has_pending());
                let is_signalled = has_signals && order == Order::Run && self.suspended.get();
                self.exchange(program, Redirect::enter);
                let event = self.switch(if is_signalled { Order::HandleSignals } else { order });
                self.exchange(program, Redirect::leave);
                if matches!(event, Event::Returned(_) | Event::Exited(_)) {
                    self.process().deadline = None;
                }
                event
            }
            Body::Builtin(step) => match step(self.is_told_to_stop()) {
                Ok(code) => code.map_or(Event::Yielded, Event::Returned),
                Err(failure) => {
                    self.process().failure = Some(failure);
                    Event::Exited(1)
                }
            },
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
        if let Some((exchange, room)) = program.exchange_settings.zip(process.settings.as_mut()) {
            // SAFETY: the room that the glue needs, which only it writes.
            unsafe { exchange(room.as_mut_ptr().cast()) };
        }
        if program.has(program::FLOATING) || STEPS_SET_FLOATING.load(Relaxed) {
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
            && crate::diagnostics::status::size() > 1
        {
            self.leftovers.mark_escaped();
        }
        self.suspended.set(false);
        self.status.set(code);
        self.owner.returned();
        // SAFETY: the puppet is not running.
        if let (Event::Exited(_), Some(coroutine)) = (event, unsafe { &mut *self.coroutine.get() })
        {
            // SAFETY: its frames are leaked, and `set_up` does not reuse those that a thread may borrow.
            unsafe { coroutine.force_reset() };
        }
        match self.process().failure.take() {
            Some(failure) => Err(self.blame(failure)),
            None if code == 0 || self.tested.get() || self.ok_codes.contains(&code) => Ok(()),
            None => Err(Failure::new(format_args!("puppet `{}` returned {code}", self.name()))),
        }
    }

    #[cold]
    pub(in crate::host) fn blame(&self, failure: Failure) -> Failure {
        failure.within(format_args!("puppet `{}`", self.name()))
    }
}
