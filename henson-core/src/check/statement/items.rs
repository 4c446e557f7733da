//! What a `for`, a `fan` or a `pipe` goes over, and the variable that holds each item.

use super::table::{self, TableArrays};
use crate::check::body::BodyBuilder;
use crate::check::expr::ExprChecker;
use crate::diagnostic::Diagnostic;
use crate::ir;
use crate::plan::{
    AxisSet, Expr, FieldOperation, Operation, Over, Place, StatementKind, Storage, Subscript,
    VariableId,
};
use crate::types::Type;

/// The items of a loop.
pub struct LoopItems {
    /// The range of the loop's index.
    pub range: [Expr; 2],
    pub array: Option<LoopArray>,
    /// For a table, its columns. `array` then holds the ids of its rows, and is written as its path.
    columns: Vec<Expr>,
    /// For one column of a table, the index that all of them share.
    index: Option<VariableId>,
}

/// The array that a loop goes over.
pub struct LoopArray {
    pub written: Expr,
    /// The items are read from a copy, since the loop's body may change the array. A loop over a
    /// field's blocks may not, and so reads a variable itself.
    copy: Expr,
}

/// A loop's index and its variable, which are one and the same for most loops over a range.
pub struct LoopVariables {
    pub index: VariableId,
    pub item: VariableId,
}

impl LoopArray {
    fn is_blocks(&self) -> bool {
        self.written.field_operation() == Some(FieldOperation::BlockCount)
    }
}

impl LoopItems {
    fn new(range: [Expr; 2], array: Option<LoopArray>) -> Self {
        Self { range, array, columns: Vec::new(), index: None }
    }

    /// The rows of the table `over`.
    pub fn of_table(
        body: &mut BodyBuilder,
        columns: &[ir::Column],
        over: &ir::Expr,
        is_for_ensemble: bool,
    ) -> Option<Self> {
        let TableArrays { path, columns, row_ids } =
            table::read(body, columns, over, is_for_ensemble)?;
        let range = [Expr::int(0), row_ids.clone().extent(0)];
        Some(Self { columns, ..Self::new(range, Some(LoopArray { written: path, copy: row_ids })) })
    }

    /// As [`Self::check`], for a loop that may also go over the blocks of a field.
    pub fn check_with_blocks(body: &mut BodyBuilder, over: &ir::Expr) -> Option<Self> {
        let Some(field) = ExprChecker::new(body).field_of_blocks(over) else {
            return Self::check(body, over);
        };
        let field = field?;
        let copy =
            if field.variable().is_some() { field.clone() } else { body.spill(field.clone()) };
        let count =
            |field| Expr::apply(Operation::Field(FieldOperation::BlockCount), [field], Type::I64);
        let range = [Expr::int(0), count(copy.clone())];
        Some(Self::new(range, Some(LoopArray { written: count(field), copy })))
    }

    pub fn check(body: &mut BodyBuilder, over: &ir::Expr) -> Option<Self> {
        if let ir::ExprKind::Range(start, end) = &over.value {
            let (Some(start), Some(end)) = (start, end) else {
                return body.errors.error(over.span, "a loop's range needs both ends");
            };
            let [first, last] =
                ExprChecker::new(body).operands([&**start, end])?.try_into().ok()?;
            let first = body.typing(start.span).convert(first, &Type::I64)?;
            let last = body.typing(end.span).convert(last, &Type::I64)?;
            return Some(Self::new([first, last], None));
        }
        let written = ExprChecker::new(body).expr(over)?;
        body.errors.require(written.ty.element().is_some(), over.span, || {
            format!("a loop goes over a range or an array, but this is `{}`", written.ty)
        })?;
        let copy = body.temporary(written.ty.clone());
        body.code.emit_internal(StatementKind::set(copy, written.clone()));
        let copy = body.read(copy);
        let range = [Expr::int(0), copy.clone().extent(0)];
        Some(Self::new(range, Some(LoopArray { written, copy })))
    }
}

/// Calls `bind` for each variable of `pattern`. Returns what that gives for the last, and what the loop
/// goes over.
pub fn bind_pattern(
    body: &mut BodyBuilder,
    pattern: &ir::Pattern,
    items: Option<&LoopItems>,
    bind: impl Fn(&mut BodyBuilder, &ir::Name, Option<&LoopItems>) -> LoopVariables,
) -> (LoopVariables, Option<Over>) {
    let mut bound = match pattern {
        ir::Pattern::Variable(name) => vec![bind(body, name, items)],
        ir::Pattern::Columns(columns) => {
            let (index, row_id) = hidden_index(body, items);
            // An item's key in a journal is made of what it reads, so it has to read this.
            if let Some(row_id) = row_id {
                let read = body.temporary(row_id.ty.clone());
                body.code.emit_internal(StatementKind::set(read, row_id));
            }
            let column = |(position, column): (usize, &ir::Column)| {
                let cells = items.map(|table| {
                    let copy = table.columns[position].clone();
                    let array = Some(LoopArray { written: copy.clone(), copy });
                    LoopItems { index: Some(index), ..LoopItems::new(table.range.clone(), array) }
                });
                bind(body, &column.variable, cells.as_ref())
            };
            columns.iter().enumerate().map(column).collect()
        }
    };
    let over = items.and_then(|items| items.array.as_ref()).map(|array| Over {
        variables: bound.iter().map(|variables| variables.item).collect(),
        source: array.written.clone(),
        row_ids: array.copy.variable().filter(|_| matches!(pattern, ir::Pattern::Columns(_))),
    });
    (bound.pop().expect("a pattern has a variable"), over)
}

/// Declares a loop's variable `name`, and sets it for one item. `items` is `None` if the loop's
/// head has an error.
pub fn bind(body: &mut BodyBuilder, name: &ir::Name, items: Option<&LoopItems>) -> LoopVariables {
    if !body.shared.contains(&name.value) {
        return bind_local(body, name, items);
    }
    let (index, value) = hidden_index(body, items);
    let first = body.code.statements.len();
    body.assign(&name.value, value, name.span);
    for statement in &mut body.code.statements[first..] {
        statement.is_internal = !is_range(items);
    }
    LoopVariables { index, item: body.find(&name.value).unwrap_or(index) }
}

/// As [`bind`], with a local variable even if puppets share the name.
pub fn bind_local(
    body: &mut BodyBuilder,
    name: &ir::Name,
    items: Option<&LoopItems>,
) -> LoopVariables {
    if is_range(items) {
        let index = body.define(&name.value, Type::I64, Storage::Local);
        return LoopVariables { index, item: index };
    }
    let (index, value) = hidden_index(body, items);
    let ty = value.as_ref().map_or(Type::Unknown, |value| value.ty.clone());
    let item = body.define(&name.value, ty, Storage::Local);
    if let Some(value) = value {
        body.code.emit_internal(StatementKind::set(item, value));
    }
    LoopVariables { index, item }
}

/// Ends a pass over a field's blocks. The block is written back if the pass or a puppet may have changed it.
pub fn write_back(body: &mut BodyBuilder, items: Option<&LoopItems>, variables: &LoopVariables) {
    let Some(array) =
        items.and_then(|items| items.array.as_ref()).filter(|array| array.is_blocks())
    else {
        return;
    };
    let LoopVariables { index, item } = *variables;
    let mut writers = Vec::new();
    for statement in &body.code.statements {
        statement.walk(&mut |inner| {
            writers.extend(
                inner
                    .writes()
                    .iter()
                    .filter(|(place, _)| place.variable == item)
                    .map(|_| inner.span),
            );
        });
    }
    // The first of them has copied the block.
    let writer = writers.get(1).copied();
    if writer.is_none() && !body.variable(item).storage.is_slot() {
        return;
    }
    match array.written.operands()[0].place() {
        Some(Place { variable, subscript: Subscript::Whole }) => {
            body.scopes.written.insert(variable);
            let operands = [body.read(index), body.read(item)];
            let value = Expr::apply(
                Operation::Field(FieldOperation::IntoBlock),
                operands,
                array.copy.ty.clone(),
            );
            body.code.emit_internal(StatementKind::set(variable, value));
        }
        Some(_) => {
            let error = Diagnostic::new(
                writer.unwrap_or(body.code.span),
                "a change to the block of a section would be lost",
            );
            body.errors.push(
                error.help("go over the blocks of the whole field, and take the section of each"),
            );
        }
        None => {}
    }
}

fn is_range(items: Option<&LoopItems>) -> bool {
    items.is_some_and(|items| items.array.is_none())
}

/// Declares an index that has no name, and returns it with the item that it selects.
fn hidden_index(body: &mut BodyBuilder, items: Option<&LoopItems>) -> (VariableId, Option<Expr>) {
    let index = items.and_then(|items| items.index).unwrap_or_else(|| body.temporary(Type::I64));
    body.scopes.mark_assigned(index);
    let position = body.read(index);
    let item = items.and_then(|items| match &items.array {
        Some(array @ LoopArray { copy, .. }) if array.is_blocks() => {
            let block = Operation::Field(FieldOperation::Block);
            Some(Expr::apply(block, [copy.clone(), position], copy.ty.clone()))
        }
        Some(LoopArray { copy, .. }) => item_of(copy, position),
        None => Some(position),
    });
    (index, item)
}

/// `array[position]`, which is a row if the array has several dimensions.
fn item_of(array: &Expr, position: Expr) -> Option<Expr> {
    let element = array.ty.element()?.clone();
    let mut operands = vec![array.clone(), position];
    let Some(count) = array.ty.dimensions() else {
        return Some(Expr::apply(Operation::Element, operands, element));
    };
    operands.extend((1..count).flat_map(|axis| [Expr::int(0), array.clone().extent(axis)]));
    let ranges = AxisSet::from_iter((0..count).map(|axis| axis > 0));
    let ty = if count == 1 { element } else { element.shaped(count - 1) };
    Some(Expr::apply(Operation::Pick(ranges), operands, ty))
}
