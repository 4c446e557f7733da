//! The types of operators, casts and lists, and which types convert to which without `as`.

use super::diagnostics::Diagnostics;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::Binary;
use crate::plan::{Expr, ExprKind, Operation};
use crate::types::{Scalar, Type};

/// Whether `value` is a literal number that may still take the type that its use asks for.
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

/// The type that holds the values of both `a` and `b`.
fn wider(a: Type, b: Type) -> Type {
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

/// Converts `value` to `ty`, if that needs no `as`. The error describes the value, and may have
/// advice.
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
        _ if value.ty.element().is_some()
            && ty.element().is_some()
            && value.ty.dimensions() != ty.dimensions() =>
        {
            reshaped(value, ty)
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
        _ if value.ty.is_inferred()
            && let Type::Shaped(element, count) = ty =>
        {
            let help =
                format!("give it a variable with a type: `let u: Array<{element}, {count}> = …`");
            Err(("Rust whose type is not written".into(), Some(help)))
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

/// Converts an array to `ty`, which has another number of dimensions. Any array can be seen flat, and
/// a flat one has one dimension.
fn reshaped(value: Expr, ty: &Type) -> Result<Expr, (String, Option<String>)> {
    let found = format!("`{}`", value.ty);
    let element = ty.element().cloned().unwrap_or(Type::Unknown);
    let same_shape = match (value.ty.dimensions(), ty.dimensions()) {
        (Some(count), None) => element.shaped(count),
        (None, Some(1)) => element.array(),
        (None, Some(count)) => {
            let extents = vec!["n"; count].join(", ");
            let help = format!(
                "a flat array has no shape; `zeros({element}, {extents})` makes one that has"
            );
            return Err((found, Some(help)));
        }
        _ => return Err((found, None)),
    };
    let value = converted(value, &same_shape).map_err(|_| (found, None))?;
    Ok(Expr::apply(Operation::Reshape, [value], ty.clone()))
}

/// Applies the typing rules to operands that have been checked, and reports errors at `span`.
#[derive(Clone, Copy)]
pub struct Typing<'a> {
    pub errors: &'a Diagnostics,
    pub span: Span,
}

impl Typing<'_> {
    pub fn convert(self, value: Expr, ty: &Type) -> Option<Expr> {
        converted(value, ty).map_or_else(
            |(found, help)| {
                let error =
                    Diagnostic::new(self.span, format!("expected `{ty}`, but this is {found}"));
                self.errors.report(Diagnostic { help, ..error })
            },
            Some,
        )
    }

    pub fn integer(self, value: i128, suffix: Option<Scalar>) -> Option<Expr> {
        let natural = if value > i64::MAX.into() { Scalar::U64 } else { Scalar::I64 };
        let loose = Expr::new(ExprKind::Int { value, loose: true }, Type::Scalar(natural));
        let typed = self.convert(loose.clone(), &Type::Scalar(suffix.unwrap_or(natural)))?;
        Some(if suffix.is_some() { typed } else { loose })
    }

    pub fn float(self, value: f64, suffix: Option<Scalar>) -> Option<Expr> {
        let loose = Expr::new(ExprKind::Float { value, loose: true }, Type::F64);
        match suffix {
            Some(suffix) => self.convert(loose, &Type::Scalar(suffix)),
            None => Some(loose),
        }
    }

    pub fn negate(self, operand: Expr) -> Option<Expr> {
        let ty = operand.ty.clone();
        self.errors.require(ty.is_number(), self.span, || {
            format!("`-` needs a number, but this is `{ty}`")
        })?;
        Some(Expr::apply(Operation::Negate, [operand], ty))
    }

    /// `!`, which inverts the bits of an integer or negates a `bool`.
    pub fn not(self, operand: Expr) -> Option<Expr> {
        match settled(operand) {
            bits if bits.ty.is_integer() => {
                Some(Expr::apply(Operation::Not, [bits.clone()], bits.ty))
            }
            truth => Some(self.convert(truth, &Type::BOOL)?.negated()),
        }
    }

    pub fn cast(self, operand: Expr, ty: &Type) -> Option<Expr> {
        let is_possible = ty.is_number()
            && (operand.ty.is_number() || operand.ty == Type::BOOL && ty.is_integer());
        self.errors.require(is_possible, self.span, || {
            format!("`{}` cannot be cast to `{ty}`", operand.ty)
        })?;
        match operand.kind {
            ExprKind::Int { loose: true, .. } if ty.is_integer() => self.convert(operand, ty),
            _ if operand.ty == *ty => Some(settled(operand)),
            _ => Some(Expr::apply(Operation::Convert, [operand], ty.clone())),
        }
    }

    /// Any binary operator but `&&` and `||`.
    pub fn binary(self, operator: Binary, left: Expr, right: Expr) -> Option<Expr> {
        let right = if right.ty.is_inferred() { self.convert(right, &left.ty)? } else { right };
        let left = if left.ty.is_inferred() { self.convert(left, &right.ty)? } else { left };
        if let Some(constant) = fold_literals(operator, &left, &right) {
            return Some(constant);
        }
        self.operator_applies(operator, &left.ty, &right.ty)?;
        let is_typed_integer = |value: &Expr| value.ty.is_integer() && !is_loose(value);
        let operands = match operator {
            Binary::Shl | Binary::Shr => vec![settled(left), self.convert(right, &Type::I64)?],
            _ if operator.is_comparison()
                && is_typed_integer(&left)
                && is_typed_integer(&right) =>
            {
                vec![left, right]
            }
            _ => self.unify(vec![left, right])?,
        };
        let ty = if operator.is_comparison() { Type::BOOL } else { operands[0].ty.clone() };
        Some(Expr::apply(Operation::Binary(operator), operands, ty))
    }

    fn operator_applies(self, operator: Binary, left: &Type, right: &Type) -> Option<()> {
        use Binary::*;
        let integers = left.is_integer() && right.is_integer();
        let both = |ty: Type| *left == ty && *right == ty;
        let applies = match operator {
            Eq | Ne if both(Type::BOOL) || both(Type::Scalar(Scalar::Ptr)) => true,
            BitAnd | BitOr | BitXor => integers || both(Type::BOOL),
            Shl | Shr => integers,
            _ => {
                operator.is_comparison() && both(Type::Str) || left.is_number() && right.is_number()
            }
        };
        if applies {
            return Some(());
        }
        let message = format!("`{}` does not apply to `{left}` and `{right}`", operator.sign());
        let is_joinable = left == right && left.dimensions().is_none();
        let help = (operator == Add && is_joinable).then(|| "`concat(a, b)` joins them".into());
        self.errors.report(Diagnostic { help, ..Diagnostic::new(self.span, message) })
    }

    /// Converts `values` to the one type that holds them all.
    pub fn unify(self, values: Vec<Expr>) -> Option<Vec<Expr>> {
        let typed = values.iter().filter(|value| !is_loose(value));
        let widest = typed.map(|value| value.ty.clone()).reduce(wider);
        let literals = values.iter().filter(|value| is_loose(value));
        let common = literals.fold(widest, |common, literal| match common {
            Some(ty) if converted(literal.clone(), &ty).is_ok() => Some(ty),
            Some(ty) => Some(wider(ty, literal.ty.clone())),
            None => Some(literal.ty.clone()),
        })?;
        let other = values
            .iter()
            .map(|value| &value.ty)
            .find(|ty| **ty != common)
            .unwrap_or(&common)
            .clone();
        let unified: Option<_> =
            values.into_iter().map(|value| converted(value, &common).ok()).collect();
        unified.or_else(|| {
            let error = Diagnostic::new(self.span, format!("this mixes `{common}` and `{other}`"));
            let help = (common.is_float() && other.is_integer()).then(|| format!("convert the integer with `as {common}`; a variable that is to hold floats starts as `0.0`"));
            self.errors.report(Diagnostic { help, ..error })
        })
    }

    pub fn list(self, values: Vec<Expr>) -> Option<Expr> {
        if values.is_empty() {
            let error = Diagnostic::new(self.span, "an empty list has no type");
            return self.errors.report(
                error.help("`zeros(f64, 0)` is an empty array; a param's default needs one item"),
            );
        }
        let unified = self.unify(values.clone())?;
        let element = unified[0].ty.clone();
        self.errors.require(
            element.scalar().is_some() || element == Type::Str,
            self.span,
            || format!("a list cannot hold `{element}`"),
        )?;
        let stays_loose = values.iter().all(|value| is_loose(value) && value.ty == element);
        Some(Expr::apply(
            Operation::List,
            if stays_loose { values } else { unified },
            element.array(),
        ))
    }
}

/// Adds, subtracts or multiplies two literals, so that the result can still take any integer type.
fn fold_literals(operator: Binary, left: &Expr, right: &Expr) -> Option<Expr> {
    let literal = |value: &Expr| match value.kind {
        ExprKind::Int { value, loose: true } => Some(value),
        _ => None,
    };
    let apply = match operator {
        Binary::Add => i128::checked_add,
        Binary::Sub => i128::checked_sub,
        Binary::Mul => i128::checked_mul,
        _ => return None,
    };
    let value =
        apply(literal(left)?, literal(right)?).filter(|value| i64::try_from(*value).is_ok())?;
    Some(Expr::new(ExprKind::Int { value, loose: true }, Type::I64))
}
