//! Splits a module into the workflow's declarations and the items that rustc compiles.

use super::declaration::{Declarations, located};
use super::function::Function;
use crate::diagnostic::Diagnostic;
use crate::ir::{Module, Workflow};
use crate::parse::expr::ExprParser;
use crate::parse::file_template::{ReadFile, load_templates};
use crate::parse::reader::Reader;
use crate::parse::rust::items::ItemIndex;
use crate::parse::rust::lint::check_no_world;
use crate::parse::rust::names_mpi;
use quote::ToTokens;

/// A module whose declarations are in the IR, while its bodies are still Rust's syntax.
pub struct ParsedModule {
    pub(crate) workflow: Workflow,
    pub(crate) module: Module,
    /// All of its items, as they were written.
    pub(crate) items: Vec<syn::Item>,
    pub(crate) functions: Vec<Function>,
    pub(crate) errors: Vec<Diagnostic>,
}

impl ParsedModule {
    /// Adds the text of its templates. The names in those are uses of variables, so this comes before lowering.
    pub fn with_templates(mut self, read: ReadFile) -> Self {
        self.errors.extend(load_templates(&mut self.workflow, read));
        self
    }
}

pub fn parse(mut syntax: syn::ItemMod) -> ParsedModule {
    let parser = ExprParser::for_tokens();
    let mut reader = Reader::new("", parser.name(&syntax.ident));
    let items = syntax.content.as_mut().map(|(_, items)| std::mem::take(items)).unwrap_or_default();
    let mut kept = Vec::new();
    let mut removed = Vec::new();
    let mut functions = Vec::new();
    for item in &items {
        let Some(function) = Function::parse(item, &mut reader.errors) else {
            kept.push(item.clone());
            continue;
        };
        kept.extend(function.is_kept().then(|| syn::Item::Fn(function.syntax.clone())));
        removed.extend(function.removed(item));
        functions.push(function);
    }

    let kept = ItemIndex::new(kept);
    let mut declarations =
        Declarations { reader, parser, items: &kept, forwarders: Default::default() };
    functions.iter_mut().for_each(|function| declarations.add(function));
    let Declarations { mut reader, forwarders, .. } = declarations;
    if reader.workflow.groups.len() > 1 {
        reader.keep(check_no_world(&items).map_err(located));
    }

    if let Some((_, items)) = &mut syntax.content {
        *items = kept.all;
    }
    let names_mpi = items.iter().any(|item| names_mpi(&item.to_token_stream().to_string()));
    let module = Module { syntax, removed, forwarders, snippets: Vec::new(), names_mpi };
    let (workflow, errors) = reader.finish();
    ParsedModule { workflow, module, items, functions, errors }
}
