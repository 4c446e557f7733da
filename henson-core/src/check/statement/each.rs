//! `for`, `fan`, and the fans with `ranks`, which are called ensembles.

use super::items::{self, LoopItems, LoopVariables};
use crate::check::body::{BodyBuilder, CheckBlock, Frame};
use crate::check::expr::ExprChecker;
use crate::diagnostic::{Diagnostic, Span};
use crate::ir::{self, Binary};
use crate::plan::{
    Block, Each, Ensemble, Expr, Operation, Place, StatementKind, Storage, Subscript, Variable,
};
use crate::types::Type;
use std::collections::HashSet;

/// The first line of a `for` or a `fan`, with its keys.
pub struct EachHead<'a> {
    pub items: &'a ir::Items,
    pub is_fan: bool,
    pub ranks: Option<&'a ir::Expr>,
    pub options: &'a ir::LoopOptions,
}

pub fn check(
    body: &mut BodyBuilder,
    head: EachHead,
    statements: &[ir::Statement],
    check_block: CheckBlock,
) {
    let EachHead { items: ir::Items { pattern, over }, is_fan, ranks, options } = head;
    if let (Some(isolate), None) = (&options.isolate, ranks) {
        let error = Diagnostic::new(isolate.span, "only an ensemble has `isolate`");
        body.errors.push(error.help("give the fan `ranks`, such as 1"));
    }
    let items = match (pattern, ranks) {
        (ir::Pattern::Columns(columns), _) => {
            LoopItems::of_table(body, columns, over, ranks.is_some())
        }
        (_, Some(_)) => LoopItems::check(body, over),
        (_, None) => LoopItems::check_with_blocks(body, over),
    };
    let reduction =
        |name: &ir::Name| Some((body.lookup(&name.value, name.span)?.variable()?, name.span));
    let commutative = options.commutative.iter().filter_map(reduction).collect();
    let ensemble = ranks.map(|ranks| {
        let checked = items.as_ref().and_then(|items| rank_counts(body, ranks, pattern, items));
        // After an error in `ranks` it is still an ensemble, so that its body gives no more errors.
        let (rank_counts, shown) = checked.unwrap_or((Expr::int(1), "?".into()));
        Ensemble {
            rank_counts,
            shown,
            isolate: options.isolate.as_ref().map(|isolate| isolate.value),
        }
    });

    let fan = is_fan.then(|| pattern.variables().iter().map(|name| name.value.clone()).collect());
    let frame = Frame { fan, is_ensemble: ranks.is_some(), ..Frame::default() };
    let (mut pass, frame, (variables, over)) = body.loop_pass(frame, |body| {
        let (variables, over) =
            items::bind_pattern(body, pattern, items.as_ref(), |body, name, items| match ranks {
                Some(_) => bind_in_ensemble(body, name, items, statements),
                None => items::bind(body, name, items),
            });
        check_block(body, statements);
        items::write_back(body, items.as_ref(), &variables);
        (variables, over)
    });
    pass.statements = body.code.with_revisits(frame.revisits, pass.statements);
    if ranks.is_some() {
        no_shared_change_is_lost(body, &pass);
    }
    if let Some(guard) = body.frames.outer_guard() {
        pass.statements = vec![body.code.internal(StatementKind::when(guard, pass.statements))];
    }
    let range = items.map_or([Expr::int(0), Expr::int(0)], |items| items.range);
    let each =
        Each { is_fan, over, commutative, ensemble, ..Each::new(variables.index, range, pass) };
    body.code.emit(StatementKind::Each(Box::new(each)));
}

/// The number of ranks for every item, with its text for `explain`. If `ranks` uses one of the
/// loop's variables, this emits a loop that fills an array with them before the first item starts.
fn rank_counts(
    body: &mut BodyBuilder,
    ranks: &ir::Expr,
    pattern: &ir::Pattern,
    items: &LoopItems,
) -> Option<(Expr, String)> {
    let mut varies = false;
    for name in pattern.variables() {
        ranks.walk(&mut |expr| varies |= expr.name() == Some(&name.value));
    }
    if !varies {
        let width = ExprChecker::new(body).expr_as(ranks, &Type::I64)?;
        let shown = body.builder.plan.show(&width);
        return Some((width, shown));
    }
    let [start, end] = &items.range;
    let offset = |index: Expr| {
        Expr::apply(Operation::Binary(Binary::Sub), [index, start.clone()], Type::I64)
    };
    let count = Expr::apply(Operation::Max, [offset(end.clone()), Expr::int(0)], Type::I64);
    let rank_counts = body.temporary(Type::I64.array());
    let zeros = Expr::apply(Operation::Zeros, [count], Type::I64.array());
    body.code.emit_internal(StatementKind::set(rank_counts, zeros));
    let (pass, _, checked) = body.loop_pass(Frame::default(), |body| {
        let index = items::bind_pattern(body, pattern, Some(items), items::bind_local).0.index;
        let value = ExprChecker::new(body).expr_as(ranks, &Type::I64)?;
        let shown = body.builder.plan.show(&value);
        let place = Place {
            variable: rank_counts,
            subscript: Subscript::Element(offset(body.read(index))),
        };
        body.code.emit(StatementKind::Set { place, value });
        Some((index, shown))
    });
    let (index, shown) = checked?;
    body.code.emit_internal(StatementKind::Each(Box::new(Each::new(
        index,
        items.range.clone(),
        pass,
    ))));
    Some((body.read(rank_counts), shown))
}

/// As [`items::bind`]. Puppets that only load the loop's variable get a copy, so that the
/// scheduler can still treat the variable as an index.
fn bind_in_ensemble(
    body: &mut BodyBuilder,
    name: &ir::Name,
    items: Option<&LoopItems>,
    statements: &[ir::Statement],
) -> LoopVariables {
    let mut is_written = body.shared.is_saved(&name.value);
    for statement in statements {
        statement.walk(&mut |inner| {
            if let ir::StatementKind::Assign { targets, .. } = &inner.value {
                is_written |= targets.iter().any(|target| target.name() == Some(&name.value));
            }
        });
    }
    let Some(ty) = body.shared.type_of(&name.value).filter(|_| !is_written) else {
        return items::bind(body, name, items);
    };
    let variables = items::bind_local(body, name, items);
    let shared = body.shared_variable(&name.value, ty.clone());
    if let Some(value) = body.typing(name.span).convert(body.read(variables.item), &ty) {
        body.code.emit_internal(StatementKind::set(shared, value));
    }
    variables
}

/// Each item of an ensemble has its own shared names, so a change to one that was set before it
/// would be lost.
fn no_shared_change_is_lost(body: &BodyBuilder, pass: &Block) {
    let mut set_by_item = HashSet::new();
    pass.walk(&mut |statement| {
        if let StatementKind::Resume(resume) = &statement.kind {
            set_by_item.extend(&body.builder.plan.puppets[resume.puppet].writes);
        }
        for (place, in_place) in statement.writes() {
            let Variable { name, storage, .. } = body.variable(place.variable);
            let is_outer = body.scopes.is_assigned(place.variable)
                || in_place
                || statement.reduction().is_some();
            if matches!(storage, Storage::Shared(_)) && set_by_item.insert(name) && is_outer {
                body.errors.push(
                    lost_change(name, statement.span).related(body.code.span, "in this ensemble"),
                );
            }
        }
    });
}

fn lost_change(name: &str, span: Span) -> Diagnostic {
    let message =
        format!("each item of an ensemble has its own `{name}`, so this change would be lost");
    let help = "puppets share that name; give a result a name that none of them declares, and set an item's input only inside the fan";
    Diagnostic::new(span, message).help(help)
}
