//! The statics that stand for channels, puppets and costs.

use super::names::{self, item, kind, puppet_symbol};
use super::tokens::{costs, number};
use crate::ir::Binary;
use crate::plan::*;
use crate::schedule::Placement;
use crate::types::Type;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use std::collections::HashMap;

pub fn channel_static(id: ChannelId, channel: &Channel) -> TokenStream {
    let Channel { from, to, values, may_drop, sends, ahead } = channel;
    let name = names::channel(id);
    let id = number(id.index());
    let values = values.iter().map(|(name, _)| name);
    let sends = number(*sends);
    let ahead = ahead.map(number).map_or(quote! { None }, |steps| quote! { Some(#steps) });
    quote! {
        static #name: rt::Channel = unsafe {
            rt::Channel::new(#id, [#from, #to], &[#(#values),*], #may_drop, #sends, #ahead)
        };
    }
}

/// A list that has, for each of a channel's values, the one of `slots` that receives it.
pub fn receiving_slots(plan: &Plan, channel: ChannelId, slots: &[SlotId]) -> TokenStream {
    let named: HashMap<_, _> =
        slots.iter().map(|&slot| (&plan.slots[slot], names::slot(plan, slot))).collect();
    let slot = |(name, _): &(String, Type)| match named.get(name) {
        Some(slot) => quote! { Some(&#slot) },
        None => quote! { None },
    };
    let slots = plan.channels[channel].values.iter().map(slot);
    quote! { &[#(#slots),*] }
}

/// A `&rt::Puppet`, also for a pure puppet, whose static wraps one.
pub fn puppet_reference(plan: &Plan, id: PuppetId) -> TokenStream {
    let puppet = names::puppet(plan, id);
    match plan.puppets[id].body {
        PuppetBody::Program { is_pure: true } => quote! { &#puppet.puppet },
        _ => quote! { &#puppet },
    }
}

/// The puppet `is_member` if an ensemble uses it.
pub fn puppet_static(plan: &Plan, id: PuppetId, is_member: bool) -> TokenStream {
    let Puppet { name, body, function, stack, ok_codes, .. } = &plan.puppets[id];
    let puppet = names::puppet(plan, id);
    let stack = number(stack.unwrap_or(0));
    let new = |body| quote! { unsafe { rt::Puppet::new(#name, #body, #stack, &[#(#ok_codes),*]) } };
    let PuppetBody::Program { is_pure } = body else {
        let new = new(match body {
            PuppetBody::Executable { .. } => quote! { rt::Body::Executable },
            _ => {
                let call = builtin_call(plan, body);
                quote! { rt::Body::Builtin(|stop| #call) }
            }
        });
        return quote! { static #puppet: rt::Puppet = #new; };
    };
    let symbol = format_ident!("{}", puppet_symbol(name));
    let mut new = new(quote! { rt::Body::Program(&#symbol) });
    new.extend(is_member.then(|| quote! { .member() }));
    let definition = match is_pure {
        true => quote! { rt::PurePuppet = rt::PurePuppet::new(#new) },
        false => quote! { rt::Puppet = #new },
    };
    let program = match function.map(|parameters| function_program(name, parameters)) {
        Some(program) => quote! { static #symbol: rt::Program = #program; },
        None => quote! { unsafe extern "C" { static #symbol: rt::Program; } },
    };
    quote! { #program static #puppet: #definition; }
}

/// The program of a puppet that is the Rust function `name`. It parses one word for each parameter.
fn function_program(name: &str, parameters: usize) -> TokenStream {
    let function = Ident::new_raw(name, Span::call_site());
    let words: Vec<_> = (1..=parameters).map(|index| format_ident!("word{index}")).collect();
    quote! {
        rt::function_program!(|words| {
            let [_, #(#words),*] = words else { unreachable!("the workflow passes each parameter") };
            Ok(self::#function(#(rt::argument(#words)?),*))
        })
    }
}

/// What a built-in puppet does each time that it is resumed.
fn builtin_call(plan: &Plan, body: &PuppetBody) -> TokenStream {
    match body {
        PuppetBody::Send { channel, optional, last, values } => {
            let parcel = |&(slot, scalar): &(SlotId, _)| {
                let mut carried = plan.channels[*channel].values.iter();
                let position = carried.position(|(name, _)| *name == plan.slots[slot]).map(number);
                let slot = names::slot(plan, slot);
                let kind = kind(scalar);
                quote! { rt::Parcel::saved(#position, &#slot, #kind)? }
            };
            let parcels = values.iter().map(parcel);
            let channel = names::channel(*channel);
            quote! { rt::send(&#channel, [stop, #last, #optional], || Ok([#(#parcels),*])) }
        }
        PuppetBody::Receive { channel, slots } => {
            let slots = receiving_slots(plan, *channel, slots);
            let channel = names::channel(*channel);
            quote! { rt::receive(&#channel, stop, #slots) }
        }
        PuppetBody::Timer { action, timers } => {
            let timer = |position: usize| {
                let [value, start] = timers[position].map(|slot| names::slot(plan, slot));
                quote! { rt::Timer(&#value, &#start) }
            };
            let first = timer(0);
            match action {
                TimerAction::Start => quote! { #first.start() },
                TimerAction::Stop { increment } => quote! { #first.stop(#increment) },
                TimerAction::Reset => quote! { #first.reset() },
                TimerAction::Report => quote! { #first.report() },
                TimerAction::Compare { operator, root } => {
                    let second = timer(1);
                    let holds = match operator {
                        Binary::Lt => quote! { is_lt },
                        Binary::Le => quote! { is_le },
                        Binary::Gt => quote! { is_gt },
                        _ => quote! { is_ge },
                    };
                    quote! { #first.compare(&#second, ::std::cmp::Ordering::#holds, #root) }
                }
            }
        }
        PuppetBody::Program { .. } | PuppetBody::Executable { .. } => {
            unreachable!("a program is not built in")
        }
    }
}

/// The name and the definition of a static for each step and puppet that has a `cost`.
pub fn cost_statics(plan: &Plan, placement: &Placement) -> Vec<(Ident, TokenStream)> {
    let groups = plan.groups.iter().filter(|_| !plan.machines.is_empty());
    let groups: Vec<_> = groups.map(|group| (&group.name, plan.reachable(&group.body))).collect();
    let define = |name: Ident,
                  shown: String,
                  cost,
                  moves: bool,
                  uses: &dyn Fn(&Reachable) -> bool| {
        let cost = costs(cost);
        let groups = groups.iter().filter(|(_, reachable)| uses(reachable)).map(|(name, _)| name);
        let stays = plan.runs_once() && !moves;
        let definition = quote! {
            static #name: rt::DeclaredCost =
                rt::DeclaredCost { name: #shown, cost: #cost, groups: &[#(#groups),*], stays: #stays };
        };
        (name, definition)
    };
    let steps = plan.routines.entries().filter_map(|(id, Routine { name, cost, .. })| {
        let moves = placement.movable_steps.contains(&id);
        let uses = |reachable: &Reachable| reachable.routines.contains(&id);
        Some(define(step_cost(plan, id)?, format!("step `{name}`"), cost, moves, &uses))
    });
    let puppets = plan.puppets.entries().filter_map(|(id, Puppet { name, cost, .. })| {
        let moves = placement.movable_puppets.contains(&id);
        let uses = |reachable: &Reachable| reachable.puppets.contains(&id);
        Some(define(puppet_cost(plan, id)?, format!("puppet `{name}`"), cost, moves, &uses))
    });
    steps.chain(puppets).collect()
}

fn step_cost(plan: &Plan, id: RoutineId) -> Option<Ident> {
    let Routine { name, cost, .. } = &plan.routines[id];
    (!cost.is_empty()).then(|| item("COST_OF_STEP", id, name))
}

fn puppet_cost(plan: &Plan, id: PuppetId) -> Option<Ident> {
    let Puppet { name, cost, .. } = &plan.puppets[id];
    (!cost.is_empty()).then(|| item("COST_OF_PUPPET", id, name))
}

/// A statement that fails if the step's `cost` forbids it on this rank's machine.
pub fn step_cost_check(plan: &Plan, id: RoutineId) -> Option<TokenStream> {
    step_cost(plan, id).map(|cost| quote! { #cost.expect_here()?; })
}

/// A statement that fails if the puppet's `cost` forbids it on this rank's machine.
pub fn puppet_cost_check(plan: &Plan, id: PuppetId) -> Option<TokenStream> {
    puppet_cost(plan, id).map(|cost| quote! { #cost.expect_here()?; })
}
