//! What statements read and write, and which of those accesses conflict.

use super::bounds::Section;
use super::effects::Effects;
use super::prover::{Definitions, Prover};
use crate::diagnostic::Span;
use crate::plan::*;
use crate::types::{Effect, Scalar, Type};
use std::collections::{BTreeMap, HashSet};

/// Something that statements may share.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Resource {
    Variable(VariableId),
    Slot(SlotId),
    /// All the memory that puppets and pointers reach, whose parts cannot be told apart.
    Memory,
    State(StateId),
}

/// How much of a value an access uses.
#[derive(Clone, Debug)]
pub enum Extent {
    Length,
    Section(Section),
    /// Every element, but not the length.
    Elements,
    Whole,
}

#[derive(Clone, Debug)]
pub struct Access {
    /// The variable through which the resource is reached, if there is one.
    pub variable: Option<VariableId>,
    pub writes: bool,
    pub extent: Extent,
    /// For a section of a shaped array in a loop's body: one that holds those of all items.
    pub in_any_item: Option<Section>,
    pub place: Option<PlaceUse>,
    pub is_reduction: bool,
    /// It is in a block that may not run.
    pub is_conditional: bool,
    pub span: Span,
}

/// Identifies one of the places that a statement uses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PlaceUse {
    pub statement: StatementId,
    position: usize,
}

impl PlaceUse {
    /// The expression for this place in a shaped array, given the statement that has this id.
    pub fn expr(self, plan: &Plan, statement: &Statement) -> Expr {
        let (Place { variable, subscript }, ..) =
            places(statement).nth(self.position).expect("the position is from this statement");
        let array = plan.read(variable);
        let Some(ranges) = subscript.ranges() else { return array };
        let operands = [&array].into_iter().chain(subscript.indices()).cloned();
        Expr::apply(Operation::Pick(ranges), Vec::from_iter(operands), Type::Unknown)
    }
}

pub type Accesses = BTreeMap<Resource, Vec<Access>>;

/// Why a statement must follow an earlier one that uses the same resource.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Dependence {
    /// It uses a variable that the earlier one writes.
    Needs(VariableId),
    /// It writes a variable that the earlier one uses.
    Overwrites(VariableId),
    /// Both use memory that a puppet or a pointer reaches.
    Memory,
    State(StateId),
}

impl Access {
    pub fn section(&self) -> Option<&Section> {
        if let Extent::Section(section) = &self.extent { Some(section) } else { None }
    }

    pub fn is_length(&self) -> bool {
        matches!(self.extent, Extent::Length)
    }

    fn conflicts(&self, other: &Access) -> bool {
        (self.writes || other.writes)
            && match (&self.extent, &other.extent) {
                (Extent::Length, extent) | (extent, Extent::Length) => {
                    matches!(extent, Extent::Whole)
                }
                (Extent::Section(a), Extent::Section(b)) => !a.is_apart_from(b),
                _ => true,
            }
    }
}

/// Each resource through which `later` depends on `earlier`.
pub fn conflicts<'a>(
    earlier: &'a Accesses,
    later: &'a Accesses,
) -> impl Iterator<Item = (Resource, Dependence)> + 'a {
    /// With more pairs of accesses than this, any write counts as a conflict.
    const MOST_PAIRS: usize = 4096;
    let fewer = if earlier.len() < later.len() { earlier } else { later };
    fewer.keys().filter_map(|&resource| {
        let earlier = earlier.get(&resource)?;
        let later = later.get(&resource)?;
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
        let dependence = match second.variable.or(first.variable) {
            _ if let Resource::State(state) = resource => Dependence::State(state),
            Some(variable) if first.writes && second.variable.is_some() => {
                Dependence::Needs(variable)
            }
            Some(variable) => Dependence::Overwrites(variable),
            None => Dependence::Memory,
        };
        Some((resource, dependence))
    })
}

/// The places that a statement itself reads, each with whether it reads only the length or
/// the shape.
pub fn reads(statement: &Statement) -> Vec<(Place, bool)> {
    fn visit(expr: &Expr, found: &mut Vec<(Place, bool)>) {
        use Operation::{ExpectShape, Extent, Len, Shape};
        match (expr.place(), &expr.kind) {
            (Some(place), _) => {
                found.push((place, false));
                expr.operands().iter().skip(1).for_each(|index| visit(index, found));
            }
            (_, ExprKind::Apply(Len | Shape | Extent(_) | ExpectShape(_), operands))
                if let Some(array) = operands[0].variable() =>
            {
                found.push((Place::whole(array), true));
                operands[1..].iter().for_each(|extent| visit(extent, found));
            }
            _ => expr.operands().iter().for_each(|operand| visit(operand, found)),
        }
    }
    let mut found = Vec::new();
    statement.exprs().into_iter().for_each(|expr| visit(expr, &mut found));
    found
}

/// The places that a statement itself uses, each with whether it writes, and whether the use is
/// partial. A partial read takes only the length, and a partial write changes only elements.
fn places(statement: &Statement) -> impl Iterator<Item = (Place, bool, bool)> {
    let read = reads(statement).into_iter().map(|(place, is_length)| (place, false, is_length));
    let written = statement.writes().into_iter().map(|(place, in_place)| (place, true, in_place));
    let used_by_puppet = match statement.kind {
        StatementKind::Uses { shared, writes } => Some((Place::whole(shared), writes, false)),
        _ => None,
    };
    let moved = statement.moved().map(|variable| (Place::whole(variable), true, false));
    read.chain(written).chain(used_by_puppet).chain(moved)
}

/// The prover for one run of some statements and, in a loop, the one for all items together.
type Provers<'a> = (&'a Prover<'a>, Option<&'a Prover<'a>>);

/// What is known about the statements of one group or flow.
#[derive(Clone, Copy)]
pub struct Analysis<'a> {
    pub plan: &'a Plan,
    pub effects: &'a Effects,
    pub definitions: &'a Definitions,
}

impl Analysis<'_> {
    /// The accesses of each of `statements`, which follow one another in a block.
    pub fn statement_accesses(&self, statements: &[Statement]) -> Vec<Accesses> {
        // A variable that is assigned just once has that one value wherever the block uses it.
        let prover = self.prover(statements, |variable| {
            self.plan.variables[variable].storage.is_slot()
                || self.definitions.is_reassigned(variable)
        });
        statements.iter().map(|statement| self.accesses([statement], (&prover, None))).collect()
    }

    /// For each of the `blocks` of a loop's body, its accesses to what lies outside the loop.
    /// `locals` belong to one item, and sections are expressed in terms of the item's `index`.
    pub fn outer_accesses(
        &self,
        blocks: &[Block],
        locals: impl IntoIterator<Item = VariableId>,
        index: Option<VariableId>,
    ) -> Vec<Accesses> {
        let statements = || blocks.iter().flat_map(|block| &block.statements);
        let mut inner: HashSet<_> = locals.into_iter().collect();
        statements().for_each(|statement| statement.add_declared(&mut inner));
        let mut prover = self.prover(statements(), |_| true);
        let of_all_items = index.map(|index| {
            let varying = prover.varying.iter().copied().chain([index]).collect();
            Prover { varying, expands_settled: true, ..prover }
        });
        prover.varying.retain(|variable| Some(*variable) != index);
        let outer = |block: &Block| {
            let mut accesses = self.accesses(&block.statements, (&prover, of_all_items.as_ref()));
            accesses.retain(|resource, _| match resource {
                Resource::Variable(variable) => !inner.contains(variable),
                _ => true,
            });
            accesses
        };
        blocks.iter().map(outer).collect()
    }

    /// A prover for `statements`. `varies` says whether a variable that they assign may have
    /// different values at two accesses that will be compared.
    fn prover<'s>(
        &self,
        statements: impl IntoIterator<Item = &'s Statement>,
        varies: impl Fn(VariableId) -> bool,
    ) -> Prover<'_> {
        let is_shared = |variable: &VariableId| {
            matches!(self.plan.variables[*variable].storage, Storage::Shared(_))
        };
        let mut varying = HashSet::new();
        let mut shared = Vec::new();
        let mut may_resume_puppet = false;
        for statement in statements {
            statement.add_declared(&mut varying);
            statement.walk(&mut |inner| {
                varying.extend(inner.replaced().filter(|&variable| varies(variable)));
                may_resume_puppet |= self.effects.own(inner).needs_main_thread;
                shared.extend(inner.variables().into_iter().filter(is_shared));
            });
        }
        if may_resume_puppet {
            varying.extend(shared);
        }
        Prover { plan: self.plan, definitions: self.definitions, varying, expands_settled: false }
    }

    fn accesses<'s>(
        &self,
        statements: impl IntoIterator<Item = &'s Statement>,
        provers: Provers,
    ) -> Accesses {
        let mut found = Accesses::new();
        for statement in statements {
            self.gather(statement, false, provers, &mut found);
        }
        found
    }

    fn gather(
        &self,
        statement: &Statement,
        is_conditional: bool,
        provers @ (prover, of_all_items): Provers,
        found: &mut Accesses,
    ) {
        let reduced = statement.reduction().map(|(variable, _)| variable);
        let mut add = |resource, access| found.entry(resource).or_default().push(access);
        let whole = |variable: Option<VariableId>, writes| Access {
            variable,
            writes,
            extent: Extent::Whole,
            in_any_item: None,
            place: None,
            is_reduction: variable.is_some() && variable == reduced,
            is_conditional,
            span: statement.span,
        };
        for (position, (Place { variable, subscript }, writes, is_partial)) in
            places(statement).enumerate()
        {
            let Variable { ty, storage, .. } = &self.plan.variables[variable];
            let keeps_length = is_partial || *storage == Storage::Passed;
            let extent = match &subscript {
                Subscript::Whole if is_partial && !writes => Extent::Length,
                Subscript::Whole if ty.element().is_some() && keeps_length => Extent::Elements,
                Subscript::Whole => Extent::Whole,
                // An array in a slot is opened for writing as a whole.
                _ if writes && storage.is_slot() => Extent::Whole,
                subscript => Extent::Section(prover.section(subscript)),
            };
            let is_shaped =
                matches!((&extent, &subscript), (Extent::Section(_), Subscript::Axes(_)));
            let access = Access {
                extent,
                in_any_item: of_all_items.filter(|_| is_shaped).map(|all| all.section(&subscript)),
                place: Some(PlaceUse { statement: statement.id, position }),
                ..whole(Some(variable), writes)
            };
            if let Storage::Shared(slot) = storage {
                add(Resource::Slot(*slot), access);
                // A puppet may have saved one array under two names.
                add(Resource::Memory, whole(Some(variable), writes && is_partial));
            } else {
                add(Resource::Variable(variable), access);
            }
        }
        if let Some(writes) = self.memory_use(statement) {
            add(Resource::Memory, whole(None, writes));
        }
        for (state, changes) in self.effects.states_used_by(statement) {
            add(Resource::State(state), whole(None, changes));
        }
        let always_runs_its_blocks = matches!(
            statement.kind,
            StatementKind::Sequence(_)
                | StatementKind::Parallel { .. }
                | StatementKind::Choice { attempts: 2.., .. }
        );
        for inner in statement.blocks().into_iter().flat_map(|block| &block.statements) {
            self.gather(inner, is_conditional || !always_runs_its_blocks, provers, found);
        }
    }

    /// `Some` if a statement itself uses [`Resource::Memory`], with whether it may write that.
    fn memory_use(&self, statement: &Statement) -> Option<bool> {
        let is_pointer = |ty: &Type| ty.element().unwrap_or(ty).scalar() == Some(Scalar::Ptr);
        let direct = match &statement.kind {
            StatementKind::Call { routine, .. } => {
                let summary = self.effects.routines[*routine];
                let parameters = &self.plan.routines[*routine].parameters;
                let takes_pointer = parameters.iter().any(|parameter| is_pointer(&parameter.ty));
                (summary.needs_main_thread || takes_pointer)
                    .then_some(summary.effect != Effect::Pure)
            }
            StatementKind::RunPure { reads, .. } => {
                reads.iter().any(|(_, value)| is_pointer(&value.ty)).then_some(false)
            }
            StatementKind::Resume(_) | StatementKind::Snapshot { .. } => Some(true),
            StatementKind::Action { action, .. } => match action {
                Action::Allreduce(_)
                | Action::Gather
                | Action::Broadcast
                | Action::Field(_)
                | Action::Call(_)
                | Action::Table(_)
                | Action::Record(_)
                | Action::Send { .. } => None,
                _ => Some(true),
            },
            _ => None,
        };
        let mut queries_puppet = false;
        statement.walk_exprs(&mut |expr| {
            queries_puppet |= matches!(expr.kind, ExprKind::Puppet(..));
        });
        direct.or(queries_puppet.then_some(false))
    }
}
