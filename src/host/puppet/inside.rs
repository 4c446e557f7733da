//! What runs on the puppet's own stack.

use super::{ON_MAIN_THREAD, Puppet, ResumeCommand, SuspendReason};
use crate::comm::{Exit, MpiUse};
use crate::diagnostics::failure::Failure;
use crate::host::program::{self, Program};
use crate::host::resources;
use crate::system::environment;
use corosensei::Yielder;
use std::ptr;
use std::sync::atomic::Ordering::Relaxed;

impl Puppet {
    /// The body of the coroutine, which runs the program's `main` once for each start.
    pub(super) fn coroutine_main(
        &self,
        program: &Program,
        yielder: &Yielder<ResumeCommand, SuspendReason>,
        mut command: ResumeCommand,
    ) {
        self.yielder.set(yielder);
        while command == ResumeCommand::Run {
            // SAFETY: the program is not running, and gets the arguments that `main` expects.
            let code = unsafe {
                let process = self.process();
                let (count, argv) = process.arguments.restored(&process.start.words);
                if program.mpi.has(MpiUse::CALLS) && ptr::eq(self, ON_MAIN_THREAD.load(Relaxed)) {
                    self.mpi.start(program.mpi);
                }
                if !process.constructed {
                    process.constructed = true;
                    process.kept_blocks.drain(..).for_each(|block| resources::free(block));
                    if program.has(program::FRESH) || self.is_member {
                        if !program.has(program::SHARED) {
                            self.resources.reclaim();
                        }
                        program.reset(&mut self.process().image);
                        self.fresh_starts.store(self.fresh_starts() + 1, Relaxed);
                    }
                    (program.construct)(count, argv, environment::current());
                }
                (program.main)(count, argv, environment::current())
            };
            if self.file_streams.has_any() {
                self.file_streams.forget(self.owner.stack());
            }
            self.finish_run(program, program.has(program::FRESH), true);
            self.end_mpi(code, !program.has(program::FRESH));
            command = yielder.suspend(SuspendReason::Returned(code));
        }
        self.exit(0, true);
    }

    /// Does what `exit` would at the end of a run: runs the exit handlers if it is to `destruct`,
    /// and flushes the files.
    #[inline(always)]
    fn finish_run(&self, program: &Program, destruct: bool, may_flush: bool) {
        // SAFETY: the program has registered these handlers, and each is removed before it runs, so
        // it runs once.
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
            if self.file_streams.has_any() {
                self.finish_file_streams(destruct);
            }
        }
        if let Some(handlers) = self.handlers.get() {
            handlers.clear();
        }
    }

    /// Flushes the streams that the run has left open, and closes those that no later run can use.
    #[inline(never)]
    fn finish_file_streams(&self, is_destructed: bool) {
        let stack = self.owner.stack();
        let here = 0_u8;
        self.file_streams.forget(stack.start..&raw const here as usize);
        // SAFETY: the program has ended, so it is in no operation on a stream.
        unsafe { self.file_streams.finish(if is_destructed { 0..usize::MAX } else { stack }) };
    }

    #[inline(always)]
    fn end_mpi(&self, code: i32, keeps_globals: bool) {
        if self.mpi.is_live() {
            let is_answer = code == 0 || self.tested.get() || self.ok_codes.contains(&code);
            let has_failed = !is_answer || self.process().failure.is_some();
            if self.mpi.end(Exit { keeps_globals, has_failed }) {
                self.resources.mark_escaped();
            }
        }
    }

    #[inline(always)]
    pub(in crate::host) fn suspend(&self, reason: SuspendReason) -> ResumeCommand {
        // SAFETY: this is called only on the puppet's stack, where its yielder lives.
        unsafe { &*self.yielder.get() }.suspend(reason)
    }

    /// Ends the program as `exit` does. Its destructors run if it restarts fresh, or if this
    /// `is_final`.
    #[inline(never)]
    pub(in crate::host) fn exit(&self, code: i32, is_final: bool) -> ! {
        if let Some(program) = self.program() {
            // Fortran's run-time errors exit with 1 or 2, holding the lock that a flush would wait for.
            self.finish_run(
                program,
                is_final || program.has(program::FRESH),
                !matches!(code, 1 | 2),
            );
            self.end_mpi(code, !is_final && !program.has(program::FRESH));
            self.process().exiting = false;
            self.process().views = 0;
            let may_have_threads = program.has(program::UNSEALED) || self.resources.has_escaped();
            self.process().borrowed_from = may_have_threads.then_some(&raw const code as usize);
        }
        self.suspend(SuspendReason::Exited(code));
        unreachable!("a puppet that has exited is not resumed")
    }

    /// Ends the program, and fails the statement that resumed it.
    pub(in crate::host) fn fail(&self, failure: Failure) -> ! {
        self.process().failure.get_or_insert(failure);
        self.exit(1, false)
    }
}

/// Fails the puppet that is calling, or the job if that cannot be done from this thread.
pub(in crate::host) fn fail_puppet(failure: Failure) -> ! {
    match Puppet::current() {
        Some(puppet) => puppet.fail(failure),
        None => crate::fatal::die(format_args!("{failure}")),
    }
}
