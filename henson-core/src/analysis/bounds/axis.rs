//! Bounds in one dimension.

use crate::analysis::polynomial::{Atom, Polynomial};
use crate::plan::{Expr, Plan, VariableId};

/// The most bounds that are kept for one side.
const MAX_CANDIDATES: usize = 4;

/// What is known of a section or a number. A section starts at or after each of `low`, and ends at
/// or before each of `high`. A number is at least each of `low`, and at most each of `high`.
#[derive(Clone, Debug, Default)]
pub struct Bounds {
    pub low: Vec<Polynomial>,
    pub high: Vec<Polynomial>,
    /// The first of `low` and the first of `high` are the true values, and not just bounds.
    pub is_exact: bool,
}

impl Bounds {
    pub fn exactly(value: Option<Polynomial>) -> Self {
        Self {
            is_exact: value.is_some(),
            low: value.iter().cloned().collect(),
            high: value.into_iter().collect(),
        }
    }

    pub fn exact(&self) -> Option<&Polynomial> {
        self.low.first().filter(|_| self.is_exact)
    }

    pub fn plus(&self, other: &Self) -> Self {
        let sums = |a: &[Polynomial], b: &[Polynomial]| {
            a.iter().flat_map(|a| b.iter().filter_map(|b| a.plus(b))).take(MAX_CANDIDATES).collect()
        };
        let is_exact = self.exact().zip(other.exact()).is_some_and(|(a, b)| a.plus(b).is_some());
        Self { low: sums(&self.low, &other.low), high: sums(&self.high, &other.high), is_exact }
    }

    pub fn scaled(&self, factor: i64) -> Self {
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

    /// The bounds of the product with a `factor` that is not negative.
    pub fn times(&self, factor: &Polynomial) -> Self {
        self.mapped(|bound| bound.times(factor))
    }

    /// The bounds that depend on `index` only through `atom`, with the index in the atom's place.
    pub fn counted_by(&self, atom: &Atom, index: VariableId) -> Self {
        self.mapped(|bound| {
            let unrelated = Polynomial::atom(Atom::Length(index));
            bound.replacing(atom, &unrelated).filter(|rest| !rest.mentions(index))?;
            bound.replacing(atom, &Polynomial::atom(Atom::Variable(index)))
        })
    }

    fn mapped(&self, map: impl Fn(&Polynomial) -> Option<Polynomial>) -> Self {
        let side = |bounds: &[Polynomial]| bounds.iter().filter_map(&map).collect();
        Self { low: side(&self.low), high: side(&self.high), is_exact: false }
    }

    /// Numbers that are each at least the width of this section.
    pub fn widths(&self) -> impl Iterator<Item = Polynomial> {
        let ends = self.high.iter().take(MAX_CANDIDATES);
        ends.flat_map(|end| {
            self.low.iter().take(MAX_CANDIDATES).filter_map(|start| end.minus(start))
        })
    }

    /// A lower and an upper bound that are each monotone in `index`. A bound that depends on the
    /// index is preferred, since it is tighter for a few items.
    pub fn monotone(&self, index: VariableId, plan: &Plan) -> Option<[Expr; 2]> {
        let best = |side: &[Polynomial]| {
            let monotone = side.iter().filter(|bound| bound.is_monotone(index));
            monotone.min_by_key(|bound| !bound.mentions(index)).map(|bound| bound.expr(plan))
        };
        Some([best(&self.low)?, best(&self.high)?])
    }

    /// Whether this section is certain to end before `other` starts, where each of `positive` is at
    /// least 1.
    pub fn is_before(&self, other: &Self, positive: &[Polynomial]) -> bool {
        let is_ordered = |end: &Polynomial, start: &Polynomial| match positive {
            [] => start.is_at_least(end),
            _ => start.minus(end).is_some_and(|gap| gap.is_nonnegative(positive)),
        };
        self.high.iter().any(|end| other.low.iter().any(|start| is_ordered(end, start)))
    }
}

/// Whether no two items of a loop use the same element of `sections`. That holds if some monotone
/// function `f` of the index puts every section of item `i` within `f(i)..f(i + 1)`, or within
/// `f(i)..f(i - 1)`. The candidates for `f` are the lower bounds of the first few sections.
pub fn are_disjoint(sections: &[&Bounds], index: VariableId) -> bool {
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
