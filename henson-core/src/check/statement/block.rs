//! Statements in sequence, `if` and `choice`.

use super::{each, parallel, pipe, while_loop};
use crate::check::body::{BodyBuilder, Ranks};
use crate::check::expr::{ExprChecker, expect_first_rank};
use crate::check::puppet;
use crate::ir::{self, Binary, StatementKind as Written};
use crate::plan::{Block, Expr, ExprKind, Operation, StatementKind, Storage, VariableId};
use crate::types::Type;
use std::collections::HashSet;

/// Emits `statements`. Those that a stop pass or `skip` may leave out go under a guard.
pub fn check_block(body: &mut BodyBuilder, statements: &[ir::Statement]) {
    // The condition of the last guard, if the next statement may join it.
    let mut open_guard = None;
    for statement in statements {
        body.code.span = statement.span;
        let runs_in_stop_pass = runs_in_stop_pass(body, statement);
        let Some(guard) = body.frames.enter_guard(runs_in_stop_pass) else {
            check_statement(body, statement);
            open_guard = None;
            continue;
        };
        let (checked, ()) = body.collect(|body| check_statement(body, statement));
        match body.code.statements.last_mut().map(|last| &mut last.kind) {
            Some(StatementKind::If { then, .. })
                if open_guard.as_ref() == Some(&guard.condition) =>
            {
                then.statements.extend(checked)
            }
            _ => body.code.emit_internal(StatementKind::when(guard.condition.clone(), checked)),
        }
        open_guard = body.frames.leave_guard(&guard).then_some(guard.condition);
    }
}

/// Only puppets run in a stop pass. The statements of a sequence each get their own guard.
fn runs_in_stop_pass(body: &mut BodyBuilder, statement: &ir::Statement) -> bool {
    match &statement.value {
        Written::Revisit(_) | Written::Sequence(_) => true,
        Written::If { condition, .. } => puppet::controller(body, condition).is_some(),
        Written::Call(call) => call
            .callee()
            .is_some_and(|(name, _)| body.declarations.coroutine(&name.value).is_some()),
        _ => false,
    }
}

fn check_statement(body: &mut BodyBuilder, statement: &ir::Statement) {
    match &statement.value {
        Written::Call(call) => _ = ExprChecker::new(body).call_statement(call),
        Written::Revisit(name) => {
            _ = ExprChecker::new(body).resume(&name.value, |body| puppet::revisit(body, name))
        }
        Written::Assign { targets, operator, value } => {
            _ = ExprChecker::new(body).assignment(targets, *operator, value)
        }
        Written::If { condition, then, otherwise } => {
            let (span, outer) = (condition.span, body.frames.innermost().ranks);
            let condition =
                ExprChecker::new(body).expr_as(condition, &Type::BOOL).unwrap_or(Expr::bool(true));
            let either = match outer {
                Ranks::All if reads_rank(&condition) => Ranks::Several(span),
                outer => outer,
            };
            body.frames.innermost().ranks =
                if picks_one_rank(&condition) { Ranks::One } else { either };
            let (then, set_by_then) = branch(body, then);
            body.frames.innermost().ranks = either;
            let (otherwise, set_otherwise) = branch(body, otherwise);
            body.frames.innermost().ranks = outer;
            body.scopes.join(vec![set_by_then, set_otherwise]);
            expect_first_rank(body, &condition, &then, &otherwise);
            body.code.emit(StatementKind::If { condition, then, otherwise });
        }
        Written::While { condition, body: statements } => {
            while_loop::check(body, condition, statements, check_block)
        }
        Written::For { items, is_fan, ranks, options, body: statements } => {
            let head = each::EachHead { items, is_fan: *is_fan, ranks: ranks.as_ref(), options };
            each::check(body, head, statements, check_block)
        }
        Written::Pipe { head, options, body: statements } => {
            pipe::check(body, head, options, statements, check_block)
        }
        Written::Parallel(nodes) => parallel::check(body, nodes, check_block),
        Written::Choice(alternatives) => choice(body, alternatives),
        Written::Sequence(statements) => check_block(body, statements),
        Written::Drop(name) => {
            if let Some(variable) = body.find(name)
                && body.variable(variable).storage == Storage::Local
            {
                body.code.emit_internal(StatementKind::Drop(variable));
            }
        }
        Written::Broken(names) => body.set_unknown(names.iter().map(String::as_str)),
    }
}

fn reads_rank(expr: &Expr) -> bool {
    matches!(expr.kind, ExprKind::Apply(Operation::Rank, _))
        || expr.operands().iter().any(reads_rank)
}

/// Whether `condition` holds only if `rank` has one certain value.
fn picks_one_rank(condition: &Expr) -> bool {
    let is_rank = |expr: &Expr| matches!(expr.kind, ExprKind::Apply(Operation::Rank, _));
    match &condition.kind {
        ExprKind::Apply(Operation::Binary(Binary::And), sides) => sides.iter().any(picks_one_rank),
        ExprKind::Apply(Operation::Binary(Binary::Eq), sides) => {
            sides.iter().any(is_rank) && !sides.iter().all(reads_rank)
        }
        _ => false,
    }
}

fn choice(body: &mut BodyBuilder, alternatives: &[ir::Statement]) {
    body.errors.require(!alternatives.is_empty(), body.code.span, || {
        "a `choice` needs an alternative".into()
    });
    let first_new = body.builder.plan.variables.next_id();
    let (alternatives, set) =
        alternatives.chunks(1).map(|alternative| branch(body, alternative)).unzip();
    body.scopes.join(set);
    body.code.emit(StatementKind::Choice { alternatives, attempts: 1, first_new });
}

/// Checks a block that may not run. It also returns what the block certainly sets, unless it always
/// fails.
fn branch(
    body: &mut BodyBuilder,
    statements: &[ir::Statement],
) -> (Block, Option<HashSet<VariableId>>) {
    let (checked, set, ()) = body.conditional(|body| check_block(body, statements));
    let fails = checked.iter().any(|statement| matches!(statement.kind, StatementKind::Fail(_)));
    (Block::of(checked), (!fails).then_some(set))
}
