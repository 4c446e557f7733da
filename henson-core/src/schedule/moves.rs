//! Lets the last use of a value take it, so that nothing is copied for nothing.

use crate::ir::{Passing, Usage};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

/// Marks the moves in `body`, which is `given` some variables, and after which only `outputs` are used.
pub fn mark(plan: &Plan, body: &mut Block, given: &[VariableId], outputs: &[VariableId]) {
    let own = body.declares.iter().chain(given).copied().collect();
    block(plan, body, &own, &mut outputs.iter().copied().collect());
}

/// `own` is the variables that one run of the enclosing loop's body has to itself.
fn block(
    plan: &Plan,
    statements: &mut Block,
    own: &HashSet<VariableId>,
    used_later: &mut HashSet<VariableId>,
) {
    for statement in statements.statements.iter_mut().rev() {
        let inner: Option<HashSet<_>> = match &statement.kind {
            StatementKind::While(While { body, .. }) => {
                Some(body.declares.iter().copied().collect())
            }
            StatementKind::Each(each) => Some(each.body.declares.iter().copied().collect()),
            StatementKind::Pipe(pipe) => Some(pipe.frame.iter().copied().collect()),
            StatementKind::Choice { attempts: 2.., .. } => Some(HashSet::new()),
            _ => None,
        };
        for nested in statement.blocks_mut().into_iter().rev() {
            block(plan, nested, inner.as_ref().unwrap_or(own), used_later);
        }
        let mut used = statement.variables();
        used.extend(statement.changed());
        // A statement that gives the variable a new value needs the old one no more, wherever it came from.
        let replaced: Vec<_> = statement.replaced().collect();
        for value in taken(plan, statement) {
            let is_last = |variable: &VariableId| {
                let is_dead = replaced.contains(variable) && matches!(value.ty, Type::Rust(_))
                    || own.contains(variable) && !used_later.contains(variable);
                is_dead
                    && plan.variables[*variable].storage == Storage::Local
                    && used.iter().filter(|other| *other == variable).count() == 1
            };
            if value.ty.scalar().is_none() && value.variable().filter(is_last).is_some() {
                *value = Expr::apply(Operation::Move, [value.clone()], value.ty.clone());
            }
        }
        used_later.extend(used);
    }
}

/// The values that `statement` needs to own.
fn taken<'a>(plan: &Plan, statement: &'a mut Statement) -> Vec<&'a mut Expr> {
    match &mut statement.kind {
        StatementKind::Set { place: Place { subscript: Subscript::Whole, .. }, value } => {
            vec![value]
        }
        StatementKind::Call { routine, arguments, .. } => {
            let routine = &plan.routines[*routine];
            let passed = (0..routine.parameters.len())
                .filter(|&index| routine.parameters[index].is_passed());
            let by_value = arguments
                .iter_mut()
                .zip(passed)
                .filter(|(_, index)| routine.passing(*index) == Passing::Value);
            by_value
                .filter_map(
                    |(argument, _)| {
                        if let Argument::In(value) = argument { Some(value) } else { None }
                    },
                )
                .collect()
        }
        StatementKind::Rust(rust) => rust
            .uses
            .iter_mut()
            .filter(|(_, usage)| *usage == Usage::Takes)
            .map(|(value, _)| value)
            .collect(),
        _ => Vec::new(),
    }
}
