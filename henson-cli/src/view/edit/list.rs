//! A TOML array whose entries take their comments with them.
//!
//! toml_edit files a comment at the end of a line under the next value, so its own `insert` and
//! `remove` would give that comment to the wrong statement.

use toml_edit::{Array, RawString, Value};

pub const INDENT: &str = "  ";

pub struct Entry {
    pub value: Value,
    /// The comments and blank lines above it.
    pub above: Vec<String>,
    /// The rest of its last line.
    pub beside: String,
}

#[derive(Default)]
pub struct List {
    pub entries: Vec<Entry>,
    /// The rest of the line that opens it.
    opening: String,
    /// The comments below the last entry.
    pub closing: Vec<String>,
    /// Of its entries, if they have lines of their own.
    pub indent: Option<String>,
}

impl From<Value> for Entry {
    fn from(value: Value) -> Self {
        Self { value, above: Vec::new(), beside: String::new() }
    }
}

impl List {
    /// Any value but an array is a list of one.
    pub fn of(value: &Value) -> Self {
        let Some(array) = value.as_array() else {
            return Self { entries: vec![value.clone().into()], ..Self::default() };
        };
        let text = |raw: Option<&RawString>| {
            raw.and_then(RawString::as_str).unwrap_or_default().to_owned()
        };
        let (mut list, mut gap) = (Self::default(), String::new());
        for value in array {
            let (above, indent) = list.read_gap(&(gap + &text(value.decor().prefix())));
            list.indent = list.indent.or(indent);
            list.entries.push(Entry { above, ..value.clone().into() });
            gap = text(value.decor().suffix());
        }
        list.closing = list.read_gap(&(gap + &text(Some(array.trailing())))).0;
        list
    }

    /// Keeps the end of the line before, and returns the whole lines and the indentation after them.
    fn read_gap(&mut self, gap: &str) -> (Vec<String>, Option<String>) {
        let mut lines = gap.split('\n');
        let beside = self.entries.last_mut().map_or(&mut self.opening, |entry| &mut entry.beside);
        *beside = lines.next().unwrap_or_default().trim_end().into();
        let indent = lines.next_back().map(String::from);
        (lines.map(|line| line.trim().into()).collect(), indent)
    }

    /// Takes out an entry. The comments above it stay, since they may speak of more.
    pub fn remove(&mut self, index: usize) {
        let above = self.entries.remove(index).above;
        self.entries
            .get_mut(index)
            .map_or(&mut self.closing, |next| &mut next.above)
            .splice(..0, above);
    }

    /// Gives the list these values. Each keeps the comments of its equal, or else of its place.
    pub fn refill(&mut self, values: Array) {
        let mut old: Vec<_> = std::mem::take(&mut self.entries).into_iter().map(Some).collect();
        let mut equal = |value: &Value| {
            let is_equal =
                |entry: &mut Entry| value.is_str() && entry.value.as_str() == value.as_str();
            old.iter_mut().find_map(|entry| entry.take_if(is_equal))
        };
        let kept: Vec<_> = values.iter().map(&mut equal).collect();
        for (index, (value, kept)) in values.into_iter().zip(kept).enumerate() {
            let replaced = || match old.get_mut(index).and_then(Option::take) {
                Some(entry) => Entry { value, ..entry },
                None => value.into(),
            };
            self.entries.push(kept.unwrap_or_else(replaced));
        }
    }

    /// The array with a line for each entry, if it opens on a line that starts with `outer`.
    pub fn finish(self, outer: &str) -> Array {
        let indent = self.indent.unwrap_or(format!("{outer}{INDENT}"));
        let lines = |lines: &[String]| -> String {
            lines
                .iter()
                .map(|line| if line.is_empty() { "\n".into() } else { format!("\n{indent}{line}") })
                .collect()
        };
        let (mut array, mut beside) = (Array::new(), self.opening);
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

/// Indents the lines within a value that has moved to a line that starts with `outer`.
pub fn reindent(value: &mut Value, outer: &str) {
    if let Some(table) = value.as_inline_table_mut() {
        table.iter_mut().for_each(|(_, value)| reindent(value, outer));
    } else if let mut list @ List { indent: Some(_), .. } = List::of(value) {
        list.entries
            .iter_mut()
            .for_each(|entry| reindent(&mut entry.value, &format!("{outer}{INDENT}")));
        replace(value, List { indent: None, ..list }.finish(outer));
    }
}
