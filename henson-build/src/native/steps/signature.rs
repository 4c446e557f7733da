//! Holds a step's declared signature against its routine's own.

use crate::native::inspect::dwarf::{Class, Form, Routine, Shape};
use crate::native::inspect::fortran_source::Intent;
use henson_core::diagnostic::{Diagnostic, counted, list};
use henson_core::ir::{Abi, Mode, Parameter, Step};
use henson_core::types::{ElementClass, Scalar, Type};
use std::collections::HashMap;

/// A step's routine, as far as it is known.
pub struct Callee<'a> {
    pub symbol: &'a str,
    pub abi: Abi,
    pub described: Option<&'a Routine>,
    /// Fortran arguments with the `value` attribute.
    pub by_value: Vec<String>,
    pub intents: HashMap<String, Intent>,
}

impl Callee<'_> {
    pub fn own(&self, index: usize) -> Option<&(String, Shape)> {
        self.described?.parameters.get(index)
    }

    pub fn is_fortran(&self) -> bool {
        self.described.is_some_and(|routine| routine.is_fortran)
    }

    pub fn intent(&self, index: usize) -> Option<Intent> {
        self.intents.get(&self.own(index)?.0).copied()
    }

    /// Whether the routine takes the scalar input at `index` by value.
    pub fn takes_value(&self, index: usize) -> bool {
        match self.own(index) {
            Some((name, _)) if self.is_fortran() => {
                self.abi == Abi::C || self.by_value.contains(name)
            }
            Some((_, Shape { form: Form::Reference, .. })) => false,
            _ => self.abi == Abi::C,
        }
    }

    pub fn check(&self, step: &Step) -> Result<(), Box<Diagnostic>> {
        let Some(routine) = self.described else { return Ok(()) };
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
                format!("they are {}", list(routine.parameters.iter().map(|own| &own.0), "and"))
            });
            return Err(error.help("list them all in `params`, in order; one such as `n: i32 = len(x)` is computed").into());
        }
        for (index, (parameter, (own_name, own))) in
            declared.params.iter().zip(&routine.parameters).enumerate()
        {
            if let Some(help) = self.disagreement(index, parameter, own, routine.is_fortran) {
                let called =
                    if own_name.is_empty() { String::new() } else { format!(" `{own_name}` as") };
                let message = format!(
                    "`{}` is declared as `{}`, but the routine takes{called} {}",
                    parameter.name.value,
                    parameter.ty,
                    describe(own)
                );
                return Err(Diagnostic::new(parameter.name.span, message).help(help).into());
            }
            // A scalar is passed as a copy in any case.
            let is_input_array = parameter.mode == Mode::In && parameter.ty.element().is_some();
            if is_input_array && self.intent(index) == Some(Intent::Writes) {
                let message = format!(
                    "`{}` is declared as an input, but the routine's `intent` says that it writes `{own_name}`",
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
            (Some(result), Some(own)) if !returns(&result.ty, own) => Some((
                result.name.span,
                format!(
                    "`{}` is declared to return `{}`, but its routine returns {}",
                    name.value,
                    result.ty,
                    describe(own)
                ),
            )),
            (None, Some(own))
                if own.form != Form::Pointer
                    && (own.form != Form::Value
                        || matches!(own.class, Class::Other | Class::Text)) =>
            {
                Some((
                    name.span,
                    format!(
                        "`{}` returns {}, which a workflow cannot take",
                        name.value,
                        describe(own)
                    ),
                ))
            }
            _ => None,
        };
        problem.map_or(Ok(()), |(span, message)| Err(Diagnostic::new(span, message).into()))
    }

    /// What to do about a parameter that the routine does not take as declared.
    fn disagreement(
        &self,
        index: usize,
        parameter: &Parameter,
        own: &Shape,
        is_fortran: bool,
    ) -> Option<String> {
        let is_input = parameter.mode == Mode::In;
        let is_array = parameter.ty.element().is_some();
        let fix = || Some(suggestion(own, is_fortran));
        let Some(scalar) = parameter.ty.element().unwrap_or(&parameter.ty).scalar() else {
            let is_text = if is_fortran {
                own.class == Class::Text
            } else {
                own.form == Form::Pointer && own.bytes <= 1
            };
            return if is_text { None } else { fix() };
        };
        let by_value = is_input && !is_array && self.takes_value(index);
        if scalar == Scalar::Ptr && !is_array && !is_fortran && by_value {
            return if own.form == Form::Pointer { None } else { fix() };
        }
        let is_reached = match own.form {
            Form::Descriptor(rank) => is_array && rank == 1,
            Form::Array => is_array,
            Form::Value if is_fortran => !is_array,
            Form::Value => by_value,
            Form::Reference => !is_array,
            Form::Pointer => !by_value && !is_fortran || scalar == Scalar::Ptr,
        };
        // Behind a pointer, a structure or a complex number may well be made of the declared elements.
        let is_opaque = own.class == Class::Other && is_array;
        let is_wide_bool = scalar == Scalar::Bool
            && !is_array
            && (is_fortran || by_value)
            && matches!(own.class, Class::Logical | Class::Integer)
            && own.bytes <= 4;
        match own {
            _ if !is_reached || !(holds(scalar, own) || is_opaque || is_wide_bool) => fix(),
            Shape { is_constant: true, .. } if !is_input && !is_fortran => {
                Some("the routine only reads it, so declare it as an input".into())
            }
            Shape { is_constant: false, form: Form::Reference, .. } if is_input => {
                Some("the routine may change it, so declare it `out` or `inout`".into())
            }
            _ => None,
        }
    }
}

fn holds(scalar: Scalar, own: &Shape) -> bool {
    let is_its_class = match scalar.class() {
        _ if scalar == Scalar::U8 && own.class == Class::Text => return true,
        ElementClass::Pointer if own.class == Class::Other => return true,
        ElementClass::Signed | ElementClass::Unsigned | ElementClass::Pointer => {
            own.class == Class::Integer
        }
        ElementClass::Logical => matches!(own.class, Class::Logical | Class::Integer),
        ElementClass::Float => own.class == Class::Float,
        ElementClass::Complex => own.class == Class::Other,
    };
    is_its_class && own.bytes == scalar.bytes() as u64
}

fn returns(ty: &Type, own: &Shape) -> bool {
    match ty.scalar() {
        Some(Scalar::Ptr) if own.form == Form::Pointer => true,
        Some(Scalar::Bool) => {
            own.form == Form::Value
                && matches!(own.class, Class::Logical | Class::Integer)
                && own.bytes <= 4
        }
        scalar => own.form == Form::Value && scalar.is_some_and(|scalar| holds(scalar, own)),
    }
}

fn describe(own: &Shape) -> String {
    let name = &own.name;
    match own.form {
        Form::Value => format!("`{name}`"),
        Form::Pointer => format!("a pointer to `{name}`"),
        Form::Reference => format!("a reference to `{name}`"),
        Form::Array | Form::Descriptor(1) => format!("an array of `{name}`"),
        Form::Descriptor(0) => "an allocatable or pointer array".into(),
        Form::Descriptor(rank) => format!("an assumed-shape array of {rank} dimensions"),
    }
}

fn suggestion(own: &Shape, is_fortran: bool) -> String {
    let ty = Scalar::ALL.into_iter().find(|&scalar| {
        holds(scalar, own)
            && (scalar == Scalar::Bool) == (own.class == Class::Logical)
            && scalar != Scalar::Ptr
    });
    match (own.form, ty.map(Scalar::name)) {
        _ if own.class == Class::Text => "declare it as `str`".into(),
        (Form::Descriptor(0 | 2..), _) => {
            "give the dummy argument an explicit shape, as in `x(nx, ny)`".into()
        }
        (Form::Value | Form::Reference, Some(ty)) => format!(
            "declare it as `{ty}`{}",
            if is_fortran || own.form != Form::Value { "" } else { ", an input" }
        ),
        (Form::Pointer, Some(ty)) => {
            format!("declare it as `[{ty}]`, or as an `out` or `inout` `{ty}`")
        }
        (_, Some(ty)) => format!("declare it as `[{ty}]`"),
        (_, None) => "a workflow passes numbers, arrays of them, strings and `ptr`s".into(),
    }
}
