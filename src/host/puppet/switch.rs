//! The switch to a puppet and back, with the state that goes with it.

use super::deadline::Deadline;
use super::{
    Body, CURRENT, ON_MAIN_THREAD, Puppet, ResumeCommand, SHARED_NAMES, STEPS_SET_FLOATING,
    SuspendReason, TIMED,
};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::host::floating::FloatEnvironment;
use crate::host::getopt::GetoptState;
use crate::host::libraries;
use crate::host::program::{self, Program};
use crate::host::redirect::{Change, Redirect};
use crate::ops::start::Start;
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
        self.continue_with(ResumeCommand::Run)
    }

    /// As [`Self::resume`], but not inlined, since each inlined copy takes rustc long to compile.
    #[inline(never)]
    pub fn resume_outlined(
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

    /// Fails if an earlier run has left something that a fresh start cannot reset.
    #[inline(always)]
    fn expect_fresh_start(&self, program: &Program) -> Outcome {
        let libraries = program.stateful_libraries();
        if libraries.is_none() && !self.resources.has_escaped() {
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

    /// Makes the coroutine and the process state ready for a start.
    pub(super) fn set_up(&'static self, program: &'static Program) -> Outcome {
        // SAFETY: the puppet is not running, so nothing else refers to its coroutine.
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
            *coroutine = Some(Coroutine::with_stack(stack, |yielder, command| {
                self.coroutine_main(program, yielder, command)
            }));
            if self.names.get().is_null() {
                self.names.set(SHARED_NAMES.load(Relaxed));
            }
        }
        let process = self.process();
        if self.needs_full_switch.get() {
            let start = &process.start;
            let unseen = program.unseen_changes();
            let is_redirected = unseen.clone().next().is_some() || start.has_redirections();
            process.redirect = is_redirected.then(|| Redirect::new(start)).transpose()?;
            if let Some(redirect) = &mut process.redirect {
                unseen.for_each(|change| redirect.follow(change));
            }
            let deadline = start.timeout.as_ref().map(|limit| Deadline::start(self.name(), limit));
            process.deadline = deadline.transpose()?;
            if program.exchange_settings.is_some()
                && (!process.constructed || !start.env.is_empty())
            {
                process.settings = Some(Box::new([0; _]));
            }
            process.exceptions = [0; 2];
            process.getopt = GetoptState::INITIAL;
            if program.has(program::FRESH) {
                process.floating = FloatEnvironment::INITIAL;
            }
            let has_state = program.has(program::FLOATING | program::GETOPT)
                || program.exceptions.is_some()
                || process.settings.is_some()
                || STEPS_SET_FLOATING.load(Relaxed);
            self.needs_full_switch
                .set(has_state || process.redirect.is_some() || TIMED.load(Relaxed));
        }
        self.owner.resumed();
        if self.has_copies() { self.refresh_copies() } else { Ok(()) }
    }

    /// Whether it has saved a temporary or loaded a packed copy of an array.
    #[inline(always)]
    pub(in crate::host) fn has_copies(&self) -> bool {
        self.owner.has_copies.load(Relaxed)
    }

    /// Prepares such copies for the puppet to go on.
    #[cold]
    pub(in crate::host) fn refresh_copies(&self) -> Outcome {
        // SAFETY: the pointer is set before the puppet starts, and its code is not running.
        unsafe { &*self.names.get() }.refresh_packed();
        crate::store::mirror::expect_unchanged(&self.owner)
    }

    /// Passes on what the puppet has written to packed copies.
    #[cold]
    pub(in crate::host) fn write_back_copies(&self) {
        // SAFETY: the pointer is set before the puppet starts, and its code is not running.
        unsafe { &*self.names.get() }.write_back_packed();
    }

    #[inline(always)]
    fn note_return(&self) {
        self.owner.returned();
        if self.has_copies() {
            self.write_back_copies();
        }
    }

    /// Switches to the puppet with `command`, and records how it has come back.
    #[inline(always)]
    pub(super) fn continue_with(&'static self, command: ResumeCommand) -> Outcome {
        match if self.needs_full_switch.get() {
            self.full_switch(command)
        } else {
            self.switch(command)
        } {
            SuspendReason::Yielded => self.suspended.set(true),
            SuspendReason::Returned(0) => {
                self.suspended.set(false);
                self.status.set(0);
                self.note_return();
            }
            reason => return self.handle_uncommon(reason),
        }
        Ok(())
    }

    #[inline(always)]
    fn switch(&'static self, command: ResumeCommand) -> SuspendReason {
        let is_on_main = ptr::eq(self.names.get(), SHARED_NAMES.load(Relaxed));
        CURRENT.set(Some(self));
        if is_on_main {
            ON_MAIN_THREAD.store(ptr::from_ref(self).cast_mut(), Relaxed);
        }
        self.mpi.enter();
        // SAFETY: the puppet is not running, and while it does, nothing touches its coroutine.
        let result = unsafe { &mut *self.coroutine.get() }
            .as_mut()
            .map(|coroutine| coroutine.resume(command));
        self.mpi.leave();
        CURRENT.set(None);
        if is_on_main {
            ON_MAIN_THREAD.store(null_mut(), Relaxed);
        }
        match result {
            Some(CoroutineResult::Yield(reason)) => reason,
            _ => unreachable!("a puppet's coroutine is made before it runs, and never returns"),
        }
    }

    #[inline(always)]
    fn full_switch(&'static self, command: ResumeCommand) -> SuspendReason {
        let start = TIMED.load(Relaxed).then(Instant::now);
        let reason = match self.body {
            Body::Program(program) => {
                let has_signals = self.handlers.get().is_some_and(|own| own.has_pending());
                let is_signalled =
                    has_signals && command == ResumeCommand::Run && self.suspended.get();
                self.exchange(program, Redirect::enter);
                let reason =
                    self.switch(if is_signalled { ResumeCommand::HandleSignals } else { command });
                self.exchange(program, Redirect::leave);
                match reason {
                    SuspendReason::Returned(code) | SuspendReason::Exited(code) => {
                        if let Some(deadline) = self.process().deadline.take() {
                            deadline.cancel();
                        }
                        let has_outputs = !self.process().start.outputs.is_empty();
                        if has_outputs && command == ResumeCommand::Run {
                            self.expect_outputs(code, reason)
                        } else {
                            reason
                        }
                    }
                    _ => reason,
                }
            }
            Body::Executable => unreachable!("an executable is no coroutine"),
            Body::Builtin(step) => match step(self.is_told_to_stop()) {
                Ok(code) => code.map_or(SuspendReason::Yielded, SuspendReason::Returned),
                Err(failure) => {
                    self.process().failure = Some(failure);
                    SuspendReason::Exited(1)
                }
            },
        };
        if let Some(start) = start {
            self.process().spent += start.elapsed();
        }
        reason
    }

    /// Turns a run that has ended with `code` for this `reason` into a failure, if it has left an output out.
    #[cold]
    fn expect_outputs(&self, code: i32, reason: SuspendReason) -> SuspendReason {
        let process = self.process();
        let is_success = code == 0 || self.ok_codes.contains(&code);
        match process.redirect.as_mut().filter(|_| is_success).map(Redirect::expect_outputs) {
            Some(Err(failure)) => {
                process.failure = Some(failure);
                SuspendReason::Exited(1)
            }
            _ => reason,
        }
    }

    /// Swaps the thread's process state with the puppet's. A second call swaps it back.
    #[inline(always)]
    fn exchange(&self, program: &Program, redirect: fn(&mut Redirect)) {
        let process = self.process();
        if let Some(surroundings) = &mut process.redirect {
            redirect(surroundings);
        }
        if let Some(exceptions) = program.exceptions {
            // SAFETY: the function returns this thread's two words of the C++ ABI, which hold its
            // caught and uncaught exceptions.
            unsafe { ptr::swap(exceptions().cast(), &mut process.exceptions) };
        }
        if let Some((exchange, room)) = program.exchange_settings.zip(process.settings.as_mut()) {
            // SAFETY: the buffer has the size that the glue needs, and only the glue writes it.
            unsafe { exchange(room.as_mut_ptr().cast()) };
        }
        if program.has(program::FLOATING) || STEPS_SET_FLOATING.load(Relaxed) {
            process.floating = process.floating.install();
        }
        if program.has(program::GETOPT) {
            process.getopt = process.getopt.install();
        }
    }

    #[cold]
    fn continue_after_change(&'static self, change: Change) -> Outcome {
        let redirect = &mut self.process().redirect;
        let own = redirect.take().map_or_else(|| Redirect::new(&Start::new()), Ok);
        redirect.insert(own.map_err(|failure| self.blame(failure))?).follow(change);
        self.needs_full_switch.set(true);
        self.continue_with(ResumeCommand::Run)
    }

    /// Handles every reason for a switch back but a yield and a return of 0.
    #[cold]
    fn handle_uncommon(&'static self, reason: SuspendReason) -> Outcome {
        let code = match reason {
            SuspendReason::Returned(code) | SuspendReason::Exited(code) => code,
            SuspendReason::WillChange(change) => return self.continue_after_change(change),
            SuspendReason::Yielded => return Ok(()),
        };
        // A program that gives up may have left MPI with receives into its memory.
        if code != 0
            && !self.tested.get()
            && !self.ok_codes.contains(&code)
            && crate::diagnostics::status::size() > 1
        {
            self.resources.mark_escaped();
        }
        self.suspended.set(false);
        self.status.set(code);
        self.note_return();
        // SAFETY: the puppet is not running, so nothing else refers to its coroutine.
        let coroutine = unsafe { &mut *self.coroutine.get() };
        if let (SuspendReason::Exited(_), Some(coroutine)) = (reason, coroutine) {
            // SAFETY: its frames are leaked, and `set_up` does not reuse those that a thread may borrow.
            unsafe { coroutine.force_reset() };
        }
        match self.process().failure.take() {
            Some(failure) => Err(self.blame(failure)),
            None if code == 0 || self.tested.get() || self.ok_codes.contains(&code) => Ok(()),
            None => Err(Failure::new(format_args!("puppet `{}` returned {code}", self.name()))),
        }
    }

    /// Puts the puppet's name before the failure's message.
    #[cold]
    pub(in crate::host) fn blame(&self, failure: Failure) -> Failure {
        failure.within(format_args!("puppet `{}`", self.name()))
    }
}
