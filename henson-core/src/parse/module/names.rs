//! What the names of a module mean.

use super::shape::{bare, word};
use crate::parse::rust::signature::value_type;
use crate::parse::tokens::compact;
use crate::types::{Scalar, Type};
use std::collections::{HashMap, HashSet};
use syn::ext::IdentExt;
use syn::visit::Visit;

#[derive(Default)]
pub struct Names {
    pub callables: HashMap<String, Callable>,
    /// What puppets declare and groups send. These need no `let`.
    pub shared: HashSet<String>,
    /// What puppets take by name.
    pub passed_to_puppets: HashSet<String>,
    pub params: HashSet<String>,
    pub constants: HashMap<String, Type>,
    pub statics: HashSet<String>,
    /// Its functions and imports, which hide built-ins.
    pub items: HashSet<String>,
}

#[derive(Clone, Default)]
pub struct Callable {
    pub is_puppet: bool,
    /// Plain Rust can call it too.
    pub is_function: bool,
    pub returns_result: bool,
    /// The types of what a call passes, and of what it gets.
    pub takes: Vec<Type>,
    pub returns: Vec<Type>,
    /// The variables that it takes by their names, if it is given no arguments.
    pub by_name: Vec<String>,
}

impl<'ast> Visit<'ast> for Names {
    fn visit_item_const(&mut self, item: &'ast syn::ItemConst) {
        self.constants.insert(item.ident.unraw().to_string(), value_type(&item.ty));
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
        let ty = compact(&item.tree)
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
pub struct Sent<'a>(pub &'a mut HashSet<String>);

impl<'ast> Visit<'ast> for Sent<'_> {
    fn visit_expr_call(&mut self, call: &'ast syn::ExprCall) {
        if word(&call.func).is_some_and(|name| name == "send" || name == "send_async") {
            self.0.extend(call.args.iter().skip(1).map(bare).filter_map(word));
        }
    }
}
