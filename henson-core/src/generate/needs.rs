//! The check of what a fan's items need, which runs before any of them.

use super::expr::ExprWriter;
use crate::plan::{Each, Format, VariableId};
use crate::schedule::Need;
use proc_macro2::TokenStream;
use quote::quote;

/// A statement that checks the `needs` of the items of `fan` that are in `range`.
pub fn check(exprs: &mut ExprWriter, fan: &Each, needs: &[Need]) -> TokenStream {
    if needs.is_empty() {
        return TokenStream::new();
    }
    let row_ids = fan.row_ids().map_or(quote! { &[] }, |ids| exprs.borrowed(&exprs.plan.read(ids)));
    let describe = for_item(exprs, fan.index, needs);
    let check = exprs.propagate(
        quote! { rt::expect_needs(range.clone(), #row_ids, &|index, needs| { #describe Ok(()) }) },
    );
    quote! { #check; }
}

fn for_item(exprs: &mut ExprWriter, index: VariableId, needs: &[Need]) -> TokenStream {
    let declaration = exprs.variables.declare(&[index]);
    let variable = exprs.variables.name(index);
    let needs = describe(exprs, needs);
    quote! { #declaration #variable.set(index); #needs }
}

fn describe(exprs: &mut ExprWriter, needs: &[Need]) -> TokenStream {
    let text = |exprs: &mut ExprWriter, format: &Format| {
        let arguments = exprs.format(format, "");
        quote! { format!(#arguments) }
    };
    let describe_one = |need: &Need| match need {
        Need::Workdir(path) => {
            let path = text(exprs, path);
            quote! { needs.workdir(#path); }
        }
        Need::File(folder, name) => {
            let (folder, name) = (text(exprs, folder), text(exprs, name));
            quote! { needs.file(#folder, #name); }
        }
        Need::Inside { start, path } => {
            let (start, path) = (text(exprs, start), text(exprs, path));
            quote! { needs.inside(#start, #path); }
        }
        Need::Program(name) => {
            let name = text(exprs, name);
            quote! { needs.program(#name); }
        }
        Need::If(condition, needs) => {
            let (condition, needs) = (exprs.value(condition), describe(exprs, needs));
            quote! { if #condition { #needs } }
        }
        Need::For(index, [start, end], needs) => {
            let (range, needs) = (exprs.range(start, end), for_item(exprs, *index, needs));
            quote! { for index in #range { #needs } }
        }
    };
    needs.iter().map(describe_one).collect()
}
