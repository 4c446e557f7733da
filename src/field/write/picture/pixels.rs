//! Turns the cells of all ranks into colours on rank 0.

use super::canvas::{Colour, LEVELS};
use crate::comm::collective::allreduce;
use crate::comm::{Combine, combine};
use crate::diagnostics::status::{rank, size};
use crate::field::write::source::Source;
use crate::value::{Element, ElementType, Flat, Index, Region, for_each_number};

/// The most pixels along a side. In a larger grid, a pixel is the mean of several cells.
const MOST: usize = 2048;
/// No side of a picture is shorter than about this.
pub const FEWEST: usize = 64;
/// How many pixels the ranks combine at once, and how many cells are converted at once.
const BATCH: usize = 1 << 16;

pub struct Pixels {
    /// The numbers of rows and of columns.
    pub extents: [usize; 2],
    /// How many cells a pixel stands for in each dimension. The last may have fewer.
    pub cells: [usize; 2],
    /// The least and the greatest finite value, if there is any.
    pub range: Option<[f64; 2]>,
    /// The rows, from the first. Only rank 0 has them.
    pub colours: Vec<Colour>,
}

impl Pixels {
    /// It is collective.
    pub fn of(source: &Source) -> Self {
        let whole = [0, 1].map(|at| source.all.whole.extents[at] as usize);
        let factor = whole[0].max(whole[1]).div_ceil(MOST);
        let cells = whole.map(|extent| factor.min(extent / FEWEST).max(1));
        let extents @ [rows, columns] = [0, 1].map(|at| whole[at].div_ceil(cells[at]));
        let mut this = Self { extents, cells, range: range(source), colours: Vec::new() };
        let covered = |at: usize, pixel: usize| cells[at].min(whole[at] - pixel * cells[at]) as f64;
        for first in (0..rows).step_by(BATCH / columns) {
            let mut sums = this.sums(source, first, (BATCH / columns).min(rows - first));
            if size() > 1 {
                combine(Combine::Sum, &mut sums);
            }
            for (row, sums) in (first..).zip(sums.chunks(columns)).filter(|_| rank() == 0) {
                this.colours.extend(sums.iter().enumerate().map(|(column, sum)| {
                    let mean = sum / (covered(0, row) * covered(1, column));
                    if mean.is_nan() {
                        Colour::NOT_FINITE
                    } else {
                        Colour::level((mean + 0.5) as u8)
                    }
                }));
            }
        }
        this
    }

    /// The sum of the levels of this rank's cells, for each pixel of `count` rows from the `first`.
    /// Levels are whole numbers, so their sums are exact, however the cells are shared out.
    fn sums(&self, source: &Source, first: usize, count: usize) -> Vec<f64> {
        let ([_, columns], [high, wide]) = (self.extents, self.cells);
        let index = |numbers: [usize; 2]| Index::from_iter(numbers.map(|number| number as i64));
        let end = index([(first + count) * high, columns * wide]);
        let band = Region::between(index([first * high, 0]), end);
        let mut sums = vec![0.0; count * columns];
        for_each_row(source, &band, &mut |[row, column], values| {
            let mut pixel = (row / high - first) * columns + column / wide;
            let mut left = wide - column % wide;
            for &value in values {
                sums[pixel] += self.level(value);
                left -= 1;
                if left == 0 {
                    (pixel, left) = (pixel + 1, wide);
                }
            }
        });
        sums
    }

    /// The level of the colour of `value`, or NaN if that is not finite.
    fn level(&self, value: f64) -> f64 {
        let Some(range) = self.range.filter(|_| value.is_finite()) else { return f64::NAN };
        f64::from(((fraction(value, range) * f64::from(LEVELS)) as u8).min(LEVELS - 1))
    }
}

/// Where `value` lies between the two ends, from 0 to 1. If they are equal, it is in the middle.
pub fn fraction(value: f64, [from, to]: [f64; 2]) -> f64 {
    match to - from {
        0.0 => 0.5,
        span if span.is_finite() => (value - from) / span,
        _ => (value / 2.0 - from / 2.0) / (to / 2.0 - from / 2.0),
    }
}

fn range(source: &Source) -> Option<[f64; 2]> {
    let (mut least, mut greatest) = (f64::INFINITY, f64::NEG_INFINITY);
    for_each_row(source, &Region::of(source.all.whole.extents), &mut |_, values| {
        for &value in values.iter().filter(|value| value.is_finite()) {
            (least, greatest) = (least.min(value), greatest.max(value));
        }
    });
    // Adding 0 turns -0 into 0. Which of the two a rank has found depends on its cells.
    let ends = [(Combine::Min, least), (Combine::Max, greatest)]
        .map(|(how, own)| allreduce(how, own + 0.0).expect("only sums of integers fail"));
    ends[0].is_finite().then_some(ends)
}

/// Visits this rank's cells in `region`, in pieces of rows, each with the position of its first cell.
fn for_each_row(source: &Source, region: &Region, visit: &mut dyn FnMut([usize; 2], &[f64])) {
    let mut values = Vec::new();
    for block in &source.blocks {
        let Some(part) = block.region().intersection(region) else { continue };
        for (row, cells) in (part.start[0] as usize..).zip(block.part(&part).rows()) {
            for first in (0..cells.count()).step_by(BATCH) {
                let piece = cells.part(first..cells.count().min(first + BATCH));
                convert(piece, source.element_type, &mut values);
                visit([row, part.start[1] as usize + first], &values);
            }
        }
    }
}

/// Replaces `values` by the numbers in `cells`.
fn convert(cells: Flat, element_type: ElementType, values: &mut Vec<f64>) {
    values.clear();
    macro_rules! number {
        ($rust:ty) => {
            if element_type == <$rust>::TYPE {
                // SAFETY: the cells have this type, and their `FieldRef` keeps them alive.
                let numbers = unsafe { cells.view::<$rust>() };
                return values.extend(numbers.iter().map(|&number| number as f64));
            }
        };
    }
    for_each_number!(number, number);
    // SAFETY: the only other elements that reach here are `bool`s, which are bytes.
    values.extend(unsafe { cells.view::<u8>() }.iter().map(|&byte| f64::from(byte)));
}
