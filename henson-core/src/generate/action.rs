//! The built-ins that have a global effect.

use super::generator::Generator;
use super::names::{self, kind};
use super::tokens::{load, number, save};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

impl<'a> Generator<'a> {
    pub(super) fn action(
        &mut self,
        action: &Action,
        operands: &'a [Expr],
        result: Option<&Type>,
    ) -> TokenStream {
        let ty = operands.first().map_or(&Type::Unknown, |operand| &operand.ty);
        let mut operand = || self.borrowed(&operands[0]);
        match action {
            Action::Allreduce(how) => {
                let (value, how) = (operand(), format_ident!("{}", format!("{how:?}")));
                let function = if ty.scalar().is_some() {
                    quote! { allreduce }
                } else {
                    quote! { allreduce_array }
                };
                self.tried(quote! { rt::#function(rt::Combine::#how, #value) })
            }
            Action::Gather => match operand() {
                value if ty.scalar().is_some() => quote! { rt::gather(&[#value]) },
                value => quote! { rt::gather(#value) },
            },
            Action::Broadcast => match (operand(), ty) {
                (value, Type::Str) => quote! { rt::broadcast_text(#value) },
                (value, Type::Array(_)) => quote! { rt::broadcast_array(#value) },
                (value, _) => quote! { rt::broadcast(#value) },
            },
            Action::Call(builtin) => {
                let arguments: Vec<_> =
                    operands.iter().map(|operand| self.borrowed(operand)).collect();
                self.builtin_call(*builtin, &arguments, result.unwrap_or(&Type::Unknown))
            }
            Action::CreateQueue(slot)
            | Action::Push(slot)
            | Action::Pop(slot)
            | Action::IsEmpty(slot) => {
                let slot = self.slot(*slot);
                match (action, result) {
                    (Action::CreateQueue(_), _) => quote! { #slot.create_queue() },
                    (Action::IsEmpty(_), _) => self.tried(quote! { #slot.queue_is_empty() }),
                    (_, Some(ty)) => self.tried(load(self.tried(quote! { #slot.pop() }), ty)),
                    _ => {
                        let push = save(
                            self.tried(quote! { #slot.queue() }),
                            ty,
                            self.value(&operands[0]),
                        );
                        quote! {{ #push }}
                    }
                }
            }
            Action::Stop(puppet) => {
                let puppet = self.puppet(*puppet);
                quote! { #puppet.signal_stop() }
            }
            Action::Send { channel, optional, names } => {
                let channel = names::channel(*channel);
                let parcels: Vec<_> = operands
                    .iter()
                    .zip(names)
                    .map(|(value, &name)| self.parcel(name, value))
                    .collect();
                quote! { if #channel.wants(#optional) { #channel.send(&[#(#parcels),*]) } }
            }
            Action::Receive { channel, slots } => {
                let (slots, channel) =
                    (self.receiving_slots(*channel, slots), names::channel(*channel));
                self.tried(quote! { #channel.receive(#slots, false) })
            }
            Action::Close(channel) => {
                let channel = names::channel(*channel);
                quote! { #channel.close() }
            }
        }
    }

    fn parcel(&mut self, name: usize, value: &'a Expr) -> TokenStream {
        let name = number(name);
        // A strided array is packed as it is sent, not before.
        if let Some(variable) = value.variable().filter(|_| value.ty.element().is_some())
            && let Storage::Shared(_) | Storage::Snapshot(_) = self.storage(variable)
        {
            let (holder, kind) = (self.holder(variable), kind(None));
            return self.tried(quote! { rt::Parcel::saved(#name, &#holder, #kind) });
        }
        match (self.borrowed(value), &value.ty) {
            (value, Type::Str) => quote! { rt::Parcel::text(#name, #value) },
            (value, Type::Array(_)) => quote! { rt::Parcel::array(#name, #value) },
            (value, _) => quote! { rt::Parcel::scalar(#name, #value) },
        }
    }
}
