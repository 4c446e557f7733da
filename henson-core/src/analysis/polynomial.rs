//! Index expressions in a normal form, so that two which are written differently can be compared.

use crate::ir::Binary;
use crate::plan::{Expr, Operation, Plan, SnippetId, VariableId};

use crate::types::Type;
use std::collections::BTreeMap;

/// An operation whose result would have more terms than this gives `None`, as an overflow does.
const MAX_TERMS: usize = 12;

/// A sum of products of atoms, each with its factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

/// A factor that cannot be expanded further.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Atom {
    Variable(VariableId),
    Length(VariableId),
    /// The extent of a shaped array in one dimension.
    Extent(VariableId, usize),
    /// A snippet of inline Rust that uses no variable.
    Constant(SnippetId),
    Monotone(MonotoneOp, [Polynomial; 2]),
    Remainder([Polynomial; 2]),
}

/// An operation that is monotone in its first operand and, except for division, in its second.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MonotoneOp {
    Div,
    Max,
    Min,
}

impl Polynomial {
    pub fn constant(value: i64) -> Self {
        Self((value != 0).then(|| (Vec::new(), value)).into_iter().collect())
    }

    pub fn atom(atom: Atom) -> Self {
        Self([(vec![atom], 1)].into())
    }

    /// The value, if it is a constant.
    pub fn value(&self) -> Option<i64> {
        self.0.keys().all(Vec::is_empty).then(|| self.0.values().sum())
    }

    /// The atom, if it is no more than one.
    pub fn as_atom(&self) -> Option<&Atom> {
        let (atoms, factor) = self.0.first_key_value()?;
        atoms.first().filter(|_| self.0.len() == 1 && atoms.len() == 1 && *factor == 1)
    }

    /// Its atoms, and those within them.
    pub fn atoms(&self) -> Vec<&Atom> {
        let own = self.0.keys().flatten();
        own.clone().chain(own.flat_map(Atom::operands).flat_map(Self::atoms)).collect()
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

    /// Whether the two differ by a constant that is not negative. `false` may mean "not known".
    pub fn is_at_least(&self, other: &Self) -> bool {
        let is_variable = |(atoms, _): &(&Vec<Atom>, &i64)| !atoms.is_empty();
        let constant = |sum: &Self| sum.0.get(&[][..]).copied().unwrap_or(0);
        constant(self) >= constant(other)
            && self.0.iter().filter(is_variable).eq(other.0.iter().filter(is_variable))
    }

    /// Whether it is at least 0 where each of `positive` is at least 1. `false` may mean "not known".
    pub fn is_nonnegative(&self, positive: &[Self]) -> bool {
        // With `p * self == q * known + rest` and both factors positive, `p * self >= q + rest`.
        let least = |known: &Self| {
            let (atoms, &p) = known.0.last_key_value()?;
            let q = self.0.get(atoms)?.checked_mul(p.signum()).filter(|&q| q > 0)?;
            let scaled = self.times(&Self::constant(p.checked_abs()?))?;
            scaled.minus(&known.times(&Self::constant(q))?)?.value()?.checked_add(q)
        };
        self.value().into_iter().chain(positive.iter().filter_map(least)).any(|least| least >= 0)
    }

    pub fn mentions(&self, index: VariableId) -> bool {
        self.0.keys().flatten().any(|atom| atom.mentions(index))
    }

    /// The polynomial with `index + step` in place of `index`.
    pub fn shifted(&self, index: VariableId, step: i64) -> Option<Self> {
        let index = Atom::Variable(index);
        self.replacing(&index, &Self::atom(index.clone()).plus(&Self::constant(step))?)
    }

    /// The polynomial with `new` in place of `old`.
    pub fn replacing(&self, old: &Atom, new: &Self) -> Option<Self> {
        let both =
            |[a, b]: &[Polynomial; 2]| Some([a.replacing(old, new)?, b.replacing(old, new)?]);
        let replace = |atom: &Atom| match atom {
            _ if atom == old => Some(new.clone()),
            Atom::Monotone(op, operands) => Some(Self::atom(Atom::Monotone(*op, both(operands)?))),
            Atom::Remainder(operands) => Some(Self::atom(Atom::Remainder(both(operands)?))),
            atom => Some(Self::atom(atom.clone())),
        };
        self.0.iter().try_fold(Self::default(), |sum, (atoms, factor)| {
            sum.plus(&atoms.iter().try_fold(Self::constant(*factor), |product, atom| {
                product.times(&replace(atom)?)
            })?)
        })
    }

    /// Whether it only ever rises, or only ever falls, with `index`.
    pub fn is_monotone(&self, index: VariableId) -> bool {
        let dependent = |atoms: &'_ Vec<Atom>| {
            atoms.iter().filter(|atom| atom.mentions(index)).cloned().collect::<Vec<_>>()
        };
        let mut dependent: Vec<_> =
            self.0.keys().map(dependent).filter(|atoms| !atoms.is_empty()).collect();
        dependent.sort();
        dependent.dedup();
        match dependent.concat().as_slice() {
            [] | [Atom::Variable(_)] => true,
            [Atom::Monotone(_, [a, b])] if !b.mentions(index) => a.is_monotone(index),
            [Atom::Monotone(op, [a, b])] => {
                *op != MonotoneOp::Div && !a.mentions(index) && b.is_monotone(index)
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
        let both = |operands: &[Polynomial; 2]| {
            operands.iter().map(|operand| operand.expr(plan)).collect()
        };
        let (operation, operands) = match self {
            Atom::Variable(variable) if plan.variables[*variable].ty == Type::I64 => {
                return plan.read(*variable);
            }
            Atom::Variable(variable) => (Operation::Convert, vec![plan.read(*variable)]),
            Atom::Length(array) => (Operation::Len, vec![plan.read(*array)]),
            Atom::Extent(array, axis) => return plan.read(*array).extent(*axis),
            Atom::Constant(code) => (
                Operation::Convert,
                vec![Expr::apply(
                    Operation::Rust { code: *code, is_place: false },
                    [],
                    Type::inferred(),
                )],
            ),
            Atom::Monotone(MonotoneOp::Min, operands) => (Operation::Min, both(operands)),
            Atom::Monotone(MonotoneOp::Max, operands) => (Operation::Max, both(operands)),
            Atom::Monotone(MonotoneOp::Div, operands) => {
                (Operation::Binary(Binary::Div), both(operands))
            }
            Atom::Remainder(operands) => (Operation::Binary(Binary::Rem), both(operands)),
        };
        Expr::apply(operation, operands, Type::I64)
    }

    fn operands(&self) -> &[Polynomial] {
        match self {
            Atom::Monotone(_, operands) | Atom::Remainder(operands) => operands,
            _ => &[],
        }
    }

    fn mentions(&self, index: VariableId) -> bool {
        *self == Atom::Variable(index) || self.operands().iter().any(|each| each.mentions(index))
    }
}
