//! `allreduce`, `gather` and `broadcast` over a group.

use super::{Combine, combine};
use crate::diagnostics::failure::{Outcome, bail};
use crate::diagnostics::status::{rank, size};
use crate::ops::number::{Integer, narrow};
use crate::value::{
    Element, Reader, Scalar, Shaped, View, Writer, bytes_mut, bytes_of, for_each_number,
};
use num_complex::Complex;

/// A number that ranks can combine.
pub trait Combined: Element {
    /// Replaces each value by its combination over the group.
    fn combine_all(how: Combine, values: &mut [Self]) -> Outcome;
}

macro_rules! combined_integer {
    ($type:ty) => {
        impl Combined for $type {
            fn combine_all(how: Combine, values: &mut [Self]) -> Outcome {
                combine_integers(how, values)
            }
        }
    };
}

macro_rules! combined_float {
    ($type:ty) => {
        impl Combined for $type {
            fn combine_all(how: Combine, values: &mut [Self]) -> Outcome {
                if how == Combine::Sum {
                    combine(how, values);
                    return Ok(());
                }
                let mut keys: Vec<_> = values.iter().map(|&value| key(how, value.into())).collect();
                combine(how, &mut keys);
                values.iter_mut().zip(keys).for_each(|(value, key)| *value = number(key) as Self);
                Ok(())
            }
        }
    };
}
for_each_number!(combined_integer, combined_float);

/// The parts are combined one by one, which is right for a sum. The compiler allows no other.
impl<T: Combined> Combined for Complex<T>
where
    Self: Element,
{
    fn combine_all(how: Combine, values: &mut [Self]) -> Outcome {
        let first = values.as_mut_ptr().cast::<T>();
        // SAFETY: `Complex<T>` has the layout of `[T; 2]`.
        T::combine_all(how, unsafe { std::slice::from_raw_parts_mut(first, 2 * values.len()) })
    }
}

/// An integer that compares as `value` does in `min` and `max`, where a NaN always wins. MPI's own
/// result for a NaN, or for 0.0 and -0.0, depends on the order of the operands and so on the rank.
fn key(how: Combine, value: f64) -> i64 {
    match value.is_nan() {
        true if how == Combine::Min => i64::MIN,
        true => i64::MAX,
        false => in_order(value.to_bits() as i64),
    }
}

fn number(key: i64) -> f64 {
    let value = f64::from_bits(in_order(key) as u64);
    if value.is_nan() { f64::NAN } else { value }
}

/// Reverses the order of the negative numbers, and so is its own inverse.
fn in_order(bits: i64) -> i64 {
    if bits < 0 { bits ^ i64::MAX } else { bits }
}

/// MPI's sums wrap, so the halves of each number are summed apart. Its comparisons of unsigned
/// numbers are signed in some releases, so all are compared as `i64`.
fn combine_integers<T: Integer>(how: Combine, values: &mut [T]) -> Outcome {
    if how == Combine::Sum {
        let halves = |value: &T| [(value.wide() >> 32) as i64, value.wide() as u32 as i64];
        let mut halves: Vec<_> = values.iter().map(halves).collect();
        combine(how, halves.as_flattened_mut());
        for (value, [high, low]) in values.iter_mut().zip(halves) {
            *value = narrow((i128::from(high) << 32) + i128::from(low))?;
        }
    } else {
        let bias = if T::try_from(-1).is_ok() { 0 } else { 1 << 63 };
        let mut signed: Vec<_> = values.iter().map(|value| (value.wide() - bias) as i64).collect();
        combine(how, &mut signed);
        for (value, signed) in values.iter_mut().zip(signed) {
            *value = narrow(i128::from(signed) + bias)?;
        }
    }
    Ok(())
}

/// `allreduce` of a number.
pub fn allreduce<T: Combined>(how: Combine, value: T) -> Outcome<T> {
    let mut values = [value];
    if size() > 1 {
        T::combine_all(how, &mut values)?;
    }
    Ok(values[0])
}

/// `allreduce` of an array, element by element.
pub fn allreduce_array<T: Combined>(how: Combine, values: &[T]) -> Outcome<Vec<T>> {
    let mut lengths = [values.len() as i64, -(values.len() as i64)];
    combine(Combine::Max, &mut lengths);
    let most = lengths[0];
    let fewest = -lengths[1];
    if most != fewest {
        bail!(
            "`allreduce` needs one length on every rank, but has from {fewest} to {most} elements"
        );
    }
    let mut values = values.to_vec();
    T::combine_all(how, &mut values)?;
    Ok(values)
}

/// `allreduce` of a shaped array, element by element. The result has no place.
pub fn allreduce_shaped<T: Combined, const N: usize>(
    how: Combine,
    array: View<T, N>,
) -> Outcome<Shaped<T>> {
    let extents = array.extents();
    let all = gather(&extents);
    if let Some((rank, other)) = all.chunks(N).enumerate().find(|(_, own)| **own != all[..N]) {
        let first = &all[..N];
        bail!(
            "`allreduce` needs one shape on every rank, but has {first:?} on rank 0 and {other:?} on rank {rank}"
        );
    }
    let mut items = array.flat().into_owned();
    T::combine_all(how, &mut items)?;
    Ok(Shaped::new(items, extents))
}

/// Every rank's elements in rank order, on every rank.
pub fn gather<T: Element>(values: &[T]) -> Vec<T> {
    let mut counts = vec![0_i64; size() as usize];
    counts[rank() as usize] = size_of_val(values) as i64;
    combine(Combine::Sum, &mut counts);
    let counts: Vec<_> = counts.into_iter().map(|count| count as usize).collect();
    let mut all = vec![T::default(); counts.iter().sum::<usize>() / size_of::<T>()];
    super::gather(bytes_of(values), &counts, bytes_mut(&mut all));
    all
}

/// Rank 0's scalar.
pub fn broadcast<T: Scalar>(value: T) -> T {
    let mut values = [value];
    super::broadcast(bytes_mut(&mut values));
    values[0]
}

/// Rank 0's array.
pub fn broadcast_array<T: Element>(values: &[T]) -> Vec<T> {
    let length = broadcast(values.len());
    let mut values = if rank() == 0 { values.to_vec() } else { vec![T::default(); length] };
    super::broadcast(bytes_mut(&mut values));
    values
}

/// Rank 0's shaped array, with its place.
pub fn broadcast_shaped<T: Element>(mut array: Shaped<T>) -> Shaped<T> {
    let mut items = std::mem::take(&mut array.items);
    let mut writer = Writer::default();
    writer.put(&array);
    let outline = Reader::new(&broadcast_array(&writer.bytes), None).take();
    items.resize(broadcast(items.len()), T::default());
    super::broadcast(bytes_mut(&mut items));
    Shaped { items, ..outline }
}

/// Rank 0's string.
pub fn broadcast_text(text: &str) -> String {
    String::from_utf8(broadcast_array(text.as_bytes())).expect("rank 0 sent a string")
}
