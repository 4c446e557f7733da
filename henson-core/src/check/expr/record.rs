//! Checks `record`.

use super::checker::ExprChecker;
use crate::check::body::BodyBuilder;
use crate::check::rules::names_are_distinct;
use crate::check::typing::settled;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, Binary, Name};
use crate::plan::{Action, Block, Expr, ExprKind, Operation, StatementKind};
use crate::types::Type;

impl ExprChecker<'_, '_> {
    pub(super) fn record(&mut self, path: &ir::Expr, cells: &[ir::Expr]) -> Option<StatementKind> {
        let errors = self.body.errors;
        let column = |cell| match named(cell) {
            None => {
                let error = Diagnostic::new(cell.span, "this column has no name");
                errors.report(error.help("write one before it, as in `total = a + b`"))
            }
            found => found,
        };
        let columns: Vec<_> = cells.iter().map(column).collect();
        let (names, values): (Vec<_>, Vec<_>) = columns.into_iter().collect::<Option<_>>()?;
        names_are_distinct(names.iter(), errors);
        let mut operands = self.with_placeholders([path].into_iter().chain(values), 1)?;
        operands[0] = self.body.typing(path.span).convert(operands[0].clone(), &Type::Str)?;
        for (value, cell) in operands[1..].iter_mut().zip(cells) {
            *value = settled(value.clone());
            if !is_cell(&value.ty) && !value.ty.is_inferred() {
                let error =
                    Diagnostic::new(cell.span, format!("a cell cannot hold `{}`", value.ty));
                errors.push(
                    error.help("record a row for each element in a loop, or text from `format`"),
                );
            }
        }
        if operands.iter().any(uses_rank) {
            return errors.report(only_first_rank(self.body.code.span));
        }
        let names: Vec<_> = names.into_iter().map(|name| name.value).collect();
        Some(StatementKind::Action {
            action: Action::Record(names.join(",")),
            operands,
            result: None,
        })
    }
}

/// Whether a cell of a table can hold this type.
pub fn is_cell(ty: &Type) -> bool {
    ty.is_number() || *ty == Type::Str || *ty == Type::BOOL
}

/// The name of an argument's column, and its value.
fn named(cell: &ir::Expr) -> Option<(Name, &ir::Expr)> {
    match &cell.value {
        ir::ExprKind::Named(name, value) => Some((name.clone(), value)),
        _ => Some((Name::new(cell.name()?, cell.span), cell)),
    }
}

/// Refuses a `record` in the branches of an `if` that other ranks than the first may take.
pub fn expect_first_rank(body: &BodyBuilder, condition: &Expr, then: &Block, otherwise: &Block) {
    let branches = [(then, requires_first_rank(condition)), (otherwise, false)];
    for (block, _) in branches.iter().filter(|(_, is_first)| !is_first && uses_rank(condition)) {
        block.walk(&mut |statement| {
            if matches!(statement.kind, StatementKind::Action { action: Action::Record(_), .. }) {
                body.errors.push(only_first_rank(statement.span));
            }
        });
    }
}

fn requires_first_rank(condition: &Expr) -> bool {
    match &condition.kind {
        ExprKind::Apply(Operation::Binary(Binary::And), both) => {
            both.iter().any(requires_first_rank)
        }
        ExprKind::Apply(Operation::Binary(Binary::Eq), sides) => {
            sides.iter().any(|side| matches!(side.kind, ExprKind::Apply(Operation::Rank, _)))
                && sides.iter().any(|side| matches!(side.kind, ExprKind::Int { value: 0, .. }))
        }
        _ => false,
    }
}

fn uses_rank(value: &Expr) -> bool {
    let mut found = false;
    value.walk(&mut |part| found |= matches!(part.kind, ExprKind::Apply(Operation::Rank, _)));
    found
}

fn only_first_rank(span: Span) -> Diagnostic {
    Diagnostic::new(
        span,
        "only rank 0 of a group or an item records, so `record` cannot depend on `rank`",
    )
    .help("bring the other ranks' values to it with `gather` or `allreduce`")
}
