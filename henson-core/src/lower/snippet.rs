//! Makes a snippet of Rust that the IR cannot express. The generator puts its tokens back.

use super::lowerer::Lowerer;
use super::scan::{ScanResult, scan};

use crate::ir::{Expr, ExprKind, RustCode, Snippet, Usage};
use crate::parse::rust::names_mpi;
use crate::parse::rust::signature::value_type;
use crate::parse::text::Parsed;
use crate::syntax::{compact, unwrapped};
use crate::types::{Scalar, Type};
use quote::{ToTokens, quote};
use syn::Expr as Rust;

/// The most characters of a snippet that `explain` shows.
const MAX_SHOWN_CHARS: usize = 60;

pub enum SnippetValue<'a> {
    Nothing,
    /// One value, with its type if that is written.
    One(Option<&'a syn::Type>),
    /// One value that is only borrowed.
    Lent,
    /// A tuple.
    Several,
}

impl Lowerer<'_> {
    pub(super) fn snippet(&mut self, written: &Rust, output: SnippetValue) -> Parsed<Expr> {
        let span = self.parser.span(written);
        let mut code = written.clone();
        let mut text = compact(written);
        let usage = if let SnippetValue::Lent = output { Usage::Reads } else { Usage::Takes };
        let ScanResult { uses, is_global, tries, error } = scan(self, &mut code, usage);
        error.map_or(Ok(()), Err)?;
        let (names, uses): (Vec<_>, Vec<_>) =
            uses.into_iter().map(|(name, value, usage)| (name, (value, usage))).unzip();
        let constant =
            self.symbols.constants.get(&text).cloned().or_else(|| standard_constant(&text));
        let is_place = is_place(written) && !names.is_empty();
        let (code, ty) = match output {
            SnippetValue::Nothing => {
                // Warnings are off in generated code, but a `Result` that the user drops deserves
                // one.
                let lints = quote! { #[warn(warnings)] #[allow(unused, redundant_semicolons)] #[warn(unused_must_use)] };
                (quote! {{ #lints { #code; } }}, None)
            }
            SnippetValue::One(Some(ty)) => {
                let own = value_type(ty);
                let unwrap = own.dimensions().map(|_| quote! { .into_shaped() });
                (quote! { ::core::convert::identity::<#ty>(#code) #unwrap }, Some(own))
            }
            _ => (code.into_token_stream(), constant),
        };
        let is_place = is_place && matches!(output, SnippetValue::One(None) | SnippetValue::Lent);
        let mut id = self.snippets.all.len();
        if names.is_empty() && !is_global {
            id = *self.snippets.constants.entry(code.to_string()).or_insert(id);
        }
        let uses_mpi = is_global && names_mpi(&code.to_string());
        if id == self.snippets.all.len() {
            self.snippets.all.push(Snippet { names, code });
        }
        if let Some((end, _)) = text.char_indices().nth(MAX_SHOWN_CHARS) {
            text.replace_range(end.., "…");
        }
        let ty = ty.filter(|ty| !matches!(ty, Type::Rust(_))).unwrap_or_else(Type::inferred);
        Ok(Expr::new(
            ExprKind::Rust(
                RustCode { id, text, ty, uses, is_place, is_global, uses_mpi, tries }.into(),
            ),
            span,
        ))
    }
}

/// The type of `f64::MAX`, `std::f64::consts::PI` and their like.
fn standard_constant(text: &str) -> Option<Type> {
    const LIMITS: [&str; 6] = ["MAX", "MIN", "INFINITY", "NEG_INFINITY", "NAN", "EPSILON"];
    let ty = match text.strip_prefix("std::").unwrap_or(text).split("::").collect::<Vec<_>>()[..] {
        [ty, limit] if LIMITS.contains(&limit) => ty,
        [ty, "consts", name]
            if name.chars().all(|letter| letter.is_alphanumeric() || letter == '_') =>
        {
            ty
        }
        _ => return None,
    };
    Scalar::named(ty).map(Type::Scalar)
}

fn is_place(expr: &Rust) -> bool {
    match unwrapped(expr) {
        Rust::Field(syn::ExprField { base: inner, .. })
        | Rust::Index(syn::ExprIndex { expr: inner, .. })
        | Rust::Unary(syn::ExprUnary { op: syn::UnOp::Deref(_), expr: inner, .. }) => {
            is_place(inner)
        }
        other => matches!(other, Rust::Path(_)),
    }
}
