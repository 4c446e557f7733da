//! The built-in puppets `send`, `receive` and `timer`.

use super::checker::Checker;
use crate::diagnostic::Spanned;
use crate::ir::BuiltinCommand;
use crate::plan::PuppetBody;
use crate::types::{Scalar, Type};

impl Checker<'_> {
    /// What the puppet at `index` does, if it is built in and its arguments are right.
    pub(super) fn builtin_command(&mut self, index: usize) -> Option<Spanned<BuiltinCommand>> {
        let builtin = self.workflow.puppets[index].builtin.as_ref()?;
        for (name, value) in &builtin.fixed {
            self.fix_param(name, value);
        }
        builtin.command.clone().map_or_else(|error| self.report(error), Some)
    }

    pub(super) fn builtin_body(&mut self, index: usize) -> Option<PuppetBody> {
        let Spanned { value: command, span } = self.builtin_command(index)?;
        Some(match command {
            BuiltinCommand::Timer { action, names } => {
                let slots = |name: &String| {
                    [self.slot(&format!("timer_{name}")), self.slot(&format!("timer_start_{name}"))]
                };
                PuppetBody::Timer { action, timers: names.iter().map(slots).collect() }
            }
            BuiltinCommand::Transfer { is_send, is_async, group, values } => {
                let channel = self.channel(&group, is_send, span)?;
                let typed = |(name, scalar): &(String, Option<Scalar>)| {
                    let declared = self
                        .body
                        .shared
                        .get(name)
                        .and_then(|shared| shared.ty.clone())
                        .filter(|ty| ty.element().is_some());
                    (
                        name.clone(),
                        scalar.map(Type::Scalar).or(declared).unwrap_or(Type::Unknown.array()),
                    )
                };
                let types: Vec<_> = values.iter().map(typed).collect();
                let slots: Vec<_> = values.iter().map(|(name, _)| self.slot(name)).collect();
                if is_send {
                    self.note_send(channel, types, is_async, span);
                    let values =
                        slots.into_iter().zip(values.iter().map(|value| value.1)).collect();
                    PuppetBody::Send {
                        channel,
                        optional: is_async,
                        last: self.body.is_one_loop,
                        values,
                    }
                } else {
                    self.note_receive(channel, types, span);
                    PuppetBody::Receive { channel, slots }
                }
            }
        })
    }
}
