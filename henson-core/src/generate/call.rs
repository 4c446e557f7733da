//! Calls of steps and flows.

use super::generator::Generator;
use super::names::item;
use super::routine::has_function;
use crate::ir::{Mode, Passing};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

impl<'a> Generator<'a> {
    pub(super) fn call(
        &mut self,
        id: RoutineId,
        arguments: &'a [Argument],
        results: &[Option<VariableId>],
    ) -> TokenStream {
        let routine = &self.plan.routines[id];
        let parameters =
            routine.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_passed());
        let written: Vec<_> = arguments
            .iter()
            .filter_map(
                |argument| if let Argument::InPlace(place) = argument { Some(place) } else { None },
            )
            .collect();
        let mut code = self.overlap_checks(&written);
        let mut values = Vec::new();
        for ((index, parameter), argument) in parameters.zip(arguments) {
            values.push(match argument {
                Argument::In(value)
                    if value.ty.scalar().is_none() && routine.passing(index) == Passing::Value =>
                {
                    self.value(value)
                }
                Argument::In(value) => self.input(value, &written),
                Argument::Fresh(variable) => {
                    let holder = self.holder(*variable);
                    quote! { rt::Out::New(#holder.output()) }
                }
                Argument::InPlace(place) => match self.place_mut(place) {
                    place if parameter.mode == Mode::Out && parameter.length.is_some() => {
                        quote! { rt::Out::Place(#place) }
                    }
                    place => place,
                },
            });
        }
        self.inlining.note_call(id);
        let call = if has_function(routine) {
            let function = item(
                if routine.is_flow() {
                    "flow"
                } else if self.is_placed(id) {
                    "placed"
                } else {
                    "step"
                },
                id,
                &routine.name,
            );
            let depth = routine.is_flow().then(|| quote! { depth, });
            quote! { #function(#depth #(#values),*) }
        } else {
            let names: Vec<_> = routine
                .parameters
                .iter()
                .filter(|parameter| parameter.is_passed())
                .map(|parameter| self.holder(parameter.variable))
                .collect();
            let body = self.step_body(id, false);
            quote! { (match (#(#values,)*) { (#(mut #names,)*) => { #body } }) }
        };
        let sets_up = routine.traits.sets_up && !routine.is_flow();
        let call = self.tried(if sets_up {
            quote! { rt::setting_up(|| #call) }
        } else {
            call
        });
        code.extend(self.store_all(results, call));
        code
    }

    /// Gives `results` the value of `call`, which is a tuple if they are several.
    pub(super) fn store_all(
        &mut self,
        results: &[Option<VariableId>],
        call: TokenStream,
    ) -> TokenStream {
        match results {
            [Some(result)] => self.store(*result, call),
            _ if results.iter().all(Option::is_none) => quote! { #call; },
            _ => {
                let names: Vec<_> =
                    (0..results.len()).map(|index| format_ident!("result{index}")).collect();
                let stores: Vec<_> = results
                    .iter()
                    .zip(&names)
                    .filter_map(|(result, name)| Some(self.store((*result)?, quote! { #name })))
                    .collect();
                quote! {{ let (#(#names),*) = #call; #(#stores)* }}
            }
        }
    }

    fn ranges_of(&mut self, variable: VariableId, written: &[&'a Place]) -> Vec<TokenStream> {
        written
            .iter()
            .filter(|place| place.variable == variable)
            .map(|place| self.range(variable, &place.subscript.indices()))
            .collect()
    }

    fn overlap_checks(&mut self, written: &[&'a Place]) -> TokenStream {
        let mut variables: Vec<_> = written.iter().map(|place| place.variable).collect();
        variables.sort();
        let repeated =
            variables.chunk_by(PartialEq::eq).filter(|same| same.len() > 1).map(|same| same[0]);
        let check = |variable: VariableId| {
            let (name, ranges) =
                (&self.plan.variables[variable].name, self.ranges_of(variable, written));
            let check = self.tried(quote! { rt::expect_disjoint(#name, &[#(#ranges),*]) });
            quote! { #check; }
        };
        repeated.map(check).collect()
    }

    /// An input, which is copied if the same call writes over it.
    fn input(&mut self, value: &'a Expr, written: &[&'a Place]) -> TokenStream {
        if !matches!(value.ty, Type::Array(_) | Type::Str)
            || !written.iter().any(|place| value.variables().contains(&place.variable))
        {
            return self.borrowed(value);
        }
        let Some(place) = value.place().filter(|_| value.ty != Type::Str) else {
            let copy = self.value(value);
            return quote! { &(#copy)[..] };
        };
        let indices: Vec<_> = value.operands().iter().skip(1).collect();
        let (items, read, written) = (
            self.borrowed(value),
            self.range(place.variable, &indices),
            self.ranges_of(place.variable, written),
        );
        quote! { &*rt::unaliased(#items, #read, &[#(#written),*]) }
    }

    pub(super) fn command(&mut self, id: RoutineId, launch: &'a Launch) -> TokenStream {
        let (running, start) =
            (item("STEP", id, &self.plan.routines[id].name), self.launch(launch));
        let Routine { name, cost, .. } = &self.plan.routines[id];
        let run = match Self::expect_here("STEP", id, name, cost) {
            check if self.is_placed(id) => self.placed_command(id, check),
            check => quote! { #check rt::command(start) },
        };
        let call = self.tried(quote! {
            rt::named(&#running, || { let start = &mut rt::Start::new(); #start #run })
        });
        quote! { #call; }
    }
}
