//! SIGUSR1: each rank says where it is.

use super::puppet::Puppet;
use crate::diagnostics::status::{self, LocationSuffix};
use crate::system::signals::threads;
use std::ffi::{c_int, c_void};
use std::fmt;

pub(super) extern "C" fn on_signal(signal: c_int, info: &libc::siginfo_t, _: *mut c_void) {
    // SAFETY: `errno` is this thread's own, and the registered threads never end, so their handles
    // stay valid.
    unsafe {
        let errno = *libc::__errno_location();
        if info.si_code != libc::SI_TKILL {
            crate::process::zygote::forward(signal);
            threads().for_each(|thread| _ = libc::pthread_kill(thread, signal));
        } else if threads().next() == Some(libc::pthread_self()) {
            status::say(format_args!("{MainThreadActivity}{LocationSuffix}"));
        } else if let Some(step) = status::current() {
            status::say(format_args!("another thread is in {step}{LocationSuffix}"));
        }
        *libc::__errno_location() = errno;
    }
}

/// Shows what the main thread is doing.
struct MainThreadActivity;

impl fmt::Display for MainThreadActivity {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match (status::current(), Puppet::current(), status::waiting()) {
            (Some(step), ..) => write!(f, "this rank is in {step}")?,
            (_, Some(puppet), _) => write!(f, "this rank is in puppet `{}`", puppet.name())?,
            (.., Some([what, ""])) => write!(f, "this rank waits {what}")?,
            (.., Some([what, group])) => write!(f, "this rank waits {what} `{group}`")?,
            _ => f.write_str("this rank is in the workflow's own statements")?,
        }
        #[cfg(feature = "mpi")]
        if let Some(call) = crate::comm::activity::call() {
            write!(f, ", inside {call}")?;
        }
        Ok(())
    }
}
