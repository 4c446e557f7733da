//! Indented lines of text, each with a remark in a column beside it.

use crate::plan::TEMPORARY;
use std::collections::HashMap;

/// Remarks line up at this column, unless their line is longer.
const REMARK_COLUMN: usize = 48;

#[derive(Default)]
pub struct AnnotatedText {
    lines: Vec<(String, String)>,
    /// The indentation of the next line.
    pub indent: usize,
}

impl AnnotatedText {
    pub fn line(&mut self, text: &str, remark: &str) {
        self.lines.push((" ".repeat(self.indent) + text, remark.into()));
    }

    /// The position that the next line will have.
    pub fn next_line(&self) -> usize {
        self.lines.len()
    }

    /// Writes `label` at the current indentation into the blank start of the line at `position`.
    pub fn label(&mut self, position: usize, label: &str) {
        if let Some((text, _)) = self.lines.get_mut(position) {
            text.replace_range(self.indent..self.indent + label.len(), label);
        }
    }

    /// The whole text, with the temporaries numbered in the order of their first use.
    pub fn finish(self) -> String {
        let mut numbers = HashMap::new();
        let mut rename = |text: &str| -> String {
            let part = |(index, part): (usize, &str)| {
                let next = numbers.len() + 1;
                if index % 2 == 0 {
                    part.into()
                } else {
                    format!("%{}", numbers.entry(part.to_owned()).or_insert(next))
                }
            };
            text.split(TEMPORARY).enumerate().map(part).collect()
        };
        let line = |(text, remark): &(String, String)| match (rename(text), rename(remark)) {
            (text, remark) if remark.is_empty() => format!("{text}\n"),
            (text, remark) => format!("{text:REMARK_COLUMN$}  # {remark}\n"),
        };
        self.lines.iter().map(line).collect()
    }
}
