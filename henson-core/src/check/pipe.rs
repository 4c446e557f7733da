//! `pipe`: a stage that starts each item, then one for each statement.

use super::checker::Checker;
use super::loops::Over;
use super::state::Frame;
use crate::ir;
use crate::ir::{Binary, PipeHead};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

impl<'a> Checker<'a> {
    pub(super) fn pipe(
        &mut self,
        head: &ir::PipeHead,
        depth: Option<u64>,
        statements: &'a [ir::Statement],
    ) {
        let (counts_passes, level) = (self.is_outermost(), self.body.frames.len());
        let (items, controller) = match head {
            PipeHead::Items(items) => (self.items(&items.over), None),
            PipeHead::While(condition) => (None, self.coroutine(condition)),
        };
        let shown = items.as_ref().map(|([start, end], over)| {
            over.as_ref().map_or_else(
                || format!("{}..{}", self.plan.show(start), self.plan.show(end)),
                |(array, _)| self.plan.show(array),
            )
        });
        let items = items.map(|(range, over)| {
            let (mut spills, range) = self.collect(|checker| range.map(|end| checker.spill(end)));
            spills.iter_mut().for_each(|spill| spill.is_internal = true);
            self.body.out.extend(spills);
            (range, over.map(|(_, copy)| copy))
        });
        let frame = Frame { touched: Some(HashSet::new()), ..Frame::default() };
        let (body, mut frame, mut pipe) = self.pass(frame, |checker| {
            let ended = checker.new_flag("ended", level);
            let control = controller.map(|puppet| (puppet, checker.new_flag("stopping", level)));
            checker.body.frames[level].control = control;
            let (title, index, starts_after) = match head {
                PipeHead::Items(written) => (
                    format!("{} in {}", written.variable.value, shown.unwrap_or_default()),
                    Some(checker.pipe_item(written, items, ended)),
                    0,
                ),
                PipeHead::While(condition) => {
                    let goes_on = if control.is_some() {
                        Expr::bool(true)
                    } else {
                        checker.loop_condition(condition)
                    };
                    let sender = checker.body.out.iter().find_map(|made| match made.kind {
                        StatementKind::Action {
                            action: Action::Receive { channel, .. }, ..
                        } => Some(&checker.plan.channels[channel].from),
                        _ => None,
                    });
                    let (title, starts_after) = match (control.and(condition.name()), sender) {
                        (Some(name), _) => (name.into(), 0),
                        (_, Some(sender)) => (format!("receive({sender})"), 0),
                        _ => (checker.plan.show(&goes_on), statements.len().min(1)),
                    };
                    checker.emit_internal(StatementKind::set(ended, goes_on.negated()));
                    (format!("while {title}"), None, starts_after)
                }
            };

            let mut stages = vec![Block::of(std::mem::take(&mut checker.body.out))];
            stages.extend(statements.iter().map(|statement| {
                Block::of(
                    checker
                        .collect(|checker| checker.statements(std::slice::from_ref(statement)))
                        .0,
                )
            }));
            let last = control.map(|(_, flag)| flag);
            Pipe {
                title,
                frame: Vec::new(),
                stages,
                depth,
                control: None,
                counts_passes: counts_passes && last.is_some(),
                index,
                ended,
                last,
                recalls: None,
                starts_after,
            }
        });
        pipe.control = match head {
            PipeHead::While(condition) => self.control(&frame, condition.span),
            PipeHead::Items(_) => None,
        };
        (pipe.frame, pipe.recalls) = (body.declares, frame.recalls);
        let flags = [pipe.last, frame.skip, frame.recalls]
            .into_iter()
            .flatten()
            .chain(frame.revisits.iter().map(|(flag, _)| *flag));
        pipe.stages[0].statements.splice(0..0, flags.map(|flag| self.lowered(flag)));
        if !frame.revisits.is_empty() {
            pipe.stages
                .push(Block::of(self.revisits(std::mem::take(&mut frame.revisits)).collect()));
        }
        if let Some(guard) = self.outer_guard() {
            let head = &mut pipe.stages[0].statements;
            let ends = Block::of(vec![Statement::internal(
                self.body.span,
                StatementKind::set(pipe.ended, Expr::bool(true)),
            )]);
            *head = vec![Statement::internal(
                self.body.span,
                StatementKind::If {
                    condition: guard,
                    then: Block::of(std::mem::take(head)),
                    otherwise: ends,
                },
            )];
        }
        let is_unused = |statement: &Statement| matches!(statement.kind, StatementKind::Snapshot { snapshot, op: SnapshotOp::Copy, .. } if !self.body.read.contains(&snapshot));
        pipe.stages
            .iter_mut()
            .for_each(|stage| stage.statements.retain(|statement| !is_unused(statement)));
        self.emit(StatementKind::Pipe(Box::new(pipe)));
    }

    /// Emits the start of an item of a pipe over a range or an array, and returns its index.
    fn pipe_item(
        &mut self,
        written: &ir::Items,
        items: Option<([Expr; 2], Option<Expr>)>,
        ended: VariableId,
    ) -> VariableId {
        let over = match &items {
            Some((_, Some(array))) => Over::Array(array),
            Some(_) => Over::Range,
            None => Over::Unknown,
        };
        let (binding, (index, _)) =
            self.collect(|checker| checker.bind_item(&written.variable, over));
        if let Some(([start, end], _)) = items {
            let position = Expr::apply(
                Operation::Binary(Binary::Add),
                [start, Expr::new(ExprKind::Item, Type::I64)],
                Type::I64,
            );
            self.emit_internal(StatementKind::set(index, position));
            self.emit_internal(StatementKind::set(
                ended,
                self.variable_expr(index).test(Binary::Ge, end),
            ));
            self.emit_internal(StatementKind::when(Expr::flag(ended).negated(), binding));
        }
        index
    }
}
