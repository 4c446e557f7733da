//! Arithmetic that fails where Rust's would wrap or saturate.

use crate::diagnostics::failure::{Failure, Outcome, bail};
use crate::value::{Scalar, for_each_number};
use std::any::type_name;
use std::cmp::Ordering;
use std::fmt::Display;

/// An integer or a float.
pub trait Number: Scalar + PartialOrd + Display {
    /// `self + other`.
    fn plus(self, other: Self) -> Outcome<Self>;
    /// The absolute value.
    fn magnitude(self) -> Outcome<Self>;
    /// The lesser, or NaN if either is. -0.0 is less than 0.0, so the order of operands never matters.
    fn least(self, other: Self) -> Self;
    /// The greater, or NaN if either is. 0.0 is greater than -0.0.
    fn greatest(self, other: Self) -> Self;
}

/// An integer, whose every operation is checked.
pub trait Integer: Number + TryFrom<i128> {
    /// The value in a type that holds every integer.
    fn wide(self) -> i128;
    /// `self - other`.
    fn minus(self, other: Self) -> Outcome<Self>;
    /// `self * other`.
    fn times(self, other: Self) -> Outcome<Self>;
    /// `self / other`.
    fn over(self, other: Self) -> Outcome<Self>;
    /// `self % other`.
    fn modulo(self, other: Self) -> Outcome<Self>;

    /// The same value as a `T`.
    #[inline(always)]
    fn to<T: Integer>(self) -> Outcome<T> {
        narrow(self.wide())
    }

    /// `self << bits`.
    #[inline]
    fn shifted_left(self, bits: i64) -> Outcome<Self> {
        narrow(self.wide() << shift::<Self>(bits)?)
    }

    /// `self >> bits`.
    #[inline]
    fn shifted_right(self, bits: i64) -> Outcome<Self> {
        narrow(self.wide() >> shift::<Self>(bits)?)
    }
}

#[inline(always)]
pub(crate) fn narrow<T: Integer>(value: i128) -> Outcome<T> {
    T::try_from(value).map_err(|_| misfit::<T>(value))
}

/// Converts any of Rust's integers to a `T`, and fails if it does not fit.
#[inline(always)]
pub fn fitted<T: Integer>(value: impl TryInto<i128>) -> Outcome<T> {
    narrow(value.try_into().unwrap_or(i128::MAX))
}

fn shift<T>(bits: i64) -> Outcome<i64> {
    if (0..8 * size_of::<T>() as i64).contains(&bits) {
        return Ok(bits);
    }
    Err(Failure::new(format_args!("{} cannot be shifted by {bits} bits", type_name::<T>())))
}

/// `value as T`: drops the fraction, and fails if the rest does not fit.
#[inline]
pub fn truncate<T: Integer>(value: f64) -> Outcome<T> {
    T::try_from(value as i128).ok().filter(|_| !value.is_nan()).ok_or_else(|| misfit::<T>(value))
}

/// `isnan(value)`.
#[inline]
pub fn is_nan(value: f64) -> bool {
    value.is_nan()
}

/// `count` evenly spaced numbers from `first` to `last`, with both of those exact.
pub fn linspace(first: f64, last: f64, count: i64) -> Outcome<Vec<f64>> {
    let Ok(count) = u32::try_from(count) else {
        bail!("`linspace` cannot give {count} numbers");
    };
    let steps = f64::from(count) - 1.0;
    // Dividing last gives 0.3 where adding steps would give 0.30000000000000004.
    let number = |step: f64| match step {
        0.0 => first,
        _ if step == steps => last,
        _ => (first * (steps - step) + last * step) / steps,
    };
    Ok((0..count).map(f64::from).map(number).collect())
}

#[cold]
fn misfit<T>(value: impl Display) -> Failure {
    Failure::new(format_args!("{value} does not fit in {}", type_name::<T>()))
}

#[cold]
#[inline(never)]
fn overflow<T: Integer>(left: T, sign: char, right: T) -> Failure {
    Failure::new(match right.wide() {
        0 => format!("division by zero: {left} {sign} 0"),
        _ => format!("overflow: {left} {sign} {right} does not fit in {}", type_name::<T>()),
    })
}

macro_rules! checked {
    ($($name:ident $method:ident $sign:literal),*) => {$(
        #[inline(always)]
        fn $name(self, other: Self) -> Outcome<Self> {
            self.$method(other).ok_or_else(|| overflow(self, $sign, other))
        }
    )*};
}

macro_rules! integers {
    ($($type:ty)*) => {$(
        impl Number for $type {
            checked!(plus checked_add '+');
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                self.min(other)
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                self.max(other)
            }
            #[inline]
            fn magnitude(self) -> Outcome<Self> {
                narrow(self.wide().abs())
            }
        }
        impl Integer for $type {
            checked!(
                minus checked_sub '-', times checked_mul '*',
                over checked_div '/', modulo checked_rem '%'
            );
            #[inline(always)]
            fn wide(self) -> i128 {
                self as i128
            }
        }
    )*};
}

macro_rules! floats {
    ($($type:ty)*) => {$(
        impl Number for $type {
            #[inline(always)]
            fn least(self, other: Self) -> Self {
                match self.partial_cmp(&other) {
                    Some(Ordering::Less) => self,
                    Some(Ordering::Greater) => other,
                    Some(Ordering::Equal) => Self::from_bits(self.to_bits() | other.to_bits()),
                    None => Self::NAN,
                }
            }
            #[inline(always)]
            fn greatest(self, other: Self) -> Self {
                match self.partial_cmp(&other) {
                    Some(Ordering::Less) => other,
                    Some(Ordering::Greater) => self,
                    Some(Ordering::Equal) => Self::from_bits(self.to_bits() & other.to_bits()),
                    None => Self::NAN,
                }
            }
            #[inline(always)]
            fn plus(self, other: Self) -> Outcome<Self> {
                Ok(self + other)
            }
            #[inline(always)]
            fn magnitude(self) -> Outcome<Self> {
                Ok(self.abs())
            }
        }
    )*};
}
for_each_number!(integers, floats);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_wraps() {
        let message = |outcome: Outcome<i32>| outcome.unwrap_err().to_string();
        assert_eq!(message(i32::MAX.plus(1)), "overflow: 2147483647 + 1 does not fit in i32");
        assert_eq!(message(7.over(0)), "division by zero: 7 / 0");
        assert_eq!(message(i32::MIN.magnitude()), "2147483648 does not fit in i32");
        assert_eq!(message(1.shifted_left(31)), "2147483648 does not fit in i32");
        assert_eq!(message(truncate(f64::NAN)), "NaN does not fit in i32");
        assert_eq!(message((1_i64 << 40).to()), "1099511627776 does not fit in i32");
        assert_eq!(truncate::<i32>(-2.9), Ok(-2));
    }
}
