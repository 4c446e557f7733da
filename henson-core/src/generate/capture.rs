//! How the values that a loop's task captures get into it, and how an ensemble's results get out.

use super::expr::ExprWriter;
use super::names::{element_type, owned_type};
use super::tokens::number;
use super::undo::UndoLogs;
use crate::plan::*;
use crate::schedule::{Capture, CaptureMode};
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::quote;

/// The `rt::Capture`s of a task, made where the loop is written. Those of the values come first,
/// and then the outline of each shaped array.
pub fn pack(exprs: &mut ExprWriter, captures: &[Capture]) -> Vec<TokenStream> {
    let mut packed: Vec<_> = captures.iter().map(|own| pack_value(exprs, own)).collect();
    for capture in captures.iter().filter(|own| !matches!(own.mode, CaptureMode::Reduced)) {
        let array = exprs.plan.read(capture.variable);
        if let Some(count) = array.ty.dimensions() {
            let field = exprs.field(&array);
            packed.push(quote! { rt::Outline::of(&#field, #count).capture() });
        }
    }
    packed
}

fn pack_value(exprs: &mut ExprWriter, capture: &Capture) -> TokenStream {
    let Capture { variable, is_written, mode } = capture;
    let name = exprs.variables.name(*variable);
    let mode = match mode {
        CaptureMode::Reduced => return quote! { rt::Capture::reduced(#name.by_ref()) },
        CaptureMode::Whole => quote! { rt::CaptureMode::Whole },
        CaptureMode::Sliced { uses_length: true, .. } => quote! { rt::CaptureMode::Measured },
        CaptureMode::Sliced { .. } => quote! { rt::CaptureMode::Sliced },
    };
    if exprs.variables.is_array_var(*variable) {
        return quote! { rt::Capture::array(#name.by_ref(), #mode, #is_written) };
    }
    let value = exprs.plan.read(*variable);
    match (exprs.borrowed(&value), value.ty) {
        (text, Type::Str) => quote! { rt::Capture::text(#text) },
        (items, Type::Array(_) | Type::Shaped(..)) => quote! { rt::Capture::items(#items, #mode) },
        (scalar, _) => quote! { rt::Capture::value(#scalar) },
    }
}

/// The statements that bind `captures` at the start of a task's function. From there on, a scalar
/// or a string is held like an argument, and an array like one that was passed to a flow.
pub fn unpack(exprs: &mut ExprWriter, captures: &[Capture]) -> TokenStream {
    let mut outlines = (captures.len()..).map(number);
    let bind = |(index, capture): (usize, &Capture)| {
        let ty = &exprs.plan.variables[capture.variable].ty;
        let storage = match (&capture.mode, ty) {
            (CaptureMode::Reduced, _) => Storage::Local,
            (_, Type::Array(_) | Type::Shaped(..)) => Storage::Passed,
            _ => Storage::Argument,
        };
        exprs.variables.captured.insert(capture.variable, storage);
        let name = exprs.variables.name(capture.variable);
        let index = number(index);
        let owned = owned_type(ty);
        let element = element_type(ty);
        match (&capture.mode, ty) {
            (CaptureMode::Reduced, _) => quote! {
                let #name = unsafe { rt::Var::<#owned>::stand_in() };
                let #name = unsafe { task_captures[#index].get_reduced(&#name) };
            },
            (_, Type::Array(_)) => {
                quote! { let #name = unsafe { task_captures[#index].get_array::<#element>() }; }
            }
            (_, Type::Shaped(..)) => {
                let outline = outlines.next();
                quote! {
                    let #name = unsafe { task_captures[#index].get_shaped::<#element>(&task_captures[#outline]) };
                }
            }
            (_, Type::Str) => quote! { let #name = unsafe { task_captures[#index].get_text() }; },
            _ => quote! { let #name: #owned = task_captures[#index].get(); },
        }
    };
    captures.iter().enumerate().map(bind).collect()
}

/// The arm by which a task lists the sections that the item `index` uses, if any capture is sliced.
/// It must come after the item's own code, since here the index is a plain number.
pub fn sections_arm(
    exprs: &mut ExprWriter,
    index: VariableId,
    captures: &[Capture],
) -> Option<TokenStream> {
    exprs.variables.captured.insert(index, Storage::Argument);
    let mut sections = Vec::new();
    for (position, capture) in captures.iter().enumerate() {
        let CaptureMode::Sliced { bounds, .. } = &capture.mode else { continue };
        let position = number(position);
        for [start, end] in bounds {
            let range = exprs.without_line(|exprs| exprs.range(start, end));
            sections.push(quote! { (#position, #range) });
        }
    }
    let index = exprs.variables.name(index);
    (!sections.is_empty())
        .then(|| quote! { rt::TaskOp::Reach(#index, parts) => parts.extend([#(#sections),*]), })
}

/// The statements before an ensemble that let a `choice` undo its changes to `capture`, and those
/// after it that give every rank the result.
pub fn around_ensemble(
    exprs: &mut ExprWriter,
    undo: &UndoLogs,
    capture: &Capture,
) -> (TokenStream, TokenStream) {
    let name = exprs.variables.name(capture.variable);
    if let CaptureMode::Reduced = capture.mode {
        (quote! {}, quote! { rt::share_value(#name.by_ref()); })
    } else if capture.is_written {
        let logs = undo.of_array(&exprs.variables, capture.variable);
        let shown = &exprs.plan.variables[capture.variable].name;
        let share = exprs.propagate(quote! { rt::share_items(#shown, #name.by_ref()) });
        (quote! { #(#logs.keep_section(&#name, 0..#name.length());)* }, quote! { #share; })
    } else {
        Default::default()
    }
}
