//! The extents that a signature, or a puppet's `reads` and `writes`, declare.

use super::checker::ExprChecker;
use crate::builtins::Builtin;
use crate::check::body::BodyBuilder;
use crate::ir;
use crate::plan::{Expr, Operation, StatementKind};
use crate::types::Type;

impl ExprChecker<'_, '_> {
    /// Lets `emit` resume the coroutine `name`, between the checks of what it reads and writes.
    pub fn resume(
        &mut self,
        name: &str,
        emit: impl FnOnce(&mut BodyBuilder) -> Option<()>,
    ) -> Option<()> {
        let declarations = self.body.declarations;
        let puppet = declarations.coroutine(name).map(|puppet| declarations.puppet(puppet));
        puppet.inspect(|puppet| self.expect_extents(&puppet.reads));
        emit(self.body)?;
        puppet.map(|puppet| self.expect_extents(&puppet.writes))
    }

    /// Emits a check of each array in `declared` that has an extent and may have a value here.
    pub(super) fn expect_extents(&mut self, declared: &Option<Vec<ir::Typed>>) {
        for ir::Typed { name, extents, .. } in declared.iter().flatten() {
            if extents.iter().any(Option::is_some) && self.body.find_set(&name.value).is_some() {
                self.expect_shape(name, extents);
            }
        }
    }

    fn expect_shape(&mut self, name: &ir::Name, extents: &[Option<ir::Expr>]) -> Option<()> {
        let array = self.body.lookup(&name.value, name.span)?;
        // A pure puppet's own conversion of its input reports any other type.
        (array.ty.dimensions() == Some(extents.len())).then_some(())?;
        let mut operands = vec![array];
        for extent in extents.iter().flatten() {
            operands.push(self.without_calls(extent, &Type::I64)?);
        }
        let declared = extents.iter().map(Option::is_some).collect();
        let check = Expr::apply(Operation::ExpectShape(declared), operands, Type::BOOL);
        let unused = self.body.temporary(Type::BOOL);
        self.body.code.emit_internal(StatementKind::set(unused, check));
        Some(())
    }

    /// An extent or a computed value, which must be an expression that needs no statement.
    pub fn without_calls(&mut self, written: &ir::Expr, ty: &Type) -> Option<Expr> {
        let body = &mut *self.body;
        let mut calls = false;
        written.walk(&mut |expr| {
            calls |= expr.callee().is_some_and(|(name, arguments)| {
                let is_callable = body.declarations.callable(&name.value).is_some()
                    || Builtin::named(&name.value).is_some_and(Builtin::is_action);
                is_callable && (arguments.is_some() || body.find(&name.value).is_none())
            });
        });
        if !calls {
            let (statements, value) =
                body.collect(|body| ExprChecker::new(body).expr_as(written, ty));
            if statements.is_empty() {
                return value;
            }
        }
        body.errors.error(written.span, "a parameter's length or value cannot call a step or copy")
    }
}
