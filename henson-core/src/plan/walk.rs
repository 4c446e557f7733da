//! The blocks that a statement contains, the expressions that it evaluates and the places that it
//! writes.

use super::expr::{Expr, ExprKind, Operation, Place, Subscript};
use super::field::FieldOperation;
use super::ids::VariableId;
use super::statement::{Argument, Block, Statement, StatementKind, While};
use crate::ir::{Binary, Usage};
use std::collections::HashSet;

/// The blocks of a statement, by shared or by unique reference.
macro_rules! blocks {
    ($kind:expr, $iter:ident $(, $mutable:tt)?) => {
        match $kind {
            StatementKind::If { then, otherwise, .. } => vec![then, otherwise],
            StatementKind::While(While { test, body, .. }) => vec![test, body],
            StatementKind::Each(each) => vec![&$($mutable)? each.body],
            StatementKind::Pipe(pipe) => pipe.stages.$iter().collect(),
            StatementKind::Parallel { nodes: block, .. } | StatementKind::Sequence(block) => vec![block],
            StatementKind::Choice { alternatives, .. } => alternatives.$iter().collect(),
            _ => vec![],
        }
    };
}

impl Block {
    /// Calls `visit` on every statement in this block, at any depth.
    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Statement)) {
        self.statements.iter().for_each(|statement| statement.walk(visit));
    }

    /// The first answer of `test` for a statement in this block, at any depth.
    pub fn find_map<'a, T>(
        &'a self,
        mut test: impl FnMut(&'a Statement) -> Option<T>,
    ) -> Option<T> {
        let mut found = None;
        self.walk(&mut |statement| found = found.take().or_else(|| test(statement)));
        found
    }

    /// Whether `test` holds for a statement in this block, at any depth.
    pub fn any(&self, test: impl Fn(&Statement) -> bool) -> bool {
        self.find_map(|statement| test(statement).then_some(())).is_some()
    }

    /// Whether a statement in this block may set `flag` to true.
    pub fn may_raise(&self, flag: Option<VariableId>) -> bool {
        self.any(|statement| {
            let lowers = matches!(&statement.kind, StatementKind::Set { value, .. }
                if *value == Expr::bool(false));
            !lowers && statement.writes().iter().any(|(place, _)| Some(place.variable) == flag)
        })
    }
}

impl Statement {
    pub fn blocks(&self) -> Vec<&Block> {
        blocks!(&self.kind, iter)
    }

    pub fn blocks_mut(&mut self) -> Vec<&mut Block> {
        blocks!(&mut self.kind, iter_mut, mut)
    }

    pub fn walk<'a>(&'a self, visit: &mut dyn FnMut(&'a Statement)) {
        visit(self);
        self.blocks().into_iter().for_each(|block| block.walk(visit));
    }

    /// Adds to `found` the variables that are declared inside this statement.
    pub fn add_declared(&self, found: &mut HashSet<VariableId>) {
        self.walk(&mut |inner| {
            found.extend(inner.blocks().into_iter().flat_map(|block| &block.declares));
            match &inner.kind {
                StatementKind::Pipe(pipe) => found.extend(&pipe.frame),
                StatementKind::Each(each) => {
                    found.extend(each.claimed.iter().map(|claimed| claimed.claims))
                }
                _ => {}
            }
        });
    }

    /// The expressions of this statement itself, not of its blocks.
    pub fn exprs(&self) -> Vec<&Expr> {
        use StatementKind::*;
        match &self.kind {
            Set { place, value } => [vec![value], place.subscript.indices()].concat(),
            Call { arguments, .. } => arguments.iter().flat_map(Argument::exprs).collect(),
            Command { launch, .. } => launch.exprs(),
            Resume(resume) => resume.launch.exprs().into_iter().chain(&resume.stopping).collect(),
            RunPure { launch, reads, .. } => {
                launch.exprs().into_iter().chain(reads.iter().map(|read| &read.1)).collect()
            }
            Rust(rust) => rust.uses.iter().map(|(value, _)| value).collect(),
            Print(format) | Fail(format) => format.values.iter().collect(),
            Action { operands, .. } => operands.iter().collect(),
            Claim { item, place, .. } => [vec![item], place.subscript.indices()].concat(),
            If { condition, .. } | While(self::While { condition, .. }) => vec![condition],
            Each(each) => each
                .range
                .iter()
                .chain(each.ensemble.iter().map(|ensemble| &ensemble.rank_counts))
                .collect(),
            Snapshot { .. }
            | Drop(_)
            | Uses { .. }
            | Pipe(_)
            | Parallel { .. }
            | Choice { .. }
            | Sequence(_) => vec![],
        }
    }

    /// Whether `expr`, which is one of [`Self::exprs`], belongs to a `timeout` and so changes no
    /// result.
    pub fn is_timeout(&self, expr: &Expr) -> bool {
        let limit = self.launch().and_then(|launch| launch.timeout.as_ref());
        limit.iter().flat_map(|limit| &limit.values).any(|own| std::ptr::eq(own, expr))
    }

    /// The places that this statement itself writes. Each comes with `true` if it is changed in
    /// place, and `false` if its variable gets a whole new value.
    pub fn writes(&self) -> Vec<(Place, bool)> {
        use StatementKind::*;
        let replaced = |variable: &VariableId| (Place::whole(*variable), false);
        match &self.kind {
            Set { place, value } => {
                let is_block = value.field_operation() == Some(FieldOperation::IntoBlock);
                vec![(place.clone(), is_block || !place.subscript.indices().is_empty())]
            }
            Call { arguments, results, .. } => {
                let written = arguments.iter().filter_map(|argument| match argument {
                    Argument::In(_) => None,
                    Argument::InPlace(place) => Some((place.clone(), true)),
                    Argument::Fresh(variable) => Some(replaced(variable)),
                });
                written.chain(results.iter().flatten().map(replaced)).collect()
            }
            Resume(resume) => resume.ends.iter().map(|(flag, _)| replaced(flag)).collect(),
            RunPure { writes, code, .. } => {
                writes.iter().map(|write| &write.1).chain([code]).map(replaced).collect()
            }
            Rust(rust) => {
                let changed = rust.uses.iter().filter(|(_, usage)| *usage == Usage::Changes);
                let changed = changed.filter_map(|(value, _)| value.variable());
                changed
                    .chain(rust.results.iter().copied())
                    .map(|variable| replaced(&variable))
                    .collect()
            }
            Action { action: super::Action::Table(table), result, .. } => {
                table.columns.iter().chain(result).map(replaced).collect()
            }
            Action { result, .. } | Command { result, .. } => result.iter().map(replaced).collect(),
            Snapshot { snapshot, .. } => vec![replaced(snapshot)],
            Claim { claims: variable, .. } | Drop(variable) => vec![replaced(variable)],
            _ => vec![],
        }
    }

    /// The variables to which this statement itself gives a whole new value.
    pub fn replaced(&self) -> impl Iterator<Item = VariableId> + use<> {
        self.writes().into_iter().filter(|(_, in_place)| !in_place).map(|(place, _)| place.variable)
    }

    /// The variables that this statement itself changes in place.
    pub fn changed(&self) -> impl Iterator<Item = VariableId> + use<> {
        self.writes().into_iter().filter(|(_, in_place)| *in_place).map(|(place, _)| place.variable)
    }

    /// The variables that this statement's own expressions read.
    pub fn variables(&self) -> Vec<VariableId> {
        self.exprs().into_iter().flat_map(Expr::variables).collect()
    }

    /// The variables whose values this statement itself moves.
    pub fn moved(&self) -> impl Iterator<Item = VariableId> {
        let is_move = |expr: &&Expr| matches!(expr.kind, ExprKind::Apply(Operation::Move, _));
        self.exprs().into_iter().filter(is_move).flat_map(Expr::variables)
    }

    /// Calls `visit` on this statement's own expressions and on all within them.
    pub fn walk_exprs<'a>(&'a self, visit: &mut dyn FnMut(&'a Expr)) {
        self.exprs().into_iter().for_each(|expr| expr.walk(visit));
    }

    /// The variable and the operand, if this statement is a reduction such as `total += x`.
    pub fn reduction(&self) -> Option<(VariableId, &Expr)> {
        fn without_conversions(expr: &Expr) -> &Expr {
            match (&expr.kind, expr.ty.scalar()) {
                (ExprKind::Apply(Operation::Convert, operands), Some(_)) => {
                    without_conversions(&operands[0])
                }
                _ => expr,
            }
        }
        let StatementKind::Set { place: Place { variable, subscript: Subscript::Whole }, value } =
            &self.kind
        else {
            return None;
        };
        let ExprKind::Apply(operation, operands) = &without_conversions(value).kind else {
            return None;
        };
        let [left, right] = &operands[..] else { return None };
        let is_own = |side: &Expr| without_conversions(side).variable() == Some(*variable);
        let operand = if is_own(left) { right } else { left };
        let folds = match operation {
            Operation::Concat => is_own(left),
            // The right side of these may not be evaluated, so it must be one that cannot fail.
            Operation::Binary(Binary::And | Binary::Or) => {
                is_own(right) || is_own(left) && right.variable().is_some()
            }
            Operation::Binary(_) | Operation::Min | Operation::Max => is_own(left) || is_own(right),
            _ => false,
        };
        (folds && !operand.variables().contains(variable)).then_some((*variable, operand))
    }
}

impl Argument {
    fn exprs(&self) -> Vec<&Expr> {
        match self {
            Argument::In(value) => vec![value],
            Argument::InPlace(place) => place.subscript.indices(),
            Argument::Fresh(_) => vec![],
        }
    }
}
