//! Correctly rounded sums of floats over ranks.
//!
//! Each rank finds a lower and an upper bound on its sum, in fixed point, and the ranks add those as
//! integers. If both totals round to the same float, so does the true sum. Otherwise the ranks sum
//! their cells again, exactly. What a name's last sum needed decides only how quickly the next is found.

mod by_exponent;
mod fixed_point;
mod local;

pub use fixed_point::{ONE, rounded};
pub use local::Float;

use super::decomposition::Decomposition;
use super::vote::{Vote, sum_over_ranks};
use crate::comm::Combine;
use crate::comm::collective::allreduce;
use crate::diagnostics::failure::Outcome;
use crate::value::{Element, FieldRef};
use fixed_point::{DIGITS, position_of_last_bit};
use local::LocalSum;
use std::cell::RefCell;

/// The digits that the first message has of each bound. A longer message takes MPI longer.
const WINDOW: usize = 7;

/// What is kept from the last sum under a name.
#[derive(Clone, Copy)]
struct Hint {
    /// The first digit of the window.
    window: usize,
    /// The position below which bits are unlikely to change the result.
    tolerance: usize,
}

thread_local! {
    static HINTS: RefCell<Vec<(String, Hint)>> = const { RefCell::new(Vec::new()) };
}

/// Sums each of the `P` parts of the cells, and divides it by what `divisor` gives. `T` consists of `P` of `F`.
pub fn sum<T: Element, F: Float, const P: usize>(
    field: &FieldRef,
    divisor: impl FnOnce(&Decomposition) -> Outcome<u64>,
) -> Outcome<[F; P]> {
    HINTS.with_borrow_mut(|hints| {
        let known = hints.iter().position(|(name, _)| name == field.name).unwrap_or_else(|| {
            hints.push((field.name.into(), Hint { window: ONE / 32 - 4, tolerance: usize::MAX }));
            hints.len() - 1
        });
        let hint = &mut hints[known].1;
        let mut local = LocalSum::of::<T, F>(field, hint.tolerance);

        let mut message = [0; 2 + 4 * WINDOW];
        let message = &mut message[..2 + 2 * P * WINDOW];
        let fits = write_bounds::<P, WINDOW>(&local, hint.window, &mut message[2..]);
        let vote = if fits && local.not_finite == [0.0; P] {
            Vote::on(&[hint.window])
        } else {
            Vote::AGAINST
        };
        message[1] = vote.word();
        let decomposition = Decomposition::with_sums(field, message)?;
        let divisor = divisor(&decomposition)?;

        let mut result = None;
        if vote.is_unanimous(message[1]) {
            result = round_bounds::<F, P, WINDOW>(&message[2..], hint.window, divisor);
        }
        let result = loop {
            if let Some(result) = result.or_else(|| sum_all_digits(&local, divisor, hint)) {
                break result;
            }
            if local.error().is_some() {
                local = LocalSum::of::<T, F>(field, 0);
            }
        };
        // The errors of all cells together then stay some bits below the last of the next sum.
        let least = result.iter().map(|&part| position_of_last_bit(part.into())).min().unwrap_or(0);
        let terms = decomposition.cells as u64 / divisor;
        hint.tolerance = least.saturating_sub(8 + terms.checked_ilog2().unwrap_or(0) as usize);
        Ok(result)
    })
}

/// Sums the ranks' bounds with no window, and finds the window for the next sum.
#[cold]
fn sum_all_digits<F: Float, const P: usize>(
    local: &LocalSum<P>,
    divisor: u64,
    hint: &mut Hint,
) -> Option<[F; P]> {
    const NOT_FINITE: [f64; 3] = [f64::NAN, f64::INFINITY, f64::NEG_INFINITY];
    let mut message = vec![0; P * (2 * DIGITS + NOT_FINITE.len())];
    let (bounds, counts) = message.split_at_mut(2 * P * DIGITS);
    write_bounds::<P, DIGITS>(local, 0, bounds);
    for (counts, own) in counts.as_chunks_mut().0.iter_mut().zip(local.not_finite) {
        *counts = NOT_FINITE.map(|kind| u64::from(own == kind || own.is_nan()));
    }
    let top = bounds
        .chunks(DIGITS)
        .filter_map(|digits| digits.iter().rposition(|&digit| digit != 0))
        .max();
    let top = allreduce(Combine::Max, top.unwrap_or(0)).expect("the greatest is one of them");
    // The window has one digit for the sum to grow into.
    hint.window = (top + 2).saturating_sub(WINDOW);
    sum_over_ranks(&mut message);

    let (bounds, counts) = message.split_at(2 * P * DIGITS);
    let mut result = [F::default(); P];
    for ((part, bounds), counts) in
        result.iter_mut().zip(bounds.chunks(2 * DIGITS)).zip(counts.chunks(3))
    {
        [*part] = match counts {
            [0, 0, 0] => round_bounds::<F, 1, DIGITS>(bounds, 0, divisor)?,
            [0, _, 0] => [F::narrowed(f64::INFINITY)],
            [0, 0, _] => [F::narrowed(f64::NEG_INFINITY)],
            _ => [F::narrowed(f64::NAN)],
        };
    }
    Some(result)
}

/// Writes `N` digits, from digit `first` on, of each part's lower and upper bound into `words`, which
/// are zero. Returns whether the bounds have no higher digits.
#[inline]
fn write_bounds<const P: usize, const N: usize>(
    local: &LocalSum<P>,
    first: usize,
    words: &mut [u64],
) -> bool {
    let mut fits = true;
    for (total, words) in local.totals.iter().zip(words.chunks_exact_mut(2 * N)) {
        let (lower, upper) = words.split_at_mut(N);
        let mut write = |digit: usize, value: i64, error: u64| {
            // What lies below the window is less than its last bit.
            let (index, value, error) =
                digit.checked_sub(first).map_or((0, 0, 1), |index| (index, value, error));
            fits &= index < N;
            if index < N {
                lower[index] = lower[index].wrapping_add_signed(value).wrapping_sub(error);
                upper[index] = upper[index].wrapping_add_signed(value).wrapping_add(error);
            }
        };
        total.for_each_digit(|digit, value| write(digit, value, 0));
        if let Some(position) = local.error() {
            write(position / 32, 0, 1 << (position % 32));
        }
    }
    fits
}

/// The float to which both bounds of each part round, if they round to the same.
#[inline]
fn round_bounds<F: Float, const P: usize, const N: usize>(
    words: &[u64],
    first: usize,
    divisor: u64,
) -> Option<[F; P]> {
    let round = |words: &[u64; N]| {
        F::narrowed(rounded(&words.map(|word| word as i64), 32 * first, divisor, F::FORMAT))
    };
    let bits = |number: F| number.into().to_bits();
    let mut result = [F::default(); P];
    for (part, [lower, upper]) in result.iter_mut().zip(words.as_chunks().0.as_chunks().0) {
        *part = round(lower);
        if lower != upper && bits(round(upper)) != bits(*part) {
            return None;
        }
    }
    Some(result)
}

#[cfg(test)]
mod tests;
