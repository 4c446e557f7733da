//! Finds the reductions whose overflow a `choice` inside their loop would catch. Items that run in
//! parallel reduce only after they have ended, which is too late for that `choice`.

use crate::ir::Binary;
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

/// One of `reductions` that may overflow in an alternative of a `choice`, other than its last.
pub fn caught_overflow(plan: &Plan, body: &Block, reductions: &[VariableId]) -> Option<VariableId> {
    let mut caught = HashSet::new();
    let mut check = |statement: &Statement| {
        let reduction = statement.reduction().filter(|_| may_overflow(statement.exprs()[0]));
        caught.extend(reduction.map(|(variable, _)| variable));
    };
    body.walk(&mut |statement| {
        if let StatementKind::Choice { alternatives, .. } = &statement.kind {
            alternatives.iter().rev().skip(1).for_each(|alternative| alternative.walk(&mut check));
        }
    });
    reductions.iter().copied().find(|&each| caught.contains(&each) && !is_counter(plan, each))
}

/// Joining shaped arrays counts too, since it also fails or not by what was reduced before.
fn may_overflow(value: &Expr) -> bool {
    use {
        Binary::*,
        Operation::{Max, Min},
    };
    let is_bounded = matches!(
        value.kind,
        ExprKind::Apply(Min | Max | Operation::Binary(BitAnd | BitOr | BitXor), _)
    );
    value.ty.is_integer() && !is_bounded || value.ty.dimensions().is_some()
}

/// Whether `variable` is an `i64` that is only set to constants below 2^62, and stepped by 1. It
/// would take a century of steps to overflow.
fn is_counter(plan: &Plan, variable: VariableId) -> bool {
    let is_below = |expr: &Expr, limit: i128| matches!(expr.kind, ExprKind::Int { value, .. } if value.abs() < limit);
    let counts = |statement: &Statement| match (&statement.kind, statement.reduction()) {
        (StatementKind::Set { value, .. }, Some((_, operand))) => {
            matches!(value.kind, ExprKind::Apply(Operation::Binary(Binary::Add | Binary::Sub), _))
                && is_below(operand, 2)
        }
        (StatementKind::Set { value, .. }, None) => is_below(value, 1 << 62),
        _ => false,
    };
    let writes_otherwise = |statement: &Statement| {
        statement.writes().iter().any(|(place, _)| place.variable == variable) && !counts(statement)
    };
    let is_parameter = plan.routines.iter().any(|routine| match &routine.implementation {
        Implementation::Flow { passed, .. } => passed.iter().any(|(own, _)| *own == variable),
        _ => false,
    });
    plan.variables[variable].ty == Type::I64
        && !is_parameter
        && !plan.bodies().any(|body| body.any(writes_otherwise))
}
