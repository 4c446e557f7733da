//! Compares the dimensions that a step declares for an array with those that its routine does.

use henson_core::ir::{ExprKind, Parameter, Signature};

/// The extent that `parameter` declares in dimension `axis`, if that is a literal.
pub fn literal_extent(parameter: &Parameter, axis: usize) -> Option<u64> {
    match parameter.extents.get(axis)?.as_ref()?.value {
        ExprKind::Int(value, _) => value.try_into().ok(),
        _ => None,
    }
}

/// The dimensions of `array` whose strides are parameters, as bits.
pub fn told_strides(signature: &Signature, array: &Parameter) -> u32 {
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
