//! The Rust spelling: the items of a module with `#[henson::workflow]`.

mod body;
mod declaration;
mod file;
mod marked;
pub mod places;
mod shape;
mod snippet;
mod value;
mod variables;

use super::expr::Lowering;
use super::{Parsed, Reader};
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Workflow;
use crate::types::{Effect, Scalar, Type};
pub use file::lower_file;
use proc_macro2::{Ident, TokenStream};
use quote::ToTokens;
use std::collections::{HashMap, HashSet};
use syn::ext::IdentExt;
use syn::visit::Visit;

/// What a workflow's module leaves for rustc.
pub struct Module {
    /// Without the attributes and functions that only the workflow understands.
    pub syntax: syn::ItemMod,
    /// The places of those.
    pub removed: Vec<Span>,
    /// Functions for the steps that are defined elsewhere.
    pub forwarders: TokenStream,
    pub snippets: Vec<Snippet>,
    /// Whether it names MPI, so that its global steps may use that.
    pub names_mpi: bool,
}

/// The code of an [`crate::ir::RustCode`]. It expects each of `names` to point to a value that it uses.
pub struct Snippet {
    pub names: Vec<Ident>,
    pub code: TokenStream,
}

/// Lowers `module` to the IR.
pub fn lower(mut syntax: syn::ItemMod) -> (Workflow, Module, Vec<Diagnostic>) {
    let lowering = Lowering::new(places::place);
    let workflow = Workflow { name: lowering.name(&syntax.ident), ..Workflow::default() };
    let items = syntax.content.as_mut().map(|(_, items)| std::mem::take(items)).unwrap_or_default();
    let names_mpi = items.iter().any(|item| names_mpi(item.to_token_stream()));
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
        function: variables::Function::default(),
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
    declared.iter().for_each(|declaration| parser.declare(declaration, &kept));
    declared.iter().for_each(|declaration| parser.define(declaration));
    if parser.reader.workflow.groups.len() > 1 {
        parser.keep(super::lint::whole_job(&items).map_err(declaration::located));
    }
    if let Some((_, items)) = &mut parser.module.syntax.content {
        *items = kept;
    }
    (parser.reader.workflow, parser.module, parser.reader.errors)
}

struct Parser {
    reader: Reader<'static>,
    lowering: Lowering<'static>,
    names: Names,
    module: Module,
    /// The snippets that use no variable, by their text, so that equal ones are known to be equal.
    constants: HashMap<String, usize>,
    /// The function whose body is being lowered.
    function: variables::Function,
}

impl Parser {
    fn keep<T>(&mut self, parsed: Parsed<T>) -> Option<T> {
        self.reader.keep(parsed)
    }
}

/// What the names of a module mean.
#[derive(Default)]
struct Names {
    callables: HashMap<String, Callable>,
    /// What puppets declare and groups send. These need no `let`.
    shared: HashSet<String>,
    constants: HashMap<String, Type>,
    statics: HashSet<String>,
    /// Its functions and imports, which hide built-ins.
    items: HashSet<String>,
}

#[derive(Clone, Default)]
struct Callable {
    is_puppet: bool,
    /// Plain Rust can call it too.
    is_function: bool,
    returns_result: bool,
    /// The types of what a call passes, and of what it gets.
    takes: Vec<Type>,
    returns: Vec<Type>,
    /// The variables that it takes by their names, if it is given no arguments.
    by_name: Vec<String>,
}

impl<'ast> Visit<'ast> for Names {
    fn visit_item_const(&mut self, item: &'ast syn::ItemConst) {
        self.constants.insert(item.ident.unraw().to_string(), super::rust::value_type(&item.ty));
    }

    fn visit_item_static(&mut self, item: &'ast syn::ItemStatic) {
        self.statics.insert(item.ident.unraw().to_string());
    }

    fn visit_item_fn(&mut self, item: &'ast syn::ItemFn) {
        self.items.insert(item.sig.ident.unraw().to_string());
        if item.attrs.iter().any(|attribute| attribute.path().is_ident("group")) {
            Sent(&mut self.shared).visit_block(&item.block);
        }
    }

    fn visit_item_mod(&mut self, _: &'ast syn::ItemMod) {}

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        let mut imported = Names::default();
        syn::visit::visit_item_use(&mut imported, item);
        let ty = places::compact(&item.tree)
            .split_once("::consts::")
            .filter(|(start, _)| !start.contains('{'))
            .and_then(|(start, _)| Scalar::named(start.rsplit(':').next()?));
        self.constants.extend(
            imported.items.iter().filter_map(|name| Some((name.clone(), Type::Scalar(ty?)))),
        );
        self.items.extend(imported.items);
    }

    fn visit_use_name(&mut self, import: &'ast syn::UseName) {
        self.items.insert(import.ident.unraw().to_string());
    }

    fn visit_use_rename(&mut self, import: &'ast syn::UseRename) {
        self.items.insert(import.rename.unraw().to_string());
    }
}

/// Gathers the names that a group sends.
struct Sent<'a>(&'a mut HashSet<String>);

impl<'ast> Visit<'ast> for Sent<'_> {
    fn visit_expr_call(&mut self, call: &'ast syn::ExprCall) {
        if word(&call.func).is_some_and(|name| name == "send" || name == "send_async") {
            self.0.extend(call.args.iter().skip(1).map(value::bare).filter_map(word));
        }
    }
}

/// The name that is all of `expr`.
fn word(expr: &syn::Expr) -> Option<String> {
    let syn::Expr::Path(path) = expr else { return None };
    Some(path.path.get_ident().filter(|_| path.qself.is_none())?.unraw().to_string())
}

fn names_mpi(tokens: TokenStream) -> bool {
    super::rust::names_mpi(&tokens.to_string())
}

impl Module {
    /// The steps of `workflow` that stay on the main thread, since they may use MPI.
    pub fn mpi_steps<'a>(&self, workflow: &'a Workflow) -> impl Iterator<Item = String> + use<'a> {
        let names_mpi = self.names_mpi;
        let steps = workflow.steps.iter().filter(move |step| {
            names_mpi && step.rust.is_some() && step.effect() == Effect::Global
        });
        steps.map(|step| step.name.value.clone())
    }
}
