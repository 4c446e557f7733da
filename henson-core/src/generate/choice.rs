//! `choice` and `retry`, and what lets them undo an attempt.

use super::generator::Generator;
use super::tokens::{dispatch, number};
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;

impl<'a> Generator<'a> {
    pub(super) fn choice(
        &mut self,
        alternatives: &'a [Block],
        attempts: u32,
        newer: VariableId,
    ) -> TokenStream {
        let undo = format_ident!("undo{}", self.attempts.len());
        self.attempts.push(newer);
        let alternative = |(index, block): (usize, &'a Block)| {
            // A call that fails has replaced nothing, so a `retry` has only what it has changed
            // in place, or moved, to put back.
            let mut replaced = BTreeSet::new();
            block.walk(&mut |statement| {
                let is_whole = |(place, in_place): &(Place, bool)| {
                    (attempts == 1 && !in_place) || (*in_place && !self.has_parts(place.variable))
                };
                replaced.extend(
                    statement
                        .writes()
                        .into_iter()
                        .filter(is_whole)
                        .map(|(place, _)| place.variable),
                );
                let moves = statement.exprs().into_iter().filter(|value| {
                    attempts > 1 && matches!(value.kind, ExprKind::Apply(Operation::Move, _))
                });
                replaced.extend(moves.flat_map(Expr::variables));
            });
            let keep = |variable: VariableId| match (self.holder(variable), self.storage(variable))
            {
                (holder, Storage::Shared(_)) => quote! { #undo.keep_slot(&#holder); },
                _ if variable >= newer => quote! {},
                (holder, Storage::Snapshot(_)) => quote! { #undo.keep_slot(&#holder); },
                (holder, Storage::Passed) if !self.has_parts(variable) => {
                    quote! { #undo.keep_lent(&#holder); }
                }
                (holder, Storage::Passed) => {
                    quote! { #undo.keep_section(&#holder, 0..#holder.length()); }
                }
                (holder, Storage::Local) => quote! { #undo.keep(&#holder); },
                _ => quote! {},
            };
            let mut code: TokenStream = replaced.into_iter().map(keep).collect();
            let outer = self.caught.clone();
            if index + 1 < alternatives.len() {
                self.caught.extend(&self.reduced);
            }
            code.extend(self.block(block));
            self.caught = outer;
            code
        };
        let cases = dispatch(
            quote! { alternative },
            alternatives.iter().enumerate().map(alternative).collect(),
        );
        self.attempts.pop();
        let count = number(attempts as usize * alternatives.len());
        let mut body = quote! {{ #cases Ok(()) }};
        if self.plan.resumes_program(alternatives) && !self.plan.ensembles().is_empty() {
            body = quote! { rt::recoverable(alternative, || #body) };
        }
        let attempt = self.tried(quote! { rt::attempt(#count, |alternative, #undo| #body) });
        quote! { #attempt; }
    }

    /// The `items` of a loop, with what it takes for a `choice` in them to catch a reduction's overflow.
    pub(super) fn guarding_reductions(
        &mut self,
        each: &Each,
        items: impl FnOnce(&mut Self) -> TokenStream,
    ) -> TokenStream {
        if !each.spread.catches_overflow || each.spread.obstacle.is_some() {
            return items(self);
        } else if !each.spread.is_repeatable {
            let items = items(self);
            return quote! { rt::unrepeatable(|| { #items Ok(()) })?; };
        }
        let undo = format_ident!("undo{}", self.attempts.len());
        let holders: Vec<_> =
            each.spread.reductions.iter().map(|&variable| self.holder(variable)).collect();
        self.attempts.push(each.index);
        let items = items(self);
        self.attempts.pop();
        quote! {
            rt::repeatable(|#undo| {
                #(#undo.keep(&#holders);)*
                let range = range.clone();
                #items
                Ok(())
            })?;
        }
    }

    /// Whether parts of it can be kept one by one.
    fn has_parts(&self, variable: VariableId) -> bool {
        self.is_own(variable) && self.plan.variables[variable].ty.element().is_some()
    }

    /// The record of each `choice` around here that must keep parts of `variable`.
    pub(super) fn undos(&self, variable: VariableId) -> Vec<proc_macro2::Ident> {
        let keeps =
            |(_, newer): &(usize, &VariableId)| variable < **newer && self.has_parts(variable);
        self.attempts
            .iter()
            .enumerate()
            .filter(keeps)
            .map(|(level, _)| format_ident!("undo{level}"))
            .collect()
    }

    /// Keeps the elements that `statement` is about to overwrite, for each `choice` around it.
    /// Only those: other items of a fan may be writing the rest.
    pub(super) fn undo_records(&mut self, statement: &'a Statement) -> TokenStream {
        let places = match &statement.kind {
            StatementKind::Set { place, .. } if !place.subscript.indices().is_empty() => {
                vec![place]
            }
            StatementKind::Call { arguments, .. } => arguments
                .iter()
                .filter_map(|argument| {
                    if let Argument::InPlace(place) = argument { Some(place) } else { None }
                })
                .collect(),
            _ => Vec::new(),
        };
        let mut code = TokenStream::new();
        for place in places {
            let undos = self.undos(place.variable);
            if !undos.is_empty() {
                let (holder, range) = (self.holder(place.variable), self.attempted_range(place));
                code.extend(quote! { if let Ok(range) = #range { #(#undos.keep_section(&#holder, range.clone());)* } });
            }
        }
        code
    }
}
