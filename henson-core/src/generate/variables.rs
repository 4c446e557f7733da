//! How the workflow's variables are named and held in one generated function.

use super::names::{self, owned_type, plain};
use crate::plan::*;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::collections::{BTreeSet, HashMap, HashSet};

pub struct Variables<'a> {
    plan: &'a Plan,
    names: HashMap<VariableId, Ident>,
    /// How many variables have been named after each word.
    counts: HashMap<String, usize>,
    /// In a task, the storage of the variables that it gets from outside.
    pub captured: HashMap<VariableId, Storage>,
    /// The scalars that the current closure holds as plain values, and not in a `Var`.
    pub copied: HashSet<VariableId>,
}

impl<'a> Variables<'a> {
    pub fn new(plan: &'a Plan) -> Self {
        Self {
            plan,
            names: HashMap::new(),
            counts: HashMap::new(),
            captured: HashMap::new(),
            copied: HashSet::new(),
        }
    }

    pub fn storage(&self, variable: VariableId) -> Storage {
        self.captured.get(&variable).copied().unwrap_or(self.plan.variables[variable].storage)
    }

    /// Whether an `rt::Var` holds the variable.
    pub fn is_var(&self, variable: VariableId) -> bool {
        matches!(self.storage(variable), Storage::Local | Storage::Passed | Storage::Flag)
    }

    /// Whether the variable is an array in an `rt::Var`, whose sections can be used separately.
    pub fn is_array_var(&self, variable: VariableId) -> bool {
        self.is_var(variable) && self.plan.variables[variable].ty.element().is_some()
    }

    /// The name of the local or the static that holds the variable.
    pub fn name(&mut self, variable: VariableId) -> Ident {
        let word = match (self.storage(variable), self.plan.variables[variable].name.as_str()) {
            (Storage::Shared(slot), _) => return names::slot(self.plan, slot),
            (Storage::Param(param), _) => return names::param(self.plan, param),
            (Storage::Alias(argument), _) => return self.name(argument),
            (Storage::Claims, _) => "claims".into(),
            (_, "") => "temporary".into(),
            (_, name) => plain(name),
        };
        let fresh = || match *self.counts.entry(word.clone()).and_modify(|n| *n += 1).or_insert(1) {
            1 => format_ident!("v_{word}"),
            count => format_ident!("v{count}_{word}"),
        };
        self.names.entry(variable).or_insert_with(fresh).clone()
    }

    pub fn names(&mut self, variables: impl IntoIterator<Item = VariableId>) -> Vec<Ident> {
        variables.into_iter().map(|variable| self.name(variable)).collect()
    }

    pub fn declare(&mut self, variables: &[VariableId]) -> TokenStream {
        let declare = |&variable: &VariableId| {
            let name = self.name(variable);
            let constructor = self.constructor(variable);
            quote! { let #name = unsafe { #constructor }; }
        };
        variables.iter().map(declare).collect()
    }

    pub fn constructor(&self, variable: VariableId) -> TokenStream {
        let Variable { name, ty, storage } = &self.plan.variables[variable];
        let ty = owned_type(ty);
        match storage {
            Storage::Snapshot(_) => quote! { rt::Slot::new(#name) },
            _ => quote! { rt::Var::<#ty>::new() },
        }
    }

    /// The bindings that a `move` closure around `statements` takes, apart from the `locals` that
    /// it declares itself. A scalar that it only reads is copied, so that the value goes to the
    /// other thread in the same message as the closure. The caller restores `copied` after the
    /// closure.
    pub fn bind_for_closure(
        &mut self,
        statements: &[Statement],
        locals: &[VariableId],
    ) -> TokenStream {
        let mut locals: HashSet<_> = locals.iter().copied().collect();
        let mut read = BTreeSet::new();
        let mut written = BTreeSet::new();
        for statement in statements {
            statement.add_declared(&mut locals);
            statement.walk(&mut |inner| {
                read.extend(inner.variables());
                written.extend(inner.writes().into_iter().map(|(place, _)| place.variable));
            });
        }
        let mut bindings = TokenStream::new();
        for &variable in read.union(&written) {
            if locals.contains(&variable) || self.copied.contains(&variable) {
                continue;
            }
            let name = self.name(variable);
            let storage = self.storage(variable);
            let is_scalar = self.plan.variables[variable].ty.scalar().is_some();
            if storage == Storage::Local && is_scalar && !written.contains(&variable) {
                self.copied.insert(variable);
                bindings.extend(quote! { let #name = #name.copied(); });
            } else if self.is_var(variable)
                || matches!(storage, Storage::Snapshot(_) | Storage::Claims)
            {
                bindings.extend(quote! { let #name = #name.by_ref(); });
            }
        }
        bindings
    }
}
