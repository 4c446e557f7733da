//! `while`, `for` and `fan`.

use super::checker::{Callable, Checker};
use super::state::Frame;
use crate::builtins::Builtin;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::{Binary, ExprKind as Written};
use crate::plan::*;
use crate::types::Type;

/// The array that a loop goes over: as written, and the copy that its items are read from.
type Listed = (Expr, Expr);

/// Where the values of a loop's variable come from.
#[derive(Clone, Copy)]
pub enum Over<'e> {
    Range,
    Array(&'e Expr),
    /// The loop's head has an error.
    Unknown,
}

impl<'a> Checker<'a> {
    /// Runs `lower` for one pass of a loop. Returns what it emits, its variables and its frame.
    pub(super) fn pass<T>(
        &mut self,
        frame: Frame,
        lower: impl FnOnce(&mut Self) -> T,
    ) -> (Block, Frame, T) {
        self.body.frames.push(frame);
        let ((statements, result), declares) = self.item_scope(|checker| checker.collect(lower));
        (
            Block { declares, ..Block::of(statements) },
            self.body.frames.pop().unwrap_or_default(),
            result,
        )
    }

    pub(super) fn control(&mut self, frame: &Frame, span: Span) -> Option<LoopControl> {
        let (puppet, _) = frame.control?;
        if !frame.is_controller_called {
            let name = &self.workflow.puppets[puppet].name.value;
            let error = Diagnostic::new(
                span,
                format!("`{name}` controls this loop, but the loop never calls it"),
            );
            return self.report(error.help(format!("add the statement `{name}` to the loop")));
        }
        let controller = self.instance(puppet)?;
        Some(LoopControl {
            controller,
            others: frame.puppets.iter().copied().filter(|other| *other != controller).collect(),
        })
    }

    pub(super) fn is_outermost(&self) -> bool {
        self.body.group.is_some() && matches!(&self.body.frames[..], [body] if body.nesting == 0)
    }

    /// Whether `statements` are one loop with a controller, and hold no other.
    pub(super) fn is_one_controlled_loop(&mut self, statements: &[ir::Statement]) -> bool {
        let [only] = statements else { return false };
        let mut controlled = Vec::new();
        only.walk(&mut |statement| {
            let is_loop = matches!(
                statement.value,
                ir::StatementKind::While { .. } | ir::StatementKind::Pipe { .. }
            );
            controlled.push(
                is_loop
                    && statement
                        .expr()
                        .and_then(ir::Expr::name)
                        .is_some_and(|name| self.coroutine_named(name).is_some()),
            );
        });
        controlled[0] && !controlled[1..].contains(&true)
    }

    /// A loop's condition that is no puppet.
    pub(super) fn loop_condition(&mut self, condition: &ir::Expr) -> Expr {
        let checked = match &condition.value {
            Written::Call(name, arguments)
                if name.value == Builtin::Receive.name()
                    && !self.callables.contains_key(name.value.as_str()) =>
            {
                self.receive(arguments, condition.span)
            }
            Written::Name(name)
                if self.find(name).is_none()
                    && matches!(self.callables.get(name.as_str()), Some(Callable::Puppet(_))) =>
            {
                self.error(
                    condition.span,
                    format!("`{name}` is pure, so it never yields and cannot control a loop"),
                )
            }
            _ => self.expr_as(condition, &Type::BOOL),
        };
        checked.unwrap_or(Expr::bool(true))
    }

    pub(super) fn while_loop(&mut self, written: &ir::Expr, statements: &'a [ir::Statement]) {
        let counts_passes = self.is_outermost();
        let control = self
            .coroutine(written)
            .map(|puppet| (puppet, self.new_flag("stopping", self.body.frames.len() - 1)));
        self.body.out.extend(control.map(|(_, flag)| self.lowered(flag)));
        let (body, frame, (test, mut condition)) =
            self.pass(Frame { control, ..Frame::default() }, |checker| {
                let head = checker.collect(|checker| {
                    control.map_or_else(
                        || checker.loop_condition(written),
                        |(_, flag)| Expr::flag(flag).negated(),
                    )
                });
                checker.statements(statements);
                head
            });
        let control = self.control(&frame, written.span);
        let mut test = Block::of(test);
        if let Some(guard) = self.outer_guard() {
            test = Block::of(vec![Statement::internal(
                self.body.span,
                StatementKind::when(guard.clone(), test.statements),
            )]);
            condition = guard.test(Binary::And, condition);
        }
        let body = Block {
            declares: body.declares,
            ..Block::of(self.with_revisits(frame, body.statements))
        };
        self.emit(StatementKind::While(While { test, condition, body, control, counts_passes }));
    }

    /// The range of a loop's index, and the array that it goes over if there is one.
    pub(super) fn items(&mut self, over: &ir::Expr) -> Option<([Expr; 2], Option<Listed>)> {
        if let Written::Range(start, end) = &over.value {
            let (Some(start), Some(end)) = (start, end) else {
                return self.error(over.span, "a loop's range needs both ends");
            };
            let [first, last] = self.operands([&**start, end])?.try_into().ok()?;
            return Some((
                [
                    self.convert(first, &Type::I64, start.span)?,
                    self.convert(last, &Type::I64, end.span)?,
                ],
                None,
            ));
        }
        let array = self.expr(over)?;
        self.require(array.ty.element().is_some(), over.span, || {
            format!("a loop goes over a range or an array, but this is `{}`", array.ty)
        })?;
        // A copy, since the body may change the array.
        let copy = self.temporary(array.ty.clone());
        self.emit_internal(StatementKind::set(copy, array.clone()));
        let copy = self.read(copy);
        Some((
            [Expr::int(0), Expr::apply(Operation::Len, [copy.clone()], Type::I64)],
            Some((array, copy)),
        ))
    }

    /// Declares a loop's index, and its variable.
    pub(super) fn bind_item(&mut self, name: &ir::Name, over: Over) -> (VariableId, VariableId) {
        if !self.body.shared.contains_key(&name.value) {
            return self.bind_own_item(name, over);
        }
        let index = self.temporary(Type::I64);
        self.mark_assigned(index);
        let (start, value) = (self.body.out.len(), self.item_value(index, over));
        self.assign(&name.value, value, name.span);
        self.body.out[start..]
            .iter_mut()
            .for_each(|statement| statement.is_internal = !matches!(over, Over::Range));
        (index, self.find(&name.value).unwrap_or(index))
    }

    /// The same, with a variable that no puppet shares.
    pub(super) fn bind_own_item(
        &mut self,
        name: &ir::Name,
        over: Over,
    ) -> (VariableId, VariableId) {
        let index = match over {
            Over::Range => self.declare(&name.value, Type::I64, Storage::Local),
            _ => self.temporary(Type::I64),
        };
        self.mark_assigned(index);
        if let Over::Range = over {
            return (index, index);
        }
        let value = self.item_value(index, over);
        let variable = self.declare(
            &name.value,
            value.as_ref().map_or(Type::Unknown, |value| value.ty.clone()),
            Storage::Local,
        );
        self.mark_assigned(variable);
        value.into_iter().for_each(|value| self.emit_internal(StatementKind::set(variable, value)));
        (index, variable)
    }

    fn item_value(&mut self, index: VariableId, over: Over) -> Option<Expr> {
        let index = self.read(index);
        match over {
            Over::Range => Some(index),
            Over::Array(array) => Some(Expr::apply(
                Operation::Element,
                [array.clone(), index],
                array.ty.element()?.clone(),
            )),
            Over::Unknown => None,
        }
    }

    pub(super) fn each(
        &mut self,
        items: &ir::Items,
        is_fan: bool,
        ranks: Option<&ir::Expr>,
        options: &ir::LoopOptions,
        statements: &'a [ir::Statement],
    ) {
        if let (Some(isolate), None) = (&options.isolate, ranks) {
            let error = Diagnostic::new(isolate.span, "only an ensemble has `isolate`");
            self.errors.push(error.help("give the fan `ranks`, such as 1"));
        }
        let isolate = options.isolate.as_ref().map(|isolate| isolate.value);
        let head = self.items(&items.over);
        let over = match &head {
            Some((_, Some((_, copy)))) => Over::Array(copy),
            Some(_) => Over::Range,
            None => Over::Unknown,
        };
        let commutative = options
            .commutative
            .iter()
            .filter_map(|name| Some((self.lookup(&name.value, name.span)?.variable()?, name.span)))
            .collect();
        let ensemble = ranks.zip(head.as_ref()).and_then(|(ranks, (range, _))| {
            self.ensemble((ranks, isolate), &items.variable, range, over)
        });

        let frame = Frame { is_ensemble: ranks.is_some(), ..Frame::default() };
        let (mut body, frame, (index, variable)) = self.pass(frame, |checker| {
            let bound = match ranks {
                Some(_) => checker.bind_member_item(&items.variable, over, statements),
                None => checker.bind_item(&items.variable, over),
            };
            checker.statements(statements);
            bound
        });
        body.statements = self.with_revisits(frame, body.statements);
        if ranks.is_some() {
            self.expect_own_names(&body, self.body.span);
        }
        if let Some(guard) = self.outer_guard() {
            body.statements = vec![Statement::internal(
                self.body.span,
                StatementKind::when(guard, body.statements),
            )];
        }
        let (range, over) = head.unwrap_or(([Expr::int(0), Expr::int(0)], None));
        let over = over.map(|(array, _)| (variable, array));
        // A wrong `ranks` is no reason to judge the body as a plain fan's.
        let ensemble = ensemble.or(ranks.map(|_| Ensemble {
            widths: Expr::int(1),
            shown: "?".into(),
            isolate,
        }));
        let each = Each { is_fan, over, commutative, ensemble, ..Each::new(index, range, body) };
        self.emit(StatementKind::Each(Box::new(each)));
    }
}
