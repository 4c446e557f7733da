//! The function of a step or a flow: it works out computed parameters, checks lengths, and calls.

use super::generator::{Concurrency, Generator, Locals};
use super::names::{self, element_type, item, owned_type, step_symbol};
use super::rust::named_type;
use crate::ir::{Mode, Passing, RustFunction};
use crate::plan::*;
use crate::types::{Effect, Type};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

/// Whether all of a routine's types have names here. If not, its body stands at each call.
pub fn has_function(routine: &Routine) -> bool {
    let types = routine.parameters.iter().map(|parameter| &parameter.ty).chain(routine.outputs());
    routine.is_flow() || types.into_iter().all(|ty| !matches!(ty, Type::Rust(_)))
}

impl<'a> Generator<'a> {
    pub(super) fn routine(&mut self, id: RoutineId) -> TokenStream {
        let routine = &self.plan.routines[id];
        self.locals = Locals::default();
        let (running, name) = (item("STEP", id, &routine.name), &routine.name);
        let may_use_files = routine.traits.effect == Effect::Global || routine.is_trusted;
        let running = quote! { static #running: rt::Running = rt::Running::new("step", #name, #may_use_files); };
        if !has_function(routine) || matches!(routine.implementation, Implementation::Command) {
            return running;
        }
        let passed =
            routine.parameters.iter().enumerate().filter(|(_, parameter)| parameter.is_passed());
        let parameters: Vec<_> = passed
            .map(|(index, parameter)| self.parameter(parameter, routine.passing(index)))
            .collect();
        let outcome = match &routine.outputs().map(named_type).collect::<Vec<_>>()[..] {
            [] => quote! { rt::Outcome },
            [one] => quote! { rt::Outcome<#one> },
            several => quote! { rt::Outcome<(#(#several),*)> },
        };
        let Implementation::Flow { body, outputs, passed } = &routine.implementation else {
            let kinds = [("step", false)]
                .into_iter()
                .chain(self.placed.steps.contains_key(&id).then_some(("placed", true)));
            let inline = self.inlining.attribute(id);
            let function = |(kind, is_placed)| {
                let (function, body) = (item(kind, id, name), self.step_body(id, is_placed));
                quote! { #inline fn #function(#(#parameters),*) -> #outcome { #body } }
            };
            return [running].into_iter().chain(kinds.map(function)).collect();
        };
        let (function, mut code) = (item("flow", id, name), self.prologue(routine));
        for &(variable, argument) in passed {
            let (holder, argument) = (self.holder(variable), self.holder(argument));
            let value = match &self.plan.variables[variable] {
                Variable { storage: Storage::Passed, ty: Type::Array(_), .. } => {
                    quote! { unsafe { rt::Passed::new(#argument) } }
                }
                _ => quote! { #argument },
            };
            code.extend(quote! { let #holder = unsafe { rt::Var::new() }; #holder.set(#value); });
        }
        code.extend(self.with_beside(Concurrency::Pure, |generator| generator.block(body)));
        let outputs: Vec<_> = outputs.iter().map(|&output| self.holder(output)).collect();
        quote! {
            fn #function(depth: rt::Depth, #(#parameters),*) -> #outcome {
                let depth = depth.deeper()?;
                #code
                Ok((#(#outputs.take()),*))
            }
        }
    }

    fn parameter(&mut self, parameter: &Parameter, passing: Passing) -> TokenStream {
        let (name, own, element) = (
            self.holder(parameter.variable),
            named_type(&parameter.ty),
            element_type(&parameter.ty),
        );
        match (&parameter.ty, parameter.mode) {
            (Type::Scalar(_), Mode::InOut) => quote! { mut #name: #own },
            (Type::Scalar(_), _) => quote! { #name: #own },
            _ if passing == Passing::Value => quote! { #name: #own },
            (Type::Str, _) => quote! { #name: &str },
            (Type::Rust(_), Mode::In) => quote! { #name: &#own },
            (Type::Rust(_), _) => quote! { #name: &mut #own },
            (_, Mode::In) => quote! { #name: &[#element] },
            (_, Mode::Out) if parameter.length.is_some() => quote! { #name: rt::Out<#element> },
            _ => quote! { #name: &mut [#element] },
        }
    }

    fn prologue(&mut self, routine: &'a Routine) -> TokenStream {
        let mut code = TokenStream::new();
        for parameter in routine.order.iter().map(|&index| &routine.parameters[index]) {
            let (holder, name) = (self.holder(parameter.variable), &parameter.name);
            if let Some(computed) = &parameter.computed {
                let value = self.value(computed);
                code.extend(quote! { let #holder = #value; });
            }
            code.extend(
                match (parameter.length.as_ref().map(|length| self.value(length)), parameter.mode) {
                    (Some(length), Mode::Out) => {
                        quote! { let #holder = #holder.sized(#name, #length)?; }
                    }
                    (Some(length), _) => {
                        quote! { rt::expect_length(#name, #holder.len(), #length)?; }
                    }
                    (None, Mode::Out) if parameter.is_returned() && !routine.is_flow() => {
                        let ty = owned_type(&parameter.ty);
                        quote! { let mut #holder = <#ty>::default(); }
                    }
                    _ => quote! {},
                },
            );
        }
        code
    }

    /// Calls a step whose arguments are in its parameters' variables. Its failures get the caller's line.
    pub(super) fn step_body(&mut self, id: RoutineId, is_placed: bool) -> TokenStream {
        let (routine, span) = (&self.plan.routines[id], self.span.take());
        let (running, prologue) = (item("STEP", id, &routine.name), self.prologue(routine));
        let call = match &routine.implementation {
            Implementation::Rust(function) => self.rust_call(routine, function, &running),
            _ => self.native_call(routine, &running),
        };
        self.span = span;
        let results: Vec<_> =
            (0..routine.returns.len()).map(|index| format_ident!("result{index}")).collect();
        let returned = routine
            .parameters
            .iter()
            .filter(|parameter| parameter.is_returned())
            .map(|parameter| self.holder(parameter.variable));
        let outputs: Vec<_> = results.iter().cloned().chain(returned).collect();
        let (pattern, all) = (tuple(&results), tuple(&outputs));
        let binding = (!results.is_empty()).then(|| quote! { let #pattern = });
        let (call, check) = (
            quote! { #binding #call; },
            Self::expect_here("STEP", id, &routine.name, &routine.cost),
        );
        let here = quote! { #check #call Ok(#all) };
        let body = if is_placed { self.placed_call(id, &call, &outputs, here) } else { here };
        quote! { rt::named(&#running, || { #prologue #body }) }
    }

    fn native_call(&mut self, routine: &Routine, running: &Ident) -> TokenStream {
        let (mut types, mut values, mut strings) = (Vec::new(), Vec::new(), TokenStream::new());
        for parameter in &routine.parameters {
            let (holder, element) = (self.holder(parameter.variable), element_type(&parameter.ty));
            let (ty, value) = match (&parameter.ty, parameter.mode) {
                (Type::Str, _) => {
                    strings.extend(quote! { let #holder = rt::c_string(&#holder)?; });
                    (
                        quote! { _: *const ::std::ffi::c_char, _: usize },
                        quote! { #holder.as_ptr(), #holder.count_bytes() },
                    )
                }
                (Type::Array(_), Mode::In) => (
                    quote! { _: *const #element, _: usize },
                    quote! { #holder.as_ptr(), #holder.len() },
                ),
                (Type::Array(_), _) => (
                    quote! { _: *mut #element, _: usize },
                    quote! { #holder.as_mut_ptr(), #holder.len() },
                ),
                (_, Mode::In) => (quote! { _: #element }, quote! { #holder }),
                _ => (quote! { _: *mut #element }, quote! { &mut #holder }),
            };
            types.push(ty);
            values.push(value);
        }
        let symbol = format_ident!("{}", step_symbol(&routine.name));
        let result = routine.returns.iter().map(|(_, ty)| names::owned_type(ty));
        quote! {{
            unsafe extern "C" { fn #symbol(#(#types),*) #(-> #result)*; }
            #strings
            rt::native(&#running, || unsafe { #symbol(#(#values),*) })?
        }}
    }

    fn rust_call(
        &mut self,
        routine: &Routine,
        function: &RustFunction,
        running: &Ident,
    ) -> TokenStream {
        let value = |(parameter, passing): (&Parameter, &Passing)| match (
            self.holder(parameter.variable),
            passing,
            &parameter.ty,
        ) {
            (holder, Passing::Value, _) => quote! { #holder },
            (holder, Passing::Mutable, Type::Scalar(_)) => quote! { &mut #holder },
            (holder, Passing::Mutable, _) => quote! { &mut *#holder },
            (holder, Passing::OwnerReference, _) => quote! { &#holder[..].to_owned() },
            (holder, Passing::Reference, Type::Rust(_)) => quote! { #holder },
            (holder, Passing::Reference, _) => quote! { &#holder },
        };
        let values: Vec<_> = routine.parameters.iter().zip(&function.passing).map(value).collect();
        let path = function.path.iter().map(|segment| match segment.as_str() {
            "self" => format_ident!("self"),
            name => Ident::new_raw(name, Span::call_site()),
        });
        let call = quote! { rt::rust(&#running, || #(#path)::*(#(#values),*))? };
        if function.returns_result {
            quote! { rt::returned(#call)? }
        } else {
            call
        }
    }
}

fn tuple(names: &[Ident]) -> TokenStream {
    if let [one] = names {
        quote! { #one }
    } else {
        quote! { (#(#names),*) }
    }
}
