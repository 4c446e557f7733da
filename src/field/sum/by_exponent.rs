//! Sums floats of any magnitudes exactly, with one addition for each (Neal's large superaccumulator).

use super::fixed_point::Accumulator;

/// Making and reading a table takes as long as adding this many numbers without one.
pub const WORTHWHILE: usize = 2048;

const EXPONENTS: usize = 2048;

/// The sum of the mantissas for each sign and exponent.
pub struct ByExponent(Box<[u64; 2 * EXPONENTS]>);

impl ByExponent {
    pub fn new() -> Self {
        Self(vec![0; 2 * EXPONENTS].try_into().expect("it has that length"))
    }

    /// Adds finite numbers. What overflows an entry goes to `total`.
    #[inline(always)]
    pub fn add(&mut self, numbers: impl Iterator<Item = f64>, total: &mut Accumulator) {
        #[cold]
        fn carry(index: usize, total: &mut Accumulator) {
            total.add(
                if index < EXPONENTS { 1 } else { -1 },
                (index % EXPONENTS).saturating_sub(1) + 64,
            );
        }
        let entries = &mut *self.0;
        for bits in numbers.map(f64::to_bits) {
            let index = (bits >> 52) as usize;
            let mantissa =
                bits & ((1 << 52) - 1) | u64::from(!index.is_multiple_of(EXPONENTS)) << 52;
            let (sum, has_overflowed) = entries[index].overflowing_add(mantissa);
            entries[index] = sum;
            if has_overflowed {
                carry(index, total);
            }
        }
    }

    pub fn add_to(&self, total: &mut Accumulator) {
        for (entries, sign) in self.0.chunks(EXPONENTS).zip([1, -1]) {
            total.add(sign * i128::from(entries[0]), 0);
            for (digit, entries) in entries[1..].chunks(32).enumerate() {
                if entries.iter().fold(0, |any, entry| any | entry) != 0 {
                    let sum =
                        entries.iter().rev().fold(0, |sum, &entry| 2 * sum + i128::from(entry));
                    total.add(sign * sum, 32 * digit);
                }
            }
        }
    }
}
