//! Checks calls of the built-ins on fields.

use super::builtin::collective;
use super::checker::ExprChecker;
use crate::builtins::Builtin;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir;
use crate::plan::{Action, Expr, FieldAction, FieldOperation, Operation};
use crate::types::{Scalar, Type};

impl ExprChecker<'_, '_> {
    /// A call at `span`, whose name is at `name`.
    pub(super) fn field_builtin(
        &mut self,
        builtin: Builtin,
        name: Span,
        arguments: &[ir::Expr],
        span: Span,
    ) -> Option<Expr> {
        let extents = Type::I64.array();
        let (action, operands, ty) = match (builtin, arguments) {
            (Builtin::Start, [field]) => {
                let field = self.shaped_field(builtin, field)?;
                return Some(Expr::apply(
                    Operation::Field(FieldOperation::Start),
                    [field],
                    extents,
                ));
            }
            (Builtin::Whole, [field]) => {
                (FieldAction::Whole, vec![self.shaped_field(builtin, field)?], extents)
            }
            (Builtin::Halo, [field, _]) => {
                let operands = self.field_and(arguments, &[Type::I64])?;
                self.expect_dimensions(builtin, &operands[0], field.span)?;
                let ty = operands[0].ty.clone();
                (FieldAction::Halo, operands, ty)
            }
            (Builtin::Histogram, [_, _, _, _]) => {
                let operands = self.field_and(arguments, &[Type::I64, Type::F64, Type::F64])?;
                if !operands[0].ty.element().is_some_and(Type::is_number) {
                    return self.wrong_arguments(builtin, span);
                }
                (FieldAction::Histogram, operands, Type::I64.array())
            }
            (Builtin::Reduce, [how, field])
                if let Some(how) =
                    FieldAction::REDUCTIONS.into_iter().find(|known| how.name() == Some(known)) =>
            {
                let field = self.expr(field)?;
                let Some(ty) = field.ty.element().and_then(|element| reduced_type(how, element))
                else {
                    return self.wrong_arguments(builtin, span);
                };
                (FieldAction::Reduce(how), vec![field], ty)
            }
            _ => return self.wrong_arguments(builtin, span),
        };
        collective(self.body, Action::Field(action), ty, operands, name)
    }

    /// The field of `blocks(…)`, if `over` is such a call.
    pub fn field_of_blocks(&mut self, over: &ir::Expr) -> Option<Option<Expr>> {
        let ir::ExprKind::Call(name, arguments) = &over.value else { return None };
        let builtin = Builtin::Blocks;
        let is_builtin =
            name.value == builtin.name() && self.body.declarations.callable(&name.value).is_none();
        is_builtin.then(|| match &arguments[..] {
            [field] => self.shaped_field(builtin, field),
            _ => self.wrong_arguments(builtin, over.span),
        })
    }

    /// Checks a field, and then arguments of these `types`.
    fn field_and(&mut self, arguments: &[ir::Expr], types: &[Type]) -> Option<Vec<Expr>> {
        let mut operands = self.operands(arguments)?;
        for ((value, written), ty) in operands.iter_mut().zip(arguments).skip(1).zip(types) {
            *value = self.body.typing(written.span).convert(value.clone(), ty)?;
        }
        Some(operands)
    }

    fn shaped_field(&mut self, builtin: Builtin, written: &ir::Expr) -> Option<Expr> {
        let field = self.expr(written)?;
        self.expect_dimensions(builtin, &field, written.span).map(|()| field)
    }

    fn expect_dimensions(&self, builtin: Builtin, field: &Expr, span: Span) -> Option<()> {
        if field.ty.dimensions().is_some() {
            return Some(());
        }
        let message = format!(
            "`{}` takes a field, whose type has dimensions, but this is `{}`",
            builtin.name(),
            field.ty
        );
        let help = "declare a `_` for each dimension, as in `[f64; _]` or `[f64; _, _]`";
        self.body.errors.report(Diagnostic::new(span, message).help(help))
    }
}

/// The type of the reduction `how` of an array of `element`. A complex result is a list of its two parts.
fn reduced_type(how: &str, element: &Type) -> Option<Type> {
    Some(match (how, element.scalar()?) {
        ("sum" | "mean", Scalar::C32) => Type::Scalar(Scalar::F32).array(),
        ("sum" | "mean", Scalar::C64) => Type::F64.array(),
        _ if !element.is_number() => return None,
        ("sum", Scalar::U64 | Scalar::Usize) => element.clone(),
        ("sum", _) if element.is_integer() => Type::I64,
        ("mean", _) if element.is_integer() => Type::F64,
        _ => element.clone(),
    })
}
