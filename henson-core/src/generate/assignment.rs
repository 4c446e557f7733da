//! Assignments, and the places that they write.

use super::expr::ExprWriter;
use super::names::element_type;
use super::tokens::save;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub fn assign(exprs: &mut ExprWriter, place: &Place, value: &Expr) -> TokenStream {
    match &place.subscript {
        Subscript::Whole => {
            let value = exprs.value(value);
            store(exprs, place.variable, value)
        }
        Subscript::Element(_) => {
            let value = exprs.value(value);
            let element = place_mut(exprs, place);
            quote! { *#element = #value; }
        }
        Subscript::Section(..) => {
            // Two slots may hold the same memory, so a source is copied before one is written.
            let may_alias = value.variables().contains(&place.variable)
                || !exprs.variables.is_var(place.variable);
            let source = if may_alias { exprs.borrowed_copy(value) } else { exprs.borrowed(value) };
            let target = place_mut(exprs, place);
            let assign = exprs.propagate(quote! { rt::assign(#target, source) });
            quote! { match #source { source => #assign } }
        }
    }
}

/// Gives `variable` the owned `value`.
pub fn store(exprs: &mut ExprWriter, variable: VariableId, value: TokenStream) -> TokenStream {
    let name = exprs.variables.name(variable);
    match (exprs.variables.storage(variable), &exprs.plan.variables[variable].ty) {
        (storage, ty) if storage.is_slot() => save(quote! { #name }, ty, value),
        (Storage::Passed, Type::Rust(_)) => quote! { **#name.get_mut() = #value; },
        (Storage::Passed, _) => {
            let assign = exprs.propagate(quote! { rt::assign(#name.items_mut(), &value) });
            quote! {{ let value = #value; #assign; }}
        }
        _ => quote! { #name.set(#value); },
    }
}

/// Gives `results` the value of `call`, which is a tuple if they are several.
pub fn store_all(
    exprs: &mut ExprWriter,
    results: &[Option<VariableId>],
    call: TokenStream,
) -> TokenStream {
    match results {
        [Some(result)] => store(exprs, *result, call),
        _ if results.iter().all(Option::is_none) => quote! { #call; },
        _ => {
            let names: Vec<_> =
                (0..results.len()).map(|index| format_ident!("result{index}")).collect();
            let stores = results.iter().zip(&names);
            let stores = stores
                .filter_map(|(result, name)| Some(store(exprs, (*result)?, quote! { #name })));
            quote! {{ let (#(#names),*) = #call; #(#stores)* }}
        }
    }
}

/// A mutable reference to `place`.
pub fn place_mut(exprs: &mut ExprWriter, place: &Place) -> TokenStream {
    let name = exprs.variables.name(place.variable);
    let ty = &exprs.plan.variables[place.variable].ty;
    let indices: Vec<_> =
        place.subscript.indices().into_iter().map(|index| exprs.value(index)).collect();
    let method = match place.subscript {
        Subscript::Whole => None,
        Subscript::Element(_) => Some(quote! { element_mut }),
        Subscript::Section(..) => Some(quote! { section_mut }),
    };
    if !exprs.variables.is_var(place.variable) {
        let element = element_type(ty);
        let whole = exprs.propagate(quote! { &mut *#name.edit::<#element>() });
        return match method {
            Some(method) => exprs.propagate(quote! { rt::#method(#whole, #(#indices)..*) }),
            None => whole,
        };
    }
    match (method, ty) {
        (Some(method), _) => exprs.propagate(quote! { #name.#method(#(#indices)..*) }),
        (None, Type::Rust(_)) if exprs.variables.storage(place.variable) == Storage::Passed => {
            quote! { &mut **#name.get_mut() }
        }
        (None, Type::Array(_)) => quote! { #name.items_mut() },
        (None, _) => quote! { #name.get_mut() },
    }
}

/// The positions of `place` in its array.
pub fn range(exprs: &mut ExprWriter, place: &Place) -> TokenStream {
    match &place.subscript {
        Subscript::Element(index) => {
            let index = exprs.value(index);
            quote! { #index..i64::saturating_add(#index, 1) }
        }
        Subscript::Section(start, end) => exprs.range(start, end),
        Subscript::Whole => {
            let length = exprs.length(place.variable);
            quote! { 0..#length }
        }
    }
}

/// The [`range`] of `place` as a `Result`, for use ahead of the statement that is to report a
/// failure in its indices.
pub fn try_range(exprs: &mut ExprWriter, place: &Place) -> TokenStream {
    let range = range(exprs, place);
    quote! { (|| -> rt::Outcome<_> { Ok(#range) })() }
}
