//! The cost matrix, and the calls of steps that may go to another rank.

use super::generator::{Concurrency, Generator};
use super::names::{element_type, item, owned_type};
use super::task::{Description, Run};
use super::tokens::{costs, number};
use crate::ir::{Mode, Passing};
use crate::plan::*;
use crate::types::{Effect, Type};
use proc_macro2::{Ident, TokenStream};
use quote::quote;

impl<'a> Generator<'a> {
    pub(super) fn with_beside<T>(
        &mut self,
        beside: Concurrency,
        generate: impl FnOnce(&mut Self) -> T,
    ) -> T {
        let outer = self.placed.beside;
        self.placed.beside = if beside > outer { beside } else { outer };
        let code = generate(self);
        self.placed.beside = outer;
        code
    }

    /// Whether the call at hand may go to another rank.
    pub(super) fn is_placed(&mut self, id: RoutineId) -> bool {
        let routine = &self.plan.routines[id];
        let least = if routine.traits.effect == Effect::Global {
            Concurrency::Anything
        } else {
            Concurrency::Pure
        };
        let is_of_use = self.placed.beside >= least || !routine.cost.is_empty();
        let is_placed =
            self.setting.has_mpi && self.plan.runs_once() && routine.travels() && is_of_use;
        if is_placed {
            self.placed.spreads = true;
            self.placed.steps.entry(id).or_default();
        }
        is_placed
    }

    /// The outcome of checking that this rank may run a step or puppet.
    pub(super) fn expect_here(
        kind: &str,
        id: impl Id,
        name: &str,
        cost: &Costs,
    ) -> Option<TokenStream> {
        let costed = item(&format!("COST_OF_{kind}"), id, name);
        (!cost.is_empty()).then(|| quote! { #costed.expect_here()?; })
    }

    /// The statics of the steps and puppets that have a cost, and their names.
    pub(super) fn costed(&self) -> (TokenStream, Vec<Ident>) {
        let (plan, placed) = (self.plan, &self.placed);
        let groups = plan.groups.iter().filter(|_| !plan.machines.is_empty());
        let groups: Vec<_> =
            groups.map(|group| (&group.name, plan.reachable(&group.body))).collect();
        let steps =
            plan.routines.entries().map(|(id, step)| ("step", id.index(), &step.name, &step.cost));
        let puppets = plan
            .puppets
            .entries()
            .map(|(id, puppet)| ("puppet", id.index(), &puppet.name, &puppet.cost));
        let define = |(kind, id, name, cost): (&str, usize, &String, &Costs)| {
            let has = |reached: &Reachable| {
                if kind == "step" {
                    reached.routines.contains(&Id::new(id))
                } else {
                    reached.puppets.contains(&Id::new(id))
                }
            };
            let moves =
                has(&placed.carried) || kind == "step" && placed.steps.contains_key(&Id::new(id));
            let (costed, stays) = (
                item(&format!("COST_OF_{}", kind.to_uppercase()), RoutineId::new(id), name),
                plan.runs_once() && !moves,
            );
            let (name, cost) = (format!("{kind} `{name}`"), costs(cost));
            let groups = groups.iter().filter(|(_, reached)| has(reached)).map(|(name, _)| name);
            let definition = quote! {
                static #costed: rt::Costed = rt::Costed { name: #name, cost: #cost, groups: &[#(#groups),*], stays: #stays };
            };
            (definition, costed)
        };
        steps.chain(puppets).filter(|(.., cost)| !cost.is_empty()).map(define).unzip()
    }

    fn call_task(&mut self, id: RoutineId, run: Run) -> Ident {
        let Routine { cost, traits, .. } = &self.plan.routines[id];
        let (role, is_global) = (quote! { Call }, traits.effect == Effect::Global);
        self.add_task(
            Description { role, cost: cost.clone(), is_global, ..Description::default() },
            run,
        )
    }

    /// Runs the command in `start`, which `check` may forbid here.
    pub(super) fn placed_command(
        &mut self,
        id: RoutineId,
        check: Option<TokenStream>,
    ) -> TokenStream {
        let known = self.placed.steps[&id].clone();
        let task = known.unwrap_or_else(|| self.call_task(id, Run::Path(quote! { rt::COMMAND })));
        self.placed.steps.insert(id, Some(task.clone()));
        quote! { rt::placed_command(rt::cost_estimate!(false, false), &#task, start, || { #check Ok(()) }) }
    }

    /// Makes a step's `call`, which leaves its `outputs`, here or on another rank. Its parameters are all worked out.
    pub(super) fn placed_call(
        &mut self,
        id: RoutineId,
        call: &TokenStream,
        outputs: &[Ident],
        here: TokenStream,
    ) -> TokenStream {
        let routine = &self.plan.routines[id];
        let parameter = |(index, parameter): (usize, &Parameter)| {
            let (holder, own, element) = (
                self.holder(parameter.variable),
                owned_type(&parameter.ty),
                element_type(&parameter.ty),
            );
            let is_owned = parameter.computed.is_some() || routine.passing(index) == Passing::Value;
            let (index, owned) = (number(index), is_owned.then(|| quote! { .to_owned() }));
            let array = quote! { let #holder = unsafe { cargo[#index].get_array::<#element>() }; };
            match (&parameter.ty, parameter.mode) {
                (Type::Str, _) => (
                    quote! { rt::Capture::text(&#holder) },
                    quote! { let #holder = unsafe { cargo[#index].get_text() } #owned; },
                ),
                (Type::Array(_), Mode::In) => (
                    quote! { rt::Capture::items(&#holder[..], rt::CaptureMode::Whole) },
                    quote! { #array let #holder = #holder.items() #owned; },
                ),
                (Type::Array(_), _) => (
                    quote! { rt::Capture::output(#holder) },
                    quote! { #array let #holder = #holder.items_mut(); },
                ),
                _ => (
                    quote! { rt::Capture::value(#holder) },
                    quote! { let mut #holder: #own = cargo[#index].get(); },
                ),
            }
        };
        let (cargo, unloaded): (Vec<_>, TokenStream) =
            routine.parameters.iter().enumerate().map(parameter).unzip();
        let body = quote! { #unloaded if let rt::TaskOp::Call(writer) = ask { #call #(writer.put(&#outputs);)* } };
        let (task, taken) =
            (self.call_task(id, Run::Body(body)), outputs.iter().map(|_| quote! { reader.take() }));
        quote! {
            let cargo = [#(#cargo),*];
            let here = || { #here };
            unsafe { rt::placed(rt::cost_estimate!(false, false), &#task, &cargo, |reader| (#(#taken),*), here) }
        }
    }
}
