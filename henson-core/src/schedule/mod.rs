//! Decides what runs side by side, on which threads and on which ranks.
//!
//! The scheduler only reads the plan. Its result is a set of tables, keyed by the ids of blocks and
//! statements. Wherever something has to wait or stay, the reason is data, and
//! [`explain`](crate::explain()) puts it into words.

mod block;
mod capture;
mod dependent;
mod each;
mod ensemble;
mod overflow;
mod pipe;
mod placement;
mod shared_state;

use crate::Facts;
use crate::analysis::{Analysis, Definitions, Violation, branches_on_rank};
pub use crate::analysis::{Dependence, EffectSummary, Effects, Need, Obstacle, Runner};
use crate::plan::*;
pub use block::{GraphNode, Segment, Stretch, Wait, WaitReason};
pub use capture::{Capture, CaptureFailure, CaptureMode, Uncapturable};
pub use dependent::{DependentLoop, Part};
pub use each::{ItemPlacement, LoopSchedule, LoopTask};
pub use ensemble::{EnsembleSchedule, Isolation, IsolationReason};
pub use pipe::{Intake, PipeSchedule, StageSchedule, StageWait};
pub use placement::{Placement, TaskKind};
pub use shared_state::SharedState;
use std::collections::{HashMap, HashSet};

#[derive(Debug, Default)]
pub struct Schedule {
    pub effects: Effects,
    /// The statements in which the ranks of a team part, and start programs each by itself.
    pub branches_on_rank: HashSet<StatementId>,
    segments: HashMap<BlockId, Vec<Segment>>,
    waits: HashMap<StatementId, Wait>,
    loops: HashMap<StatementId, LoopSchedule>,
    dependent_loops: HashMap<StatementId, DependentLoop>,
    pipes: HashMap<StatementId, PipeSchedule>,
    placement_with_mpi: Placement,
    placement_without_mpi: Placement,
    /// What was known of the code when the schedule was made. Digests depend on it too.
    facts: Facts,
}

impl Schedule {
    pub(crate) fn of(
        plan: &Plan,
        effects: Effects,
        facts: &Facts,
        violations: &mut Vec<Violation>,
    ) -> Self {
        let mut schedule = Self { facts: facts.clone(), ..Self::default() };
        let caught_flows = plan.flows_in_choices();
        for body in plan.bodies() {
            let definitions = &Definitions::of(body);
            let analysis = Analysis { plan, effects: &effects, definitions };
            let mut scheduler = Scheduler {
                analysis,
                facts,
                may_be_caught: caught_flows.contains(&body.id),
                schedule: &mut schedule,
                violations,
            };
            scheduler.block(body, None, VariableId::default());
            dependent::find(analysis, body, &schedule.loops, &mut schedule.dependent_loops);
        }
        let place = |has_mpi| {
            placement::place(plan, &effects, &schedule.segments, &schedule.loops, has_mpi)
        };
        Self {
            placement_with_mpi: place(true),
            placement_without_mpi: place(false),
            branches_on_rank: branches_on_rank(plan),
            effects,
            ..schedule
        }
    }

    /// The segments of `block`, in order.
    pub fn segments(&self, block: &Block) -> &[Segment] {
        self.segments.get(&block.id).map_or(&[], Vec::as_slice)
    }

    /// All the statements of `block`, cut into those that run in order and those that overlap.
    pub fn stretches<'a>(&'a self, block: &'a Block) -> Vec<Stretch<'a>> {
        block::stretches(block, self.segments(block))
    }

    /// Why `statement` waits for earlier ones of its block, if it does.
    pub fn wait(&self, statement: &Statement) -> Option<&Wait> {
        self.waits.get(&statement.id)
    }

    /// The schedule of `statement`, which must be a `for` or a `fan`.
    pub fn each(&self, statement: &Statement) -> &LoopSchedule {
        &self.loops[&statement.id]
    }

    /// How `statement` runs by its dependences, if it is a `for` that does.
    pub fn dependent_loop(&self, statement: &Statement) -> Option<&DependentLoop> {
        self.dependent_loops.get(&statement.id)
    }

    /// Whether items of `statement`, which must be a `for` or a `fan`, may run at the same time.
    pub fn items_overlap(&self, statement: &Statement) -> bool {
        self.each(statement).obstacle.is_none() || self.dependent_loop(statement).is_some()
    }

    /// The schedule of `statement`, which must be a `pipe`.
    pub fn pipe(&self, statement: &Statement) -> &PipeSchedule {
        &self.pipes[&statement.id]
    }

    /// The digest by which a journal knows the code of `statement`, and that of journal format 1.
    /// Only a fan that is a task has them. They are made on demand, since they read all the code
    /// that it reaches.
    pub fn digests(&self, plan: &Plan, statement: &Statement) -> Option<[u128; 2]> {
        let StatementKind::Each(each) = &statement.kind else { return None };
        let task = self.each(statement).task.as_ref().ok().filter(|_| each.is_fan)?;
        let captured: Vec<_> = task.captures.iter().map(|capture| capture.variable).collect();
        Some(plan.digests(&self.facts, each, &captured))
    }

    /// The work that may leave its rank, in an executable that is built with MPI or without.
    pub fn placement(&self, has_mpi: bool) -> &Placement {
        if has_mpi { &self.placement_with_mpi } else { &self.placement_without_mpi }
    }
}

/// Fills in the schedule's tables for one group or flow.
struct Scheduler<'a> {
    analysis: Analysis<'a>,
    facts: &'a Facts,
    /// Whether this is a flow that some `choice` calls.
    may_be_caught: bool,
    schedule: &'a mut Schedule,
    violations: &'a mut Vec<Violation>,
}

impl Scheduler<'_> {
    /// Schedules `block` and all in it. It has `arcs` if it is a `parallel`. The variables before
    /// `first_new` may have to be restored, because an attempt around the block can fail.
    fn block(&mut self, block: &Block, arcs: Option<&[(usize, usize)]>, first_new: VariableId) {
        for statement in &block.statements {
            self.statement(statement, first_new);
        }
        let segments = block::segments(self.analysis, block, arcs, &mut self.schedule.waits);
        self.schedule.segments.insert(block.id, segments);
    }

    fn statement(&mut self, statement: &Statement, mut first_new: VariableId) {
        let mut arcs = None;
        match &statement.kind {
            StatementKind::Choice { first_new: own, .. } => first_new = *own,
            StatementKind::Parallel { arcs: own, .. } => arcs = Some(&own[..]),
            StatementKind::Pipe(pipe) => {
                self.schedule.pipes.insert(
                    statement.id,
                    PipeSchedule::of(self.analysis, pipe, self.may_be_caught),
                );
            }
            StatementKind::Each(each) => {
                let items = LoopSchedule::of(
                    self.analysis,
                    self.facts,
                    (each, statement),
                    &mut first_new,
                    self.violations,
                );
                self.schedule.loops.insert(statement.id, items);
                if let Some(inspector) = &each.inspector {
                    self.inspector(inspector);
                }
            }
            _ => {}
        }
        for inner in statement.blocks() {
            self.block(inner, arcs, first_new);
        }
    }

    /// An inspector only computes indices, so nothing in it is worth a thread.
    fn inspector(&mut self, inspector: &Block) {
        inspector.walk(&mut |statement| {
            if let StatementKind::Each(_) = statement.kind {
                self.schedule.loops.insert(statement.id, LoopSchedule::in_inspector());
            }
        });
    }
}
