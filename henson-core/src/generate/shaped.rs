//! Expressions of shaped arrays, and places in them.
//!
//! A variable owns an `rt::Shaped`. An argument and a section are an `rt::View`, and what is written
//! in place is an `rt::ViewMut`. All that is borrowed here lasts until the statement ends.

use super::expr::ExprWriter;
use super::names::element_type;
use super::tokens::{declared_extents, number};
use crate::ir::Usage;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

impl ExprWriter<'_> {
    /// An `rt::FieldRef` for any array of scalars, which copies nothing that a variable holds. A
    /// slot keeps its shape and its place, whatever its declared type.
    pub fn field(&mut self, array: &Expr) -> TokenStream {
        let shown = self.shown(array);
        let element = element_type(&array.ty);
        match (array.variable(), array.ty.dimensions()) {
            (None, Some(_)) if let Some(slot) = self.slot_of(array.without_reshape()) => {
                self.field(&Expr::new(ExprKind::Variable(slot), array.ty.clone()))
            }
            (Some(variable), dimensions) if self.variables.storage(variable).is_slot() => {
                let slot = self.variables.name(variable);
                self.propagate(match dimensions.map(number) {
                    Some(count) => quote! { #slot.shaped_field::<#element>(#count) },
                    None => quote! { #slot.field::<#element>() },
                })
            }
            (_, None) => {
                let items = self.borrowed(array);
                quote! { rt::FieldRef::flat(#shown, #items) }
            }
            (Some(variable), _) if self.variables.is_var(variable) => {
                let name = self.variables.name(variable);
                quote! { #name.field(#shown) }
            }
            _ => {
                let view = self.view(array);
                quote! { #view.located().field(#shown) }
            }
        }
    }

    /// An `rt::View` of a shaped array. It fails if the rank has several blocks of it.
    pub fn view(&mut self, array: &Expr) -> TokenStream {
        let shown = self.shown(array);
        let count = dimensions(&array.ty);
        let call = match &array.kind {
            ExprKind::Variable(variable) => {
                let name = self.variables.name(*variable);
                if self.variables.storage(*variable).is_slot() {
                    let element = element_type(&array.ty);
                    quote! { #name.shaped_view::<#element, #count>() }
                } else if self.variables.is_var(*variable) {
                    quote! { #name.view::<#count>(#shown) }
                } else {
                    return quote! { #name.view() };
                }
            }
            ExprKind::Apply(Operation::Pick(ranges), operands) => {
                let whole = self.view(&operands[0]);
                let shown = self.name_of(&operands[0]);
                let picks = self.picks(&ranges.axes(&operands[1..]));
                quote! { #whole.part::<#count>(#shown, #picks) }
            }
            ExprKind::Apply(Operation::Reshape, operands) => {
                return match self.slot_of(&operands[0]) {
                    Some(slot) => self.view(&Expr::new(ExprKind::Variable(slot), array.ty.clone())),
                    None => {
                        let items = self.borrowed(&operands[0]);
                        quote! { rt::View::of_flat(#items) }
                    }
                };
            }
            _ => return self.view_of_copy(array),
        };
        self.propagate(call)
    }

    /// An `rt::View` of an owned array, which therefore aliases no variable.
    pub fn view_of_copy(&mut self, array: &Expr) -> TokenStream {
        let shown = self.shown(array);
        let count = dimensions(&array.ty);
        let value = self.value(array);
        self.propagate(quote! { (#value).view::<#count>(#shown) })
    }

    /// The variable that `array` is, if that is in a slot.
    pub(super) fn slot_of(&self, array: &Expr) -> Option<VariableId> {
        array.variable().filter(|&variable| self.variables.storage(variable).is_slot())
    }

    /// The text of `array`, for messages.
    fn shown(&self, array: &Expr) -> String {
        let text = self.plan.show(array);
        if text.contains(TEMPORARY) { "array".into() } else { text }
    }

    /// The name before a subscript of `array`, for messages.
    fn name_of(&self, array: &Expr) -> String {
        array.variable().map_or("", |variable| &self.plan.variables[variable].name).into()
    }

    /// The `rt::Shaped` that a variable, a section or a reshaped array has.
    pub(super) fn shaped_copy(&mut self, array: &Expr) -> TokenStream {
        let element = element_type(&array.ty);
        let count = dimensions(&array.ty);
        let source = array.without_reshape();
        if let Some(slot) = self.slot_of(source) {
            let slot = self.variables.name(slot);
            return self.propagate(quote! { #slot.to_shaped::<#element>(#count) });
        }
        let holder = match array.variable() {
            Some(variable) if self.variables.is_var(variable) => {
                let name = self.variables.name(variable);
                quote! { #name }
            }
            _ => self.view(array),
        };
        quote! { #holder.to_shaped() }
    }

    /// The elements of a shaped array as a slice, with those of all its blocks.
    pub(super) fn flat(&mut self, array: &Expr) -> TokenStream {
        match array.variable() {
            Some(variable) if self.variables.is_var(variable) => {
                let name = self.variables.name(variable);
                quote! { #name.items() }
            }
            Some(variable) if self.variables.storage(variable).is_slot() => {
                let slot = self.variables.name(variable);
                let element = element_type(&array.ty);
                let count = dimensions(&array.ty);
                self.propagate(quote! { &*#slot.shaped_items::<#element>(#count) })
            }
            _ => {
                let view = self.view(array);
                quote! { &*#view.flat() }
            }
        }
    }

    /// The value of an operation that needs or gives a shape. There is none for the others.
    pub(super) fn shaped_operation(
        &mut self,
        operation: Operation,
        operands: &[Expr],
        ty: &Type,
    ) -> Option<TokenStream> {
        let element = element_type(ty);
        let call = match (operation, ty) {
            (Operation::Len, _) if operands[0].ty.dimensions().is_some() => {
                return Some(self.count(&operands[0]));
            }
            (Operation::Field(operation), _) => {
                return Some(self.field_operation(operation, operands));
            }
            (Operation::Shape, _) => {
                let extents = self.extents(&operands[0]);
                return Some(quote! { #extents.to_vec() });
            }
            (Operation::Extent(axis), _) => {
                let view = self.view(&operands[0]);
                let axis = number(axis);
                return Some(quote! { (#view.shape()[#axis] as i64) });
            }
            (Operation::ExpectShape(axes), _) => {
                let array = &operands[0];
                let mut given = operands[1..].iter();
                let extent = |axis| Some(self.value(axes.contains(axis).then(|| given.next())??));
                let extents: Vec<_> = (0..array.ty.dimensions()?).map(extent).collect();
                let declared = declared_extents(&extents);
                let field = self.field(array);
                let check = self.propagate(quote! { rt::expect_shapes(&#field, #declared) });
                // The puppet may have saved nothing yet, or have ended and taken the array with it.
                let slot = self.slot_of(array).map(|slot| self.variables.name(slot));
                let is_there = slot.map_or(quote! { true }, |slot| quote! { #slot.has_cells() });
                return Some(quote! { (#is_there && { #check; true }) });
            }
            (Operation::Zeros, Type::Shaped(..)) => {
                let extents: Vec<_> = operands.iter().map(|extent| self.value(extent)).collect();
                quote! { rt::shaped_zeros::<#element>(&[#(#extents),*]) }
            }
            (Operation::Concat, Type::Shaped(..)) => {
                let parts: Vec<_> = operands.iter().map(|part| self.view(part)).collect();
                quote! { rt::joined(&[#(#parts),*]) }
            }
            (Operation::Convert, Type::Shaped(to, _)) => {
                let array = self.value(&operands[0]);
                let items =
                    self.conversion(&operands[0].ty, &to.clone().array(), &quote! { items });
                quote! { (#array).converted(|items| Ok(#items)) }
            }
            _ => return None,
        };
        Some(self.propagate(call))
    }

    /// The number of elements in a shaped array, with those of all its blocks.
    fn count(&mut self, array: &Expr) -> TokenStream {
        match array.variable() {
            Some(variable) if self.variables.is_var(variable) => self.length(variable),
            Some(variable) if self.variables.storage(variable).is_slot() => {
                let field = self.field(array);
                quote! { (#field.count() as i64) }
            }
            _ => {
                let view = self.view(array);
                quote! { (#view.len() as i64) }
            }
        }
    }

    /// The extents of any array, as an `rt::Index`.
    pub fn extents(&mut self, array: &Expr) -> TokenStream {
        if array.ty.dimensions().is_some() {
            let view = self.view(array);
            quote! { #view.extents() }
        } else if self.slot_of(array).is_some() {
            let field = self.field(array);
            self.propagate(quote! { #field.extents() })
        } else {
            let length = self.value(&Expr::apply(Operation::Len, [array.clone()], Type::I64));
            quote! { rt::Index::filled(1, #length) }
        }
    }

    /// A reference to one element of a shaped `array`.
    pub(super) fn cell(&mut self, array: &Expr, indices: &[Expr]) -> TokenStream {
        let shown = self.name_of(array);
        let indices: Vec<_> = indices.iter().map(|index| self.value(index)).collect();
        if let Some(slot) = self.slot_of(array) {
            let (slot, element) = (self.variables.name(slot), element_type(&array.ty));
            return self.propagate(quote! { #slot.at::<#element, _>([#(#indices),*]) });
        }
        let holder = match array.variable().filter(|&variable| self.variables.is_var(variable)) {
            Some(variable) => {
                let name = self.variables.name(variable);
                quote! { #name }
            }
            None => self.view(array),
        };
        self.propagate(quote! { #holder.at(#shown, [#(#indices),*]) })
    }

    /// The pointer through which a snippet uses a shaped array: to an `Array` if the workflow owns it,
    /// and else to a `View`. One that `is_scoped` cannot outlive the statement.
    pub(super) fn shaped_pointer(
        &mut self,
        array: &Expr,
        usage: Usage,
        is_scoped: bool,
    ) -> TokenStream {
        let count = dimensions(&array.ty);
        let local = array.variable().filter(|&own| self.variables.storage(own) == Storage::Local);
        match (local.map(|local| self.variables.name(local)), is_scoped) {
            (Some(name), true) if usage == Usage::Changes => {
                quote! { rt::lent_mut(&statement, #name.get_mut().as_array_mut::<#count>()) }
            }
            (Some(name), true) => quote! { rt::lent(&statement, #name.get().as_array::<#count>()) },
            (Some(name), false) => quote! { #name.get().as_array::<#count>() },
            (None, true) if array.variable().is_none() => {
                let value = self.value(array);
                quote! { Box::new((#value).into_array::<#count>()) }
            }
            (None, _) => match (self.view(array), is_scoped) {
                (view, true) => quote! { &rt::lent_view(&statement, #view) },
                (view, false) => quote! { &#view },
            },
        }
    }

    /// An array of one `rt::Pick` for each of `axes`.
    pub fn picks(&mut self, axes: &[Subscript]) -> TokenStream {
        let pick = |axis: &Subscript| {
            let indices: Vec<_> = axis.indices().into_iter().map(|at| self.value(at)).collect();
            match axis {
                Subscript::Element(_) => quote! { rt::Pick::At(#(#indices),*) },
                _ => quote! { rt::Pick::Between(#(#indices),*) },
            }
        };
        let picks: Vec<_> = axes.iter().map(pick).collect();
        quote! { [#(#picks),*] }
    }

    /// An `rt::ViewMut` of `place` with `count` dimensions, or with none a reference to its element.
    pub fn view_mut(&mut self, place: &Place, count: usize) -> TokenStream {
        let name = self.variables.name(place.variable);
        let Variable { name: shown, ty, .. } = &self.plan.variables[place.variable];
        let element = element_type(ty);
        let own = number(ty.dimensions().unwrap_or(count));
        let is_var = self.variables.is_var(place.variable);
        let whole = self.propagate(match is_var {
            true => quote! { #name.view_mut::<#own>(#shown) },
            false => quote! { #name.shaped_view_mut::<#element, #own>() },
        });
        let Subscript::Axes(axes) = &place.subscript else { return whole };
        let call = if count == 0 {
            let indices = place.subscript.indices();
            let indices: Vec<_> = indices.into_iter().map(|index| self.value(index)).collect();
            match is_var {
                true => quote! { #name.at_mut(#shown, [#(#indices),*]) },
                false => quote! { #name.at_mut::<#element, _>([#(#indices),*]) },
            }
        } else {
            let picks = self.picks(axes);
            let count = number(count);
            match is_var {
                true => quote! { #name.part_mut::<#own, #count>(#shown, #picks) },
                false => quote! { #whole.part::<#count>(#shown, #picks) },
            }
        };
        self.propagate(call)
    }
}

/// The number of dimensions of a shaped type.
fn dimensions(ty: &Type) -> Literal {
    number(ty.dimensions().expect("the type is shaped"))
}
