//! Checks the groups, or the workflow's `run`.

use super::body::{BodyBuilder, BodyKind, Context};
use super::declarations::Declarations;
use super::puppet;
use super::statement::check_block;
use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::plan::{Action, Group, StatementKind};
use std::collections::BTreeMap;

/// Checks `run`, and the groups with these indices in this `order`.
pub fn check_all(context: &mut Context, order: &[usize]) {
    let workflow = context.declarations.workflow;
    if let Some(run) = &workflow.run {
        let group = check(context, BodyKind::Run, &run.value);
        context.builder.plan.groups.push(group);
    }
    for &index in order {
        let ir::Group { name, ranks, per_node, body, .. } = &workflow.groups[index];
        let group = check(context, BodyKind::Group(index), body);
        context.builder.plan.groups.push(Group {
            name: name.value.clone(),
            ranks: *ranks,
            per_node: per_node.as_ref().map(|count| count.value),
            ..group
        });
        context.channels.finish_group(&name.value, &context.builder.plan);
    }
    workflow.groups.iter().for_each(|group| check_keys(context, group));
}

/// Checks the keys of a group, once all channels are known, and gives those to it its `ahead`.
fn check_keys(context: &mut Context, ir::Group { name, ranks, per_node, ahead, .. }: &ir::Group) {
    let name = &name.value;
    if let (Some(_), Some(per_node)) = (ranks, per_node) {
        let error =
            Diagnostic::new(per_node.span, format!("`{name}` has both `ranks` and `per_node`"));
        context
            .errors
            .push(error.help("with `per_node`, its size follows from the number of nodes"));
    }
    let Some(ahead) = ahead else { return };
    let channels = &mut context.builder.plan.channels;
    let incoming: Vec<_> = channels.ids().filter(|&id| channels[id].to == *name).collect();
    if incoming.is_empty() {
        let message = format!("`ahead` limits the groups that send to `{name}`, but none does");
        context
            .errors
            .push(Diagnostic::new(ahead.span, message).help("put it on the group that receives"));
    }
    incoming.into_iter().for_each(|id| channels[id].ahead = Some(ahead.value));
}

/// Returns a group with no name or size.
fn check(context: &mut Context, kind: BodyKind, statements: &[ir::Statement]) -> Group {
    let mut body = BodyBuilder::new(context, kind, statements);
    body.is_one_loop = is_one_controlled_loop(body.declarations, statements);
    // For each channel, the position after the last statement that sends on it.
    let mut last_sends = BTreeMap::new();
    for statement in statements.chunks(1) {
        check_block(&mut body, statement);
        for channel in std::mem::take(&mut body.sends_on) {
            last_sends.insert(channel, body.code.statements.len());
        }
    }
    // A channel is closed there, because later statements may wait for an answer that the
    // receiver sends only after its loop has ended.
    let mut closes: Vec<_> =
        last_sends.into_iter().filter(|(_, at)| *at < body.code.statements.len()).collect();
    closes.sort_by_key(|&(_, at)| std::cmp::Reverse(at));
    for (channel, at) in closes {
        let close = StatementKind::Action {
            action: Action::Close(channel),
            operands: Vec::new(),
            result: None,
        };
        body.code.statements.insert(at, body.code.internal(close));
    }
    let puppets = body
        .puppets
        .clone()
        .into_iter()
        .filter_map(|declared| puppet::instance(&mut body, declared))
        .collect();
    Group { name: String::new(), ranks: None, per_node: None, puppets, body: body.finish().0 }
}

/// Whether `statements` are one loop that a puppet controls, with no other such loop inside.
fn is_one_controlled_loop(declarations: &Declarations, statements: &[ir::Statement]) -> bool {
    let is_controlled = |statement: &ir::Statement| {
        let is_loop = matches!(
            statement.value,
            ir::StatementKind::While { .. } | ir::StatementKind::Pipe { .. }
        );
        let head = statement.expr().and_then(ir::Expr::name);
        is_loop && head.is_some_and(|name| declarations.coroutine(name).is_some())
    };
    let [only] = statements else { return false };
    let mut count = 0;
    only.walk(&mut |statement| count += usize::from(is_controlled(statement)));
    is_controlled(only) && count == 1
}
