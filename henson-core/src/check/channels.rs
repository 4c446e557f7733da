//! What groups send to each other, and the rule that both ends of each channel agree.

use super::diagnostics::Diagnostics;
use crate::diagnostic::{Diagnostic, Span, list};
use crate::plan::{Channel, ChannelId, Plan};
use crate::types::Type;
use std::collections::{HashMap, HashSet};

/// The names and types that one group sends to another, by the names of the two.
pub type SentValues = HashMap<(String, String), Vec<(String, Type)>>;

pub struct Channels {
    sent: SentValues,
    is_stale: bool,
    /// Where each channel is first sent on.
    first_sends: HashMap<ChannelId, Span>,
    receives: Vec<Receive>,
}

/// A `receive`, with the values that it expects.
struct Receive {
    channel: ChannelId,
    wanted: Vec<(String, Type)>,
    span: Span,
}

impl Channels {
    /// Starts from what an earlier round has found to be `sent`.
    pub fn new(sent: SentValues) -> Self {
        Self { sent, is_stale: false, first_sends: HashMap::new(), receives: Vec::new() }
    }

    pub fn into_sent(self) -> SentValues {
        self.sent
    }

    /// Whether a group was checked before all that is sent to it was known.
    pub fn is_stale(&self) -> bool {
        self.is_stale
    }

    /// What the group `from` is known to send to the group `to`.
    pub fn sent(&self, from: &str, to: &str) -> Vec<(String, Type)> {
        self.sent.get(&(from.into(), to.into())).cloned().unwrap_or_default()
    }

    /// Records what `group` sends, once it has been added to `plan`.
    pub fn finish_group(&mut self, group: &str, plan: &Plan) {
        for Channel { from, to, values, .. } in
            plan.channels.iter().filter(|channel| channel.from == group)
        {
            let before = self.sent.insert((from.clone(), to.clone()), values.clone());
            self.is_stale |= before.unwrap_or_default() != *values
                && plan.groups.iter().any(|checked| checked.name == *to);
        }
    }

    /// Adds `values` to what `channel` carries, and returns their indices there.
    pub fn add_send(
        &mut self,
        id: ChannelId,
        channel: &mut Channel,
        values: Vec<(String, Type)>,
        span: Span,
        errors: &Diagnostics,
    ) -> Vec<usize> {
        self.first_sends.entry(id).or_insert(span);
        let index_of = |(name, ty): (String, Type)| {
            let Some(index) = channel.values.iter().position(|(known, _)| *known == name) else {
                channel.values.push((name, ty));
                return channel.values.len() - 1;
            };
            let before = &channel.values[index].1;
            errors.require(agree(before, &ty), span, || {
                format!(
                    "`{name}` is sent to `{}` as `{ty}` here, and elsewhere as `{before}`",
                    channel.to
                )
            });
            index
        };
        values.into_iter().map(index_of).collect()
    }

    pub fn add_receive(&mut self, channel: ChannelId, wanted: Vec<(String, Type)>, span: Span) {
        self.receives.push(Receive { channel, wanted, span });
    }

    pub fn check_both_ends(&self, plan: &Plan, errors: &Diagnostics) {
        self.each_send_is_received(plan, errors);
        for receive in &self.receives {
            self.received_values_are_sent(receive, plan, errors);
        }
    }

    fn each_send_is_received(&self, plan: &Plan, errors: &Diagnostics) {
        let received: HashSet<_> = self.receives.iter().map(|receive| receive.channel).collect();
        for (&id, &span) in self.first_sends.iter().filter(|(id, _)| !received.contains(id)) {
            let Channel { from, to, .. } = &plan.channels[id];
            let message = format!("`{from}` sends to `{to}`, which never receives from it");
            let help = format!(
                "give `{to}` a statement `receive({from})`, a loop `while receive({from})` or a `receive {from} …` puppet"
            );
            errors.push(Diagnostic::new(span, message).help(help));
        }
    }

    fn received_values_are_sent(&self, receive: &Receive, plan: &Plan, errors: &Diagnostics) {
        let Channel { from, to, values, .. } = &plan.channels[receive.channel];
        let error = |message: String| Diagnostic::new(receive.span, message);
        let Some(&send) = self.first_sends.get(&receive.channel) else {
            return errors
                .push(error(format!("`{to}` receives from `{from}`, which never sends to it")));
        };
        let types: HashMap<_, _> = values.iter().map(|(name, ty)| (name, ty)).collect();
        for (name, ty) in &receive.wanted {
            let error = match types.get(name) {
                Some(sent) if agree(sent, ty) => continue,
                Some(sent) => error(format!(
                    "`{name}` is received as `{ty}`, but `{from}` sends it as `{sent}`"
                )),
                None => {
                    let names = list(values.iter().map(|(name, _)| name), "and");
                    error(format!("`{from}` does not send `{name}`"))
                        .note(format!("it sends {names}"))
                }
            };
            errors.push(error.related(send, "sent here"));
        }
    }
}

/// Whether what is sent as one type can be loaded as the other.
fn agree(a: &Type, b: &Type) -> bool {
    // Other integers load as C's `int` or `size_t` if they fit, but those two have calls of their own.
    let is_exact = |ty: &Type| matches!(ty.to_string().as_str(), "i32" | "usize");
    match (a.element(), b.element()) {
        _ if a.dimensions().zip(b.dimensions()).is_some_and(|(a, b)| a != b) => false,
        (Some(a), Some(b)) => a == b || *a == Type::Unknown || *b == Type::Unknown,
        _ => a == b || (a.is_integer() && b.is_integer() && !(is_exact(a) && is_exact(b))),
    }
}
