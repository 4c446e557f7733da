//! Index expressions as polynomials, to prove that sections of an array do not overlap.

use super::Origin;
use crate::ir::Binary;
use crate::plan::{Expr, ExprKind, Operation, Part, Plan, VariableId};
use crate::types::Type;
use std::collections::{BTreeMap, HashMap, HashSet};

/// Bounds on how far an index is followed. Past them it is simply not known.
const MAX_TERMS: usize = 12;
const MAX_CANDIDATES: usize = 4;
const MAX_STEPS: u32 = 200;

/// A sum of products of atoms, each with its factor.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Polynomial(BTreeMap<Vec<Atom>, i64>);

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Atom {
    Variable(VariableId),
    Length(VariableId),
    /// Rust in place that uses no variable.
    Constant(usize),
    /// A quotient, a minimum or a maximum, by its name: monotone in each operand.
    Monotone(&'static str, [Polynomial; 2]),
    Remainder([Polynomial; 2]),
}

impl Polynomial {
    fn constant(value: i64) -> Self {
        Self((value != 0).then(|| (Vec::new(), value)).into_iter().collect())
    }

    fn atom(atom: Atom) -> Self {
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

    fn plus(&self, other: &Self) -> Option<Self> {
        Self::from_terms(self.0.clone().into_iter().chain(other.0.clone()).map(Some))
    }

    fn times(&self, other: &Self) -> Option<Self> {
        let pairs = self.0.iter().flat_map(|a| other.0.iter().map(move |b| (a, b)));
        Self::from_terms(
            pairs.map(|(a, b)| Some(([&a.0[..], b.0].concat(), a.1.checked_mul(*b.1)?))),
        )
    }

    pub fn minus(&self, other: &Self) -> Option<Self> {
        self.plus(&other.times(&Self::constant(-1))?)
    }

    fn is_at_least(&self, other: &Self) -> bool {
        self.minus(other)
            .and_then(|difference| difference.value())
            .is_some_and(|difference| difference >= 0)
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
    fn is_monotone(&self, index: VariableId) -> bool {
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
}

impl Polynomial {
    fn expr(&self, plan: &Plan) -> Expr {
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

/// What is known of some elements: they start at or after each of `low`, and end by each of `high`.
/// Of a number: it lies between each of the two.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub low: Vec<Polynomial>,
    pub high: Vec<Polynomial>,
    /// The first of each is the bound itself.
    pub is_exact: bool,
}

impl Bounds {
    fn exactly(value: Option<Polynomial>) -> Self {
        Self {
            is_exact: value.is_some(),
            low: value.iter().cloned().collect(),
            high: value.into_iter().collect(),
        }
    }

    fn exact(&self) -> Option<&Polynomial> {
        self.low.first().filter(|_| self.is_exact)
    }

    fn plus(&self, other: &Self) -> Self {
        let sums = |a: &[Polynomial], b: &[Polynomial]| {
            a.iter().flat_map(|a| b.iter().filter_map(|b| a.plus(b))).take(MAX_CANDIDATES).collect()
        };
        let is_exact = self.exact().zip(other.exact()).is_some_and(|(a, b)| a.plus(b).is_some());
        Self { low: sums(&self.low, &other.low), high: sums(&self.high, &other.high), is_exact }
    }

    fn scaled(&self, factor: i64) -> Self {
        let scale = |side: &[Polynomial]| {
            side.iter()
                .map(|bound| bound.times(&Polynomial::constant(factor)))
                .collect::<Option<Vec<_>>>()
        };
        let (low, high) =
            if factor < 0 { (&self.high, &self.low) } else { (&self.low, &self.high) };
        scale(low).zip(scale(high)).map_or_else(Self::default, |(low, high)| Self {
            low,
            high,
            is_exact: self.is_exact,
        })
    }

    /// A start and an end that are each monotone in `index`, and that move with it if any do.
    pub fn monotone(&self, index: VariableId, plan: &Plan) -> Option<[Expr; 2]> {
        let best = |side: &[Polynomial]| {
            let monotone = side.iter().filter(|bound| bound.is_monotone(index));
            monotone.min_by_key(|bound| !bound.mentions(index)).map(|bound| bound.expr(plan))
        };
        Some([best(&self.low)?, best(&self.high)?])
    }

    pub fn is_before(&self, other: &Self) -> bool {
        self.high.iter().any(|end| other.low.iter().any(|start| start.is_at_least(end)))
    }
}

/// Whether each item of a loop keeps to a stretch of its own: one that starts where a monotone
/// function of the index says, and ends by where the next or the last item's starts.
pub fn are_apart(sections: &[&Bounds], index: VariableId) -> bool {
    let starts = sections
        .iter()
        .take(16)
        .flat_map(|section| &section.low)
        .filter(|start| start.is_monotone(index));
    starts.flat_map(|start| [1, -1].map(|step| (start, start.shifted(index, step)))).any(
        |(start, end)| {
            let fits = |section: &&Bounds| {
                section.low.iter().any(|low| low.is_at_least(start))
                    && end
                        .as_ref()
                        .is_some_and(|end| section.high.iter().any(|high| end.is_at_least(high)))
            };
            sections.iter().all(fits)
        },
    )
}

/// Works out bounds in terms of the variables that do not change within some statements.
pub struct Prover<'a> {
    pub(super) history: &'a HashMap<VariableId, Origin>,
    pub varying: HashSet<VariableId>,
}

impl Prover<'_> {
    pub fn section(&self, part: &Part) -> Bounds {
        let mut steps = MAX_STEPS;
        let (start, end) = match part {
            Part::Whole => return Bounds::default(),
            Part::Element(index) => {
                let index = self.number(index, &mut steps);
                (index.clone(), index.plus(&Bounds::exactly(Some(Polynomial::constant(1)))))
            }
            Part::Section(start, end) => {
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
