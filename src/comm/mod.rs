//! The job's ranks and groups: over MPI, or one process alone.

#[cfg(feature = "mpi")]
pub(crate) mod activity;
#[cfg(not(feature = "mpi"))]
mod alone;
pub(crate) mod collective;
#[cfg(feature = "mpi")]
mod exchange;
#[cfg(feature = "mpi")]
mod groups;
#[cfg(feature = "mpi")]
pub(crate) mod link;
#[cfg(feature = "mpi")]
pub(crate) mod packet;
#[cfg(feature = "mpi")]
pub(crate) mod ranks;
#[cfg(feature = "mpi")]
mod team;
#[cfg(feature = "mpi")]
mod waiting;
#[cfg(feature = "mpi")]
mod world;

#[cfg(not(feature = "mpi"))]
pub(crate) use alone::*;
use std::sync::atomic::AtomicBool;
#[cfg(feature = "mpi")]
pub(crate) use {exchange::*, groups::*, team::*, waiting::*, world::*};

/// A puppet has called `MPI_Finalize` since this was last cleared.
#[unsafe(export_name = "henson_mpi_is_finalised")]
pub static IS_FINALISED: AtomicBool = AtomicBool::new(false);

/// How to combine the ranks' values.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Combine {
    /// Their sum.
    Sum,
    /// The least.
    Min,
    /// The greatest.
    Max,
}

/// A group's name and ranks.
pub(crate) struct Span {
    pub name: &'static str,
    pub ranks: std::ops::Range<usize>,
}
