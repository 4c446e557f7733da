//! Lays out a converted workflow, and carries over the source's comments and blank lines.

use crate::diagnostic::Span;
use crate::parse::text::Text;
use crate::parse::value::{Value, bare_or_quoted};

/// A list that would make its line longer than this gets a line for each item.
const WIDTH: usize = 100;

pub struct Layout<'a> {
    source: &'a str,
    comments: Vec<Span>,
    rows: Vec<OutputLine>,
    /// The spans of the source that have been converted, each with the index of its output line.
    anchors: Vec<(Span, usize)>,
    /// One level of indentation.
    step: &'static str,
    depth: usize,
}

#[derive(Default)]
struct OutputLine {
    indent: String,
    text: String,
    origin: Option<Span>,
    /// The comments and blank lines that come before it.
    above: Vec<String>,
    beside: Option<String>,
}

/// A value in TOML's syntax, with its span in the source.
pub type ListItem = (String, Span);

impl<'a> Layout<'a> {
    pub fn new(source: &'a str, comments: Vec<Span>, step: &'static str) -> Self {
        Self { source, comments, rows: Vec::new(), anchors: Vec::new(), step, depth: 0 }
    }

    /// Adds a line, which gets the comments that belong to `spans` of the source.
    pub fn row(&mut self, text: impl Into<String>, spans: impl IntoIterator<Item = Span>) {
        let first = self.anchors.len();
        self.anchors.extend(spans.into_iter().map(|span| (span, self.rows.len())));
        let origin = self.anchors.get(first).map(|(span, _)| *span);
        let indent = self.step.repeat(self.depth);
        self.rows.push(OutputLine { indent, text: text.into(), origin, ..OutputLine::default() });
    }

    /// Adds a blank line before the next line and its comments.
    pub fn gap(&mut self) {
        self.row("", None);
    }

    pub fn indent(&mut self) {
        self.depth += 1;
    }

    pub fn outdent(&mut self) {
        self.depth -= 1;
    }

    /// Adds `key = value`, whose key is at `span` in the source.
    pub fn setting(&mut self, key: &str, span: Span, value: Value) {
        let key = bare_or_quoted(key);
        if value.raw().is_array() {
            let items = value.items().into_iter().map(|item| (item.inline(), item.span()));
            self.list(&key, Some(span), items.collect());
        } else {
            self.row(format!("{key} = {}", value.inline()), [span, value.span()]);
        }
    }

    /// Adds `key = [items]`, on one line if the items were on one and still fit.
    pub fn list(&mut self, key: &str, span: Option<Span>, items: Vec<ListItem>) {
        let texts: Vec<_> = items.iter().map(|(text, _)| text.as_str()).collect();
        let line = format!("{key} = [{}]", texts.join(", "));
        let whole = items.first().zip(items.last()).map(|(first, last)| first.1.to(last.1));
        let was_one_line =
            whole.is_none_or(|whole| !self.source[whole.start..whole.end].contains('\n'));
        if was_one_line && line.chars().count() <= WIDTH {
            return self.row(line, span.into_iter().chain(whole));
        }
        self.row(format!("{key} = ["), span);
        self.indent();
        for (text, span) in items {
            self.row(text + ",", [span]);
        }
        self.outdent();
        self.row("]", None);
    }

    /// Returns the text, and for each of its lines the span of the source that it comes from.
    pub fn finish(mut self) -> (String, Vec<Span>) {
        self.gap();
        self.place_comments();
        let mut lines: Vec<String> = Vec::new();
        let mut origins: Vec<Span> = Vec::new();
        for OutputLine { indent, text, origin, above, beside } in self.rows {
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

    /// A comment after code stays beside that code. Any other goes above the code that follows it.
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
            let next = self.anchors.partition_point(|(span, _)| span.start < comment.start);
            let is_near = |(span, _): &&(Span, usize)| {
                let between = self.source.get(span.end..comment.start);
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

/// Joins the lines of a statement into one.
pub fn one_line(text: Text) -> String {
    let text = text.trim();
    let mut line = String::new();
    let mut next = 0;
    for (at, letter, _) in text.unquoted_chars() {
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
