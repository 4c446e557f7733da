//! The job, split into groups.

use super::GroupRanks;
use super::team::Team;
use mpi::ffi;
use mpi::topology::{Color, InterCommunicator, MergeOrder, SimpleCommunicator};
use mpi::traits::*;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the job is split and has not begun to end. Before and after that, the wrappers around MPI change nothing.
pub(crate) static IS_SPLIT: AtomicBool = AtomicBool::new(false);

pub(crate) struct Groups {
    pub spans: Vec<GroupRanks>,
    /// The whole job, for transfers. It numbers the ranks group by group.
    pub job: SimpleCommunicator,
    /// For each other group: its name, the intercommunicator with it, and both groups merged.
    pub pairs: Vec<(&'static str, InterCommunicator, SimpleCommunicator)>,
}

// SAFETY: the handles never change and are never freed, so no thread owns them.
unsafe impl Send for Groups {}
// SAFETY: the handles never change, and only threads that MPI's thread level allows make calls on them.
unsafe impl Sync for Groups {}

static GROUPS: OnceLock<Groups> = OnceLock::new();

pub fn groups() -> Option<&'static Groups> {
    GROUPS.get()
}

pub(crate) fn split_groups() -> &'static Groups {
    groups().expect("statements run after the job is split")
}

/// Makes the communicators. A rank in no group gets one to itself.
pub fn split(spans: Vec<GroupRanks>) {
    let world = SimpleCommunicator::world();
    let job = match GroupRanks::locate(&spans, world.rank() as usize) {
        Some((own, rank)) if !own.nodes.is_empty() => world
            .split_by_color_with_key(Color::with_value(0), (own.ranks.start + rank) as i32)
            .expect("every rank has a colour"),
        _ => world.duplicate(),
    };
    let rank = job.rank() as usize;
    let own = spans.iter().position(|span| span.ranks.contains(&rank));
    let color = Color::with_value(own.unwrap_or(spans.len() + rank) as i32);
    let private = job.split_by_color(color).expect("every rank has a colour");

    // All pairs are made now, in the same order on every rank, so that a puppet that asks for one
    // later never waits for another group.
    let others = spans.iter().enumerate().filter(|&(index, _)| own.is_some_and(|own| own != index));
    let pair = |(_, other): (usize, &GroupRanks)| {
        // SAFETY: both communicators are live, and the result is the only owner of the new one.
        let between = unsafe {
            let mut raw = ffi::RSMPI_COMM_NULL;
            let leader = other.ranks.start as i32;
            ffi::MPI_Intercomm_create(private.as_raw(), 0, job.as_raw(), leader, 0, &mut raw);
            InterCommunicator::from_raw(raw)
        };
        let order = if rank < other.ranks.start { MergeOrder::Low } else { MergeOrder::High };
        let merged = between.merge(order);
        (other.name, between, merged)
    };
    let pairs = others.map(pair).collect();

    Box::leak(Box::new(Team::new(private))).install();
    IS_SPLIT.store(true, Relaxed);
    GROUPS.get_or_init(|| Groups { spans, job, pairs });
}
