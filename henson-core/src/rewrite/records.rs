//! Begins the file of a `record` before the loop that adds its rows.
//!
//! A file that cannot be written then fails before any item starts, and a loop that adds no row leaves
//! no rows of an earlier run.

use crate::builtins::Builtin;
use crate::plan::*;
use std::collections::HashSet;

pub fn begin_files(plan: &Plan, block: &mut Block) {
    for mut statement in std::mem::take(&mut block.statements) {
        use StatementKind::*;
        if matches!(statement.kind, While(_) | Each(_) | Pipe(_)) && !reads_input(plan, &statement)
        {
            block.statements.extend(beginnings(plan, &statement));
        } else if !matches!(statement.kind, Parallel { .. } | Pipe(_)) {
            statement.blocks_mut().into_iter().for_each(|inner| begin_files(plan, inner));
        }
        block.statements.push(statement);
    }
}

/// Whether it reads a file that `record` would refuse to replace, which must then come first.
fn reads_input(plan: &Plan, statement: &Statement) -> bool {
    let reads = |inner: &Statement| match &inner.kind {
        StatementKind::Action { action, .. } => {
            matches!(action, Action::Table(_) | Action::Call(Builtin::Lines | Builtin::Read))
                .then_some(())
        }
        _ => None,
    };
    statement.blocks().into_iter().any(|block| plan.find_reachable(block, reads).is_some())
}

/// A `record` with no values for each in `statement` whose path does not change there.
fn beginnings(plan: &Plan, statement: &Statement) -> Vec<Statement> {
    let mut varying = HashSet::new();
    statement.add_declared(&mut varying);
    statement.walk(&mut |inner| varying.extend(inner.writes().iter().map(|(own, _)| own.variable)));
    let is_fixed = |path: &Expr| {
        let mut is_fixed = true;
        path.walk(&mut |part| {
            is_fixed &= match part.kind {
                ExprKind::Variable(variable) => {
                    !varying.contains(&variable) && !plan.variables[variable].storage.is_slot()
                }
                _ => part.is_literal() || matches!(part.kind, ExprKind::Format(_)),
            }
        });
        is_fixed
    };
    let mut found = Vec::new();
    statement.walk(&mut |inner| {
        if let StatementKind::Action { action: action @ Action::Record(_), operands, .. } =
            &inner.kind
            && is_fixed(&operands[0])
        {
            let operands = operands[..1].to_vec();
            let kind = StatementKind::Action { action: action.clone(), operands, result: None };
            found.push(Statement::internal(inner.span, kind));
        }
    });
    found
}
