//! A puppet's `timeout`. A thread keeps the time, since a program may block or replace any signal.

use crate::diagnostics::failure::{Failure, Outcome};
use crate::fatal;
use crate::params::duration;
use crate::process::parent::{self, Topic};
use crate::process::tree;
use std::convert::Infallible;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;

/// The time limit of one run, which ends the process unless this is dropped first.
pub struct Deadline {
    _cancel: Sender<Infallible>,
}

impl Deadline {
    pub fn start(puppet: &'static str, limit: &str) -> Outcome<Self> {
        let time = duration::parse(limit).map_err(Failure::new)?;
        let (cancel, cancelled) = mpsc::channel();
        let cause = format!("puppet `{puppet}`: it passed its `timeout` of {time:?}");
        let watch = move || {
            if cancelled.recv_timeout(time) == Err(RecvTimeoutError::Timeout) {
                fatal::die_with_clean_up(&cause, end_descendants);
            }
        };
        match std::thread::Builder::new().stack_size(1 << 18).spawn(watch) {
            Ok(_) => Ok(Self { _cancel: cancel }),
            Err(error) => Err(Failure::new(format_args!("cannot keep its `timeout`: {error}"))),
        }
    }

    /// Drops it, in a call, so that no workflow has to compile the code of a channel.
    #[inline(never)]
    pub fn cancel(self) {}
}

/// Kills the processes that the puppet has started, so that they do not go on writing its files.
fn end_descendants() {
    if parent::exists() {
        // The rank stops this process first, so the puppet does not go on when its children end.
        parent::tell(Topic::Expired, &[]);
        std::thread::sleep(Duration::from_secs(5));
    }
    tree::kill_descendants(std::process::id() as libc::pid_t);
}
