//! Checks a step's declared signature against that of its routine.

use super::shaped::{extents_advice, literal_extent, shaped_type};
use crate::compiler::module_member;
use crate::native::inspect::dwarf::{Indirection, Routine, TypeClass, TypeInfo};
use crate::native::inspect::fortran_source::{self, Intent};
use crate::native::purity::ObjectCode;
use henson_core::diagnostic::{Diagnostic, counted, list};
use henson_core::ir::{Abi, Mode, Signature, Step};
use henson_core::types::{ElementClass, Scalar, Type};
use std::collections::HashMap;

/// A step's routine, as far as it is known.
pub struct Callee<'a> {
    pub symbol: &'a str,
    pub abi: Abi,
    /// What the debugging data says, if there is any.
    pub routine: Option<&'a Routine>,
    /// Fortran arguments with the `value` attribute.
    pub by_value: Vec<String>,
    pub intents: HashMap<String, Intent>,
}

impl<'a> Callee<'a> {
    /// Describes the routine `symbol` in `code`. `value_arguments` has an item for each Fortran source of the step.
    pub fn find(
        step: &Step,
        symbol: &'a str,
        code: &'a ObjectCode,
        value_arguments: &[HashMap<String, Vec<String>>],
    ) -> Self {
        let mut callee = Self {
            symbol,
            abi: Abi::C,
            routine: None,
            by_value: Vec::new(),
            intents: HashMap::new(),
        };
        let name = callee.source_symbol();
        callee.routine = code.debug_info(symbol).and_then(|info| info.routine(name));
        let looks_like_fortran =
            module_member(name).is_some() || (name.ends_with('_') && name != step.symbol().value);
        callee.abi = match callee.routine {
            Some(routine) if routine.is_fortran => {
                let by_value = value_arguments.iter().filter_map(|file| file.get(&routine.name));
                callee.by_value = by_value.flatten().cloned().collect();
                callee.intents = fortran_source::intents(&routine.source, &routine.name);
                // Where there is a source, it says which arguments are passed by value.
                step.abi.filter(|_| value_arguments.is_empty()).unwrap_or(Abi::Fortran)
            }
            None if looks_like_fortran => step.abi.unwrap_or(Abi::Fortran),
            _ => step.abi.unwrap_or(Abi::C),
        };
        callee
    }

    /// The symbol without the suffix that keeps it apart from another group's.
    pub fn source_symbol(&self) -> &'a str {
        self.symbol.split('.').next().unwrap_or(self.symbol)
    }

    /// The name and the type of the routine's own parameter at `index`.
    pub fn actual(&self, index: usize) -> Option<&(String, TypeInfo)> {
        self.routine?.parameters.get(index)
    }

    pub fn is_fortran(&self) -> bool {
        self.routine.is_some_and(|routine| routine.is_fortran)
    }

    pub fn intent(&self, index: usize) -> Option<Intent> {
        self.intents.get(&self.actual(index)?.0).copied()
    }

    /// Whether the routine takes the array at `index` with an assumed shape.
    pub fn takes_descriptor(&self, index: usize) -> bool {
        matches!(
            self.actual(index),
            Some((_, TypeInfo { indirection: Indirection::Descriptor(_), .. }))
        )
    }

    /// Whether the routine takes the scalar input at `index` by value.
    pub fn takes_value(&self, index: usize) -> bool {
        match self.actual(index) {
            Some((name, _)) if self.is_fortran() => {
                self.abi == Abi::C || self.by_value.contains(name)
            }
            Some((_, TypeInfo { indirection: Indirection::Reference, .. })) => false,
            _ => self.abi == Abi::C,
        }
    }

    /// Checks the parameters and the result. A routine with no debugging data passes.
    pub fn check(&self, step: &Step) -> Result<(), Box<Diagnostic>> {
        let Some(routine) = self.routine else { return Ok(()) };
        let name = &step.name;
        let declared = &step.signature;
        if declared.params.len() != routine.parameters.len() {
            let ours = counted(declared.params.len(), "parameter");
            let theirs = routine.parameters.len();
            let mut error = Diagnostic::new(
                name.span,
                format!("`{}` lists {ours}, but its routine has {theirs}", name.value),
            );
            error.note = (theirs > 0 && !routine.parameters[0].0.is_empty()).then(|| {
                format!(
                    "they are {}",
                    list(routine.parameters.iter().map(|actual| &actual.0), "and")
                )
            });
            return Err(error.help("list them all in `params`, in order; one such as `n: i32 = len(x)` is computed").into());
        }
        for (index, (parameter, (actual_name, actual))) in
            declared.params.iter().zip(&routine.parameters).enumerate()
        {
            if let Some(help) = self.mismatch_advice(declared, index, actual, routine.is_fortran) {
                let called = if actual_name.is_empty() {
                    String::new()
                } else {
                    format!(" `{actual_name}` as")
                };
                let message = format!(
                    "`{}` is declared as `{}`, but the routine takes{called} {}",
                    parameter.name.value,
                    parameter.ty,
                    describe(actual)
                );
                return Err(Diagnostic::new(parameter.name.span, message).help(help).into());
            }
            // A scalar is passed as a copy in any case.
            let is_input_array = parameter.mode == Mode::In && parameter.ty.element().is_some();
            if is_input_array && self.intent(index) == Some(Intent::Writes) {
                let message = format!(
                    "`{}` is declared as an input, but the routine's `intent` says that it writes `{actual_name}`",
                    parameter.name.value
                );
                let help = "declare it `inout` or `out`; or, if the routine only reads it, give it `intent(in)`";
                return Err(Diagnostic::new(parameter.name.span, message).help(help).into());
            }
        }
        let problem = match (declared.returns.first(), &routine.result) {
            (Some(result), None) => Some((
                result.name.span,
                format!(
                    "`{}` is declared to return `{}`, but its routine returns nothing",
                    name.value, result.ty
                ),
            )),
            (Some(result), Some(actual)) if !returns(&result.ty, actual) => Some((
                result.name.span,
                format!(
                    "`{}` is declared to return `{}`, but its routine returns {}",
                    name.value,
                    result.ty,
                    describe(actual)
                ),
            )),
            (None, Some(actual))
                if actual.indirection != Indirection::Pointer
                    && (actual.indirection != Indirection::Value
                        || matches!(
                            actual.class,
                            TypeClass::Other | TypeClass::Complex | TypeClass::Text
                        )) =>
            {
                Some((
                    name.span,
                    format!(
                        "`{}` returns {}, which a workflow cannot take",
                        name.value,
                        describe(actual)
                    ),
                ))
            }
            _ => None,
        };
        problem.map_or(Ok(()), |(span, message)| Err(Diagnostic::new(span, message).into()))
    }

    /// What to do about a parameter that the routine does not take as declared.
    fn mismatch_advice(
        &self,
        declared: &Signature,
        index: usize,
        actual: &TypeInfo,
        is_fortran: bool,
    ) -> Option<String> {
        let parameter = &declared.params[index];
        let is_input = parameter.mode == Mode::In;
        let is_array = parameter.ty.element().is_some();
        let fix = || Some(suggestion(actual, is_fortran));
        let Some(scalar) = parameter.ty.element().unwrap_or(&parameter.ty).scalar() else {
            let is_text = if is_fortran {
                actual.class == TypeClass::Text
            } else {
                actual.indirection == Indirection::Pointer && actual.bytes <= 1
            };
            return if is_text { None } else { fix() };
        };
        let by_value = is_input && !is_array && self.takes_value(index);
        if scalar == Scalar::Ptr && !is_array && !is_fortran && by_value {
            return if actual.indirection == Indirection::Pointer { None } else { fix() };
        }
        // An array of one element stands for a complex number that is passed by reference.
        let is_one_complex = !scalar.is_scalar()
            && parameter.extents.len() == 1
            && literal_extent(parameter, 0) == Some(1)
            && !self.takes_value(index);
        let is_reached = match actual.indirection {
            Indirection::Value | Indirection::Reference if is_one_complex => true,
            Indirection::Descriptor(rank) => {
                is_array && rank == parameter.ty.dimensions().unwrap_or(1)
            }
            Indirection::Array => is_array,
            Indirection::Value if is_fortran => !is_array,
            Indirection::Value => by_value,
            Indirection::Reference => !is_array,
            Indirection::Pointer => !by_value && !is_fortran || scalar == Scalar::Ptr,
        };
        // Behind a pointer, a structure or a complex number may well be made of the declared elements.
        let is_opaque = is_array
            && !self.takes_descriptor(index)
            && match actual.class {
                TypeClass::Other => {
                    scalar.is_scalar() || actual.bytes.is_multiple_of(scalar.bytes() as u64)
                }
                TypeClass::Complex => scalar.is_scalar(),
                // FFTW's complex number is a `double[2]`.
                TypeClass::Float if !scalar.is_scalar() => {
                    actual.extents.last() == Some(&Some(2))
                        && 2 * actual.bytes == scalar.bytes() as u64
                }
                _ => false,
            };
        let is_wide_bool = scalar == Scalar::Bool
            && !is_array
            && (is_fortran || by_value)
            && matches!(actual.class, TypeClass::Logical | TypeClass::Integer)
            && actual.bytes <= 4;
        match actual {
            _ if !is_reached || !(holds(scalar, actual) || is_opaque || is_wide_bool) => fix(),
            TypeInfo { is_constant: true, .. } if !is_input && !is_fortran => {
                Some("the routine only reads it, so declare it as an input".into())
            }
            TypeInfo { is_constant: false, indirection: Indirection::Reference, .. }
                if is_input =>
            {
                Some("the routine may change it, so declare it `out` or `inout`".into())
            }
            _ if is_opaque => None,
            _ => extents_advice(declared, parameter, &actual.extents),
        }
    }
}

/// Whether the routine's type `actual` can hold a `scalar`.
fn holds(scalar: Scalar, actual: &TypeInfo) -> bool {
    let is_its_class = match scalar.class() {
        _ if scalar == Scalar::U8 && actual.class == TypeClass::Text => return true,
        ElementClass::Pointer if actual.class == TypeClass::Other => return true,
        ElementClass::Signed | ElementClass::Unsigned | ElementClass::Pointer => {
            actual.class == TypeClass::Integer
        }
        ElementClass::Logical => matches!(actual.class, TypeClass::Logical | TypeClass::Integer),
        ElementClass::Float => actual.class == TypeClass::Float,
        ElementClass::Complex => actual.class == TypeClass::Complex,
    };
    is_its_class && actual.bytes == scalar.bytes() as u64
}

fn returns(ty: &Type, actual: &TypeInfo) -> bool {
    match ty.scalar() {
        Some(Scalar::Ptr) if actual.indirection == Indirection::Pointer => true,
        Some(Scalar::Bool) => {
            actual.indirection == Indirection::Value
                && matches!(actual.class, TypeClass::Logical | TypeClass::Integer)
                && actual.bytes <= 4
        }
        scalar => {
            actual.indirection == Indirection::Value
                && scalar.is_some_and(|scalar| holds(scalar, actual))
        }
    }
}

fn describe(actual: &TypeInfo) -> String {
    let name = &actual.name;
    match actual.indirection {
        _ if actual.extents.len() > 1 => {
            format!("an array of `{name}` in {} dimensions", actual.extents.len())
        }
        Indirection::Value => format!("`{name}`"),
        Indirection::Pointer => format!("a pointer to `{name}`"),
        Indirection::Reference => format!("a reference to `{name}`"),
        Indirection::Array | Indirection::Descriptor(1) => format!("an array of `{name}`"),
        Indirection::Descriptor(0) => "an allocatable or pointer array".into(),
        Indirection::Descriptor(rank) => format!("an assumed-shape array of {rank} dimensions"),
    }
}

/// How to declare a parameter that has the type `actual`.
fn suggestion(actual: &TypeInfo, is_fortran: bool) -> String {
    let ty = Scalar::ALL.into_iter().find(|&scalar| {
        holds(scalar, actual)
            && (scalar == Scalar::Bool) == (actual.class == TypeClass::Logical)
            && scalar != Scalar::Ptr
    });
    match (actual.indirection, ty.map(Scalar::name)) {
        _ if actual.class == TypeClass::Text => "declare it as `str`".into(),
        (Indirection::Descriptor(0), _) => {
            "make the dummy argument a plain array, as in `x(:, :)` or `x(nx, ny)`".into()
        }
        (Indirection::Descriptor(rank @ 2..), Some(ty)) => {
            format!("declare it as `{}`", shaped_type(ty, &vec![None; rank]))
        }
        (_, Some(ty)) if actual.extents.len() > 1 => {
            format!("declare it as `{}`", shaped_type(ty, &actual.extents))
        }
        (Indirection::Value | Indirection::Reference, Some(ty))
            if actual.class == TypeClass::Complex =>
        {
            format!("let the routine take it by reference, and declare it as `[{ty}; 1]`")
        }
        (Indirection::Value | Indirection::Reference, Some(ty)) => format!(
            "declare it as `{ty}`{}",
            if is_fortran || actual.indirection != Indirection::Value { "" } else { ", an input" }
        ),
        (Indirection::Pointer, Some(ty)) if actual.class != TypeClass::Complex => {
            format!("declare it as `[{ty}]`, or as an `out` or `inout` `{ty}`")
        }
        (_, Some(ty)) => format!("declare it as `[{ty}]`"),
        (_, None) => "a workflow passes numbers, arrays of them, strings and `ptr`s".into(),
    }
}
