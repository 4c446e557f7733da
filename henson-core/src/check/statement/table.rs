//! `(a: T, b: U) in table(path)`. The table is read before the loop, into an array for each column.

use crate::builtins::Builtin;
use crate::check::body::BodyBuilder;
use crate::check::expr::{ExprChecker, is_cell};
use crate::check::rules::names_are_distinct;
use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::plan::{Action, Expr, StatementKind, Table};
use crate::types::{Scalar, Type};

/// A table that has been read.
pub struct TableArrays {
    pub path: Expr,
    pub columns: Vec<Expr>,
    /// By these, messages name rows, and a journal tells apart those with the same values.
    pub row_ids: Expr,
}

/// Emits the statement that reads the table `over`.
pub fn read(
    body: &mut BodyBuilder,
    columns: &[ir::Column],
    over: &ir::Expr,
    is_for_ensemble: bool,
) -> Option<TableArrays> {
    names_are_distinct(columns.iter().map(|column| &column.variable), body.errors);
    for ir::Column { variable, ty, .. } in columns {
        body.errors.require(is_cell(ty), variable.span, || format!("a cell cannot hold `{ty}`"))?;
    }
    let path = match over.callee() {
        Some((name, Some([path]))) if name.value == Builtin::Table.name() => path,
        _ => {
            let error = Diagnostic::new(over.span, "only a table has columns");
            return body.errors.report(error.help("write `table(\"cases.csv\")`"));
        }
    };
    let checked = ExprChecker::new(body).with_placeholders([path], 1)?.remove(0);
    let path = body.typing(path.span).convert(checked, &Type::Str)?;
    let arrays: Vec<_> =
        columns.iter().map(|column| body.temporary(column.ty.clone().array())).collect();
    let row_ids = body.temporary(Type::Scalar(Scalar::U64).array());
    let header = columns.iter().map(|column| &*column.name).collect::<Vec<_>>().join(",");
    let action = Action::Table(Table { header, columns: arrays.clone(), is_for_ensemble });
    body.code.emit(StatementKind::Action {
        action,
        operands: vec![path.clone()],
        result: Some(row_ids),
    });
    let columns = arrays.into_iter().map(|array| body.read(array)).collect();
    Some(TableArrays { path, columns, row_ids: body.read(row_ids) })
}
