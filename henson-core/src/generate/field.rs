//! The built-ins on fields.

use super::expr::ExprWriter;
use super::names::element_type;
use super::tokens::number;
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

impl ExprWriter<'_> {
    pub(super) fn field_action(&mut self, action: FieldAction, operands: &[Expr]) -> TokenStream {
        if let FieldAction::Write { is_alone, is_step, .. } = action {
            return self.write(operands, is_alone, is_step);
        }
        let element = element_type(&operands[0].ty);
        let dimensions = operands[0].ty.dimensions().map(number);
        let field = self.field(&operands[0]);
        let rest: Vec<_> = operands[1..].iter().map(|value| self.value(value)).collect();
        self.propagate(match action {
            FieldAction::Whole => quote! { rt::field::whole(&#field, #dimensions) },
            FieldAction::Halo => {
                quote! { rt::field::halo::<#element>(&#field, #dimensions, #(#rest),*) }
            }
            FieldAction::Histogram => {
                quote! { rt::field::histogram::<#element>(&#field, #(#rest),*) }
            }
            FieldAction::Reduce(how) => {
                let function = format_ident!("{how}");
                quote! { rt::field::#function::<#element>(&#field) }
            }
            FieldAction::Write { .. } => unreachable!("it has returned above"),
        })
    }

    fn write(&mut self, operands: &[Expr], is_alone: bool, is_step: bool) -> TokenStream {
        let path = self.borrowed(&operands[0]);
        let mut pairs = operands[1..].as_chunks().0;
        let step = match is_step.then(|| pairs.split_off_last()).flatten() {
            Some([marked, time]) => {
                let (marked, time) = (self.borrowed(marked), self.value(time));
                quote! { Some(rt::Step { marked: #marked, time: #time }) }
            }
            None => quote! { None },
        };
        let typed = |[name, array]: &[Expr; 2]| {
            let element = element_type(&array.ty);
            let (name, field) = (self.borrowed(name), self.field(array));
            quote! { rt::field::typed::<#element>(#name, #field) }
        };
        let fields: Vec<_> = pairs.iter().map(typed).collect();
        let function = if is_alone {
            quote! { rt::write_alone }
        } else {
            quote! { rt::write }
        };
        self.propagate(quote! { #function(#path, #step, &[#(#fields),*]) })
    }

    /// `gather` of an array that has a shape, or that is in a slot and so may have one.
    pub(super) fn gather_field(&mut self, array: &Expr) -> Option<TokenStream> {
        let element = element_type(&array.ty);
        let dimensions = array.ty.dimensions().map(number);
        if dimensions.is_none() && (array.ty.element().is_none() || self.slot_of(array).is_none()) {
            return None;
        }
        let field = self.field(array);
        Some(self.propagate(match dimensions {
            Some(dimensions) => quote! { rt::field::gather::<#element>(&#field, #dimensions) },
            None => quote! { rt::field::gather_flat::<#element>(&#field) },
        }))
    }

    pub(super) fn field_operation(
        &mut self,
        operation: FieldOperation,
        operands: &[Expr],
    ) -> TokenStream {
        let element = element_type(&operands[0].ty);
        let dimensions = operands[0].ty.dimensions().map(number);
        match operation {
            FieldOperation::Start => {
                let field = self.field(&operands[0]);
                self.propagate(quote! { rt::field::start(&#field, #dimensions) })
            }
            FieldOperation::BlockCount => {
                let field = self.field(&operands[0]);
                quote! { (#field.blocks.len() as i64) }
            }
            FieldOperation::Block => {
                let block = self.block(&operands[0], &operands[1]);
                quote! { rt::field::copy_block::<#element>(&#block) }
            }
            FieldOperation::IntoBlock => unreachable!("only an assignment has this value"),
        }
    }

    /// Writes a copy of one of the blocks of `field` back. The `operands` are its position and the copy.
    pub(super) fn write_block(&mut self, field: VariableId, operands: &[Expr]) -> TokenStream {
        let name = self.variables.name(field);
        let position = self.value(&operands[0]);
        let open = match self.variables.is_var(field) {
            true => quote! { #name.items_mut(); },
            false => quote! { #name.expect_writes_to_block(#position as usize); },
        };
        let target = self.block(&self.plan.read(field), &operands[0]);
        let source = self.field(&operands[1]);
        let write = self.propagate(quote! { rt::field::write_block(&#target, &#source) });
        quote! { #open #write; }
    }

    /// An `rt::FieldRef` of the one block of `field` that is at `position`.
    fn block(&mut self, field: &Expr, position: &Expr) -> TokenStream {
        let position = self.value(position);
        match field.variable() {
            Some(variable) if self.variables.is_var(variable) => {
                let name = self.variables.name(variable);
                let shown = &self.plan.variables[variable].name;
                quote! { #name.block(#shown, #position as usize) }
            }
            Some(variable) if self.variables.storage(variable).is_slot() => {
                let slot = self.variables.name(variable);
                let element = element_type(&field.ty);
                self.propagate(quote! { #slot.block::<#element>(#position as usize) })
            }
            // An argument has only one.
            _ => self.field(field),
        }
    }
}
