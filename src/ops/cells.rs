//! Values as the cells of a table hold them, for reading and for writing.

use super::parse::{FromText, excerpt};
use crate::value::for_each_number;
use std::borrow::Cow;
use std::fmt::Write;

/// A value that a cell can hold.
pub trait Cell {
    /// Appends it to a row of a CSV file.
    fn write(&self, row: &mut String);
}

/// The values of one column.
pub trait Column {
    /// Adds the value in `cell`. An error is a phrase whose subject is the cell.
    fn add(&mut self, cell: &str, place: CellPlace) -> Result<(), String>;
    /// The value that was added last.
    fn last_cell(&self) -> Option<&dyn Cell>;
    /// Gives back the memory that no cell has filled.
    fn finish(&mut self);
}

macro_rules! cell {
    ($type:ty, |$cell:ident, $place:pat_param| $text:expr) => {
        impl Column for Vec<$type> {
            fn add(&mut self, $cell: &str, $place: CellPlace) -> Result<(), String> {
                <$type>::from_text(&$text).map(|value| self.push(value))
            }

            fn last_cell(&self) -> Option<&dyn Cell> {
                self.last().map(|value| value as _)
            }

            fn finish(&mut self) {
                self.shrink_to_fit();
            }
        }
    };
    ($type:ty) => {
        cell!($type, |cell, place| place.plain_number(cell));
        cell!(written $type);
    };
    (written $type:ty) => {
        impl Cell for $type {
            /// This is the shortest text that reads back as the same value.
            fn write(&self, row: &mut String) {
                let _ = write!(row, "{self:?}");
            }
        }
    };
}
for_each_number!(cell, cell);
cell!(bool, |cell, _| cell);
cell!(written bool);
cell!(String, |cell, _| cell
    .strip_prefix('\'')
    .filter(|text| needs_apostrophe(text))
    .unwrap_or(cell));

impl Cell for String {
    fn write(&self, row: &mut String) {
        self.as_str().write(row);
    }
}

impl Cell for &str {
    fn write(&self, row: &mut String) {
        let text = if needs_apostrophe(self) { &format!("'{self}") } else { *self };
        if text.is_empty() || text.contains([',', ';', '\t', '"', '\n', '\r']) {
            let _ = write!(row, "\"{}\"", text.replace('"', "\"\""));
        } else {
            row.push_str(text);
        }
    }
}

/// Whether a spreadsheet would run `text` as a formula, or change it into a number or a date, as it
/// does `007`, `3-4` and `oct4`. Text with an apostrophe before it is left alone.
fn needs_apostrophe(text: &str) -> bool {
    const EXACT_DIGITS: usize = 15;
    let text = text.trim_start_matches('\'');
    let is_unchanged = text.len() <= EXACT_DIGITS
        && text.parse::<f64>().is_ok_and(|number| number.to_string() == text);
    let is_numeric = text.starts_with(|c: char| c.is_ascii_digit() || c == '.')
        && text.contains(|c: char| c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_digit() || " .,:/+-eE%".contains(c));
    let is_formula = text.trim_start().starts_with(['=', '+', '-', '@']);
    (is_numeric || is_formula || is_month_and_number(text)) && !is_unchanged
}

fn is_month_and_number(text: &str) -> bool {
    const MONTHS: &str =
        "january february march april may june july august september october november december";
    let word = text.trim_matches(|c: char| c.is_ascii_digit() || " -/".contains(c));
    let is_month =
        |month: &str| month.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    word.len() >= 3
        && text.contains(|c: char| c.is_ascii_digit())
        && MONTHS.split(' ').any(is_month)
}

/// What a table's numbers show of its decimal mark. `1,234` and `1.234` do not show it, so they are
/// read with a decimal mark, and refused at the end unless the other numbers bear that out.
pub struct DecimalMarks {
    separator: u8,
    /// For the point and the comma: whether some number certainly has it as its decimal mark.
    is_certain: [bool; 2],
    /// For each of the two, the row and the description of the first number that may group digits with it.
    doubts: [Option<(u64, String)>; 2],
}

/// Where a cell is, with what is known of its table.
pub struct CellPlace<'a> {
    marks: &'a mut DecimalMarks,
    row: u64,
    column: &'a str,
}

const MARKS: [char; 2] = ['.', ','];

impl DecimalMarks {
    pub(super) fn new(separator: u8) -> Self {
        Self { separator, is_certain: [false; 2], doubts: [None, None] }
    }

    pub(super) fn at<'a>(&'a mut self, row: u64, column: &'a str) -> CellPlace<'a> {
        CellPlace { marks: self, row, column }
    }

    /// The row of a number that stays ambiguous, and what to say of it.
    pub(super) fn doubt(&self) -> Option<(u64, String)> {
        let [has_points, has_commas] = self.is_certain;
        // Spreadsheets separate cells with semicolons where the decimal mark is a comma.
        let means_points = !has_commas && (has_points || self.separator != b';');
        let [point, comma] = self.doubts.clone();
        point.filter(|_| !means_points).or(comma.filter(|_| has_points || !has_commas))
    }
}

impl CellPlace<'_> {
    /// The number in `cell` with a decimal point, and with no marks between groups of digits.
    fn plain_number(self, cell: &str) -> Cow<'_, str> {
        let is_mark = |c: char| MARKS.contains(&c) || " '’\u{a0}\u{202f}".contains(c);
        let Some((at, mark)) = cell.char_indices().rfind(|(_, c)| is_mark(*c)) else {
            return cell.into();
        };
        let (whole, fraction) = (&cell[..at], &cell[at + mark.len_utf8()..]);
        let kind = MARKS.iter().position(|known| *known == mark).filter(|_| !whole.contains(mark));
        let Some(kind) = kind else {
            self.marks.is_certain[0] |= mark == ',';
            self.marks.is_certain[1] |= mark == '.';
            return if is_grouped(cell, mark) {
                cell.replace(mark, "").into()
            } else {
                cell.into()
            };
        };
        if !is_grouped(cell, mark) {
            self.marks.is_certain[kind] = true;
        } else if self.marks.doubts[kind].is_none() {
            let fault = format!(
                "in the column `{}`, {} may mean {whole}{fraction} or {whole}.{fraction}; write it as `{whole}{fraction}` or `{whole}{mark}{fraction}0`",
                self.column,
                excerpt(cell)
            );
            self.marks.doubts[kind] = Some((self.row, fault));
        }
        match whole.chars().find(|&c| is_mark(c)) {
            None if mark == '.' => cell.into(),
            None => format!("{whole}.{fraction}").into(),
            Some(group) if is_grouped(whole, group) => {
                format!("{}.{fraction}", whole.replace(group, "")).into()
            }
            Some(_) => cell.into(),
        }
    }
}

/// Whether `text` is a whole number with `mark` between its groups of three digits.
fn is_grouped(text: &str, mark: char) -> bool {
    let digits = text.trim_start_matches(['+', '-', '\u{2212}']);
    let is_group = |(index, group): (usize, &str)| {
        (group.len() == 3 || index == 0 && (1..3).contains(&group.len()))
            && group.bytes().all(|byte| byte.is_ascii_digit())
    };
    !digits.starts_with('0') && digits.split(mark).enumerate().all(is_group)
}
