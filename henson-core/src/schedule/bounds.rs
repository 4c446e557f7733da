//! Bounds on indices, to prove that sections of an array do not overlap.

use super::polynomial::Polynomial;
use crate::plan::{Expr, Plan, VariableId};

/// The most bounds that are kept for one side.
const MAX_CANDIDATES: usize = 4;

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
