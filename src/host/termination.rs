//! SIGTERM, with which a batch system says that the job's time is up.
//!
//! The signal is passed on to members and commands, and puppets see `henson_stop()`. Nothing that
//! ends after it counts as finished, and nothing is blamed for the job's end.

use super::handlers;
use super::puppet;
use crate::diagnostics::status::{self, TERMINATED, TERMINATING, Whereabouts};
use crate::fatal;
use crate::process::{GRACE, parent, socket, zygote};
use std::ffi::{c_int, c_void};
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

/// Sends SIGTERM again when the time to stop is over. `alarm` is left to the programs.
static TIMER: OnceLock<usize> = OnceLock::new();
static SINCE: OnceLock<Instant> = OnceLock::new();

pub(super) fn prepare() {
    // SAFETY: an all-zero event is valid, and the timer's place is written only on success.
    unsafe {
        let (mut event, mut timer): (libc::sigevent, _) =
            (std::mem::zeroed(), std::ptr::null_mut());
        (event.sigev_notify, event.sigev_signo) = (libc::SIGEV_SIGNAL, libc::SIGTERM);
        if libc::timer_create(libc::CLOCK_MONOTONIC, &mut event, &mut timer) == 0 {
            TIMER.get_or_init(|| timer as usize);
        }
    }
}

pub(super) extern "C" fn terminated(signal: c_int, _: &libc::siginfo_t, _: *mut c_void) {
    if crate::system::signals::is_forked_child() {
        return crate::system::signals::raise_by_default(signal);
    }
    // A launcher and the batch system may both send it, so only the time tells a late one.
    if !TERMINATING.swap(true, Relaxed) {
        let _ = SINCE.set(Instant::now());
        zygote::forward(signal);
        let time = libc::itimerspec {
            it_interval: socket::timespec(GRACE),
            it_value: socket::timespec(GRACE),
        };
        // SAFETY: a timer of this process, which is never deleted.
        TIMER.get().inspect(|&&timer| unsafe {
            _ = libc::timer_settime(timer as _, 0, &time, std::ptr::null_mut())
        });
    }
    if !may_stop_in_order() {
        zygote::finish();
        crate::system::signals::raise_by_default(signal);
    } else if SINCE.get().is_some_and(|since| since.elapsed() >= GRACE) {
        if !fatal::LEAVING.swap(true, Relaxed) && !parent::exists() {
            status::say(format_args!("error: stopped early by SIGTERM{Whereabouts}"));
        }
        fatal::abort(TERMINATED)
    }
}

/// Whether a puppet may make use of the time. A rank waits for those of the other ranks too, since
/// its end would end them.
fn may_stop_in_order() -> bool {
    let mut puppets = puppet::ALL.get().into_iter().copied().flatten();
    puppets.any(|puppet| !parent::exists() || puppet.can_be_stopped())
        || handlers::is_handled(libc::SIGTERM)
}
