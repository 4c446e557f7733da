//! Writes the C that takes a step's arguments as they are declared, and passes them as its routine wants them.

use super::array_layout::ArrayUses;
use super::signature::Callee;
use henson_core::generate::step_symbol;
use henson_core::ir::{Abi, Mode, Step};
use henson_core::types::{Effect, ElementClass, Scalar, Type};

impl Callee<'_> {
    /// The C function through which generated code calls the routine.
    pub fn glue(&self, step: &Step, uses: &ArrayUses, locks_units: bool) -> String {
        let mut declared = Vec::new();
        let mut passed = Vec::new();
        let mut arguments = Vec::new();
        let mut before = String::new();
        let mut after = String::new();
        let mut lengths = Vec::new();
        for (index, parameter) in step.signature.params.iter().enumerate() {
            let name = format!("a{index}");
            let element = parameter.ty.element().unwrap_or(&parameter.ty).scalar();
            let is_wide_bool = parameter.ty == Type::BOOL
                && self.actual(index).map_or(self.abi == Abi::Fortran, |actual| actual.1.bytes > 1);
            let argument = match (parameter.ty.scalar(), parameter.mode) {
                _ if let Some((scalar, count)) = element.zip(parameter.ty.dimensions()) => {
                    declared.push(format!("const void* {name}"));
                    let dimension = |axis| {
                        format!("DIMENSION(s{index}.extents[{axis}], s{index}.strides[{axis}])")
                    };
                    let dimensions: Vec<_> = (0..count).rev().map(dimension).collect();
                    let first = format!("s{index}.first");
                    self.array_argument(index, first, scalar, &dimensions, &mut before)
                }
                (None, _) => {
                    declared.push(format!("void* {name}, size_t n{index}"));
                    if let Some(scalar) = element.filter(|_| uses.copied.contains(&index)) {
                        before +=
                            &format!("{name} = copied({name}, n{index} * {}); ", scalar.bytes());
                        after += &format!("__builtin_free({name}); ");
                    }
                    lengths.extend(
                        (parameter.ty == Type::Str && self.abi == Abi::Fortran)
                            .then(|| format!("n{index}")),
                    );
                    let dimensions = [format!("DIMENSION(n{index}, 1)")];
                    match element {
                        Some(scalar) => {
                            self.array_argument(index, name, scalar, &dimensions, &mut before)
                        }
                        None => name,
                    }
                }
                (Some(scalar), Mode::In) => {
                    declared.push(format!("{} {name}", c_type(scalar)));
                    if self.takes_value(index) {
                        passed.push(c_type(if is_wide_bool { Scalar::I32 } else { scalar }));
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
                    declared.push(format!("{}* {name}", c_type(scalar)));
                    if is_wide_bool {
                        before += &format!("int32_t c{index} = *{name}; ");
                        after += &format!("*{name} = c{index} != 0; ");
                    }
                    if is_wide_bool { format!("&c{index}") } else { name }
                }
            };
            passed.push("void*");
            arguments.push(argument);
        }
        passed.extend(lengths.iter().map(|_| "size_t"));
        arguments.extend(lengths);

        let result = step.signature.returns.first().and_then(|result| result.ty.scalar());
        let is_wide = self
            .routine
            .and_then(|routine| routine.result.as_ref())
            .is_some_and(|actual| actual.bytes > 1);
        let returned = result.map_or("void", c_type);
        let actual = result.map_or("void", |scalar| {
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
            (String::new(), call, "return;")
        };
        let lay_out = self.lay_out(&step.signature, uses, give);
        let format = if step.effect() == Effect::Global { "" } else { "OWN_FORMAT " };
        let units = if locks_units { "OWN_UNITS " } else { "" };
        format!(
            "C_LINKAGE {actual} {entry}_own({}) __asm__(\"{}\");\nC_LINKAGE {returned} {entry}({}) {{\n  {units}CLEAR_ERRNO {format}{keep}{lay_out}{before}\n  CATCHING(henson_step_threw, {call})\n  {after}{give}\n}}\n",
            or_void(passed.join(", ")),
            self.symbol,
            or_void(declared.join(", ")),
        )
    }

    /// What the routine is passed for the array at `index`: the address `first`, or a descriptor with
    /// these `dimensions`, whose definition is added to `before`.
    fn array_argument(
        &self,
        index: usize,
        first: String,
        element: Scalar,
        dimensions: &[String],
        before: &mut String,
    ) -> String {
        if !self.takes_descriptor(index) {
            return first;
        }
        *before += &format!(
            "ASSUMED_SHAPE(d{index}, {first}, {}, {}, {}, {}) ",
            element.bytes(),
            fortran_class(element),
            dimensions.len(),
            dimensions.join(", ")
        );
        format!("&d{index}")
    }
}

fn c_type(scalar: Scalar) -> &'static str {
    scalar.c_types()[0]
}

/// The constant of the family's `fortran.h` by which an array's descriptor gives the class of its
/// elements.
fn fortran_class(scalar: Scalar) -> &'static str {
    match scalar.class() {
        ElementClass::Signed | ElementClass::Unsigned | ElementClass::Pointer => "FORTRAN_INTEGER",
        ElementClass::Logical => "FORTRAN_LOGICAL",
        ElementClass::Float => "FORTRAN_REAL",
        ElementClass::Complex => "FORTRAN_COMPLEX",
    }
}
