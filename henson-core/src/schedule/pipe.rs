//! The stages of a pipe: which thread runs each, and how far one item must stay behind another.

use crate::analysis::{
    Access, Accesses, Analysis, Dependence, EffectSummary, Resource, Runner, Sharing, conflicts,
    sharing,
};
use crate::plan::*;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug)]
pub struct PipeSchedule {
    /// The most items in flight.
    pub depth: u64,
    pub stages: Vec<StageSchedule>,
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

        let index = pipe.index.filter(|&index| analysis.definitions.is_assigned_once(index));
        let mut accesses = analysis.outer_accesses(&pipe.stages, pipe.frame.iter().copied(), index);
        for stage in controller + 1..stopper {
            // An item that has run ahead of a `stop` is cancelled, so it must have changed nothing.
            let writes = accesses[stage].values().flatten().any(|access| access.writes);
            if writes || summaries[stage].is_global() {
                stages[stage].waits_for = stopper;
                stages[stage].reason = Some(StageWait::MayStop);
            }
        }
        keep_carried(&mut accesses, index);
        wait_for_conflicts(&mut stages, &accesses, &summaries);

        let runs_alone = |summary: &EffectSummary| summary.has_ensemble || summary.sets_up_process;
        let heavy = summaries.iter().filter(|summary| summary.is_heavy).count();
        let depth = match pipe.depth {
            _ if summaries.iter().any(runs_alone) => 1,
            Some(depth) => depth,
            None => heavy.max(1) as u64 + 1,
        };
        // Inside a `choice` a pipe runs item by item. Other ranks may call the flow outside one at
        // the same time, and must then make their collectives in the same order.
        if !may_be_caught {
            set_lags(&mut stages, depth);
        }
        Self { depth, stages }
    }
}

/// Keeps among each stage's `accesses` only the resources through which items depend on each other.
fn keep_carried(accesses: &mut [Accesses], index: Option<VariableId>) {
    let mut uses = BTreeMap::<Resource, Vec<&Access>>::new();
    for (resource, found) in accesses.iter().flatten() {
        uses.entry(*resource).or_default().extend(found);
    }
    uses.retain(|_, uses| sharing(uses, index) != Sharing::Independent);
    let carried: BTreeSet<_> = uses.into_keys().collect();
    accesses.iter_mut().for_each(|stage| stage.retain(|resource, _| carried.contains(resource)));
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
