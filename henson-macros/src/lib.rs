//! The macros of the `henson` crate, which documents them.

mod attribute;
mod include;
mod native;

use proc_macro::TokenStream;

#[proc_macro_attribute]
pub fn workflow(arguments: TokenStream, module: TokenStream) -> TokenStream {
    attribute::expand(arguments.into(), module.into()).into()
}

#[proc_macro]
pub fn include_workflow(path: TokenStream) -> TokenStream {
    include::expand(path.into()).unwrap_or_else(syn::Error::into_compile_error).into()
}
