//! Cuts the body of a `for` whose items share parts of arrays into control flow and tasks.
//!
//! One thread runs the control flow ahead of the tasks, so that may use only values which no task
//! writes. The runtime orders the tasks by the indices that they use.

use super::each::LoopSchedule;
use super::overflow::caught_overflow;
use crate::analysis::{Analysis, Extent, ItemDependences, Obstacle, Resource};
use crate::plan::*;
use crate::types::Type;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

/// Each loop of the control flow holds a copy of its body's code, so both are limited.
const MOST_STATEMENTS: usize = 256;
const MOST_LEVELS: usize = 4;

/// A loop that runs by its dependences.
#[derive(Debug)]
pub struct DependentLoop {
    /// The arrays outside it that it writes.
    pub arrays: Vec<VariableId>,
    pub parts: Vec<Part>,
}

/// Consecutive statements of a block, by their positions.
#[derive(Debug)]
pub enum Part {
    /// An assignment of the control flow.
    Control(usize),
    Task(Range<usize>),
    /// An `if` of the control flow, and the parts of its two blocks.
    If(usize, [Vec<Part>; 2]),
    /// A loop of the control flow, and the parts of its body.
    Loop(usize, Vec<Part>),
}

/// Finds the outermost such loops in `block`, all of which `loops` has scheduled.
pub fn find(
    analysis: Analysis,
    block: &Block,
    loops: &HashMap<StatementId, LoopSchedule>,
    found: &mut HashMap<StatementId, DependentLoop>,
) {
    for statement in &block.statements {
        if let StatementKind::Each(each) = &statement.kind
            && let Some(own) = DependentLoop::of(analysis, each, &loops[&statement.id], loops)
        {
            found.insert(statement.id, own);
        } else {
            statement.blocks().into_iter().for_each(|inner| find(analysis, inner, loops, found));
        }
    }
}

impl DependentLoop {
    fn of(
        analysis: Analysis,
        each: &Each,
        schedule: &LoopSchedule,
        loops: &HashMap<StatementId, LoopSchedule>,
    ) -> Option<Self> {
        let Analysis { plan, .. } = analysis;
        let mut size = 0;
        each.body.walk(&mut |_| size += 1);
        // Nothing says that the user's own Rust values may go to another thread.
        let uses_rust = |statement: &Statement| {
            let written = statement.writes().into_iter().map(|(place, _)| place.variable);
            let mut variables = statement.variables().into_iter().chain(written);
            variables.any(|variable| matches!(plan.variables[variable].ty, Type::Rust(_)))
        };
        if each.is_fan
            || !matches!(schedule.obstacle, Some(Obstacle::Carried(_) | Obstacle::Overlap(_)))
            || !schedule.effects.is_heavy
            || size > MOST_STATEMENTS
            || each.body.any(uses_rust)
            || caught_overflow(plan, &each.body, &schedule.reductions).is_some()
        {
            return None;
        }
        let items = ItemDependences::of(analysis, each);
        let mut arrays = Vec::new();
        let mut writes_section = false;
        for (resource, accesses) in &items.accesses {
            for write in accesses.iter().filter(|access| access.writes) {
                match (*resource, &write.extent) {
                    (Resource::Variable(own), _) if items.reductions.contains(&own) => {}
                    (Resource::Variable(own), Extent::Section(_) | Extent::Elements) => {
                        arrays.push(own);
                        writes_section |= write.section().is_some();
                    }
                    _ => return None,
                }
            }
        }
        arrays.dedup();
        items.index.filter(|_| writes_section)?;
        let mut inner = each.body.declares.iter().copied().collect();
        each.body.statements.iter().for_each(|statement| statement.add_declared(&mut inner));
        let mut cutter = Cutter {
            analysis,
            loops,
            arrays: &arrays,
            reductions: &items.reductions,
            inner,
            known: [each.index].into(),
        };
        let parts = cutter.parts(&each.body, 1)?;
        Some(Self { arrays, parts })
    }

    /// Whether the control flow can evaluate `expr` ahead of the tasks, if it has each variable that `is_known`.
    pub fn can_evaluate(
        arrays: &[VariableId],
        expr: &Expr,
        is_known: &dyn Fn(VariableId) -> bool,
    ) -> bool {
        use Operation::{Extent, Len, Rust};
        match (&expr.kind, expr.operands()) {
            (ExprKind::Variable(variable), _) => !arrays.contains(variable) && is_known(*variable),
            // Tasks change only the elements of these arrays.
            (ExprKind::Apply(Len | Extent(_), _), [array])
                if array.variable().is_some_and(|array| arrays.contains(&array)) =>
            {
                true
            }
            // Inline Rust may panic on a value that an earlier task would have refused.
            (ExprKind::Apply(Rust { .. }, _) | ExprKind::Puppet(..), _) => false,
            (_, operands) => operands.iter().all(|own| Self::can_evaluate(arrays, own, is_known)),
        }
    }
}

struct Cutter<'a> {
    analysis: Analysis<'a>,
    loops: &'a HashMap<StatementId, LoopSchedule>,
    arrays: &'a [VariableId],
    reductions: &'a [VariableId],
    /// The variables that are declared in the loop, and those of them that the control flow sets.
    inner: HashSet<VariableId>,
    known: HashSet<VariableId>,
}

impl Cutter<'_> {
    fn can_evaluate(&self, expr: &Expr) -> bool {
        DependentLoop::can_evaluate(self.arrays, expr, &|variable| {
            self.known.contains(&variable)
                || !self.inner.contains(&variable) && !self.reductions.contains(&variable)
        })
    }

    /// The parts of `block`, which lies in so many loops. There are none if a task would hold a
    /// parallel loop, which has the threads to itself only when the items around it run in order.
    fn parts(&mut self, block: &Block, level: usize) -> Option<Vec<Part>> {
        let mut parts = Vec::new();
        let mut next = 0;
        while next < block.statements.len() {
            let statement = &block.statements[next];
            let end = self.end_of_task(block, next);
            let is_control = statement.exprs().into_iter().all(|expr| self.can_evaluate(expr));
            let is_alone = is_control && self.written(statement).is_empty();
            parts.push(match &statement.kind {
                StatementKind::Set { place: Place { variable, .. }, value }
                    if is_control
                        && value.ty.scalar().is_some()
                        && self.analysis.plan.variables[*variable].ty.scalar().is_some()
                        && self.analysis.plan.variables[*variable].storage == Storage::Local
                        && block.declares.contains(variable)
                        && self.analysis.definitions.is_assigned_once(*variable) =>
                {
                    self.known.insert(*variable);
                    Part::Control(next)
                }
                StatementKind::If { then, otherwise, .. } if is_alone => {
                    Part::If(next, [self.parts(then, level)?, self.parts(otherwise, level)?])
                }
                StatementKind::Each(each)
                    if is_alone
                        && level < MOST_LEVELS
                        && each.claimed.is_empty()
                        && self.loops[&statement.id].needs.is_empty()
                        && self.analysis.definitions.is_loop_index(each.index) =>
                {
                    self.known.insert(each.index);
                    Part::Loop(next, self.parts(&each.body, level + 1)?)
                }
                _ if self.holds_parallel_loop(&block.statements[next..end]) => return None,
                _ => Part::Task(next..end),
            });
            next = if let Some(Part::Task(_)) = parts.last() { end } else { next + 1 };
        }
        Some(parts)
    }

    /// The loop's own variables that `statement` writes, and does not declare.
    fn written(&self, statement: &Statement) -> Vec<VariableId> {
        let mut declared = HashSet::new();
        statement.add_declared(&mut declared);
        let mut written = Vec::new();
        statement.walk(&mut |inner| written.extend(inner.writes().iter().map(|it| it.0.variable)));
        written.retain(|variable| self.inner.contains(variable) && !declared.contains(variable));
        written
    }

    /// Where a task that begins at `start` ends: after the last use of each variable that it sets.
    fn end_of_task(&self, block: &Block, start: usize) -> usize {
        let (mut next, mut end) = (start, start + 1);
        while next < end {
            let written = self.written(&block.statements[next]);
            let uses = |statement: &Statement| {
                let mut used = self.written(statement);
                statement.walk(&mut |inner| used.extend(inner.variables()));
                used.iter().any(|variable| written.contains(variable))
            };
            end += block.statements[end..].iter().rposition(uses).map_or(0, |last| last + 1);
            next += 1;
        }
        end
    }

    fn holds_parallel_loop(&self, statements: &[Statement]) -> bool {
        let mut found = false;
        for statement in statements {
            statement.walk(&mut |inner| {
                found |= matches!(inner.kind, StatementKind::Pipe(_))
                    || self.loops.get(&inner.id).is_some_and(|own| own.obstacle.is_none());
            });
        }
        found
    }
}
