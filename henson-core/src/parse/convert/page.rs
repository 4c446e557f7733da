//! The lines of a converted workflow, among which the source's comments and blank lines are put.

use crate::diagnostic::Span;
use crate::parse::text::Text;
use crate::parse::value::{Value, bare_or_quoted};

/// A list that makes its line longer than this has a line for each item.
const WIDTH: usize = 100;

pub struct Page<'a> {
    source: &'a str,
    comments: Vec<Span>,
    rows: Vec<Row>,
    /// The parts of the source that rows say, each with its row.
    anchors: Vec<(Span, usize)>,
    /// One level of indentation.
    step: &'static str,
    depth: usize,
}

#[derive(Default)]
struct Row {
    indent: String,
    text: String,
    origin: Option<Span>,
    /// Comments, and blank lines.
    above: Vec<String>,
    beside: Option<String>,
}

/// A value in TOML's syntax, with the place that it comes from.
pub type Item = (String, Span);

impl<'a> Page<'a> {
    pub fn new(source: &'a str, comments: Vec<Span>, step: &'static str) -> Self {
        Self { source, comments, rows: Vec::new(), anchors: Vec::new(), step, depth: 0 }
    }

    /// Adds a line, which gets the comments of what stands at `places` in the source.
    pub fn row(&mut self, text: impl Into<String>, places: impl IntoIterator<Item = Span>) {
        let first = self.anchors.len();
        self.anchors.extend(places.into_iter().map(|place| (place, self.rows.len())));
        let origin = self.anchors.get(first).map(|(place, _)| *place);
        let indent = self.step.repeat(self.depth);
        self.rows.push(Row { indent, text: text.into(), origin, ..Row::default() });
    }

    /// Sets the next line apart, with its comments.
    pub fn gap(&mut self) {
        self.row("", None);
    }

    pub fn indent(&mut self) {
        self.depth += 1;
    }

    pub fn outdent(&mut self) {
        self.depth -= 1;
    }

    /// `key = value`, which stands at `place` in the source.
    pub fn setting(&mut self, key: &str, place: Span, value: Value) {
        let key = bare_or_quoted(key);
        if value.raw().is_array() {
            let items = value.items().into_iter().map(|item| (item.inline(), item.span()));
            self.list(&key, Some(place), items.collect());
        } else {
            self.row(format!("{key} = {}", value.inline()), [place, value.span()]);
        }
    }

    /// `key = [items]`, on one line if they were on one and fit.
    pub fn list(&mut self, key: &str, place: Option<Span>, items: Vec<Item>) {
        let texts: Vec<_> = items.iter().map(|(text, _)| text.as_str()).collect();
        let line = format!("{key} = [{}]", texts.join(", "));
        let whole = items.first().zip(items.last()).map(|(first, last)| first.1.to(last.1));
        let was_one_line =
            whole.is_none_or(|whole| !self.source[whole.start..whole.end].contains('\n'));
        if was_one_line && line.chars().count() <= WIDTH {
            return self.row(line, place.into_iter().chain(whole));
        }
        self.row(format!("{key} = ["), place);
        self.indent();
        items.into_iter().for_each(|(text, place)| self.row(text + ",", [place]));
        self.outdent();
        self.row("]", None);
    }

    /// The text, and for each of its lines the place in the source that it comes from.
    pub fn finish(mut self) -> (String, Vec<Span>) {
        self.gap();
        self.place_comments();
        let (mut lines, mut origins): (Vec<String>, Vec<Span>) = Default::default();
        for Row { indent, text, origin, above, beside } in self.rows {
            let beside = beside.map(|comment| format!("  {comment}")).unwrap_or_default();
            for line in above.into_iter().chain([text + &beside]) {
                if !line.is_empty() {
                    lines.push(format!("{indent}{line}\n"));
                } else if lines.last().is_some_and(|last| last != "\n") {
                    lines.push("\n".into());
                }
            }
            origins.resize(lines.len(), origin.or(origins.last().copied()).unwrap_or_default());
        }
        lines.pop_if(|last| last == "\n");
        (lines.concat(), origins)
    }

    /// A comment stays with what it follows on its line. Any other goes above what comes next.
    fn place_comments(&mut self) {
        let mut start = 0;
        for line in self.source.split_inclusive('\n') {
            self.comments.extend(line.trim().is_empty().then(|| Span::from(start..start)));
            start += line.len();
        }
        self.comments.sort();
        self.anchors.sort();
        for comment in &self.comments {
            // TOML allows no control character in a comment.
            let text = self.source[comment.start..comment.end].replace(char::is_control, " ");
            let text = text.trim_end().to_owned();
            let next = self.anchors.partition_point(|(place, _)| place.start < comment.start);
            let is_near = |(place, _): &&(Span, usize)| {
                let between = self.source.get(place.end..comment.start);
                !text.is_empty() && between.is_none_or(|between| !between.contains('\n'))
            };
            match self.anchors[..next].last().filter(is_near) {
                Some(&(_, row)) => {
                    let row = &mut self.rows[row];
                    row.above.extend(row.beside.replace(text));
                }
                None => {
                    let row = self.anchors.get(next).map_or(self.rows.len() - 1, |(_, row)| *row);
                    self.rows[row].above.push(text);
                }
            }
        }
    }
}

/// A statement that may take several lines, on one.
pub fn one_line(text: Text) -> String {
    let (text, mut line, mut next) = (text.trim(), String::new(), 0);
    for (at, letter, _) in text.code() {
        line += &text.value[next..at].replace('\n', "\\n");
        next = at + letter.len_utf8();
        if !letter.is_whitespace() {
            line.push(letter);
        } else if !line.ends_with(' ') {
            line.push(' ');
        }
    }
    line + &text.value[next..].replace('\n', "\\n")
}
