//! The effect of statements and its kin, inherited through blocks and calls.

use super::Plan;
use super::action::Action;
use super::ids::StateId;
use super::puppet::{PuppetBody, TimerAction};
use super::statement::{Block, Statement, StatementKind};
use super::timing::{EffectSummary, Runner};
use crate::types::Effect;

impl EffectSummary {
    pub(crate) fn with(self, other: EffectSummary) -> EffectSummary {
        EffectSummary {
            effect: self.effect.max(other.effect),
            is_pinned: self.is_pinned || other.is_pinned,
            is_collective: self.is_collective || other.is_collective,
            is_heavy: self.is_heavy || other.is_heavy,
            is_guard: self.is_guard || other.is_guard,
            is_recursive: self.is_recursive || other.is_recursive,
            is_resident: self.is_resident || other.is_resident,
            is_tied: self.is_tied || other.is_tied,
            has_ensemble: self.has_ensemble || other.has_ensemble,
            sets_up: self.sets_up || other.sets_up,
        }
    }

    /// Who runs it, if global steps are `relaxed` and may overlap, or not.
    pub(crate) fn runner(self, relaxed: bool) -> Runner {
        match self {
            _ if self.is_pinned || (self.effect == Effect::Global && !relaxed) => Runner::Owner,
            EffectSummary { is_heavy: true, .. } => Runner::Anyone,
            _ => Runner::Finder,
        }
    }
}

/// The traits of a statement itself, without its blocks.
pub fn own(plan: &Plan, statement: &Statement) -> EffectSummary {
    let heavy = EffectSummary { is_heavy: true, ..EffectSummary::default() };
    let pinned = EffectSummary {
        effect: Effect::Global,
        is_pinned: true,
        is_tied: true,
        ..EffectSummary::default()
    };
    match &statement.kind {
        StatementKind::Call { routine, .. } | StatementKind::Command { routine, .. } => {
            plan.routines[*routine].traits
        }
        StatementKind::Resume(resume) => {
            let is_collective = match plan.puppets[resume.puppet].body {
                PuppetBody::Program { .. } => false,
                PuppetBody::Timer { action, .. } => {
                    matches!(action, TimerAction::Compare { root: true, .. })
                }
                _ => true,
            };
            EffectSummary { is_collective, ..pinned.with(heavy) }
        }
        StatementKind::Action { action, .. } => match action {
            Action::Call(_) => EffectSummary { effect: Effect::Global, ..heavy },
            Action::Allreduce(_)
            | Action::Gather
            | Action::Broadcast
            | Action::Send { .. }
            | Action::Receive { .. } => EffectSummary { is_collective: true, ..pinned.with(heavy) },
            _ => pinned,
        },
        StatementKind::Snapshot { .. } | StatementKind::Uses { .. } => pinned,
        StatementKind::Rust(rust) if rust.uses_mpi => pinned.with(heavy),
        StatementKind::Rust(rust) if rust.is_global => {
            EffectSummary { effect: Effect::Global, is_resident: true, is_tied: true, ..heavy }
        }
        StatementKind::Each(each) if each.ensemble.is_some() => {
            EffectSummary { is_collective: true, has_ensemble: true, ..pinned.with(heavy) }
        }
        StatementKind::RunPure { .. } => EffectSummary { is_tied: true, ..heavy },
        StatementKind::While(_) | StatementKind::Each(_) | StatementKind::Pipe(_) => heavy,
        StatementKind::Fail(_) => EffectSummary { is_guard: true, ..EffectSummary::default() },
        _ => EffectSummary::default(),
    }
}

/// The states that a statement itself uses, each with whether it may change that.
pub fn states<'a>(
    plan: &'a Plan,
    statement: &Statement,
) -> impl Iterator<Item = (StateId, bool)> + use<'a> {
    let called = match statement.kind {
        StatementKind::Call { routine, .. } => Some(&plan.routines[routine].states),
        _ => None,
    };
    called.into_iter().flatten().map(|(&part, &changes)| (part, changes))
}

pub fn of<'a>(plan: &Plan, statements: impl IntoIterator<Item = &'a Statement>) -> EffectSummary {
    let mut traits = EffectSummary::default();
    statements
        .into_iter()
        .for_each(|statement| statement.walk(&mut |inner| traits = traits.with(own(plan, inner))));
    traits
}

/// The first statement in `block` whose own traits pass `test`.
pub fn first<'a>(
    plan: &Plan,
    block: &'a Block,
    test: impl Fn(EffectSummary) -> bool,
) -> Option<&'a Statement> {
    let mut found = None;
    block.walk(&mut |statement| {
        found =
            found.or((!statement.is_internal && test(own(plan, statement))).then_some(statement))
    });
    found
}
