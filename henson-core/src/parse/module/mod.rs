//! The Rust spelling: the items of a module with `#[henson::workflow]`.

mod body;
mod call;
mod captures;
mod declaration;
mod file;
mod function;
mod item;
mod marked;
mod names;
mod output;
mod parser;
pub mod places;
mod scan;
mod shape;
mod snippet;
mod value;
mod variables;

use super::expr::Lowering;
use super::reader::Reader;
use super::rust;
use super::rust::items::Items;
use super::rust::lint::whole_job;
use crate::diagnostic::Diagnostic;
use crate::ir::Workflow;
pub use file::lower_file;
use function::Function;
use names::Names;
pub use output::{Module, Snippet};
use parser::Parser;
use proc_macro2::TokenStream;
use quote::ToTokens;
use std::collections::HashMap;
use syn::visit::Visit;

/// Lowers `module` to the IR.
pub fn lower(mut syntax: syn::ItemMod) -> (Workflow, Module, Vec<Diagnostic>) {
    let lowering = Lowering::new(places::place);
    let workflow = Workflow { name: lowering.name(&syntax.ident), ..Workflow::default() };
    let items = syntax.content.as_mut().map(|(_, items)| std::mem::take(items)).unwrap_or_default();
    let names_mpi = items.iter().any(|item| rust::names_mpi(&item.to_token_stream().to_string()));
    let mut parser = Parser {
        reader: Reader { source: "", workflow, errors: Vec::new() },
        lowering,
        names: Names::default(),
        module: Module {
            syntax,
            removed: Vec::new(),
            forwarders: TokenStream::new(),
            snippets: Vec::new(),
            names_mpi,
        },
        constants: HashMap::new(),
        function: Function::default(),
    };
    items.iter().for_each(|item| parser.names.visit_item(item));

    let (mut kept, mut declared) = (Vec::new(), Vec::new());
    for item in &items {
        match parser.declaration(item) {
            Some(declaration) => {
                kept.extend(declaration.kept());
                declared.push(declaration);
            }
            None => kept.push(item.clone()),
        }
    }
    // A body may call what is declared after it.
    let kept = Items::new(kept);
    let owners: Vec<_> = declared.iter().map(|what| parser.declare(what, &kept)).collect();
    for (what, owner) in declared.iter().zip(owners) {
        owner.into_iter().for_each(|owner| parser.define(what, owner));
    }
    if parser.reader.workflow.groups.len() > 1 {
        parser.keep(whole_job(&items).map_err(declaration::located));
    }
    if let Some((_, items)) = &mut parser.module.syntax.content {
        *items = kept.all;
    }
    (parser.reader.workflow, parser.module, parser.reader.errors)
}
