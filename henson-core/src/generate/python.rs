//! The call of a step that is a Python function.

use super::names::{PYTHON_SCRIPTS, element_type};
use super::tokens::number;
use super::variables::Variables;
use crate::ir::Mode;
use crate::plan::{Parameter, Routine};
use crate::types::Type;
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// An expression for the step's results. Its arguments are in the variables of its parameters.
pub fn python_call(
    variables: &mut Variables,
    routine: &Routine,
    [module, name]: [&String; 2],
    running: &Ident,
) -> TokenStream {
    let argument = |Parameter { name: shown, variable, ty, mode, .. }: &Parameter| {
        let name = variables.name(*variable);
        let value = match (ty, mode) {
            (Type::Str, _) => quote! { Text(&#name[..]) },
            _ if ty.element() == Some(&Type::Str) => quote! { Texts(&#name[..]) },
            (Type::Array(_), Mode::In) => quote! { input(rt::View::of_flat(&#name[..])) },
            (Type::Array(_), _) => quote! { output(rt::ViewMut::of_flat(&mut *#name)) },
            (Type::Shaped(..), Mode::In) => quote! { input(#name) },
            (Type::Shaped(..), _) => quote! { output(#name) },
            _ => quote! { scalar(#name) },
        };
        quote! { (#shown, rt::PythonArgument::#value) }
    };
    let arguments = routine.parameters.iter().map(argument);
    let result = |(index, (_, ty)): (usize, &(String, Type))| {
        let index = number(index);
        let element = element_type(ty);
        let value = match ty {
            Type::Str => quote! { texts.remove(0) },
            _ if ty.element() == Some(&Type::Str) => quote! { texts.split_off(0) },
            Type::Array(_) => quote! { items::<#element>() },
            Type::Shaped(..) => quote! { shaped::<#element>() },
            _ => quote! { items::<#element>()[0] },
        };
        let name = ty.element().unwrap_or(ty).to_string();
        let dimensions = number(ty.dimensions().unwrap_or(ty.element().is_some().into()));
        (quote! { (#name, #dimensions) }, quote! { results[#index].#value })
    };
    let (declared, results): (Vec<_>, Vec<_>) =
        routine.returns.iter().enumerate().map(result).unzip();
    let scripts = format_ident!("{PYTHON_SCRIPTS}");
    quote! {{
        unsafe extern "C" { static #scripts: *const ::std::ffi::c_char; }
        let mut results = unsafe {
            rt::python_step(&#running, &raw const #scripts, (#module, #name), &[#(#arguments),*], &[#(#declared),*])
        }?;
        (#(#results),*)
    }}
}
