//! `while`, and the conditions that it has in common with `pipe while`.

use crate::builtins::Builtin;
use crate::check::body::{BodyBuilder, CheckBlock, Frame};
use crate::check::declarations::Callable;
use crate::check::expr::ExprChecker;
use crate::check::puppet;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, Binary};
use crate::plan::{Block, Expr, LoopControl, StatementKind, While};
use crate::types::Type;

pub fn check(
    body: &mut BodyBuilder,
    written: &ir::Expr,
    statements: &[ir::Statement],
    check_block: CheckBlock,
) {
    let counts_passes = body.is_outermost();
    let control = puppet::controller(body, written)
        .map(|puppet| (puppet, body.new_flag("stopping", body.frames.level())));
    if let Some((_, flag)) = control {
        body.code.statements.push(body.code.clear_flag(flag));
    }
    let (mut pass, frame, (mut test, mut condition)) =
        body.loop_pass(Frame { control, ..Frame::default() }, |body| {
            let head = match control {
                Some((_, flag)) => (Vec::new(), Expr::flag(flag).negated()),
                None => body.collect(|body| plain_condition(body, written)),
            };
            check_block(body, statements);
            head
        });
    let control = loop_control(body, &frame, written.span);
    if let Some(guard) = body.frames.outer_guard() {
        test = vec![body.code.internal(StatementKind::when(guard.clone(), test))];
        condition = guard.test(Binary::And, condition);
    }
    if let Some(flag) = frame.exit {
        condition = Expr::flag(flag).negated().test(Binary::And, condition);
    }
    pass.statements = body.code.with_revisits(frame.revisits, pass.statements);
    body.code.emit(StatementKind::While(While {
        test: Block::of(test),
        condition,
        body: pass,
        control,
        counts_passes,
    }));
}

/// A loop's condition that is not a controlling puppet.
pub fn plain_condition(body: &mut BodyBuilder, condition: &ir::Expr) -> Expr {
    let checked = match &condition.value {
        ir::ExprKind::Call(name, arguments)
            if name.value == Builtin::Receive.name()
                && body.declarations.callable(&name.value).is_none() =>
        {
            ExprChecker::new(body).receive(arguments, condition.span)
        }
        ir::ExprKind::Name(name)
            if body.find(name).is_none()
                && let Some(Callable::Puppet(_)) = body.declarations.callable(name) =>
        {
            let message = format!("`{name}` is pure, so it never yields and cannot control a loop");
            body.errors.error(condition.span, message)
        }
        _ => ExprChecker::new(body).expr_as(condition, &Type::BOOL),
    };
    checked.unwrap_or(Expr::bool(true))
}

/// The puppets of the loop that `frame` was for, if one of them controls it.
pub fn loop_control(body: &mut BodyBuilder, frame: &Frame, span: Span) -> Option<LoopControl> {
    let (declared, _) = frame.control?;
    if !frame.is_controller_called {
        let name = &body.declarations.puppet(declared).name.value;
        let error = Diagnostic::new(
            span,
            format!("`{name}` controls this loop, but the loop never calls it"),
        );
        return body.errors.report(error.help(format!("add the statement `{name}` to the loop")));
    }
    let controller = puppet::instance(body, declared)?;
    let others = frame.puppets.iter().copied().filter(|other| *other != controller).collect();
    Some(LoopControl { controller, others })
}
