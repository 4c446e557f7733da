//! The values that an index may take in a task, worked out before the task runs.
//!
//! Arithmetic saturates. A value that does not fit makes the task fail before it is used as an index.

use crate::diagnostics::failure::Outcome;
use std::ops::Range;

/// The integers from `least` to `most`, both included.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub(super) least: i64,
    pub(super) most: i64,
}

impl Interval {
    /// A value of which nothing is known.
    pub const ANY: Self = Self { least: i64::MIN, most: i64::MAX };

    /// A known value. One that fails is left for the task to report, if it gets there.
    #[inline(always)]
    pub fn of<T: TryInto<i64>>(value: impl FnOnce() -> Outcome<T>) -> Self {
        let value = value().ok().and_then(|value| value.try_into().ok());
        value.map_or(Self::ANY, |value| Self { least: value, most: value })
    }

    /// The members of `range`.
    #[inline(always)]
    pub fn within(range: &Range<i64>) -> Self {
        Self { least: range.start, most: range.end.saturating_sub(1) }
    }

    /// The members of any range from this to `end`.
    #[inline(always)]
    pub fn up_to(self, end: Self) -> Self {
        Self::within(&(self.least..end.most))
    }

    /// `self + other`.
    #[inline(always)]
    pub fn plus(self, other: Self) -> Self {
        self.zip(other, i64::saturating_add)
    }

    /// `self - other`.
    #[inline(always)]
    pub fn minus(self, other: Self) -> Self {
        self.zip(Self { least: other.most, most: other.least }, i64::saturating_sub)
    }

    /// `self * other`.
    #[inline(always)]
    pub fn times(self, other: Self) -> Self {
        self.corners(other, i64::saturating_mul)
    }

    /// `self / other`.
    #[inline(always)]
    pub fn over(self, other: Self) -> Self {
        if other.least.min(other.most) > 0 { self.corners(other, |a, b| a / b) } else { Self::ANY }
    }

    /// `self % other`.
    #[inline(always)]
    pub fn modulo(self, other: Self) -> Self {
        let divisor = other.most;
        if self.least < 0 || other.least.min(divisor) <= 0 {
            Self::ANY
        } else if other.least == divisor && self.least / divisor == self.most / divisor {
            self.zip(other, |a, b| a % b)
        } else {
            Self { least: 0, most: divisor - 1 }
        }
    }

    /// `min(self, other)`.
    #[inline(always)]
    pub fn least(self, other: Self) -> Self {
        self.zip(other, i64::min)
    }

    /// `max(self, other)`.
    #[inline(always)]
    pub fn greatest(self, other: Self) -> Self {
        self.zip(other, i64::max)
    }

    #[inline(always)]
    fn zip(self, other: Self, operation: impl Fn(i64, i64) -> i64) -> Self {
        Self { least: operation(self.least, other.least), most: operation(self.most, other.most) }
    }

    #[inline(always)]
    fn corners(self, other: Self, operation: impl Fn(i64, i64) -> i64 + Copy) -> Self {
        let along = self.zip(other, operation);
        let across = self.zip(Self { least: other.most, most: other.least }, operation);
        let ends = [along.least, along.most, across.least, across.most];
        Self {
            least: ends.into_iter().fold(i64::MAX, i64::min),
            most: ends.into_iter().fold(i64::MIN, i64::max),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Interval;

    #[test]
    fn an_interval_holds_every_result() {
        type Pair = (fn(Interval, Interval) -> Interval, fn(i64, i64) -> Option<i64>);
        let operations: [Pair; 7] = [
            (Interval::plus, i64::checked_add),
            (Interval::minus, i64::checked_sub),
            (Interval::times, i64::checked_mul),
            (Interval::over, i64::checked_div),
            (Interval::modulo, i64::checked_rem),
            (Interval::least, |a, b| Some(a.min(b))),
            (Interval::greatest, |a, b| Some(a.max(b))),
        ];
        let values = [i64::MIN, -7, -3, -1, 0, 1, 2, 3, 4, 5, 9, i64::MAX];
        let runs = || (1..=values.len()).flat_map(|length| values.windows(length));
        let interval = |run: &[i64]| Interval { least: run[0], most: run[run.len() - 1] };
        for (on_intervals, exact) in operations {
            for (left, right) in runs().flat_map(|left| runs().map(move |right| (left, right))) {
                let found = on_intervals(interval(left), interval(right));
                let results =
                    left.iter().flat_map(|&a| right.iter().filter_map(move |&b| exact(a, b)));
                for result in results {
                    assert!((found.least..=found.most).contains(&result), "{left:?} {right:?}");
                }
            }
        }
    }
}
