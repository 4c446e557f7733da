//! What generated code tells the runtime about its workflow.

use crate::diagnostics::failure::Outcome;
use crate::diagnostics::nodes::NodeInfo;
use crate::farm::placement::{DeclaredCost, Machine};
use crate::farm::{Task, TaskKind};
use crate::host::puppet::Puppet;
use crate::params::Param;
use crate::store::Slot;

/// A compiled workflow.
pub struct Workflow {
    /// Its name.
    pub name: &'static str,
    /// The file that it was compiled from, for messages.
    pub file: &'static str,
    /// What `NAME=VALUE` may set.
    pub params: &'static [Param],
    /// Its groups. A workflow that runs once has one, with no name.
    pub groups: &'static [Group],
    /// Every puppet.
    pub puppets: &'static [&'static Puppet],
    /// The names that both statements and puppets use.
    pub slots: &'static [&'static Slot],
    /// The streams between groups.
    #[cfg(feature = "mpi")]
    pub channels: &'static [&'static crate::transfer::Channel],
    /// The loop bodies and steps that can run in another process or be replayed from the journal.
    pub tasks: &'static [&'static Task],
    /// The declared kinds of host, which are the rows of the cost matrix.
    pub machines: &'static [Machine],
    /// The steps and puppets that have a `cost`, which are the columns of the cost matrix.
    pub costs: &'static [&'static DeclaredCost],
    /// The names of its steps and puppets.
    pub callables: &'static [&'static str],
    /// Whether it has an ensemble, or under `run` anything that can move to another rank.
    pub spreads: bool,
    /// Whether it runs an outside program.
    pub has_commands: bool,
    /// Whether anything in it can use a second thread.
    pub is_parallel: bool,
    /// Whether it asks for the time spent in a puppet.
    pub times_puppets: bool,
    /// Flushes the files of native steps.
    pub flush_steps: fn(),
    /// The text of `--explain`.
    pub schedule: &'static str,
    /// Its graph as JSON, which a trace carries.
    pub graph: &'static str,
    /// How the trace and the progress bar describe each node of that graph.
    pub nodes: &'static [NodeInfo],
}

impl Workflow {
    pub(super) fn has_ensembles(&self) -> bool {
        self.tasks.iter().any(|task| matches!(task.kind, TaskKind::Ensemble(_)))
    }

    pub(super) fn has_children(&self) -> bool {
        self.has_commands || self.has_ensembles()
    }

    /// Whether several threads may call MPI at once.
    pub(super) fn wants_mpi_threads(&self) -> bool {
        self.spreads || self.puppets.iter().any(|puppet| puppet.wants_mpi_threads())
    }
}

/// Ranks that run the same statements.
pub struct Group {
    /// Its name.
    pub name: &'static str,
    /// Its size, unless `-p` gives one; 0 for a share of what is left.
    pub ranks: usize,
    /// The ranks that it takes of each node, or 0.
    pub per_node: usize,
    /// The puppets that it may resume.
    pub puppets: &'static [&'static Puppet],
    /// Its statements.
    pub body: fn() -> Outcome,
}
