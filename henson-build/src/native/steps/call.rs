//! Writes the C that takes a step's arguments as they are declared, and passes them as its routine wants them.

use super::signature::Callee;
use crate::native::inspect::dwarf::Form;
use henson_core::generate::step_symbol;
use henson_core::ir::{Abi, Mode, Step};
use henson_core::types::{Effect, ElementClass, Scalar, Type};

impl Callee<'_> {
    /// The C function through which generated code calls the routine. The inputs at `copied` are passed as copies.
    pub fn glue(&self, step: &Step, copied: &[usize], locks_units: bool) -> String {
        let mut ours = Vec::new();
        let mut theirs = Vec::new();
        let mut arguments = Vec::new();
        let mut before = String::new();
        let mut after = String::new();
        let mut lengths = Vec::new();
        for (index, parameter) in step.signature.params.iter().enumerate() {
            let name = format!("a{index}");
            let element = parameter.ty.element().unwrap_or(&parameter.ty).scalar();
            let is_wide_bool = parameter.ty == Type::BOOL
                && self.own(index).map_or(self.abi == Abi::Fortran, |own| own.1.bytes > 1);
            let argument = match (parameter.ty.scalar(), parameter.mode) {
                (None, _) => {
                    ours.push(format!("void* {name}, size_t n{index}"));
                    if let Some(scalar) = element.filter(|_| copied.contains(&index)) {
                        before +=
                            &format!("{name} = copied({name}, n{index} * {}); ", scalar.bytes());
                        after += &format!("__builtin_free({name}); ");
                    }
                    lengths.extend(
                        (parameter.ty == Type::Str && self.abi == Abi::Fortran)
                            .then(|| format!("n{index}")),
                    );
                    match (self.own(index).map(|own| own.1.form), element) {
                        (Some(Form::Descriptor(_)), Some(scalar)) => {
                            let code = gfortran_type_code(scalar);
                            before += &format!(
                                "struct assumed_shape d{index} = ASSUMED_SHAPE({name}, {}, {code}, n{index}); ",
                                scalar.bytes()
                            );
                            format!("&d{index}")
                        }
                        _ => name,
                    }
                }
                (Some(scalar), Mode::In) => {
                    ours.push(format!("{} {name}", c_type(scalar)));
                    if self.takes_value(index) {
                        theirs.push(c_type(if is_wide_bool { Scalar::I32 } else { scalar }));
                        arguments.push(name);
                        continue;
                    }
                    before += &format!(
                        "{} c{index} = {name}; ",
                        c_type(if is_wide_bool { Scalar::I32 } else { scalar })
                    );
                    format!("&c{index}")
                }
                (Some(scalar), _) => {
                    ours.push(format!("{}* {name}", c_type(scalar)));
                    if is_wide_bool {
                        before += &format!("int32_t c{index} = *{name}; ");
                        after += &format!("*{name} = c{index} != 0; ");
                    }
                    if is_wide_bool { format!("&c{index}") } else { name }
                }
            };
            theirs.push("void*");
            arguments.push(argument);
        }
        theirs.extend(lengths.iter().map(|_| "size_t"));
        arguments.extend(lengths);

        let result = step.signature.returns.first().and_then(|result| result.ty.scalar());
        let is_wide = self
            .described
            .and_then(|routine| routine.result.as_ref())
            .is_some_and(|own| own.bytes > 1);
        let returned = result.map_or("void", c_type);
        let own = result.map_or("void", |scalar| {
            c_type(if scalar == Scalar::Bool && is_wide { Scalar::I32 } else { scalar })
        });
        let entry = step_symbol(&step.name.value);
        let or_void = |list: String| if list.is_empty() { "void".into() } else { list };
        let call = format!(
            "{}{entry}_own({})",
            if result == Some(Scalar::Bool) { "0 != " } else { "" },
            arguments.join(", ")
        );
        let (keep, call, give) = if result.is_some() {
            (format!("{returned} result = 0; "), format!("result = {call}"), "return result;")
        } else {
            (String::new(), call, "")
        };
        let format = if step.effect() == Effect::Global { "" } else { "OWN_FORMAT " };
        let units = if locks_units { "OWN_UNITS " } else { "" };
        format!(
            "C_LINKAGE {own} {entry}_own({}) __asm__(\"{}\");\nC_LINKAGE {returned} {entry}({}) {{\n  {units}CLEAR_ERRNO {format}{keep}{before}\n  CATCHING(henson_step_threw, {call})\n  {after}{give}\n}}\n",
            or_void(theirs.join(", ")),
            self.symbol,
            or_void(ours.join(", ")),
        )
    }
}

fn c_type(scalar: Scalar) -> &'static str {
    scalar.c_types()[0]
}

/// The number by which gfortran's array descriptors identify the class of their elements.
fn gfortran_type_code(scalar: Scalar) -> i32 {
    match scalar.class() {
        ElementClass::Signed | ElementClass::Unsigned | ElementClass::Pointer => 1,
        ElementClass::Logical => 2,
        ElementClass::Float => 3,
        ElementClass::Complex => 4,
    }
}
