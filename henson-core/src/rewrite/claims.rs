//! Run-time checks for a fan whose items may share elements of an array.
//!
//! Each use of such an array claims its elements for the item, and a claim that conflicts with
//! another item's fails. Where it can, the fan follows the inspector-executor pattern: an inspector
//! makes every item's claims without running any step, and the items then run in parallel. If the
//! indices depend on the steps, the claims stay in the body and the items run in order.

use crate::analysis::{ItemDependences, reads};
use crate::plan::*;
use crate::types::Type;
use std::collections::{HashMap, HashSet};

/// Adds the claims for the arrays that the analysis of the fan `each` has left unproven.
pub fn add(
    variables: &mut IndexVec<VariableId, Variable>,
    each: &mut Each,
    items: &ItemDependences,
) {
    if items.unproven.is_empty() {
        return;
    }
    for &array in &items.unproven {
        let claims = Variable { name: String::new(), ty: Type::Unknown, storage: Storage::Claims };
        each.claimed.push(ClaimedArray { array, claims: variables.push(claims) });
    }
    let claims_of = each.claimed.iter().map(|claimed| (claimed.array, claimed.claims)).collect();
    let mut instrumented = each.body.clone();
    instrument(&mut instrumented, each.index, &claims_of);
    // Where the items run in order anyway, a puppet may change an index between two of them.
    if items.obstacle.is_none() {
        each.inspector = inspector(instrumented.clone());
    }
    if each.inspector.is_none() {
        each.body = instrumented;
    }
}

/// The slice of `body` that computes its claims. There is none if that takes more than control
/// flow and assignments to the item's own variables.
fn inspector(mut body: Block) -> Option<Block> {
    let mut own: HashSet<_> = body.declares.iter().copied().collect();
    body.statements.iter().for_each(|statement| statement.add_declared(&mut own));
    replace_fans(&mut body);
    let mut needed = HashSet::new();
    loop {
        let before = needed.len();
        add_needed(&body, &own, &mut needed);
        if needed.len() == before {
            break;
        }
    }
    keep_needed(&mut body, &needed);
    let mut is_possible = true;
    body.walk(&mut |statement| {
        is_possible &= match &statement.kind {
            StatementKind::Set { place, .. } => own.contains(&place.variable),
            StatementKind::While(inner) => inner.control.is_none(),
            StatementKind::Claim { .. }
            | StatementKind::If { .. }
            | StatementKind::Each(_)
            | StatementKind::Sequence(_)
            | StatementKind::Parallel { .. } => true,
            // Every attempt of a `retry` uses the same elements, but which alternative of a
            // `choice` succeeds is not known ahead.
            StatementKind::Choice { alternatives, .. } => alternatives.len() == 1,
            _ => false,
        };
    });
    is_possible.then_some(body)
}

/// Puts a claim for the item `index` before each use of an array in `claims_of`.
fn instrument(block: &mut Block, index: VariableId, claims_of: &HashMap<VariableId, VariableId>) {
    for mut statement in std::mem::take(&mut block.statements) {
        statement.blocks_mut().into_iter().for_each(|inner| instrument(inner, index, claims_of));
        let read = reads(&statement)
            .into_iter()
            .filter(|(_, is_length)| !is_length)
            .map(|(place, _)| (place, false));
        let written = statement.writes().into_iter().map(|(place, _)| (place, true));
        let claim = |(place, writes): (Place, bool)| {
            let claims = *claims_of.get(&place.variable)?;
            Some(Statement::internal(
                statement.span,
                StatementKind::Claim {
                    claims,
                    item: Expr::new(ExprKind::Variable(index), Type::I64),
                    place,
                    writes,
                },
            ))
        };
        let claims: Vec<_> = read.chain(written).filter_map(claim).collect();
        match &mut statement.kind {
            // A condition is evaluated anew for each pass.
            StatementKind::While(inner) => inner.test.statements.extend(claims),
            _ => block.statements.extend(claims),
        }
        block.statements.push(statement);
    }
}

/// Turns each fan in `block` into a `for`, since an inspector runs on one thread.
fn replace_fans(block: &mut Block) {
    for statement in &mut block.statements {
        statement.blocks_mut().into_iter().for_each(replace_fans);
        if let StatementKind::Each(inner) = &mut statement.kind {
            inner.is_fan = false;
            inner.ensemble = None;
        }
    }
}

fn is_needed(statement: &Statement, needed: &HashSet<VariableId>) -> bool {
    matches!(statement.kind, StatementKind::Claim { .. })
        || statement.writes().iter().any(|(place, _)| needed.contains(&place.variable))
}

/// Adds to `needed` what the needed statements of `block` read, and returns whether there are any.
/// It goes backwards, so that one pass follows a whole chain of assignments.
fn add_needed(block: &Block, own: &HashSet<VariableId>, needed: &mut HashSet<VariableId>) -> bool {
    let mut has_any = false;
    for statement in block.statements.iter().rev() {
        let blocks = statement.blocks().into_iter().rev();
        let holds_any = blocks.filter(|inner| add_needed(inner, own, needed)).count() > 0;
        if holds_any || is_needed(statement, needed) {
            let read = reads(statement).into_iter();
            let read =
                read.filter(|(place, is_length)| !is_length || own.contains(&place.variable));
            needed.extend(read.map(|(place, _)| place.variable));
            has_any = true;
        }
    }
    has_any
}

/// Removes each statement that is not needed and contains none that is.
fn keep_needed(block: &mut Block, needed: &HashSet<VariableId>) {
    block.statements.retain_mut(|statement| {
        statement.blocks_mut().into_iter().for_each(|inner| keep_needed(inner, needed));
        is_needed(statement, needed)
            || statement.blocks().iter().any(|inner| !inner.statements.is_empty())
    });
}
