//! Index expressions as polynomials.

use crate::ir::Binary;
use crate::plan::{Expr, ExprKind, Operation, Plan};
use crate::plan::{SnippetId, VariableId};
use crate::types::Type;
use std::collections::BTreeMap;

/// An index with more terms is simply not known.
const MAX_TERMS: usize = 12;

/// A sum of products of atoms, each with its factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Atom {
    Variable(VariableId),
    Length(VariableId),
    /// Rust in place that uses no variable.
    Constant(SnippetId),
    /// A quotient, a minimum or a maximum, by its name: monotone in each operand.
    Monotone(&'static str, [Polynomial; 2]),
    Remainder([Polynomial; 2]),
}

impl Polynomial {
    pub fn constant(value: i64) -> Self {
        Self((value != 0).then(|| (Vec::new(), value)).into_iter().collect())
    }

    pub fn atom(atom: Atom) -> Self {
        Self([(vec![atom], 1)].into())
    }

    pub fn value(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    fn from_terms(terms: impl Iterator<Item = Option<(Vec<Atom>, i64)>>) -> Option<Self> {
        let mut sum = BTreeMap::new();
        for term in terms {
            let (mut atoms, factor) = term?;
            atoms.sort();
            let total: &mut i64 = sum.entry(atoms).or_default();
            *total = total.checked_add(factor)?;
        }
        sum.retain(|_, factor| *factor != 0);
        (sum.len() <= MAX_TERMS).then_some(Self(sum))
    }

    pub fn plus(&self, other: &Self) -> Option<Self> {
        Self::from_terms(self.0.clone().into_iter().chain(other.0.clone()).map(Some))
    }

    pub fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        Self::from_terms(
            pairs.map(|(a, b)| Some(([&a.0[..], b.0].concat(), a.1.checked_mul(*b.1)?))),
        )
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.times(&Self::constant(-1))?)
    }

    pub fn is_at_least(&self, other: &Self) -> bool {
        let is_moving = |(atoms, _): &(&Vec<Atom>, &i64)| !atoms.is_empty();
        let constant = |sum: &Self| sum.0.get(&[][..]).copied().unwrap_or(0);
        constant(self) >= constant(other)
            && self.0.iter().filter(is_moving).eq(other.0.iter().filter(is_moving))
    }

    pub fn mentions(&self, index: VariableId) -> bool {
        self.0.keys().flatten().any(|atom| atom.mentions(index))
    }

    /// Its value `step` items further on.
    pub fn shifted(&self, index: VariableId, step: i64) -> Option<Self> {
        let both =
            |[a, b]: &[Polynomial; 2]| Some([a.shifted(index, step)?, b.shifted(index, step)?]);
        let shift = |atom: &Atom| match atom {
            Atom::Variable(variable) if *variable == index => {
                Self::atom(atom.clone()).plus(&Self::constant(step))
            }
            Atom::Monotone(name, operands) => {
                Some(Self::atom(Atom::Monotone(name, both(operands)?)))
            }
            Atom::Remainder(operands) => Some(Self::atom(Atom::Remainder(both(operands)?))),
            atom => Some(Self::atom(atom.clone())),
        };
        self.0.iter().try_fold(Self::default(), |sum, (atoms, factor)| {
            sum.plus(
                &atoms.iter().try_fold(Self::constant(*factor), |product, atom| {
                    product.times(&shift(atom)?)
                })?,
            )
        })
    }

    /// Whether it only ever rises, or only ever falls, with `index`.
    pub fn is_monotone(&self, index: VariableId) -> bool {
        let moving = |atoms: &'_ Vec<Atom>| {
            atoms.iter().filter(|atom| atom.mentions(index)).cloned().collect::<Vec<_>>()
        };
        let mut moving: Vec<_> =
            self.0.keys().map(moving).filter(|atoms| !atoms.is_empty()).collect();
        moving.sort();
        moving.dedup();
        match moving.concat().as_slice() {
            [] | [Atom::Variable(_)] => true,
            [Atom::Monotone(_, [a, b])] if !b.mentions(index) => a.is_monotone(index),
            [Atom::Monotone(name, [a, b])] => {
                *name != "/" && !a.mentions(index) && b.is_monotone(index)
            }
            _ => false,
        }
    }

    pub fn expr(&self, plan: &Plan) -> Expr {
        let joined =
            |operator| move |a, b| Expr::apply(Operation::Binary(operator), [a, b], Type::I64);
        let term = |(atoms, &factor): (&Vec<Atom>, &i64)| {
            let factors = (factor != 1)
                .then(|| Expr::int(factor.into()))
                .into_iter()
                .chain(atoms.iter().map(|atom| atom.expr(plan)));
            factors.reduce(joined(Binary::Mul)).unwrap_or(Expr::int(1))
        };
        self.0.iter().map(term).reduce(joined(Binary::Add)).unwrap_or(Expr::int(0))
    }
}

impl Atom {
    fn expr(&self, plan: &Plan) -> Expr {
        let read = |variable: VariableId| {
            Expr::new(ExprKind::Variable(variable), plan.variables[variable].ty.clone())
        };
        let both = |operands: &[Polynomial; 2]| {
            operands.iter().map(|operand| operand.expr(plan)).collect()
        };
        let (operation, operands) = match self {
            Atom::Variable(variable) if plan.variables[*variable].ty == Type::I64 => {
                return read(*variable);
            }
            Atom::Variable(variable) => (Operation::Convert, vec![read(*variable)]),
            Atom::Length(array) => (Operation::Len, vec![read(*array)]),
            Atom::Constant(code) => (
                Operation::Convert,
                vec![Expr::apply(
                    Operation::Rust { code: *code, is_place: false },
                    [],
                    Type::inferred(),
                )],
            ),
            Atom::Monotone("min", operands) => (Operation::Min, both(operands)),
            Atom::Monotone("max", operands) => (Operation::Max, both(operands)),
            Atom::Monotone(_, operands) => (Operation::Binary(Binary::Div), both(operands)),
            Atom::Remainder(operands) => (Operation::Binary(Binary::Rem), both(operands)),
        };
        Expr::apply(operation, operands, Type::I64)
    }

    fn mentions(&self, index: VariableId) -> bool {
        match self {
            Atom::Variable(variable) => *variable == index,
            Atom::Length(_) | Atom::Constant(_) => false,
            Atom::Monotone(_, operands) | Atom::Remainder(operands) => {
                operands.iter().any(|operand| operand.mentions(index))
            }
        }
    }
}
