//! The undo logs that let a `choice` or a `retry` take back a failed attempt.

use super::assignment::try_range;
use super::expr::ExprWriter;
use super::variables::Variables;
use crate::plan::*;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};
use std::collections::BTreeSet;

/// The attempts around the current statement, the outermost first. Each is given by its first new
/// variable, since only the older ones have a value to restore.
#[derive(Default)]
pub struct UndoLogs(Vec<VariableId>);

impl UndoLogs {
    /// Enters an attempt, and returns the name of its log.
    pub fn enter(&mut self, first_new: VariableId) -> Ident {
        self.0.push(first_new);
        log_name(self.0.len() - 1)
    }

    pub fn leave(&mut self) {
        self.0.pop();
    }

    /// The logs that must save a section of `array` before it is overwritten.
    pub fn of_array(&self, variables: &Variables, array: VariableId) -> Vec<Ident> {
        let levels = (0..self.0.len()).filter(|&level| array < self.0[level]);
        levels.filter(|_| variables.is_array_var(array)).map(log_name).collect()
    }

    /// Saves the whole values that `block` may replace, at the start of the innermost attempt.
    pub fn save_values(
        &self,
        variables: &mut Variables,
        block: &Block,
        is_retry: bool,
    ) -> TokenStream {
        let mut at_risk = BTreeSet::new();
        block.walk(&mut |statement| {
            at_risk.extend(statement.changed().filter(|&changed| !variables.is_array_var(changed)));
            // A `retry` holds one call. If that fails it has replaced nothing, but has taken what
            // was moved into it.
            if is_retry {
                at_risk.extend(statement.moved());
            } else {
                at_risk.extend(statement.replaced());
            }
        });
        let level = self.0.len() - 1;
        let log = log_name(level);
        let save = |variable: VariableId| {
            let name = variables.name(variable);
            match variables.storage(variable) {
                Storage::Shared(_) => quote! { #log.keep_slot(&#name); },
                _ if variable >= self.0[level] => quote! {},
                Storage::Snapshot(_) => quote! { #log.keep_slot(&#name); },
                Storage::Passed if variables.is_array_var(variable) => {
                    quote! { #log.keep_section(&#name, 0..#name.length()); }
                }
                Storage::Passed => quote! { #log.keep_lent(&#name); },
                Storage::Local => quote! { #log.keep(&#name); },
                _ => quote! {},
            }
        };
        at_risk.into_iter().map(save).collect()
    }

    /// Saves the elements that `statement` is about to overwrite. It must not save the whole
    /// array, since other items of a fan may be writing the rest.
    pub fn save_elements(&self, exprs: &mut ExprWriter, statement: &Statement) -> TokenStream {
        let mut code = TokenStream::new();
        for (place, _) in statement.writes().iter().filter(|(_, in_place)| *in_place) {
            let logs = self.of_array(&exprs.variables, place.variable);
            if !logs.is_empty() {
                let name = exprs.variables.name(place.variable);
                code.extend(match &place.subscript {
                    Subscript::Whole => quote! { #(#logs.keep_section(&#name, 0..#name.length());)* },
                    subscript => {
                        let keep = match subscript {
                            Subscript::Axes(_) => quote! { keep_cells },
                            _ => quote! { keep_section },
                        };
                        let range = try_range(exprs, place);
                        quote! { if let Ok(range) = #range { #(#logs.#keep(&#name, range.clone());)* } }
                    }
                });
            }
        }
        code
    }
}

fn log_name(level: usize) -> Ident {
    format_ident!("undo{level}")
}
