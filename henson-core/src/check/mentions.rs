//! The names that a body mentions, which are needed before its statements are checked.

use crate::builtins::Builtin;
use crate::ir::{Expr, ExprKind, Name, Statement, StatementKind};

#[derive(Default)]
pub struct Mentions<'a> {
    /// The names that it may call. A bare name may be a call, so this includes what it reads.
    pub called: Vec<&'a str>,
    /// The names that it only sets or prints.
    pub variables: Vec<&'a str>,
    /// The argument of each `receive`.
    pub senders: Vec<&'a Expr>,
}

impl<'a> Mentions<'a> {
    pub fn of(block: &'a [Statement]) -> Self {
        let mut found = Self::default();
        for statement in block {
            statement.walk(&mut |inner| found.statement(inner));
        }
        found
    }

    fn statement(&mut self, statement: &'a Statement) {
        match &statement.value {
            StatementKind::Revisit(name) => self.called.push(&name.value),
            StatementKind::For { ranks: Some(ranks), .. } => self.expr(ranks),
            StatementKind::Assign { targets, .. } => {
                for target in targets {
                    match target.name() {
                        Some(name) => self.variables.push(name),
                        None => self.expr(target),
                    }
                }
            }
            _ => {}
        }
        if let Some(expr) = statement.expr() {
            self.expr(expr);
        }
    }

    fn expr(&mut self, expr: &'a Expr) {
        expr.walk(&mut |expr| {
            match &expr.value {
                ExprKind::Call(name, arguments)
                    if name.value == Builtin::Receive.name()
                        && let [sender] = &arguments[..] =>
                {
                    self.senders.push(sender)
                }
                _ => self.called.extend(own_name(expr)),
            }
            for value in expr.placeholders() {
                let mut calls = false;
                value.walk(&mut |inner| calls |= matches!(inner.value, ExprKind::Call(..)));
                let list = if calls { &mut self.called } else { &mut self.variables };
                list.extend(names_in(value));
            }
        });
    }
}

/// The names of the variables and callees in `expr`.
pub fn names_in(expr: &Expr) -> Vec<&str> {
    let mut names = Vec::new();
    expr.walk(&mut |inner| names.extend(own_name(inner)));
    names
}

fn own_name(expr: &Expr) -> Option<&str> {
    match &expr.value {
        ExprKind::Name(name) | ExprKind::Call(Name { value: name, .. }, _) => Some(name),
        _ => None,
    }
}
