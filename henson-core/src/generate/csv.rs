//! `table` and `record`.

use super::assignment::store;
use super::expr::ExprWriter;
use super::names::owned_type;
use crate::plan::{Expr, Table};
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

/// An expression that sets the columns' variables, and gives what the runtime returns.
pub fn read_table(exprs: &mut ExprWriter, table: &Table, path: &Expr) -> TokenStream {
    let path = exprs.borrowed(path);
    let names = table.header.split(',');
    let cells: Vec<_> =
        (0..table.columns.len()).map(|index| format_ident!("column{index}")).collect();
    let types = table.columns.iter().map(|&column| owned_type(&exprs.plan.variables[column].ty));
    let types: Vec<_> = types.collect();
    let mut call = quote! { rt::read_table(#path, &mut [#((#names, &mut #cells)),*]) };
    if table.is_for_ensemble {
        call = quote! { rt::on_first_rank(|| #call) };
    }
    let call = exprs.propagate(call);
    let pairs = table.columns.iter().zip(&cells);
    let stores: Vec<_> =
        pairs.map(|(&column, cells)| store(exprs, column, quote! { #cells })).collect();
    quote! {{
        #(let mut #cells = <#types>::new();)*
        let row_ids = #call;
        #(#stores)*
        row_ids
    }}
}

/// `operands` are the path and the row's values.
pub fn record(exprs: &mut ExprWriter, header: &str, operands: &[Expr]) -> TokenStream {
    let path = exprs.borrowed(&operands[0]);
    let cell = |value: &Expr| match (exprs.borrowed(value), &value.ty) {
        (reference, Type::Rust(_)) => reference,
        (value, _) => quote! { &(#value) },
    };
    let cells: Vec<_> = operands[1..].iter().map(cell).collect();
    exprs.propagate(quote! { rt::record(#path, #header, &[#(#cells),*]) })
}
