//! Writes a long list of literals as one string, since rustc's time grows with the square of a
//! list's length.

use super::names::element_type;
use crate::plan::*;
use crate::types::{Scalar, Type};
use proc_macro2::TokenStream;
use quote::quote;

/// A shorter list stays as it is written.
const LONG: usize = 32;

/// A slice that is parsed from a string at its first use, if `list` is a long list of literals.
pub fn table(list: &Expr) -> Option<TokenStream> {
    let ExprKind::Apply(Operation::List, items) = &list.kind else { return None };
    let items: Vec<_> =
        (items.len() >= LONG).then(|| items.iter().map(literal).collect::<Option<_>>())??;
    let used: std::collections::HashSet<_> = items.iter().flat_map(|item| item.chars()).collect();
    let separator = (' '..=char::MAX).find(|letter| !used.contains(letter))?;
    let text = items.join(&separator.to_string());
    let element = element_type(&list.ty);
    Some(quote! {({
        static TABLE: ::std::sync::LazyLock<Vec<#element>> = ::std::sync::LazyLock::new(|| rt::table(#text, #separator));
        &TABLE[..]
    })})
}

/// A literal as a param's value would spell it.
fn literal(item: &Expr) -> Option<String> {
    Some(match &item.kind {
        ExprKind::Int { value, .. } => value.to_string(),
        ExprKind::Float { value, .. } if item.ty == Type::Scalar(Scalar::F32) => {
            format!("{:?}", *value as f32)
        }
        ExprKind::Float { value, .. } => format!("{value:?}"),
        ExprKind::Bool(value) => value.to_string(),
        ExprKind::Str(text) => text.clone(),
        _ => return None,
    })
}
