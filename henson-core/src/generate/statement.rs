//! One statement of any kind.

use super::generator::{Concurrency, Generator};
use crate::plan::*;
use proc_macro2::TokenStream;
use quote::quote;

impl<'a> Generator<'a> {
    /// The code of `statement`, in a span if it has one.
    pub(super) fn statement(&mut self, statement: &'a Statement) -> TokenStream {
        let node = self.spans.node(statement);
        let outer = std::mem::replace(&mut self.spans.current, node);
        let code = self.untraced(statement);
        self.spans.current = outer;
        match node.map(|node| self.spans.begin(node)) {
            Some(begin) => quote! {{ #begin #code }},
            None => code,
        }
    }

    fn untraced(&mut self, statement: &'a Statement) -> TokenStream {
        let outer = self.span.replace(statement.span);
        let mut code = self.undo_records(statement);
        code.extend(match &statement.kind {
            StatementKind::Set { place, value } => match statement.reduction() {
                // Outside a loop that reduces, this only spares an array or a string a copy.
                Some((variable, operand))
                    if self.storage(variable) == Storage::Local
                        && (self.reduced.contains(&variable) || value.ty.scalar().is_none()) =>
                {
                    self.reduction(variable, operand, value)
                }
                _ => self.assignment(place, value),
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
                let failure = self.tried(quote! { rt::fail(format_args!(#arguments)) });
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
            StatementKind::Snapshot { snapshot, shared, op } => {
                let (snapshot, shared) = (self.holder(*snapshot), self.holder(*shared));
                match op {
                    SnapshotOp::Copy => quote! { #snapshot.copy_from(&#shared); },
                    SnapshotOp::Swap => quote! { #snapshot.swap(&#shared); },
                    SnapshotOp::SwapBack => {
                        quote! { #snapshot.swap(&#shared); #snapshot.detach(); }
                    }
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
                self.with_beside(Concurrency::Anything, |generator| generator.pipe(pipe))
            }
            StatementKind::Parallel { nodes, .. } => {
                self.with_beside(Concurrency::Anything, |generator| generator.block(nodes))
            }
            StatementKind::Sequence(block) => self.block(block),
            StatementKind::Choice { alternatives, attempts, newer } => {
                self.choice(alternatives, *attempts, *newer)
            }
        });
        self.span = outer;
        self.located(statement, code)
    }
}
