//! Cuts the stages of a pipe where work that is free meets work that is bound, to the main thread or
//! to the order of the items, so that the two can overlap.

use crate::analysis::{Analysis, Definitions, Effects, Runner, StageAccesses};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashMap;
use std::mem::take;
use std::ops::RangeInclusive;

/// The kinds of work that a cut separates. Statements together are of the greatest kind of any.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Work {
    /// It is not worth a stage of its own.
    Light,
    Free,
    Bound,
}

/// Statements that one thread runs in order.
type Stage = (Work, Vec<Statement>);

/// The first stage is left whole, because it alone may find that there is no item.
pub fn split_by_thread(plan: &mut Plan, effects: &Effects, pipe: &mut Pipe) {
    let work = |statement: &Statement| match effects.own(statement).runner(true) {
        Runner::Finder => Work::Light,
        Runner::Anyone => Work::Free,
        Runner::Owner => Work::Bound,
    };
    for stage in pipe.stages.split_off(1) {
        let stages = cut(plan, &work, stage.statements, &mut pipe.frame);
        pipe.stages.extend(stages.into_iter().map(|(_, statements)| Block::of(statements)));
    }
}

/// Gives a stage of their own to the calls before and after what a stage carries from item to item,
/// such as `f(x)` in `total += f(x)`. That stage can take several items at once.
pub fn split_around_carried(
    plan: &mut Plan,
    effects: &Effects,
    definitions: &Definitions,
    pipe: &mut Pipe,
) {
    let users = users_of_carried(Analysis { plan, effects, definitions }, pipe);
    let work = |statement: &Statement| {
        let written = statement.writes().into_iter().map(|(place, _)| place.variable);
        let mut used = statement.variables().into_iter().chain(written);
        match effects.own(statement) {
            own if own.is_global() || used.any(|own| users.contains_key(&own)) => Work::Bound,
            own if own.is_heavy => Work::Free,
            _ => Work::Light,
        }
    };
    let whole = take(&mut pipe.stages);
    for (index, stage) in whole.iter().enumerate() {
        let summary = effects.of(&stage.statements);
        // Only one item at a time is between two stages that use the same carried variable.
        let is_between = |earlier: usize| {
            users.values().any(|users| users.contains(&earlier) && users.contains(&(earlier + 1)))
        };
        let mut flags = Vec::new();
        let mut parts = Vec::new();
        if index > pipe.starts_after && summary.runner(true) == Runner::Anyone {
            parts = cut(plan, &work, stage.statements.clone(), &mut flags);
        }
        let first = parts.iter().position(|(work, _)| *work == Work::Bound);
        let last = parts.iter().rposition(|(work, _)| *work == Work::Bound);
        let start = first.filter(|_| !is_between(index - 1)).unwrap_or(0);
        // A failure after a global effect must keep the next item from having that effect.
        let last = last.filter(|_| !summary.is_global() && !is_between(index));
        let end = last.map_or(parts.len(), |last| last + 1);
        if (start, end) == (0, parts.len()) {
            pipe.stages.push(stage.clone());
            continue;
        }
        let after = parts.split_off(end);
        let bound = parts.split_off(start);
        for parts in [parts, bound, after].into_iter().filter(|parts| !parts.is_empty()) {
            pipe.stages.push(Block::of(parts.into_iter().flat_map(|(_, part)| part).collect()));
        }
        pipe.frame.extend(flags);
    }
    pipe.uncut_stages = (pipe.stages.len() > whole.len()).then_some(whole);
}

/// For each variable that the pipe carries from item to item, the first and last stage that use it.
fn users_of_carried(analysis: Analysis, pipe: &Pipe) -> HashMap<VariableId, RangeInclusive<usize>> {
    let mut users = HashMap::<_, RangeInclusive<usize>>::new();
    for (index, stage) in StageAccesses::of(analysis, pipe).carried.iter().enumerate() {
        for variable in stage.values().flatten().filter_map(|access| access.variable) {
            let first = users.get(&variable).map_or(index, |known| *known.start());
            users.insert(variable, first..=index);
        }
    }
    users
}

/// `work` gives the kind of a statement itself, without its blocks. An `if` that holds both free and
/// bound work becomes one `if` in each stage. Its condition is evaluated once, into a new flag in the
/// item's `frame`.
fn cut(
    plan: &mut Plan,
    work: &impl Fn(&Statement) -> Work,
    statements: Vec<Statement>,
    frame: &mut Vec<VariableId>,
) -> Vec<Stage> {
    let mut stages = Vec::new();
    for statement in statements {
        let mut kinds = Vec::new();
        statement.walk(&mut |inner| kinds.push(work(inner)));
        let is_mixed = kinds.contains(&Work::Free) && kinds.contains(&Work::Bound);
        let (condition, then, otherwise) = match statement.kind {
            StatementKind::If { condition, then, otherwise } if is_mixed => {
                (condition, then, otherwise)
            }
            _ => {
                append(&mut stages, kinds.into_iter().fold(Work::Light, Work::max), statement);
                continue;
            }
        };
        let name = plan.show(&condition);
        let flag = plan.variables.push(Variable { name, ty: Type::BOOL, storage: Storage::Flag });
        frame.push(flag);
        let set_flag = Statement::internal(statement.span, StatementKind::set(flag, condition));
        append(&mut stages, work(&set_flag), set_flag);
        for (test, block) in [(Expr::flag(flag), then), (Expr::flag(flag).negated(), otherwise)] {
            for (kind, part) in cut(plan, work, block.statements, frame) {
                let part = StatementKind::when(test.clone(), part);
                append(&mut stages, kind, Statement { kind: part, ..statement });
            }
        }
    }
    stages
}

/// Adds `statement` to the last stage, unless the one is free and the other bound.
fn append(stages: &mut Vec<Stage>, work: Work, statement: Statement) {
    match stages.last_mut() {
        Some((last, statements)) if work == *last || work.min(*last) == Work::Light => {
            *last = work.max(*last);
            statements.push(statement);
        }
        _ => stages.push((work, vec![statement])),
    }
}
