//! Keeps track, on rank 0 of `run`, of which ranks and cores are free.

use super::OPENING;
use crate::comm::link::Link;
use crate::comm::packet::SentPacket;
use crate::comm::ranks::{IdleRanks, RankSet};
use crate::diagnostics::status;
use crate::exec::pool;
use crate::farm::placement;
use crate::system::sync::lock;
use crate::value::Writer;
use std::sync::{Condvar, Mutex, MutexGuard, OnceLock};

pub(crate) struct RankPool {
    pub(super) size: usize,
    /// With `--sequential`, only work that may not run on rank 0 leaves it.
    pub(super) is_sequential: bool,
    /// The number of ranks on each machine, rank 0 included.
    pub(super) ranks: Vec<usize>,
    state: Mutex<Availability>,
    pub(super) changed: Condvar,
}

pub(super) struct Availability {
    /// The idle ranks of each machine.
    pub idle: Vec<IdleRanks>,
    /// The cores of rank 0 that no call holds.
    pub cores: usize,
    /// For each machine, the number of calls that wait for it.
    pub waiting: Vec<usize>,
    /// For each machine, the declared milliseconds of its waiting and running calls.
    pub backlog: Vec<f64>,
}

static RANK_POOL: OnceLock<RankPool> = OnceLock::new();

pub(crate) fn open_rank_pool(size: usize, machines: usize, is_sequential: bool) {
    let mut idle: Vec<_> = (0..=machines).map(|_| IdleRanks::default()).collect();
    (1..size).for_each(|rank| idle[placement::machine_of(rank)].give(rank..rank + 1));
    let mut ranks: Vec<_> = idle.iter().map(|idle| idle.count).collect();
    ranks[placement::here()] += 1;
    let waiting = vec![0; idle.len()];
    let backlog = vec![0.0; idle.len()];
    let state = Mutex::new(Availability { idle, cores: pool::threads(), waiting, backlog });
    RANK_POOL.get_or_init(|| RankPool {
        size,
        is_sequential,
        ranks,
        state,
        changed: Condvar::new(),
    });
}

/// The pool, unless this rank has none or is working for an item of an ensemble.
#[inline]
pub(super) fn rank_pool() -> Option<&'static RankPool> {
    RANK_POOL.get().filter(|_| !status::is_in_item())
}

/// Tells the other ranks that no more work will come.
pub(crate) fn release_workers() {
    if let Some(rank_pool) = RANK_POOL.get() {
        let mut writer = Writer::default();
        writer.put(&false);
        // SAFETY: the message borrows no memory.
        drop(unsafe {
            SentPacket::new(writer, (1..rank_pool.size).map(|rank| Link::new(rank, OPENING)))
        });
    }
}

impl RankPool {
    pub(super) fn state(&self) -> MutexGuard<'_, Availability> {
        lock(&self.state)
    }

    pub(super) fn take(&self, machine: usize, count: usize) -> RankSet {
        self.state().idle[machine].take(count)
    }

    /// Takes up to `count` idle ranks, of any machines.
    pub(super) fn take_any(&self, count: usize) -> RankSet {
        let mut taken = RankSet::default();
        for idle in &mut self.state().idle {
            let more = idle.take(count - taken.len());
            taken.0.extend(more.0);
        }
        taken
    }

    pub(super) fn give_back(&self, rank: usize) {
        self.state().idle[placement::machine_of(rank)].give(rank..rank + 1);
        self.changed.notify_all();
    }
}
