//! A workflow as items of a Rust module.

use super::input::Setting;
use super::program::items;
use crate::ir::Module;
use crate::plan::Plan;
use crate::schedule::Schedule;
use proc_macro2::TokenStream;
use quote::quote;

/// The items `main` and `SCHEDULE`. All the rest is inside `main`, where it sees the module's names
/// and adds none to them.
pub fn module_items(plan: &Plan, schedule: &Schedule, setting: &Setting) -> TokenStream {
    interface(items(plan, schedule, setting), &crate::explain(plan, schedule))
}

/// The functions that the macro would add to `module`, as a file to include.
pub fn module_file(plan: &Plan, schedule: &Schedule, setting: &Setting, module: &Module) -> String {
    let forwarders = &module.forwarders;
    let items = module_items(plan, schedule, setting);
    prettyplease::unparse(&syn::parse_quote! { #forwarders #items })
}

/// The items for a workflow that has errors, so that their absence causes no further errors.
pub fn broken_module_items() -> TokenStream {
    interface(
        quote! { fn main() -> ::std::process::ExitCode { ::std::process::ExitCode::FAILURE } },
        "",
    )
}

fn interface(items: TokenStream, schedule: &str) -> TokenStream {
    quote! {
        /// What runs side by side, as `henson explain` shows it.
        #[allow(dead_code)]
        pub const SCHEDULE: &str = #schedule;

        /// Runs the workflow as the command line says.
        #[allow(warnings, clippy::all, clippy::pedantic, clippy::restriction)]
        pub fn main() -> ::std::process::ExitCode {
            #items
            main()
        }
    }
}

/// An import that makes the steps of `module` print in the workflow's order, unless they import
/// those names themselves.
pub fn ordered_printing(module: &Module) -> TokenStream {
    let items = module.syntax.content.iter().flat_map(|(_, items)| items);
    let imports: Vec<_> = items.filter(|item| matches!(item, syn::Item::Use(_))).collect();
    let imports = quote! { #(#imports)* }.to_string();
    let is_free = |name: &&str| {
        imports
            .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
            .all(|word| word != *name)
    };
    let names = ["print", "println", "eprint", "eprintln"]
        .into_iter()
        .filter(is_free)
        .map(|name| quote::format_ident!("{name}"));
    quote! { #[allow(unused_imports)] use ::henson::{#(#names),*}; }
}
