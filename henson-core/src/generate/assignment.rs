//! Assignments and reductions, and the places that they write.

use super::generator::{Fold, Generator};
use super::names::{element_type, owned_type};
use super::tokens::{number, save};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> Generator<'a> {
    /// Gives `variable` a new value.
    pub(super) fn store(&mut self, variable: VariableId, value: TokenStream) -> TokenStream {
        let (holder, ty) = (self.holder(variable), &self.plan.variables[variable].ty);
        match (self.storage(variable), ty) {
            (Storage::Shared(_) | Storage::Snapshot(_), _) => save(quote! { #holder }, ty, value),
            (Storage::Passed, Type::Rust(_)) => quote! { **#holder.get_mut() = #value; },
            (Storage::Passed, _) => {
                let assign = self.tried(quote! { rt::assign(#holder.items_mut(), &value) });
                quote! {{ let value = #value; #assign; }}
            }
            _ => quote! { #holder.set(#value); },
        }
    }

    pub(super) fn assignment(&mut self, place: &'a Place, value: &'a Expr) -> TokenStream {
        match &place.subscript {
            Subscript::Whole => {
                let value = self.value(value);
                self.store(place.variable, value)
            }
            Subscript::Element(_) => {
                let (value, element) = (self.value(value), self.place_mut(place));
                quote! { *#element = #value; }
            }
            Subscript::Section(..) => {
                let source = if value.variables().contains(&place.variable)
                    || !self.is_own(place.variable)
                {
                    let copy = self.value(value);
                    quote! { &(#copy)[..] }
                } else {
                    self.borrowed(value)
                };
                let target = self.place_mut(place);
                let assign = self.tried(quote! { rt::assign(#target, source) });
                quote! { match #source { source => #assign } }
            }
        }
    }

    /// A unique reference to `place`.
    pub(super) fn place_mut(&mut self, place: &'a Place) -> TokenStream {
        let (holder, ty) = (self.holder(place.variable), &self.plan.variables[place.variable].ty);
        let indices: Vec<_> =
            place.subscript.indices().into_iter().map(|index| self.value(index)).collect();
        let (method, element) = (
            if indices.len() == 1 {
                quote! { element_mut }
            } else {
                quote! { section_mut }
            },
            element_type(ty),
        );
        let shared = self.tried(quote! { &mut *#holder.edit::<#element>() });
        match (self.is_own(place.variable), indices.is_empty()) {
            (true, true)
                if matches!(ty, Type::Rust(_))
                    && self.storage(place.variable) == Storage::Passed =>
            {
                quote! { &mut **#holder.get_mut() }
            }
            (true, true) if ty.element().is_none() => quote! { #holder.get_mut() },
            (true, true) => quote! { #holder.items_mut() },
            (true, false) => self.tried(quote! { #holder.#method(#(#indices)..*) }),
            (false, true) => shared,
            (false, false) => self.tried(quote! { rt::#method(#shared, #(#indices)..*) }),
        }
    }

    /// The positions of `place` in its array.
    pub(super) fn range(&mut self, variable: VariableId, indices: &[&'a Expr]) -> TokenStream {
        match &indices.iter().map(|index| self.value(index)).collect::<Vec<_>>()[..] {
            [index] => quote! { #index..i64::saturating_add(#index, 1) },
            [start, end] => quote! { #start..#end },
            _ => {
                let length = self.length(variable);
                quote! { 0..#length }
            }
        }
    }

    /// The same as a result, since it is worked out ahead of the statement that may fail on it.
    pub(super) fn attempted_range(&mut self, place: &'a Place) -> TokenStream {
        let range = self.range(place.variable, &place.subscript.indices());
        quote! { (|| -> rt::Outcome<_> { Ok(#range) })() }
    }

    pub(super) fn reduction(
        &mut self,
        variable: VariableId,
        operand: &'a Expr,
        value: &'a Expr,
    ) -> TokenStream {
        let (holder, argument) = (self.holder(variable), self.value(operand));
        self.folding = Some((variable, operand));
        let fold = match value.ty {
            Type::Str => quote! { total.push_str(&operand) },
            Type::Array(_) => quote! { total.extend(operand) },
            _ => {
                let value = self.value(value);
                quote! { *total = #value }
            }
        };
        self.folding = None;
        let mut fold = quote! { { #fold; Ok(()) } };
        if self.caught.contains(&variable) && value.ty.is_integer() {
            fold = quote! { (|| -> rt::Outcome #fold)().map_err(rt::Failure::catchable) };
        }
        let (index, operation) = (number(self.folds.len()), quote! { |total, operand| #fold });
        let code = quote! { #holder.reduce(#index, #argument, #operation)?; };
        self.folds.push(Fold { variable, operand: owned_type(&operand.ty), operation });
        code
    }
}
