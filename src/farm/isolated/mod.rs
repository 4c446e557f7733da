//! Runs an item of an ensemble in processes of its own, the *members*: one for each of its ranks.
//!
//! The rank sends its member an *assignment*, with the item's values. The member runs the item as
//! the rank would, sends back a report, and ends. So nothing of one item reaches the next, and a
//! crash or a time limit fails that item alone.

mod assignment;
pub(crate) mod attempts;
mod large;
#[cfg(feature = "mpi")]
mod launcher_process;
pub(super) mod member_process;
#[cfg(feature = "mpi")]
pub(super) mod multi_rank;

pub(crate) use assignment::{RankContext, run_assignment};

use super::task_run::{TaskRun, fail_if_terminating};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status;
use crate::value::Reader;
use assignment::Assignment;
use attempts::FailedAttempt;
use member_process::{MemberExit, MemberProcess};
use std::time::Duration;

impl TaskRun<'_> {
    /// Runs this rank's member for `item`. Collective over the item's ranks, of which only rank 0
    /// gets the outcome. The members are killed once rank 0 finds that the item `is_cancelled`.
    pub(super) fn isolated(&self, item: i64, is_cancelled: &dyn Fn() -> bool) -> Outcome {
        if let Some(node) = self.task.node {
            crate::progress::reach(node, item);
        }
        let mut failed = Vec::new();
        loop {
            fail_if_terminating_alone()?;
            let assignment = self.assignment(item, &failed);
            let exit = status::while_waiting(["for its item's process", ""], || {
                run(&assignment, is_cancelled)
            });
            let failure = match &exit.report {
                Some(report) => {
                    return self.accept(report).map_err(|failure| exit.explain(failure));
                }
                None => exit.explain(Failure::new(exit.cause.as_deref().unwrap_or_default())),
            };
            if exit.attempt.is_empty() {
                return fail_if_terminating().and(Err(failure));
            }
            failed.push(FailedAttempt { attempt: exit.attempt, failure });
        }
    }

    fn accept(&self, report: &[u8]) -> Outcome {
        if status::rank() > 0 {
            return Ok(());
        }
        let reader = &mut Reader::new(report, None);
        let outcome: Outcome = reader.take();
        for puppet in self.task.members().puppets {
            puppet.add_time(Duration::from_nanos(reader.take()));
        }
        // A program may answer SIGTERM by returning 0 with half a result.
        fail_if_terminating().and_then(|()| self.replay(reader)).and(outcome)
    }
}

/// Fails after SIGTERM if the item has one rank. The ranks of a wider item see SIGTERM at different
/// times, so they all go on to start it.
fn fail_if_terminating_alone() -> Outcome {
    if status::size() == 1 { fail_if_terminating() } else { Ok(()) }
}

fn run(assignment: &Assignment, is_cancelled: &dyn Fn() -> bool) -> MemberExit {
    #[cfg(feature = "mpi")]
    if status::size() > 1 {
        return multi_rank::run_members(assignment, is_cancelled);
    }
    match MemberProcess::start(assignment, crate::launcher::OPEN_MPI_ALONE, None) {
        Ok(member) => member.finish(is_cancelled),
        Err(error) => MemberExit::failed(format!("cannot start its process: {error}")),
    }
}
