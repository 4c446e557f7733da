//! Arranges the lines of HWL in a tree by their indentation, and sets the comments aside.

use super::limits::MAX_NESTING;
use super::text::{Parsed, Text};
use crate::diagnostic::{Diagnostic, Span};
use std::cmp::Ordering;

pub struct Outline<'a> {
    pub lines: Vec<Line<'a>>,
    pub comments: Vec<Span>,
}

/// A logical line, which goes on while a bracket is open, with the lines indented under it.
pub struct Line<'a> {
    indent: &'a str,
    /// Comments inside it are replaced by blanks, so that it is as long as its span.
    code: String,
    span: Span,
    pub children: Vec<Line<'a>>,
}

impl Line<'_> {
    pub fn text(&self) -> Text<'_> {
        Text { value: &self.code, span: self.span }
    }

    pub fn first_word(&self) -> &str {
        self.text().split_name().map_or("", |(word, _)| word.value)
    }

    /// The span of the lines indented under this one.
    pub fn under(&self) -> Option<Span> {
        Some(self.children.first()?.span.to(self.extent()))
    }

    /// The span from the start of this line to the end of its last descendant.
    fn extent(&self) -> Span {
        self.span.to(self.children.last().map_or(self.span, Line::extent))
    }
}

pub fn outline(source: &str) -> Parsed<Outline<'_>> {
    let Outline { lines, comments } = flat(source)?;
    let mut rest = lines.into_iter().peekable();
    let lines = siblings(&mut rest, 0)?;
    rest.next().map_or(Ok(Outline { lines, comments }), |line| Err(misaligned(&line)))
}

fn siblings<'a>(
    lines: &mut std::iter::Peekable<impl Iterator<Item = Line<'a>>>,
    depth: usize,
) -> Parsed<Vec<Line<'a>>> {
    let mut found: Vec<Line> = lines.next().into_iter().collect();
    while let (Some(last), Some(next)) = (found.last_mut(), lines.peek()) {
        match compare(next, last)? {
            Ordering::Less => break,
            Ordering::Equal => found.extend(lines.next()),
            Ordering::Greater if !last.children.is_empty() => return Err(misaligned(next)),
            Ordering::Greater if depth > MAX_NESTING => {
                return next
                    .text()
                    .error(format!("blocks are nested more than {MAX_NESTING} deep"));
            }
            Ordering::Greater => last.children = siblings(lines, depth + 1)?,
        }
    }
    Ok(found)
}

fn misaligned(line: &Line) -> Box<Diagnostic> {
    Diagnostic::new(line.span, "this line's indentation matches no line above it").into()
}

/// Compares the indentation of two lines. It is an error if the answer depends on the width of a
/// tab.
fn compare(line: &Line, above: &Line) -> Parsed<Ordering> {
    let width = |indent: &str, tab: usize| {
        indent
            .chars()
            .fold(0, |width, blank| if blank == '\t' { (width / tab + 1) * tab } else { width + 1 })
    };
    match [4, 8].map(|tab| width(line.indent, tab).cmp(&width(above.indent, tab))) {
        [narrow, wide] if narrow == wide => Ok(narrow),
        _ => Err(Diagnostic::new(
            line.span,
            "which block this line is in depends on the width of a tab",
        )
        .related(above.span, "this line is indented the other way")
        .help("indent with tabs or with spaces, not both")
        .into()),
    }
}

/// Splits `source` into logical lines, none of which has children yet.
fn flat(source: &str) -> Parsed<Outline<'_>> {
    let mut comments = Vec::new();
    let mut lines: Vec<Line> = Vec::new();
    let mut start = 0;
    let mut open = 0;
    for raw in source.split_inclusive('\n') {
        let whole = Text { value: raw, span: (start..start + raw.len()).into() };
        start += raw.len();
        let indent = &raw[..raw.len() - raw.trim_start().len()];
        // A puppet's command line has no quoting, and its brackets need not match.
        let is_outermost = lines.first().is_none_or(|first| first.indent == indent);
        let is_command = open == 0
            && is_outermost
            && whole.trim().split_name().is_some_and(|(_, rest)| rest.value.starts_with('='));
        let outside_strings =
            || whole.unquoted_chars().find(|(_, letter, _)| *letter == '#').map(|(at, ..)| at);
        let comment = if is_command { raw.find('#') } else { outside_strings() };
        comments.extend(comment.map(|at| whole.from(at).trim().span));
        let code = whole.part(0..comment.unwrap_or(raw.len())).trim();
        match lines.last_mut() {
            _ if code.value.is_empty() => continue,
            Some(line) if open > 0 => {
                line.code += &" ".repeat(code.span.start - line.span.end);
                line.code += code.value;
                line.span.end = code.span.end;
            }
            _ => lines.push(Line {
                indent,
                code: code.value.into(),
                span: code.span,
                children: Vec::new(),
            }),
        }
        if !is_command {
            let change = |(_, letter, _): (usize, char, i32)| {
                i32::from("([{".contains(letter)) - i32::from(")]}".contains(letter))
            };
            open = (open + code.unquoted_chars().map(change).sum::<i32>()).max(0);
        }
    }
    match lines.last().filter(|_| open > 0) {
        Some(line) => {
            let first = source[line.span.start..].lines().next().unwrap_or_default().trim_end();
            let span = (line.span.start..line.span.start + first.len()).into();
            Err(Diagnostic::new(span, "a bracket or a quote on this line is never closed").into())
        }
        None => Ok(Outline { lines, comments }),
    }
}
