//! `pipe`, which has a first stage that starts each item, and then one stage for each statement.

use super::items::{self, LoopItems};
use super::while_loop::{loop_control, plain_condition};
use crate::check::body::{BodyBuilder, CheckBlock, Frame, PipeState};
use crate::check::puppet;
use crate::ir::{self, Binary, PipeHead};
use crate::plan::{
    Action, Block, Expr, ExprKind, Operation, Pipe, SnapshotOp, Statement, StatementKind,
    VariableId,
};
use crate::types::Type;

/// What the first stage decides about the pipe.
struct FirstStage {
    title: String,
    index: Option<VariableId>,
    /// The stage of the item before that a new item waits for.
    starts_after: usize,
}

pub fn check(
    body: &mut BodyBuilder,
    head: &PipeHead,
    options: &ir::LoopOptions,
    statements: &[ir::Statement],
    check_block: CheckBlock,
) {
    let is_outermost = body.is_outermost();
    let (items, controller) = match head {
        PipeHead::Items(written) => {
            let items = match &written.pattern {
                ir::Pattern::Columns(columns) => {
                    LoopItems::of_table(body, columns, &written.over, false)
                }
                ir::Pattern::Variable(_) => LoopItems::check(body, &written.over),
            };
            (items.map(|items| evaluate_range(body, items)), None)
        }
        PipeHead::While(condition) => (None, puppet::controller(body, condition)),
    };
    let frame = Frame { pipe: Some(PipeState::default()), ..Frame::default() };
    let (pass, frame, (ended, source, mut stages)) = body.loop_pass(frame, |body| {
        let level = body.frames.level();
        let ended = body.new_flag("ended", level);
        body.frames.at(level).control =
            controller.map(|puppet| (puppet, body.new_flag("stopping", level)));
        let (first, source) = body.collect(|body| match head {
            PipeHead::Items(written) => next_item(body, &written.pattern, items, ended),
            PipeHead::While(condition) => next_pass(body, condition, ended, statements.len()),
        });
        let mut stages = vec![Block::of(first)];
        for statement in statements.chunks(1) {
            stages.push(Block::of(body.collect(|body| check_block(body, statement)).0));
        }
        (ended, source, stages)
    });
    let control = match head {
        PipeHead::While(condition) => loop_control(body, &frame, condition.span),
        PipeHead::Items(_) => None,
    };
    let last = frame.control.map(|(_, flag)| flag);
    let PipeState { skip, stop_requested, .. } = frame.pipe.unwrap_or_default();
    let flags = [last, skip, stop_requested]
        .into_iter()
        .flatten()
        .chain(frame.revisits.iter().map(|(flag, _)| *flag));
    stages[0].statements.splice(0..0, flags.map(|flag| body.code.clear_flag(flag)));
    if !frame.revisits.is_empty() {
        stages.push(Block::of(body.code.revisits(frame.revisits)));
    }
    if let Some(condition) = body.frames.outer_guard() {
        let then = Block::of(std::mem::take(&mut stages[0].statements));
        let otherwise =
            Block::of(vec![body.code.internal(StatementKind::set(ended, Expr::bool(true)))]);
        stages[0].statements =
            vec![body.code.internal(StatementKind::If { condition, then, otherwise })];
    }
    for stage in &mut stages {
        stage.statements.retain(|statement| !is_unread_snapshot(body, statement));
    }
    let FirstStage { title, index, starts_after } = source;
    body.code.emit(StatementKind::Pipe(Box::new(Pipe {
        title,
        frame: pass.declares,
        stages,
        uncut_stages: None,
        depth: options.depth,
        control,
        counts_passes: is_outermost && last.is_some(),
        index,
        ended,
        last,
        stop_requested,
        starts_after,
    })));
}

/// Evaluates the ends of the range once, before the pipe. It also returns the range's text for
/// `explain`.
fn evaluate_range(body: &mut BodyBuilder, mut items: LoopItems) -> (LoopItems, String) {
    let plan = &body.builder.plan;
    let shown = items.range.each_ref().map(|end| plan.show(end)).join("..");
    let (spills, range) = body.collect(|body| items.range.clone().map(|end| body.spill(end)));
    for spill in spills {
        body.code.emit_internal(spill.kind);
    }
    items.range = range;
    (items, shown)
}

/// Emits the first stage of a pipe over a range or an array.
fn next_item(
    body: &mut BodyBuilder,
    pattern: &ir::Pattern,
    items: Option<(LoopItems, String)>,
    ended: VariableId,
) -> FirstStage {
    let (items, shown) = items.unzip();
    let (binding, (variables, over)) =
        body.collect(|body| items::bind_pattern(body, pattern, items.as_ref(), items::bind));
    let index = variables.index;
    let title = match over {
        Some(over) => body.builder.plan.show_over(&over),
        None => format!("{} in {}", pattern.variables()[0].value, shown.unwrap_or_default()),
    };
    if let Some(LoopItems { range: [start, end], .. }) = items {
        let operands = [start, Expr::new(ExprKind::Item, Type::I64)];
        let position = Expr::apply(Operation::Binary(Binary::Add), operands, Type::I64);
        let is_past_end = body.variable_expr(index).test(Binary::Ge, end);
        body.code.emit_internal(StatementKind::set(index, position));
        body.code.emit_internal(StatementKind::set(ended, is_past_end));
        body.code.emit_internal(StatementKind::when(Expr::flag(ended).negated(), binding));
    }
    FirstStage { title, index: Some(index), starts_after: 0 }
}

/// Emits the first stage of a `pipe while` that has `stage_count` more.
fn next_pass(
    body: &mut BodyBuilder,
    condition: &ir::Expr,
    ended: VariableId,
    stage_count: usize,
) -> FirstStage {
    let controller = body.frames.innermost().control.and(condition.name());
    let goes_on = match controller {
        Some(_) => Expr::bool(true),
        None => plain_condition(body, condition),
    };
    let plan = &body.builder.plan;
    let sender = body.code.statements.iter().find_map(|statement| match statement.kind {
        StatementKind::Action { action: Action::Receive { channel, .. }, .. } => {
            Some(&plan.channels[channel].from)
        }
        _ => None,
    });
    let (title, starts_after) = match (controller, sender) {
        (Some(name), _) => (name.into(), 0),
        (_, Some(sender)) => (format!("receive({sender})"), 0),
        // An ordinary condition is tested after the first statement of the item before.
        _ => (plan.show(&goes_on), stage_count.min(1)),
    };
    body.code.emit_internal(StatementKind::set(ended, goes_on.negated()));
    FirstStage { title: format!("while {title}"), index: None, starts_after }
}

fn is_unread_snapshot(body: &BodyBuilder, statement: &Statement) -> bool {
    match statement.kind {
        StatementKind::Snapshot { snapshot, op: SnapshotOp::Copy, .. } => {
            !body.scopes.read.contains(&snapshot)
        }
        _ => false,
    }
}
