//! Sums one rank's floats: exactly, or with a small error that is known.
//!
//! Adding a number to a much larger one rounds it to a multiple of that one's last bit, and what is
//! left over is exact (Rump, Ogita and Oishi's error-free extraction). Three such *levels* take the
//! top 131 bits of a batch, in vectors. A batch with bits below those is either cut off there, or
//! added number by number.

use super::by_exponent::{ByExponent, WORTHWHILE};
use super::fixed_point::{Accumulator, Format, ONE, position_of_last_bit};
use crate::field::batches::{BATCH, for_each_batch};
use crate::value::{Element, FieldRef};

const LANES: usize = 8;
/// How many bits a level's total lies above the terms, so that a lane's terms never change its exponent.
const HEADROOM: usize = (BATCH / LANES).ilog2() as usize + 2;
/// The bits that a level takes.
const STEP: usize = 53 - HEADROOM;

/// `f32` or `f64`.
pub trait Float: Element + Into<f64> {
    const FORMAT: Format;
    /// Rounds to this type.
    fn narrowed(number: f64) -> Self;
}

impl Float for f32 {
    const FORMAT: Format = Format { bits: 24, least: ONE as i64 - 149 };
    fn narrowed(number: f64) -> Self {
        number as f32
    }
}

impl Float for f64 {
    const FORMAT: Format = Format { bits: 53, least: 0 };
    fn narrowed(number: f64) -> Self {
        number
    }
}

/// The sums of the `P` parts of a rank's cells: one for real numbers, and two for complex ones.
pub struct LocalSum<const P: usize> {
    pub totals: [Accumulator; P],
    /// The sums of the numbers that are not finite.
    pub not_finite: [f64; P],
    /// A batch may be cut off below this position.
    tolerance: usize,
    /// How many numbers have been cut off, and the highest position at which one was.
    cut: (usize, usize),
    /// The number of cells.
    cells: usize,
    /// What has not reached the totals yet.
    tables: Option<[ByExponent; P]>,
}

impl<const P: usize> LocalSum<P> {
    /// Sums cells that consist of `P` of `F`. With a `tolerance` of 0, the sums are exact.
    #[inline(always)]
    pub fn of<T: Element, F: Float>(field: &FieldRef, tolerance: usize) -> Self {
        const { assert!(size_of::<T>() == size_of::<[F; P]>() && align_of::<T>() == align_of::<F>()) };
        let totals = std::array::from_fn(|_| Accumulator::default());
        let cells = field.blocks.iter().map(|block| block.cells.count()).sum();
        let mut this =
            Self { totals, not_finite: [0.0; P], tolerance, cut: (0, 0), cells, tables: None };
        for_each_batch(field, |cells: &[T]| {
            // SAFETY: each cell is `P` floats, with their alignment.
            this.add(unsafe {
                std::slice::from_raw_parts(cells.as_ptr().cast::<F>(), P * cells.len())
            });
        });
        for (table, total) in this.tables.take().into_iter().flatten().zip(&mut this.totals) {
            table.add_to(total);
        }
        this
    }

    /// The position of a bit that is no less than the error of any total, if there is an error.
    #[inline]
    pub fn error(&self) -> Option<usize> {
        let (count, position) = self.cut;
        Some(position + count.checked_ilog2()? as usize)
    }

    fn add<F: Float>(&mut self, numbers: &[F]) {
        for batch in numbers.chunks(BATCH) {
            #[cfg(target_arch = "x86_64")]
            if is_x86_feature_detected!("avx2") {
                // SAFETY: the processor has AVX2.
                unsafe { self.add_batch_with_avx2(batch) };
                continue;
            }
            self.add_batch(batch);
        }
    }

    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2")]
    fn add_batch_with_avx2<F: Float>(&mut self, batch: &[F]) {
        self.add_batch(batch);
    }

    #[inline(always)]
    fn add_batch<F: Float>(&mut self, batch: &[F]) {
        let (least, greatest) = magnitudes(batch);
        let first = position_of_last_bit(greatest) + 1 + HEADROOM;
        let last_bit = position_of_last_bit(least) + (53 - F::FORMAT.bits) as usize;
        let [_, second, third] = [0, 1, 2].map(|level| first.saturating_sub(level * STEP));
        let is_added = if first > position_of_last_bit(f64::MAX) {
            false
        } else if second <= last_bit {
            self.extract(batch, [first, second])
        } else if third <= last_bit.max(self.tolerance) {
            if third > last_bit {
                self.cut = (self.cut.0 + batch.len(), self.cut.1.max(third));
            }
            self.extract(batch, [first, second, third])
        } else {
            self.cells >= WORTHWHILE && self.tabulate(batch)
        };
        if !is_added {
            self.add_each(batch);
        }
    }

    /// Adds the batch to the tables, unless it has a NaN.
    #[inline(always)]
    fn tabulate<F: Float>(&mut self, batch: &[F]) -> bool {
        if batch.iter().fold(0, |any, &number| any | u64::from(number.into().is_nan())) != 0 {
            return false;
        }
        let tables = self.tables.get_or_insert_with(|| std::array::from_fn(|_| ByExponent::new()));
        for (part, (table, total)) in tables.iter_mut().zip(&mut self.totals).enumerate() {
            table.add(batch.as_chunks::<P>().0.iter().map(|cell| cell[part].into()), total);
        }
        true
    }

    /// Adds the batch in levels whose last bits are at `positions`, unless it has a NaN.
    #[inline(always)]
    fn extract<F: Float, const L: usize>(&mut self, batch: &[F], positions: [usize; L]) -> bool {
        let offsets = positions.map(|position| (position as u64 + 1) << 52 | 1 << 51);
        let mut levels = offsets.map(|offset| [f64::from_bits(offset); LANES]);
        for_each_vector(batch, |mut rest| {
            for level in &mut levels {
                for lane in 0..LANES {
                    let total = level[lane] + rest[lane];
                    rest[lane] -= total - level[lane];
                    level[lane] = total;
                }
            }
        });
        // This keeps the compiler from arranging the loop's vectors to suit the code below.
        let levels = std::hint::black_box(levels);
        if levels[0].iter().any(|total| total.is_nan()) {
            return false;
        }
        for level in 0..L {
            let multiples =
                levels[level].map(|total| total.to_bits() as i64 - offsets[level] as i64);
            for (part, total) in self.totals.iter_mut().enumerate() {
                let multiple: i64 =
                    multiples.as_chunks::<P>().0.iter().map(|lanes| lanes[part]).sum();
                total.add(multiple.into(), positions[level]);
            }
        }
        true
    }

    fn add_each<F: Float>(&mut self, batch: &[F]) {
        for (index, &number) in batch.iter().enumerate() {
            match number.into() {
                number if number.is_finite() => self.totals[index % P].add_number(number),
                number => self.not_finite[index % P] += number,
            }
        }
    }
}

/// A lower bound on the magnitudes that are not zero, and the greatest. Both leave out NaNs.
#[inline(always)]
fn magnitudes<F: Float>(batch: &[F]) -> (f64, f64) {
    let lesser = |a: f64, b: f64| if a < b { a } else { b };
    let greater = |a: f64, b: f64| if a > b { a } else { b };
    let mut least = [f64::MAX; LANES];
    let mut greatest = [0.0; LANES];
    for_each_vector(batch, |numbers| {
        for lane in 0..LANES {
            let magnitude = numbers[lane].abs();
            // The number before zero is a NaN, which loses every comparison.
            least[lane] = lesser(f64::from_bits(magnitude.to_bits().wrapping_sub(1)), least[lane]);
            greatest[lane] = greater(magnitude, greatest[lane]);
        }
    });
    let [least, greatest] = std::hint::black_box([least, greatest]);
    (least.into_iter().fold(f64::MAX, lesser), greatest.into_iter().fold(0.0, greater))
}

/// The last vector is filled with zeros.
#[inline(always)]
fn for_each_vector<F: Float>(batch: &[F], mut visit: impl FnMut([f64; LANES])) {
    let (vectors, rest) = batch.as_chunks::<LANES>();
    let mut last = [F::default(); LANES];
    last.iter_mut().zip(rest).for_each(|(lane, number)| *lane = *number);
    let last = if rest.is_empty() { &[] } else { std::slice::from_ref(&last) };
    // The compiler must see one loop. If it knows the last vector's zeros, it splits up the lanes.
    for vectors in std::hint::black_box(&[vectors, last][..]) {
        for vector in *vectors {
            visit(vector.map(Into::into));
        }
    }
}
