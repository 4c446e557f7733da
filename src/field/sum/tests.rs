//! Checks sums against the definition of rounding to the nearest, in exact arithmetic of its own.

use super::*;
use crate::value::c64;
use std::cmp::Ordering;

/// Compares the sum of `factor * number` over the terms with zero.
fn sign(terms: impl Iterator<Item = (i128, f64)>) -> Ordering {
    let mut by_exponent = [0_i128; 2048];
    for (factor, number) in terms {
        let exponent = (number.to_bits() >> 52) as usize & 0x7ff;
        let mantissa = number.to_bits() & ((1 << 52) - 1) | u64::from(exponent > 0) << 52;
        by_exponent[exponent.max(1)] += factor * i128::from(mantissa) * number.signum() as i128;
    }
    let (high, has_low_bits) = by_exponent.iter().fold((0, false), |(carry, any), term| {
        ((carry + term) >> 1, any || (carry + term) & 1 == 1)
    });
    high.cmp(&0).then(has_low_bits.cmp(&false))
}

/// Checks that `result` is the nearest to the quotient, given its two neighbours.
fn check(numbers: &[f64], divisor: usize, [below, result, above]: [f64; 3], is_even: bool) {
    // An infinity stands where the next number would be, one step beyond the greatest.
    let past_middle = |a: f64, b: f64| {
        let [finite, other] = if a.is_finite() { [a, b] } else { [b, a] };
        let is_single = f64::from(finite as f32) == finite;
        let step = other.signum() * if is_single { 2_f64.powi(104) } else { 2_f64.powi(971) };
        let ends = if other.is_finite() { [a, b, 0.0] } else { [finite, finite, step] };
        sign(
            numbers
                .iter()
                .map(|&number| (2, number))
                .chain(ends.map(|end| (-(divisor as i128), end))),
        )
    };
    let is_within = |side: Ordering, inside| side == inside || side.is_eq() && is_even;
    assert!(
        (result == f64::NEG_INFINITY || is_within(past_middle(below, result), Ordering::Greater))
            && (result == f64::INFINITY || is_within(past_middle(result, above), Ordering::Less)),
        "{result:e} for {:?}, of {} numbers, over {divisor}",
        &numbers[..numbers.len().min(12)],
        numbers.len(),
    );
}

fn check_double(numbers: &[f64], divisor: usize, result: f64) {
    check(
        numbers,
        divisor,
        [result.next_down(), result, result.next_up()],
        result.to_bits() & 1 == 0,
    );
}

fn total<T: Element, F: Float, const P: usize>(cells: &[T], divisor: usize) -> [F; P] {
    sum::<T, F, P>(&FieldRef::flat("u", cells), |_| Ok(divisor as u64)).unwrap()
}

struct Random(u64);

impl Random {
    fn below(&mut self, limit: u64) -> u64 {
        self.0 += 1;
        xxhash_rust::xxh3::xxh3_64(&self.0.to_le_bytes()) % limit
    }

    /// Numbers of a format whose mantissa and exponent have these bits.
    fn numbers(&mut self, mantissa: u64, exponent: u64) -> Vec<u64> {
        let greatest = (1 << exponent) - 2;
        let width = [0, 3, 30, 80, 200, greatest][self.below(6) as usize].min(greatest);
        let lowest =
            [0, greatest - width, self.below(greatest - width + 1)][self.below(4).min(2) as usize];
        let kept = !0 << [0, 0, mantissa - 2, mantissa][self.below(4) as usize];
        let signs = 1 + self.below(2);
        let count = [3, 20, 300, 2500][self.below(4) as usize];
        let mut numbers: Vec<_> = (0..=self.below(count))
            .map(|_| {
                (self.below(signs) << exponent | (lowest + self.below(width + 1))) << mantissa
                    | self.below(1 << mantissa) & kept
            })
            .collect();
        let minus = 1 << (mantissa + exponent);
        if self.below(2) == 0 {
            // All cancel, and what is left is nothing, a tie, or as near to one as can be.
            numbers.extend(numbers.clone().iter().map(|number| number ^ minus));
            let top = (lowest + self.below(width + 1)).max(mantissa + 2);
            let tiny =
                (self.below(2) * minus) | (self.below(top - mantissa - 1) << mantissa).max(1);
            let left = [
                top << mantissa | self.below(1 << mantissa),
                (top - mantissa - 1) << mantissa,
                tiny,
            ];
            numbers.extend(&left[..self.below(4) as usize]);
        }
        for index in 0..numbers.len() {
            numbers.swap(index, self.below(index as u64 + 1) as usize);
        }
        numbers
    }
}

#[test]
fn sums_and_means_are_correctly_rounded() {
    let mut random = Random(0);
    for _ in 0..800 {
        let doubles: Vec<_> = random.numbers(52, 11).into_iter().map(f64::from_bits).collect();
        let singles: Vec<_> =
            random.numbers(23, 8).into_iter().map(|bits| f32::from_bits(bits as u32)).collect();
        let widened: Vec<_> = singles.iter().map(|&single| f64::from(single)).collect();
        // The second sum of the same numbers has the hint that suits them.
        for divisor in [1, 1, doubles.len(), 3 << 40] {
            let [double] = total(&doubles, divisor);
            check_double(&doubles, divisor, double);
        }
        for divisor in [1, 1, singles.len()] {
            let [single]: [f32; 1] = total(&singles, divisor);
            let around = [single.next_down(), single, single.next_up()].map(f64::from);
            check(&widened, divisor, around, single.to_bits() & 1 == 0);
        }
        let others =
            random.numbers(52, 11).into_iter().map(f64::from_bits).chain([0.0].into_iter().cycle());
        let imaginary: Vec<_> = others.take(doubles.len()).collect();
        let cells: Vec<_> =
            doubles.iter().zip(&imaginary).map(|(&re, &im)| c64::new(re, im)).collect();
        let [re, im] = total(&cells, 1);
        check_double(&doubles, 1, re);
        check_double(&imaginary, 1, im);
    }
}

#[test]
fn many_numbers_of_one_exponent_among_others_far_away_are_summed_exactly() {
    for common in [-1.9999_f64, 1e-310, 1.99e300] {
        let numbers: Vec<_> = (0..30_000)
            .map(|index| [1e200, -1e200, 5e-324].get(index % 500).map_or(common, |&rare| rare))
            .collect();
        let local = LocalSum::<1>::of::<f64, f64>(&FieldRef::flat("u", &numbers), 0);
        let [result] = sum_all_digits(&local, 1, &mut Hint { window: 0, tolerance: 0 }).unwrap();
        check_double(&numbers, 1, result);
    }
}

#[test]
fn zeros_infinities_and_nans_have_one_sum() {
    const INFINITY: f64 = f64::INFINITY;
    for (numbers, expected) in [
        (&[][..], 0.0),
        (&[-0.0, -0.0], 0.0),
        (&[f64::MAX, f64::MAX, -f64::MAX], f64::MAX),
        (&[f64::MAX, 2_f64.powi(970)], INFINITY),
        (&[f64::MAX, 2_f64.powi(970), -5e-324], f64::MAX),
        (&[f64::MAX, f64::MAX, -INFINITY], -INFINITY),
        (&[1.0, INFINITY], INFINITY),
        (&[INFINITY, -INFINITY], f64::NAN),
        (&[1.0, -f64::NAN], f64::NAN),
        (&[1e200, f64::NAN, 1e-200], f64::NAN),
    ] {
        for _ in 0..2 {
            assert_eq!(
                total::<f64, f64, 1>(numbers, 1)[0].to_bits(),
                expected.to_bits(),
                "{numbers:?}"
            );
            total::<f64, f64, 1>(&[0.0], 1);
        }
    }
    assert_eq!(
        total::<c64, f64, 2>(&[c64::new(1.0, INFINITY), c64::new(2.0, 1.0)], 1),
        [3.0, INFINITY]
    );
}
