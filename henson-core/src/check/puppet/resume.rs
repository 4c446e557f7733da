//! Resumes, revisits, stops and queries the puppets that run as coroutines.

use super::instance::{instance, names};
use crate::check::body::{BodyBuilder, emit_exchange};
use crate::check::declarations::{Callable, DeclaredPuppet};
use crate::check::launch;
use crate::diagnostic::{Diagnostic, Span, Spanned};
use crate::ir::{self, BuiltinCommand};
use crate::plan::{Action, Expr, ExprKind, Launch, PuppetBody, PuppetQuery, Resume, StatementKind};
use crate::types::Type;
use std::collections::HashMap;

/// The coroutine that is all of `condition`. A `bool` variable of the same name comes first.
pub fn controller(body: &mut BodyBuilder, condition: &ir::Expr) -> Option<DeclaredPuppet> {
    let name = condition.name()?;
    let puppet = body.declarations.coroutine(name)?;
    body.find(name)
        .is_none_or(|variable| body.variable(variable).ty != Type::BOOL)
        .then_some(puppet)
}

/// Resumes the coroutine `name`. If the call `is_condition`, no return code is a failure.
pub fn resume(body: &mut BodyBuilder, name: &str, is_condition: bool, span: Span) -> Option<()> {
    let puppet = coroutine(body, name, span)?;
    emit_resume(body, puppet, is_condition, body.frames.stopping(), span)
}

/// `*puppet`, which resumes it now, and once more at the end of the pass.
pub fn revisit(body: &mut BodyBuilder, name: &ir::Name) -> Option<()> {
    let puppet = coroutine(body, &name.value, name.span)?;
    emit_resume(body, puppet, false, body.frames.stopping(), name.span)?;
    let flag = body.new_flag("revisit", body.frames.level());
    body.code.emit_internal(StatementKind::set(flag, Expr::bool(true)));
    let (again, _) = body.collect(|body| emit_resume(body, puppet, false, None, name.span));
    body.frames.innermost().revisits.push((flag, again));
    Some(())
}

fn emit_resume(
    body: &mut BodyBuilder,
    declared: DeclaredPuppet,
    is_condition: bool,
    stopping: Option<Expr>,
    span: Span,
) -> Option<()> {
    let declaration = body.declarations.puppet(declared);
    let controlled = body.frames.find(|frame| frame.is_controlled_by(declared));
    if let Some(level) = controlled {
        body.frames.at(level).is_controller_called = true;
    }
    let puppet = instance(body, declared)?;
    let mut reads = names(&declaration.reads);
    let mut writes = names(&declaration.writes);
    let launch = match declaration.builtin.as_ref().map(|builtin| &builtin.command) {
        Some(Ok(Spanned { value: BuiltinCommand::Transfer { is_send, values, .. }, .. })) => {
            let list = if *is_send { &mut reads } else { &mut writes };
            list.extend(values.iter().map(|(name, _)| name.clone()));
            Launch::default()
        }
        Some(_) => Launch::default(),
        None => {
            declares_its_values_in_a_pipe(body, declaration, span);
            launch::check(
                body,
                Some(&declaration.name.value),
                &declaration.launch,
                &HashMap::new(),
            )?
        }
    };
    if let PuppetBody::Send { channel, .. } = body.builder.plan.puppets[puppet].body {
        body.sends_on.insert(channel);
    }
    let agrees = controlled == Some(1) && ranks_agree_at_end(body, declared);
    let ends = controlled.and_then(|level| Some((body.frames.at(level).control?.1, agrees)));
    let resume = StatementKind::Resume(Resume { puppet, launch, is_condition, stopping, ends });
    let resume = body.retried(declaration.retry, resume);
    emit_exchange(body, &reads, &writes, resume);
    body.frames.add_puppet(puppet);
    if let Some(level) = controlled {
        body.frames.at(level).may_stop = true;
    }
    Some(())
}

/// Whether the ranks agree on lost arrays when `controller` ends a loop at level 1. That is
/// collective, so the loop must be sure to end once on every rank, and it matters only if another
/// program could load those arrays.
fn ranks_agree_at_end(body: &BodyBuilder, controller: DeclaredPuppet) -> bool {
    let is_program = |puppet: &DeclaredPuppet| body.declarations.puppet(*puppet).builtin.is_none();
    body.group().is_some()
        && body.frames.is_unconditional_at(0)
        && is_program(&controller)
        && body.puppets.iter().copied().filter(is_program).nth(1).is_some()
}

fn declares_its_values_in_a_pipe(body: &BodyBuilder, puppet: &ir::Puppet, span: Span) {
    if puppet.reads.is_none() && puppet.writes.is_none() && body.frames.innermost_pipe().is_some() {
        let message =
            format!("`{}` is in a pipe, so it must declare `reads` or `writes`", puppet.name.value);
        let help =
            "the pipe copies those values for each item; `writes = []` says that there are none";
        body.errors.push(Diagnostic::new(span, message).help(help));
    }
}

/// The return code of the puppet `name`, which may be a pure one.
pub fn status(body: &mut BodyBuilder, name: &str, span: Span) -> Option<Expr> {
    if body.declarations.coroutine(name).is_none() {
        if let Some(code) = body.find_set(&format!("status({name})")) {
            return Some(body.read(code));
        }
        if let Some(Callable::Puppet(_)) = body.declarations.callable(name) {
            let message = format!(
                "the pure puppet `{name}` has no status until it is certain to have been called"
            );
            return body.errors.error(span, message);
        }
    }
    query(body, name, PuppetQuery::Status, span)
}

pub fn query(body: &mut BodyBuilder, name: &str, query: PuppetQuery, span: Span) -> Option<Expr> {
    let puppet = coroutine(body, name, span)?;
    body.builder.plan.times_puppets |= query == PuppetQuery::TotalTime;
    let ty = match query {
        PuppetQuery::Status => Type::I32,
        PuppetQuery::Running => Type::BOOL,
        PuppetQuery::TotalTime => Type::F64,
    };
    Some(Expr::new(ExprKind::Puppet(instance(body, puppet)?, query), ty))
}

pub fn stop(body: &mut BodyBuilder, name: &str, span: Span) -> Option<()> {
    let puppet = coroutine(body, name, span)?;
    let action = Action::Stop(instance(body, puppet)?);
    body.code.emit(StatementKind::Action { action, operands: Vec::new(), result: None });
    if let Some(level) =
        body.frames.find(|frame| frame.pipe.is_some() && frame.is_controlled_by(puppet))
    {
        let flag = body
            .frames
            .pipe_at(level)
            .stop_requested
            .unwrap_or_else(|| body.new_flag("recalls", level));
        body.frames.pipe_at(level).stop_requested = Some(flag);
        body.code.emit_internal(StatementKind::set(flag, Expr::bool(true)));
    }
    Some(())
}

/// The coroutine called `name`. Reports an error if there is none.
fn coroutine(body: &BodyBuilder, name: &str, span: Span) -> Option<DeclaredPuppet> {
    let BodyBuilder { declarations, errors, .. } = body;
    declarations.coroutine(name).or_else(|| match declarations.callable(name) {
        Some(Callable::Broken) => None,
        Some(Callable::Puppet(_)) => {
            errors.error(span, format!("`{name}` is pure, so it runs to its end in one call"))
        }
        Some(Callable::Routine(_)) => errors.error(span, format!("`{name}` is not a puppet")),
        None => {
            let known =
                declarations.workflow.puppets.iter().map(|puppet| puppet.name.value.as_str());
            errors.misspelt(
                Diagnostic::new(span, format!("there is no puppet named `{name}`")),
                name,
                known,
            )
        }
    })
}
