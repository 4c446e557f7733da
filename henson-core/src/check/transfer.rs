//! `send` and `receive`: the channels between groups, and that both ends agree.

use super::checker::{Checker, Receipt};
use crate::diagnostic::{Diagnostic, Span, list};
use crate::ir;
use crate::plan::*;
use crate::types::Type;
use std::collections::{HashMap, HashSet};

impl Checker<'_> {
    fn own_group(&self) -> Option<&str> {
        Some(&self.workflow.groups[self.body.group?].name.value)
    }

    /// What `group` is known to send to this one.
    pub(super) fn arriving_from(&self, group: &str) -> Vec<(String, Type)> {
        let ends = (group.into(), self.own_group().unwrap_or_default().into());
        self.sent.get(&ends).cloned().unwrap_or_default()
    }

    /// Takes in what `group`, which has just been checked, sends.
    pub(super) fn note_sent_by(&mut self, group: &str) {
        for Channel { from, to, values, .. } in
            self.plan.channels.iter().filter(|channel| channel.from == group)
        {
            let before = self.sent.insert((from.clone(), to.clone()), values.clone());
            self.is_stale |= before.unwrap_or_default() != *values
                && self.plan.groups.iter().any(|checked| checked.name == *to);
        }
    }

    /// The channel to or from the group `other`.
    pub(super) fn channel(&mut self, other: &str, is_send: bool, span: Span) -> Option<ChannelId> {
        let Some(own) = self.own_group().map(String::from) else {
            return self.error(span, "only a group's own statements can send and receive");
        };
        let groups = self.workflow.groups.iter().map(|group| group.name.value.as_str());
        if !groups.clone().any(|group| group == other) {
            let error = Diagnostic::new(span, format!("there is no group named `{other}`"));
            return self.report(self.suggest(error, other, groups));
        }
        self.require(own != other, span, || format!("the group `{own}` cannot send to itself"))?;
        let (from, to) = if is_send { (own, other.to_owned()) } else { (other.to_owned(), own) };
        let channels = &mut self.plan.channels;
        let known = channels.ids().find(|&id| channels[id].from == from && channels[id].to == to);
        Some(known.unwrap_or_else(|| {
            channels.push(Channel { from, to, values: Vec::new(), may_drop: false })
        }))
    }

    /// Adds `values` to what the channel carries, and returns their places there.
    pub(super) fn note_send(
        &mut self,
        id: ChannelId,
        values: Vec<(String, Type)>,
        optional: bool,
        span: Span,
    ) -> Vec<usize> {
        self.sends.entry(id).or_insert(span);
        let channel = &mut self.plan.channels[id];
        channel.may_drop |= optional;
        let mut place = |(name, ty): (String, Type)| match channel
            .values
            .iter()
            .position(|known| known.0 == name)
        {
            Some(index) if agree(&channel.values[index].1, &ty) => index,
            Some(index) => {
                let before = &channel.values[index].1;
                self.errors.push(Diagnostic::new(
                    span,
                    format!(
                        "`{name}` is sent to `{}` as `{ty}` here, and elsewhere as `{before}`",
                        channel.to
                    ),
                ));
                index
            }
            None => {
                channel.values.push((name, ty));
                channel.values.len() - 1
            }
        };
        values.into_iter().map(&mut place).collect()
    }

    pub(super) fn note_receive(
        &mut self,
        channel: ChannelId,
        wanted: Vec<(String, Type)>,
        span: Span,
    ) {
        self.receives.push(Receipt { channel, wanted, span });
    }

    fn group_argument(&mut self, group: &ir::Expr, is_send: bool) -> Option<ChannelId> {
        let name = group
            .hyphenated()
            .or_else(|| self.error(group.span, "expected the name of a group"))?;
        self.channel(&name, is_send, group.span)
    }

    pub(super) fn send(
        &mut self,
        group: &ir::Expr,
        values: &[ir::Expr],
        optional: bool,
    ) -> Option<StatementKind> {
        let channel = self.group_argument(group, true)?;
        let (mut operands, mut types) = (Vec::new(), Vec::new());
        for written in values {
            let Some(name) =
                written.name().filter(|name| types.iter().all(|(sent, _)| sent != name))
            else {
                let error = Diagnostic::new(written.span, "values are sent by name, each once");
                self.errors.push(error.help("assign this to a variable of its own first"));
                continue;
            };
            if let Some(value) = self.expr(written)
                && self
                    .require(value.ty.is_plain(), written.span, || {
                        format!("`{}` cannot be sent", value.ty)
                    })
                    .is_some()
            {
                types.push((name.to_owned(), value.ty.clone()));
                operands.push(value);
            }
        }
        let names = self.note_send(channel, types, optional, group.span);
        self.body.sent.insert(channel);
        Some(StatementKind::Action {
            action: Action::Send { channel, optional, names },
            operands,
            result: None,
        })
    }

    /// The condition `receive(group)`.
    pub(super) fn receive(&mut self, arguments: &[ir::Expr], span: Span) -> Option<Expr> {
        let [group] = arguments else {
            return self.error(span, "`receive` takes one group, and binds all that it sends");
        };
        let channel = self.group_argument(group, false)?;
        let values = self.arriving_from(&self.plan.channels[channel].from);
        let declared = |(name, _): &(String, Type)| {
            Some((name.clone(), self.body.shared.get(name)?.ty.clone()?))
        };
        self.note_receive(channel, values.iter().filter_map(declared).collect(), group.span);
        let names: Vec<_> = values.into_iter().map(|(name, _)| name).collect();
        let slots = names.iter().map(|name| self.slot(name)).collect();
        let arrived = self.temporary(Type::BOOL);
        self.exchanging(
            &[],
            &names,
            StatementKind::Action {
                action: Action::Receive { channel, slots },
                operands: Vec::new(),
                result: Some(arrived),
            },
        );
        Some(Expr::flag(arrived))
    }

    pub(super) fn match_channels(&mut self) {
        let received: HashSet<_> = self.receives.iter().map(|receipt| receipt.channel).collect();
        for (&id, &span) in self.sends.iter().filter(|(id, _)| !received.contains(id)) {
            let Channel { from, to, .. } = &self.plan.channels[id];
            let error = Diagnostic::new(
                span,
                format!("`{from}` sends to `{to}`, which never receives from it"),
            );
            self.errors.push(error.help(format!(
                "give `{to}` a `receive {from} …` puppet, or a loop `while receive({from})`"
            )));
        }
        for Receipt { channel, wanted, span } in &self.receives {
            let Channel { from, to, values, .. } = &self.plan.channels[*channel];
            if !self.sends.contains_key(channel) {
                self.errors.push(Diagnostic::new(
                    *span,
                    format!("`{to}` receives from `{from}`, which never sends to it"),
                ));
                continue;
            }
            let types: HashMap<_, _> = values.iter().map(|(name, ty)| (name, ty)).collect();
            for (name, ty) in wanted {
                let error = match types.get(name) {
                    Some(sent) if agree(sent, ty) => continue,
                    Some(sent) => Diagnostic::new(
                        *span,
                        format!(
                            "`{name}` is received as `{ty}`, but `{from}` sends it as `{sent}`"
                        ),
                    ),
                    None => Diagnostic::new(*span, format!("`{from}` does not send `{name}`"))
                        .note(format!(
                            "it sends {}",
                            list(values.iter().map(|value| &value.0), "and")
                        )),
                };
                self.errors.push(error.related(self.sends[channel], "sent here"));
            }
        }
    }
}

/// Whether what is sent as one type can be loaded as the other.
fn agree(a: &Type, b: &Type) -> bool {
    let in_c = |ty: &Type| matches!(ty.to_string().as_str(), "i32" | "usize");
    match (a.element(), b.element()) {
        (Some(a), Some(b)) => a == b || *a == Type::Unknown || *b == Type::Unknown,
        _ => a == b || (a.is_integer() && b.is_integer() && !(in_c(a) && in_c(b))),
    }
}
