//! Reads a Rust function's signature as that of a step.

use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{Mode, Name, Parameter, Passing, RustFunction, Signature, Step, Typed};
use crate::parse::text::Parsed;
use crate::syntax::compact;
use crate::types::{Scalar, Type};
use syn::ext::IdentExt;
use syn::spanned::Spanned;

/// An error at some tokens of Rust.
#[derive(Clone)]
pub struct RustError {
    pub span: proc_macro2::Span,
    pub message: String,
}

pub fn rust_error(node: &impl Spanned, message: impl Into<String>) -> RustError {
    RustError { span: node.span(), message: message.into() }
}

pub fn read(
    function: &syn::Signature,
    span_of: &dyn Fn(proc_macro2::Span) -> Span,
) -> Result<(Signature, RustFunction), RustError> {
    if function.asyncness.is_some()
        || matches!(function.safety, syn::Safety::Unsafe(_))
        || function.generics.type_params().next().is_some()
    {
        return Err(rust_error(&function.ident, "a step cannot be `async`, `unsafe` or generic"));
    }
    let mut signature = Signature::default();
    let mut rust = RustFunction { path: Vec::new(), passing: Vec::new(), returns_result: false };
    for input in &function.inputs {
        let syn::FnArg::Typed(input) = input else {
            return Err(rust_error(input, "a step has no `self`"));
        };
        let name = match &*input.pat {
            syn::Pat::Ident(pattern) => pattern.ident.unraw().to_string(),
            _ => format!("_{}", signature.params.len()),
        };
        let (passing, ty) = match ungrouped(&input.ty) {
            syn::Type::Reference(reference)
                if shaped(&reference.elem).is_some_and(|(name, _)| name != "Array") =>
            {
                return Err(rust_error(
                    reference,
                    "a view is a reference already; take it by value",
                ));
            }
            ty if let Some((name, ty)) = shaped(ty) => match name {
                "View" => (Passing::Reference, ty),
                "ViewMut" => (Passing::Mutable, ty),
                _ => (Passing::Value, ty),
            },
            syn::Type::Reference(reference)
                if reference.mutability.is_some() && shaped(&reference.elem).is_some() =>
            {
                let message =
                    "a step cannot resize its argument: take a `ViewMut`, or return the new value";
                return Err(rust_error(reference, message));
            }
            syn::Type::Reference(reference) => {
                let is_owner = generic(&reference.elem, "Vec").is_some()
                    || shaped(&reference.elem).is_some()
                    || last_name(&reference.elem).is_some_and(|name| name == "String");
                let ty = value_type(&reference.elem);
                match (reference.mutability.is_some(), is_owner && !matches!(ty, Type::Rust(_))) {
                    (true, true) => {
                        return Err(rust_error(
                            reference,
                            "a step cannot resize its argument: take `&mut [T]`, or return the new value",
                        ));
                    }
                    (true, false) => (Passing::Mutable, ty),
                    (false, true) => (Passing::OwnerReference, ty),
                    (false, false) => (Passing::Reference, ty),
                }
            }
            ty => (Passing::Value, value_type(ty)),
        };
        let mode = if passing == Passing::Mutable { Mode::InOut } else { Mode::In };
        signature.params.push(Parameter {
            name: Name::new(name, span_of(input.span())),
            mode,
            ty,
            extents: Vec::new(),
            computed: None,
        });
        rust.passing.push(passing);
    }
    let (results, returns_result) = results(&function.output);
    if let Some(borrowed) = results.iter().find(|ty| borrows(ty)) {
        return Err(rust_error(
            borrowed,
            "a step returns what it owns, such as a `String` or a `Vec`",
        ));
    }
    let result = |ty: &syn::Type| Typed {
        name: Name::new("", span_of(ty.span())),
        ty: value_type(ty),
        extents: Vec::new(),
    };
    signature.returns = results.into_iter().map(result).collect();
    Ok((signature, RustFunction { returns_result, ..rust }))
}

/// Fills in what `step` leaves out from the signature that was `found`, and checks the rest against
/// it.
pub fn merge_signature(step: &mut Step, found: Signature) -> Parsed<()> {
    let declared = &mut step.signature;
    let name = &step.name;
    let differs =
        |span, what: String| Err(Diagnostic::new(span, format!("`{}` {what}", name.value)).into());
    if !declared.lists_params {
        declared.params = found.params;
    } else if declared.params.len() != found.params.len() {
        return differs(
            name.span,
            format!(
                "lists {} parameters, but its function has {}",
                declared.params.len(),
                found.params.len()
            ),
        );
    } else if let Some((ours, theirs)) = declared
        .params
        .iter()
        .zip(&found.params)
        .find(|(a, b)| a.ty != b.ty || (a.mode == Mode::In) != (b.mode == Mode::In))
    {
        let verb = if theirs.mode == Mode::In { "reads" } else { "writes" };
        return differs(
            ours.name.span,
            format!(
                "declares this otherwise than its function, which {verb} it as `{}`",
                theirs.ty
            ),
        );
    }
    if declared.returns.is_empty() {
        declared.returns = found.returns;
    } else if !declared
        .returns
        .iter()
        .map(|result| &result.ty)
        .eq(found.returns.iter().map(|result| &result.ty))
    {
        let types: Vec<_> = found.returns.iter().map(|result| result.ty.to_string()).collect();
        return differs(
            declared.returns[0].name.span,
            format!(
                "declares this otherwise than its function, which returns ({})",
                types.join(", ")
            ),
        );
    }
    Ok(())
}

/// The types that a function returns, and whether they are in a `Result`.
pub fn results(output: &syn::ReturnType) -> (Vec<&syn::Type>, bool) {
    let syn::ReturnType::Type(_, written) = output else { return (Vec::new(), false) };
    let inside = generic(written, "Result");
    match ungrouped(inside.unwrap_or(written)) {
        syn::Type::Tuple(tuple) => (tuple.elems.iter().collect(), inside.is_some()),
        result => (vec![result], inside.is_some()),
    }
}

fn borrows(ty: &syn::Type) -> bool {
    let text = compact(ty).replace("&'static", "").replace("'static", "");
    text.contains(['&', '\'']) || shaped(ty).is_some_and(|(name, _)| name != "Array")
}

/// `ty` without the invisible delimiters that a `macro_rules!` puts around it.
pub fn ungrouped(ty: &syn::Type) -> &syn::Type {
    if let syn::Type::Group(group) = ty { ungrouped(&group.elem) } else { ty }
}

fn last_name(ty: &syn::Type) -> Option<&syn::Ident> {
    let syn::Type::Path(path) = ungrouped(ty) else { return None };
    Some(&path.path.segments.last()?.ident)
}

/// The `T` of `name<T, …>`.
fn generic<'a>(ty: &'a syn::Type, name: &str) -> Option<&'a syn::Type> {
    let syn::Type::Path(path) = ungrouped(ty) else { return None };
    let last = path.path.segments.last().filter(|last| last.ident == name)?;
    let syn::PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    arguments.args.iter().find_map(|argument| {
        if let syn::GenericArgument::Type(ty) = argument { Some(ty) } else { None }
    })
}

/// The name and the type of `View<T, N>`, `ViewMut<T, N>` or `Array<T, N>`, which are the runtime's.
pub fn shaped(ty: &syn::Type) -> Option<(&'static str, Type)> {
    let syn::Type::Path(path) = ungrouped(ty) else { return None };
    let mut segments = path.path.segments.iter().rev();
    let last = segments.next().filter(|_| segments.all(|outer| outer.ident == "henson"))?;
    let name = ["View", "ViewMut", "Array"].into_iter().find(|name| last.ident == name)?;
    let element = Scalar::named(&last_name(generic(ty, name)?)?.to_string())?;
    let syn::PathArguments::AngleBracketed(arguments) = &last.arguments else { return None };
    let count = compact(arguments.args.last()?).parse().ok()?;
    (1..=Type::MAX_DIMENSIONS).contains(&count).then(|| (name, Type::Scalar(element).shaped(count)))
}

pub fn value_type(ty: &syn::Type) -> Type {
    if let Some((_, ty)) = shaped(ty) {
        return ty;
    }
    let simple = |ty: &syn::Type| match last_name(ty)?.to_string().as_str() {
        "String" | "str" => Some(Type::Str),
        "Ptr" => Some(Type::Scalar(Scalar::Ptr)),
        name => Scalar::named(name).map(Type::Scalar),
    };
    let element = if let syn::Type::Slice(slice) = ungrouped(ty) {
        Some(&*slice.elem)
    } else {
        generic(ty, "Vec")
    };
    let known = element.map_or_else(|| simple(ty), |element| simple(element).map(Type::array));
    // Rust steps pass a single complex number as they do any type of their own.
    known.filter(|known| !known.is_complex()).unwrap_or_else(|| Type::Rust(compact(ty)))
}
