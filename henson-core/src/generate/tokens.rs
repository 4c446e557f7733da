//! Small pieces of code that several constructs use.

use super::names::element_type;
use crate::graph::NodeId;
use crate::schedule::Runner;
use crate::types::Type;
use proc_macro2::{Literal, TokenStream};
use quote::quote;

pub fn number(value: impl TryInto<u64>) -> Literal {
    Literal::u64_unsuffixed(value.try_into().unwrap_or(u64::MAX))
}

/// `text` as a constant that takes one line of code for each of its lines.
pub fn lines(text: &str) -> TokenStream {
    let lines = text.split_inclusive('\n');
    quote! { concat!(#(#lines),*) }
}

pub fn runner(runner: Runner) -> TokenStream {
    match runner {
        Runner::Finder => quote! { rt::Runner::Finder },
        Runner::Anyone => quote! { rt::Runner::Anyone },
        Runner::Owner => quote! { rt::Runner::Owner },
    }
}

/// Runs the one of `cases` whose number is `selector`.
pub fn dispatch(selector: TokenStream, mut cases: Vec<TokenStream>) -> TokenStream {
    let last = cases.pop();
    let numbers = (0..cases.len()).map(number);
    if cases.is_empty() {
        quote! { #last }
    } else {
        quote! { match #selector { #(#numbers => { #cases })* _ => { #last } } }
    }
}

pub fn optional(node: Option<NodeId>) -> TokenStream {
    node.map(number).map_or(quote! { None }, |node| quote! { Some(#node) })
}

pub fn costs(costs: &[f64]) -> TokenStream {
    let cost = |&cost: &f64| match cost.is_finite().then(|| Literal::f64_unsuffixed(cost)) {
        Some(cost) => quote! { #cost },
        None => quote! { f64::INFINITY },
    };
    let costs = costs.iter().map(cost);
    quote! { &[#(#costs),*] }
}

/// Declared extents as `rt::expect_shape` takes them.
pub fn declared_extents(extents: &[Option<TokenStream>]) -> TokenStream {
    let each =
        extents.iter().map(|own| own.as_ref().map_or(quote! { None }, |own| quote! { Some(#own) }));
    quote! { &[#(#each),*] }
}

/// Saves an owned value in a slot.
pub fn save(slot: TokenStream, ty: &Type, value: TokenStream) -> TokenStream {
    match ty {
        Type::Str => quote! { #slot.set_text(#value); },
        Type::Array(_) => quote! { #slot.set_array(#value); },
        Type::Shaped(..) => quote! { #slot.set_shaped(#value); },
        _ => quote! { #slot.set(#value); },
    }
}

/// Reads an owned value from a slot, as a `Result`.
pub fn load(slot: TokenStream, ty: &Type) -> TokenStream {
    let element = element_type(ty);
    match ty {
        Type::Str => quote! { #slot.text().map(String::from) },
        Type::Array(_) => quote! { #slot.view::<#element>().map(Vec::from) },
        Type::Shaped(_, count) => quote! { #slot.to_shaped::<#element>(#count) },
        _ => quote! { #slot.get::<#element>() },
    }
}
