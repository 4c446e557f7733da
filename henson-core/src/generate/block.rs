//! Blocks: their variables, and their statements in order or side by side.

use super::generator::{Concurrency, Generator};
use super::names::owned_type;
use super::tokens::{dispatch, number, runner};
use crate::plan::timing::{Segment, Shape};
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::quote;
use std::collections::{BTreeSet, HashSet};

/// A block is cut into functions of this many: rustc's time grows with the square of one's length.
const PART: usize = 64;

#[derive(Default)]
struct Parts {
    full: Vec<TokenStream>,
    last: TokenStream,
    /// The statements in the last, at any depth.
    size: usize,
}

impl Parts {
    fn add(&mut self, statements: &[Statement], code: TokenStream) {
        if self.size >= PART {
            self.full.push(std::mem::take(&mut self.last));
            self.size = 0;
        }
        statements.iter().for_each(|statement| statement.walk(&mut |_| self.size += 1));
        self.last.extend(code);
    }

    fn code(self) -> TokenStream {
        let Self { full, last, .. } = self;
        quote! { #(rt::apart(|| { #full Ok(()) })?;)* #last }
    }
}

impl<'a> Generator<'a> {
    pub(super) fn block(&mut self, block: &'a Block) -> TokenStream {
        let (variables, statements) = (self.declarations(&block.declares), self.schedule(block));
        quote! { #variables #statements }
    }

    pub(super) fn declarations(&mut self, variables: &[VariableId]) -> TokenStream {
        let declare = |&variable: &VariableId| {
            let (holder, new) = (self.holder(variable), self.constructor(variable));
            quote! { let #holder = unsafe { #new }; }
        };
        variables.iter().map(declare).collect()
    }

    pub(super) fn constructor(&self, variable: VariableId) -> TokenStream {
        let Variable { name, ty, storage, .. } = &self.plan.variables[variable];
        let ty = owned_type(ty);
        if let Storage::Snapshot(_) = storage {
            quote! { rt::Slot::new(#name) }
        } else {
            quote! { rt::Var::<#ty>::new() }
        }
    }

    /// The statements of `block`, without its variables.
    pub(super) fn schedule(&mut self, block: &'a Block) -> TokenStream {
        let (mut parts, mut next) = (Parts::default(), 0);
        for segment in &block.segments {
            self.add_statements(&mut parts, &block.statements[next..segment.statements.start]);
            let code =
                self.with_beside(Concurrency::Pure, |generator| generator.segment(block, segment));
            parts.add(&block.statements[segment.statements.clone()], code);
            next = segment.statements.end;
        }
        self.add_statements(&mut parts, &block.statements[next..]);
        parts.code()
    }

    fn statements(&mut self, statements: &'a [Statement]) -> TokenStream {
        let mut parts = Parts::default();
        self.add_statements(&mut parts, statements);
        parts.code()
    }

    fn add_statements(&mut self, parts: &mut Parts, statements: &'a [Statement]) {
        for statement in statements {
            parts.add(std::slice::from_ref(statement), self.statement(statement));
        }
    }

    fn segment(&mut self, block: &'a Block, segment: &Segment) -> TokenStream {
        let estimate = self.estimate(segment.is_recursive, true, segment.is_explicit);
        match &segment.shape {
            Shape::Row(runs) => {
                let tasks = |generator: &mut Self| {
                    let tasks =
                        runs.iter().map(|run| generator.statements(&block.statements[run.clone()]));
                    let tasks = dispatch(quote! { task }, tasks.collect());
                    quote! { |task| { #tasks Ok(()) } }
                };
                let count = number(runs.len());
                if !self.inlining.repeats {
                    let tasks = tasks(self);
                    return quote! { rt::row(#estimate, #count, &#tasks)?; };
                }
                let tasks =
                    self.sendable(&block.statements[segment.statements.clone()], &[], tasks);
                let each = self.inlining.each();
                quote! { #each(#estimate, 0..#count, &[], #tasks)?; }
            }
            Shape::Graph(nodes) => {
                let tasks = block.statements[segment.statements.clone()]
                    .iter()
                    .map(|statement| self.statement(statement))
                    .collect();
                let tasks = dispatch(quote! { task }, tasks);
                let nodes = nodes.iter().map(|(who, after)| {
                    let (who, after) = (runner(*who), after.iter().map(|&earlier| number(earlier)));
                    quote! { rt::Node::new(#who, &[#(#after),*]) }
                });
                quote! { rt::graph(#estimate, const { &[#(#nodes),*] }, |task| { #tasks Ok(()) })?; }
            }
        }
    }

    /// The `closure` for `statements`, made to hold the scalars that it only reads, so that they travel
    /// to another thread with it. It declares `own` itself.
    pub(super) fn sendable(
        &mut self,
        statements: &[Statement],
        own: &[VariableId],
        closure: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        let (mut used, mut written, mut own) =
            (BTreeSet::new(), BTreeSet::new(), own.iter().copied().collect::<HashSet<_>>());
        for statement in statements {
            statement.add_declared(&mut own);
            statement.walk(&mut |inner| {
                used.extend(inner.variables());
                written.extend(inner.writes().into_iter().map(|(place, _)| place.variable));
            });
        }
        let (mut captures, outer) = (TokenStream::new(), self.copies.clone());
        for &variable in used
            .union(&written)
            .filter(|variable| !own.contains(variable) && !outer.contains(variable))
        {
            let (holder, ty, storage) =
                (self.holder(variable), &self.plan.variables[variable].ty, self.storage(variable));
            if storage == Storage::Local && ty.scalar().is_some() && !written.contains(&variable) {
                self.copies.insert(variable);
                captures.extend(quote! { let #holder = #holder.copied(); });
            } else if self.is_own(variable)
                || matches!(storage, Storage::Snapshot(_) | Storage::Claims)
            {
                captures.extend(quote! { let #holder = #holder.by_ref(); });
            }
        }
        let closure = closure(self);
        self.copies = outer;
        quote! {{ #captures move #closure }}
    }

    /// Where the runtime keeps what it learns about one parallel construct, whose steps may be
    /// ones that can each `move` to another rank. A `fan` or a `parallel` is explicit.
    pub(super) fn estimate(
        &mut self,
        is_recursive: bool,
        moves: bool,
        is_explicit: bool,
    ) -> TokenStream {
        self.is_parallel = true;
        let explicit = is_explicit.then(|| quote! { , true });
        quote! { rt::cost_estimate!(#is_recursive, #moves #explicit) }
    }
}
