//! Whether the items of a `for` or a `fan` depend on each other.
//!
//! A dependence only makes a `for` run in order. A `fan` promises independent items, so there a
//! certain dependence is an error, and a possible one is checked at run time.

use super::access::{Access, Accesses, Analysis, PlaceUse, Resource};
use super::bounds::{Bounds, Section, are_disjoint_along};
use super::effects::{EffectSummary, Effects};
use super::sharing::{Sharing, contents, overlapping_pair, sharing};
use super::violation::Violation;
use crate::plan::*;

/// Why the items of a loop run in order.
#[derive(Clone, Copy, Debug)]
pub enum Obstacle {
    /// This statement has a global effect.
    Global(StatementId),
    /// This statement must run on the main thread.
    MainThread(StatementId),
    /// This statement may change this part of the process's state.
    State(StatementId, StateId),
    /// A step may write through a pointer.
    PointerWrite,
    /// An item may use the value that another writes to this variable.
    Carried(VariableId),
    /// What an item writes at the first place in a shaped array, another may use at the second.
    Overlap([PlaceUse; 2]),
    /// Which elements of this array an item uses is known only once its steps have run.
    LateIndices(VariableId),
    /// A `choice` must catch an overflow of this reduction, and the items cannot be undone.
    CaughtOverflow(VariableId),
    /// The loop is part of a fan's inspector.
    InInspector,
}

pub struct ItemDependences {
    /// The loop's index, unless the body assigns to it, so that it no longer identifies the item.
    pub index: Option<VariableId>,
    /// The body's accesses to what lies outside the loop.
    pub accesses: Accesses,
    pub obstacle: Option<Obstacle>,
    pub reductions: Vec<VariableId>,
    /// The arrays of which a fan's items could not be proved to use disjoint elements.
    pub unproven: Vec<VariableId>,
    pub violations: Vec<Violation>,
}

impl ItemDependences {
    pub fn of(analysis: Analysis, each: &Each) -> Self {
        let index = Some(each.index).filter(|&index| analysis.definitions.is_loop_index(index));
        let claims = each.claimed.iter().map(|claimed| claimed.claims);
        let locals = each.body.declares.iter().copied().chain(claims);
        let body = std::slice::from_ref(&each.body);
        let accesses = analysis.outer_accesses(body, locals, index).remove(0);
        let mut found = Self {
            index,
            accesses: Accesses::new(),
            obstacle: effect_obstacle(analysis.effects, each),
            reductions: Vec::new(),
            unproven: Vec::new(),
            violations: Vec::new(),
        };
        for (&resource, accesses) in &accesses {
            // Each item of an ensemble has puppets and shared names of its own.
            if each.ensemble.is_none() || matches!(resource, Resource::Variable(_)) {
                found.classify(analysis.plan, each, resource, &Vec::from_iter(accesses));
            }
        }
        for &(variable, declared) in &each.commutative {
            if !found.reductions.contains(&variable) {
                found.violations.push(Violation::NotAReduction { variable, declared });
            }
        }
        Self { accesses, ..found }
    }

    /// The bounds in the first dimension of each of `accesses`, if no item writes within another's.
    pub fn first_indices<'a>(&self, accesses: &[&'a Access]) -> Option<Vec<&'a Bounds>> {
        let sections: Vec<_> = contents(accesses).map(Access::section).collect::<Option<_>>()?;
        let is_read_only = accesses.iter().all(|access| !access.writes);
        (is_read_only || are_disjoint_along(0, &sections, self.index?))
            .then(|| sections.iter().map(|section| &section.axes[0]).collect())
    }

    /// Records what the body's `accesses` to one `resource` mean for the loop.
    fn classify(&mut self, plan: &Plan, each: &Each, resource: Resource, accesses: &[&Access]) {
        // A fan vouches for the writes that go through no variable.
        let counts = |access: &&&Access| access.variable.is_some() || !each.is_fan;
        let Some(write) = accesses.iter().filter(counts).find(|access| access.writes) else {
            return;
        };
        let Some(variable) = write.variable else {
            self.obstacle.get_or_insert(Obstacle::PointerWrite);
            return;
        };
        let storage = plan.variables[variable].storage;
        let is_checked = each.is_fan && matches!(storage, Storage::Local | Storage::Passed);
        match sharing(accesses, self.index) {
            Sharing::Independent => {}
            Sharing::Reduction
                if resource == Resource::Variable(variable) && storage == Storage::Local =>
            {
                self.reductions.push(variable);
            }
            Sharing::Unproven if is_checked => match certain_overlap(accesses, each.index) {
                Some(violation) => self.violations.push(violation),
                None => self.unproven.push(variable),
            },
            _ if is_checked => self.violations.push(shared_write(accesses, variable)),
            Sharing::Unproven
                if plan.variables[variable].ty.dimensions().is_some()
                    && let Some([write, other]) = overlapping_pair(accesses, each.index)
                    && let Some(places) = write.place.zip(other.place) =>
            {
                self.obstacle.get_or_insert(Obstacle::Overlap(places.into()));
            }
            _ => _ = self.obstacle.get_or_insert(Obstacle::Carried(variable)),
        }
    }
}

/// The statement whose effect keeps the items in order, if there is one.
fn effect_obstacle(effects: &Effects, each: &Each) -> Option<Obstacle> {
    if each.ensemble.is_some() {
        return None;
    }
    if !each.is_fan
        && let Some(global) = effects.first(&each.body, EffectSummary::is_global)
    {
        return Some(Obstacle::Global(global.id));
    }
    let changes_state = |statement: &Statement| {
        let (state, _) = effects.states_used_by(statement).find(|(_, changes)| *changes)?;
        Some(Obstacle::State(statement.id, state))
    };
    each.body.find_map(changes_state).or_else(|| {
        let statement = effects.first(&each.body, |summary| summary.needs_main_thread)?;
        Some(Obstacle::MainThread(statement.id))
    })
}

/// The error for a fan whose items replace `variable`.
fn shared_write(accesses: &[&Access], variable: VariableId) -> Violation {
    let plain = accesses.iter().filter(|access| !access.is_reduction);
    let plain = plain.max_by_key(|access| access.writes).unwrap_or(&accesses[0]);
    match accesses.iter().find(|access| access.is_reduction) {
        Some(reduction) if !plain.writes => {
            Violation::ReadsReduction { variable, read: plain.span, reduction: reduction.span }
        }
        _ => Violation::SharedWrite { variable, write: plain.span },
    }
}

/// The error for a fan in which neighbouring items are certain to use the same element.
fn certain_overlap(accesses: &[&Access], index: VariableId) -> Option<Violation> {
    /// Every pair is compared, so the later accesses are left to the check at run time.
    const MOST_ACCESSES: usize = 64;
    let certain = accesses.iter().filter(|access| !access.is_conditional && !access.is_length());
    let certain = certain.take(MOST_ACCESSES);
    let writes = certain.clone().filter(|access| access.writes);
    let mut pairs = writes.flat_map(|write| certain.clone().map(move |other| (write, other)));
    let (write, other) = pairs.find(|(write, other)| match (write.section(), other.section()) {
        (Some(Section { axes: ours, .. }), Some(Section { axes: theirs, .. })) => {
            [1, -1].into_iter().any(|step| {
                let mut axes = ours.iter().zip(theirs);
                axes.all(|(a, b)| {
                    a.is_exact && b.is_exact && overlap(a, b, index, step) == Some(true)
                })
            })
        }
        _ => true,
    })?;
    Some(Violation::Overlap {
        array: write.variable?,
        write: write.span,
        other: other.span,
        other_writes: other.writes,
    })
}

/// Whether section `a` of one item overlaps section `b` of the item `step` further on, if that
/// depends on no variable.
fn overlap(a: &Bounds, b: &Bounds, index: VariableId, step: i64) -> Option<bool> {
    let start = b.low[0].shifted(index, step)?;
    let end = b.high[0].shifted(index, step)?;
    if start == a.low[0] && end == a.high[0] {
        return Some(start != end);
    }
    Some(a.high[0].minus(&start)?.value()? > 0 && end.minus(&a.low[0])?.value()? > 0)
}
