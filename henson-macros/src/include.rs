//! Expands `henson::include_workflow!`.

use crate::native::{HAS_MPI, NativeCode, relative_to_package, track_templates};
use henson_core::generate::{self, Setting};
use henson_project::error::Error;
use henson_project::{RustModule, Script};
use proc_macro2::{Ident, Span, TokenStream};
use quote::{format_ident, quote};
use std::path::{Path, PathBuf};

pub fn expand(input: TokenStream) -> syn::Result<TokenStream> {
    let literal: syn::LitStr = syn::parse2(input)?;
    let path =
        find(&literal.value()).map_err(|message| syn::Error::new(literal.span(), message))?;
    // The parser needs the byte offsets of tokens, which only proc-macro2's own tokenizer gives.
    proc_macro2::fallback::force();
    let code = module(&path).map(|code| code.to_string());
    proc_macro2::fallback::unforce();
    let shown = path.display().to_string();
    let code = code.and_then(|code| code.parse().map_err(|error| format!("{shown}: {error}")));
    let code = code
        .unwrap_or_else(|message| syn::Error::new(literal.span(), message).into_compile_error());
    Ok(quote! { const _: &[u8] = include_bytes!(#shown); #code })
}

/// Finds the file `name` in the package's folder, or beside the file that calls the macro.
fn find(name: &str) -> Result<PathBuf, String> {
    let here =
        proc_macro::Span::call_site().local_file().and_then(|file| Some(file.parent()?.to_owned()));
    let folders = std::env::var_os("CARGO_MANIFEST_DIR").map(PathBuf::from).into_iter().chain(here);
    let mut found: Vec<_> =
        folders.filter_map(|folder| folder.join(name).canonicalize().ok()).collect();
    found.dedup();
    match &found[..] {
        _ if name.ends_with(".rs") => {
            Err("this takes a workflow in TOML or HWL; one in Rust is a module".into())
        }
        [one] => Ok(one.clone()),
        [] => Err(format!("there is no `{name}` in the package's folder, or beside this file")),
        _ => Err(format!(
            "there is a `{name}` in the package's folder, and another beside this file"
        )),
    }
}

fn module(path: &Path) -> Result<TokenStream, String> {
    let mut script = Script::read(path).map_err(|error| message(error, None))?;
    script.source.path = relative_to_package(path).unwrap_or(path.into()).display().to_string();
    let project = script.check().map_err(|error| message(error, Some(&script)))?;
    let native = NativeCode::of(&project.workflow);
    let (plan, schedule) =
        project.plan_with(&native.facts()).map_err(|error| message(error, Some(&script)))?;
    if let Some(error) = native.missing_setup(&project.workflow, &plan, path) {
        return Err(message(error.into(), Some(&script)));
    }
    let setting = Setting {
        file: &path.file_name().unwrap_or_default().to_string_lossy(),
        line_of: &|span| script.source.line(span),
        has_mpi: HAS_MPI,
        snippets: &[],
        places: None,
    };
    let name = module_name(&plan.name);
    let link = native.link();
    let templates = track_templates(&project.workflow, path);
    let items = generate::module_items(&plan, &schedule, &setting);
    let sources = project.modules.iter().map(source);
    Ok(quote! {
        #[allow(dead_code, unused_macros)]
        pub mod #name {
            // Steps print in the workflow's order.
            macro_rules! print { ($($format:tt)*) => { ::henson::print!($($format)*) }; }
            macro_rules! println { ($($format:tt)*) => { ::henson::println!($($format)*) }; }
            macro_rules! eprint { ($($format:tt)*) => { ::henson::eprint!($($format)*) }; }
            macro_rules! eprintln { ($($format:tt)*) => { ::henson::eprintln!($($format)*) }; }
            #(#sources)*
            #link
            #templates
            #items
        }
    })
}

/// Renders `error` without its first `error:`, since rustc adds its own.
fn message(error: Error, script: Option<&Script>) -> String {
    error.render(script.map(|script| &script.source), false).replacen("error: ", "", 1)
}

fn module_name(name: &str) -> Ident {
    let name = name.replace(|letter: char| !letter.is_ascii_alphanumeric(), "_");
    syn::parse_str(&name).unwrap_or_else(|_| Ident::new(&format!("_{name}"), Span::call_site()))
}

/// A module for a source of Rust steps. If a step is private, the source's text is inlined with
/// `pub` added.
fn source(module: &RustModule) -> TokenStream {
    let name = format_ident!("{}", module.name);
    let path = module.file.path.display().to_string();
    let Some(text) = module.text_with_pub() else { return quote! { #[path = #path] mod #name; } };
    let folder = module.file.path.with_file_name("").display().to_string();
    let items: TokenStream = text.parse().unwrap_or_default();
    quote! { const _: &[u8] = include_bytes!(#path); #[path = #folder] mod #name { #items } }
}
