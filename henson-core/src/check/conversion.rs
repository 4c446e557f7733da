//! Which types convert to which without `as`.

use crate::plan::*;
use crate::types::{Scalar, Type};

pub fn is_loose(value: &Expr) -> bool {
    matches!(value.kind, ExprKind::Int { loose: true, .. } | ExprKind::Float { loose: true, .. })
}

/// `value` with the type that it has when nothing asks for another.
pub fn settled(mut value: Expr) -> Expr {
    if let ExprKind::Int { loose, .. } | ExprKind::Float { loose, .. } = &mut value.kind {
        *loose = false;
    }
    value
}

pub fn wider(a: Type, b: Type) -> Type {
    let is_unsigned =
        |ty: &Type| ty.scalar().and_then(Scalar::range).is_some_and(|range| *range.start() == 0);
    match (a.is_float(), b.is_float()) {
        _ if a == b || !a.is_number() || !b.is_number() => a,
        (true, true) => Type::F64,
        (true, false) => a,
        (false, true) => b,
        _ if is_unsigned(&a) && is_unsigned(&b) => Type::Scalar(Scalar::U64),
        _ => Type::I64,
    }
}

/// `value` as a `ty`, if that needs no `as`; else what it is, and perhaps what to do.
pub fn converted(value: Expr, ty: &Type) -> Result<Expr, (String, Option<String>)> {
    let widens = |from: &Type, to: &Type| {
        from.is_integer() && to.is_integer() || from.is_float() && *to == Type::F64
    };
    let float = |value: f64| Ok(Expr::new(ExprKind::Float { value, loose: false }, ty.clone()));
    match (&value.kind, ty.scalar().and_then(Scalar::range)) {
        (&ExprKind::Int { value, .. }, Some(range)) if range.contains(&value) => {
            Ok(Expr::new(ExprKind::Int { value, loose: false }, ty.clone()))
        }
        (ExprKind::Int { value, .. }, Some(_)) => {
            Err((format!("{value}, which does not fit"), None))
        }
        (&ExprKind::Int { value, loose: true }, _) if ty.is_float() => float(value as f64),
        (&ExprKind::Float { value, loose: true }, _)
            if *ty == Type::F64 || ty.is_float() && (value as f32).is_finite() =>
        {
            float(value)
        }
        (ExprKind::Apply(Operation::List, items), _) if let Some(element) = ty.element() => {
            let items: Result<Vec<_>, _> =
                items.iter().map(|item| converted(item.clone(), element)).collect();
            items
                .map(|items| Expr::apply(Operation::List, items, ty.clone()))
                .map_err(|(found, _)| (format!("a list with {found}"), None))
        }
        _ if value.ty == *ty
            || *ty == Type::Unknown
            || matches!((&value.ty, ty), (Type::Rust(_), Type::Rust(_))) =>
        {
            Ok(value)
        }
        _ if value.ty.is_inferred() && !ty.is_integer() => Ok(Expr { ty: ty.clone(), ..value }),
        _ if widens(&value.ty, ty) || value.ty.is_inferred() => {
            Ok(Expr::apply(Operation::Convert, [value], ty.clone()))
        }
        _ if value
            .ty
            .element()
            .zip(ty.element())
            .is_some_and(|(from, to)| from.is_integer() && to.is_integer()) =>
        {
            Ok(Expr::apply(Operation::Convert, [value], ty.clone()))
        }
        _ => Err((
            format!("`{}`", value.ty),
            (value.ty.is_number() && ty.is_number()).then(|| format!("convert it with `as {ty}`")),
        )),
    }
}
