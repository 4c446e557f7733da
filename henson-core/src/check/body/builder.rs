//! A body that is being checked, and how blocks and loops nest in it.

use super::emitter::Emitter;
use super::frames::{Frame, Frames};
use super::scopes::Scopes;
use super::shared::SharedNames;
use crate::check::channels::Channels;
use crate::check::declarations::{Callable, Declarations, DeclaredPuppet};
use crate::check::diagnostics::Diagnostics;
use crate::check::mentions::Mentions;
use crate::check::plan_builder::PlanBuilder;
use crate::check::typing::Typing;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::{Block, Channel, ChannelId, Expr, Statement, StatementKind, VariableId};
use crate::types::Type;
use std::collections::{BTreeSet, HashMap, HashSet, VecDeque};

/// What all the bodies of a workflow have in common.
pub struct Context<'a> {
    pub declarations: &'a Declarations<'a>,
    pub errors: &'a Diagnostics,
    pub builder: &'a mut PlanBuilder,
    pub channels: &'a mut Channels,
}

/// A function that checks a block of statements into a body.
pub type CheckBlock = fn(&mut BodyBuilder, &[ir::Statement]);

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BodyKind {
    /// The expressions in a signature, or the defaults of params.
    Signature,
    Flow,
    Run,
    /// The group with this index in the IR.
    Group(usize),
}

pub struct BodyBuilder<'a> {
    pub declarations: &'a Declarations<'a>,
    pub errors: &'a Diagnostics,
    pub builder: &'a mut PlanBuilder,
    pub channels: &'a mut Channels,
    pub kind: BodyKind,
    pub scopes: Scopes,
    pub shared: SharedNames,
    pub frames: Frames,
    pub code: Emitter,
    /// The puppets that it resumes, itself or through flows.
    pub puppets: BTreeSet<DeclaredPuppet>,
    /// Whether a puppet may have run before this statement, and so may have saved any shared name.
    pub puppet_has_run: bool,
    /// The types that have been pushed on each queue and not yet popped.
    pub queued: HashMap<String, VecDeque<Type>>,
    /// The channels that the current outermost statement sends on.
    pub sends_on: BTreeSet<ChannelId>,
    /// The whole group is one loop with a controller, so its stop pass is its end.
    pub is_one_loop: bool,
}

impl<'a> BodyBuilder<'a> {
    /// Starts a body that will have these `statements`.
    pub fn new(context: &'a mut Context, kind: BodyKind, statements: &[ir::Statement]) -> Self {
        let mentions = Mentions::of(statements);
        let mut body = Self {
            declarations: context.declarations,
            errors: context.errors,
            builder: context.builder,
            channels: context.channels,
            kind,
            scopes: Scopes::new(),
            shared: SharedNames::default(),
            frames: Frames::new(),
            code: Emitter::default(),
            puppets: context.declarations.resumed(&mentions),
            puppet_has_run: false,
            queued: HashMap::new(),
            sends_on: BTreeSet::new(),
            is_one_loop: false,
        };
        body.find_shared_names(&mentions);
        body.find_params(&mentions);
        body
    }

    fn find_shared_names(&mut self, mentions: &Mentions) {
        let own = self.group_name().unwrap_or_default();
        for &puppet in &self.puppets {
            let puppet = self.declarations.puppet(puppet);
            self.shared.add_declared(puppet, self.errors);
            let Some(builtin) = &puppet.builtin else { continue };
            self.builder.fix_params(&builtin.fixed);
            match &builtin.command {
                Ok(command) => {
                    self.shared.add_transferred(&command.value, puppet.name.span, |group| {
                        self.channels.sent(group, own)
                    })
                }
                Err(error) => self.errors.push(error.clone()),
            }
        }
        for sender in &mentions.senders {
            let values = self.channels.sent(&sender.hyphenated().unwrap_or_default(), own);
            self.shared.add_received(values, sender.span);
        }
    }

    /// Makes the variables for the params that the body may write or its puppets may load, so that
    /// they are older than any `choice` that must restore them. The others are made when they are
    /// read.
    fn find_params(&mut self, mentions: &Mentions) {
        let mut names: Vec<&str> = self.shared.names().collect();
        for name in mentions.called.iter().chain(&mentions.variables) {
            names.push(name);
            match self.declarations.callable(name) {
                Some(Callable::Routine(routine)) => {
                    let routine = &self.builder.plan.routines[routine];
                    names.extend(routine.parameters.iter().map(|parameter| &*parameter.name));
                    names.extend(routine.returns.iter().map(|(name, _)| name.as_str()));
                }
                Some(Callable::Puppet(puppet)) => {
                    let writes = self.declarations.puppet(puppet).writes.iter().flatten();
                    names.extend(writes.map(|typed| typed.name.value.as_str()));
                }
                _ => {}
            }
        }
        let params: BTreeSet<_> = names
            .into_iter()
            .filter_map(|name| Some(self.builder.declared_param(name)?.0))
            .collect();
        for param in params {
            self.find(&self.builder.plan.params[param].name.clone());
        }
    }

    pub fn typing(&self, span: Span) -> Typing<'a> {
        Typing { errors: self.errors, span }
    }

    pub fn group(&self) -> Option<usize> {
        if let BodyKind::Group(index) = self.kind { Some(index) } else { None }
    }

    fn group_name(&self) -> Option<&'a str> {
        Some(&self.declarations.workflow.groups[self.group()?].name.value)
    }

    /// Whether the statement being checked is in a group, and in no block of it.
    pub fn is_outermost(&self) -> bool {
        self.group().is_some() && self.frames.level() == 0 && self.frames.is_unconditional_at(0)
    }

    /// The channel from this group to the group `other`, or in the other direction.
    pub fn channel(&mut self, other: &str, is_send: bool, span: Span) -> Option<ChannelId> {
        let Some(own) = self.group_name() else {
            return self.errors.error(span, "only a group's own statements can send and receive");
        };
        let groups =
            self.declarations.workflow.groups.iter().map(|group| group.name.value.as_str());
        if !groups.clone().any(|group| group == other) {
            let error = Diagnostic::new(span, format!("there is no group named `{other}`"));
            return self.errors.misspelt(error, other, groups);
        }
        self.errors
            .require(own != other, span, || format!("the group `{own}` cannot send to itself"))?;
        let (from, to) = if is_send { (own, other) } else { (other, own) };
        let channels = &mut self.builder.plan.channels;
        let known = channels.ids().find(|&id| channels[id].from == from && channels[id].to == to);
        Some(known.unwrap_or_else(|| {
            channels.push(Channel {
                from: from.into(),
                to: to.into(),
                values: Vec::new(),
                may_drop: false,
                sends: 0,
                ahead: None,
            })
        }))
    }

    /// Adds `values` to what a channel carries, and returns their indices there.
    pub fn add_send(
        &mut self,
        id: ChannelId,
        values: Vec<(String, Type)>,
        is_async: bool,
        span: Span,
    ) -> Vec<usize> {
        let channel = &mut self.builder.plan.channels[id];
        channel.may_drop |= is_async;
        channel.sends += 1;
        self.channels.add_send(id, channel, values, span, self.errors)
    }

    /// Runs `check`, and returns the statements that it emits instead of keeping them.
    pub fn collect<T>(&mut self, check: impl FnOnce(&mut Self) -> T) -> (Vec<Statement>, T) {
        let inner = Emitter { statements: Vec::new(), span: self.code.span };
        let outer = std::mem::replace(&mut self.code, inner);
        let result = check(self);
        (std::mem::replace(&mut self.code, outer).statements, result)
    }

    /// As [`Self::collect`], for statements that may not run. It also returns the variables that
    /// they are the first to assign.
    pub fn conditional<T>(
        &mut self,
        check: impl FnOnce(&mut Self) -> T,
    ) -> (Vec<Statement>, HashSet<VariableId>, T) {
        let checkpoint = self.scopes.checkpoint();
        self.frames.innermost().nesting += 1;
        let (statements, result) = self.collect(check);
        self.frames.innermost().nesting -= 1;
        (statements, self.scopes.undo_assignments(checkpoint), result)
    }

    /// Runs `check` for one pass of a loop, in a scope of its own. Returns the pass, and what has
    /// become of `frame`.
    pub fn loop_pass<T>(
        &mut self,
        frame: Frame,
        check: impl FnOnce(&mut Self) -> T,
    ) -> (Block, Frame, T) {
        let checkpoint = self.scopes.checkpoint();
        self.frames.push(frame);
        self.scopes.enter_loop();
        let (mut statements, result) = self.collect(check);
        if let Some(flag) = self.frames.innermost().exit {
            // With this guard, every analysis sees that the passes after a `break` do nothing.
            let guard = Expr::flag(flag).negated();
            statements = vec![self.code.internal(StatementKind::when(guard, statements))];
            self.code.statements.push(self.code.clear_flag(flag));
        }
        self.scopes.undo_assignments(checkpoint);
        let declares = self.scopes.leave_loop(self.code.span);
        (Block { declares, ..Block::of(statements) }, self.frames.pop(), result)
    }

    /// Wraps `statement` so that it is tried up to `retry` more times.
    pub fn retried(&self, retry: u32, statement: StatementKind) -> StatementKind {
        if retry == 0 {
            return statement;
        }
        StatementKind::Choice {
            alternatives: vec![Block::of(vec![Statement::new(self.code.span, statement)])],
            attempts: retry + 1,
            first_new: self.builder.plan.variables.next_id(),
        }
    }
}
