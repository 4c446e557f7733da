//! What a pipe needs of the other ranks of its team, which run the same pipe.

use crate::comm::{self, Combine, meeting};
use crate::diagnostics::failure::Failure;
use crate::diagnostics::status;
use crate::ordered_output::ON_FATAL_FAILURE;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

/// How long a rank that has failed waits for the others in one stage of an earlier item.
const PATIENCE: Duration = Duration::from_secs(10);

pub(super) fn has_other_ranks() -> bool {
    status::size() > 1
}

/// The least of the ranks' values. Collective, except in a branch that depends on `rank`, where it is 0.
pub(super) fn least(own: u64) -> u64 {
    let mut values = [0];
    if meeting::is_together() {
        values = [own as i64];
        comm::combine(Combine::Min, &mut values);
    }
    values[0] as u64
}

/// Runs `stage`, to which the other ranks may never come. `failure` then ends the job.
pub(super) fn unless_left_alone<T>(failure: &Failure, stage: impl FnOnce() -> T) -> T {
    let (_running, ended) = mpsc::channel::<()>();
    let failure = failure.clone();
    std::thread::spawn(move || {
        if ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout)
            && let Some(end_job) = ON_FATAL_FAILURE.get()
        {
            end_job(&failure);
        }
    });
    stage()
}
