//! Statements that contain the user's own Rust.

use super::assignment::store_all;
use super::expr::ExprWriter;
use crate::plan::*;
use crate::source_map::{self, SourceMap};
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::quote;

pub fn rust_statement(exprs: &mut ExprWriter, statement: &InlineRust) -> TokenStream {
    let snippet = &exprs.snippets[statement.code.index()].code;
    let uses = statement.uses.iter().map(|(value, usage)| (value, *usage));
    let call = if statement.tries {
        let code = quote! { Ok::<_, Box<dyn ::std::error::Error>>(#snippet) };
        let call = exprs.run_snippet(statement.code, uses, code, true);
        exprs.propagate(quote! { rt::returned(#call) })
    } else {
        exprs.run_snippet(statement.code, uses, snippet.clone(), true)
    };
    let results: Vec<_> = statement.results.iter().copied().map(Some).collect();
    store_all(exprs, &results, call)
}

/// If only rustc can check the types in `statement`, moves the spans of its `code` so that rustc
/// reports an error at the user's own tokens.
pub fn relocated(
    plan: &Plan,
    places: &SourceMap,
    statement: &Statement,
    code: TokenStream,
) -> TokenStream {
    let has_rust_type = |variable: VariableId| matches!(plan.variables[variable].ty, Type::Rust(_));
    let mut is_for_rustc = matches!(statement.kind, StatementKind::Rust(_))
        || statement.writes().iter().any(|(place, _)| has_rust_type(place.variable));
    statement.walk_exprs(&mut |expr| {
        is_for_rustc |= match expr.kind {
            ExprKind::Variable(variable) => has_rust_type(variable),
            ExprKind::Apply(Operation::Rust { .. }, _) => true,
            _ => matches!(expr.ty, Type::Rust(_)),
        };
    });
    if is_for_rustc { source_map::relocate(code, places.token(statement.span.start)) } else { code }
}
