//! `henson_yield`.

use super::access::caller;
use super::puppet::{Puppet, ResumeCommand, SuspendReason};
use crate::fatal;

/// Suspends the calling puppet, whose frames lie above `frame`.
#[inline(always)]
fn suspend(frame: usize) {
    let Some(puppet) = Puppet::current() else {
        if caller().is_some() {
            fatal::die(format_args!("it called `henson_yield` from a thread of its own"));
        }
        return;
    };
    let in_parallel = puppet.program().and_then(|program| program.in_parallel);
    // SAFETY: this is `omp_in_parallel`, which has no precondition.
    if in_parallel.is_some_and(|ask| unsafe { ask() } != 0) {
        fatal::die(format_args!("it called `henson_yield` inside an OpenMP parallel region"));
    }
    // All that is rare is in functions of its own, so that the common case keeps no value for it.
    #[cold]
    #[inline(never)]
    fn with_copies(puppet: &Puppet, frame: usize) {
        if pause(puppet, frame) == ResumeCommand::End {
            puppet.exit(0, true);
        }
    }
    #[cold]
    #[inline(never)]
    fn obey(puppet: &Puppet, command: ResumeCommand) {
        handle_signals(puppet, command);
        if command == ResumeCommand::End {
            puppet.exit(0, true);
        }
    }
    if puppet.has_copies() {
        return with_copies(puppet, frame);
    }
    puppet.owner.set_live_from(frame);
    let command = puppet.suspend(SuspendReason::Yielded);
    puppet.owner.resumed();
    if command != ResumeCommand::Run {
        obey(puppet, command);
    }
}

/// Suspends `puppet`, which is the calling one, and returns the command that resumes it.
pub(super) fn pause(puppet: &Puppet, frame: usize) -> ResumeCommand {
    puppet.owner.set_live_from(frame);
    if puppet.has_copies() {
        puppet.write_back_copies();
    }
    let command = puppet.suspend(SuspendReason::Yielded);
    // This comes before `resumed`, while it is still known which frames have returned.
    let checked = if puppet.has_copies() { puppet.refresh_copies() } else { Ok(()) };
    puppet.owner.resumed();
    if let Err(failure) = checked {
        puppet.fail(failure);
    }
    handle_signals(puppet, command);
    command
}

fn handle_signals(puppet: &Puppet, command: ResumeCommand) {
    if command == ResumeCommand::HandleSignals
        && let Some(handlers) = puppet.handlers.get()
    {
        handlers.deliver_pending();
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[unsafe(no_mangle)]
extern "C" fn henson_yield() {
    let frame = std::mem::MaybeUninit::<u8>::uninit();
    suspend(frame.as_ptr() as usize);
}

/// The processor predicts each return from the calls that it has seen. After a switch those calls
/// belong to another stack, and the misprediction costs more than the switch itself. So this enters
/// and leaves [`suspend`] by jumps, which are predicted well, and saves the caller's registers
/// itself.
#[cfg(target_arch = "x86_64")]
#[unsafe(no_mangle)]
#[unsafe(naked)]
extern "C" fn henson_yield() {
    extern "C" fn enter(frame: usize, back: usize) -> ! {
        suspend(frame);
        // SAFETY: this jumps back to `henson_yield` with the stack as it left it, and this frame
        // has nothing to drop.
        unsafe {
            std::arch::asm!("mov rsp, {}", "jmp {}", in(reg) frame, in(reg) back, options(noreturn))
        }
    }
    std::arch::naked_asm!(
        ".cfi_startproc",
        ".irp register, rbp, rbx, r12, r13, r14, r15, rax",
        "push \\register",
        ".cfi_adjust_cfa_offset 8",
        ".cfi_rel_offset \\register, 0",
        ".endr",
        "mov rdi, rsp",
        "lea rsi, [rip + 2f]",
        "push rsi",
        "jmp {enter}",
        "2:",
        ".irp register, rax, r15, r14, r13, r12, rbx, rbp, rcx",
        "pop \\register",
        ".endr",
        "jmp rcx",
        ".cfi_endproc",
        enter = sym enter,
    )
}
