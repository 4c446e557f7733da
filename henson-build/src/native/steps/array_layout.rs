//! The C that lays out a step's shaped arrays as its routine takes them.

use super::shaped::told_strides;
use super::signature::Callee;
use crate::native::inspect::dwarf::TypeInfo;
use crate::native::inspect::fortran_source;
use henson_core::ir::{Mode, Signature};

/// What the code of a routine shows about its parameters, which are given by their indices.
pub struct ArrayUses {
    /// The inputs that it may write to, and so gets copies of.
    pub copied: Vec<usize>,
    /// The assumed-shape arrays that may have any strides.
    pub strided: Vec<usize>,
}

impl Callee<'_> {
    /// The C that defines `s0`, `s1` and so on for the shaped parameters, and sets the parameters
    /// that are their strides. It runs the statement `leave` after a failure.
    pub fn lay_out(&self, signature: &Signature, uses: &ArrayUses, leave: &str) -> String {
        let position =
            |name: &str| signature.params.iter().position(|other| other.name.value == name);
        let mut arrays = String::new();
        let mut strides = String::new();
        let mut checks = Vec::new();
        for (index, parameter) in signature.params.iter().enumerate() {
            if parameter.ty.dimensions().is_some() {
                let free = match uses.strided.contains(&index) {
                    true => u32::MAX,
                    false => told_strides(signature, parameter),
                };
                let must_copy = u8::from(uses.copied.contains(&index));
                let is_written = u8::from(parameter.mode != Mode::In);
                arrays += &format!(
                    "NATIVE_ARRAY(s{index}); if (!henson_step_open(&s{index}, a{index}, {free}u, {must_copy}, {is_written})) {leave}\n  "
                );
                checks.extend(self.bound_checks(signature, index));
            } else if let Some((array, axis)) = parameter.stride()
                && let Some((array, scalar)) = position(array).zip(parameter.ty.scalar())
                && let Some(range) = scalar.range()
            {
                let stride = format!("s{array}.strides[{axis}]");
                let name = &parameter.name.value;
                let most = range.end();
                strides += &format!("a{index} = {stride}; ");
                checks.insert(0, format!("henson_step_stride_fits({stride}, {most}u, \"{name}\")"));
            }
        }
        let checks = checks.iter().map(|check| format!("if (!{check}) {leave}\n  "));
        arrays + &strides + &checks.collect::<String>()
    }

    /// The conditions on which a Fortran routine's `a(m, n)` finds the elements of the array at `index`.
    /// Swapping `m` and `n` is an easy mistake, and nothing else would show it.
    fn bound_checks(&self, signature: &Signature, index: usize) -> Vec<String> {
        let (Some(routine), Some((name, TypeInfo { extents, .. }))) =
            (self.routine.filter(|routine| routine.is_fortran), self.actual(index))
        else {
            return Vec::new();
        };
        let bounds = fortran_source::bounds(&routine.source, &routine.name, name);
        let bounds = bounds.filter(|bounds| bounds.len() == extents.len()).unwrap_or_default();
        let declaration = format!("{name}({})", bounds.join(", "));
        let check = |(axis, bound): (usize, &String)| {
            let bound = bound.strip_prefix("1:").unwrap_or(bound);
            let at = routine.parameters.iter().position(|(other, _)| other == bound)?;
            let parameter = signature.params.get(at).filter(|own| own.ty.is_integer())?;
            let value =
                if parameter.mode == Mode::In { format!("a{at}") } else { format!("*a{at}") };
            Some(format!(
                "henson_step_has_bound(&s{index}, {axis}, {value}, {declaration:?}, {bound:?})"
            ))
        };
        bounds.iter().rev().enumerate().skip(1).filter_map(check).collect()
    }
}
