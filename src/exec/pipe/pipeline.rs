//! What generated code says of a pipe and of its items.

use crate::exec::graph::Runner;
use crate::exec::team;

/// The schedule of a pipe.
pub struct Pipeline<'a> {
    /// The first starts an item, or finds that there is none.
    pub stages: &'a [Stage],
    /// The items in flight that let the stages overlap, each with one item. The lags fit into it.
    pub least_depth: u64,
    /// The most items in flight, unless that is left to the runtime.
    pub depth: Option<u64>,
    /// An item has all its arrays once it has passed this stage.
    pub sized_after: usize,
    /// A stage that lags could show by how much.
    pub sees_lag: bool,
    /// Only the stages with the greatest lag use the team, so their collectives still match if a rank
    /// leaves out the others after a failure.
    pub may_drain: bool,
}

/// One stage of a pipe.
pub struct Stage {
    /// Who runs it.
    pub runner: Runner,
    /// The owner runs its stages in the order of item plus lag, which depends on no timing.
    pub lag: u64,
    /// An item starts this stage once the item before has passed that one, which is no earlier. With
    /// none, the stage takes several items at once.
    pub waits_for: Option<usize>,
}

impl Stage {
    pub(super) fn takes_several(&self) -> bool {
        self.waits_for.is_none()
    }
}

/// What a stage says about its item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// The item goes on to the next stage.
    Next,
    /// There is no such item: the pipe has ended.
    End,
    /// The item goes on to the next stage, and no item follows it.
    Last,
    /// It stopped the controller, so the later items that have started are dropped.
    Recall,
}

/// What decides the number of extra items.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Growth {
    None,
    OnDemand,
    /// The ranks have yet to agree on it.
    ByAgreement,
}

impl Pipeline<'_> {
    pub(super) fn has_lag(&self) -> bool {
        self.stages.iter().any(|stage| stage.lag > 0)
    }

    /// Whether the stages that lag may run as soon as they are ready, since nothing can tell.
    pub(super) fn may_ignore_lag(&self) -> bool {
        !self.sees_lag && !team::has_other_ranks()
    }

    pub(super) fn growth(&self) -> Growth {
        match self.depth {
            Some(_) => Growth::None,
            None if !self.has_lag() || self.may_ignore_lag() => Growth::OnDemand,
            None if self.may_drain => Growth::ByAgreement,
            None => Growth::None,
        }
    }
}
