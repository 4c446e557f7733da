//! Assignments, and the places that they write.

use super::expr::ExprWriter;
use super::names::element_type;
use super::tokens::save;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub fn assign(exprs: &mut ExprWriter, place: &Place, value: &Expr) -> TokenStream {
    let storage = exprs.variables.storage(place.variable);
    match (&place.subscript, value.ty.dimensions()) {
        _ if value.field_operation() == Some(FieldOperation::IntoBlock) => {
            exprs.write_block(place.variable, value.operands())
        }
        (Subscript::Whole, _) if storage.is_slot() => {
            let slot = exprs.variables.name(place.variable);
            save_value(exprs, quote! { #slot }, value)
        }
        (Subscript::Axes(_), Some(count)) => assign_shaped(exprs, place, value, count),
        (Subscript::Whole, Some(count)) if storage == Storage::Passed => {
            assign_shaped(exprs, place, value, count)
        }
        (Subscript::Whole, _) => {
            let value = exprs.value(value);
            store(exprs, place.variable, value)
        }
        (subscript, None) if value.ty.scalar().is_some() && subscript.is_section() => {
            let value = exprs.value(value);
            let target = match subscript.ranges() {
                Some(ranges) => exprs.view_mut(place, ranges.count()),
                None => place_mut(exprs, place),
            };
            quote! { match #value { value => (#target).fill(value) } }
        }
        (Subscript::Element(_) | Subscript::Axes(_), _) => {
            let value = exprs.value(value);
            let element = place_mut(exprs, place);
            quote! { *#element = #value; }
        }
        (Subscript::Section(..), _) => {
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

/// Saves `value` in `slot`, which keeps a shape even if either side is declared flat.
pub fn save_value(exprs: &mut ExprWriter, slot: TokenStream, value: &Expr) -> TokenStream {
    let value = if value.ty.dimensions().is_some() { value } else { value.without_reshape() };
    if let (Some(source), Type::Array(_)) = (exprs.slot_of(value), &value.ty) {
        let source = exprs.variables.name(source);
        let element = element_type(&value.ty);
        let call = exprs.propagate(quote! { #slot.set_copy::<#element>(&#source) });
        return quote! { #call; };
    }
    save(slot, &value.ty, exprs.value(value))
}

/// Overwrites the elements of `place`, which has `count` dimensions.
fn assign_shaped(exprs: &mut ExprWriter, place: &Place, value: &Expr, count: usize) -> TokenStream {
    let source = exprs.view(value);
    let target = exprs.view_mut(place, count);
    let shown = &exprs.plan.variables[place.variable].name;
    let assign = exprs.propagate(quote! { #target.assign(#shown, source) });
    quote! { match #source { source => #assign } }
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

/// `place`, to write, as a parameter of type `ty` takes it.
pub fn place_as(exprs: &mut ExprWriter, place: &Place, ty: &Type) -> TokenStream {
    let is_shaped = exprs.plan.variables[place.variable].ty.dimensions().is_some();
    let is_whole_slot = exprs.variables.storage(place.variable).is_slot()
        && matches!(place.subscript, Subscript::Whole);
    match ty.dimensions() {
        Some(count) if is_shaped || is_whole_slot => exprs.view_mut(place, count),
        Some(_) => {
            let items = place_mut(exprs, place);
            quote! { rt::ViewMut::of_flat(#items) }
        }
        None => place_mut(exprs, place),
    }
}

/// A mutable reference to `place`. A shaped array or a section of one is seen flat.
fn place_mut(exprs: &mut ExprWriter, place: &Place) -> TokenStream {
    let name = exprs.variables.name(place.variable);
    let ty = &exprs.plan.variables[place.variable].ty;
    if let Some(ranges) = place.subscript.ranges() {
        let part = exprs.view_mut(place, ranges.count());
        return if ranges.count() == 0 {
            part
        } else {
            quote! { &mut *#part.flat() }
        };
    }
    let indices: Vec<_> =
        place.subscript.indices().into_iter().map(|index| exprs.value(index)).collect();
    let method = match place.subscript {
        Subscript::Whole | Subscript::Axes(_) => None,
        Subscript::Element(_) => Some(quote! { element_mut }),
        Subscript::Section(..) => Some(quote! { section_mut }),
    };
    if !exprs.variables.is_var(place.variable) {
        let element = element_type(ty);
        return match place.subscript {
            Subscript::Whole => exprs.propagate(match ty.dimensions() {
                Some(count) => quote! { &mut *#name.edit_shaped::<#element>(#count) },
                None => quote! { &mut *#name.edit::<#element>() },
            }),
            _ => {
                let part = exprs.propagate(quote! { #name.edit_part::<#element>(#(#indices)..*) });
                if indices.len() == 1 {
                    quote! { &mut #part[0] }
                } else {
                    quote! { &mut *#part }
                }
            }
        };
    }
    match (method, ty) {
        (Some(method), _) => exprs.propagate(quote! { #name.#method(#(#indices)..*) }),
        (None, Type::Rust(_)) if exprs.variables.storage(place.variable) == Storage::Passed => {
            quote! { &mut **#name.get_mut() }
        }
        (None, Type::Array(_) | Type::Shaped(..)) => quote! { #name.items_mut() },
        (None, _) => quote! { #name.get_mut() },
    }
}

/// The positions of `place` in its array: a range, or an `rt::Region` if the array is shaped.
pub fn range(exprs: &mut ExprWriter, place: &Place) -> TokenStream {
    match &place.subscript {
        Subscript::Element(index) => {
            let index = exprs.value(index);
            quote! { #index..i64::saturating_add(#index, 1) }
        }
        Subscript::Section(start, end) => exprs.range(start, end),
        Subscript::Axes(axes) => {
            let picks = exprs.picks(axes);
            quote! { rt::Region::picked(&#picks) }
        }
        Subscript::Whole if exprs.plan.variables[place.variable].ty.dimensions().is_some() => {
            let extents = exprs.extents(&exprs.plan.read(place.variable));
            quote! { rt::Region::of(#extents) }
        }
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
