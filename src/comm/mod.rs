//! The job's ranks and groups: over MPI, or one process alone.

#[cfg(feature = "mpi")]
pub(crate) mod activity;
#[cfg(feature = "mpi")]
mod call_lock;
pub(crate) mod collective;
#[cfg(feature = "mpi")]
mod exchange;
#[cfg(feature = "mpi")]
mod fence;
#[cfg(feature = "mpi")]
mod groups;
#[cfg(feature = "mpi")]
pub(crate) mod instance;
#[cfg(feature = "mpi")]
pub(crate) mod library;
#[cfg(feature = "mpi")]
pub(crate) mod link;
pub(crate) mod meeting;
#[cfg(feature = "mpi")]
pub(crate) mod packet;
#[cfg(feature = "mpi")]
pub(crate) mod partitioned;
#[cfg(feature = "mpi")]
pub(crate) mod ranks;
#[cfg(feature = "mpi")]
pub(crate) mod stand_in;
#[cfg(feature = "mpi")]
mod team;
#[cfg(feature = "mpi")]
mod waiting;
#[cfg(not(feature = "mpi"))]
mod without_mpi;
#[cfg(feature = "mpi")]
mod world;

#[cfg(not(feature = "mpi"))]
pub(crate) use without_mpi::*;
#[cfg(feature = "mpi")]
pub(crate) use {exchange::*, groups::*, instance::Instance, team::*, waiting::*, world::*};

/// What a program may do with MPI, by its imports. `henson-build/src/native/puppet/mpi_use.rs` has the same bits.
#[derive(Clone, Copy)]
#[repr(transparent)]
pub(crate) struct MpiUse(pub u32);

#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
impl MpiUse {
    pub const CALLS: u32 = 1;
    /// The program sends or receives point-to-point messages.
    pub const SENDS: u32 = 2;
    /// The program calls `MPI_Init` or `MPI_Init_thread`.
    pub const INITIALISES: u32 = 4;
    /// The program asks for `MPI_THREAD_MULTIPLE`.
    pub const THREADS: u32 = 8;
    /// The program has shared libraries, whose state outlives its starts.
    pub const LIBRARIES: u32 = 16;
    /// The program never yields.
    pub const RUNS_TO_END: u32 = 32;
    /// The program attaches a buffer for `MPI_Bsend`.
    pub const BUFFERS: u32 = 64;
    /// The program uses partitioned communication.
    pub const PARTITIONS: u32 = 128;

    #[inline(always)]
    pub fn has(self, bit: u32) -> bool {
        self.0 & bit != 0
    }
}

/// How a start of a puppet ends.
#[derive(Clone, Copy)]
#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
pub(crate) struct Exit {
    /// The next start keeps the program's static data.
    pub keeps_globals: bool,
    /// The other ranks may never do their part.
    pub has_failed: bool,
}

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
pub(crate) struct GroupRanks {
    pub name: &'static str,
    /// Its ranks in the job's own communicator, in which each group is one range.
    pub ranks: std::ops::Range<usize>,
    /// The same ranks, as the launcher has numbered them.
    pub launched: Vec<usize>,
    /// If any group takes ranks of each node: the nodes that this one is on, in its order. Else the
    /// list is empty, and the two numberings are the same.
    pub nodes: Vec<NodeRanks>,
}

/// The ranks that a group has on one node.
#[cfg_attr(not(feature = "mpi"), expect(dead_code))]
pub(crate) struct NodeRanks {
    /// The launcher's lowest rank on that node.
    pub node: u32,
    /// They are counted in the group.
    pub ranks: std::ops::Range<usize>,
}

impl GroupRanks {
    /// A group whose ranks are consecutive for the launcher too.
    pub fn new(name: &'static str, ranks: std::ops::Range<usize>) -> Self {
        Self { name, launched: ranks.clone().collect(), ranks, nodes: Vec::new() }
    }

    /// Finds among `groups` the one with the launcher's `rank`, and that rank's number in it.
    pub fn locate(groups: &[Self], rank: usize) -> Option<(&Self, usize)> {
        groups.iter().find_map(|it| Some((it, it.launched.iter().position(|&own| own == rank)?)))
    }
}
