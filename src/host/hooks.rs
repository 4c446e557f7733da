//! The functions to which the glue redirects some C library calls inside puppets and steps.

use super::puppet::{Puppet, SuspendReason, fail_puppet};
use super::redirect::Change;
use crate::diagnostics::failure::Failure;
use crate::diagnostics::status;
use crate::system::signals;
use crate::{fatal, output};
use std::ffi::{CStr, c_char, c_int, c_void};

/// `exit`, which ends only the puppet.
#[unsafe(no_mangle)]
extern "C" fn henson_exit(code: c_int) -> ! {
    match Puppet::current() {
        // SAFETY: `_exit` has no precondition, and a child that the puppet has forked must not run
        // the job's exit handlers.
        _ if signals::is_forked_child() => unsafe {
            output::flush();
            libc::_exit(code)
        },
        Some(puppet) => puppet.exit(code, false),
        None => fatal::die(format_args!("a thread of its own called `exit({code})`")),
    }
}

/// `atexit` and its variants. Returns 0 if this thread belongs to no puppet.
#[unsafe(no_mangle)]
extern "C" fn henson_at_exit(
    handler: unsafe extern "C" fn(*mut c_void),
    argument: *mut c_void,
    any_thread: c_int,
) -> c_int {
    static ONE_AT_A_TIME: std::sync::Mutex<()> = std::sync::Mutex::new(());
    let puppet = if any_thread != 0 { Puppet::calling() } else { Puppet::current() };
    let _turn = crate::system::sync::lock(&ONE_AT_A_TIME);
    puppet.map(|puppet| puppet.process().exit_handlers.push((handler, argument))).is_some().into()
}

#[cfg(feature = "mpi")]
pub(super) fn henson_mpi_abort(code: c_int) -> ! {
    // In an ensemble, an abort fails only the item. An item of several ranks in processes of its
    // own ends those processes, and any other item just fails the puppet.
    let ends_item = crate::process::parent::exists() && status::size() > 1;
    if let Some(puppet) = Puppet::current().filter(|_| status::is_in_item() && !ends_item) {
        puppet.fail(Failure::new(format_args!("it called `MPI_Abort` with code {code}")));
    }
    fatal::die_with(code, format_args!("it called `MPI_Abort` with code {code}"))
}

/// The puppet is about to change the working directory, a standard stream or the environment. From
/// now on it has its own copy of that.
#[unsafe(no_mangle)]
extern "C" fn henson_will_change(what: Change) {
    let has = |puppet: &Puppet| {
        puppet.process().redirect.as_ref().is_some_and(|redirect| redirect.follows(what))
    };
    if let Some(puppet) =
        Puppet::current().filter(|puppet| !has(puppet) && !signals::is_forked_child())
    {
        puppet.suspend(SuspendReason::WillChange(what));
    }
}

#[unsafe(no_mangle)]
unsafe extern "C" fn henson_sigaction(
    signal: c_int,
    new: *const libc::sigaction,
    old: *mut libc::sigaction,
) -> c_int {
    // SAFETY: as `sigaction` requires of its caller, `new` and `old` are null or valid.
    unsafe {
        let exchange =
            |puppet: &'static Puppet| puppet.own_handlers().exchange(signal, new.as_ref().copied());
        match Puppet::calling().and_then(exchange) {
            Some(before) => {
                if let Some(old) = old.as_mut() {
                    *old = before;
                }
                0
            }
            None => libc::sigaction(signal, new, old),
        }
    }
}

#[unsafe(no_mangle)]
extern "C" fn henson_will_set_timer(timer: c_int) {
    if let Some(Err(failure)) =
        Puppet::calling().map(|puppet| puppet.own_handlers().claim_timer(timer))
    {
        fail_puppet(failure);
    }
}

/// Object code does not show which unit a Fortran statement uses, so that is checked here.
#[unsafe(no_mangle)]
extern "C" fn henson_fortran_unit(unit: c_int) {
    let is_internal_or_standard = matches!(unit, -9..=0 | 6);
    if !is_internal_or_standard && status::current().is_some_and(|step| !step.may_use_files) {
        fatal::die(format_args!(
            "it uses Fortran unit {unit}, which only a step declared `global` may"
        ));
    }
}

/// Called by the `catch` around a C++ program.
#[unsafe(no_mangle)]
unsafe extern "C" fn henson_puppet_threw(what: *const c_char) {
    // SAFETY: the glue passes `what()` or a literal, and both are valid C strings.
    let what = unsafe { CStr::from_ptr(what) }.to_string_lossy();
    fail_puppet(Failure::new(format_args!("it threw an exception that nothing caught: {what}")))
}
