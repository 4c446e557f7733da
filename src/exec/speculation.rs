//! Whether a task may start before the tasks ahead of it have succeeded.
//!
//! Such a task may get input that an earlier one is about to refuse, and hang or crash on it. A thread
//! cannot be killed, so the only way out is then to end the job with the earlier failure. Where the
//! job may go on after a failure, tasks therefore run one after another.

use super::pool;
use crate::ordered_output::is_caught;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// `--keep-going`. It is set before any other thread starts, so it needs no ordering.
pub(crate) static KEEP_GOING: AtomicBool = AtomicBool::new(false);

/// Whether a construct that starts here may run its tasks side by side.
#[inline]
pub(crate) fn may_run_ahead() -> bool {
    !pool::is_in_order() && !is_caught()
}

/// The same for a fan. Under `--keep-going` each of its items runs whatever becomes of the others,
/// so none of them is speculative.
#[inline]
pub(crate) fn may_overlap_fan_items() -> bool {
    may_run_ahead() || (KEEP_GOING.load(Relaxed) && !pool::is_in_order())
}
