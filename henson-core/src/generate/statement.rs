//! Statements that are no loops or calls.

use super::block::dispatch;
use super::names::{self, element_type, kind, owned_type};
use super::place::Beside;
use super::task::Fold;
use super::{Generator, number};
use crate::plan::*;
use crate::types::Type;
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use std::collections::BTreeSet;

impl<'a> Generator<'a> {
    pub(super) fn statement(&mut self, statement: &'a Statement) -> TokenStream {
        self.traced(statement, |generator| generator.untraced(statement))
    }

    fn untraced(&mut self, statement: &'a Statement) -> TokenStream {
        let outer = self.span.replace(statement.span);
        let mut code = self.undo_records(statement);
        code.extend(match &statement.kind {
            StatementKind::Set { place, value } => match statement
                .reduction()
                .filter(|(variable, _)| self.home(*variable) == Home::Local)
            {
                Some((variable, operand)) => self.reduction(variable, operand, value),
                None => self.assignment(place, value),
            },
            StatementKind::Call { routine, arguments, results } => {
                self.call(*routine, arguments, results)
            }
            StatementKind::Command { routine, launch } => self.command(*routine, launch),
            StatementKind::Resume(resume) => self.resume(resume),
            StatementKind::RunPure { .. } => self.run_pure(&statement.kind),
            StatementKind::Rust(rust) => self.rust_statement(rust),
            StatementKind::Print(format) => {
                let arguments = self.format(format, "\n");
                quote! { rt::print(format_args!(#arguments)); }
            }
            StatementKind::Fail(format) => {
                let arguments = self.format(format, "");
                let failure =
                    self.tried(quote! { Err::<(), _>(rt::Failure::new(format_args!(#arguments))) });
                quote! { #failure; }
            }
            StatementKind::Action { action, operands, result } => {
                let call = self.action(
                    action,
                    operands,
                    result.map(|result| &self.plan.variables[result].ty),
                );
                result.map_or_else(|| quote! { #call; }, |result| self.store(result, call.clone()))
            }
            StatementKind::Snapshot { snapshot, shared, how } => {
                let (snapshot, shared) = (self.holder(*snapshot), self.holder(*shared));
                match how {
                    Snapping::Take => quote! { #snapshot.copy_from(&#shared); },
                    Snapping::Swap => quote! { #snapshot.swap(&#shared); },
                    Snapping::SwapBack => quote! { #snapshot.swap(&#shared); #snapshot.detach(); },
                }
            }
            StatementKind::Drop(variable) => {
                let holder = self.holder(*variable);
                quote! { #holder.clear(); }
            }
            StatementKind::Uses { .. } => quote! {},
            StatementKind::Claim { claims, item, place, writes } => {
                let (claims, item, range) =
                    (self.holder(*claims), self.value(item), self.attempted_range(place));
                let claim = self.tried(quote! { #claims.get_mut().claim(#item, range, #writes) });
                quote! { if let Ok(range) = #range { #claim; } }
            }
            StatementKind::If { condition, then, otherwise } => {
                let (condition, then) = (self.value(condition), self.block(then));
                let otherwise =
                    Some(self.block(otherwise)).filter(|code| !code.is_empty()).into_iter();
                quote! { if #condition { #then } #(else { #otherwise })* }
            }
            StatementKind::While(inner) => self.while_loop(inner),
            StatementKind::Each(each) => self.each(each),
            StatementKind::Pipe(pipe) => {
                self.with_beside(Beside::Anything, |generator| generator.pipe(pipe))
            }
            StatementKind::Parallel { nodes, .. } => {
                self.with_beside(Beside::Anything, |generator| generator.block(nodes))
            }
            StatementKind::Sequence(block) => self.block(block),
            StatementKind::Choice { alternatives, attempts, newer } => {
                self.choice(alternatives, *attempts, *newer)
            }
        });
        self.span = outer;
        self.located(statement, code)
    }

    /// Gives `variable` a new value.
    pub(super) fn store(&mut self, variable: VariableId, value: TokenStream) -> TokenStream {
        let (holder, ty) = (self.holder(variable), &self.plan.variables[variable].ty);
        match (self.home(variable), ty) {
            (Home::Shared(_) | Home::Snapshot(_), _) => save(quote! { #holder }, ty, value),
            (Home::Passed, Type::Rust(_)) => quote! { **#holder.get_mut() = #value; },
            (Home::Passed, _) => {
                let assign = self.tried(quote! { rt::assign(#holder.items_mut(), &value) });
                quote! {{ let value = #value; #assign; }}
            }
            _ => quote! { #holder.set(#value); },
        }
    }

    fn assignment(&mut self, place: &'a Place, value: &'a Expr) -> TokenStream {
        match &place.part {
            Part::Whole => {
                let value = self.value(value);
                self.store(place.variable, value)
            }
            Part::Element(_) => {
                let (value, element) = (self.value(value), self.place_mut(place));
                quote! { *#element = #value; }
            }
            Part::Section(..) => {
                let source = if value.variables().contains(&place.variable)
                    || !self.is_own(place.variable)
                {
                    let copy = self.value(value);
                    quote! { &(#copy)[..] }
                } else {
                    self.borrowed(value)
                };
                let target = self.place_mut(place);
                let assign = self.tried(quote! { rt::assign(#target, source) });
                quote! { match #source { source => #assign } }
            }
        }
    }

    /// A unique reference to `place`.
    pub(super) fn place_mut(&mut self, place: &'a Place) -> TokenStream {
        let (holder, ty) = (self.holder(place.variable), &self.plan.variables[place.variable].ty);
        let indices: Vec<_> =
            place.part.indices().into_iter().map(|index| self.value(index)).collect();
        let (method, element) = (
            if indices.len() == 1 {
                quote! { element_mut }
            } else {
                quote! { section_mut }
            },
            element_type(ty),
        );
        let shared = self.tried(quote! { &mut *#holder.edit::<#element>() });
        match (self.is_own(place.variable), indices.is_empty()) {
            (true, true)
                if matches!(ty, Type::Rust(_)) && self.home(place.variable) == Home::Passed =>
            {
                quote! { &mut **#holder.get_mut() }
            }
            (true, true) if ty.element().is_none() => quote! { #holder.get_mut() },
            (true, true) => quote! { #holder.items_mut() },
            (true, false) => self.tried(quote! { #holder.#method(#(#indices)..*) }),
            (false, true) => shared,
            (false, false) => self.tried(quote! { rt::#method(#shared, #(#indices)..*) }),
        }
    }

    /// The positions of `place` in its array.
    pub(super) fn range(&mut self, variable: VariableId, indices: &[&'a Expr]) -> TokenStream {
        match &indices.iter().map(|index| self.value(index)).collect::<Vec<_>>()[..] {
            [index] => quote! { #index..i64::saturating_add(#index, 1) },
            [start, end] => quote! { #start..#end },
            _ => {
                let length = self.length(variable);
                quote! { 0..#length }
            }
        }
    }

    /// The same as a result, since it is worked out ahead of the statement that may fail on it.
    fn attempted_range(&mut self, place: &'a Place) -> TokenStream {
        let range = self.range(place.variable, &place.part.indices());
        quote! { (|| -> rt::Outcome<_> { Ok(#range) })() }
    }

    fn reduction(
        &mut self,
        variable: VariableId,
        operand: &'a Expr,
        value: &'a Expr,
    ) -> TokenStream {
        let (holder, argument) = (self.holder(variable), self.value(operand));
        self.folding = Some((variable, operand));
        let fold = match value.ty {
            Type::Str => quote! { total.push_str(&operand) },
            Type::Array(_) => quote! { total.extend(operand) },
            _ => {
                let value = self.value(value);
                quote! { *total = #value }
            }
        };
        self.folding = None;
        let (index, operation) =
            (number(self.folds.len()), quote! { |total, operand| { #fold; Ok(()) } });
        let code = quote! { #holder.reduce(#index, #argument, #operation)?; };
        self.folds.push(Fold { variable, operand: owned_type(&operand.ty), operation });
        code
    }

    fn action(
        &mut self,
        action: &Action,
        operands: &'a [Expr],
        result: Option<&Type>,
    ) -> TokenStream {
        let ty = operands.first().map_or(&Type::Unknown, |operand| &operand.ty);
        let mut operand = || self.borrowed(&operands[0]);
        match action {
            Action::Allreduce(how) => {
                let (value, how) = (operand(), format_ident!("{}", format!("{how:?}")));
                let function = if ty.scalar().is_some() {
                    quote! { allreduce }
                } else {
                    quote! { allreduce_array }
                };
                self.tried(quote! { rt::#function(rt::Combine::#how, #value) })
            }
            Action::Gather => match operand() {
                value if ty.scalar().is_some() => quote! { rt::gather(&[#value]) },
                value => quote! { rt::gather(#value) },
            },
            Action::Broadcast => match (operand(), ty) {
                (value, Type::Str) => quote! { rt::broadcast_text(#value) },
                (value, Type::Array(_)) => quote! { rt::broadcast_array(#value) },
                (value, _) => quote! { rt::broadcast(#value) },
            },
            Action::Lines => {
                let path = operand();
                self.tried(quote! { rt::lines(#path) })
            }
            Action::CreateQueue(slot)
            | Action::Push(slot)
            | Action::Pop(slot)
            | Action::IsEmpty(slot) => {
                let slot = self.slot(*slot);
                match (action, result) {
                    (Action::CreateQueue(_), _) => quote! { #slot.create_queue() },
                    (Action::IsEmpty(_), _) => self.tried(quote! { #slot.queue_is_empty() }),
                    (_, Some(ty)) => self.tried(load(self.tried(quote! { #slot.pop() }), ty)),
                    _ => {
                        let push = save(
                            self.tried(quote! { #slot.queue() }),
                            ty,
                            self.value(&operands[0]),
                        );
                        quote! {{ #push }}
                    }
                }
            }
            Action::Stop(puppet) => {
                let puppet = self.puppet(*puppet);
                quote! { #puppet.signal_stop() }
            }
            Action::Send { channel, optional, names } => {
                let channel = names::channel(*channel);
                let parcels: Vec<_> = operands
                    .iter()
                    .zip(names)
                    .map(|(value, &name)| self.parcel(name, value))
                    .collect();
                quote! { if #channel.wants(#optional) { #channel.send(&[#(#parcels),*]) } }
            }
            Action::Receive { channel, slots } => {
                let (slots, channel) =
                    (self.receiving_slots(*channel, slots), names::channel(*channel));
                self.tried(quote! { #channel.receive(#slots, false) })
            }
            Action::Close(channel) => {
                let channel = names::channel(*channel);
                quote! { #channel.close() }
            }
        }
    }

    fn parcel(&mut self, name: usize, value: &'a Expr) -> TokenStream {
        let name = number(name);
        // A strided array is packed as it is sent, not before.
        if let Some(variable) = value.variable().filter(|_| value.ty.element().is_some())
            && let Home::Shared(_) | Home::Snapshot(_) = self.home(variable)
        {
            let (holder, kind) = (self.holder(variable), kind(None));
            return self.tried(quote! { rt::Parcel::saved(#name, &#holder, #kind) });
        }
        match (self.borrowed(value), &value.ty) {
            (value, Type::Str) => quote! { rt::Parcel::text(#name, #value) },
            (value, Type::Array(_)) => quote! { rt::Parcel::array(#name, #value) },
            (value, _) => quote! { rt::Parcel::scalar(#name, #value) },
        }
    }

    fn choice(
        &mut self,
        alternatives: &'a [Block],
        attempts: u32,
        newer: VariableId,
    ) -> TokenStream {
        let undo = format_ident!("undo{}", self.attempts.len());
        self.attempts.push(newer);
        let alternative = |block: &'a Block| {
            // A call that fails has replaced nothing, so a `retry` has only parts to put back.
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
            });
            let keep = |variable: VariableId| match (self.holder(variable), self.home(variable)) {
                (holder, Home::Shared(_)) => quote! { #undo.keep_slot(&#holder); },
                _ if variable >= newer => quote! {},
                (holder, Home::Snapshot(_)) => quote! { #undo.keep_slot(&#holder); },
                (holder, Home::Passed) if !self.has_parts(variable) => {
                    quote! { #undo.keep_lent(&#holder); }
                }
                (holder, Home::Passed) => {
                    quote! { #undo.keep_section(&#holder, 0..#holder.length()); }
                }
                (holder, Home::Local) => quote! { #undo.keep(&#holder); },
                _ => quote! {},
            };
            let mut code: TokenStream = replaced.into_iter().map(keep).collect();
            code.extend(self.block(block));
            code
        };
        let cases =
            dispatch(quote! { alternative }, alternatives.iter().map(alternative).collect());
        self.attempts.pop();
        let count = number(attempts as usize * alternatives.len());
        let attempt =
            self.tried(quote! { rt::attempt(#count, |alternative, #undo| { #cases Ok(()) }) });
        quote! { #attempt; }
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
    fn undo_records(&mut self, statement: &'a Statement) -> TokenStream {
        let places = match &statement.kind {
            StatementKind::Set { place, .. } if !place.part.indices().is_empty() => vec![place],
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

/// Saves an owned value in a slot.
pub fn save(slot: TokenStream, ty: &Type, value: TokenStream) -> TokenStream {
    match ty {
        Type::Str => quote! { #slot.set_text(#value); },
        Type::Array(_) => quote! { #slot.set_array(#value); },
        _ => quote! { #slot.set(#value); },
    }
}

/// The outcome of reading an owned value from a slot.
pub fn load(slot: TokenStream, ty: &Type) -> TokenStream {
    let (own, element) = (owned_type(ty), element_type(ty));
    match ty {
        Type::Str => quote! { #slot.text().map(String::from) },
        Type::Array(_) => quote! { #slot.view::<#element>().map(Vec::from) },
        _ => quote! { #slot.get::<#own>() },
    }
}
