//! The built-ins that have a global effect.

use super::assignment::{save_value, store};
use super::csv;
use super::expr::ExprWriter;
use super::names::{self, kind};
use super::statics::receiving_slots;
use super::tokens::{load, number};
use crate::builtins::Builtin;
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::quote;

pub fn action(
    exprs: &mut ExprWriter,
    action: &Action,
    operands: &[Expr],
    result: Option<VariableId>,
) -> TokenStream {
    let ty = result.map_or(&Type::Unknown, |result| &exprs.plan.variables[result].ty);
    let call = call(exprs, action, operands, ty);
    match result {
        Some(result) => store(exprs, result, call),
        None => quote! { #call; },
    }
}

fn call(exprs: &mut ExprWriter, action: &Action, operands: &[Expr], result: &Type) -> TokenStream {
    let plan = exprs.plan;
    if let (Action::Allreduce(_) | Action::Broadcast, Type::Shaped(..)) = (action, result) {
        return shaped_collective(exprs, action, &operands[0]);
    }
    if let Action::Gather = action
        && let Some(call) = exprs.gather_field(&operands[0])
    {
        return call;
    }
    let mut operand = || (exprs.borrowed(&operands[0]), &operands[0].ty);
    match action {
        Action::Allreduce(op) => {
            let op = combine(*op);
            let call = match operand() {
                (value, Type::Scalar(_)) => quote! { rt::allreduce(#op, #value) },
                (value, _) => quote! { rt::allreduce_array(#op, #value) },
            };
            exprs.propagate(call)
        }
        Action::Field(action) => exprs.field_action(*action, operands),
        Action::Gather => match operand() {
            (value, Type::Scalar(_)) => quote! { rt::gather(&[#value]) },
            (value, _) => quote! { rt::gather(#value) },
        },
        Action::Broadcast => match operand() {
            (value, Type::Str) => quote! { rt::broadcast_text(#value) },
            (value, Type::Array(_)) => quote! { rt::broadcast_array(#value) },
            (value, _) => quote! { rt::broadcast(#value) },
        },
        Action::Call(Builtin::Glob) if let ExprKind::Format(pattern) = &operands[0].kind => {
            // The runtime escapes what is between two NULs, so that a value matches only itself.
            let mark = FormatPiece::Text("\0".into());
            let marked = pattern.pieces.iter().cloned().flat_map(|piece| match piece {
                FormatPiece::Text(_) => vec![piece],
                value => vec![mark.clone(), value, mark.clone()],
            });
            let marked = Format { pieces: marked.collect(), values: pattern.values.clone() };
            let pattern = exprs.borrowed(&Expr::new(ExprKind::Format(marked), Type::Str));
            exprs.builtin_call(Builtin::Glob, &[pattern], result)
        }
        Action::Call(builtin) => {
            let arguments: Vec<_> = operands.iter().map(|value| exprs.borrowed(value)).collect();
            exprs.builtin_call(*builtin, &arguments, result)
        }
        Action::Table(table) => csv::read_table(exprs, table, &operands[0]),
        Action::Record(header) => csv::record(exprs, header, operands),
        Action::CreateQueue(slot) => {
            let slot = names::slot(plan, *slot);
            quote! { #slot.create_queue() }
        }
        Action::IsEmpty(slot) => {
            let slot = names::slot(plan, *slot);
            exprs.propagate(quote! { #slot.queue_is_empty() })
        }
        Action::Pop(slot) => {
            let slot = names::slot(plan, *slot);
            exprs.propagate(load(exprs.propagate(quote! { #slot.pop() }), result))
        }
        Action::Push(slot) => {
            let slot = names::slot(plan, *slot);
            let queue = exprs.propagate(quote! { #slot.queue() });
            let push = save_value(exprs, queue, &operands[0]);
            quote! {{ #push }}
        }
        Action::Stop(puppet) => {
            let puppet = names::puppet(plan, *puppet);
            quote! { #puppet.signal_stop() }
        }
        Action::Send { channel, optional, names } => {
            let channel = names::channel(*channel);
            let parcels: Vec<_> = operands
                .iter()
                .zip(names)
                .map(|(value, &name)| parcel(exprs, name, value))
                .collect();
            let send = exprs.propagate(quote! { #channel.send(&[#(#parcels),*]) });
            quote! { if #channel.wants(#optional) { #send } }
        }
        Action::Receive { channel, slots } => {
            let slots = receiving_slots(plan, *channel, slots);
            let channel = names::channel(*channel);
            exprs.propagate(quote! { #channel.receive(#slots, false) })
        }
        Action::Close(channel) => {
            let channel = names::channel(*channel);
            quote! { #channel.close() }
        }
    }
}

fn combine(op: ReduceOp) -> TokenStream {
    match op {
        ReduceOp::Sum => quote! { rt::Combine::Sum },
        ReduceOp::Min => quote! { rt::Combine::Min },
        ReduceOp::Max => quote! { rt::Combine::Max },
    }
}

/// `allreduce` or `broadcast` of a shaped `array`.
fn shaped_collective(exprs: &mut ExprWriter, action: &Action, array: &Expr) -> TokenStream {
    if let Action::Allreduce(op) = action {
        let (op, view) = (combine(*op), exprs.view(array));
        return exprs.propagate(quote! { rt::allreduce_shaped(#op, #view) });
    }
    let value = exprs.value(array);
    quote! { rt::broadcast_shaped(#value) }
}

/// `value`, ready to be sent as the channel's value at `position`.
fn parcel(exprs: &mut ExprWriter, position: usize, value: &Expr) -> TokenStream {
    let position = number(position);
    if let Some(dimensions) = value.ty.dimensions().map(number) {
        let (element, field) = (names::element_type(&value.ty), exprs.field(value));
        return quote! { rt::Parcel::shaped::<#element>(#position, #field, #dimensions) };
    }
    // The runtime gets the slot itself, so that a strided array is packed only as it is sent.
    if let Some(array) = value.variable().filter(|_| value.ty.element().is_some())
        && exprs.variables.storage(array).is_slot()
    {
        let slot = exprs.variables.name(array);
        let kind = kind(None);
        return exprs.propagate(quote! { rt::Parcel::saved(#position, &#slot, #kind) });
    }
    match (exprs.borrowed(value), &value.ty) {
        (value, Type::Str) => quote! { rt::Parcel::text(#position, #value) },
        (value, Type::Array(_)) => quote! { rt::Parcel::array(#position, #value) },
        (value, _) => quote! { rt::Parcel::scalar(#position, #value) },
    }
}
