//! What the names at the top level of a module mean.

use crate::builtins::Builtin;
use crate::ir::Puppet;
use crate::parse::module::ParsedModule;
use crate::parse::module::function::Function;
use crate::parse::rust::signature::{results, value_type};
use crate::syntax::{as_name, compact, unwrapped};
use crate::types::{Effect, Scalar, Type};
use std::collections::{HashMap, HashSet};
use syn::ext::IdentExt;
use syn::visit::Visit;

#[derive(Default)]
pub struct Symbols {
    pub callables: HashMap<String, Callable>,
    /// The variables that puppets declare and groups send. These need no `let`.
    pub shared: HashSet<String>,
    /// The variables that puppets load or substitute by name.
    pub passed_to_puppets: HashSet<String>,
    pub params: HashSet<String>,
    pub constants: HashMap<String, Type>,
    pub statics: HashSet<String>,
    /// The module's functions and imports, which shadow built-ins.
    pub items: HashSet<String>,
    /// The module has a `use …::*`, which may bring functions of any name.
    pub has_glob_import: bool,
}

#[derive(Clone, Default)]
pub struct Callable {
    pub is_puppet: bool,
    /// Plain Rust can call it too.
    pub is_function: bool,
    pub returns_result: bool,
    /// The types of the arguments that a call passes.
    pub takes: Vec<Type>,
    pub returns: Vec<Type>,
    /// The variables that it takes by their names, if it is given no arguments.
    pub by_name: Vec<String>,
}

impl Symbols {
    pub fn of(parsed: &ParsedModule) -> Self {
        let mut symbols = Self::default();
        parsed.items.iter().for_each(|item| symbols.visit_item(item));
        for function in parsed.functions.iter().filter(|function| !function.is_entry()) {
            let name = function.syntax.sig.ident.unraw().to_string();
            symbols.callables.extend(Callable::of(function).map(|callable| (name, callable)));
        }
        for name in &parsed.workflow.broken {
            symbols.callables.entry(name.clone()).or_default();
        }
        symbols.params.extend(parsed.workflow.params.iter().map(|param| param.name.value.clone()));
        parsed.workflow.puppets.iter().for_each(|puppet| symbols.add_puppet(puppet));
        symbols
    }

    fn add_puppet(&mut self, puppet: &Puppet) {
        let declared = [&puppet.reads, &puppet.writes].into_iter().flatten().flatten();
        self.shared.extend(declared.map(|typed| typed.name.value.clone()));
        let loaded = puppet.reads.iter().flatten().map(|typed| &typed.name.value);
        let by_name: Vec<_> = puppet.launch.names().chain(loaded).cloned().collect();
        self.passed_to_puppets.extend(by_name.clone());
        self.callables.entry(puppet.name.value.clone()).or_default().by_name = by_name;
    }
}

impl Callable {
    fn of(function: &Function) -> Option<Self> {
        let signature = function.signature.as_ref()?;
        let passed = || signature.params.iter().filter(|parameter| parameter.computed.is_none());
        Some(Self {
            is_puppet: function.kind == "puppet",
            is_function: function.is_forwarded
                || function.has_body && Effect::named(function.kind).is_some(),
            returns_result: results(&function.syntax.sig.output).1,
            takes: passed().map(|parameter| parameter.ty.clone()).collect(),
            returns: signature.returns.iter().map(|result| result.ty.clone()).collect(),
            by_name: passed().map(|parameter| parameter.name.value.clone()).collect(),
        })
    }
}

impl<'ast> Visit<'ast> for Symbols {
    fn visit_item_const(&mut self, item: &'ast syn::ItemConst) {
        self.constants.insert(item.ident.unraw().to_string(), value_type(&item.ty));
    }

    fn visit_item_static(&mut self, item: &'ast syn::ItemStatic) {
        self.statics.insert(item.ident.unraw().to_string());
    }

    fn visit_item_fn(&mut self, item: &'ast syn::ItemFn) {
        self.items.insert(item.sig.ident.unraw().to_string());
        if item.attrs.iter().any(|attribute| attribute.path().is_ident("group")) {
            SentNames(&mut self.shared).visit_block(&item.block);
        }
    }

    fn visit_item_mod(&mut self, _: &'ast syn::ItemMod) {}

    fn visit_item_use(&mut self, item: &'ast syn::ItemUse) {
        let mut imported = Symbols::default();
        syn::visit::visit_item_use(&mut imported, item);
        let ty = compact(&item.tree)
            .split_once("::consts::")
            .filter(|(start, _)| !start.contains('{'))
            .and_then(|(start, _)| Scalar::named(start.rsplit(':').next()?));
        self.constants.extend(
            imported.items.iter().filter_map(|name| Some((name.clone(), Type::Scalar(ty?)))),
        );
        self.items.extend(imported.items);
        self.has_glob_import |= imported.has_glob_import && ty.is_none();
    }

    fn visit_use_glob(&mut self, _: &'ast syn::UseGlob) {
        self.has_glob_import = true;
    }

    fn visit_foreign_item_fn(&mut self, item: &'ast syn::ForeignItemFn) {
        self.items.insert(item.sig.ident.unraw().to_string());
    }

    fn visit_use_name(&mut self, import: &'ast syn::UseName) {
        self.items.insert(import.ident.unraw().to_string());
    }

    fn visit_use_rename(&mut self, import: &'ast syn::UseRename) {
        self.items.insert(import.rename.unraw().to_string());
    }
}

/// Gathers the names that a group sends.
pub struct SentNames<'a>(pub &'a mut HashSet<String>);

impl<'ast> Visit<'ast> for SentNames<'_> {
    fn visit_expr_call(&mut self, call: &'ast syn::ExprCall) {
        if let Some(Builtin::Send | Builtin::SendAsync) =
            as_name(&call.func).and_then(|name| Builtin::named(&name))
        {
            self.0.extend(call.args.iter().skip(1).map(unwrapped).filter_map(as_name));
        }
    }
}
