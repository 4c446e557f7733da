//! The one reader of values in text, for cells, logs, `parse` and what commands print.

use super::number::Integer;
use crate::diagnostics::failure::{Failure, Outcome};
use crate::value::for_each_number;
use std::any::type_name;
use std::str::FromStr;

/// A type whose values can be read from text.
pub trait FromText: Sized {
    /// Reads `text`, which has no blanks at its ends. An error is a phrase whose subject is the text.
    fn from_text(text: &str) -> Result<Self, String>;

    /// `parse(T, text)`. Blanks and line ends around the value are ignored.
    fn parse_text(text: &str) -> Outcome<Self> {
        let text = text.trim();
        Self::from_text(text)
            .map_err(|fault| Failure::new(format_args!("{} {fault}", excerpt(text))))
    }
}

/// The start of `text` in backticks, for a message.
pub(super) fn excerpt(text: &str) -> String {
    const LONGEST: usize = 100;
    if text.is_empty() {
        return "an empty text".into();
    }
    let mut shown = String::new();
    for letter in text.chars().take(LONGEST) {
        if letter.is_control() { shown.extend(letter.escape_debug()) } else { shown.push(letter) }
    }
    format!("`{shown}{}`", if text.chars().nth(LONGEST).is_some() { "…" } else { "" })
}

/// Rewrites a number that Fortran, C or a word processor has written into Rust's syntax.
fn respelled(text: &str) -> String {
    let mut text = text.replace('\u{2212}', "-").to_ascii_lowercase();
    let body = text.trim_start_matches(['+', '-']);
    if body.starts_with("nan(") && body.ends_with(')') {
        return "nan".into();
    }
    // Fortran drops the letter from an exponent of three digits.
    if let [.., b'0'..=b'9' | b'.', b'+' | b'-', _, _, _] = body.as_bytes()
        && body.contains('.')
    {
        text.insert(text.len() - 4, 'e');
    }
    text.replace(['d', 'q'], "e")
}

/// Whether `text` is written as a number, even if as one that is too large.
pub(super) fn is_number(text: &str) -> bool {
    respelled(text).parse::<f64>().is_ok()
}

fn float<T: FromStr + Copy + Into<f64>>(text: &str) -> Result<T, String> {
    match text.parse::<T>().or_else(|_| respelled(text).parse()) {
        Ok(value) if value.into().is_infinite() && text.contains(|c: char| c.is_ascii_digit()) => {
            Err(format!("is too large for {}", type_name::<T>()))
        }
        Ok(value) => Ok(value),
        Err(_) if text.starts_with('*') && text.bytes().all(|byte| byte == b'*') => {
            Err("is how Fortran prints a number that is too wide for its format".into())
        }
        Err(_) => Err("is not a number".into()),
    }
}

/// Programs and spreadsheets also write whole numbers as `12.0` or `1.00E+05`.
fn integer<T: Integer>(text: &str) -> Result<T, String> {
    /// From here on, an `f64` may have rounded what was written.
    const INEXACT: f64 = (1_u64 << f64::MANTISSA_DIGITS) as f64;
    let too_large = || format!("does not fit in {}", type_name::<T>());
    let wide = match text.parse::<i128>() {
        Ok(wide) => wide,
        Err(_) => match float::<f64>(text)? {
            value if value.fract() != 0.0 => return Err("is not a whole number".into()),
            value if value.abs() < INEXACT => value as i128,
            value if T::try_from(value as i128).is_err() => return Err(too_large()),
            _ => return Err("is too large to be exact, unless all its digits are written".into()),
        },
    };
    T::try_from(wide).map_err(|_| too_large())
}

macro_rules! read_with {
    ($type:ty, $read:ident) => {
        impl FromText for $type {
            fn from_text(text: &str) -> Result<Self, String> {
                $read(text)
            }
        }
    };
}
macro_rules! read_integer {
    ($type:ty) => {
        read_with!($type, integer);
    };
}
macro_rules! read_float {
    ($type:ty) => {
        read_with!($type, float);
    };
}
for_each_number!(read_integer, read_float);

impl FromText for bool {
    fn from_text(text: &str) -> Result<Self, String> {
        let is_any = |words: [&str; 5]| words.iter().any(|word| word.eq_ignore_ascii_case(text));
        match is_any(["true", "yes", "1", "t", ".true."]) {
            false if !is_any(["false", "no", "0", "f", ".false."]) => {
                Err("is neither `true` nor `false`".into())
            }
            value => Ok(value),
        }
    }
}

impl FromText for String {
    fn from_text(text: &str) -> Result<Self, String> {
        Ok(text.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse<T: FromText>(text: &str) -> Outcome<T> {
        T::parse_text(text)
    }

    fn fault<T: FromText + std::fmt::Debug>(text: &str) -> String {
        parse::<T>(text).unwrap_err().to_string()
    }

    #[test]
    fn numbers_are_read_as_programs_write_them() {
        let written = [" 1.5D+03\n", "1.5-103", "-.5+100", "2q0", "\u{2212}7.", "-Infinity"];
        let expected = [1.5e3, 1.5e-103, -0.5e100, 2.0, -7.0, f64::NEG_INFINITY];
        assert_eq!(written.map(|text| parse::<f64>(text).unwrap()), expected);
        assert!(parse::<f32>("-nan(ind)").unwrap().is_nan());
        assert_eq!(["+12", "12.0", "1.20E+01"].map(|text| parse::<u8>(text).unwrap()), [12; 3]);
        assert_eq!(parse("18446744073709551615"), Ok(u64::MAX));
        assert_eq!([parse("TRUE"), parse("F")], [Ok(true), Ok(false)]);
    }

    #[test]
    fn nothing_is_rounded_or_guessed() {
        assert_eq!(fault::<f64>("1,5"), "`1,5` is not a number");
        assert_eq!(fault::<f64>("10-200"), "`10-200` is not a number");
        assert_eq!(fault::<f64>(" "), "an empty text is not a number");
        assert_eq!(fault::<f32>("1e39"), "`1e39` is too large for f32");
        assert_eq!(fault::<i64>("2.5"), "`2.5` is not a whole number");
        assert_eq!(fault::<i64>("nan"), "`nan` is not a whole number");
        assert_eq!(fault::<u8>("-1"), "`-1` does not fit in u8");
        assert!(fault::<i64>("9007199254740993.0").contains("too large to be exact"));
        assert!(fault::<f64>("*****").contains("Fortran"));
    }
}
