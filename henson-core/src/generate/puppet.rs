//! Puppets and channels: their statics, and the statements that resume them.

use super::generator::Generator;
use super::names::{self, kind, puppet_symbol};
use super::rust::puppet_program;
use super::tokens::{load, number, save};
use crate::ir::Binary;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::{BTreeSet, HashMap, HashSet};

impl<'a> Generator<'a> {
    pub(super) fn channel_static(&self, id: ChannelId) -> TokenStream {
        let Channel { from, to, values, may_drop } = &self.plan.channels[id];
        let (channel, id, values) =
            (names::channel(id), number(id.index()), values.iter().map(|(name, _)| name));
        quote! { static #channel: rt::Channel = unsafe { rt::Channel::new(#id, [#from, #to], &[#(#values),*], #may_drop) }; }
    }

    /// For each of a channel's names, the slot among `slots` that takes it.
    pub(super) fn receiving_slots(&self, channel: ChannelId, slots: &[SlotId]) -> TokenStream {
        let named: HashMap<_, _> =
            slots.iter().map(|&slot| (&self.plan.slots[slot], self.slot(slot))).collect();
        let slot = |(name, _): &(String, Type)| match named.get(name) {
            Some(slot) => quote! { Some(&#slot) },
            None => quote! { None },
        };
        let slots = self.plan.channels[channel].values.iter().map(slot);
        quote! { &[#(#slots),*] }
    }

    pub(super) fn puppet_reference(&self, id: PuppetId) -> TokenStream {
        let puppet = self.puppet(id);
        match self.plan.puppets[id].body {
            PuppetBody::Program { is_pure: true } => quote! { &#puppet.puppet },
            _ => quote! { &#puppet },
        }
    }

    pub(super) fn puppet_static(&self, id: PuppetId, members: &BTreeSet<PuppetId>) -> TokenStream {
        let Puppet { name, body, function, stack, ok_codes, .. } = &self.plan.puppets[id];
        let (puppet, stack, symbol) =
            (self.puppet(id), number(stack.unwrap_or(0)), format_ident!("{}", puppet_symbol(name)));
        let new = |body: TokenStream| quote! { unsafe { rt::Puppet::new(#name, #body, #stack, &[#(#ok_codes),*]) } };
        let PuppetBody::Program { is_pure } = body else {
            let step = self.builtin(body);
            let new = new(quote! { rt::Body::Builtin(|stop| #step) });
            return quote! { static #puppet: rt::Puppet = #new; };
        };
        let mut new = new(quote! { rt::Body::Program(&#symbol) });
        new.extend(members.contains(&id).then(|| quote! { .member() }));
        let definition = if *is_pure {
            quote! { rt::PurePuppet = rt::PurePuppet::new(#new) }
        } else {
            quote! { rt::Puppet = #new }
        };
        let program = match function.map(|count| puppet_program(name, count)) {
            Some(program) => quote! { static #symbol: rt::Program = #program; },
            None => quote! { unsafe extern "C" { static #symbol: rt::Program; } },
        };
        quote! { #program static #puppet: #definition; }
    }

    fn builtin(&self, body: &PuppetBody) -> TokenStream {
        match body {
            PuppetBody::Send { channel, optional, last, values } => {
                let parcel = |(slot, scalar): &(SlotId, _)| {
                    let name = self.plan.channels[*channel]
                        .values
                        .iter()
                        .position(|(name, _)| *name == self.plan.slots[*slot]);
                    let (name, slot, kind) = (name.map(number), self.slot(*slot), kind(*scalar));
                    quote! { rt::Parcel::saved(#name, &#slot, #kind)? }
                };
                let (parcels, channel) = (values.iter().map(parcel), names::channel(*channel));
                quote! { rt::send(&#channel, [stop, #last, #optional], || Ok([#(#parcels),*])) }
            }
            PuppetBody::Receive { channel, slots } => {
                let (slots, channel) =
                    (self.receiving_slots(*channel, slots), names::channel(*channel));
                quote! { rt::receive(&#channel, stop, #slots) }
            }
            PuppetBody::Timer { action, timers } => {
                let timers: Vec<_> = timers
                    .iter()
                    .map(|slots| slots.map(|slot| self.slot(slot)))
                    .map(|[value, start]| quote! { rt::Timer(&#value, &#start) })
                    .collect();
                let (first, second) = (&timers[0], timers.get(1));
                match action {
                    TimerAction::Start => quote! { #first.start() },
                    TimerAction::Stop { increment } => quote! { #first.stop(#increment) },
                    TimerAction::Reset => quote! { #first.reset() },
                    TimerAction::Report => quote! { #first.report() },
                    TimerAction::Compare { operator, root } => {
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
            PuppetBody::Program { .. } => unreachable!("a program is not built in"),
        }
    }

    /// Statements that fill in `start`.
    pub(super) fn launch(&mut self, launch: &'a Launch) -> TokenStream {
        let mut code = TokenStream::new();
        let mut fixed = String::new();
        let flush = |fixed: &mut String| {
            Some(std::mem::take(fixed))
                .filter(|words| !words.is_empty())
                .map(|words| quote! { start.fixed(#words); })
        };
        for word in &launch.words {
            match word {
                Word::One(format) if let Some(text) = format.constant() => {
                    fixed.extend([&text, "\0"])
                }
                Word::Split(format) if let Some(text) = format.constant() => {
                    fixed.extend(text.split_ascii_whitespace().flat_map(|word| [word, "\0"]))
                }
                Word::One(format) | Word::Split(format) => {
                    let (method, arguments) = (
                        if matches!(word, Word::One(_)) {
                            quote! { word }
                        } else {
                            quote! { split }
                        },
                        self.format(format, ""),
                    );
                    code.extend(
                        flush(&mut fixed)
                            .into_iter()
                            .chain([quote! { start.#method(format_args!(#arguments))?; }]),
                    );
                }
                Word::Each(list) => {
                    let list = self.borrowed(list);
                    code.extend(
                        flush(&mut fixed)
                            .into_iter()
                            .chain([quote! { for word in #list { start.word(word)?; } }]),
                    );
                }
            }
        }
        code.extend(flush(&mut fixed));
        for (key, text) in launch.settings() {
            let (key, arguments) = (format_ident!("{key}"), self.format(text, ""));
            code.extend(quote! { start.#key = Some(format!(#arguments)); });
        }
        code
    }

    fn puppet_launch(&mut self, id: PuppetId, launch: &'a Launch) -> TokenStream {
        let Puppet { name, cost, .. } = &self.plan.puppets[id];
        let (check, start) = (Self::expect_here("PUPPET", id, name, cost), self.launch(launch));
        quote! { #check #start }
    }

    pub(super) fn resume(&mut self, resume: &'a Resume) -> TokenStream {
        let (puppet, tested, mut start) = (
            self.puppet(resume.puppet),
            resume.tested,
            self.puppet_launch(resume.puppet, &resume.launch),
        );
        if !self.varying_puppets.contains(&resume.puppet) {
            start.extend(quote! { start.is_constant = true; });
        }
        let stopping =
            resume.stopping.iter().map(|stopping| self.value(stopping)).collect::<Vec<_>>();
        let start = quote! { |start| { #start Ok(()) } };
        let call = match self.inlining.takes_resume() {
            true => self.tried(quote! { #puppet.resume(#tested, #start) }),
            false => self.tried(quote! { #puppet.resume_apart(#tested, &#start) }),
        };
        let mut code = quote! { #(#puppet.warn(#stopping);)* #call; };
        // If the first pass is the stop pass, the statements that set its arguments have never run.
        let variables = resume.launch.exprs().into_iter().flat_map(Expr::variables);
        let own: Vec<_> = variables.filter(|&variable| self.is_own(variable)).collect();
        let variables: Vec<_> = own.into_iter().map(|variable| self.holder(variable)).collect();
        if !variables.is_empty() {
            code =
                quote! { if #puppet.is_suspended() || #(#variables.peek().is_some())&&* { #code } };
        }
        if let Some((flag, agrees)) = resume.ends {
            let (flag, agree) = (
                self.holder(flag),
                agrees.then(|| self.tried(quote! { rt::agree_on_lost_arrays() })).into_iter(),
            );
            code.extend(
                quote! { if #puppet.ends_loop() && !*#flag.get() { #flag.set(true); #(#agree;)* } },
            );
        }
        code
    }

    pub(super) fn run_pure(&mut self, statement: &'a StatementKind) -> TokenStream {
        let StatementKind::RunPure { puppet, launch, tested, reads, writes, code } = statement
        else {
            return quote! {};
        };
        let (puppet, start) = (self.puppet(*puppet), self.puppet_launch(*puppet, launch));
        let (mut inputs, mut steps) = (TokenStream::new(), TokenStream::new());
        for (index, (name, value)) in reads.iter().enumerate() {
            if value.ty.element().is_some() {
                let (input, items) = (format_ident!("input{index}"), self.borrowed(value));
                inputs.extend(quote! { let #input = #items; });
                steps.extend(quote! { unsafe { run.lend(#name, #input) }; });
            } else {
                steps.extend(save(quote! { run.slot(#name) }, &value.ty, self.value(value)));
            }
        }
        let call = self.tried(quote! { run.run(#tested, |start| { #start Ok(()) }) });
        steps.extend(self.store(*code, call));
        for (name, variable) in writes {
            let read = load(quote! { slot }, &self.plan.variables[*variable].ty);
            let value = self.tried(quote! { run.result(#name, |slot| #read) });
            steps.extend(self.store(*variable, value));
        }
        quote! {{ #inputs let mut run = #puppet.begin(); #steps }}
    }
}

/// The puppets that are started, somewhere, with the value of a variable.
pub fn with_varying_arguments(plan: &Plan) -> HashSet<PuppetId> {
    let mut found = HashSet::new();
    let is_param =
        |variable: VariableId| matches!(plan.variables[variable].storage, Storage::Param(_));
    for body in plan.bodies() {
        body.walk(&mut |statement| {
            if let StatementKind::Resume(resume) = &statement.kind
                && !resume.launch.exprs().into_iter().flat_map(Expr::variables).all(is_param)
            {
                found.insert(resume.puppet);
            }
        });
    }
    found
}
