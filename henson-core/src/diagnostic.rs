//! Errors in a workflow, and how they are shown.

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};
use std::ops::Range;

/// A range of bytes in the workflow's text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Span {
    pub start: usize,
    pub end: usize,
}

impl Span {
    pub fn to(self, end: Span) -> Span {
        Span { start: self.start, end: end.end.max(self.start) }
    }
}

impl From<Range<usize>> for Span {
    fn from(range: Range<usize>) -> Self {
        Self { start: range.start, end: range.end }
    }
}

/// A value with the span where it was written.
#[derive(Clone, Default, PartialEq)]
pub struct Spanned<T> {
    pub value: T,
    pub span: Span,
}

impl<T> Spanned<T> {
    pub fn new(value: impl Into<T>, span: Span) -> Self {
        Self { value: value.into(), span }
    }
}

/// Shows only the value, so that IR from two different texts can be compared by its `Debug` form.
impl<T: std::fmt::Debug> std::fmt::Debug for Spanned<T> {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        self.value.fmt(f)
    }
}

/// One error.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Diagnostic {
    pub span: Span,
    pub message: String,
    /// A second span that helps to explain the error, with its label.
    pub related: Option<(Span, String)>,
    pub note: Option<String>,
    pub help: Option<String>,
}

impl Diagnostic {
    pub fn new(span: Span, message: impl Into<String>) -> Self {
        Self { span, message: message.into(), related: None, note: None, help: None }
    }

    #[must_use]
    pub fn related(self, span: Span, label: impl Into<String>) -> Self {
        Self { related: Some((span, label.into())), ..self }
    }

    #[must_use]
    pub fn note(self, note: impl Into<String>) -> Self {
        Self { note: Some(note.into()), ..self }
    }

    #[must_use]
    pub fn help(self, help: impl Into<String>) -> Self {
        Self { help: Some(help.into()), ..self }
    }

    /// Suggests the one of `known` that is nearest to `typed`, if any is near.
    #[must_use]
    pub fn suggest<'a>(self, typed: &str, known: impl IntoIterator<Item = &'a str>) -> Self {
        // A typo changes only a few letters, however long the name is.
        let slack = ((typed.len() + 1) / 3).min(8);
        let typed = typed.to_lowercase();
        let distance = |name: &str| strsim::osa_distance(&typed, &name.to_lowercase());
        let similar = known
            .into_iter()
            .filter(|name| name.len() < 256 && name.len().abs_diff(typed.len()) <= slack);
        let nearest = similar.map(|name| (distance(name), name)).min();
        match nearest.filter(|(distance, _)| *distance <= slack) {
            Some((_, name)) => self.help(format!("did you mean `{name}`?")),
            None => self,
        }
    }
}

/// Joins `items` as in "`a`, `b` and `c`", with `last` as the conjunction.
pub fn list<T: std::fmt::Display>(items: impl IntoIterator<Item = T>, last: &str) -> String {
    let items: Vec<_> = items.into_iter().map(|item| format!("`{item}`")).collect();
    match items.split_last() {
        Some((end, rest @ [_, ..])) => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}

/// A count with its noun, as in "1 thing" or "2 things".
pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// A workflow's text, with the name to show for it.
pub struct Source {
    pub path: String,
    pub text: String,
    line_starts: Vec<usize>,
}

/// More errors than this are counted, not shown.
pub(crate) const MOST_SHOWN: usize = 100;

impl Source {
    pub fn new(path: impl Into<String>, text: &str) -> Self {
        let text = text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n");
        let line_starts =
            [0].into_iter().chain(text.match_indices('\n').map(|(at, _)| at + 1)).collect();
        Self { path: path.into(), text, line_starts }
    }

    /// The line, from 1, on which `span` starts.
    pub fn line(&self, span: Span) -> u32 {
        self.line_starts.partition_point(|&start| start <= span.start) as u32
    }

    /// Renders `errors` in the order of the text, each with its source lines.
    pub fn render(&self, errors: &[Diagnostic], color: bool) -> String {
        let mut errors: Vec<_> = errors.iter().collect();
        errors.sort();
        errors.dedup();
        let renderer = if color { Renderer::styled() } else { Renderer::plain() };
        let mut shown: Vec<_> =
            errors.iter().take(MOST_SHOWN).map(|error| self.render_one(error, &renderer)).collect();
        if errors.len() > MOST_SHOWN {
            shown.push(format!("and {} more errors", errors.len() - MOST_SHOWN));
        }
        shown.join("\n\n")
    }

    fn render_one(&self, error: &Diagnostic, renderer: &Renderer) -> String {
        // The renderer reads all the text that it is given, so it gets only the lines of this
        // error.
        let spans = [Some(error.span), error.related.as_ref().map(|(span, _)| *span)];
        let lines = spans
            .iter()
            .flatten()
            .flat_map(|span| [span.start, span.end])
            .map(|at| self.line((at..at).into()) as usize);
        let first = lines.clone().min().unwrap_or(1);
        let last = lines.max().unwrap_or(1);
        // It also gets the line above, where an error at the very end of the text is shown.
        let first = (first - 1).max(1);
        let start = self.line_starts[first - 1];
        let text =
            &self.text[start..self.line_starts.get(last).copied().unwrap_or(self.text.len())];
        let range = |span: Span| {
            text.floor_char_boundary(span.start - start)..text.ceil_char_boundary(span.end - start)
        };
        let related = error
            .related
            .iter()
            .map(|(span, label)| AnnotationKind::Context.span(range(*span)).label(label));
        let snippet = Snippet::source(text)
            .line_start(first)
            .path(&self.path)
            .annotation(AnnotationKind::Primary.span(range(error.span)))
            .annotations(related);
        let group = Level::ERROR
            .primary_title(&error.message)
            .element(snippet)
            .elements(error.note.iter().map(|note| Level::NOTE.message(note)))
            .elements(error.help.iter().map(|help| Level::HELP.message(help)));
        renderer.render(&[group])
    }
}
