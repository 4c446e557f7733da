//! The stages of a pipe: who runs each, and what keeps one item behind another.

use super::access::{Access, Accesses, Extent, Resource, conflicts};
use super::prover::Origin;
use super::scheduler::Scheduler;
use super::sharing::{Sharing, sharing};
use crate::plan::timing::{EffectSummary, Reason, Runner, StageTiming};
use crate::plan::{traits, *};
use crate::types::{Effect, Type};
use std::collections::{BTreeMap, BTreeSet};

impl Scheduler<'_> {
    pub(super) fn pipe(&mut self, pipe: &mut Pipe) {
        for stage in pipe.stages.split_off(1) {
            let runs = self.split(stage.statements, &mut pipe.frame);
            pipe.stages.extend(runs.into_iter().map(|(_, statements)| Block::of(statements)));
        }
        let all: Vec<_> =
            pipe.stages.iter().map(|stage| traits::of(self.plan, &stage.statements)).collect();
        for (index, stage) in pipe.stages.iter_mut().enumerate() {
            stage.timing = StageTiming {
                runner: all[index].runner(true),
                waits_for: index,
                ..StageTiming::default()
            };
        }
        // Then the items in flight at each of the owner's stages depend on no timing.
        if all.iter().any(|traits| traits.is_pinned) {
            pipe.stages[0].timing.runner = Runner::Owner;
        }
        let writing =
            |flag: Option<VariableId>| pipe.stages.iter().rposition(|stage| stage.may_raise(flag));
        let (controller, stopper) =
            (writing(pipe.last).unwrap_or(0), writing(pipe.recalls).unwrap_or(0));
        pipe.stages[0].timing.waits_for = controller.max(pipe.starts_after).min(all.len() - 1);

        let index =
            pipe.index.filter(|index| matches!(self.history.get(index), Some(Origin::Defined(_))));
        let mut accesses =
            self.outer_accesses(&pipe.stages.iter().collect::<Vec<_>>(), &pipe.frame, index);
        for index in controller + 1..stopper {
            // An item that ran ahead of a `stop` is recalled, so it must have left no trace.
            let writes = accesses[index].values().flatten().any(|access| access.writes);
            if writes || all[index].effect == Effect::Global {
                let timing = &mut pipe.stages[index].timing;
                (timing.waits_for, timing.reason) = (stopper, Some(Reason::Guard));
            }
        }
        keep_carried(&mut accesses, index);
        wait_for_clashes(&mut pipe.stages, &accesses, &all);
        if all.iter().any(|traits| traits.has_ensemble || traits.sets_up) {
            pipe.depth = Some(1);
        }
        let depth = *pipe
            .depth
            .get_or_insert(all.iter().filter(|traits| traits.is_heavy).count().max(1) as u64 + 1);
        set_lags(&mut pipe.stages, depth);
    }

    /// Cuts a stage where work for any thread meets work for the main one, so that the two can overlap.
    fn split(
        &mut self,
        statements: Vec<Statement>,
        frame: &mut Vec<VariableId>,
    ) -> Vec<(Runner, Vec<Statement>)> {
        let mut runs: Vec<(Runner, Vec<Statement>)> = Vec::new();
        let mut push = |runner, statement| match runs.last_mut() {
            Some((last, run))
                if *last == runner || *last == Runner::Finder || runner == Runner::Finder =>
            {
                *last = if runner == Runner::Finder { *last } else { runner };
                run.push(statement);
            }
            _ => runs.push((runner, vec![statement])),
        };
        for statement in statements {
            let runner = traits::of(self.plan, [&statement]).runner(true);
            let mut is_mixed = false;
            statement.walk(&mut |inner| {
                is_mixed |= runner == Runner::Owner
                    && traits::own(self.plan, inner).runner(true) == Runner::Anyone
            });
            let (condition, then, otherwise) = match statement.kind {
                StatementKind::If { condition, then, otherwise } if is_mixed => {
                    (condition, then, otherwise)
                }
                _ => {
                    push(runner, statement);
                    continue;
                }
            };

            let name = self.plan.show(&condition);
            let flag =
                self.plan.variables.push(Variable { name, ty: Type::BOOL, storage: Storage::Flag });
            frame.push(flag);
            push(
                Runner::Finder,
                Statement::internal(statement.span, StatementKind::set(flag, condition)),
            );
            for (test, block) in [(Expr::flag(flag), then), (Expr::flag(flag).negated(), otherwise)]
            {
                for (runner, run) in self.split(block.statements, frame) {
                    push(
                        runner,
                        Statement {
                            kind: StatementKind::when(test.clone(), run),
                            hold: Default::default(),
                            ..statement
                        },
                    );
                }
            }
        }
        runs
    }
}

/// Leaves among each stage's `accesses` only what one item may pass to another.
fn keep_carried(accesses: &mut [Accesses], index: Option<VariableId>) {
    let mut uses = BTreeMap::<Resource, Vec<&Access>>::new();
    for (resource, found) in accesses.iter().flatten() {
        uses.entry(*resource).or_default().extend(found);
    }
    uses.retain(|_, uses| !matches!(sharing(uses, index), Sharing::Apart));
    let carried: BTreeSet<_> = uses.into_keys().collect();
    accesses.iter_mut().for_each(|stage| stage.retain(|resource, _| carried.contains(resource)));
}

/// Lets each stage wait for the last one of the item before that it clashes with.
fn wait_for_clashes(stages: &mut [Block], accesses: &[Accesses], traits: &[EffectSummary]) {
    // Puppets declare what they share, and take turns on the main thread.
    let takes_turns =
        |stage: usize, resource| resource == Resource::Memory && traits[stage].is_pinned;
    let manners = |stage: usize| {
        accesses[stage].iter().map(move |(&resource, found)| {
            (resource, found.iter().any(|access| access.writes), takes_turns(stage, resource))
        })
    };
    let mut users = BTreeMap::<_, Vec<usize>>::new();
    for stage in 0..stages.len() {
        manners(stage).for_each(|manner| users.entry(manner).or_default().push(stage));
    }
    for (earlier, Block { timing, .. }) in stages.iter_mut().enumerate() {
        let clash = |&later: &usize| {
            let mut found = conflicts(&accesses[later], &accesses[earlier])
                .chain(sections_in_common(&accesses[earlier], &accesses[later]));
            let (_, reason) = found.find(|&(resource, _)| {
                !(takes_turns(earlier, resource) && takes_turns(later, resource))
            })?;
            Some((later, reason))
        };
        for (resource, writes, has_turns) in manners(earlier) {
            let others = users.range((resource, !writes, false)..=(resource, true, true));
            for (_, others) in others.filter(|((.., also), _)| !(has_turns && *also)) {
                let mut later = others.iter().rev().take_while(|&&later| later > timing.waits_for);
                if let Some((later, reason)) = later.find_map(clash) {
                    (timing.waits_for, timing.reason) = (later, Some(reason));
                }
            }
        }
    }
}

/// Sections that are apart within one item may still overlap from one item to the next.
fn sections_in_common<'a>(
    a: &'a Accesses,
    b: &'a Accesses,
) -> impl Iterator<Item = (Resource, Reason)> + 'a {
    a.iter().filter_map(|(resource, ours)| {
        let contents = |accesses: &'a [Access]| {
            accesses.iter().filter(|access| matches!(access.extent, Extent::Section(_)))
        };
        let theirs = b.get(resource)?;
        contents(ours).next().and(contents(theirs).next())?;
        let write = contents(ours).chain(contents(theirs)).find(|access| access.writes)?;
        Some((*resource, Reason::Needs(write.variable?)))
    })
}

/// Lets each of the owner's stages fall one more item behind when it follows work for other
/// threads, unless an earlier stage of the owner's waits for it.
fn set_lags(stages: &mut [Block], depth: u64) {
    let (mut lag, mut follows_work, mut held_to, mut reach) = (0, false, 0, 0);
    for (index, Block { timing, .. }) in stages.iter_mut().enumerate() {
        reach = reach.max(timing.waits_for);
        if timing.runner == Runner::Owner {
            lag = (lag + u64::from(follows_work && index > held_to)).min(depth - 1);
            (timing.lag, follows_work, held_to) = (lag, false, reach);
        }
        follows_work |= timing.runner == Runner::Anyone;
    }
}
