//! Adds a puppet to the plan when it is first used.

use crate::check::body::BodyBuilder;
use crate::check::declarations::DeclaredPuppet;
use crate::diagnostic::Spanned;
use crate::ir::{self, BuiltinCommand, TimerAction};
use crate::plan::{Puppet, PuppetBody, PuppetId};
use crate::types::{Scalar, Type};

/// The plan's puppet for `declared`.
pub fn instance(body: &mut BodyBuilder, declared: DeclaredPuppet) -> Option<PuppetId> {
    let puppet = body.declarations.puppet(declared);
    let is_transfer = matches!(puppet.builtin_name(), Some("send" | "receive"));
    let key = (declared, body.group().filter(|_| is_transfer));
    if let Some(known) = body.builder.instances.get(&key) {
        return Some(*known);
    }
    let implementation = match &puppet.builtin {
        Some(builtin) => builtin_body(body, builtin)?,
        None if puppet.launch.executable.is_some() => {
            PuppetBody::Executable { is_trusted: puppet.trust }
        }
        None => PuppetBody::Program { is_pure: puppet.pure.is_some() },
    };
    let mut ok_codes = puppet.ok_codes.clone();
    // A comparison of timers returns 1 for false.
    if let PuppetBody::Timer { action: TimerAction::Compare { .. }, .. } = implementation {
        ok_codes.push(1);
    }
    let cost = body.builder.costs(&puppet.cost);
    let id = body.builder.plan.puppets.push(Puppet {
        name: puppet.name.value.clone(),
        declaration: declared.0,
        reads: names(&puppet.reads),
        writes: names(&puppet.writes),
        function: puppet.function,
        body: implementation,
        stack: puppet.stack,
        ok_codes,
        keeps_globals: puppet.keeps_globals,
        cost,
    });
    body.builder.instances.insert(key, id);
    Some(id)
}

pub fn names(list: &Option<Vec<ir::Typed>>) -> Vec<String> {
    list.iter().flatten().map(|typed| typed.name.value.clone()).collect()
}

fn builtin_body(body: &mut BodyBuilder, builtin: &ir::BuiltinPuppet) -> Option<PuppetBody> {
    body.builder.fix_params(&builtin.fixed);
    let Spanned { value: command, span } = match &builtin.command {
        Ok(command) => command,
        Err(error) => return body.errors.report(error.clone()),
    };
    Some(match command {
        BuiltinCommand::Timer { action, names } => {
            let slots = |name| {
                ["timer", "timer_start"]
                    .map(|prefix| body.builder.slot(&format!("{prefix}_{name}")))
            };
            PuppetBody::Timer { action: *action, timers: names.iter().map(slots).collect() }
        }
        BuiltinCommand::Transfer { is_send, is_async, group, values } => {
            let channel = body.channel(group, *is_send, *span)?;
            let typed = |(name, scalar): &(String, Option<Scalar>)| {
                let array = body.shared.type_of(name).filter(|ty| ty.element().is_some());
                (name.clone(), scalar.map(Type::Scalar).or(array).unwrap_or(Type::Unknown.array()))
            };
            let types = values.iter().map(typed).collect();
            let slots: Vec<_> = values.iter().map(|(name, _)| body.builder.slot(name)).collect();
            if *is_send {
                body.add_send(channel, types, *is_async, *span);
                let values =
                    slots.into_iter().zip(values.iter().map(|(_, scalar)| *scalar)).collect();
                PuppetBody::Send { channel, optional: *is_async, last: body.is_one_loop, values }
            } else {
                body.channels.add_receive(channel, types, *span);
                PuppetBody::Receive { channel, slots }
            }
        }
    })
}
