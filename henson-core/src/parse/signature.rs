//! Parses parameters, results and types.

use super::expr::expression;
use super::text::{Parsed, Text};
use crate::diagnostic::{Diagnostic, list};
use crate::ir::{Expr, Mode, Name, Parameter, Typed};
use crate::types::{Scalar, Type};

/// Parses `[out|inout] name: type [= expression]`.
pub fn parameter(text: Text) -> Parsed<Parameter> {
    let modes = [("out", Mode::Out), ("inout", Mode::InOut), ("in", Mode::In)];
    let text = text.trim();
    let marked = modes.iter().find_map(|&(word, mode)| {
        Some((mode, text.after_word(word).filter(|rest| rest.split_name().is_some())?))
    });
    let (mode, rest) = marked.unwrap_or((Mode::In, text));
    let (name, rest) = name_and_rest(rest)?;
    let (ty, computed) = rest.split_off("=");
    let computed = computed.map(expression).transpose()?;
    let (ty, extents) = sized_type(ty)?;
    Ok(Parameter { name, mode, ty, extents, computed })
}

/// Parses `name: type`.
pub fn typed(text: Text) -> Parsed<Typed> {
    let (name, rest) = name_and_rest(text.trim())?;
    let (ty, extents) = sized_type(rest)?;
    if ty.dimensions().is_none() {
        without_extents(&ty, &extents)?;
    }
    Ok(Typed { name, ty, extents })
}

/// Parses `name: type`, a bare type, or several of those in brackets.
pub fn results(text: Text) -> Parsed<Vec<Typed>> {
    let result = |text: Text| {
        let (name, rest) = match text.split_once(":") {
            Some(_) => name_and_rest(text.trim())?,
            None => (Name::new("", text.span), text),
        };
        let (ty, extents) = sized_type(rest)?;
        without_extents(&ty, &extents).map(|()| Typed { name, ty, extents })
    };
    each_result(text).into_iter().map(result).collect()
}

/// Splits the results of a signature, without parsing them.
pub fn each_result(text: Text) -> Vec<Text> {
    text.trim().inside('(', ')').unwrap_or(text).items()
}

fn name_and_rest(text: Text) -> Parsed<(Name, Text)> {
    match text.split_once(":") {
        Some((name, rest)) if name.is_name() => Ok((name.name(), rest)),
        _ => text.error("expected `NAME: TYPE`, as in `t: i32` or `field: [f64]`"),
    }
}

fn without_extents(ty: &Type, extents: &[Option<Expr>]) -> Parsed<()> {
    let Some(extent) = extents.iter().flatten().next() else { return Ok(()) };
    let message = match ty {
        Type::Shaped(..) => "the extents of a result cannot be declared",
        _ => "only a parameter has a length",
    };
    Err(Diagnostic::new(extent.span, message).help(format!("write `{ty}`")).into())
}

/// Parses a type with its extents, of which `_` is any. `[f64; n]` is flat, and `[f64; _]` is shaped.
fn sized_type(text: Text) -> Parsed<(Type, Vec<Option<Expr>>)> {
    let Some(inner) = text.inside('[', ']') else { return Ok((single_type(text)?, Vec::new())) };
    let (written, extents) = inner.trim().split_off(";");
    let element = element_type(written)?;
    let Some(extents) = extents else { return Ok((element.array(), Vec::new())) };
    let items = extents.items();
    let extent = |text: &Text| (text.trim().value != "_").then(|| expression(*text)).transpose();
    let parsed: Vec<_> = items.iter().map(extent).collect::<Parsed<_>>()?;
    match parsed[..] {
        [] => extents.error("expected a length, or extents as in `[f64; ny, nx]` or `[f64; _, 3]`"),
        [Some(_)] => Ok((element.array(), parsed)),
        _ if element == Type::Str => written.error("an array of strings has no shape"),
        _ if let Some(extra) = items.get(Type::MAX_DIMENSIONS) => {
            extra.error(format!("an array has at most {} dimensions", Type::MAX_DIMENSIONS))
        }
        _ => Ok((element.shaped(parsed.len()), parsed)),
    }
}

/// The type of a value that is no array.
fn single_type(text: Text) -> Parsed<Type> {
    let ty = element_type(text)?;
    if ty.is_complex() {
        let error = Diagnostic::new(text.span, format!("only an array can hold a `{ty}`"));
        return Err(error.help(format!("use a `[{ty}; 1]`, or two real numbers")).into());
    }
    Ok(ty)
}

fn element_type(text: Text) -> Parsed<Type> {
    if let Some(scalar) = Scalar::named(text.value) {
        return Ok(Type::Scalar(scalar));
    }
    let meant = match text.value.to_lowercase().as_str() {
        "str" if text.value == "str" => return Ok(Type::Str),
        "int" | "integer" => "i32",
        "short" => "i16",
        "long" => "i64",
        "size_t" => "usize",
        "float" | "real" => "f32",
        "double" | "double precision" | "real*8" | "real(8)" => "f64",
        "complex" | "float complex" | "complex64" => "c32",
        "double complex" | "complex*16" | "complex(8)" | "complex128" | "c128" => "c64",
        "logical" => "bool",
        "string" | "char*" | "&str" => "str",
        "pointer" | "void*" => "ptr",
        "array" | "double*" => "[f64]",
        _ => "",
    };
    let help = match meant {
        "" => format!(
            "the types are {}, and arrays such as `[f64]` and `[f64; _, _]`",
            list(Scalar::ALL.map(Scalar::name).into_iter().chain(["str"]), "and")
        ),
        meant => format!("did you mean `{meant}`?"),
    };
    Err(Diagnostic::new(text.span, format!("`{}` is not a type", text.value)).help(help).into())
}
