//! An item of an ensemble in processes of its own: one for each of its ranks.
//!
//! The rank sends its child an *order*, with the item's values. The child runs the item as the rank
//! would, sends back a report, and ends. So nothing of one item reaches the next, and a crash or a
//! time limit fails that item alone.

pub(crate) mod attempts;
mod large;
#[cfg(feature = "mpi")]
mod launch;
mod order;
mod running;
#[cfg(feature = "mpi")]
mod wide;

pub(crate) use order::{Context, obey};

use super::work::{Work, expect_whole};
use crate::diagnostics::failure::{Failure, Outcome};
use crate::diagnostics::status;
use crate::value::Reader;
use attempts::Failed;
use order::Order;
use running::{Ending, Running};
use std::time::Duration;

impl Work<'_> {
    /// This rank's part in an item, among the item's ranks. Only its rank 0 gets the outcome.
    pub(super) fn isolated(&self, item: i64) -> Outcome {
        self.task.node.into_iter().for_each(|node| crate::progress::reach(node, item));
        let mut failed = Vec::new();
        loop {
            expect_whole_if_alone()?;
            let order = self.order(item, &failed);
            let ending = status::while_waiting(["for its item's process", ""], || run(&order));
            let failure = match &ending.report {
                Some(report) => {
                    return self.accept(report).map_err(|failure| ending.explain(failure));
                }
                None => ending.explain(Failure::new(ending.cause.as_deref().unwrap_or_default())),
            };
            if ending.attempt.is_empty() {
                return expect_whole().and(Err(failure));
            }
            failed.push(Failed { attempt: ending.attempt, failure });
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
        expect_whole().and_then(|()| self.replay(reader)).and(outcome)
    }
}

/// The ranks of a wider item see SIGTERM at different times, so they all go on to start it.
fn expect_whole_if_alone() -> Outcome {
    if status::size() == 1 { expect_whole() } else { Ok(()) }
}

fn run(order: &Order) -> Ending {
    #[cfg(feature = "mpi")]
    if status::size() > 1 {
        return wide::run(order);
    }
    // With no launcher, Open MPI would start a daemon, and make a folder that each such process removes.
    let place = b"OMPI_MCA_ess_singleton_isolated=1\0OMPI_MCA_orte_create_session_dirs=0\0";
    match Running::start(order, place, None) {
        Ok(running) => running.finish(),
        Err(error) => Ending::failed(format!("cannot start its process: {error}")),
    }
}
