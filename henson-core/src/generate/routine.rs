//! The functions of steps and flows.

use super::body::{BodyWriter, ProgramState};
use super::expr::ExprWriter;
use super::input::Input;
use super::names::{self, element_type, owned_type};
use super::step::{StepBody, has_function, prologue};
use super::task::TaskHeader;
use super::variables::Variables;
use crate::ir::{Mode, Passing};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::quote;

/// The items of a step or a flow. All calls of a step must have been generated before it.
pub fn routine(input: &Input, state: &mut ProgramState, id: RoutineId) -> TokenStream {
    let routine = &input.plan.routines[id];
    if routine.is_flow() {
        return flow(input, state, id);
    }
    let summary = input.schedule.effects.routines[id];
    let running = names::running_step(input.plan, id);
    let name = &routine.name;
    let may_use_files = summary.is_global() || routine.is_trusted;
    let mut items =
        quote! { static #running: rt::Callee = rt::Callee::new("step", #name, #may_use_files); };
    if !has_function(routine) || matches!(routine.implementation, Implementation::Command) {
        return items;
    }
    let mut exprs = ExprWriter::new(input.plan, input.setting.snippets);
    let parameters = parameters(&mut exprs.variables, routine);
    let outcome = outcome_type(routine);
    let inline = state.inlining.attribute(id);
    let function = |is_placed, body| {
        let function = names::function(input.plan, id, is_placed);
        quote! { #inline fn #function(#(#parameters),*) -> #outcome { #body } }
    };
    let body = StepBody::new(&mut exprs, id);
    items.extend(function(false, body.local()));
    if input.placement.called_steps.contains(&id) {
        let header = TaskHeader::of_call(routine, summary);
        let placed = body.placed(&mut exprs.variables, routine, &mut state.tasks, header);
        items.extend(function(true, placed));
    }
    items
}

fn flow(input: &Input, state: &mut ProgramState, id: RoutineId) -> TokenStream {
    let routine = &input.plan.routines[id];
    let Implementation::Flow { body, outputs, passed } = &routine.implementation else {
        unreachable!("the caller has checked that it is a flow");
    };
    let mut writer = BodyWriter::new(input, state);
    let parameters = parameters(&mut writer.exprs.variables, routine);
    let mut code = prologue(&mut writer.exprs, routine);
    for &(variable, argument) in passed {
        let [name, argument] = [variable, argument].map(|id| writer.exprs.variables.name(id));
        let value = match &input.plan.variables[variable] {
            Variable { storage: Storage::Passed, ty: Type::Shaped(..), .. } => {
                code.extend(quote! { let (array, _elements) = unsafe { rt::PassedShaped::new(#argument) }; });
                quote! { array }
            }
            Variable { storage: Storage::Passed, ty: Type::Array(_), .. } => {
                quote! { unsafe { rt::Passed::new(#argument) } }
            }
            _ => quote! { #argument },
        };
        code.extend(quote! { let #name = unsafe { rt::Var::new() }; #name.set(#value); });
    }
    code.extend(writer.repeated(|writer| writer.block(body)));
    let outputs = writer.exprs.variables.names(outputs.iter().copied());
    let function = names::function(input.plan, id, false);
    let outcome = outcome_type(routine);
    quote! {
        fn #function(depth: rt::Depth, #(#parameters),*) -> #outcome {
            let depth = depth.deeper()?;
            #code
            Ok((#(#outputs.take()),*))
        }
    }
}

fn parameters(variables: &mut Variables, routine: &Routine) -> Vec<TokenStream> {
    let declare = |(parameter, passing): (&Parameter, Passing)| {
        let name = variables.name(parameter.variable);
        let ty = written_type(&parameter.ty);
        let element = element_type(&parameter.ty);
        match (&parameter.ty, parameter.mode) {
            (Type::Scalar(_), Mode::InOut) => quote! { mut #name: #ty },
            (Type::Scalar(_), _) => quote! { #name: #ty },
            _ if passing == Passing::Value => quote! { #name: #ty },
            (Type::Str, _) => quote! { #name: &str },
            (Type::Rust(_), Mode::In) => quote! { #name: &#ty },
            (Type::Rust(_), _) => quote! { #name: &mut #ty },
            (Type::Shaped(_, count), Mode::In) => quote! { #name: rt::View<#element, #count> },
            (Type::Shaped(_, count), Mode::Out) if parameter.is_sized() => {
                quote! { #name: rt::ShapedOut<#element, #count> }
            }
            (Type::Shaped(_, count), _) => quote! { #name: rt::ViewMut<#element, #count> },
            (_, Mode::In) => quote! { #name: &[#element] },
            (_, Mode::Out) if parameter.is_sized() => quote! { #name: rt::Out<#element> },
            _ => quote! { #name: &mut [#element] },
        }
    };
    routine.passed_parameters().map(declare).collect()
}

fn outcome_type(routine: &Routine) -> TokenStream {
    match &routine.outputs().map(written_type).collect::<Vec<_>>()[..] {
        [] => quote! { rt::Outcome },
        [one] => quote! { rt::Outcome<#one> },
        several => quote! { rt::Outcome<(#(#several),*)> },
    }
}

/// A type for a signature. A flow that has one of the user's Rust types is generated inside the
/// user's module, where the type's text has the same meaning.
fn written_type(ty: &Type) -> TokenStream {
    match ty {
        Type::Rust(text) => text.parse().unwrap_or_default(),
        ty => owned_type(ty),
    }
}
