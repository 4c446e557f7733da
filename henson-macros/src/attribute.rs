//! Expands `#[henson::workflow]`.

use crate::native::{HAS_MPI, NativeCode, track_templates};
use henson_core::diagnostic::Span;
use henson_core::generate::{self, Setting};
use henson_core::lower::lower;
use henson_core::parse::module;
use henson_core::source_map::SourceMap;
use henson_project::{module_facts, templates};
use proc_macro2::TokenStream;
use quote::{ToTokens, quote};

pub fn expand(arguments: TokenStream, input: TokenStream) -> TokenStream {
    let refuse = |error: syn::Error| {
        let error = error.into_compile_error();
        quote! { #error #input }
    };
    let syntax = match syn::parse2::<syn::Item>(input.clone()) {
        Ok(syn::Item::Mod(syntax)) if syntax.content.is_some() => syntax,
        Ok(_) => {
            let message =
                "`#[henson::workflow]` goes on a module with its items, as `mod name { … }`";
            return refuse(syn::Error::new(proc_macro2::Span::call_site(), message));
        }
        Err(error) => return error.into_compile_error(),
    };
    let source_map = SourceMap::of(input.clone());
    let here = proc_macro::Span::call_site();
    let file = here.local_file().unwrap_or_else(|| here.file().into());
    let path = file.canonicalize().unwrap_or_default();
    let parsed = module::parse(syntax).with_templates(&|name| templates::read(&path, name));
    let (workflow, mut module, mut errors) = lower(parsed);
    let native = NativeCode::of(&workflow);
    let mut facts = native.facts();
    facts.extend(&module_facts(&workflow, &module, &path));
    let compiled =
        henson_core::compile(&workflow, &facts).map_err(|found| errors.extend(found)).ok();
    errors.extend(
        compiled.as_ref().and_then(|(plan, _)| native.missing_setup(&workflow, plan, &file)),
    );

    let mut added = generate::ordered_printing(&module);
    added.extend(native.link());
    added.extend(track_templates(&workflow, &path));
    if !arguments.is_empty() {
        let message =
            "`#[henson::workflow]` takes no arguments; the workflow has its module's name";
        added.extend(syn::Error::new_spanned(arguments, message).into_compile_error());
    }
    match compiled.filter(|_| errors.is_empty()) {
        Some((plan, schedule)) => {
            let setting = Setting {
                file: &here.file(),
                line_of: &|span: Span| source_map.token(span.start).start().line as u32,
                has_mpi: HAS_MPI,
                snippets: &module.snippets,
                places: Some(&source_map),
            };
            added.extend(generate::module_items(&plan, &schedule, &setting));
        }
        None => {
            errors.sort();
            errors.dedup();
            added.extend(errors.iter().map(|error| source_map.report(error)));
            added.extend(generate::broken_module_items());
            module.syntax.attrs.push(syn::parse_quote! { #[allow(unused)] });
        }
    }
    if let Some((_, items)) = &mut module.syntax.content {
        items.extend([module.forwarders, added].map(syn::Item::Verbatim));
    }
    module.syntax.into_token_stream()
}
