//! The job's ranks and groups: over MPI, or one process alone.

#[cfg(not(feature = "mpi"))]
mod alone;
pub(crate) mod collective;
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

#[cfg(not(feature = "mpi"))]
pub(crate) use alone::*;
use std::sync::atomic::AtomicBool;
#[cfg(feature = "mpi")]
pub(crate) use {groups::*, team::*, waiting::*};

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
