//! Checks elements and sections of arrays, and what is asked about their shapes.

use super::checker::ExprChecker;
use crate::diagnostic::{Diagnostic, Span, counted};
use crate::ir::{self, ExprKind as Written};
use crate::plan::{AxisSet, Expr, ExprKind, Operation};
use crate::types::{Scalar, Type};

impl ExprChecker<'_, '_> {
    /// An element or a section of an array. A list holds one subscript for each dimension.
    pub(super) fn index(&mut self, array: &ir::Expr, index: &ir::Expr) -> Option<Expr> {
        let value = self.expr(array);
        let subscripts = match &index.value {
            Written::List(subscripts) => &subscripts[..],
            _ => std::slice::from_ref(index),
        };
        let mut axes: Vec<_> = subscripts.iter().map(bounds).collect();
        let mut given = self.operands(axes.iter().flatten().copied().flatten())?.into_iter();
        let value = value?;
        let Some(element) = value.ty.element().cloned() else {
            let message = format!("only an array has elements, but this is `{}`", value.ty);
            return self.body.errors.error(array.span, message);
        };
        let dimensions = value.ty.dimensions().unwrap_or(1);
        if !(1..=dimensions).contains(&axes.len()) {
            return self.wrong_subscripts(&value.ty, axes.len(), index.span);
        }
        // As in NumPy, the dimensions that are left out are taken whole.
        axes.resize(dimensions, vec![None, None]);
        let mut operands = vec![value.clone()];
        for (axis, bounds) in axes.iter().enumerate() {
            for (side, bound) in bounds.iter().enumerate() {
                operands.push(match bound {
                    Some(at) => self.body.typing(at.span).convert(given.next()?, &Type::I64)?,
                    None if side == 0 => Expr::int(0),
                    None => value.clone().extent(axis),
                });
            }
        }
        let ranges = AxisSet::from_iter(axes.iter().map(|bounds| bounds.len() == 2));
        Some(match (value.ty.dimensions(), ranges.count()) {
            (None, 0) => flat_element(operands, element),
            (None, _) => Expr::apply(Operation::Section, operands, value.ty),
            (_, 0) => Expr::apply(Operation::Pick(ranges), operands, element),
            (_, kept) => Expr::apply(Operation::Pick(ranges), operands, element.shaped(kept)),
        })
    }

    fn wrong_subscripts<T>(&self, ty: &Type, given: usize, span: Span) -> Option<T> {
        let has = ty
            .dimensions()
            .map_or("is flat".into(), |count| format!("has {}", counted(count, "dimension")));
        let message = format!("`{ty}` {has}, but is given {}", counted(given, "subscript"));
        let help = ty.element().filter(|element| element.scalar().is_some());
        let help = help.filter(|_| ty.dimensions().is_none() && given > 1).map(|element| {
            format!("declare it with a shape, as in `{}`", element.clone().shaped(given))
        });
        self.body.errors.report(Diagnostic { help, ..Diagnostic::new(span, message) })
    }

    /// `zeros(f64, n)`, which is flat, or `zeros(f64, ny, nx)`.
    pub(super) fn zeros(&mut self, element: Scalar, extents: &[ir::Expr]) -> Option<Expr> {
        if let Some(extra) = extents.get(Type::MAX_DIMENSIONS) {
            let message = format!("an array has at most {} dimensions", Type::MAX_DIMENSIONS);
            return self.body.errors.error(extra.span, message);
        }
        let values = self.operands(extents)?.into_iter().zip(extents);
        let values = values.map(|(value, at)| self.body.typing(at.span).convert(value, &Type::I64));
        let values: Vec<_> = values.collect::<Option<_>>()?;
        let ty = match values.len() {
            1 => Type::Scalar(element).array(),
            several => Type::Scalar(element).shaped(several),
        };
        Some(Expr::apply(Operation::Zeros, values, ty))
    }
}

/// The index that `subscript` is, or the two ends of its range, which may be left out.
fn bounds(subscript: &ir::Expr) -> Vec<Option<&ir::Expr>> {
    match &subscript.value {
        Written::Range(start, end) => vec![start.as_deref(), end.as_deref()],
        _ => vec![Some(subscript)],
    }
}

/// An element of a flat array. `shape(u)[0]` becomes one extent, which the prover can follow.
fn flat_element(operands: Vec<Expr>, element: Type) -> Expr {
    if let ExprKind::Apply(Operation::Shape, arrays) = &operands[0].kind
        && let ExprKind::Int { value, .. } = operands[1].kind
        && let Ok(axis) = usize::try_from(value)
        && arrays[0].ty.dimensions().is_some_and(|count| axis < count)
    {
        return arrays[0].clone().extent(axis);
    }
    Expr::apply(Operation::Element, operands, element)
}
