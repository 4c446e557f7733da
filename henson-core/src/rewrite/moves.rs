//! Lets the last use of a string, an array or a Rust value move it, which saves a copy.

use crate::ir::{Passing, Usage};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

/// Marks the moves in `body`. It owns `inputs` from the start, and `outputs` are used after it.
pub fn mark(plan: &Plan, body: &mut Block, inputs: &[VariableId], outputs: &[VariableId]) {
    let movable = body.declares.iter().chain(inputs).copied().collect();
    mark_block(plan, body, &movable, &mut outputs.iter().copied().collect());
}

/// Goes backwards through `block`, and adds the variables that it uses to `live`. Inside a loop
/// only the variables of one pass are `movable`, since the next pass may read the others again.
fn mark_block(
    plan: &Plan,
    block: &mut Block,
    movable: &HashSet<VariableId>,
    live: &mut HashSet<VariableId>,
) {
    for statement in block.statements.iter_mut().rev() {
        let per_pass = match &statement.kind {
            StatementKind::While(While { body, .. }) => Some(&body.declares[..]),
            StatementKind::Each(each) => Some(&each.body.declares[..]),
            StatementKind::Pipe(pipe) => Some(&pipe.frame[..]),
            StatementKind::Choice { attempts: 2.., .. } => Some(&[][..]),
            _ => None,
        };
        let per_pass: Option<HashSet<_>> = per_pass.map(|own| own.iter().copied().collect());
        for inner in statement.blocks_mut().into_iter().rev() {
            mark_block(plan, inner, per_pass.as_ref().unwrap_or(movable), live);
        }
        let mut used = statement.variables();
        used.extend(statement.changed());
        let replaced: Vec<_> = statement.replaced().collect();
        for value in taken_by_value(plan, statement) {
            let Some(variable) = value.variable() else { continue };
            // The old Rust value of a variable that this statement replaces is dead even in a loop.
            let is_dead = replaced.contains(&variable) && matches!(value.ty, Type::Rust(_))
                || movable.contains(&variable) && !live.contains(&variable);
            if is_dead
                && value.ty.scalar().is_none()
                && plan.variables[variable].storage == Storage::Local
                && used.iter().filter(|&&other| other == variable).count() == 1
            {
                *value = Expr::apply(Operation::Move, [value.clone()], value.ty.clone());
            }
        }
        live.extend(used);
    }
}

/// The expressions whose values `statement` needs to own.
fn taken_by_value<'a>(plan: &Plan, statement: &'a mut Statement) -> Vec<&'a mut Expr> {
    match &mut statement.kind {
        StatementKind::Set { place: Place { subscript: Subscript::Whole, .. }, value } => {
            vec![value]
        }
        StatementKind::Call { routine, arguments, .. } => {
            let pairs = arguments.iter_mut().zip(plan.routines[*routine].passed_parameters());
            let by_value = pairs.filter_map(|pair| match pair {
                (Argument::In(value), (_, Passing::Value)) => Some(value),
                _ => None,
            });
            by_value.collect()
        }
        StatementKind::Rust(rust) => {
            let taken = rust.uses.iter_mut().filter(|(_, usage)| *usage == Usage::Takes);
            taken.map(|(value, _)| value).collect()
        }
        _ => Vec::new(),
    }
}
