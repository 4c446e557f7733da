//! The stages of a pipe: which thread runs each, how many items it takes at once, and how far one
//! item must stay behind another.

use crate::analysis::{
    Access, Accesses, Analysis, Dependence, EffectSummary, Effects, Resource, Runner,
    StageAccesses, conflicts,
};
use crate::plan::*;
use std::collections::{BTreeMap, HashSet};

#[derive(Debug)]
pub struct PipeSchedule {
    pub stages: Vec<StageSchedule>,
    /// The items in flight that let the stages overlap, each with one item. The lags fit into it.
    pub least_depth: u64,
    /// The most items in flight. With none, the runtime decides by its threads and the items' size.
    pub depth: Option<u64>,
    /// The first stage that lags and could show by how much. The depth is then never left to the runtime.
    pub sees_lag: Option<usize>,
    /// An item has all its arrays once it has passed this stage.
    pub sized_after: usize,
    /// Only the stages with the greatest lag use the team, so their collectives still match if a rank
    /// leaves out the others after a failure.
    pub may_drain: bool,
}

#[derive(Debug)]
pub struct StageSchedule {
    pub runner: Runner,
    /// The owner runs its stages in the order of item plus lag, which depends on no timing.
    pub lag: u64,
    /// An item starts this stage once the item before has passed the stage at this position.
    pub waits_for: usize,
    /// Why that is a later stage than it would be otherwise.
    pub reason: Option<StageWait>,
    pub intake: Intake,
}

/// How many items a stage takes at once.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Intake {
    Several,
    /// One, since each item changes what the next one uses.
    Carries(Dependence),
    /// One, since its global effects keep the order of the items.
    Global,
    /// One, since it is light, on the main thread, or part of a wait for the item before.
    One,
}

#[derive(Clone, Copy, Debug)]
pub enum StageWait {
    Data(Dependence),
    /// The later stage may stop the pipe, and this one could not be undone.
    MayStop,
}

impl PipeSchedule {
    /// `may_be_caught` says that the pipe is in a flow which some `choice` calls.
    pub(super) fn of(analysis: Analysis, pipe: &Pipe, may_be_caught: bool) -> Self {
        let summaries: Vec<_> =
            pipe.stages.iter().map(|stage| analysis.effects.of(&stage.statements)).collect();
        let stage = |(index, summary): (usize, &EffectSummary)| StageSchedule {
            runner: summary.runner(true),
            lag: 0,
            waits_for: index,
            reason: None,
            intake: Intake::One,
        };
        let mut stages: Vec<_> = summaries.iter().enumerate().map(stage).collect();
        // If the owner starts the items too, the order of its stages depends on no timing.
        if summaries.iter().any(|summary| summary.needs_main_thread) {
            stages[0].runner = Runner::Owner;
        }
        let last_to_raise =
            |flag| pipe.stages.iter().rposition(|stage| stage.may_raise(flag)).unwrap_or(0);
        let controller = last_to_raise(pipe.last);
        let stopper = last_to_raise(pipe.stop_requested);
        stages[0].waits_for = controller.max(pipe.starts_after).min(stages.len() - 1);

        let StageAccesses { all: accesses, carried } = StageAccesses::of(analysis, pipe);
        for stage in controller + 1..stopper {
            // An item that has run ahead of a `stop` is cancelled, so it must have changed nothing.
            let writes = accesses[stage].values().flatten().any(|access| access.writes);
            if writes || summaries[stage].is_global() {
                stages[stage].waits_for = stopper;
                stages[stage].reason = Some(StageWait::MayStop);
            }
        }
        wait_for_conflicts(&mut stages, &carried, &summaries);

        let runs_alone = |summary: &EffectSummary| summary.has_ensemble || summary.sets_up_process;
        let given = if summaries.iter().any(runs_alone) { Some(1) } else { pipe.depth };
        if given != Some(1) {
            set_intakes(&mut stages, &carried, &summaries);
        }
        let heavy = summaries.iter().filter(|summary| summary.is_heavy).count();
        let least_depth = (heavy.max(1) as u64 + 1).min(given.unwrap_or(u64::MAX));
        // Inside a `choice` a pipe runs item by item. Other ranks may call the flow outside one at
        // the same time, and must then make their collectives in the same order.
        if !may_be_caught {
            set_lags(&mut stages, least_depth);
        }
        let sees_lag = (0..stages.len()).find(|&index| {
            stages[index].lag > 0 && sees_lag(&pipe.stages[index], &accesses[index])
        });
        let may_grow = sees_lag.is_none() && stages.iter().any(StageSchedule::takes_several);
        let greatest_lag = stages.iter().map(|stage| stage.lag).max().unwrap_or(0);
        let may_drain = stages
            .iter()
            .zip(&pipe.stages)
            .all(|(stage, block)| stage.lag == greatest_lag || !uses_team(analysis.effects, block));
        Self {
            stages,
            least_depth,
            depth: given.or((!may_grow).then_some(least_depth)),
            sees_lag,
            sized_after: last_to_allocate(analysis.plan, pipe),
            may_drain,
        }
    }
}

impl StageSchedule {
    pub fn takes_several(&self) -> bool {
        self.intake == Intake::Several
    }
}

/// Lets each stage take several items at once if nothing keeps it to one.
fn set_intakes(stages: &mut [StageSchedule], carried: &[Accesses], summaries: &[EffectSummary]) {
    // The last stage that any earlier one waits for.
    let mut awaited = 0;
    for (index, stage) in stages.iter_mut().enumerate() {
        let write = carried[index].values().flatten().find(|access| access.writes);
        stage.intake = match write {
            _ if stage.runner != Runner::Anyone || stage.waits_for > index => Intake::One,
            _ if summaries[index].is_global() => Intake::Global,
            Some(write) => {
                Intake::Carries(write.variable.map_or(Dependence::Memory, Dependence::Needs))
            }
            None if awaited >= index => Intake::One,
            None => Intake::Several,
        };
        awaited = awaited.max(stage.waits_for);
    }
}

/// Whether a stage could show how far the stages before it have run ahead: it uses a puppet or a
/// puppet's memory, or it sends what another group may have to answer.
fn sees_lag(stage: &Block, accesses: &Accesses) -> bool {
    let sends = |statement: &Statement| {
        matches!(statement.kind, StatementKind::Action { action: Action::Send { .. }, .. })
    };
    accesses.contains_key(&Resource::Memory) || stage.any(sends)
}

/// Whether a stage may communicate on the team's own communicator, or on that of its steps.
fn uses_team(effects: &Effects, stage: &Block) -> bool {
    stage.any(|statement| match &statement.kind {
        StatementKind::Action { action: Action::Receive { .. }, .. } => false,
        StatementKind::Call { .. } | StatementKind::Command { .. } | StatementKind::Rust(_) => {
            effects.own(statement).needs_main_thread
        }
        _ => effects.own(statement).is_collective,
    })
}

/// The last stage that gives an item an array of its own.
fn last_to_allocate(plan: &Plan, pipe: &Pipe) -> usize {
    let frame: HashSet<_> = pipe.frame.iter().collect();
    let is_array = |own| frame.contains(&own) && plan.variables[own].ty.element().is_some();
    let allocates = |stage: &Block| stage.any(|statement| statement.replaced().any(is_array));
    pipe.stages.iter().rposition(allocates).unwrap_or(0)
}

/// Lets each stage wait for the last stage of the item before with which it conflicts.
fn wait_for_conflicts(
    stages: &mut [StageSchedule],
    accesses: &[Accesses],
    summaries: &[EffectSummary],
) {
    // Puppets declare what they share and take turns on the main thread, so two stages there never
    // conflict merely by using a puppet's memory.
    let takes_turns =
        |stage: usize, resource| resource == Resource::Memory && summaries[stage].needs_main_thread;
    let uses = |stage: usize| {
        accesses[stage].iter().map(move |(&resource, found)| {
            (resource, found.iter().any(|access| access.writes), takes_turns(stage, resource))
        })
    };
    // With the stages indexed by their uses, a long pipe need not compare every pair.
    let mut users = BTreeMap::<_, Vec<usize>>::new();
    for stage in 0..stages.len() {
        uses(stage).for_each(|key| users.entry(key).or_default().push(stage));
    }
    for (earlier, stage) in stages.iter_mut().enumerate() {
        let conflict = |&later: &usize| {
            let mut found = conflicts(&accesses[later], &accesses[earlier])
                .chain(sections_in_common(&accesses[earlier], &accesses[later]));
            let (_, dependence) = found.find(|&(resource, _)| {
                !(takes_turns(earlier, resource) && takes_turns(later, resource))
            })?;
            Some((later, dependence))
        };
        for (resource, writes, has_turns) in uses(earlier) {
            // A reader can conflict only with writers, and a writer with all users.
            let others = users.range((resource, !writes, false)..=(resource, true, true));
            for (_, others) in others.filter(|((.., also), _)| !(has_turns && *also)) {
                let mut later = others.iter().rev().take_while(|&&later| later > stage.waits_for);
                if let Some((later, dependence)) = later.find_map(conflict) {
                    stage.waits_for = later;
                    stage.reason = Some(StageWait::Data(dependence));
                }
            }
        }
    }
}

/// The arrays of which both stages use sections, and one writes. Sections that are disjoint within
/// one item may still overlap from one item to the next.
fn sections_in_common<'a>(
    a: &'a Accesses,
    b: &'a Accesses,
) -> impl Iterator<Item = (Resource, Dependence)> + 'a {
    a.iter().filter_map(|(resource, ours)| {
        let sections =
            |accesses: &'a [Access]| accesses.iter().filter(|access| access.section().is_some());
        let theirs = b.get(resource)?;
        sections(ours).next().and(sections(theirs).next())?;
        let write = sections(ours).chain(sections(theirs)).find(|access| access.writes)?;
        Some((*resource, Dependence::Needs(write.variable?)))
    })
}

/// A stage of the owner's that follows work on other threads runs one more item behind, so that
/// the owner need not idle during that work. It cannot if an earlier stage waits for it.
fn set_lags(stages: &mut [StageSchedule], depth: u64) {
    let mut lag = 0;
    let mut follows_other_threads = false;
    // The last stage that any so far waits for, and the same up to the owner's previous stage.
    let mut awaited = 0;
    let mut awaited_by_owner = 0;
    for (index, stage) in stages.iter_mut().enumerate() {
        awaited = awaited.max(stage.waits_for);
        if stage.runner == Runner::Owner {
            if follows_other_threads && index > awaited_by_owner {
                lag = (lag + 1).min(depth - 1);
            }
            stage.lag = lag;
            follows_other_threads = false;
            awaited_by_owner = awaited;
        }
        follows_other_threads |= stage.runner == Runner::Anyone;
    }
}
