//! Calls of steps, flows and commands.

use super::assignment::{place_as, range, store_all};
use super::expr::ExprWriter;
use super::launch::launch;
use super::names;
use super::statics::step_cost_check;
use super::step::{StepBody, has_function};
use crate::ir::{Mode, Passing};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::{Ident, TokenStream};
use quote::quote;

/// What the schedule says about one call.
pub struct Callee {
    pub routine: RoutineId,
    /// The call may go to another rank.
    pub is_placed: bool,
    pub sets_up_process: bool,
}

pub fn call(
    exprs: &mut ExprWriter,
    Callee { routine: id, is_placed, sets_up_process }: Callee,
    arguments: &[Argument],
    results: &[Option<VariableId>],
) -> TokenStream {
    let routine = &exprs.plan.routines[id];
    let written = arguments.iter().filter_map(|argument| match argument {
        Argument::InPlace(place) => Some(place),
        _ => None,
    });
    let written: Vec<_> = written.collect();
    let checks = overlap_checks(exprs, &written);
    let value = |((parameter, passing), argument): ((&Parameter, _), &Argument)| match argument {
        Argument::In(value) if passing == Passing::Value => exprs.value(value),
        Argument::In(value) => input(exprs, value, &written),
        Argument::Fresh(variable) => {
            let name = exprs.variables.name(*variable);
            let out = out_type(&parameter.ty);
            quote! { #out::New(#name.output()) }
        }
        Argument::InPlace(place) => match place_as(exprs, place, &parameter.ty) {
            place if parameter.mode == Mode::Out && parameter.is_sized() => {
                let out = out_type(&parameter.ty);
                quote! { #out::Place(#place) }
            }
            place => place,
        },
    };
    let values: Vec<_> = routine.passed_parameters().zip(arguments).map(value).collect();
    let mut call = if has_function(routine) {
        let function = names::function(exprs.plan, id, is_placed);
        let depth = routine.is_flow().then(|| quote! { depth, });
        quote! { #function(#depth #(#values),*) }
    } else {
        let parameters = routine.passed_parameters().map(|(parameter, _)| parameter.variable);
        let names = exprs.variables.names(parameters);
        let body = StepBody::new(exprs, id).local();
        quote! { (match (#(#values,)*) { (#(mut #names,)*) => { #body } }) }
    };
    if sets_up_process && !routine.is_flow() {
        call = quote! { rt::setting_up(|| #call) };
    }
    let call = store_all(exprs, results, exprs.propagate(call));
    quote! { #checks #call }
}

/// The runtime's type for where an `out` array goes.
fn out_type(ty: &Type) -> TokenStream {
    match ty {
        Type::Shaped(_, count) => quote! { rt::ShapedOut::<_, #count> },
        _ => quote! { rt::Out },
    }
}

/// The ranges of those `written` places that lie in `array`.
fn written_ranges(
    exprs: &mut ExprWriter,
    array: VariableId,
    written: &[&Place],
) -> Vec<TokenStream> {
    written
        .iter()
        .filter(|place| place.variable == array)
        .map(|place| range(exprs, place))
        .collect()
}

/// Statements that fail if two of the `written` places overlap.
fn overlap_checks(exprs: &mut ExprWriter, written: &[&Place]) -> TokenStream {
    let mut arrays: Vec<_> = written.iter().map(|place| place.variable).collect();
    arrays.sort();
    let check = |same: &[VariableId]| {
        let name = &exprs.plan.variables[same[0]].name;
        let ranges = written_ranges(exprs, same[0], written);
        let check = exprs.propagate(quote! { rt::expect_disjoint(#name, &[#(#ranges),*]) });
        quote! { #check; }
    };
    arrays.chunk_by(PartialEq::eq).filter(|same| same.len() > 1).map(check).collect()
}

/// An input that is passed by reference. It is copied if the same call writes over it.
fn input(exprs: &mut ExprWriter, value: &Expr, written: &[&Place]) -> TokenStream {
    let may_alias = (value.ty.element().is_some() || value.ty == Type::Str)
        && written.iter().any(|place| value.variables().contains(&place.variable));
    let is_shaped = value.ty.dimensions().is_some();
    match value.without_reshape().place() {
        _ if !may_alias && is_shaped => exprs.view(value),
        _ if !may_alias => exprs.borrowed(value),
        Some(place) if value.ty != Type::Str => {
            let items = if is_shaped { exprs.view(value) } else { exprs.borrowed(value) };
            let read = range(exprs, &place);
            let written = written_ranges(exprs, place.variable, written);
            let arguments = quote! { #items, #read, &[#(#written),*] };
            match is_shaped {
                true => exprs
                    .propagate(quote! { rt::unaliased_view(#arguments, &mut Default::default()) }),
                false => quote! { &*rt::unaliased(#arguments) },
            }
        }
        _ if is_shaped => exprs.view_of_copy(value),
        _ => exprs.borrowed_copy(value),
    }
}

/// Runs the command `id`. With a `task`, that may happen on another rank.
pub fn command(
    exprs: &mut ExprWriter,
    id: RoutineId,
    how: &Launch,
    result: Option<VariableId>,
    task: Option<Ident>,
) -> TokenStream {
    let running = names::running_step(exprs.plan, id);
    let mut start = launch(exprs, how);
    let check = step_cost_check(exprs.plan, id);
    let mut run = match task {
        Some(task) => quote! {
            rt::placed_command(rt::cost_estimate!(false, false), &#task, start, || { #check Ok(()) })
        },
        None => quote! { #check rt::command(start) },
    };
    if let Some((_, ty)) = exprs.plan.routines[id].returns.first() {
        let ty = names::owned_type(ty);
        start.extend(quote! { start.returns = true; });
        run.extend(quote! { .and_then(|printed| <#ty as rt::FromText>::parse_text(&printed)) });
    }
    let call = exprs.propagate(quote! {
        rt::named(&#running, || { let start = &mut rt::Start::new(); #start #run })
    });
    store_all(exprs, &[result], call)
}
