//! The values that the body of a `for` or a `fan` takes from outside. If all of them can be sent
//! to another process, the body can be a task.

use crate::analysis::{
    Access, Analysis, Extent, ItemDependences, Obstacle, Resource, Sharing, sharing,
};
use crate::ir::Binary;
use crate::plan::*;
use crate::types::Type;
use std::collections::{BTreeMap, HashSet};

/// An array of which an item uses more sections than this is sent whole.
const MAX_SECTIONS: usize = 16;

#[derive(Debug)]
pub struct Capture {
    pub variable: VariableId,
    /// The items change its elements, so those must be sent back.
    pub is_written: bool,
    pub mode: CaptureMode,
}

#[derive(Debug)]
pub enum CaptureMode {
    Whole,
    /// Only some sections of the array are sent. Each bound is monotone in the loop's index, so
    /// the first and last items of a batch give the bounds for all of it.
    Sliced {
        bounds: Vec<[Expr; 2]>,
        uses_length: bool,
    },
    /// The items only reduce into it, so just their operands are sent back.
    Reduced,
}

/// Why a loop's body cannot be a task.
#[derive(Clone, Copy, Debug)]
pub enum CaptureFailure {
    InOrder(Obstacle),
    /// This statement uses the state of its process.
    ProcessState(StatementId),
    Variable(VariableId, Uncapturable),
}

/// Why a variable cannot be captured.
#[derive(Clone, Copy, Debug)]
pub enum Uncapturable {
    /// Only rustc knows its type.
    InferredType,
    /// Values of its type, such as pointers, mean nothing to another process.
    ProcessLocalType,
    /// It is a pipe's copy of a puppet's value, and the loop is an ensemble.
    Snapshot,
    /// It is a puppet's value that may not exist, and only some items may read it.
    MaybeUnsaved,
    /// Inline Rust expects its `Vec` or `String`, where a task would have a slice.
    UsedByInlineRust,
    /// A `choice` around the loop may have to undo the changes to it.
    MayBeRestored,
    /// It is an array of strings, and the elements that an item writes are not known.
    WrittenStrings,
    /// It is a puppet's array that is declared flat, and the items use its shape.
    UndeclaredShape,
}

/// The captures of `each`. The variables before `first_new` may have to be restored after a
/// failure.
pub fn captures(
    Analysis { plan, effects, .. }: Analysis,
    each: &Each,
    items: &ItemDependences,
    first_new: VariableId,
) -> Result<Vec<Capture>, CaptureFailure> {
    if let Some(obstacle) = items.obstacle {
        return Err(CaptureFailure::InOrder(obstacle));
    }
    let is_ensemble = each.ensemble.is_some();
    if !is_ensemble
        && let Some(statement) = effects.first(&each.body, |summary| summary.uses_process_state)
    {
        return Err(CaptureFailure::ProcessState(statement.id));
    }
    let used_by_rust = used_by_inline_rust(&each.body);
    let capture = |(variable, uses): (VariableId, Vec<&Access>)| {
        let Variable { ty, storage, .. } = &plan.variables[variable];
        let mode = mode(plan, items, variable, &uses);
        let is_written =
            uses.iter().any(|access| access.writes) && !matches!(mode, CaptureMode::Reduced);
        let is_whole_strings =
            matches!(mode, CaptureMode::Whole) && ty.element() == Some(&Type::Str);
        let problem = match storage {
            _ if ty.is_inferred() => Uncapturable::InferredType,
            _ if !ty.travels() => Uncapturable::ProcessLocalType,
            Storage::Snapshot(_) if is_ensemble => Uncapturable::Snapshot,
            _ if storage.is_slot() && uses.iter().all(|access| access.is_conditional) => {
                Uncapturable::MaybeUnsaved
            }
            _ if storage.is_slot()
                && ty.dimensions().is_none()
                && uses_shape(plan, &each.body, variable) =>
            {
                Uncapturable::UndeclaredShape
            }
            Storage::Local if ty.scalar().is_none() && used_by_rust.contains(&variable) => {
                Uncapturable::UsedByInlineRust
            }
            _ if is_written && !is_ensemble && variable < first_new => Uncapturable::MayBeRestored,
            _ if is_written && !is_ensemble && is_whole_strings => Uncapturable::WrittenStrings,
            _ => return Ok(Capture { variable, is_written, mode }),
        };
        Err(CaptureFailure::Variable(variable, problem))
    };
    outer_variables(plan, items, is_ensemble).into_iter().map(capture).collect()
}

/// The variables to capture, each with its accesses. Every rank has the params already, and an
/// ensemble sends shared values along with its puppets.
fn outer_variables<'a>(
    plan: &Plan,
    items: &'a ItemDependences,
    is_ensemble: bool,
) -> BTreeMap<VariableId, Vec<&'a Access>> {
    let mut uses = BTreeMap::<_, Vec<_>>::new();
    let named = items.accesses.iter().filter(|(resource, _)| **resource != Resource::Memory);
    for access in named.flat_map(|(_, accesses)| accesses) {
        if let Some(variable) = access.variable {
            uses.entry(variable).or_default().push(access);
        }
    }
    uses.retain(|&variable, _| match plan.variables[variable].storage {
        Storage::Param(_) => false,
        Storage::Shared(_) => !is_ensemble,
        _ => true,
    });
    uses
}

fn mode(
    plan: &Plan,
    items: &ItemDependences,
    variable: VariableId,
    uses: &[&Access],
) -> CaptureMode {
    if items.reductions.contains(&variable) {
        CaptureMode::Reduced
    } else if plan.variables[variable].ty.element().is_some()
        && let Some(bounds) = monotone_bounds(plan, items, variable, uses)
        && sharing(uses, items.index) == Sharing::Independent
    {
        let uses_length = uses.iter().any(|access| matches!(access.extent, Extent::Length));
        CaptureMode::Sliced { bounds, uses_length }
    } else {
        CaptureMode::Whole
    }
}

/// The bounds of every section that `uses` reach, if each is monotone in the index. A shaped `array`
/// is sent in whole rows, and its bounds count elements in the order of memory.
fn monotone_bounds(
    plan: &Plan,
    items: &ItemDependences,
    array: VariableId,
    uses: &[&Access],
) -> Option<Vec<[Expr; 2]>> {
    let array = plan.read(array);
    let in_elements = |row: Expr| {
        let extents =
            (1..array.ty.dimensions().unwrap_or(1)).map(|axis| array.clone().extent(axis));
        extents.fold(row, |a, b| Expr::apply(Operation::Binary(Binary::Mul), [a, b], Type::I64))
    };
    let mut found = Vec::new();
    for rows in items.first_indices(uses)? {
        let bounds = rows.monotone(items.index?, plan)?.map(in_elements);
        if !found.contains(&bounds) {
            found.push(bounds);
        }
        if found.len() > MAX_SECTIONS {
            return None;
        }
    }
    Some(found)
}

/// Whether `body` asks for the shape of `array`, or passes it where one is declared.
fn uses_shape(plan: &Plan, body: &Block, array: VariableId) -> bool {
    body.any(|statement| {
        let mut found = false;
        statement.walk_exprs(&mut |expr| {
            found |= matches!(&expr.kind, ExprKind::Apply(Operation::Shape | Operation::Reshape, operands)
                if operands[0].variable() == Some(array));
        });
        if let StatementKind::Call { routine, arguments, .. } = &statement.kind {
            let mut pairs = arguments.iter().zip(plan.routines[*routine].passed_parameters());
            found |= pairs.any(|(argument, (parameter, _))| {
                matches!(argument, Argument::InPlace(place) if place.variable == array)
                    && parameter.ty.dimensions().is_some()
            });
        }
        found
    })
}

/// The variables that inline Rust in `body` uses whole.
fn used_by_inline_rust(body: &Block) -> HashSet<VariableId> {
    let mut found = HashSet::new();
    body.walk(&mut |statement| {
        if let StatementKind::Rust(rust) = &statement.kind {
            found.extend(rust.uses.iter().filter_map(|(value, _)| value.variable()));
        }
        statement.walk_exprs(&mut |expr| {
            if let ExprKind::Apply(Operation::Rust { .. }, operands) = &expr.kind {
                found.extend(operands.iter().filter_map(Expr::variable));
            }
        });
    });
    found
}
