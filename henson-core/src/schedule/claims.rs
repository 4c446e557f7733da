//! A fan whose items may share elements checks that at run time: it first rehearses every item's
//! indices, without its steps. If the indices need the steps, it checks as it goes, in order.

use super::access::reads;
use super::scheduler::Scheduler;
use crate::plan::timing::Obstacle;
use crate::plan::*;
use crate::types::Type;
use std::collections::HashSet;

impl Scheduler<'_> {
    pub(super) fn add_claims(&mut self, each: &mut Each, arrays: &[VariableId]) {
        for &array in arrays {
            self.plan.variables.push(Variable {
                name: String::new(),
                ty: Type::Unknown,
                home: Home::Claims,
            });
            each.spread.claims.push((self.plan.variables.len() - 1, array));
        }
        let mut claiming = each.body.clone();
        instrument(&mut claiming, each);
        // Where the items run in order anyway, a puppet may change an index between two of them.
        match Self::rehearsal(claiming.clone()).filter(|_| each.spread.obstacle.is_none()) {
            Some(rehearsal) => each.spread.rehearsal = Some(rehearsal),
            None => {
                each.body = claiming;
                each.spread.obstacle.get_or_insert(Obstacle::LateIndices(arrays[0]));
            }
        }
    }

    /// `body` cut down to its claims and what they need, if that is only assignments to the item's own variables.
    fn rehearsal(body: Block) -> Option<Block> {
        let mut own: HashSet<_> = body.declares.iter().copied().collect();
        body.statements.iter().for_each(|statement| statement.add_declared(&mut own));
        let mut needed = HashSet::new();
        loop {
            let (mut kept, before) = (body.clone(), needed.len());
            keep_needed(&mut kept, &needed);
            let mut is_possible = true;
            kept.walk(&mut |statement| {
                needed.extend(
                    reads(statement)
                        .into_iter()
                        .filter(|(place, is_length)| !is_length || own.contains(&place.variable))
                        .map(|(place, _)| place.variable),
                );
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
            if !is_possible {
                return None;
            } else if needed.len() == before {
                return Some(kept);
            }
        }
    }
}

/// Puts a claim before each use of an array that `fan` watches.
fn instrument(block: &mut Block, fan: &Each) {
    for mut statement in std::mem::take(&mut block.statements) {
        statement.blocks_mut().into_iter().for_each(|inner| instrument(inner, fan));
        let read = reads(&statement)
            .into_iter()
            .filter(|(_, is_length)| !is_length)
            .map(|(place, _)| (place, false));
        let written = statement.writes().into_iter().map(|(place, _)| (place, true));
        let claim = |(place, writes): (Place, bool)| {
            let (claims, _) =
                *fan.spread.claims.iter().find(|(_, array)| *array == place.variable)?;
            Some(Statement::internal(
                statement.span,
                StatementKind::Claim {
                    claims,
                    item: Expr::new(ExprKind::Variable(fan.index), Type::I64),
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

/// Drops the statements that neither claim, nor write what is `needed`, nor hold one that does.
fn keep_needed(block: &mut Block, needed: &HashSet<VariableId>) {
    block.statements.retain_mut(|statement| {
        statement.blocks_mut().into_iter().for_each(|inner| keep_needed(inner, needed));
        if let StatementKind::Each(inner) = &mut statement.kind {
            (inner.is_fan, inner.ensemble) = (false, None);
            inner.spread.obstacle = Some(Obstacle::Global("a claim".into()));
        }
        matches!(statement.kind, StatementKind::Claim { .. })
            || statement.writes().iter().any(|(place, _)| needed.contains(&place.variable))
            || statement.blocks().iter().any(|inner| !inner.statements.is_empty())
    });
}
