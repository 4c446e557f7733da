//! SIGTERM, with which a batch system says that the job's time is up.
//!
//! The signal is passed on to members and commands, and `henson_stop()` becomes true for puppets.
//! Work that ends after it does not count as finished, and no item is blamed for the job's end.

use super::handlers;
use super::puppet;
use crate::diagnostics::status::{self, LocationSuffix, TERMINATED, TERMINATING};
use crate::fatal;
use crate::process::{GRACE, parent, socket, zygote};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// A POSIX timer that sends SIGTERM again when the grace period is over. `alarm` is left to the
/// programs.
static TIMER: OnceLock<usize> = OnceLock::new();
static SINCE: OnceLock<Instant> = OnceLock::new();

pub(super) fn prepare() {
    // SAFETY: an all-zero event is valid, and the timer's place is written only on success.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, _) =
            (std::mem::zeroed(), std::ptr::null_mut());
        event.sigev_notify = libc::SIGEV_SIGNAL;
        event.sigev_signo = libc::SIGTERM;
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0 {
            TIMER.get_or_init(|| timer as usize);
        }
    }
}

pub(super) extern "C" fn on_signal(signal: c_int, _: &libc::siginfo_t, _: *mut c_void) {
    if crate::system::signals::is_forked_child() {
        return crate::system::signals::raise_by_default(signal);
    }
    // The launcher and the batch system may both send the signal, so a second one does not mean
    // that the grace period is over. Only the elapsed time does.
    if !TERMINATING.swap(true, Relaxed) {
        let _ = SINCE.set(Instant::now());
        zygote::forward(signal);
        let time = libc::itimerspec {
            it_interval: socket::timespec(GRACE),
            it_value: socket::timespec(GRACE),
        };
        if let Some(&timer) = TIMER.get() {
            // SAFETY: this process has created the timer, and never deletes it.
            unsafe { libc::timer_settime(timer as _, 0, &time, std::ptr::null_mut()) };
        }
    }
    if !may_stop_in_order() {
        zygote::finish();
        crate::system::signals::raise_by_default(signal);
    } else if SINCE.get().is_some_and(|since| since.elapsed() >= GRACE) {
        if !fatal::IS_EXITING.swap(true, Relaxed) && !parent::exists() {
            status::say(format_args!("error: stopped early by SIGTERM{LocationSuffix}"));
        }
        fatal::abort(TERMINATED)
    }
}

/// Whether any puppet could use the grace period to stop cleanly. A rank also waits for the puppets
/// of other ranks, since its exit would end them.
fn may_stop_in_order() -> bool {
    let mut puppets = puppet::ALL.get().into_iter().copied().flatten();
    puppets.any(|puppet| !parent::exists() || puppet.can_be_stopped())
        || handlers::is_handled(libc::SIGTERM)
}
