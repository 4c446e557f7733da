//! Works out the bounds of an index from how its variables get their values.

use super::bounds::Bounds;
use super::polynomial::{Atom, Polynomial};
use crate::ir::Binary;
use crate::plan::*;
use std::collections::{HashMap, HashSet};

pub enum Origin {
    /// One assignment.
    Defined(Expr),
    /// It is the index of a loop over this range.
    Counts([Expr; 2]),
    /// One statement of another kind.
    Once,
    Many,
}

/// An index that takes more steps to follow is simply not known.
const MAX_STEPS: u32 = 200;

/// Works out bounds in terms of the variables that do not change within some statements.
pub struct Prover<'a> {
    pub(super) history: &'a HashMap<VariableId, Origin>,
    pub varying: HashSet<VariableId>,
}

impl Prover<'_> {
    pub fn section(&self, part: &Subscript) -> Bounds {
        let mut steps = MAX_STEPS;
        let (start, end) = match part {
            Subscript::Whole => return Bounds::default(),
            Subscript::Element(index) => {
                let index = self.number(index, &mut steps);
                (index.clone(), index.plus(&Bounds::exactly(Some(Polynomial::constant(1)))))
            }
            Subscript::Section(start, end) => {
                (self.number(start, &mut steps), self.number(end, &mut steps))
            }
        };
        Bounds { is_exact: start.is_exact && end.is_exact, low: start.low, high: end.high }
    }

    fn number(&self, expr: &Expr, steps: &mut u32) -> Bounds {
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
            operands.iter().take(2).map(|operand| self.number(operand, steps)).collect();
        let exact = || Some([bounds[0].exact()?.clone(), bounds.get(1)?.exact()?.clone()]);
        let monotone = |name| {
            Bounds::exactly(
                exact().map(|operands| Polynomial::atom(Atom::Monotone(name, operands))),
            )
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
            (Operation::Binary(Binary::Div), _) => monotone("/"),
            (Operation::Binary(Binary::Rem), _) => {
                Bounds::exactly(exact().map(|operands| Polynomial::atom(Atom::Remainder(operands))))
            }
            (Operation::Min, [a, b]) => {
                let least = monotone("min");
                Bounds { high: [&least.high[..], &a.high, &b.high].concat(), ..least }
            }
            (Operation::Max, [a, b]) => {
                let greatest = monotone("max");
                Bounds { low: [&greatest.low[..], &a.low, &b.low].concat(), ..greatest }
            }
            _ => Bounds::default(),
        }
    }

    fn variable(&self, variable: VariableId, steps: &mut u32) -> Bounds {
        match (self.varying.contains(&variable), self.history.get(&variable)) {
            (false, _) => Bounds::exactly(Some(Polynomial::atom(Atom::Variable(variable)))),
            (true, Some(Origin::Defined(value))) => self.number(value, steps),
            (true, Some(Origin::Counts([start, end]))) => {
                let last =
                    self.number(end, steps).plus(&Bounds::exactly(Some(Polynomial::constant(-1))));
                Bounds { low: self.number(start, steps).low, high: last.high, is_exact: false }
            }
            _ => Bounds::default(),
        }
    }
}
