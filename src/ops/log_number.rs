//! `number(path, label)`, which finds a result in a program's log.

use super::parse::{FromText, excerpt, is_number};
use super::text::cannot_read;
use crate::diagnostics::failure::{Outcome, bail};
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;

/// How much of the file is searched at once.
const BLOCK: u64 = 1 << 16;
/// How far after its label a number may end.
const REACH: u64 = 4096;
/// The most bytes in a number. C's `%f` writes over 300 digits for the largest.
const LONGEST: usize = 400;

/// The number that follows the last `label` in the file, on the same line.
pub fn number(path: &str, label: &str) -> Outcome<f64> {
    if label.is_empty() {
        bail!("`number` needs a label that is not empty; for a whole file, use `parse` and `read`");
    }
    let found = File::open(path).and_then(|file| after_last(&file, label.as_bytes()));
    let label = excerpt(label);
    let Some(rest) = found.map_err(|error| cannot_read(path, error))? else {
        bail!("`{path}` does not have the label {label}");
    };
    let rest = String::from_utf8_lossy(&rest);
    match first_number(rest.split(['\n', '\r']).next().unwrap_or_default()) {
        Ok(number) => Ok(number),
        Err(fault) => bail!("after the last {label} in `{path}`, {fault}"),
    }
}

/// The bytes after the last `label` that is no part of a longer word. The search begins at the end of
/// the file, so its size does not matter.
fn after_last(file: &File, label: &[u8]) -> io::Result<Option<Vec<u8>>> {
    let is_word = |byte: &u8| byte.is_ascii_alphanumeric() || *byte == b'_';
    let joins =
        |own: Option<&u8>, next: Option<&u8>| own.is_some_and(is_word) && next.is_some_and(is_word);
    let size = file.metadata()?.len();
    for block in (0..size.div_ceil(BLOCK)).rev().map(|number| number * BLOCK) {
        // The byte before the block shows whether a label at its start is a whole word.
        let start = block.saturating_sub(1);
        let end = size.min(block + BLOCK + label.len() as u64 + REACH);
        let mut bytes = vec![0; (end - start) as usize];
        file.read_exact_at(&mut bytes, start)?;
        let own = (block - start) as usize..(block + BLOCK - start) as usize;
        let is_whole = |&at: &usize| {
            !joins(label.first(), bytes[..at].last())
                && !joins(label.last(), bytes.get(at + label.len()))
        };
        let found =
            memchr::memmem::rfind_iter(&bytes, label).filter(|at| own.contains(at)).find(is_whole);
        if let Some(at) = found {
            let mut rest = bytes.split_off(at + label.len());
            if end < size {
                // The last word may have been cut, and a part of a number is another number.
                let is_gap = |byte: &u8| byte.is_ascii_whitespace() || *byte == b',';
                rest.truncate(rest.iter().rposition(is_gap).unwrap_or(0));
            }
            return Ok(Some(rest));
        }
    }
    Ok(None)
}

/// The number at the start of `line`. Any words before it might mean that it is another number than the
/// label's, so only punctuation and a unit are passed over.
fn first_number(line: &str) -> Result<f64, String> {
    let text = without_punctuation(line);
    let text = without_unit(text).map_or(text, without_punctuation);
    let word = text.split_whitespace().next().unwrap_or_default();
    if word.is_empty() {
        return Err("the line has no number".into());
    }
    let mut splits =
        (1..=word.len().min(LONGEST)).rev().filter_map(|end| word.split_at_checked(end));
    let number = match splits.find(|(start, _)| is_number(start)) {
        Some((number, rest)) if may_follow(number, rest) => number,
        None if !word.starts_with('*') => {
            return Err(format!("{} comes in place of a number", excerpt(text.trim_end())));
        }
        _ => word,
    };
    f64::from_text(number).map_err(|fault| format!("{} {fault}", excerpt(number)))
}

fn without_punctuation(mut text: &str) -> &str {
    const SIGNS: [&str; 9] = ["=>", "->", "=", ":", ",", ";", "|", "\"", "'"];
    loop {
        text = text.trim_start();
        text = match SIGNS.iter().find_map(|sign| text.strip_prefix(sign)) {
            Some(rest) => rest,
            None if text.starts_with("..") || text.starts_with(". ") => {
                text.trim_start_matches('.')
            }
            None => return text,
        };
    }
}

/// What follows a unit in brackets, such as `(J/m2)` or `[1/s]`.
fn without_unit(text: &str) -> Option<&str> {
    let (unit, rest) = text.strip_prefix(['(', '['])?.split_once([')', ']'])?;
    let is_value = unit.split([',', ' ']).any(is_number);
    (!is_value && !unit.contains('*') || rest.trim_start().starts_with(['=', ':'])).then_some(rest)
}

/// Whether `rest` is a unit, punctuation or the next column, and not more of something like `1,234`,
/// `12:30`, `2024-01-05` or `1.5E+`.
fn may_follow(number: &str, rest: &str) -> bool {
    let is_in_words = !number.ends_with(|c: char| c.is_ascii_digit() || c == '.');
    match rest.to_ascii_lowercase().as_bytes() {
        [b'a'..=b'z' | b'0'..=b'9' | b'_', ..] if is_in_words => false,
        [b'e' | b'd'] | [b'e' | b'd', b'+' | b'-', ..] => false,
        [b',' | b'+' | b'-', b'0'..=b'9', ..] => number.contains('.'),
        [b';' | b'|', ..] => true,
        [b'0'..=b'9', ..] | [_, b'0'..=b'9', ..] => false,
        _ => !rest.starts_with("×"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn punctuation_and_units_are_passed_over() {
        let lines = [
            " = 1.5D+00 J",
            "\": 1.5, \"next\": 2",
            " (J/m2) ....... 1.5",
            " [1/s]: 1.5eV",
            " . . . => 1.5.",
            ",1.5,2.5",
            " 0.15E+01-0.25E+01",
        ];
        assert_eq!(lines.map(first_number), [const { Ok(1.5) }; 7]);
        assert_eq!([" -.5", " 1.5-103"].map(first_number), [Ok(-0.5), Ok(1.5e-103)]);
        assert!(first_number(" = NaN,").unwrap().is_nan());
    }

    #[test]
    fn another_number_is_never_taken() {
        let lines = [
            ": not reached after 100 steps",
            " = ***** at step 5",
            " information 3",
            " (1.5, 2.5) 7",
            " 1,234",
            " 12:30:05",
            " 2024-01-05",
            " 1.50001.2500",
            " 1.5-103.25",
            " 1.5E+",
            " 1.5x10^3",
            " 1e999",
            " =",
        ];
        lines.iter().for_each(|line| assert!(first_number(line).is_err(), "{line}"));
    }
}
