//! The names that a body mentions, which are needed before its statements are checked.

use super::checker::{Callable, Checker};
use crate::builtins::Builtin;
use crate::ir::{self, ExprKind as Written};
use crate::plan::{Id, ParamRole};
use petgraph::algo::kosaraju_scc;
use petgraph::graphmap::DiGraphMap;
use std::collections::BTreeSet;

#[derive(Default)]
pub struct Mentions<'a> {
    /// What it may call, among the variables that it reads.
    called: Vec<&'a str>,
    /// What it only sets or prints.
    variables: Vec<&'a str>,
    /// The argument of each `receive`.
    pub senders: Vec<&'a ir::Expr>,
}

impl<'a> Mentions<'a> {
    pub fn of(block: &'a [ir::Statement]) -> Self {
        let mut found = Self::default();
        block.iter().for_each(|statement| statement.walk(&mut |inner| found.statement(inner)));
        found
    }

    fn statement(&mut self, statement: &'a ir::Statement) {
        match &statement.value {
            ir::StatementKind::Revisit(name) => self.called.push(&name.value),
            ir::StatementKind::For { ranks: Some(ranks), .. } => self.expr(ranks),
            ir::StatementKind::Assign { targets, .. } => {
                for target in targets {
                    match target.name() {
                        Some(name) => self.variables.push(name),
                        None => self.expr(target),
                    }
                }
            }
            _ => {}
        }
        statement.expr().into_iter().for_each(|expr| self.expr(expr));
    }

    fn expr(&mut self, expr: &'a ir::Expr) {
        expr.walk(&mut |expr| {
            match &expr.value {
                Written::Call(name, arguments)
                    if name.value == Builtin::Receive.name() && arguments.len() == 1 =>
                {
                    self.senders.push(&arguments[0])
                }
                Written::Name(name) | Written::Call(ir::Name { value: name, .. }, _) => {
                    self.called.push(name)
                }
                _ => {}
            }
            for value in expr.placeholders() {
                let mut calls = false;
                value.walk(&mut |inner| calls |= matches!(inner.value, Written::Call(..)));
                let list = if calls { &mut self.called } else { &mut self.variables };
                list.extend(names_in(value));
            }
        });
    }
}

/// The names of the variables and callees in `expr`.
pub fn names_in(expr: &ir::Expr) -> Vec<&str> {
    let mut names = Vec::new();
    expr.walk(&mut |inner| {
        if let Written::Name(name) | Written::Call(ir::Name { value: name, .. }, _) = &inner.value {
            names.push(name.as_str())
        }
    });
    names
}

impl Checker<'_> {
    /// The flow called `name`, by its place among the flows.
    fn flow_named(&self, name: &str) -> Option<usize> {
        let &Callable::Routine(routine) = self.callables.get(name)? else { return None };
        routine.index().checked_sub(self.workflow.steps.len())
    }

    /// The puppets that a body resumes, itself or through flows.
    pub(super) fn resumed(&self, mentions: &Mentions) -> BTreeSet<usize> {
        let flows: BTreeSet<_> =
            mentions.called.iter().filter_map(|name| self.flow_named(name)).collect();
        let through_flows = flows.into_iter().flat_map(|flow| &self.resumed_by_flows[flow]);
        let own = mentions.called.iter().filter_map(|name| self.coroutine_named(name));
        own.chain(through_flows.copied()).collect()
    }

    /// Works that out for each flow. Callees come first; flows that call each other have the same.
    pub(super) fn find_resumed_by_flows(&mut self) {
        let mentions: Vec<_> =
            self.workflow.flows.iter().map(|flow| Mentions::of(&flow.body)).collect();
        let mut calls = DiGraphMap::<usize, ()>::new();
        for (caller, Mentions { called, .. }) in mentions.iter().enumerate() {
            calls.add_node(caller);
            calls.extend(called.iter().filter_map(|name| Some((caller, self.flow_named(name)?))));
        }
        self.resumed_by_flows = vec![BTreeSet::new(); mentions.len()];
        for cycle in kosaraju_scc(&calls) {
            let puppets: BTreeSet<_> =
                cycle.iter().flat_map(|&flow| self.resumed(&mentions[flow])).collect();
            cycle.into_iter().for_each(|flow| self.resumed_by_flows[flow] = puppets.clone());
        }
    }

    /// Gives a variable now to each param that the body may write, or its puppets load, so that it is
    /// older than any `choice`. The others get theirs when they are read.
    pub(super) fn find_params(&mut self, mentions: &Mentions) {
        let mut names: Vec<&str> = self.body.shared.keys().map(String::as_str).collect();
        for name in mentions.called.iter().chain(&mentions.variables) {
            names.push(name);
            match self.callables.get(name) {
                Some(&Callable::Routine(routine)) => {
                    let routine = &self.plan.routines[routine];
                    names.extend(routine.parameters.iter().map(|parameter| &*parameter.name));
                    names.extend(routine.returns.iter().map(|(name, _)| name.as_str()));
                }
                Some(&Callable::Puppet(puppet)) => {
                    let writes = self.workflow.puppets[puppet].writes.iter().flatten();
                    names.extend(writes.map(|typed| typed.name.value.as_str()));
                }
                _ => {}
            }
        }
        let params: BTreeSet<_> =
            names.into_iter().filter_map(|name| self.params.get(name).copied()).collect();
        for param in params {
            if let ParamRole::Declared { .. } = self.plan.params[param].role {
                self.find(&self.plan.params[param].name.clone());
            }
        }
    }
}
