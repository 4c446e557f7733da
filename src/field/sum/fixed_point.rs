//! Numbers with enough bits to hold any sum of floats exactly, and their rounding.
//!
//! A *position* counts bits from that of the least subnormal `f64`. A *digit* stands for 32 of them.

use std::ops::Range;

/// The position of the bit that stands for 1.
pub const ONE: usize = 1074;
/// There is room for 2^64 times the greatest `f64`.
pub const DIGITS: usize = 70;

/// Each bin takes the terms whose lowest bit lies in its digit. It has room for 2^42 of them.
pub struct Accumulator {
    bins: [i128; DIGITS],
    /// The other bins are zero.
    used: Range<usize>,
}

impl Default for Accumulator {
    #[inline]
    fn default() -> Self {
        Self { bins: [0; DIGITS], used: 0..0 }
    }
}

impl Accumulator {
    /// Adds `multiple` times the bit at `position`.
    #[inline]
    pub fn add(&mut self, multiple: i128, position: usize) {
        let bin = position / 32;
        self.bins[bin] += multiple << (position % 32);
        let start = if self.used.is_empty() { bin } else { self.used.start.min(bin) };
        self.used = start..self.used.end.max(bin + 1);
    }

    /// Adds a finite number.
    #[inline(always)]
    pub fn add_number(&mut self, number: f64) {
        let position = position_of_last_bit(number);
        let magnitude = (number.abs().to_bits() - ((position as u64) << 52)) as i64;
        let scale = ((number.to_bits() as i64 >> 63) | 1) << (position % 32);
        self.bins[position / 32] += i128::from(magnitude) * i128::from(scale);
        self.used = 0..DIGITS;
    }

    /// Calls `visit` with the number and the value of each digit that is not zero, from the lowest.
    /// The digits have signs, so a negative sum has no more of them than a positive one.
    #[inline]
    pub fn for_each_digit(&self, mut visit: impl FnMut(usize, i64)) {
        let mut carry = 0;
        for bin in self.used.start..DIGITS {
            if carry == 0 && bin >= self.used.end {
                break;
            }
            carry += self.bins[bin];
            let digit = carry as i32;
            carry = (carry - i128::from(digit)) >> 32;
            if digit != 0 {
                visit(bin, digit.into());
            }
        }
    }
}

/// The position of the last bit of a finite number's mantissa.
#[inline(always)]
pub fn position_of_last_bit(number: f64) -> usize {
    ((number.to_bits() >> 52) as usize & 0x7ff).saturating_sub(1)
}

/// A type of float, by the bits of its mantissa and the position of its least subnormal.
#[derive(Clone, Copy)]
pub struct Format {
    pub bits: i64,
    pub least: i64,
}

/// Divides the number whose digits start at the position `first` by `divisor`, and rounds it to the nearest
/// in `format`, with ties to even. The result may be too large for that. Zero is positive.
#[inline]
pub fn rounded<const N: usize>(
    digits: &[i64; N],
    first: usize,
    divisor: u64,
    format: Format,
) -> f64 {
    let carried = |sign: i64| {
        let mut carry = 0;
        let low = digits.map(|digit| {
            carry += sign * digit;
            let low = carry as u32;
            carry >>= 32;
            low
        });
        (low, carry)
    };
    let (mut low, mut top) = carried(1);
    let sign = if top < 0 { -1.0 } else { 1.0 };
    if top < 0 {
        (low, top) = carried(-1);
    }
    if top == 0 && low == [0; N] {
        return 0.0;
    }

    // This is long division, until the quotient has more bits than any format.
    let mut lower = low.iter().rev().copied();
    let mut position = (first + 32 * (N + 1)) as i64;
    let [mut quotient, mut remainder] = [0_u128; 2];
    let mut digit = top as u32;
    while quotient >> 56 == 0 {
        let dividend = remainder << 32 | u128::from(digit);
        let part = if divisor == 1 { dividend } else { dividend / u128::from(divisor) };
        remainder = dividend - part * u128::from(divisor);
        quotient = quotient << 32 | part;
        position -= 32;
        digit = lower.next().unwrap_or(0);
    }
    let is_inexact = remainder != 0 || digit != 0 || lower.any(|digit| digit != 0);
    let quotient = quotient | u128::from(is_inexact);

    let last = (position + i64::from(quotient.ilog2()) + 1 - format.bits).max(format.least);
    let dropped = (last - position).min(127);
    let is_odd = quotient >> dropped & 1;
    let mantissa = (quotient + (1 << (dropped - 1)) - 1 + is_odd) >> dropped;
    // The exponent may be too large or too small for one factor, and neither product rounds.
    let exponent = last - ONE as i64;
    let power = |exponent: i64| f64::from_bits(((exponent + 1023) as u64) << 52);
    sign * (mantissa as i64 as f64) * power(exponent / 2) * power(exponent - exponent / 2)
}
