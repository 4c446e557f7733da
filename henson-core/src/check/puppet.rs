//! Calls of puppets, and the built-ins that name one.

use super::checker::{Callable, Checker};
use super::frame::any_of;
use super::state::Frame;
use crate::builtins::Builtin;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::ir::BuiltinCommand;
use crate::ir::{Binary, ExprKind as Written};
use crate::plan::*;
use crate::types::Type;
use std::collections::HashMap;

impl Checker<'_> {
    /// The puppet called `name`, unless it is pure.
    pub(super) fn coroutine_named(&self, name: &str) -> Option<usize> {
        match self.callables.get(name) {
            Some(&Callable::Puppet(puppet)) if self.workflow.puppets[puppet].pure.is_none() => {
                Some(puppet)
            }
            _ => None,
        }
    }

    /// The puppet, not a pure one, that is all of `condition`.
    pub(super) fn coroutine(&mut self, condition: &ir::Expr) -> Option<usize> {
        let name = condition.name()?;
        self.coroutine_named(name).filter(|_| {
            self.find(name).is_none_or(|variable| self.plan.variables[variable].ty != Type::BOOL)
        })
    }

    /// The puppet's entry in the plan.
    pub(super) fn instance(&mut self, index: usize) -> Option<PuppetId> {
        let puppet = &self.workflow.puppets[index];
        let is_transfer = matches!(puppet.builtin_name(), Some("send" | "receive"));
        let key = (index, self.body.group.filter(|_| is_transfer));
        if let Some(known) = self.instances.get(&key) {
            return Some(*known);
        }
        let body = match puppet.builtin_name() {
            Some(_) => self.builtin_body(index)?,
            None => PuppetBody::Program { is_pure: puppet.pure.is_some() },
        };
        let mut ok_codes = puppet.ok_codes.clone();
        if matches!(body, PuppetBody::Timer { action: TimerAction::Compare { .. }, .. }) {
            ok_codes.push(1);
        }
        // Its errors were reported with its declaration.
        let errors = self.errors.len();
        let cost = self.costs(&puppet.cost);
        self.errors.truncate(errors);
        let id = self.plan.puppets.push(Puppet {
            name: puppet.name.value.clone(),
            declaration: index,
            reads: names(&puppet.reads),
            writes: names(&puppet.writes),
            function: puppet.function,
            body,
            stack: puppet.stack,
            ok_codes,
            keeps_globals: puppet.keeps_globals,
            cost,
        });
        self.instances.insert(key, id);
        Some(id)
    }

    /// A puppet as a condition: it is called, and is true if its latest return was 0.
    pub(super) fn test_puppet(
        &mut self,
        index: usize,
        arguments: Option<&[ir::Expr]>,
        span: Span,
    ) -> Option<Expr> {
        self.call_puppet(index, arguments, true, span)?;
        let status = self.status(&self.workflow.puppets[index].name.value, span)?;
        Some(
            status.test(Binary::Eq, Expr::new(ExprKind::Int { value: 0, loose: false }, Type::I32)),
        )
    }

    pub(super) fn call_puppet(
        &mut self,
        index: usize,
        arguments: Option<&[ir::Expr]>,
        tested: bool,
        span: Span,
    ) -> Option<()> {
        let puppet = &self.workflow.puppets[index];
        if let Some([first, ..]) = arguments {
            let error = Diagnostic::new(
                first.span,
                format!("the puppet `{}` takes no arguments here", puppet.name.value),
            );
            return self.report(error.help("give it `args`, where `$name` is a variable's value, or list the variable in its `reads`"));
        }
        if puppet.pure.is_some() {
            self.run_pure(index, tested, span)
        } else {
            self.resume(index, tested, false, span)
        }
    }

    fn resume(&mut self, index: usize, tested: bool, is_revisit: bool, span: Span) -> Option<()> {
        let declared = &self.workflow.puppets[index];
        let controlled =
            self.body.frames.iter().rposition(|frame| {
                frame.control.is_some_and(|(controller, _)| controller == index)
            });
        controlled.into_iter().for_each(|at| self.body.frames[at].is_controller_called = true);
        let puppet = self.instance(index)?;
        let (mut reads, mut writes) = (names(&declared.reads), names(&declared.writes));
        let launch = match self.builtin_command(index).map(|command| command.value) {
            Some(BuiltinCommand::Transfer { is_send, values, .. }) => {
                if is_send { &mut reads } else { &mut writes }
                    .extend(values.into_iter().map(|(name, _)| name));
                Launch::default()
            }
            Some(_) => Launch::default(),
            None => {
                if declared.reads.is_none()
                    && declared.writes.is_none()
                    && self.body.frames.iter().any(|frame| frame.touched.is_some())
                {
                    let error = Diagnostic::new(
                        span,
                        format!(
                            "`{}` is in a pipe, so it must declare `reads` or `writes`",
                            declared.name.value
                        ),
                    );
                    self.errors.push(error.help("the pipe copies those values for each item; `writes = []` says that there are none"));
                }
                self.launch(Some(&declared.name.value), &declared.launch, &HashMap::new())?
            }
        };
        if let PuppetBody::Send { channel, .. } = self.plan.puppets[puppet].body {
            self.body.sent.insert(channel);
        }
        let stopping = any_of(
            self.body
                .frames
                .iter()
                .filter(|frame| frame.may_stop && !is_revisit)
                .filter_map(|frame| Some(frame.control?.1)),
        );
        // Only a group's outermost loop is sure to end once on every rank.
        let is_program = |puppet: &usize| self.workflow.puppets[*puppet].builtin_name().is_none();
        let agrees = controlled == Some(1)
            && self.body.group.is_some()
            && self.body.frames[0].nesting == 0
            && is_program(&index)
            && self.body.puppets.iter().filter(|puppet| is_program(puppet)).nth(1).is_some();
        let ends = controlled.and_then(|at| Some((self.body.frames[at].control?.1, agrees)));
        let resume = StatementKind::Resume(Resume { puppet, launch, tested, stopping, ends });
        let (mut attempts, ()) = self
            .collect(|checker| checker.retrying(declared.retry, |checker| checker.emit(resume)));
        self.exchanging(&reads, &writes, attempts.remove(0).kind);
        self.body.frames.iter_mut().for_each(|frame| frame.puppets.extend([puppet]));
        controlled.into_iter().for_each(|at| self.body.frames[at].may_stop = true);
        Some(())
    }

    pub(super) fn revisit(&mut self, name: &ir::Name) -> Option<()> {
        let Some(index) = self.coroutine_named(&name.value) else {
            return self.not_a_puppet(&name.value, name.span);
        };
        self.resume(index, false, false, name.span)?;
        let level = self.body.frames.len() - 1;
        let flag = self.new_flag("revisit", level);
        self.emit_internal(StatementKind::set(flag, Expr::bool(true)));
        let (again, _) = self.collect(|checker| checker.resume(index, false, true, name.span));
        self.body.frames[level].revisits.push((flag, again));
        Some(())
    }

    fn not_a_puppet<T>(&mut self, name: &str, span: Span) -> Option<T> {
        match self.callables.get(name) {
            Some(Callable::Broken) => None,
            Some(Callable::Puppet(_)) => {
                self.error(span, format!("`{name}` is pure, so it runs to its end in one call"))
            }
            Some(Callable::Routine(_)) => self.error(span, format!("`{name}` is not a puppet")),
            None => {
                let known = self.workflow.puppets.iter().map(|puppet| puppet.name.value.as_str());
                let error = Diagnostic::new(span, format!("there is no puppet named `{name}`"));
                self.report(self.suggest(error, name, known))
            }
        }
    }

    fn run_pure(&mut self, index: usize, tested: bool, span: Span) -> Option<()> {
        let declared = &self.workflow.puppets[index];
        let name = &declared.name.value;
        let read = |typed: &ir::Typed| {
            let value = self.lookup(&typed.name.value, span)?;
            Some((typed.name.value.clone(), self.convert(value, &typed.ty, span)?))
        };
        let reads: Vec<_> = declared.reads.iter().flatten().map(read).collect();
        let launch = self.launch(Some(name), &declared.launch, &HashMap::new());
        let in_use: Vec<_> =
            reads.iter().flatten().flat_map(|(_, value)| value.variables()).collect();
        let mut after = Vec::new();
        let write = |typed: &ir::Typed| {
            let destination = ir::Expr::new(Written::Name(typed.name.value.clone()), span);
            (
                typed.name.value.clone(),
                self.receiver(Some(destination), &typed.ty, &in_use, &mut after),
            )
        };
        let writes = declared.writes.iter().flatten().map(write).collect();
        // Each call has its own code, so that calls in a fan stay independent.
        let code = self.declare(&format!("status({name})"), Type::I32, Storage::Local);
        self.mark_assigned(code);
        let (puppet, launch, reads) =
            (self.instance(index)?, launch?, reads.into_iter().collect::<Option<_>>()?);
        self.retrying(declared.retry, |checker| {
            checker.emit(StatementKind::RunPure { puppet, launch, tested, reads, writes, code })
        });
        self.deliver(after).map(drop)
    }

    pub(super) fn status(&mut self, name: &str, span: Span) -> Option<Expr> {
        if let Some(index) = self.coroutine_named(name) {
            return Some(Expr::new(
                ExprKind::Puppet(self.instance(index)?, PuppetQuery::Status),
                Type::I32,
            ));
        }
        match self.find(&format!("status({name})")).filter(|code| self.has_value(*code)) {
            Some(code) => Some(self.read(code)),
            None if matches!(self.callables.get(name), Some(Callable::Puppet(_))) => self.error(
                span,
                format!(
                    "the pure puppet `{name}` has no status until it is certain to have been called"
                ),
            ),
            None => self.not_a_puppet(name, span),
        }
    }

    /// `total_time` and `running`; or `proceed`, which resumes the puppet and then is `running`.
    pub(super) fn ask(&mut self, builtin: Builtin, name: &str, span: Span) -> Option<Expr> {
        let Some(index) = self.coroutine_named(name) else { return self.not_a_puppet(name, span) };
        if builtin == Builtin::Proceed {
            self.resume(index, false, false, span)?;
        }
        self.plan.times_puppets |= builtin == Builtin::TotalTime;
        let (question, ty) = if builtin == Builtin::TotalTime {
            (PuppetQuery::TotalTime, Type::F64)
        } else {
            (PuppetQuery::Running, Type::BOOL)
        };
        Some(Expr::new(ExprKind::Puppet(self.instance(index)?, question), ty))
    }

    pub(super) fn stop(&mut self, name: &str, span: Span) -> Option<()> {
        let Some(index) = self.coroutine_named(name) else { return self.not_a_puppet(name, span) };
        let action = Action::Stop(self.instance(index)?);
        self.emit(StatementKind::Action { action, operands: Vec::new(), result: None });
        let is_its_pipe = |frame: &Frame| {
            frame.touched.is_some()
                && frame.control.is_some_and(|(controller, _)| controller == index)
        };
        if let Some(level) = self.body.frames.iter().rposition(is_its_pipe) {
            let flag =
                self.body.frames[level].recalls.unwrap_or_else(|| self.new_flag("recalls", level));
            self.body.frames[level].recalls = Some(flag);
            self.emit_internal(StatementKind::set(flag, Expr::bool(true)));
        }
        Some(())
    }
}

fn names(list: &Option<Vec<ir::Typed>>) -> Vec<String> {
    list.iter().flatten().map(|typed| typed.name.value.clone()).collect()
}
