//! What statements read and write.

use super::bounds::Bounds;
use super::prover::{Origin, Prover};
use super::scheduler::Scheduler;
use crate::diagnostic::Span;
use crate::plan::timing::Reason;
use crate::plan::{traits, *};
use crate::types::{Effect, Scalar, Type};
use std::collections::{BTreeMap, HashSet};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Resource {
    Variable(VariableId),
    Slot(SlotId),
    /// All that puppets and pointers reach.
    Memory,
    /// One of the plan's states.
    State(StateId),
}

#[derive(Clone, Debug)]
pub enum Extent {
    Length,
    Section(Bounds),
    /// Every element, but not the length.
    Elements,
    Whole,
}

#[derive(Clone, Debug)]
pub struct Access {
    pub variable: Option<VariableId>,
    pub writes: bool,
    pub extent: Extent,
    pub is_reduction: bool,
    /// It is in a block that may not run.
    pub is_conditional: bool,
    pub span: Span,
}

pub type Accesses = BTreeMap<Resource, Vec<Access>>;

impl Access {
    fn conflicts(&self, other: &Access) -> bool {
        (self.writes || other.writes)
            && match (&self.extent, &other.extent) {
                (Extent::Length, extent) | (extent, Extent::Length) => {
                    matches!(extent, Extent::Whole)
                }
                (Extent::Section(a), Extent::Section(b)) => !a.is_before(b) && !b.is_before(a),
                _ => true,
            }
    }
}

/// Why `later` must follow `earlier`, for each resource that says so.
pub fn conflicts<'a>(
    earlier: &'a Accesses,
    later: &'a Accesses,
) -> impl Iterator<Item = (Resource, Reason)> + 'a {
    /// Past this many pairs, any write counts as a conflict.
    const MOST_PAIRS: usize = 4096;
    let fewer = if earlier.len() < later.len() { earlier } else { later };
    fewer.keys().filter_map(|resource| {
        let (earlier, later) = (earlier.get(resource)?, later.get(resource)?);
        let (first, second) = if earlier.len() * later.len() > MOST_PAIRS {
            let written = |accesses: &'a [Access]| accesses.iter().find(|access| access.writes);
            written(earlier)
                .map(|first| (first, &later[0]))
                .or_else(|| Some((&earlier[0], written(later)?)))?
        } else {
            earlier.iter().find_map(|first| {
                Some((first, later.iter().find(|second| first.conflicts(second))?))
            })?
        };
        Some((
            *resource,
            match second.variable.or(first.variable) {
                _ if let Resource::State(part) = *resource => Reason::State(part),
                Some(variable) if first.writes && second.variable.is_some() => {
                    Reason::Needs(variable)
                }
                Some(variable) => Reason::Overwrites(variable),
                None => Reason::Memory,
            },
        ))
    })
}

/// The places that a statement itself reads, each with whether only its length is.
pub fn reads(statement: &Statement) -> Vec<(Place, bool)> {
    fn visit(expr: &Expr, found: &mut Vec<(Place, bool)>) {
        match (expr.place(), &expr.kind) {
            (Some(place), _) => {
                found.push((place, false));
                expr.operands().iter().skip(1).for_each(|index| visit(index, found));
            }
            (_, ExprKind::Apply(Operation::Len, operands))
                if let Some(array) = operands[0].variable() =>
            {
                found.push((Place::whole(array), true))
            }
            _ => expr.operands().iter().for_each(|operand| visit(operand, found)),
        }
    }
    let mut found = Vec::new();
    statement.exprs().into_iter().for_each(|expr| visit(expr, &mut found));
    found
}

impl Scheduler<'_> {
    /// A prover for `statements`. As a loop's body, all that they set varies; as part of a block,
    /// what is set just once has one value wherever it is used.
    pub(super) fn prover<'s>(
        &self,
        statements: impl Iterator<Item = &'s Statement>,
        is_loop: bool,
    ) -> Prover<'_> {
        let (mut varying, mut shared, mut is_pinned) = (HashSet::new(), Vec::new(), false);
        for statement in statements {
            statement.add_declared(&mut varying);
            statement.walk(&mut |inner| {
                varying.extend(inner.replaced().filter(|variable| {
                    let is_shared = matches!(
                        self.plan.variables[*variable].storage,
                        Storage::Shared(_) | Storage::Snapshot(_)
                    );
                    is_loop || is_shared || matches!(self.history.get(variable), Some(Origin::Many))
                }));
                is_pinned |= traits::own(self.plan, inner).is_pinned;
                let used = inner.variables().into_iter();
                shared.extend(used.filter(|variable| {
                    matches!(self.plan.variables[*variable].storage, Storage::Shared(_))
                }));
            });
        }
        varying.extend(shared.into_iter().filter(|_| is_pinned));
        Prover { history: &self.history, varying }
    }

    pub(super) fn accesses<'s>(
        &self,
        statements: impl IntoIterator<Item = &'s Statement>,
        prover: &Prover,
    ) -> Accesses {
        let mut found = Accesses::new();
        statements
            .into_iter()
            .for_each(|statement| self.gather(statement, false, prover, &mut found));
        found
    }

    fn gather(
        &self,
        statement: &Statement,
        is_conditional: bool,
        prover: &Prover,
        found: &mut Accesses,
    ) {
        let reduced = statement.reduction().map(|(variable, _)| variable);
        let mut add = |resource, variable: Option<VariableId>, writes, extent| {
            let is_reduction = variable.is_some() && variable == reduced;
            found.entry(resource).or_default().push(Access {
                variable,
                writes,
                extent,
                is_reduction,
                is_conditional,
                span: statement.span,
            });
        };
        let uses = if let StatementKind::Uses { shared, writes } = statement.kind {
            Some((Place::whole(shared), writes, false))
        } else {
            None
        };
        let read = reads(statement).into_iter().map(|(place, is_length)| (place, false, is_length));
        let written =
            statement.writes().into_iter().map(|(place, in_place)| (place, true, in_place));
        let moves = statement
            .exprs()
            .into_iter()
            .filter(|value| matches!(value.kind, ExprKind::Apply(Operation::Move, _)));
        let moved =
            moves.flat_map(Expr::variables).map(|variable| (Place::whole(variable), true, false));
        for (Place { variable, subscript: part }, writes, is_partial) in
            read.chain(written).chain(uses).chain(moved)
        {
            let Variable { ty, storage, .. } = &self.plan.variables[variable];
            let extent = match &part {
                Subscript::Whole if is_partial && !writes => Extent::Length,
                Subscript::Whole
                    if ty.element().is_some() && (is_partial || *storage == Storage::Passed) =>
                {
                    Extent::Elements
                }
                Subscript::Whole => Extent::Whole,
                // A shared array is opened for writing as a whole.
                _ if writes && matches!(storage, Storage::Shared(_) | Storage::Snapshot(_)) => {
                    Extent::Whole
                }
                part => Extent::Section(prover.section(part)),
            };
            if let Storage::Shared(slot) = storage {
                add(Resource::Slot(*slot), Some(variable), writes, extent);
                // Two names may be the same array of a puppet's.
                add(Resource::Memory, Some(variable), writes && is_partial, Extent::Whole);
            } else {
                add(Resource::Variable(variable), Some(variable), writes, extent);
            }
        }
        if let Some(writes) = self.memory_use(statement) {
            add(Resource::Memory, None, writes, Extent::Whole);
        }
        for (part, changes) in traits::states(self.plan, statement) {
            add(Resource::State(part), None, changes, Extent::Whole);
        }
        let may_not_run = is_conditional
            || !matches!(
                statement.kind,
                StatementKind::Sequence(_)
                    | StatementKind::Parallel { .. }
                    | StatementKind::Choice { attempts: 2.., .. }
            );
        for inner in statement.blocks().into_iter().flat_map(|block| &block.statements) {
            self.gather(inner, may_not_run, prover, found);
        }
    }

    /// Whether a statement itself writes, or only reads, what puppets and pointers reach.
    fn memory_use(&self, statement: &Statement) -> Option<bool> {
        let is_pointer = |ty: &Type| ty.element().unwrap_or(ty).scalar() == Some(Scalar::Ptr);
        match &statement.kind {
            StatementKind::Call { routine, .. } => {
                let routine = &self.plan.routines[*routine];
                let resumes = routine.traits.is_pinned;
                let follows = routine.parameters.iter().any(|parameter| is_pointer(&parameter.ty));
                (resumes || follows).then_some(routine.traits.effect != Effect::Pure)
            }
            StatementKind::RunPure { reads, .. } => {
                reads.iter().any(|(_, value)| is_pointer(&value.ty)).then_some(false)
            }
            StatementKind::Resume(_) | StatementKind::Snapshot { .. } => Some(true),
            StatementKind::Action { action, .. }
                if !matches!(
                    action,
                    Action::Allreduce(_)
                        | Action::Gather
                        | Action::Broadcast
                        | Action::Call(_)
                        | Action::Send { .. }
                ) =>
            {
                Some(true)
            }
            _ => None,
        }
        .or_else(|| {
            let mut asks = false;
            statement.exprs().into_iter().for_each(|expr| {
                expr.walk(&mut |expr| asks |= matches!(expr.kind, ExprKind::Puppet(..)))
            });
            asks.then_some(false)
        })
    }
}
