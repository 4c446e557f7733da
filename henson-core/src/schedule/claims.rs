//! A fan whose items may share elements checks that at run time: it first rehearses every item's
//! indices, without its steps. If the indices need the steps, it checks as it goes, in order.

use super::access::reads;
use super::scheduler::Scheduler;
use crate::plan::timing::Obstacle;
use crate::plan::*;
use crate::types::Type;
use std::collections::{HashMap, HashSet};

impl Scheduler<'_> {
    pub(super) fn add_claims(&mut self, each: &mut Each, arrays: &[VariableId]) {
        for &array in arrays {
            let claims = self.plan.variables.push(Variable {
                name: String::new(),
                ty: Type::Unknown,
                storage: Storage::Claims,
            });
            each.spread.claims.push((claims, array));
        }
        let mut claiming = each.body.clone();
        let watched = each.spread.claims.iter().map(|&(claims, array)| (array, claims)).collect();
        instrument(&mut claiming, each.index, &watched);
        // Where the items run in order anyway, a puppet may change an index between two of them.
        match inspector(claiming.clone()).filter(|_| each.spread.obstacle.is_none()) {
            Some(inspector) => each.spread.inspector = Some(inspector),
            None => {
                each.body = claiming;
                each.spread.obstacle.get_or_insert(Obstacle::LateIndices(arrays[0]));
            }
        }
    }
}

/// `body` cut down to its claims and what they need, if that is only assignments to the item's own variables.
fn inspector(mut body: Block) -> Option<Block> {
    let mut own: HashSet<_> = body.declares.iter().copied().collect();
    body.statements.iter().for_each(|statement| statement.add_declared(&mut own));
    put_in_order(&mut body);
    let (mut needed, mut known) = (HashSet::new(), None);
    while known.replace(needed.len()) != Some(needed.len()) {
        add_needed(&body, &own, &mut needed);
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
            // Any one attempt of a `retry` uses the same elements; which alternative succeeds is not known.
            StatementKind::Choice { alternatives, .. } => alternatives.len() == 1,
            _ => false,
        };
    });
    is_possible.then_some(body)
}

/// Puts a claim before each use of an array that is `watched`, by the item with this `index`.
fn instrument(block: &mut Block, index: VariableId, watched: &HashMap<VariableId, VariableId>) {
    for mut statement in std::mem::take(&mut block.statements) {
        statement.blocks_mut().into_iter().for_each(|inner| instrument(inner, index, watched));
        let read = reads(&statement)
            .into_iter()
            .filter(|(_, is_length)| !is_length)
            .map(|(place, _)| (place, false));
        let written = statement.writes().into_iter().map(|(place, _)| (place, true));
        let claim = |(place, writes): (Place, bool)| {
            let claims = *watched.get(&place.variable)?;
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
            StatementKind::While(inner) => inner.test.statements.extend(claims),
            _ => block.statements.extend(claims),
        }
        block.statements.push(statement);
    }
}

/// Makes each loop in `block` a `for` whose items run in order.
fn put_in_order(block: &mut Block) {
    for statement in &mut block.statements {
        statement.blocks_mut().into_iter().for_each(put_in_order);
        if let StatementKind::Each(inner) = &mut statement.kind {
            (inner.is_fan, inner.ensemble) = (false, None);
            inner.spread.obstacle = Some(Obstacle::Global("a claim".into()));
        }
    }
}

fn is_needed(statement: &Statement, needed: &HashSet<VariableId>) -> bool {
    matches!(statement.kind, StatementKind::Claim { .. })
        || statement.writes().iter().any(|(place, _)| needed.contains(&place.variable))
}

/// Adds what the needed statements of `block` read, and says whether it has any.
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

/// Drops the statements that are not needed, and hold none that is.
fn keep_needed(block: &mut Block, needed: &HashSet<VariableId>) {
    block.statements.retain_mut(|statement| {
        statement.blocks_mut().into_iter().for_each(|inner| keep_needed(inner, needed));
        is_needed(statement, needed)
            || statement.blocks().iter().any(|inner| !inner.statements.is_empty())
    });
}
