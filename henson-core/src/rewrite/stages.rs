//! Cuts the stages of a pipe where work for any thread meets work for the main thread, so that
//! the two can overlap.

use crate::analysis::{Effects, Runner};
use crate::plan::*;
use crate::types::Type;

/// Statements that one thread runs in order.
type Stage = (Runner, Vec<Statement>);

/// The first stage is left whole, because it alone may find that there is no item.
pub fn split(plan: &mut Plan, effects: &Effects, pipe: &mut Pipe) {
    for stage in pipe.stages.split_off(1) {
        let stages = cut(plan, effects, stage.statements, &mut pipe.frame);
        pipe.stages.extend(stages.into_iter().map(|(_, statements)| Block::of(statements)));
    }
}

/// An `if` that holds both kinds of work becomes one `if` in each stage. Its condition is evaluated
/// once, into a new flag in the item's `frame`.
fn cut(
    plan: &mut Plan,
    effects: &Effects,
    statements: Vec<Statement>,
    frame: &mut Vec<VariableId>,
) -> Vec<Stage> {
    let mut stages = Vec::new();
    for statement in statements {
        let runner = effects.of([&statement]).runner(true);
        let suits_any_thread =
            |inner: &Statement| effects.own(inner).runner(true) == Runner::Anyone;
        let is_mixed = runner == Runner::Owner
            && statement.blocks().iter().any(|block| block.any(suits_any_thread));
        let (condition, then, otherwise) = match statement.kind {
            StatementKind::If { condition, then, otherwise } if is_mixed => {
                (condition, then, otherwise)
            }
            _ => {
                append(&mut stages, runner, statement);
                continue;
            }
        };
        let name = plan.show(&condition);
        let flag = plan.variables.push(Variable { name, ty: Type::BOOL, storage: Storage::Flag });
        frame.push(flag);
        let set_flag = Statement::internal(statement.span, StatementKind::set(flag, condition));
        append(&mut stages, Runner::Finder, set_flag);
        for (test, block) in [(Expr::flag(flag), then), (Expr::flag(flag).negated(), otherwise)] {
            for (runner, part) in cut(plan, effects, block.statements, frame) {
                let kind = StatementKind::when(test.clone(), part);
                append(&mut stages, runner, Statement { kind, ..statement });
            }
        }
    }
    stages
}

/// Adds `statement` to the last stage, unless the two need different threads.
fn append(stages: &mut Vec<Stage>, runner: Runner, statement: Statement) {
    match stages.last_mut() {
        Some((last, statements)) if runner == *last || runner == Runner::Finder => {
            statements.push(statement);
        }
        Some((last @ Runner::Finder, statements)) => {
            *last = runner;
            statements.push(statement);
        }
        _ => stages.push((runner, vec![statement])),
    }
}
