//! Rust's scopes. The IR has no `let`, so a variable that hides another gets a name of its own.

use super::function::{Function, Taken, Variable};
use super::parser::Parser;
use super::shape::{binding, word};
use crate::ir::{Expr, ExprKind, Typed};
use crate::parse::rust::signature::{ungrouped, value_type};
use crate::parse::text::Parsed;
use crate::types::Type;
use proc_macro2::Ident;
use std::collections::HashMap;
use syn::ext::IdentExt;

impl Parser {
    /// Starts a body, and returns the variables that take its `results`.
    pub(super) fn begin_function<'a>(
        &mut self,
        parameters: impl Iterator<Item = &'a syn::PatType>,
        results: Vec<Typed>,
        (written, returns_result): (Vec<&syn::Type>, bool),
    ) -> Vec<Expr> {
        let (scopes, taken) = (vec![HashMap::new()], vec![Taken::default()]);
        self.function = Function { scopes, taken, returns_result, ..Function::default() };
        for parameter in parameters {
            let Some((name, mut is_mutable)) = binding(&parameter.pat) else { continue };
            let (name, mut ty) = (name.unraw().to_string(), ungrouped(&parameter.ty));
            let is_reference = matches!(ty, syn::Type::Reference(_));
            if let syn::Type::Reference(reference) = ty {
                (ty, is_mutable) = (&reference.elem, reference.mutability.is_some());
            }
            let is_plain = Some(!matches!(value_type(ty), Type::Rust(_)));
            self.add(&name, Variable { is_plain, is_mutable, is_reference, ..Variable::default() });
            self.function.scopes[0].insert(name.clone(), name);
        }
        let target = |(result, ty): (Typed, &syn::Type)| {
            let is_plain = Some(!matches!(result.ty, Type::Rust(_)));
            let variable = Variable { is_plain, written: Some(ty.clone()), ..Variable::default() };
            self.add(&result.name.value, variable);
            Expr::new(ExprKind::Name(result.name.value), result.name.span)
        };
        results.into_iter().zip(written).map(target).collect()
    }

    fn add(&mut self, name: &str, variable: Variable) {
        self.function.variables.insert(name.into(), variable);
        self.function
            .taken
            .last_mut()
            .into_iter()
            .for_each(|taken| _ = taken.names.insert(name.into()));
    }

    /// A new variable for `name`, which means it only after [`Self::bind`].
    pub(super) fn fresh(&mut self, name: &Ident, variable: Variable) -> Expr {
        let crate::ir::Name { value: written, span } = self.lowering.name(name);
        let is_free = |name: &String| {
            self.function.taken.iter().all(|taken| !taken.names.contains(name))
                && !self.names.params.contains(name)
                && !self.names.callables.contains_key(name)
                && !self.names.shared.contains(name)
        };

        // Puppets and other groups know a variable by its name, so it keeps that unless an outer one is still needed.

        let is_known = self.function.sent.contains(&written)
            || self.names.passed_to_puppets.contains(&written);
        let hides =
            self.function.scopes.iter().rev().skip(1).any(|scope| scope.contains_key(&written));
        let mut own = written.clone();
        if written != "_" && (!is_known || hides) {
            let numbers =
                self.function.taken.iter().filter_map(|taken| taken.numbers.get(&written));
            let mut number = numbers.copied().max().unwrap_or(1);
            while !is_free(&own) {
                number += 1;
                own = format!("{written}_{number}");
            }
            if let Some(taken) = self.function.taken.last_mut() {
                taken.numbers.insert(written, number);
            }
        }
        self.add(&own, variable);
        Expr::new(ExprKind::Name(own), span)
    }

    pub(super) fn bind(&mut self, name: &Ident, variable: &Expr) {
        if let (Some(scope), Some(own)) = (self.function.scopes.last_mut(), variable.name()) {
            scope.insert(name.unraw().to_string(), own.into());
            self.function.declared.push(own.into());
        }
    }

    /// The IR's name for the variable `name`, and what is known of it.
    pub(super) fn variable(&self, name: &str) -> Option<(String, Variable)> {
        if let Some(own) = self.function.scopes.iter().rev().find_map(|scope| scope.get(name)) {
            return Some((own.clone(), self.function.variables.get(own)?.clone()));
        }
        let is_place = ["rank", "size"].contains(&name) && !self.names.items.contains(name);
        let given = Variable { is_plain: Some(true), is_count: is_place, ..Variable::default() };
        (is_place || self.names.shared.contains(name)).then(|| (name.into(), given))
    }

    /// Refuses a call that would take, by its name, a variable that another hides.
    pub(super) fn expect_unhidden(&self, callable: &syn::Expr) -> Parsed<()> {
        let inputs = word(callable).and_then(|name| self.names.callables.get(&name));
        let is_hidden = |name: &&String| self.variable(name).is_some_and(|(own, _)| own != **name);
        match inputs.and_then(|callable| callable.by_name.iter().find(is_hidden)) {
            Some(name) => self.lowering.error(
                callable,
                format!("this takes `{name}` by its name, and two variables have that; rename one"),
            ),
            None => Ok(()),
        }
    }

    pub(super) fn scoped<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.function.scopes.push(HashMap::new());
        let result = lower(self);
        self.function.scopes.pop();
        result
    }

    /// As `scoped`, for a loop, whose variables end with it in the IR too.
    pub(super) fn looping<T>(&mut self, lower: impl FnOnce(&mut Self) -> T) -> T {
        self.function.taken.push(Taken::default());
        let outer = self.function.declared.len();
        let result = self.scoped(lower);
        self.function.declared.truncate(outer);
        self.function.taken.pop();
        result
    }
}
