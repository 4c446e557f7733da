//! Works out the bounds of an index from how its variables get their values.

use super::bounds::Bounds;
use super::polynomial::{Atom, MonotoneOp, Polynomial};
use crate::ir::Binary;
use crate::plan::*;
use std::collections::{HashMap, HashSet};

/// An index that takes more steps than this to follow has no known bounds.
const MAX_STEPS: u32 = 200;

/// How each variable of one group or flow gets its value.
pub struct Definitions(HashMap<VariableId, ValueSource>);

enum ValueSource {
    /// It is assigned once, from this expression.
    Assigned(Expr),
    /// It is the index of a loop over this range.
    LoopIndex([Expr; 2]),
    /// One statement that is no assignment writes it.
    Opaque,
    /// Several statements write it.
    Reassigned,
}

impl Definitions {
    pub fn of(body: &Block) -> Self {
        let mut found = HashMap::new();
        body.walk(&mut |statement| {
            if let StatementKind::Each(each) = &statement.kind {
                found.insert(each.index, ValueSource::LoopIndex(each.range.clone()));
            }
            for variable in statement.replaced() {
                let definition = match &statement.kind {
                    _ if found.contains_key(&variable) => ValueSource::Reassigned,
                    StatementKind::Set { value, .. } => ValueSource::Assigned(value.clone()),
                    _ => ValueSource::Opaque,
                };
                found.insert(variable, definition);
            }
        });
        Self(found)
    }

    pub fn is_assigned_once(&self, variable: VariableId) -> bool {
        matches!(self.0.get(&variable), Some(ValueSource::Assigned(_)))
    }

    /// Whether `variable` is the index of a `for` or a `fan`, and nothing else writes it.
    pub fn is_loop_index(&self, variable: VariableId) -> bool {
        matches!(self.0.get(&variable), Some(ValueSource::LoopIndex(_)))
    }

    pub fn is_reassigned(&self, variable: VariableId) -> bool {
        matches!(self.0.get(&variable), Some(ValueSource::Reassigned))
    }
}

/// Expresses the bounds of an index in the variables that are not `varying`. It replaces each
/// varying one by its definition.
pub struct Prover<'a> {
    pub definitions: &'a Definitions,
    pub varying: HashSet<VariableId>,
}

impl Prover<'_> {
    pub fn section(&self, subscript: &Subscript) -> Bounds {
        let mut steps = MAX_STEPS;
        let (start, end) = match subscript {
            Subscript::Whole | Subscript::Axes(_) => return Bounds::default(),
            Subscript::Element(index) => {
                let index = self.integer(index, &mut steps);
                (index.clone(), index.plus(&Bounds::exactly(Some(Polynomial::constant(1)))))
            }
            Subscript::Section(start, end) => {
                (self.integer(start, &mut steps), self.integer(end, &mut steps))
            }
        };
        Bounds { is_exact: start.is_exact && end.is_exact, low: start.low, high: end.high }
    }

    fn integer(&self, expr: &Expr, steps: &mut u32) -> Bounds {
        if *steps == 0 || !(expr.ty.is_integer() || expr.ty.is_inferred()) {
            return Bounds::default();
        }
        *steps -= 1;
        let (operation, operands) = match &expr.kind {
            ExprKind::Int { value, .. } => {
                return Bounds::exactly(i64::try_from(*value).ok().map(Polynomial::constant));
            }
            ExprKind::Variable(variable) => return self.variable(*variable, steps),
            ExprKind::Apply(operation, operands) => (*operation, operands),
            _ => return Bounds::default(),
        };
        let bounds: Vec<_> =
            operands.iter().take(2).map(|operand| self.integer(operand, steps)).collect();
        let exact = || Some([bounds[0].exact()?.clone(), bounds.get(1)?.exact()?.clone()]);
        let monotone = |op| {
            Bounds::exactly(exact().map(|operands| Polynomial::atom(Atom::Monotone(op, operands))))
        };
        match (operation, &bounds[..]) {
            (Operation::Rust { code, .. }, []) => {
                Bounds::exactly(Some(Polynomial::atom(Atom::Constant(code))))
            }
            (Operation::Convert, [inner]) => inner.clone(),
            (Operation::Negate, [inner]) => inner.scaled(-1),
            (Operation::Len, _) => {
                let array = operands[0].variable().filter(|array| !self.varying.contains(array));
                Bounds::exactly(array.map(|array| Polynomial::atom(Atom::Length(array))))
            }
            (Operation::Binary(Binary::Add), [a, b]) => a.plus(b),
            (Operation::Binary(Binary::Sub), [a, b]) => a.plus(&b.scaled(-1)),
            (Operation::Binary(Binary::Mul), [a, b]) => {
                match [a, b].map(|side| side.exact().and_then(Polynomial::value)) {
                    [Some(factor), _] => b.scaled(factor),
                    [_, Some(factor)] => a.scaled(factor),
                    _ => Bounds::exactly(exact().and_then(|[a, b]| a.times(&b))),
                }
            }
            (Operation::Binary(Binary::Div), _) => monotone(MonotoneOp::Div),
            (Operation::Binary(Binary::Rem), _) => {
                Bounds::exactly(exact().map(|operands| Polynomial::atom(Atom::Remainder(operands))))
            }
            (Operation::Min, [a, b]) => {
                let least = monotone(MonotoneOp::Min);
                Bounds { high: [&least.high[..], &a.high, &b.high].concat(), ..least }
            }
            (Operation::Max, [a, b]) => {
                let greatest = monotone(MonotoneOp::Max);
                Bounds { low: [&greatest.low[..], &a.low, &b.low].concat(), ..greatest }
            }
            _ => Bounds::default(),
        }
    }

    fn variable(&self, variable: VariableId, steps: &mut u32) -> Bounds {
        match (self.varying.contains(&variable), self.definitions.0.get(&variable)) {
            (false, _) => Bounds::exactly(Some(Polynomial::atom(Atom::Variable(variable)))),
            (true, Some(ValueSource::Assigned(value))) => self.integer(value, steps),
            (true, Some(ValueSource::LoopIndex([start, end]))) => {
                let last =
                    self.integer(end, steps).plus(&Bounds::exactly(Some(Polynomial::constant(-1))));
                Bounds { low: self.integer(start, steps).low, high: last.high, is_exact: false }
            }
            _ => Bounds::default(),
        }
    }
}
