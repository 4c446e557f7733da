//! Makes the ranks of a group or an item wait for each other before they read a file, since another
//! rank may still be writing it.
//!
//! A barrier needs every rank, so it is put only where all are certain to come: outside conditions,
//! and outside loops whose passes may differ between ranks.

use crate::analysis::Effects;
use crate::builtins::Builtin;
use crate::plan::*;

/// Adds barriers to the ensembles in `block`, and to the block itself if it `is_of_all_ranks`.
/// Returns whether a rank may still be writing at its end.
pub fn add(plan: &Plan, effects: &Effects, block: &mut Block, is_of_all_ranks: bool) -> bool {
    let mut may_be_writing = false;
    for mut statement in std::mem::take(&mut block.statements) {
        let reads = is_of_all_ranks && reaches(plan, &statement, reads_file);
        let action = Action::Allreduce(ReduceOp::Max);
        let barrier = StatementKind::Action { action, operands: vec![Expr::int(0)], result: None };
        let barrier = Statement::internal(statement.span, barrier);
        if reads && std::mem::take(&mut may_be_writing) {
            block.statements.push(barrier.clone());
        }
        may_be_writing |= is_of_all_ranks
            && reaches(plan, &statement, |inner| may_write_alone(plan, effects, inner));
        let is_inner_of_all_ranks = match &statement.kind {
            StatementKind::Each(each) if let Some(ensemble) = &each.ensemble => {
                !ensemble.has_one_rank()
            }
            StatementKind::Each(each) => {
                let breaks = |inner: &Statement| {
                    inner.replaced().any(|own| plan.variables[own].is_break_flag())
                };
                is_of_all_ranks
                    && !each.is_fan
                    && !each.body.any(breaks)
                    && each.range.iter().all(|end| is_uniform(plan, end))
            }
            kind => is_of_all_ranks && matches!(kind, StatementKind::Sequence(_)),
        };
        // The next pass of a `for` may read what this one has written.
        let reads_again =
            reads && matches!(&statement.kind, StatementKind::Each(each) if !each.is_fan);
        for inner in statement.blocks_mut() {
            if add(plan, effects, inner, is_inner_of_all_ranks) && reads_again {
                inner.statements.push(barrier.clone());
            }
        }
        block.statements.push(statement);
    }
    may_be_writing
}

/// Whether `test` holds for `statement`, or for one within it or within a flow that it calls.
fn reaches(plan: &Plan, statement: &Statement, test: impl Fn(&Statement) -> bool) -> bool {
    let flow = match statement.kind {
        StatementKind::Call { routine, .. } => plan.routines[routine].body(),
        _ => None,
    };
    let is_in = |block| plan.find_reachable(block, |inner| test(inner).then_some(())).is_some();
    test(statement) || statement.blocks().into_iter().chain(flow).any(is_in)
}

fn reads_file(statement: &Statement) -> bool {
    use Builtin::{Glob, Number, Read};
    matches!(
        statement.kind,
        StatementKind::Action { action: Action::Table(_) | Action::Call(Glob | Number | Read), .. }
    )
}

/// Whether one rank may still be in `statement` when another has left it. That is not so of an `executable`.
fn may_write_alone(plan: &Plan, effects: &Effects, statement: &Statement) -> bool {
    match &statement.kind {
        StatementKind::Resume(resume) => {
            matches!(plan.puppets[resume.puppet].body, PuppetBody::Program { .. })
        }
        StatementKind::Action { action, .. } => matches!(action, Action::Record(_)),
        StatementKind::Call { routine, .. } if plan.routines[*routine].is_flow() => false,
        _ => statement.ensemble().is_none() && effects.own(statement).is_global(),
    }
}

/// Whether all ranks have the same value.
fn is_uniform(plan: &Plan, value: &Expr) -> bool {
    match &value.kind {
        ExprKind::Variable(variable) => {
            matches!(plan.variables[*variable].storage, Storage::Param(_))
        }
        ExprKind::Apply(Operation::Binary(_) | Operation::Convert | Operation::Len, operands) => {
            operands.iter().all(|operand| is_uniform(plan, operand))
        }
        _ => value.is_literal(),
    }
}
