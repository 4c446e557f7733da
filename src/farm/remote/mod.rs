//! Tasks on other ranks.
//!
//! A run of a task is a session between its leader and the ranks that it has taken:
//!
//! 1. An *opening* brings the task's number and its shared captures, down a binomial tree.
//! 2. An *order* brings a batch of items and the sections that they reach. In an ensemble it goes to
//!    the item's first rank, and from there down a tree.
//! 3. A *reply* brings back the batch's report. *Interim reports* before it bring long or early text.
//! 4. An order to *close* gives the rank back.
//!
//! A rank that has crashed says so in an interim report, and ends the job only once the leader *grants*
//! that, since an earlier item may still fail first. An empty order to a rank that is running an
//! ensemble's item makes it kill that item's processes.
//!
//! A rank is in one session at a time, and is silent while it works unless it prints. The leader answers from a
//! thread of its own, so a long item there delays nobody. A loop that is known to be short does without that
//! thread, as `short_loop.rs` describes.

mod balancer;
mod call;
mod fan;
mod interim;
mod members;
mod messages;
mod rank_pool;
mod session;
mod short_loop;
mod worker;

pub use call::{COMMAND, placed, placed_command};
pub(super) use fan::rank_pool_for;
pub(super) use members::{follow_ensemble, ranks_for_ensemble};
pub(crate) use rank_pool::{open_rank_pool, release_workers};
pub(crate) use worker::serve;

/// The tag of openings. A session has three more of its own, for orders, replies and grants.
const OPENING: i32 = 0;

/// The nanoseconds that it takes to hand work to another rank, apart from the time for its bytes.
const HANDOVER: u64 = 100_000;

fn handover(bytes: usize) -> u64 {
    HANDOVER + bytes as u64 / 2
}
