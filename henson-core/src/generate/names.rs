//! Names and types in generated code. Each name has a prefix, so none of the user's can clash.

use crate::plan::*;
use crate::types::{Scalar, Type};
use proc_macro2::{Ident, TokenStream};
use quote::{format_ident, quote};

/// The function that flushes the files of native steps.
pub const FLUSH_STEPS: &str = "henson_flush_steps";

/// The symbol of a sealed puppet's description.
pub fn puppet_symbol(name: &str) -> String {
    format!("henson_puppet_{}", mangled(name))
}

/// The symbol through which a native step is called: scalar inputs by value, a string or an
/// flat array as its address and length, and a scalar output or an `rt::NativeArgument` by address.
pub fn step_symbol(name: &str) -> String {
    format!("henson_routine_{}", mangled(name))
}

/// The environment variable that tells a macro that a workflow's native code has been built.
pub fn native_variable(workflow: &str) -> String {
    format!("HENSON_NATIVE_{}", mangled(workflow))
}

fn mangled(name: &str) -> String {
    name.bytes()
        .map(|byte| {
            if byte.is_ascii_alphanumeric() {
                char::from(byte).into()
            } else {
                format!("_{byte:02x}")
            }
        })
        .collect()
}

/// `name` with only the characters that an identifier may have.
pub fn plain(name: &str) -> String {
    name.chars().map(|letter| if letter.is_ascii_alphanumeric() { letter } else { '_' }).collect()
}

/// The id keeps two items apart even if [`plain`] makes their names equal.
pub fn item(kind: &str, id: impl Id, name: &str) -> Ident {
    format_ident!("{kind}{}_{}", id.index(), plain(name))
}

pub fn slot(plan: &Plan, id: SlotId) -> Ident {
    item("SLOT", id, &plan.slots[id])
}

pub fn param(plan: &Plan, id: ParamId) -> Ident {
    item("PARAM", id, &plan.params[id].name)
}

pub fn puppet(plan: &Plan, id: PuppetId) -> Ident {
    item("PUPPET", id, &plan.puppets[id].name)
}

/// The static by which the runtime names a step in messages while that runs.
pub fn running_step(plan: &Plan, id: RoutineId) -> Ident {
    item("STEP", id, &plan.routines[id].name)
}

/// The function of a routine. A step has a second one for the calls that may go to another rank.
pub fn function(plan: &Plan, id: RoutineId, is_placed: bool) -> Ident {
    let routine = &plan.routines[id];
    let kind = match is_placed {
        _ if routine.is_flow() => "flow",
        true => "placed",
        false => "step",
    };
    item(kind, id, &routine.name)
}

pub fn channel(channel: ChannelId) -> Ident {
    format_ident!("CHANNEL{}", channel.index())
}

pub fn owned_type(ty: &Type) -> TokenStream {
    match ty {
        Type::Scalar(Scalar::Ptr) => quote! { rt::Ptr },
        Type::Scalar(Scalar::C32) => quote! { rt::c32 },
        Type::Scalar(Scalar::C64) => quote! { rt::c64 },
        Type::Scalar(scalar) => scalar.rust_type().parse().expect("the table has a Rust type"),
        Type::Str => quote! { String },
        Type::Array(element) => {
            let element = owned_type(element);
            quote! { Vec<#element> }
        }
        Type::Shaped(element, _) => {
            let element = owned_type(element);
            quote! { rt::Shaped<#element> }
        }
        Type::Rust(_) | Type::Unknown => quote! { _ },
    }
}

/// An array's element type, or the type itself.
pub fn element_type(ty: &Type) -> TokenStream {
    owned_type(ty.element().unwrap_or(ty))
}

/// The runtime's `Option<ElementType>` for a scalar type. An array has none.
pub fn kind(scalar: Option<Scalar>) -> TokenStream {
    let Some(scalar) = scalar else { return quote! { None } };
    let variant = format_ident!("{}", format!("{scalar:?}"));
    quote! { Some(rt::ElementType::#variant) }
}

/// The symbol of the list of strings that holds the scripts of all steps in Python.
pub const PYTHON_SCRIPTS: &str = "henson_python_scripts";
