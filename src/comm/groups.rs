//! Starts MPI, splits the job into groups, and gives puppets their communicators.

use super::{Combine, Span, Team, team};
use crate::stall::activity::collective;
use mpi::collective::SystemOperation;
use mpi::environment::{Threading, Universe};
use mpi::ffi;
use mpi::topology::{Color, InterCommunicator, MergeOrder, SimpleCommunicator};
use mpi::traits::*;
use std::cell::Cell;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering::Relaxed};

/// The name of the MPI that is linked in.
pub const LIBRARY: Option<fn() -> String> = Some(|| {
    let version = mpi::environment::library_version().unwrap_or_default();
    let first = version.split(['\n', ',']).next().unwrap_or_default().replace("Version:", "");
    first.split_whitespace().collect::<Vec<_>>().join(" ")
});

/// The most bytes in one message, whose count is an `int`.
pub(super) const MAX_MESSAGE: usize = 1 << 30;

// The wrappers around MPI read these. While the first is 0 they change nothing.
#[unsafe(export_name = "henson_mpi_held")]
static HELD: AtomicI32 = AtomicI32::new(0);
#[unsafe(export_name = "henson_real_world_fortran")]
static REAL_WORLD_FORTRAN: AtomicI32 = AtomicI32::new(0);

thread_local! {
    static UNIVERSE: Cell<Option<Universe>> = const { Cell::new(None) };
}

pub(crate) struct Groups {
    pub spans: Vec<Span>,
    /// The whole job, for transfers.
    pub job: SimpleCommunicator,
    /// With each other group: the intercommunicator, and both merged.
    pub pairs: Vec<(&'static str, InterCommunicator, SimpleCommunicator)>,
}

// SAFETY: handles that never change; the plan keeps calls on them to the main thread.
unsafe impl Send for Groups {}
// SAFETY: as above.
unsafe impl Sync for Groups {}

static GROUPS: OnceLock<Groups> = OnceLock::new();

pub fn groups() -> Option<&'static Groups> {
    GROUPS.get()
}

pub(crate) fn split_groups() -> &'static Groups {
    groups().expect("statements run after the job is split")
}

/// This process's rank and the job's size.
pub fn start(every_thread_calls: bool) -> (usize, usize) {
    if cfg!(target_os = "linux") && is_static() {
        // SAFETY: there is one thread yet. hwloc's plugins would bring a second C library with them.
        unsafe { libc::setenv(c"HWLOC_PLUGINS_PATH".as_ptr(), c"".as_ptr(), 0) };
    }
    let level = if every_thread_calls { Threading::Multiple } else { Threading::Funneled };
    UNIVERSE.set(mpi::initialize_with_threading(level).map(|(universe, _)| universe));
    let world = SimpleCommunicator::world();
    (world.rank() as usize, world.size() as usize)
}

fn is_static() -> bool {
    // SAFETY: no precondition. The address of the dynamic loader is 0 if there is none.
    unsafe { libc::getauxval(libc::AT_BASE) == 0 }
}

/// Makes the communicators. A rank in no group gets one to itself.
pub fn split(spans: Vec<Span>) {
    let job = SimpleCommunicator::world().duplicate();
    let rank = job.rank() as usize;
    let own = spans.iter().position(|span| span.ranks.contains(&rank));
    let color = Color::with_value(own.unwrap_or(spans.len() + rank) as i32);
    let private = job.split_by_color(color).expect("every rank has a colour");

    // All pairs now, each rank in the same order: asking later can then never wait for another group.
    let others = spans.iter().enumerate().filter(|&(index, _)| own.is_some_and(|own| own != index));
    let pair = |(_, other): (usize, &Span)| {
        // SAFETY: valid communicators, and a new one that the result owns.
        let between = unsafe {
            let (mut raw, leader) = (ffi::RSMPI_COMM_NULL, other.ranks.start as i32);
            ffi::MPI_Intercomm_create(private.as_raw(), 0, job.as_raw(), leader, 0, &mut raw);
            InterCommunicator::from_raw(raw)
        };
        let order = if rank < other.ranks.start { MergeOrder::Low } else { MergeOrder::High };
        let merged = between.merge(order);
        (other.name, between, merged)
    };
    let pairs = others.map(pair).collect();

    Box::leak(Box::new(Team::new(private))).install();
    // SAFETY: a constant of the library.
    REAL_WORLD_FORTRAN.store(unsafe { ffi::RSMPI_Comm_c2f(ffi::RSMPI_COMM_WORLD) }, Relaxed);
    HELD.store(1, Relaxed);
    GROUPS.get_or_init(|| Groups { spans, job, pairs });
}

/// Waits for every rank, and ends MPI.
pub fn finish() {
    if groups().is_some_and(|groups| groups.job.size() > 1) {
        super::link::Link::new(0, 0).barrier();
    }
    HELD.store(0, Relaxed);
    drop(UNIVERSE.take());
}

/// Whether any thread may call MPI.
pub fn has_threads() -> bool {
    mpi::environment::threading_support() == Threading::Multiple
}

/// Every rank's number, before the job is split.
pub fn gather_from_job(own: u32) -> Vec<u32> {
    let job = SimpleCommunicator::world();
    let mut all = vec![0; job.size() as usize];
    job.all_gather_into(&own, &mut all);
    all
}

/// Rank 0's few bytes, before the job is split.
pub fn broadcast_to_job(mut bytes: Vec<u8>) -> Vec<u8> {
    let (job, mut length) = (SimpleCommunicator::world(), bytes.len());
    job.process_at_rank(0).broadcast_into(&mut length);
    bytes.resize(length, 0);
    job.process_at_rank(0).broadcast_into(&mut bytes);
    bytes
}

/// Ends the other ranks, if there are any.
pub fn abort(code: i32) {
    HELD.store(0, Relaxed);
    if groups().is_some_and(|groups| groups.job.size() > 1) {
        SimpleCommunicator::world().abort(code);
    }
}

/// This rank's part of its `cores`, each of which it shares with the ranks that may also run there.
pub fn share_of_cores(cores: usize) -> usize {
    let job = &split_groups().job;
    if job.size() == 1 {
        return cores;
    }
    // SAFETY: an empty set is all zeros, and the call gets its true size.
    let allowed: Vec<u32> = unsafe {
        let mut set: libc::cpu_set_t = std::mem::zeroed();
        libc::sched_getaffinity(0, size_of_val(&set), &mut set);
        (0..libc::CPU_SETSIZE as usize).map(|core| libc::CPU_ISSET(core, &set).into()).collect()
    };
    let mut users = vec![0_u32; allowed.len()];
    job.split_shared(0).all_reduce_into(&allowed, &mut users, SystemOperation::sum());
    let mine: Vec<_> = users.iter().zip(&allowed).filter(|(_, allowed)| **allowed == 1).collect();
    let part =
        mine.iter().map(|(users, _)| 1.0 / f64::from(**users)).sum::<f64>() / mine.len() as f64;
    (cores as f64 * part + 1e-6) as usize
}

pub fn combine<T: Equivalence + Clone>(how: Combine, values: &mut [T]) {
    let operation = match how {
        Combine::Sum => SystemOperation::sum(),
        Combine::Min => SystemOperation::min(),
        Combine::Max => SystemOperation::max(),
    };
    let group = &team().private;
    for part in values.chunks_mut(MAX_MESSAGE / size_of::<T>()) {
        collective(c"`allreduce` or `gather`", || {
            group.all_reduce_into(&part.to_vec(), part, operation)
        });
    }
}

pub fn broadcast(bytes: &mut [u8]) {
    broadcast_from(0, bytes);
}

fn broadcast_from(root: usize, bytes: &mut [u8]) {
    let root = team().private.process_at_rank(root as i32);
    bytes
        .chunks_mut(MAX_MESSAGE)
        .for_each(|part| collective(c"`broadcast`", || root.broadcast_into(part)));
}

/// Joins every rank's bytes, whose lengths are `counts`, on every rank.
pub fn gather(own: &[u8], counts: &[usize], all: &mut [u8]) {
    let group = &team().private;
    let starts = counts.iter().scan(0, |end, count| Some(std::mem::replace(end, *end + count)));
    // The address of no bytes is 1, which Open MPI takes for `MPI_IN_PLACE`.
    if (1..=MAX_MESSAGE).contains(&all.len()) {
        let starts: Vec<_> = starts.map(|start| start as i32).collect();
        let counts: Vec<_> = counts.iter().map(|&count| count as i32).collect();
        return group.all_gather_varcount_into(
            own,
            &mut mpi::datatype::PartitionMut::new(all, counts, starts),
        );
    }
    for (rank, (start, count)) in starts.zip(counts).enumerate() {
        let part = &mut all[start..start + count];
        if rank == group.rank() as usize {
            part.copy_from_slice(own);
        }
        broadcast_from(rank, part);
    }
}
