//! Starts and ends MPI, and what the whole job does together.

use super::call_lock::ARE_CALLS_CONCURRENT;
use super::groups::{IS_SPLIT, groups, split_groups};
use super::instance;
use super::library::Handle;
use super::team::team;
use mpi::collective::SystemOperation;
use mpi::environment::{Threading, Universe};
use mpi::topology::SimpleCommunicator;
use mpi::traits::*;
use std::cell::Cell;
use std::ffi::CStr;
use std::mem::ManuallyDrop;
use std::sync::atomic::Ordering::Relaxed;

/// The name of the MPI that is linked in.
pub const LIBRARY: Option<fn() -> String> = Some(|| {
    let version = mpi::environment::library_version().unwrap_or_default();
    let first = version.split(['\n', ',']).next().unwrap_or_default().replace("Version:", "");
    first.split_whitespace().collect::<Vec<_>>().join(" ")
});

thread_local! {
    /// `exit` drops a thread's locals, and must not finalise MPI when that has just failed.
    static UNIVERSE: Cell<Option<ManuallyDrop<Universe>>> = const { Cell::new(None) };
}

/// Starts MPI, and returns this process's rank and the job's size.
pub fn start(every_thread_calls: bool) -> (usize, usize) {
    // hwloc's plugins would bring a second C library with them.
    if is_static() {
        set_default(c"HWLOC_PLUGINS_PATH", c"");
    }
    // Open MPI lets a dynamic window have only 64 runs of pages. That is too few for some programs
    // that work alone, since their blocks lie further apart in a heap that others have used.
    if !Handle::ARE_INTEGERS {
        set_default(c"OMPI_MCA_osc_rdma_max_attach", c"4096");
    }
    let level = if every_thread_calls { Threading::Multiple } else { Threading::Serialized };
    UNIVERSE.set(
        mpi::initialize_with_threading(level).map(|(universe, _)| ManuallyDrop::new(universe)),
    );
    ARE_CALLS_CONCURRENT.store(has_threads(), Relaxed);
    let world = SimpleCommunicator::world();
    (world.rank() as usize, world.size() as usize)
}

/// Sets an environment variable before MPI starts, unless the user has set it.
fn set_default(name: &CStr, value: &CStr) {
    // SAFETY: both are C strings, and no other thread exists yet that could read the environment.
    unsafe { libc::setenv(name.as_ptr(), value.as_ptr(), 0) };
}

pub fn has_started() -> bool {
    let mut answer = 0;
    // SAFETY: the answer has a valid place, and MPI allows this call at any time.
    unsafe { mpi::ffi::PMPI_Initialized(&mut answer) };
    answer != 0
}

fn is_static() -> bool {
    // The address of the dynamic loader is 0 if there is none.
    // SAFETY: `getauxval` only reads the process's auxiliary vector.
    unsafe { libc::getauxval(libc::AT_BASE) == 0 }
}

/// Waits for every rank, and ends MPI.
pub fn finish() {
    if groups().is_some() {
        team().close();
        instance::finish();
    }
    if groups().is_some_and(|groups| groups.job.size() > 1) {
        super::link::Link::new(0, 0).barrier();
    }
    IS_SPLIT.store(false, Relaxed);
    drop(UNIVERSE.take().map(ManuallyDrop::into_inner));
}

/// Whether any thread may call MPI.
pub fn has_threads() -> bool {
    mpi::environment::threading_support() == Threading::Multiple
}

/// Gathers one number from every rank of the job, before that is split.
pub fn gather_from_job(own: u32) -> Vec<u32> {
    let job = SimpleCommunicator::world();
    let mut all = vec![0; job.size() as usize];
    job.all_gather_into(&own, &mut all);
    all
}

/// Gives, for each rank of the job before that is split, the lowest rank that shares its memory.
pub fn nodes() -> Vec<u32> {
    let job = SimpleCommunicator::world();
    let mut lowest = job.rank() as u32;
    job.split_shared(0).process_at_rank(0).broadcast_into(&mut lowest);
    gather_from_job(lowest)
}

/// Broadcasts a few bytes from rank 0 to the job, before that is split.
pub fn broadcast_to_job(mut bytes: Vec<u8>) -> Vec<u8> {
    let job = SimpleCommunicator::world();
    let mut length = bytes.len();
    job.process_at_rank(0).broadcast_into(&mut length);
    bytes.resize(length, 0);
    job.process_at_rank(0).broadcast_into(&mut bytes);
    bytes
}

/// Ends the other ranks, if there are any.
pub fn abort(code: i32) {
    IS_SPLIT.store(false, Relaxed);
    if groups().is_some_and(|groups| groups.job.size() > 1) {
        SimpleCommunicator::world().abort(code);
    }
}

/// How many of its `cores` this rank may use, when each is divided among the ranks that may run on it.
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
