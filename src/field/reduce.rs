//! `reduce` over all cells of all ranks.

use super::batches::for_each_batch;
use super::decomposition::Decomposition;
use super::sum::{self, Float, ONE, rounded};
use crate::comm::Combine;
use crate::comm::collective::{Combined, allreduce};
use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::ops::number::{Integer, Number};
use crate::value::{Element, FieldRef, c32, c64};

/// An element that can be summed.
pub trait Summed: Element {
    /// An integer's is of 64 bits, and a complex number's is a list of its two parts.
    type Sum;
    /// An integer's is an `f64`.
    type Mean;
    #[doc(hidden)]
    fn sum(field: &FieldRef) -> Outcome<Self::Sum>;
    #[doc(hidden)]
    fn mean(field: &FieldRef) -> Outcome<Self::Mean>;
}

macro_rules! summed_floats {
    ($($type:ty: $part:ty, $parts:literal, $result:ty, $make:expr;)*) => {$(
        impl Summed for $type {
            type Sum = $result;
            type Mean = $result;
            fn sum(field: &FieldRef) -> Outcome<$result> {
                sum::sum::<Self, $part, $parts>(field, |all| covered(field, all).map(|()| 1)).map($make)
            }
            fn mean(field: &FieldRef) -> Outcome<$result> {
                sum::sum::<Self, $part, $parts>(field, |all| cells(field, all, "mean")).map($make)
            }
        }
    )*};
}
summed_floats! {
    f32: f32, 1, f32, |[only]| only;
    f64: f64, 1, f64, |[only]| only;
    c32: f32, 2, Vec<f32>, Vec::from;
    c64: f64, 2, Vec<f64>, Vec::from;
}

macro_rules! summed_integers {
    ($($type:ty),* => $sum:ty) => {$(
        impl Summed for $type {
            type Sum = $sum;
            type Mean = f64;
            fn sum(field: &FieldRef) -> Outcome<$sum> {
                let (digits, _) = sum_integers::<Self>(field)?;
                let sum = digits.iter().rev().fold(0, |sum, &digit| (sum << 32) + i128::from(digit));
                sum.try_into().map_err(|_| {
                    Failure::new(format_args!("the sum of `{}` is {sum}, which does not fit `{}`", field.name, stringify!($sum)))
                })
            }
            fn mean(field: &FieldRef) -> Outcome<f64> {
                mean_of_integers::<Self>(field)
            }
        }
    )*};
}
summed_integers!(i8, i16, i32, i64, u8, u16, u32 => i64);
summed_integers!(u64 => u64);
summed_integers!(usize => usize);

/// `reduce(sum, field)`.
pub fn sum<T: Summed>(field: &FieldRef) -> Outcome<T::Sum> {
    T::sum(field)
}

/// `reduce(mean, field)`.
pub fn mean<T: Summed>(field: &FieldRef) -> Outcome<T::Mean> {
    T::mean(field)
}

/// `reduce(min, field)`.
pub fn min<T: Number + Combined>(field: &FieldRef) -> Outcome<T> {
    extreme(field, Combine::Min, "minimum", T::least)
}

/// `reduce(max, field)`.
pub fn max<T: Number + Combined>(field: &FieldRef) -> Outcome<T> {
    extreme(field, Combine::Max, "maximum", T::greatest)
}

fn extreme<T: Number + Combined>(
    field: &FieldRef,
    how: Combine,
    what: &str,
    pick: impl Fn(T, T) -> T,
) -> Outcome<T> {
    cells(field, &*Decomposition::of(field)?, what)?;
    // A rank without cells gives the value that loses to any other.
    let is_min = how == Combine::Min;
    let mut own = T::from_word(match T::TYPE.range() {
        Some(range) => T::TYPE.integer_word(if is_min { *range.end() } else { *range.start() }),
        None => {
            let infinity = if is_min { f64::INFINITY } else { f64::NEG_INFINITY };
            if size_of::<T>() == 4 {
                (infinity as f32).to_bits().into()
            } else {
                infinity.to_bits()
            }
        }
    });
    for_each_batch(field, |batch: &[T]| own = batch.iter().copied().fold(own, &pick));
    allreduce(how, own)
}

/// Returns the sum in digits of 32 bits, and the decomposition.
fn sum_integers<T: Integer>(
    field: &FieldRef,
) -> Outcome<([i64; 4], std::sync::Arc<Decomposition>)> {
    let mut own = 0_i128;
    for_each_batch(field, |batch: &[T]| {
        // The halves of a batch cannot overflow, so this loop needs no wide numbers.
        let add = |(high, low), cell: &T| {
            (high + (cell.wide() >> 32) as i64, low + i64::from(cell.wide() as u32))
        };
        let (high, low): (i64, i64) = batch.iter().fold((0, 0), add);
        own += (i128::from(high) << 32) + i128::from(low);
    });
    let digit = |number: u32| u64::from((own >> (32 * number)) as u32);
    let mut words = [0, digit(0), digit(1), digit(2), (own >> 96) as u64];
    let all = Decomposition::with_sums(field, &mut words)?;
    covered(field, &all)?;
    let [_, digits @ ..] = words.map(|word| word as i64);
    Ok((digits, all))
}

fn mean_of_integers<T: Integer>(field: &FieldRef) -> Outcome<f64> {
    let (digits, all) = sum_integers::<T>(field)?;
    Ok(rounded(&digits, ONE, cells(field, &all, "mean")?, f64::FORMAT))
}

/// A whole that was given asks for all its cells. The default one asks only for those that exist.
pub(super) fn covered(field: &FieldRef, all: &Decomposition) -> Outcome {
    all.grid.whole.as_ref().map_or(Ok(()), |whole| all.require(field.name, whole))
}

/// The number of cells, for a reduction that needs at least one.
fn cells(field: &FieldRef, all: &Decomposition, what: &str) -> Outcome<u64> {
    covered(field, all)?;
    if all.cells == 0 {
        bail!("`{}` has no cells on any rank, so it has no {what}", field.name);
    }
    Ok(all.cells as u64)
}
