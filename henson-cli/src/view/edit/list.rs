//! A TOML array whose entries take their comments with them.
//!
//! toml_edit attaches a comment at the end of a line to the next value, so its own `insert` and
//! `remove` would give that comment to the wrong statement.

use toml_edit::{Array, RawString, Value};

pub const INDENT: &str = "  ";

pub struct ListEntry {
    pub value: Value,
    /// The comments and blank lines above it.
    pub above: Vec<String>,
    /// The rest of its last line.
    pub beside: String,
}

#[derive(Default)]
pub struct CommentedList {
    pub entries: Vec<ListEntry>,
    /// The rest of the line that opens it.
    opening: String,
    /// The comments below the last entry.
    pub closing: Vec<String>,
    /// The indentation of its entries, if they have lines of their own.
    pub indent: Option<String>,
}

impl From<Value> for ListEntry {
    fn from(value: Value) -> Self {
        Self { value, above: Vec::new(), beside: String::new() }
    }
}

impl CommentedList {
    /// Reads an array. Any other value counts as a list of one.
    pub fn of(value: &Value) -> Self {
        let Some(array) = value.as_array() else {
            return Self { entries: vec![value.clone().into()], ..Self::default() };
        };
        let text = |raw: Option<&RawString>| {
            raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
        };
        let mut list = Self::default();
        let mut gap = String::new();
        for value in array {
            let (above, indent) = list.read_gap(&(gap + &text(value.decor().prefix())));
            list.indent = list.indent.or(indent);
            list.entries.push(ListEntry { above, ..value.clone().into() });
            gap = text(value.decor().suffix());
        }
        list.closing = list.read_gap(&(gap + &text(Some(array.trailing())))).0;
        list
    }

    /// Reads the text between two entries. Its first line is stored with the entry before, and its
    /// whole lines and its final indentation are returned.
    fn read_gap(&mut self, gap: &str) -> (Vec<String>, Option<String>) {
        let mut lines = gap.split('\n');
        let beside = self.entries.last_mut().map_or(&mut self.opening, |entry| &mut entry.beside);
        *beside = lines.next().unwrap_or_default().trim_end().into();
        let indent = lines.next_back().map(String::from);
        (lines.map(|line| line.trim().into()).collect(), indent)
    }

    /// Removes an entry. The comments above it stay, since they may also be about later entries.
    pub fn remove(&mut self, index: usize) {
        let above = self.entries.remove(index).above;
        self.entries
            .get_mut(index)
            .map_or(&mut self.closing, |next| &mut next.above)
            .splice(..0, above);
    }

    /// Replaces the values. Each keeps the comments of an equal old value, or else those of its
    /// position.
    pub fn refill(&mut self, values: Array) {
        let mut old: Vec<_> = std::mem::take(&mut self.entries).into_iter().map(Some).collect();
        let mut equal = |value: &Value| {
            let is_equal =
                |entry: &mut ListEntry| value.is_str() && entry.value.as_str() == value.as_str();
            old.iter_mut().find_map(|entry| entry.take_if(is_equal))
        };
        let kept: Vec<_> = values.iter().map(&mut equal).collect();
        for (index, (value, kept)) in values.into_iter().zip(kept).enumerate() {
            let replaced = || match old.get_mut(index).and_then(Option::take) {
                Some(entry) => ListEntry { value, ..entry },
                None => value.into(),
            };
            self.entries.push(kept.unwrap_or_else(replaced));
        }
    }

    /// Makes an array with a line for each entry. `outer` is the indentation of the line on which
    /// it opens.
    pub fn finish(self, outer: &str) -> Array {
        let indent = self.indent.unwrap_or(format!("{outer}{INDENT}"));
        let lines = |lines: &[String]| -> String {
            lines
                .iter()
                .map(|line| if line.is_empty() { "\n".into() } else { format!("\n{indent}{line}") })
                .collect()
        };
        let mut array = Array::new();
        let mut beside = self.opening;
        for entry in self.entries {
            array.push_formatted(
                entry.value.decorated(format!("{beside}{}\n{indent}", lines(&entry.above)), ""),
            );
            beside = entry.beside;
        }
        let rest = beside + &lines(&self.closing);
        if !array.is_empty() || !rest.is_empty() {
            array.set_trailing(format!("{rest}\n{outer}"));
            array.set_trailing_comma(true);
        }
        array
    }
}

/// Puts `new` in the place of `old`, between the same blanks and comments.
pub fn replace(old: &mut Value, new: impl Into<Value>) {
    let decor = old.decor().clone();
    *old = new.into();
    *old.decor_mut() = decor;
}

/// Indents the lines within a value that has moved to a line whose indentation is `outer`.
pub fn reindent(value: &mut Value, outer: &str) {
    if let Some(table) = value.as_inline_table_mut() {
        table.iter_mut().for_each(|(_, value)| reindent(value, outer));
    } else if let mut list @ CommentedList { indent: Some(_), .. } = CommentedList::of(value) {
        list.entries
            .iter_mut()
            .for_each(|entry| reindent(&mut entry.value, &format!("{outer}{INDENT}")));
        replace(value, CommentedList { indent: None, ..list }.finish(outer));
    }
}
