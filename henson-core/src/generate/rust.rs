//! The user's own Rust: code that runs in place, and puppets that are functions.

use super::generator::Generator;
use super::names::owned_type;
use crate::ir::Usage;
use crate::plan::*;
use crate::source_map;
use crate::types::Type;
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};

impl<'a> Generator<'a> {
    pub(super) fn rust_statement(&mut self, statement: &'a InlineRust) -> TokenStream {
        let snippet = &self.setting.snippets[statement.code.index()].code;
        let uses = statement.uses.iter().map(|(value, usage)| (value, *usage));
        let call = if statement.tries {
            let code = quote! { Ok::<_, Box<dyn ::std::error::Error>>(#snippet) };
            let call = self.in_place(statement.code, uses, code, true);
            self.tried(quote! { rt::returned(#call) })
        } else {
            self.in_place(statement.code, uses, snippet.clone(), true)
        };
        self.store_all(&statement.results.iter().copied().map(Some).collect::<Vec<_>>(), call)
    }

    /// The value of an [`Operation::Rust`]; or if it is `borrowed`, a reference to the place that it is.
    pub(super) fn rust_value(
        &mut self,
        code: SnippetId,
        operands: &'a [Expr],
        borrowed: bool,
    ) -> TokenStream {
        let snippet = &self.setting.snippets[code.index()].code;
        if operands.is_empty() {
            return quote! { (#snippet) };
        }
        let snippet = if borrowed {
            quote! { &#snippet }
        } else {
            snippet.clone()
        };
        self.in_place(code, operands.iter().map(|value| (value, Usage::Reads)), snippet, !borrowed)
    }

    /// Runs `body` with a pointer to each of `uses`. If it `is_sealed`, nothing that it leaves may hold one.
    fn in_place(
        &mut self,
        code: SnippetId,
        uses: impl Iterator<Item = (&'a Expr, Usage)>,
        body: TokenStream,
        is_sealed: bool,
    ) -> TokenStream {
        let pointer = |(value, usage): (&'a Expr, Usage)| {
            let variable =
                value.variable().map(|variable| (self.holder(variable), self.storage(variable)));
            let reference = match (variable, usage) {
                (Some((holder, Storage::Local)), Usage::Changes) => quote! { #holder.get_mut() },
                (Some((holder, _)), Usage::Changes) if value.ty.element().is_some() => {
                    quote! { #holder.items_mut() }
                }
                (Some((holder, _)), Usage::Changes) => quote! { &mut **#holder.get_mut() },
                (None, _) if is_sealed => {
                    // Only a box lets the code move a value out from behind a pointer.
                    let value = self.value(value);
                    return quote! { Box::new(#value) };
                }
                _ if value.ty.scalar().is_some() => {
                    let value = self.value(value);
                    quote! { &#value }
                }
                (Some((holder, Storage::Local)), _) => quote! { #holder.get() },
                (Some((holder, Storage::Param(_))), _) => quote! { &*#holder },
                _ => self.borrowed(value),
            };
            match (is_sealed, usage) {
                (false, _) => reference,
                (true, Usage::Changes) => quote! { rt::lent_mut(&statement, #reference) },
                (true, _) => quote! { rt::lent(&statement, #reference) },
            }
        };
        let pointers: Vec<_> = uses.map(pointer).collect();
        let (names, text) =
            (&self.setting.snippets[code.index()].names, &self.plan.snippet_texts[&code]);
        let call = self.tried(quote! {{
            static CODE: rt::Running = rt::Running::new("the code", #text, true);
            rt::named(&CODE, || rt::rust(&CODE, || #body))
        }});
        let run = quote! { match (#(#pointers,)*) { (#(mut #names,)*) => #call } };
        if is_sealed {
            quote! { ({ let statement = (); let value = #run; value }) }
        } else {
            quote! { (#run) }
        }
    }

    /// `code` for `statement`, placed so that rustc reports a wrong type at the user's own tokens.
    pub(super) fn located(&self, statement: &Statement, code: TokenStream) -> TokenStream {
        let Some(places) = self.setting.places else {
            return code;
        };
        let mut is_for_rustc = matches!(statement.kind, StatementKind::Rust(_));
        for expr in statement.exprs() {
            expr.walk(&mut |expr| {
                let held =
                    expr.variable().map_or(&expr.ty, |variable| &self.plan.variables[variable].ty);
                is_for_rustc |= matches!(held, Type::Rust(_))
                    || matches!(expr.kind, ExprKind::Apply(Operation::Rust { .. }, _));
            });
        }
        is_for_rustc |= statement
            .writes()
            .iter()
            .any(|(place, _)| matches!(self.plan.variables[place.variable].ty, Type::Rust(_)));
        if is_for_rustc {
            source_map::relocate(code, places.token(statement.span.start))
        } else {
            code
        }
    }
}

/// The program of a puppet that is the function `name`, with `count` parameters.
pub fn puppet_program(name: &str, count: usize) -> TokenStream {
    let function = Ident::new_raw(name, Span::call_site());
    let words: Vec<_> = (1..=count).map(|index| format_ident!("word{index}")).collect();
    quote! {
        rt::function_program!(|words| {
            let [_, #(#words),*] = words else { unreachable!("the workflow passes each parameter") };
            Ok(self::#function(#(rt::argument(#words)?),*))
        })
    }
}

/// A type as a flow's signature writes it. Flows with Rust's other types are in the module that names those.
pub fn named_type(ty: &Type) -> TokenStream {
    match ty {
        Type::Rust(text) => text.parse().unwrap_or_default(),
        ty => owned_type(ty),
    }
}
