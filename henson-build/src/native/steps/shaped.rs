//! How a routine takes its shaped arrays: the checks of their dimensions, and the C that lays them out.

use super::signature::Callee;
use crate::native::inspect::dwarf::TypeInfo;
use crate::native::inspect::fortran_source;
use henson_core::ir::{ExprKind, Mode, Parameter, Signature};

/// What the code of a routine shows about its parameters, which are given by their indices.
pub struct ArrayUses {
    /// The inputs that it may write to, and so gets copies of.
    pub copied: Vec<usize>,
    /// The assumed-shape arrays that may have any strides.
    pub strided: Vec<usize>,
}

/// The extent that `parameter` declares in dimension `axis`, if that is a literal.
pub fn literal_extent(parameter: &Parameter, axis: usize) -> Option<u64> {
    match parameter.extents.get(axis)?.as_ref()?.value {
        ExprKind::Int(value, _) => value.try_into().ok(),
        _ => None,
    }
}

/// The dimensions of `array` whose strides are parameters, as bits.
fn told_strides(signature: &Signature, array: &Parameter) -> u32 {
    let strides = signature.params.iter().filter_map(Parameter::stride);
    strides
        .filter(|(name, _)| *name == array.name.value)
        .fold(0, |bits, (_, axis)| bits | 1 << axis)
}

/// What to do about a shaped `parameter` of which the routine declares other `extents`, as in
/// `double a[][3]` or `a(3, n)`. A routine that sees one dimension can take any array.
pub fn extents_advice(
    signature: &Signature,
    parameter: &Parameter,
    extents: &[Option<u64>],
) -> Option<String> {
    let count = parameter.ty.dimensions().filter(|_| extents.len() > 1)?;
    let fixed = || (1..extents.len()).filter_map(|axis| Some((axis, extents[axis]?)));
    if count != extents.len()
        || fixed().any(|(axis, own)| literal_extent(parameter, axis) != Some(own))
    {
        return Some(format!("declare it as `{}`", shaped_type(parameter.ty.element()?, extents)));
    }
    let told = told_strides(signature, parameter);
    let is_told = fixed().any(|(axis, _)| told >> (axis - 1) & 1 != 0);
    is_told.then(|| "the routine's rows have a fixed length, so it cannot take a `stride`".into())
}

/// The type of an array with these `extents`, of which the slowest is left open.
pub fn shaped_type(element: impl std::fmt::Display, extents: &[Option<u64>]) -> String {
    let inner = extents[1..].iter().map(|own| own.map_or(", _".into(), |own| format!(", {own}")));
    format!("[{element}; _{}]", inner.collect::<String>())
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
