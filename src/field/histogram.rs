//! `histogram`, by the rules of `numpy.histogram`.

use super::batches::for_each_batch;
use super::decomposition::Decomposition;
use super::reduce::covered;
use super::vote::{Vote, sum_over_ranks};
use crate::diagnostics::failure::{Outcome, bail};
use crate::value::{ElementType, FieldRef, Scalar, for_each_number};

/// The most bins. Every rank holds all their edges and counts.
const MOST_BINS: i64 = 1 << 24;

/// A number that can be counted in a bin.
pub trait Binned: Scalar {
    /// The nearest `f64`.
    fn real(self) -> f64;
}

macro_rules! binned {
    ($type:ty) => {
        impl Binned for $type {
            #[inline(always)]
            fn real(self) -> f64 {
                self as f64
            }
        }
    };
}
for_each_number!(binned, binned);

/// Counts the cells of all ranks in `bins` equal bins from `low` to `high`. Each bin holds its lower
/// edge, and the last also `high`.
pub fn histogram<T: Binned>(field: &FieldRef, bins: i64, low: f64, high: f64) -> Outcome<Vec<i64>> {
    let vote = Vote::on(&[bins as f64, low + 0.0, high + 0.0]);
    let mut words = [0, vote.word()];
    covered(field, &*Decomposition::with_sums(field, &mut words)?)?;
    if !vote.is_unanimous(words[1]) {
        bail!(
            "the histogram of `{}` needs the same bins on every rank, and this one has {bins} from {low} to {high}; `reduce` gives all ranks the same limits",
            field.name
        );
    }
    let edges = edges(bins, low, high, T::TYPE == ElementType::F32)?;
    let last = bins as usize - 1;
    let [low, high] = [edges[0], edges[last + 1]];
    let width = high - low;
    let mut counts = vec![0; last + 1];
    for_each_batch(field, |batch: &[T]| {
        for value in
            batch.iter().map(|cell| cell.real()).filter(|value| (low..=high).contains(value))
        {
            let mut bin = (((value - low) / width * bins as f64) as usize).min(last);
            // Rounding may have put a value that is near an edge on the wrong side of it.
            while value < edges[bin] {
                bin -= 1;
            }
            while bin < last && value >= edges[bin + 1] {
                bin += 1;
            }
            counts[bin] += 1;
        }
    });
    sum_over_ranks(&mut counts);
    Ok(counts.into_iter().map(|count| count as i64).collect())
}

/// The edges that `numpy.linspace` gives. For cells of single precision they have that too.
fn edges(bins: i64, low: f64, high: f64, is_single: bool) -> Outcome<Vec<f64>> {
    if !(1..=MOST_BINS).contains(&bins) {
        bail!("a histogram has from 1 to {MOST_BINS} bins, not {bins}");
    }
    if !(high - low).is_finite() || low > high {
        bail!("a histogram needs a finite range from low to high, not one from {low} to {high}");
    }
    let [first, last] = if low == high { [low - 0.5, high + 0.5] } else { [low, high] };
    let step = (last - first) / bins as f64;
    let edges = (0..bins).map(|bin| bin as f64 * step + first).chain([last]);
    let edges: Vec<_> =
        edges.map(|edge| if is_single { f64::from(edge as f32) } else { edge }).collect();
    if !edges.is_sorted_by(|a, b| a < b && (b - a).is_finite()) {
        bail!(
            "the type of the cells cannot tell apart the edges of {bins} bins from {low} to {high}"
        );
    }
    Ok(edges)
}
